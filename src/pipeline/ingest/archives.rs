//! Puts the pieces of the archives into the base tables.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use rustc_hash::{FxHashMap, FxHashSet};

use super::archive_index::{self, ArchiveIndex, series_part};
use super::archive_plan::{ArchivePlan, ClusterFolder, Piece};
use super::buffer::{BaseBatches, Period};
use super::piece::{PieceRows, Reader, day_part, has_data_file};
use super::reason::Selection;
use super::reconcile::Reread;
use super::session::Session;

use crate::lake::{self, Draft, Encoded, Part, UNDATED};
use crate::pipeline::catalogue::CLUSTER;
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::listing::{self, CLUSTER_FILE};
use crate::pipeline::workers;
use crate::sources::archive;
use crate::stages::merge;
use crate::tables::{self, *};
use crate::text::Text;

/// Pieces for each thread between two points where all wait for the slowest.
const WAVE_PIECES: usize = 16;
/// The rows of `inputs` are written out at this many.
const MOST_WAITING_INPUTS: usize = 20_000;

type RunIds = FxHashSet<Text>;

impl Session<'_> {
    /// Returns the parts that held the jobs which were read again.
    pub fn read_archives(&mut self, index: &ArchiveIndex) -> Result<BTreeSet<Part>> {
        let request = self.request;
        let plan = ArchivePlan::new(
            request.config,
            request.listing,
            self.draft,
            self.catalogue,
            index,
            &request.selection,
        )?;
        self.done.inputs_unchanged += plan.unchanged;
        self.done.folder_warnings.absorb(plan.warnings.clone());
        self.done.archive_jobs_read = plan.pieces.iter().map(|piece| piece.jobs.len()).sum();
        for folder in &plan.folders {
            self.record_cluster_file(folder)?;
        }

        request.observer.begin(
            "reading the archive",
            plan.pieces.iter().map(Piece::bytes).sum(),
        );
        let forgotten = Forgotten::of(self.draft.state());
        let reader = Reader::new(request.config, &forgotten, request.observer);
        let read = |piece: &Piece| {
            let saved = request
                .saved_pieces
                .map(|folder| folder.join(reader.key(piece)));
            if let Some(folder) = saved.filter(|folder| PieceRows::is_saved(folder)) {
                request.observer.advance(piece.bytes());
                return PieceRows::load(&folder);
            }
            let folder = plan
                .folders
                .iter()
                .find(|known| known.folder == piece.folder);
            reader.read(piece, &folder.context("a cluster has gone")?.cluster)
        };
        let mut inputs = Vec::new();
        for wave in waves(&plan.pieces) {
            for piece in workers::by_size(wave, Piece::largest_job_bytes, read)? {
                inputs.extend(self.add_piece(piece, &plan.earlier)?);
                if inputs.len() >= MOST_WAITING_INPUTS {
                    archive_index::update(self.draft, std::mem::take(&mut inputs), &plan.earlier)?;
                }
            }
        }
        archive_index::update(self.draft, inputs, &plan.earlier)?;
        Ok(plan.earlier.values().filter_map(series_part).collect())
    }

    /// Only today's content of a cluster.json counts, so its nodes replace those that it gave before.
    fn record_cluster_file(&mut self, folder: &ClusterFolder) -> Result<()> {
        let ClusterFolder {
            cluster,
            fault,
            warnings,
            ..
        } = folder;
        let file = folder.folder.join(CLUSTER_FILE);
        let path = listing::name(&file);
        self.rejects.note_read(&path);
        if let Some(fault) = fault {
            self.rejects.add_fault(fault);
        }
        let known = self.catalogue.newest(&path);
        let (Some(sha256), Some(facts)) =
            (&cluster.sha256, archive::cluster_file_facts(&folder.folder))
        else {
            if known.is_none() {
                self.done.folder_warnings.absorb(warnings.clone());
            }
            return Ok(());
        };
        let is_wanted = !matches!(self.request.selection, Selection::Stale);
        let is_known = known.is_some_and(|known| {
            known.sha256.as_deref() == Some(sha256)
                && (known.forgotten || (known.content.is_some() && !is_wanted))
        });
        if is_known {
            return Ok(());
        }

        let part = Part::new(&cluster.name, UNDATED);
        let parts = known
            .into_iter()
            .flat_map(InputVersion::base_parts)
            .chain([part.clone()]);
        self.buffer.note_reread(&path, Reread::SameVersion, parts);
        let mut groups = BaseBatches::new(&SOURCE_NODE_GROUPS);
        for group in merge::group_nodes(&cluster.nodes()) {
            let named_cluster = Some(cluster.name.clone());
            groups.push(
                &cluster.name,
                Period::Undated,
                &NodeGroup {
                    path: path.clone(),
                    stamp: 1,
                    named_cluster,
                    ..group
                },
            );
        }
        self.buffer.add(self.draft, groups.take()?)?;
        self.catalogue.replace_newest(InputVersion {
            path,
            version: 1,
            kind: CLUSTER.into(),
            rows: 1,
            size_bytes: facts.bytes as i64,
            sha256: Some(sha256.into()),
            stamp: facts.stamp,
            named_clusters: vec![cluster.name.clone()],
            assumed_clusters: vec![cluster.name.clone()],
            zone: "UTC".into(),
            parts: vec![part.label()],
            warnings: warnings.to_json(),
            content: Some(cluster.text.as_str().into()),
            ..InputVersion::default()
        });
        Ok(())
    }

    /// Returns the piece's rows of `inputs`.
    fn add_piece(
        &mut self,
        mut piece: PieceRows,
        earlier: &FxHashMap<Text, Input>,
    ) -> Result<Vec<Input>> {
        let lost_their_series = self.runs_with_purged_series(&piece.runs)?;
        let mut kept = self.runs_moved_to_parquet(&piece.runs)?;
        kept.extend(lost_their_series.iter().cloned());
        self.replace_series(&mut piece, &kept)?;
        self.rejects.add(piece.rejects);

        let mut runs: FxHashMap<Text, Job> = piece
            .runs
            .into_iter()
            .map(|run| (run.path.clone(), run))
            .collect();
        let mut sightings = BaseBatches::new(&SOURCE_RUNS);
        for input in &mut piece.inputs {
            self.rejects.note_read(&input.path);
            self.done.must_retry |= input.stamp == 0;
            let earlier = earlier.get(&input.path);
            let run = runs.remove(&input.path);
            let lost_its_series = run
                .as_ref()
                .is_some_and(|run| lost_their_series.contains(&run.run_id));
            let says_nothing_new = |earlier: &&Input| {
                let has_same_meta =
                    earlier.meta_sha256.is_none() || earlier.meta_sha256 == input.meta_sha256;
                input.rows == 0 || (lost_its_series && has_same_meta && !earlier.forgotten)
            };
            // A job that cannot be read any more, or whose data file is purged, stays as it was last read.
            if let Some(earlier) = earlier.filter(says_nothing_new) {
                *input = Input {
                    stamp: input.stamp,
                    settings: input.settings,
                    ..earlier.clone()
                };
                continue;
            }

            let previous = earlier
                .filter(|earlier| earlier.rows > 0)
                .map(|earlier| earlier.version.unwrap_or(1));
            let is_new_version = earlier.is_some_and(|earlier| earlier.sha256 != input.sha256);
            input.version =
                Some(previous.map_or(1, |previous| previous + i64::from(is_new_version)));
            let Some(mut run) = run else { continue };
            run.stamp = input.version.unwrap_or(1);
            if previous.is_some() || self.request.may_know_any {
                // What the series said of the run is kept with the sighting of the version that had them.
                let reread = match previous {
                    Some(previous) if lost_its_series => Reread::NewVersion { previous },
                    _ => Reread::SameVersion,
                };
                self.buffer.note_reread(
                    &run.path,
                    reread,
                    earlier
                        .and_then(series_part)
                        .into_iter()
                        .chain([day_part(&run)]),
                );
            }
            sightings.push(&run.cluster, Period::day_of(run.start_time), &run);
        }
        self.buffer.add(self.draft, sightings.take()?)?;
        Ok(piece.inputs)
    }

    /// The runs that come without a data file, though the lake has their series.
    fn runs_with_purged_series(&self, runs: &[Job]) -> Result<RunIds> {
        self.runs_with_series(runs.iter().filter(|run| !has_data_file(run)))
    }

    fn runs_with_series<'r>(&self, runs: impl Iterator<Item = &'r Job>) -> Result<RunIds> {
        let mut found = RunIds::default();
        for (part, ids) in ids_by_part(runs) {
            for file in self.draft.files_of(JOB_METRICS.name, &part) {
                let metrics = self.draft.columns(&JOB_METRICS, file, &["run_id"])?;
                found.extend(
                    metrics
                        .views()
                        .filter_map(|metric| ids.get(metric.run_id).cloned()),
                );
            }
        }
        Ok(found)
    }

    /// The runs that come from Parquet, though the lake has their series from a form that knew more of them.
    fn runs_moved_to_parquet(&self, runs: &[Job]) -> Result<RunIds> {
        let retained = runs
            .iter()
            .filter(|run| run.has_content(ArchivedContent::Retained));
        let mut found = RunIds::default();
        for (part, ids) in ids_by_part(retained) {
            let sightings = self.draft.part_batches(&SOURCE_RUNS, &part)?;
            let whole =
                tables::views(&sightings).filter(|job| job.has_content(ArchivedContent::Whole));
            let whole_ids = whole.map(|job| job.run_id_at(job.start_time));
            found.extend(whole_ids.filter(|id| ids.contains(id)));
        }
        self.runs_with_series(runs.iter().filter(|run| found.contains(&run.run_id)))
    }

    /// The rows that the lake has of the `kept` runs stay, and the piece's are dropped.
    fn replace_series(&mut self, piece: &mut PieceRows, kept: &RunIds) -> Result<()> {
        for (part, ids) in ids_by_part(piece.runs.iter().filter(|run| !kept.contains(&run.run_id)))
        {
            keep_series(self.draft, &part, |run_id| !ids.contains(run_id))?;
            let allocations = piece
                .bare_allocations
                .iter()
                .filter(|row| ids.contains(&row.run_id));
            append(self.draft, &SOURCE_ALLOCATIONS, &part, allocations)?;
            let findings = piece
                .bare_findings
                .iter()
                .filter(|row| ids.contains(&row.run_id));
            append(self.draft, &SOURCE_FINDINGS, &part, findings)?;
        }
        for mut encoded in std::mem::take(&mut piece.files) {
            if !kept.is_empty() {
                encoded = without_runs(encoded, kept)?;
            }
            if encoded.rows == 0 {
                continue;
            }
            let table = encoded.table.clone();
            let file = self.draft.stage(encoded)?;
            self.draft.add(&table, file);
        }
        Ok(())
    }
}

/// The pieces that are read side by side. Those of a Parquet file share one cursor, and so go one at a time.
fn waves(pieces: &[Piece]) -> impl Iterator<Item = &[Piece]> {
    let in_parquet = pieces.partition_point(|piece| piece.start_in_parquet().is_some());
    let (ordered, others) = pieces.split_at(in_parquet);
    let at_once = WAVE_PIECES * rayon::current_num_threads().min(8);
    ordered.chunks(1).chain(others.chunks(at_once))
}

fn without_runs(file: Encoded, unwanted: &RunIds) -> Result<Encoded> {
    let table = tables::named(&file.table).context("a piece has an unknown table")?;
    let rows = lake::parquet::decode(file.bytes, &[])?;
    let ids = tables::run_ids(&rows)?;
    let wanted = ids
        .views()
        .map(|row| !unwanted.contains(row.run_id))
        .collect();
    lake::encode(table, &file.part, &[tables::keep_rows(&rows, wanted)?])
}

fn ids_by_part<'r>(runs: impl Iterator<Item = &'r Job>) -> BTreeMap<Part, RunIds> {
    let mut by_part = BTreeMap::<Part, RunIds>::new();
    for run in runs {
        by_part
            .entry(day_part(run))
            .or_default()
            .insert(run.run_id.clone());
    }
    by_part
}

fn append<'r, R: Row>(
    draft: &mut Draft,
    table: &Table<R>,
    part: &Part,
    rows: impl Iterator<Item = &'r R>,
) -> Result<()> {
    if let Some(file) = draft.write(table, part, &[table.batch(rows)?.arrow().clone()])? {
        draft.add(table.name, file);
    }
    Ok(())
}

/// Keeps of one day's rows, in all tables of archived runs, those of the runs that are `wanted`.
fn keep_series(draft: &mut Draft, part: &Part, wanted: impl Fn(&str) -> bool) -> Result<()> {
    let mask = |batch: &RecordBatch| {
        Ok(tables::run_ids(batch)?
            .views()
            .map(|row| wanted(row.run_id))
            .collect())
    };
    for &table in tables::OF_ARCHIVED_RUNS {
        let files = draft.files_of(table.name(), part).to_vec();
        draft.filter_files(table, files, &["run_id"], mask)?;
    }
    Ok(())
}

/// Drops the series of the runs that no archived job stands for any more: it was forgotten, or its start corrected.
pub fn drop_series_without_sighting(draft: &mut Draft, parts: &BTreeSet<Part>) -> Result<()> {
    for part in parts {
        let sightings = draft.part_batches(&SOURCE_RUNS, part)?;
        let archived =
            tables::views(&sightings).filter(|job| job.is_archived() && job.last_version.is_none());
        let ids: RunIds = archived.map(|job| job.run_id_at(job.start_time)).collect();
        keep_series(draft, part, |run_id| ids.contains(run_id))?;
    }
    Ok(())
}
