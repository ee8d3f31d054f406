//! The order of the stages, and what is stale.
//!
//! ```text
//! discover -> ingest -> merge -> account -> summarise -> publish -> report
//! ```
//!
//! Ingest writes the base tables, which hold what each source said. All other tables are derived from those and the
//! configuration alone. Invariants: a source that disappears deletes no row; any sequence of runs ends in the tables
//! of one run over the same inputs. Start at [`run`].

pub mod backfill;
mod closing;
mod derive;
mod discover;
mod forget;
mod ingest;
mod journal;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

pub use self::closing::close;
pub use self::discover::{list_dumps, read_cluster};
pub use self::forget::{Forget, forget};
use self::journal::Journal;
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::{self, Draft, Lake, Lock};
use crate::tables::{JOBS, REJECTS, REVISIONS};
use crate::{report, text};

/// Is told how a run goes, and can stop it.
pub trait Observer: Sync {
    fn begin(&self, _work: &str, _total: u64) {}
    fn advance(&self, _amount: u64) {}
    /// An error ends the run at a point where the lake is whole.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {}

#[derive(Clone, Default)]
pub struct Options {
    /// Read every input and derive every table again.
    pub full: bool,
    pub lock_wait: Duration,
    /// Where the tasks of a backfill have left their pieces.
    pub pieces: Option<PathBuf>,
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
}

/// One thing that a run would do.
#[derive(Debug, Serialize)]
pub struct Intention {
    pub action: &'static str,
    pub reason: &'static str,
    pub count: usize,
    pub examples: Vec<String>,
}

pub fn run(config: &Config, options: &Options, observer: &dyn Observer) -> Result<Outcome> {
    let out = config.site.out();
    discover::check_sources(config, &Lake::open(out)?)?;
    let _lock = Lock::take(out, options.lock_wait, || observer.check())?;
    let (mut outcome, mut lap) = (Outcome::default(), Instant::now());
    let mut stage = |outcome: &mut Outcome, name| {
        outcome.stage_seconds.insert(
            name,
            std::mem::replace(&mut lap, Instant::now())
                .elapsed()
                .as_secs_f64(),
        );
    };
    let before = Lake::open(out)?;
    lake::repair(&before.root)?;
    let (generation, mut journal, mut warnings) = (
        before.manifest.generation,
        Journal::read(&before)?,
        Warnings::default(),
    );
    let work = discover::discover(config, &mut journal, options.full, &mut warnings)?;
    (outcome.inputs_unchanged, outcome.warnings) = (work.unchanged, work.absences());
    stage(&mut outcome, "discover");

    let mut base = ingest::Base::new(Draft::new(before)?);
    outcome.archive_jobs_read = ingest::archives(
        &mut base,
        config,
        &work,
        &mut journal,
        options,
        observer,
        &mut warnings,
    )?;
    outcome.dumps_read = ingest::dumps(
        &mut base,
        config,
        &work,
        &mut journal,
        observer,
        &mut warnings,
    )?;
    outcome.new_rejects = journal.write(&mut base.draft, &work.absent)?;
    stage(&mut outcome, "ingest");

    let revised = base.draft.row_count(REVISIONS.name);
    let (mut draft, months) = derive::derive(base, config, &journal, options.full, None, observer)?;
    outcome.months = months.iter().map(ToString::to_string).collect();
    config
        .rules
        .all_warnings()
        .for_each(|warning| warnings.add(warning, ""));
    if draft.row_count(REVISIONS.name) > revised {
        for row in &draft.read_all(&REVISIONS)?[revised..] {
            warnings.add(
                format!(
                    "{} is closed, and now has revision {}: {}",
                    row.month.month(),
                    row.revision,
                    row.cause
                ),
                "",
            );
        }
    }
    warn_of_unknown_clusters(config, &draft, &mut warnings);
    let state = draft.state_mut();
    outcome.warnings.extend(
        warnings
            .lines()
            .filter(|(text, _)| state.warned.insert(text::fingerprint(text)))
            .map(|(_, line)| line),
    );
    stage(&mut outcome, "derive");

    observer.check()?;
    let lake = draft.commit()?;
    stage(&mut outcome, "publish");

    observer.begin("writing reports", 0);
    outcome.report = report::refresh(&lake, &config.site, options.full)?;
    stage(&mut outcome, "report");
    (outcome.generation, outcome.changed) = (
        lake.manifest.generation,
        lake.manifest.generation != generation,
    );
    (outcome.jobs, outcome.rejects) = (lake.row_count(JOBS.name), lake.row_count(REJECTS.name));
    Ok(outcome)
}

/// A misspelt name would leave a cluster's meter or hardware unused.
fn warn_of_unknown_clusters(config: &Config, lake: &Lake, warnings: &mut Warnings) {
    let (known, factors) = (lake.clusters(), &config.factors);
    let metered = factors
        .meter
        .iter()
        .filter_map(|reading| reading.cluster.as_ref());
    let named: BTreeSet<_> = factors
        .clusters
        .iter()
        .map(|(name, _)| name)
        .chain(metered)
        .collect();
    for name in named
        .into_iter()
        .filter(|name| !known.is_empty() && !known.contains(*name))
    {
        let help = text::suggestion(name, known.iter().map(|name| name.as_str()));
        warnings.add(
            format!("no input is of the cluster `{name}`, so its settings and meter readings are not used{help}"),
            "",
        );
    }
}

/// What [`run`] would do, and why. Writes nothing.
pub fn dry_run(config: &Config, full: bool) -> Result<Vec<Intention>> {
    let lake = Lake::open(config.site.out())?;
    discover::check_sources(config, &lake)?;
    let mut journal = Journal::read(&lake)?;
    let work = discover::discover(config, &mut journal, full, &mut Warnings::default())?;
    let dumps = work.dumps.iter().filter_map(|dump| {
        Some((
            "read dump",
            dump.reason?.text(),
            dump.path.display().to_string(),
        ))
    });
    let jobs = work.pieces.iter().flat_map(|piece| &piece.jobs).map(|job| {
        (
            "read archived job",
            job.reason.text(),
            job.path.display().to_string(),
        )
    });
    let reason = if full {
        discover::Reason::Full.text()
    } else {
        "its rules, factors or inventory changed"
    };
    let months = derive::stale_months(&lake, config, &journal, full)?
        .into_iter()
        .map(|month| ("derive month", reason, month.to_string()));
    let absent = work.absent.iter().map(|path| {
        (
            "keep the rows of source",
            "it is not there now",
            path.display().to_string(),
        )
    });
    let mut intentions = IndexMap::new();
    for (action, reason, example) in dumps.chain(jobs).chain(months).chain(absent) {
        let intention = intentions.entry((action, reason)).or_insert(Intention {
            action,
            reason,
            count: 0,
            examples: Vec::new(),
        });
        intention.count += 1;
        intention
            .examples
            .extend((intention.count <= 3).then_some(example));
    }
    Ok(intentions.into_values().collect())
}

/// The threads that a run works on. Their stacks hold the deepest expression that a rule may have.
pub fn thread_pool(threads: Option<usize>) -> rayon::ThreadPoolBuilder {
    // A login node's cores are for everyone, and past this the disk is the limit.
    const MOST_BY_DEFAULT: usize = 16;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(cores.min(MOST_BY_DEFAULT)))
        .stack_size(8 << 20)
}
