//! The base rows whose zone or cluster is no longer the one that they were read with.
//!
//! Base files never change with a setting. A task reads them through a [`BaseFile`], which moves such rows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::catalogue::Catalogue;
use crate::lake::{DataFile, Lake, Part};
use crate::stages::merge::{self, DumpRow, Placement};
use crate::tables::{AnyTable, Batch, Table};
use crate::text::{self, Text};
use crate::time::{HOUR, Span};

/// The most by which two zones differ.
const LONGEST_SHIFT_SECONDS: i64 = 26 * HOUR;

/// What has changed for the rows of one part.
#[derive(Default)]
struct Correction {
    placements: FxHashMap<Text, Arc<Placement>>,
    /// The clusters that some of its rows have moved to.
    clusters: BTreeSet<Text>,
    moves_times: bool,
    fingerprint: u64,
}

#[derive(Default)]
pub struct Corrections(BTreeMap<Part, Arc<Correction>>);

impl Corrections {
    pub fn new(catalogue: &Catalogue) -> Self {
        let mut by_part = BTreeMap::<Part, Correction>::new();
        for version in catalogue
            .kept()
            .filter(|row| row.has_moved_zone() || row.has_moved_cluster())
        {
            let placement = Arc::new(version.placement());
            for part in version.base_parts() {
                let correction = by_part.entry(part).or_default();
                correction
                    .placements
                    .insert(version.path.clone(), Arc::clone(&placement));
                correction
                    .clusters
                    .extend(version.clusters_today().map(Text::from));
                correction.moves_times |= version.has_moved_zone();
                correction.fingerprint =
                    text::fingerprint_of(&(correction.fingerprint, &version.path, &*placement));
            }
        }
        Self(
            by_part
                .into_iter()
                .map(|(part, correction)| (part, Arc::new(correction)))
                .collect(),
        )
    }

    /// Today's placement of a path's rows in a part, if it has changed.
    pub fn placement(&self, part: &Part, path: &str) -> Option<&Placement> {
        self.0.get(part)?.placements.get(path).map(Arc::as_ref)
    }

    /// Every cluster that the rows of these tables may be of today.
    pub fn clusters(&self, lake: &Lake, tables: &[&dyn AnyTable]) -> BTreeSet<Text> {
        let files = tables.iter().flat_map(|table| lake.files(table.name()));
        let as_read = files.filter_map(|file| file.part.cluster.as_ref());
        let moved_to = self.0.values().flat_map(|correction| &correction.clusters);
        as_read
            .chain(moved_to)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    }

    /// The files of a base table that may hold rows of `cluster`.
    pub fn files(&self, lake: &Lake, table: &dyn AnyTable, cluster: &str) -> Vec<BaseFile> {
        let of_cluster = |file: &DataFile| {
            let correction = self.0.get(&file.part);
            let has_moved_in =
                correction.is_some_and(|correction| correction.clusters.contains(cluster));
            (file.part.is_of(cluster) || has_moved_in).then(|| BaseFile {
                file: file.clone(),
                correction: correction.cloned(),
            })
        };
        lake.files(table.name()).filter_map(of_cluster).collect()
    }
}

/// In a task's key it stands for its rows as they are today.
#[derive(Clone)]
pub struct BaseFile {
    pub file: DataFile,
    correction: Option<Arc<Correction>>,
}

impl Serialize for BaseFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (
            &self.file.name,
            self.correction
                .as_ref()
                .map(|correction| correction.fingerprint),
        )
            .serialize(serializer)
    }
}

impl BaseFile {
    /// A file whose rows are placed already.
    pub fn placed(file: DataFile) -> Self {
        Self {
            file,
            correction: None,
        }
    }

    /// Where rows that lay within `as_read` may lie today.
    pub fn today(&self, as_read: Option<Span>) -> Option<Span> {
        let moves_times = self
            .correction
            .as_ref()
            .is_some_and(|correction| correction.moves_times);
        Some(as_read?.widened(if moves_times {
            LONGEST_SHIFT_SECONDS
        } else {
            0
        }))
    }

    pub fn time(&self) -> Option<Span> {
        self.today(self.file.bounds.time)
    }

    pub fn read<R: DumpRow>(
        &self,
        lake: &Lake,
        table: &Table<R>,
        cluster: &str,
    ) -> Result<Batch<R>> {
        let batch = lake.batch(table, &self.file)?;
        match &self.correction {
            Some(correction) => merge::place(
                table,
                &batch,
                |path| correction.placements.get(path).map(Arc::as_ref),
                cluster,
            ),
            None => Ok(batch),
        }
    }
}

pub fn read_all<'f, R: DumpRow>(
    lake: &Lake,
    table: &Table<R>,
    files: impl IntoIterator<Item = &'f BaseFile>,
    cluster: &str,
) -> Result<Vec<Batch<R>>> {
    files
        .into_iter()
        .map(|file| file.read(lake, table, cluster))
        .collect()
}
