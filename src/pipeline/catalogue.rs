//! `source_inputs` while a run changes it: every version of every dump, and how its rows are placed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::listing::SourcePattern;
use crate::config::{Config, DumpSource};
use crate::lake::{Draft, Lake, Part, UNDATED};
use crate::stages::merge::Placement;
use crate::tables::{Input, InputVersion, SOURCE_INPUTS};
use crate::text::Text;
use crate::time::{Span, Time, Written};

/// The kind of a cluster.json.
pub const CLUSTER: &str = "cluster";
const DEFAULT_CLUSTER: &str = "default";

#[derive(Default)]
pub struct Catalogue {
    /// Each path's versions, the oldest first.
    versions: BTreeMap<Text, Vec<InputVersion>>,
    changed_parts: BTreeSet<Part>,
}

impl Catalogue {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut versions = BTreeMap::<Text, Vec<InputVersion>>::new();
        lake.scan(
            &SOURCE_INPUTS,
            &[],
            |_| true,
            |row| {
                versions
                    .entry(row.path.clone())
                    .or_insert_with(|| Vec::with_capacity(1))
                    .push(row)
            },
        )?;
        for of_path in versions.values_mut() {
            of_path.sort_by_key(|row| row.version);
        }
        Ok(Self {
            versions,
            changed_parts: BTreeSet::new(),
        })
    }

    pub fn write(&mut self, draft: &mut Draft) -> Result<()> {
        if self.changed_parts.is_empty() {
            return Ok(());
        }
        let mut rows: BTreeMap<Part, Vec<InputVersion>> = std::mem::take(&mut self.changed_parts)
            .into_iter()
            .map(|part| (part, Vec::new()))
            .collect();
        for row in self.all() {
            if let Some(of_part) = rows.get_mut(&row.part()) {
                of_part.push(row.clone());
            }
        }
        rows.iter()
            .try_for_each(|(part, rows)| draft.put(&SOURCE_INPUTS, part, rows))
    }

    pub fn all(&self) -> impl Iterator<Item = &InputVersion> {
        self.versions.values().flatten()
    }

    /// The versions whose rows are in the lake.
    pub fn kept(&self) -> impl Iterator<Item = &InputVersion> {
        self.all().filter(|row| !row.forgotten)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Text> {
        self.versions.keys()
    }

    pub fn versions_of(&self, path: &str) -> &[InputVersion] {
        self.versions.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn newest(&self, path: &str) -> Option<&InputVersion> {
        self.versions_of(path).last()
    }

    /// The newest version of each path, unless it was forgotten.
    pub fn newest_kept(&self) -> impl Iterator<Item = &InputVersion> {
        self.versions
            .values()
            .filter_map(|versions| versions.last())
            .filter(|row| !row.forgotten)
    }

    pub fn add(&mut self, row: InputVersion) {
        self.changed_parts.insert(row.part());
        let versions = self.versions.entry(row.path.clone()).or_default();
        // The row of `inputs` moves to the part of the new version.
        if let Some(previous) = versions.last() {
            self.changed_parts.insert(previous.part());
        }
        versions.push(row);
    }

    pub fn remove_newest(&mut self, path: &str) {
        let Some(versions) = self.versions.get_mut(path) else {
            return;
        };
        if let Some(newest) = versions.pop() {
            self.changed_parts.insert(newest.part());
        }
        if versions.is_empty() {
            self.versions.remove(path);
        }
    }

    pub fn replace_newest(&mut self, row: InputVersion) {
        if self.newest(&row.path) != Some(&row) {
            self.remove_newest(&row.path.clone());
            self.add(row);
        }
    }

    /// Keeps of each version only what recognises it, so that it is not read again.
    pub fn forget(&mut self, path: &str) {
        for row in self.versions.get_mut(path).into_iter().flatten() {
            self.changed_parts.insert(row.part());
            row.forgotten = true;
            row.parts.clear();
            row.warnings = None;
            row.content = None;
        }
    }

    /// The only cluster that the configuration, the archives and the dumps name. `None` if they name none.
    pub fn default_cluster(&self, config: &Config, of_archives: &BTreeSet<Text>) -> Option<Text> {
        let configured = config
            .site
            .settings
            .cluster
            .iter()
            .flat_map(|cluster| &cluster.name);
        let of_dumps = self.kept().flat_map(|row| {
            let named = row
                .named_clusters
                .iter()
                .map(|name| row.configured_cluster.as_ref().unwrap_or(name));
            named.filter(|name| !name.is_empty())
        });
        let mut names = configured.chain(of_archives).chain(of_dumps);
        let first = names.next()?;
        Some(if names.all(|name| name == first) {
            first.clone()
        } else {
            DEFAULT_CLUSTER.into()
        })
    }

    /// Gives each dump the zone and the cluster of today's configuration, whether or not it still exists.
    ///
    /// A path that no entry matches keeps its last, unless the same content now stands at one that does.
    pub fn place(&mut self, config: &Config, of_archives: &BTreeSet<Text>) {
        let sources = self.sources_by_path(config);
        self.update(&sources, |row, source| {
            row.zone = zone_name(&source.options.zone);
            row.configured_cluster = source
                .cluster
                .clone()
                .filter(|_| !row.names_several_clusters());
        });
        let default_cluster = self
            .default_cluster(config, of_archives)
            .unwrap_or(DEFAULT_CLUSTER.into());
        self.update(&sources, |row, _| {
            row.default_cluster = row.names_no_cluster().then(|| default_cluster.clone());
        });
    }

    /// In the order of the paths.
    fn sources_by_path<'c>(&self, config: &'c Config) -> Vec<Option<&'c DumpSource>> {
        let patterns: Vec<_> = config
            .dumps
            .iter()
            .map(|source| (SourcePattern::new(&source.path), source))
            .collect();
        let source_of = |(path, versions): (&Text, &Vec<InputVersion>)| {
            let found = patterns.iter().find(|(pattern, _)| pattern.takes_in(path));
            found
                .map(|(_, source)| *source)
                .filter(|_| versions.iter().all(|row| row.kind != CLUSTER))
        };
        let mut sources: Vec<_> = self.versions.iter().map(source_of).collect();
        if sources.iter().all(Option::is_some) {
            return sources;
        }
        let mut by_content = FxHashMap::default();
        for (versions, source) in self.versions.values().zip(&sources) {
            by_content.extend(
                versions
                    .iter()
                    .filter_map(|row| row.sha256.as_ref().zip(*source)),
            );
        }
        for (versions, source) in self.versions.values().zip(&mut sources) {
            let of_copy = || {
                versions
                    .iter()
                    .rev()
                    .find_map(|row| by_content.get(row.sha256.as_ref()?).copied())
            };
            *source = source.or_else(of_copy);
        }
        sources
    }

    fn update(
        &mut self,
        sources: &[Option<&DumpSource>],
        change: impl Fn(&mut InputVersion, &DumpSource),
    ) {
        let placing = |row: &InputVersion| {
            (
                row.zone.clone(),
                row.configured_cluster.clone(),
                row.default_cluster.clone(),
            )
        };
        for (versions, source) in self.versions.values_mut().zip(sources) {
            let Some(source) = source else { continue };
            for row in versions {
                let before = placing(row);
                change(row, source);
                if placing(row) != before {
                    self.changed_parts.insert(row.part());
                }
            }
        }
    }

    /// The row of `inputs` for a path's newest version. Its times take in those of the earlier ones.
    pub fn input_row(&self, newest: &InputVersion) -> Input {
        let versions = self
            .versions_of(&newest.path)
            .iter()
            .filter(|row| !row.forgotten && row.kind == newest.kind);
        let time = versions
            .flat_map(InputVersion::covered_today)
            .reduce(Span::hull);
        Input {
            path: newest.path.clone(),
            kind: newest.kind.clone(),
            rows: newest.rows,
            clusters: newest
                .clusters_today()
                .map(Text::from)
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .collect(),
            cluster_guessed: newest.names_no_cluster(),
            size_bytes: newest.size_bytes,
            sha256: newest.sha256.clone(),
            first_time: time.map(|time| Time(time.start)),
            last_time: time.map(|time| Time(time.end)),
            stamp: newest.stamp,
            settings: newest.settings,
            version: Some(newest.version),
            ..Input::default()
        }
    }
}

pub fn zone_name(zone: &TimeZone) -> Text {
    zone.iana_name().unwrap_or("UTC").into()
}

/// How the rows of a source are placed while `default_cluster` stands for the only cluster known.
pub fn placement_of(source: &DumpSource, default_cluster: Option<&str>) -> Placement {
    Placement {
        zone: source.options.zone.clone(),
        zone_name: zone_name(&source.options.zone),
        configured_cluster: source.cluster.clone(),
        default_cluster: default_cluster.unwrap_or(DEFAULT_CLUSTER).into(),
    }
}

impl InputVersion {
    /// Its part of `source_inputs`, and of `inputs`.
    pub fn part(&self) -> Part {
        match self.covered.last() {
            Some(&end) => Part::of_site(Time(end).utc_day().month()),
            None => Part::of_site(UNDATED),
        }
    }

    pub fn base_parts(&self) -> impl Iterator<Item = Part> {
        self.parts
            .iter()
            .filter_map(|label| Part::from_label(label))
    }

    /// As a federation's dump does. Each of its rows keeps its own cluster, whichever lists the dump.
    fn names_several_clusters(&self) -> bool {
        self.named_clusters
            .iter()
            .filter(|name| !name.is_empty())
            .count()
            > 1
    }

    fn names_no_cluster(&self) -> bool {
        self.configured_cluster.is_none() && self.named_clusters.iter().any(|name| name.is_empty())
    }

    pub fn placement(&self) -> Placement {
        Placement {
            zone: TimeZone::get(&self.zone).unwrap_or(TimeZone::UTC),
            zone_name: self.zone.clone(),
            configured_cluster: self.configured_cluster.clone(),
            default_cluster: self
                .default_cluster
                .clone()
                .unwrap_or(DEFAULT_CLUSTER.into()),
        }
    }

    /// Goes with `named_clusters`.
    pub fn clusters_today(&self) -> impl Iterator<Item = &str> {
        self.named_clusters.iter().map(|named| {
            let named = Some(named).filter(|name| !name.is_empty());
            let today = self
                .configured_cluster
                .as_ref()
                .or(named)
                .or(self.default_cluster.as_ref());
            today.map_or(DEFAULT_CLUSTER, Text::as_str)
        })
    }

    pub fn has_moved_zone(&self) -> bool {
        self.assumed_zone
            .as_ref()
            .is_some_and(|assumed| *assumed != self.zone)
    }

    pub fn has_moved_cluster(&self) -> bool {
        self.clusters_today()
            .ne(self.assumed_clusters.iter().map(Text::as_str))
    }

    /// The times for which it is complete, in today's zone.
    pub fn covered_today(&self) -> Vec<Span> {
        let mut edges = self.covered.clone();
        if self.has_moved_zone() {
            let zone = self.placement().zone;
            for (edge, &written) in edges.iter_mut().zip(&self.written_covered) {
                *edge = Written::from_local_seconds(written)
                    .earlier_reading(&zone)
                    .map_or(*edge, |time| time.0);
            }
        }
        edges
            .chunks_exact(2)
            .map(|pair| Span::new(pair[0], pair[1]))
            .collect()
    }
}
