//! Puts the pieces of the archives into the base tables.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use super::archive_index::{self, ArchiveIndex, series_part};
use super::archive_plan::{ArchivePlan, ClusterFolder, Piece};
use super::buffer::{BaseBatches, PartRows, Period};
use super::piece::{PieceRows, Reader, day_part};
use super::reason::Selection;
use super::reconcile::Reread;
use super::series;
use super::session::Session;
use crate::lake::{Part, UNDATED};
use crate::pipeline::catalogue::CLUSTER;
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::listing::{self, CLUSTER_FILE};
use crate::pipeline::workers;
use crate::sources::archive;
use crate::stages::merge;
use crate::tables::*;
use crate::text::Text;

/// Pieces for each thread between two points where all wait for the slowest.
const WAVE_PIECES: usize = 16;
/// The rows of `inputs` are written out at this many.
const MOST_WAITING_INPUTS: usize = 20_000;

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
        let cluster = &folder.cluster;
        let path = listing::name(&folder.folder.join(CLUSTER_FILE));
        self.rejects.note_read(&path);
        if let Some(fault) = &folder.fault {
            self.rejects.add_fault(fault);
        }
        let known = self.catalogue.newest(&path);
        let (Some(sha256), Some(facts)) =
            (&cluster.sha256, archive::cluster_file_facts(&folder.folder))
        else {
            if known.is_none() {
                self.done.folder_warnings.absorb(folder.warnings.clone());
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
        self.buffer.add(self.draft, node_groups(cluster, &path)?)?;
        self.catalogue.replace_newest(InputVersion {
            path,
            size_bytes: facts.bytes as i64,
            stamp: facts.stamp,
            parts: vec![part.label()],
            ..described(folder)
        });
        Ok(())
    }

    /// Returns the piece's rows of `inputs`.
    fn add_piece(
        &mut self,
        mut piece: PieceRows,
        earlier: &FxHashMap<Text, Input>,
    ) -> Result<Vec<Input>> {
        let purged = series::runs_with_purged_series(self.draft, &piece.runs)?;
        let mut kept = series::runs_moved_to_parquet(self.draft, &piece.runs)?;
        kept.extend(purged.iter().cloned());
        series::replace_series(self.draft, &mut piece, &kept)?;
        self.rejects.add(piece.rejects);

        let mut runs: FxHashMap<Text, Job> = piece
            .runs
            .into_iter()
            .map(|run| (run.path.clone(), run))
            .collect();
        let mut sightings = BaseBatches::new(&SOURCE_RUNS);
        for input in &mut piece.inputs {
            self.rejects.note_read(&input.path);
            self.done.must_retry |= input.stamp == RETRY_STAMP;
            let run = runs.remove(&input.path);
            let has_lost_series = run.as_ref().is_some_and(|run| purged.contains(&run.run_id));
            let job = ReadJob {
                earlier: earlier.get(&input.path),
                input,
                has_lost_series,
            };
            if let Some(run) = self.record_job(job, run) {
                sightings.push(&run.cluster, Period::day_of(run.start_time), &run);
            }
        }
        self.buffer.add(self.draft, sightings.take()?)?;
        Ok(piece.inputs)
    }

    /// Gives the job its version, and returns its sighting if that says anything new.
    fn record_job(&mut self, job: ReadJob, run: Option<Job>) -> Option<Job> {
        if let Some(earlier) = job.earlier
            && job.says_no_more_than(earlier)
        {
            *job.input = Input {
                stamp: job.input.stamp,
                settings: job.input.settings,
                ..earlier.clone()
            };
            return None;
        }
        let version = job.version();
        job.input.version = Some(version);
        let mut run = run?;
        run.stamp = version;
        let reread = match job.previous_version() {
            // What the series said of the run is kept with the sighting of the version that had them.
            Some(previous) if job.has_lost_series => Reread::NewVersion { previous },
            None if !self.request.may_know_any => return Some(run),
            _ => Reread::SameVersion,
        };
        let parts = job
            .earlier
            .and_then(series_part)
            .into_iter()
            .chain([day_part(&run)]);
        self.buffer.note_reread(&run.path, reread, parts);
        Some(run)
    }
}

/// The pieces that are read side by side. Those of a Parquet file share one cursor, and so go one at a time.
fn waves(pieces: &[Piece]) -> impl Iterator<Item = &[Piece]> {
    let in_parquet = pieces.partition_point(|piece| piece.start_in_parquet().is_some());
    let (ordered, others) = pieces.split_at(in_parquet);
    let at_once = WAVE_PIECES * rayon::current_num_threads().min(8);
    ordered.chunks(1).chain(others.chunks(at_once))
}

/// A job's new row of `inputs`, beside the one that the lake has.
struct ReadJob<'a> {
    input: &'a mut Input,
    earlier: Option<&'a Input>,
    /// Its data file is gone, and the lake has its series.
    has_lost_series: bool,
}

impl ReadJob<'_> {
    /// A job that cannot be read any more, or whose data file is purged, stays as it was last read.
    fn says_no_more_than(&self, earlier: &Input) -> bool {
        let has_same_meta =
            earlier.meta_sha256.is_none() || earlier.meta_sha256 == self.input.meta_sha256;
        self.input.rows == 0 || (self.has_lost_series && has_same_meta && !earlier.forgotten)
    }

    fn previous_version(&self) -> Option<i64> {
        let earlier = self.earlier.filter(|earlier| earlier.rows > 0)?;
        Some(earlier.version.unwrap_or(1))
    }

    fn version(&self) -> i64 {
        let has_changed = self
            .earlier
            .is_some_and(|earlier| earlier.sha256 != self.input.sha256);
        match self.previous_version() {
            None => 1,
            Some(previous) if has_changed => previous + 1,
            Some(previous) => previous,
        }
    }
}

fn node_groups(cluster: &archive::Cluster, path: &Text) -> Result<Vec<PartRows>> {
    let mut groups = BaseBatches::new(&SOURCE_NODE_GROUPS);
    for group in merge::group_nodes(&cluster.nodes()) {
        let row = NodeGroup {
            path: path.clone(),
            stamp: 1,
            named_cluster: Some(cluster.name.clone()),
            ..group
        };
        groups.push(&cluster.name, Period::Undated, &row);
    }
    groups.take()
}

/// The columns of `source_inputs` that follow from the content of a cluster.json.
fn described(
    ClusterFolder {
        cluster, warnings, ..
    }: &ClusterFolder,
) -> InputVersion {
    InputVersion {
        version: 1,
        kind: CLUSTER.into(),
        rows: 1,
        sha256: cluster.sha256.as_deref().map(Text::from),
        named_clusters: vec![cluster.name.clone()],
        assumed_clusters: vec![cluster.name.clone()],
        zone: "UTC".into(),
        warnings: warnings.to_json(),
        content: Some(cluster.text.as_str().into()),
        ..InputVersion::default()
    }
}
