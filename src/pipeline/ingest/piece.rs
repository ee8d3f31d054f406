//! Reads a piece of an archive. Each job gets one pass while it is in cache, and its series are then dropped.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::archive_index::JOB;
use super::archive_plan::{Piece, StaleJob};
use super::rejects::reject;
use crate::config::Config;
use crate::files;
use crate::lake::{self, Encoded, Part};
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::{Observer, listing, workers};
use crate::sources::archive::{self, Budget, Cluster, Fault, JobFiles, JobRows, Opener};
use crate::tables::*;
use crate::text::{self, Text};
use crate::time::Time;

const INDEX: &str = "piece.json";
/// Series are encoded about this many samples at a time, so that the copies stay in cache.
const BATCH_SAMPLES: usize = 16 * 1024;
/// The memory for open jobs grows by this with each thread. Large jobs are rare, so few need to be open at once.
const THREAD_BYTES: usize = 72 << 20;

/// What a piece gives.
#[derive(Default)]
pub struct PieceRows {
    /// The tables of the jobs that have a data file, ready for the lake.
    pub files: Vec<Encoded>,
    /// The rows of the jobs without one. They must not replace those of a job whose data file was purged.
    pub bare_allocations: Vec<Allocation>,
    pub bare_findings: Vec<Finding>,
    pub runs: Vec<Job>,
    pub inputs: Vec<Input>,
    pub rejects: Vec<Reject>,
}

pub struct Reader<'a> {
    config: &'a Config,
    budget: Budget,
    opener: Opener,
    forgotten: &'a Forgotten,
    observer: &'a dyn Observer,
}

struct Judged {
    rows: JobRows,
    findings: Vec<Finding>,
}

struct Read {
    input: Input,
    job: Option<Judged>,
    reject: Option<Reject>,
}

impl Read {
    fn refused(mut input: Input, fault: &Fault) -> Self {
        if fault.is_transient {
            input.stamp = RETRY_STAMP;
        }
        Self {
            input,
            job: None,
            reject: Some(reject(fault)),
        }
    }

    fn without_job(input: Input) -> Self {
        Self {
            input,
            job: None,
            reject: None,
        }
    }
}

pub fn day_part<S: Str>(run: &Job<S>) -> Part {
    Part::new(&run.cluster, run.start_time.unwrap_or_default().utc_day())
}

pub fn has_data_file(run: &Job) -> bool {
    !run.has_content(ArchivedContent::MetaOnly)
}

impl<'a> Reader<'a> {
    pub fn new(config: &'a Config, forgotten: &'a Forgotten, observer: &'a dyn Observer) -> Self {
        let limits = &config.site.settings.limits;
        let of_threads = rayon::current_num_threads() * THREAD_BYTES;
        Self {
            config,
            budget: Budget::new(limits.memory_bytes().min(of_threads)),
            opener: Opener::new(limits.job_bytes()),
            forgotten,
            observer,
        }
    }

    /// Names all that a piece's rows depend on.
    pub fn key(&self, piece: &Piece) -> String {
        let jobs: Vec<_> = piece
            .jobs
            .iter()
            .map(|job| {
                (
                    listing::name(&job.listed.path),
                    job.listed.stamp,
                    &job.barred,
                )
            })
            .collect();
        format!(
            "{:016x}",
            text::fingerprint_of(&(
                jobs,
                piece.settings,
                self.forgotten,
                env!("CARGO_PKG_VERSION")
            ))
        )
    }

    pub fn read(&self, piece: &Piece, cluster: &Cluster) -> Result<PieceRows> {
        let mut all = PieceRows::default();
        // Of two folders that hold one run, the later gives its series.
        let mut by_run = IndexMap::<Text, Judged>::new();
        for Read { input, job, reject } in self.read_jobs(piece, cluster)? {
            all.inputs.push(input);
            if let Some(reject) = reject {
                all.rejects.push(reject);
            }
            let Some(job) = job else { continue };
            all.runs.push(job.rows.run.clone());
            let has_better = by_run
                .get(&job.rows.run.run_id)
                .is_some_and(|other| has_data_file(&other.rows.run));
            if has_data_file(&job.rows.run) || !has_better {
                by_run.insert(job.rows.run.run_id.clone(), job);
            }
        }

        let mut by_part = BTreeMap::<Part, Vec<Judged>>::new();
        for job in by_run.into_values() {
            if has_data_file(&job.rows.run) {
                by_part
                    .entry(day_part(&job.rows.run))
                    .or_default()
                    .push(job);
            } else {
                all.bare_allocations.extend(job.rows.allocations);
                all.bare_findings.extend(job.findings);
            }
        }
        let encoded = by_part
            .par_iter()
            .map(|(part, jobs)| encode_series(part, jobs));
        let files = encoded.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        all.files = files.filter(|file| file.rows > 0).collect();
        Ok(all)
    }

    fn read_jobs(&self, piece: &Piece, cluster: &Cluster) -> Result<Vec<Read>> {
        let open = |job: &StaleJob| self.opener.open(&job.listed);
        let read = |job: &StaleJob, files| {
            self.observer.check()?;
            self.read_job(job, files, piece.settings, cluster)
        };
        if piece.start_in_parquet().is_some() {
            workers::in_order(&piece.jobs, open, read)
        } else {
            workers::by_size(
                &piece.jobs,
                |job| job.listed.bytes,
                |job| read(job, open(job)),
            )
        }
    }

    fn read_job(
        &self,
        stale: &StaleJob,
        files: Result<JobFiles, Fault>,
        settings: i64,
        cluster: &Cluster,
    ) -> Result<Read> {
        let site = &self.config.site.settings;
        let mut input = Input {
            path: listing::name(&stale.listed.path),
            kind: JOB.into(),
            size_bytes: stale.listed.bytes as i64,
            stamp: stale.listed.stamp,
            settings,
            ..Input::default()
        };
        let loaded = files
            .and_then(|files| archive::load(files, cluster, &self.budget, site.limits.job_bytes()));
        self.observer.advance(stale.listed.bytes);
        let mut job = match loaded {
            Ok(job) => job,
            Err(fault) => return Ok(Read::refused(input, &fault)),
        };
        if stale.barred.iter().any(|hash| *hash == job.sha256) {
            return Ok(Read::without_job(input));
        }

        let named = job.meta.cluster.clone().filter(|name| !name.is_empty());
        let cluster_name = named.unwrap_or_else(|| cluster.name.clone());
        let mut rows = job.rows(&cluster_name, site.metrics.samples)?;
        rows.run.path.clone_from(&input.path);
        rows.run.named_cluster = Some(cluster_name.clone());
        rows.run.application = self
            .config
            .applications
            .of_archived(job.meta.application_tags(), job.meta.note("jobScript"));
        describe(&mut input, &job, &rows.run, cluster_name);
        if self.forgotten.has_job(&rows.run) {
            return Ok(Read::without_job(input));
        }
        let findings = self
            .config
            .rules
            .judge_archived(&mut job, &rows.run, site.metrics.edges);
        input.warnings = job.warnings.to_json();
        Ok(Read {
            input,
            job: Some(Judged { rows, findings }),
            reject: None,
        })
    }
}

fn describe(input: &mut Input, job: &archive::Job, run: &Job, cluster: Text) {
    input.rows = 1;
    input.clusters = vec![cluster];
    input.sha256 = Some(job.sha256.as_str().into());
    input.meta_sha256 = Some(job.meta_sha256.as_str().into());
    input.first_time = run.span().map(|span| Time(span.start));
    input.last_time = run.span().map(|span| Time(span.end));
}

fn encode<'r, R: Row>(
    table: &Table<R>,
    part: &Part,
    rows: impl IntoIterator<Item = &'r R>,
) -> Result<Encoded> {
    lake::encode(table, part, &[table.batch(rows)?.arrow().clone()])
}

fn encode_samples(part: &Part, mut rows: Vec<&Sample>) -> Result<Encoded> {
    // Series of one metric are alike, and compress better together.
    rows.sort_by_key(|sample| &sample.metric);
    let samples: usize = rows.iter().map(|sample| sample.values.len()).sum();
    let batch_count = samples.div_ceil(BATCH_SAMPLES).max(1);
    let batch_rows = rows.len().div_ceil(batch_count).max(1);
    let batch = |rows: &[&Sample]| Ok(SAMPLES.batch(rows.iter().copied())?.arrow().clone());
    lake::encode_each(
        &SAMPLES,
        part,
        rows.len(),
        rows.chunks(batch_rows).map(batch),
    )
}

fn encode_series(part: &Part, jobs: &[Judged]) -> Result<[Encoded; 6]> {
    let rows = || jobs.iter().map(|job| &job.rows);
    let samples = rows().flat_map(|rows| &rows.samples).collect();
    let scopes: Vec<RecordBatch> = rows().map(|rows| rows.scopes.arrow().clone()).collect();
    let (samples, scopes) = rayon::join(
        || encode_samples(part, samples),
        || lake::encode(&SCOPE_METRICS, part, &scopes),
    );
    Ok([
        samples?,
        scopes?,
        encode(&JOB_METRICS, part, rows().flat_map(|rows| &rows.metrics))?,
        encode(
            &SOURCE_ALLOCATIONS,
            part,
            rows().flat_map(|rows| &rows.allocations),
        )?,
        encode(&SOURCE_ENERGY, part, rows().flat_map(|rows| &rows.energy))?,
        encode(
            &SOURCE_FINDINGS,
            part,
            jobs.iter().flat_map(|job| &job.findings),
        )?,
    ])
}

/// Lists a saved piece's files, each with the hash of its bytes. It is written last.
#[derive(Serialize, Deserialize)]
struct SavedIndex {
    files: Vec<Encoded>,
    hashes: Vec<u64>,
}

/// The part under which a saved piece keeps its rows that are not yet files of the lake.
fn loose_part() -> Part {
    Part::of_site("loose")
}

impl PieceRows {
    /// Writes the piece into a new folder, for another process to take up.
    pub fn save(self, folder: &Path) -> Result<()> {
        let mut files = self.files;
        files.extend([
            encode(&SOURCE_ALLOCATIONS, &loose_part(), &self.bare_allocations)?,
            encode(&SOURCE_FINDINGS, &loose_part(), &self.bare_findings)?,
            encode(&SOURCE_RUNS, &loose_part(), &self.runs)?,
            encode(&INPUTS, &loose_part(), &self.inputs)?,
            encode(&REJECTS, &loose_part(), &self.rejects)?,
        ]);
        for (index, file) in files.iter().enumerate() {
            files::replace(&folder.join(index.to_string()), &file.bytes)?;
        }
        let hashes = files
            .iter()
            .map(|file| text::fingerprint(&file.bytes))
            .collect();
        files::replace(
            &folder.join(INDEX),
            serde_json::to_vec(&SavedIndex { files, hashes })?,
        )
    }

    pub fn is_saved(folder: &Path) -> bool {
        folder.join(INDEX).exists()
    }

    pub fn load(folder: &Path) -> Result<Self> {
        Self::read_saved(folder).with_context(|| {
            format!(
                "cannot read {}; remove it and submit again",
                folder.display()
            )
        })
    }

    fn read_saved(folder: &Path) -> Result<Self> {
        let SavedIndex { mut files, hashes } =
            serde_json::from_slice(&std::fs::read(folder.join(INDEX))?)?;
        for (index, (file, hash)) in files.iter_mut().zip(hashes).enumerate() {
            file.bytes = std::fs::read(folder.join(index.to_string()))?;
            anyhow::ensure!(
                text::fingerprint(&file.bytes) == hash,
                "its file {index} has been altered"
            );
        }
        let (loose, files): (Vec<_>, _) = files
            .into_iter()
            .partition(|file| file.part == loose_part());
        let mut runs = loose_rows(&loose, &SOURCE_RUNS)?;
        for run in &mut runs {
            run.run_id = run.run_id_at(run.start_time);
        }
        Ok(Self {
            files,
            bare_allocations: loose_rows(&loose, &SOURCE_ALLOCATIONS)?,
            bare_findings: loose_rows(&loose, &SOURCE_FINDINGS)?,
            runs,
            inputs: loose_rows(&loose, &INPUTS)?,
            rejects: loose_rows(&loose, &REJECTS)?,
        })
    }
}

fn loose_rows<R: Row>(files: &[Encoded], table: &Table<R>) -> Result<Vec<R>> {
    let file = files
        .iter()
        .find(|file| file.table == table.name)
        .context("a table is missing")?;
    Ok(
        Batch::<R>::new(lake::parquet::decode(file.bytes.clone(), &[])?)?
            .owned_rows()
            .collect(),
    )
}

/// Where the tasks of a backfill save their pieces.
pub fn backfill_folder(out: &Path) -> PathBuf {
    out.join("lake/_staging/backfill")
}
