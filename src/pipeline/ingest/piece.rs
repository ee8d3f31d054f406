//! Reads a piece of an archive. Each job gets one pass while it is in cache, and its series are then dropped.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{by_part, by_size};
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::{self, Encoded, Part};
use crate::pipeline::Observer;
use crate::pipeline::discover::{Piece, StaleJob};
use crate::pipeline::forget::Forgotten;
use crate::pipeline::journal::{self, JOB};
use crate::sources::archive::{self, Budget, Cluster, JobRows};
use crate::tables::*;
use crate::text;
use crate::time::Time;

const INDEX: &str = "piece.json";

/// What a piece gives. The large tables are encoded at once; the small ones are merged into their months later.
#[derive(Default, Serialize, Deserialize)]
pub struct PieceRows {
    pub files: Vec<Encoded>,
    pub warnings: Warnings,
    #[serde(skip)]
    pub runs: Vec<Job>,
    #[serde(skip)]
    pub energy: Vec<EnergyProfile>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub inputs: Vec<Input>,
    #[serde(skip)]
    pub rejects: Vec<Reject>,
}

pub struct Reader<'a> {
    pub config: &'a Config,
    pub budget: Budget,
    pub forgotten: Forgotten,
    pub observer: &'a dyn Observer,
}

struct Read {
    input: Input,
    rows: Option<(JobRows, Vec<Finding>)>,
    reject: Option<Reject>,
    warnings: Warnings,
}

impl<'a> Reader<'a> {
    pub fn new(config: &'a Config, forgotten: Forgotten, observer: &'a dyn Observer) -> Self {
        Self {
            config,
            budget: Budget::new((config.site.settings.limits.memory_mib as usize) << 20),
            forgotten,
            observer,
        }
    }

    /// Names all that a piece's rows depend on.
    pub fn key(&self, piece: &Piece) -> String {
        let jobs: Vec<_> = piece
            .jobs
            .iter()
            .map(|job| (&job.path, job.stamp))
            .collect();
        text::sha256(format!(
            "{jobs:?} {} {:?} {}",
            piece.settings,
            self.forgotten,
            env!("CARGO_PKG_VERSION")
        ))[..32]
            .to_owned()
    }

    pub fn read(&self, piece: &Piece, cluster: &Cluster) -> Result<PieceRows> {
        let read = |job: &StaleJob| {
            self.observer
                .check()
                .map(|()| self.read_job(job, piece.settings, cluster))
        };
        let jobs = by_size(&piece.jobs, |job| job.bytes, read)?;
        let (mut all, mut by_run) = (PieceRows::default(), indexmap::IndexMap::new());
        for Read {
            input,
            rows,
            reject,
            warnings,
        } in jobs
        {
            all.inputs.push(input);
            all.rejects.extend(reject);
            all.warnings.absorb(warnings);
            by_run.extend(rows.map(|rows| (rows.0.run.run_id.clone(), rows)));
        }
        for (part, jobs) in by_part(by_run.into_values(), |(rows, _)| day_part(&rows.run)) {
            let rows = || jobs.iter().map(|(rows, _)| rows);
            // Series of one metric are alike, and compress better together.
            let mut samples: Vec<&Sample> = rows().flat_map(|rows| &rows.samples).collect();
            samples.sort_by_key(|sample| &sample.metric);
            let (samples, scopes) = rayon::join(
                || lake::encode(&SAMPLES, &part, samples),
                || lake::encode(&SCOPE_METRICS, &part, rows().flat_map(|rows| &rows.scopes)),
            );
            let metrics = lake::encode(&JOB_METRICS, &part, rows().flat_map(|rows| &rows.metrics))?;
            all.files.extend([
                samples?,
                scopes?,
                metrics,
                lake::encode(
                    &SOURCE_ALLOCATIONS,
                    &part,
                    rows().flat_map(|rows| &rows.allocations),
                )?,
            ]);
            for (rows, findings) in jobs {
                all.runs.push(rows.run);
                all.energy.extend(rows.energy);
                all.findings.extend(findings);
            }
        }
        Ok(all)
    }

    fn read_job(&self, stale: &StaleJob, settings: i64, cluster: &Cluster) -> Read {
        let (path, site) = (journal::name(&stale.path), &self.config.site.settings);
        let input = Input {
            path: path.clone(),
            kind: JOB.into(),
            size_bytes: stale.bytes as i64,
            stamp: stale.stamp,
            settings,
            ..Input::default()
        };
        let loaded = archive::load(
            &stale.path,
            cluster,
            &self.budget,
            (site.limits.job_mib as usize) << 20,
        );
        self.observer.advance(stale.bytes);
        let mut job = match loaded {
            Ok(job) => job,
            Err(fault) => {
                // A stamp that no file has makes the next run try again.
                let input = Input {
                    stamp: if fault.passing { 0 } else { stale.stamp },
                    ..input
                };
                return Read {
                    input,
                    rows: None,
                    reject: Some(journal::reject(&fault)),
                    warnings: Warnings::default(),
                };
            }
        };
        let name = job
            .meta
            .cluster
            .clone()
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| cluster.name.clone());
        let mut rows = job.rows(&name, site.metrics.samples);
        (rows.run.path, rows.run.stamp) = (path, stale.stamp);
        let (first_time, last_time) = rows
            .run
            .span()
            .map(|span| (Time(span.start), Time(span.end)))
            .unzip();
        let input = Input {
            rows: 1,
            clusters: vec![name],
            sha256: Some(job.sha256.as_str().into()),
            first_time,
            last_time,
            ..input
        };
        let findings = (!self.forgotten.holds_job(&rows.run)).then(|| {
            self.config
                .rules
                .judge_archived(&mut job, &rows.run, site.metrics.edges)
        });
        Read {
            input,
            rows: findings.map(|findings| (rows, findings)),
            reject: None,
            warnings: job.warnings,
        }
    }
}

pub fn day_part(run: &Job) -> Part {
    Part::new(&run.cluster, run.start_time.unwrap_or_default().utc_day())
}

impl PieceRows {
    /// Writes the piece into a new folder, for another process to take up.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let part = Part::whole();
        let small = [
            lake::encode(&SOURCE_RUNS, &part, &self.runs)?,
            lake::encode(&SOURCE_ENERGY, &part, &self.energy)?,
            lake::encode(&SOURCE_FINDINGS, &part, &self.findings)?,
            lake::encode(&INPUTS, &part, &self.inputs)?,
            lake::encode(&REJECTS, &part, &self.rejects)?,
        ];
        let large = self
            .files
            .iter()
            .enumerate()
            .map(|(index, file)| (index.to_string(), file));
        for (name, file) in large.chain(small.iter().map(|file| (file.table.clone(), file))) {
            crate::files::replace(&folder.join(name), &file.bytes)?;
        }
        crate::files::replace(&folder.join(INDEX), serde_json::to_vec(self)?)
    }

    pub fn is_saved(folder: &Path) -> bool {
        folder.join(INDEX).exists()
    }

    pub fn load(folder: &Path) -> Result<Self> {
        fn small<R: Row>(folder: &Path, table: &Table<R>) -> Result<Vec<R>> {
            let path = folder.join(table.name);
            if std::fs::metadata(&path)?.len() == 0 {
                Ok(Vec::new())
            } else {
                lake::parquet::read(&path)
            }
        }
        let attempt = || -> Result<Self> {
            let mut piece: Self = serde_json::from_slice(&std::fs::read(folder.join(INDEX))?)?;
            for (index, file) in piece.files.iter_mut().enumerate() {
                file.bytes = std::fs::read(folder.join(index.to_string()))?;
            }
            (piece.runs, piece.energy, piece.findings) = (
                small(folder, &SOURCE_RUNS)?,
                small(folder, &SOURCE_ENERGY)?,
                small(folder, &SOURCE_FINDINGS)?,
            );
            (piece.inputs, piece.rejects) = (small(folder, &INPUTS)?, small(folder, &REJECTS)?);
            piece
                .runs
                .iter_mut()
                .for_each(crate::stages::merge::complete);
            Ok(piece)
        };
        attempt().with_context(|| {
            format!(
                "cannot read {}; remove it and submit again",
                folder.display()
            )
        })
    }
}
