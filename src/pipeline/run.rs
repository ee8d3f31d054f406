//! One run: list, read what is new, derive what is stale, publish and report.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::catalogue::Catalogue;
use super::derive::{Mode, Sources};
use super::ingest::{ArchiveIndex, Ingest, Ingested, Selection};
use super::listing::Listing;
use super::mend::{self, IfLost};
use super::update::{self, Update, Updated};
use super::{Observer, absent_sources, reports, upgrade};
use crate::config::Config;
use crate::lake::{self, Damage, Draft, Lake, Lock, Part};
use crate::tables::{self, JOBS, REJECTS};
use crate::{query, text};

const STAGES: [&str; 5] = ["discover", "ingest", "derive", "publish", "report"];

#[derive(Clone, Default)]
pub struct Options {
    /// Read every input and derive every table again.
    pub full: bool,
    /// Go on without the rows of a damaged file that no input can give again.
    pub give_up_damaged: bool,
    pub lock_wait: Duration,
    /// Where the tasks of a backfill have left their pieces.
    pub pieces: Option<PathBuf>,
    pub reports: Reports,
}

impl Options {
    pub(super) fn mode(&self) -> Mode {
        if self.full { Mode::All } else { Mode::Stale }
    }

    pub(super) fn selection(&self) -> Selection {
        if self.full {
            Selection::All
        } else {
            Selection::Stale
        }
    }

    fn if_lost(&self) -> IfLost {
        if self.give_up_damaged {
            IfLost::GiveUp
        } else {
            IfLost::Stop
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reports {
    #[default]
    Write,
    Skip,
}

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The lake's generation after the run.
    pub generation: u64,
    /// False if there was nothing to do.
    pub changed: bool,
    /// Dumps that were opened.
    pub dumps_read: usize,
    /// Archived jobs that were opened.
    pub archive_jobs_read: usize,
    /// Inputs that were left unopened.
    pub inputs_unchanged: usize,
    /// The months whose tables were derived again, as `YYYY-MM`.
    pub months: Vec<String>,
    /// Rows of `jobs` in the whole lake.
    pub jobs: usize,
    /// Rows of `rejects` in the whole lake.
    pub rejects: usize,
    /// What could not be read and was not listed before, each with path, line and cause.
    pub new_rejects: Vec<String>,
    /// Warnings that no earlier run on this lake gave.
    pub warnings: Vec<String>,
    /// Wall time by stage.
    pub stage_seconds: IndexMap<&'static str, f64>,
    /// The reports' front page.
    pub report: PathBuf,
    /// The time of the newest run, snapshot or total of sreport, in seconds since 1970.
    pub newest_record_timestamp: Option<i64>,
}

/// Covers all that a run reads beside the lake. While it stays the same, no task can be stale.
pub fn run_key(config: &Config, listing: &Listing) -> Result<u64> {
    let settings = (
        config.site.to_remember()?,
        config.rules.fingerprint,
        config.applications.fingerprint(),
        &config.applications.warnings,
    );
    Ok(text::fingerprint_of(&(
        program_versions(),
        settings,
        listing.fingerprint(),
    )))
}

fn program_versions() -> impl Serialize {
    let readers = [
        crate::sources::slurm::READER_VERSION,
        crate::sources::archive::READER_VERSION,
    ];
    (
        env!("CARGO_PKG_VERSION"),
        readers,
        super::derive::Stage::VERSIONS,
    )
}

pub fn run(config: &Config, options: &Options, observer: &dyn Observer) -> Result<Outcome> {
    let out = config.site.out();
    let started = Instant::now();
    // Refuses a newer format, or a mistyped source of a first run, before anything is written.
    let lake = Lake::open(out)?;
    if lake.is_new() {
        absent_sources::check_exist(config)?;
    }
    let _lock = Lock::take(out, options.lock_wait, || observer.check())?;
    lake::repair(&lake.root)?;
    let lake = if lake.is_newest()? {
        lake
    } else {
        Lake::open(out)?
    };
    let generation_before = lake.manifest.generation;

    let outcome = Outcome {
        stage_seconds: STAGES.map(|stage| (stage, 0.0)).into(),
        ..Outcome::default()
    };
    let listing = Listing::new(config)?;
    let mut run = Run {
        config,
        options,
        observer,
        listing,
        outcome,
        stage_started: started,
    };
    let lake = run.attempt_and_mend(lake)?;
    Ok(Outcome {
        generation: lake.manifest.generation,
        changed: lake.manifest.generation != generation_before,
        jobs: lake.row_count(JOBS.name),
        rejects: lake.row_count(REJECTS.name),
        newest_record_timestamp: query::newest_record(&lake).map(|time| time.0),
        ..run.outcome
    })
}

struct Run<'a> {
    config: &'a Config,
    options: &'a Options,
    observer: &'a dyn Observer,
    listing: Listing,
    outcome: Outcome,
    stage_started: Instant,
}

impl Run<'_> {
    fn end_stage(&mut self, stage: &'static str) {
        let started = std::mem::replace(&mut self.stage_started, Instant::now());
        *self.outcome.stage_seconds.entry(stage).or_default() += started.elapsed().as_secs_f64();
    }

    fn attempt_and_mend(&mut self, lake: Lake) -> Result<Lake> {
        let must_check_all = self.options.full || lake.lacks_a_file();
        let damage = if must_check_all {
            lake.damaged_files()?
        } else {
            Vec::new()
        };
        match self.attempt(lake, &damage) {
            // One damaged file was met. All are looked for now, and mended in a second attempt.
            Err(error) if error.is::<Damage>() => {
                let lake = Lake::open(self.config.site.out())?;
                let damage = lake.damaged_files()?;
                self.attempt(lake, &damage)
            }
            other => other,
        }
    }

    fn attempt(&mut self, mut lake: Lake, damage: &[Damage]) -> Result<Lake> {
        let key = run_key(self.config, &self.listing)?;
        let is_current = lake.state().run_key == Some(key) && lake.outdated_tables().is_empty();
        if is_current && damage.is_empty() && !self.options.full && !self.listing.lacks_a_source() {
            self.outcome.inputs_unchanged = self.listing.inputs();
            self.end_stage("discover");
        } else {
            lake = self.publish(lake, damage, key)?;
        }

        if self.options.reports == Reports::Skip {
            return Ok(lake);
        }
        self.observer.begin("writing reports", 0);
        let mode = self.options.mode();
        let site = &self.config.site;
        let warnings = reports::refresh_and_mend(&lake, site, mode, self.options.if_lost())?;
        self.outcome.warnings.extend(warnings);
        self.outcome.report = reports::front_page(site);
        self.end_stage("report");
        Ok(lake)
    }

    fn publish(&mut self, lake: Lake, damage: &[Damage], key: u64) -> Result<Lake> {
        let config = self.config;
        let mut draft = update::open_draft(lake, config);
        let mut warnings = mend::mend(
            &mut draft,
            damage,
            config,
            &self.listing,
            self.options.if_lost(),
            self.observer,
        )?;
        let is_upgrade = upgrade::upgrade(&mut draft)?;
        let mut catalogue = Catalogue::read(&draft)?;
        let index = ArchiveIndex::read(&draft)?;
        let absences = absent_sources::absences(&self.listing, &catalogue, &index)?;
        self.end_stage("discover");

        let mut ingested = self.ingest(&mut draft, &mut catalogue, index)?;
        ingested.folder_warnings.absorb(absences.without_jobs);
        self.end_stage("ingest");

        let update = Update {
            sources: Sources {
                config,
                catalogue: &catalogue,
                factor_files: &self.listing.factor_files,
                folder_warnings: &ingested.folder_warnings,
            },
            mode: self.options.mode(),
            cause: is_upgrade.then_some(upgrade::CAUSE),
            observer: self.observer,
        };
        let updated = update.run(&mut draft)?;
        draft.manifest_mut().state.run_key = Some(key).filter(|_| !ingested.must_retry);
        self.end_stage("derive");

        self.observer.check()?;
        let lake = draft.commit()?;
        self.end_stage("publish");

        for path in &absences.unmounted {
            warnings.push(format!(
                "{} is missing or not mounted; its rows are kept",
                path.display()
            ));
        }
        self.outcome.warnings.extend(warnings);
        self.note(ingested, updated);
        Ok(lake)
    }

    fn note(&mut self, ingested: Ingested, updated: Updated) {
        let outcome = &mut self.outcome;
        outcome
            .warnings
            .extend(ingested.dump_warnings.lines().map(|(_, line)| line));
        outcome.warnings.extend(updated.news);
        outcome.new_rejects.extend(ingested.new_rejects);
        outcome.dumps_read += ingested.dumps_read;
        outcome.archive_jobs_read += ingested.archive_jobs_read;
        outcome.inputs_unchanged = ingested.inputs_unchanged;
        outcome
            .months
            .extend(updated.months.iter().map(ToString::to_string));
    }

    fn ingest(
        &self,
        draft: &mut Draft,
        catalogue: &mut Catalogue,
        index: ArchiveIndex,
    ) -> Result<Ingested> {
        let ingest = Ingest {
            config: self.config,
            listing: &self.listing,
            selection: self.options.selection(),
            saved_pieces: self.options.pieces.as_deref(),
            may_know_any: false,
            observer: self.observer,
        };
        let ingested = ingest.run(draft, catalogue, &index)?;
        check_months(draft, &ingested.written_parts)?;
        Ok(ingested)
    }
}

/// Checks the older base files of the months that got rows. Damage is then found while its dumps are likely still there.
fn check_months(draft: &Draft, written: &BTreeSet<Part>) -> Result<()> {
    let months: BTreeSet<_> = written
        .iter()
        .map(|part| (&part.cluster, part.period.get(..7)))
        .collect();
    let published = draft.base();
    for table in tables::OF_DUMPS {
        let files = published.files(table.name());
        for file in
            files.filter(|file| months.contains(&(&file.part.cluster, file.part.period.get(..7))))
        {
            published.check(table.name(), file)?;
        }
    }
    Ok(())
}
