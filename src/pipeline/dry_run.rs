//! What a run would do, and why. It makes the same plan as a run, and writes nothing.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::catalogue::Catalogue;
use super::derive::{self, Mode, Runner, Sources, Stage, TaskId};
use super::ingest::{ArchiveIndex, ArchivePlan, Reason, Selection, archive_index, stale_dumps};
use super::listing::{self, CLUSTER_FILE, Listing};
use super::run::Options;
use super::{absent_sources, reports, update};
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::{Draft, FORMAT, Lake};
use crate::tables::REJECTS;

const MOST_EXAMPLES: usize = 3;
const STALE: &str = "the rows, rules or settings that it reads have changed";
const MAY_FOLLOW: &str = "what comes before it may change its rows";

/// One thing that a run would do.
#[derive(Debug, Serialize)]
pub struct Intention {
    pub action: &'static str,
    pub reason: &'static str,
    pub count: usize,
    pub examples: Vec<String>,
}

#[derive(Default)]
struct Intentions(IndexMap<(&'static str, &'static str), Intention>);

impl Intentions {
    fn entry(&mut self, action: &'static str, reason: &'static str) -> &mut Intention {
        let intention = self.0.entry((action, reason)).or_insert(Intention {
            action,
            reason,
            count: 0,
            examples: Vec::new(),
        });
        intention.count += 1;
        intention
    }

    fn add(&mut self, action: &'static str, reason: &'static str, example: impl ToString) {
        let examples = &mut self.entry(action, reason).examples;
        if examples.len() < MOST_EXAMPLES {
            examples.push(example.to_string());
        }
    }

    /// For what is listed in full.
    fn list(&mut self, action: &'static str, reason: &'static str, item: impl ToString) {
        self.entry(action, reason).examples.push(item.to_string());
    }
}

pub fn dry_run(config: &Config, options: &Options) -> Result<Vec<Intention>> {
    let listing = Listing::new(config)?;
    let mut draft = update::open_draft(Lake::open(config.site.out())?, config);
    let mut intentions = Intentions::default();
    let is_format_1 = draft.manifest.format_version < FORMAT;
    if is_format_1 || !draft.outdated_tables().is_empty() {
        intentions.add(
            "migrate the lake",
            "an earlier version wrote it",
            draft.root.display(),
        );
    }
    if is_format_1 {
        note_inputs_of_old_lake(&mut intentions, &listing);
    } else {
        note_damage(&mut intentions, &mut draft)?;
        note_work(&mut intentions, &mut draft, config, &listing, options)?;
    }
    Ok(intentions.0.into_values().collect())
}

fn note_damage(intentions: &mut Intentions, draft: &mut Draft) -> Result<()> {
    if !draft.lacks_a_file() {
        return Ok(());
    }
    for damage in draft.damaged_files()? {
        intentions.add(
            "make again",
            "it is missing or damaged",
            damage.path.display(),
        );
        draft.discard(&damage);
    }
    Ok(())
}

fn note_work(
    intentions: &mut Intentions,
    draft: &mut Draft,
    config: &Config,
    listing: &Listing,
    options: &Options,
) -> Result<()> {
    let mut catalogue = Catalogue::read(draft)?;
    let index = ArchiveIndex::read(draft)?;
    let absences = absent_sources::absences(listing, &catalogue, &index)?;
    let selection = options.selection();
    note_dumps(intentions, config, listing, draft, &catalogue, &selection)?;
    let plan = ArchivePlan::new(config, listing, draft, &catalogue, &index, &selection)?;
    let mut folder_warnings = note_archives(intentions, &plan, &catalogue);
    folder_warnings.absorb(absences.without_jobs);
    let has_new_rows = !intentions.0.is_empty();

    catalogue.place(config, &archive_index::clusters(draft));
    let sources = Sources {
        config,
        catalogue: &catalogue,
        factor_files: &listing.factor_files,
        folder_warnings: &folder_warnings,
    };
    let stale = stale_tasks(draft, &sources, options.mode())?;
    note_tasks(intentions, &stale, options.mode());
    let rows_may_change = has_new_rows || !stale.is_empty();
    note_reports(intentions, draft, config, options.mode(), rows_may_change)?;
    for path in absences.unmounted {
        intentions.add(
            "keep the rows of source",
            "it is not there now",
            path.display(),
        );
    }
    Ok(())
}

fn note_inputs_of_old_lake(intentions: &mut Intentions, listing: &Listing) {
    for source in &listing.missing_sources {
        let reason = "nothing is there; that stops the run unless the lake has read from that path";
        intentions.list("miss source", reason, source.display());
    }
    let reason = Reason::Settings.text();
    for dump in &listing.dumps {
        intentions.add("read dump", reason, dump.path.display());
    }
    for job in listing.clusters.iter().flat_map(|cluster| &cluster.jobs) {
        intentions.add("read archived job", reason, job.path.display());
    }
}

fn note_dumps(
    intentions: &mut Intentions,
    config: &Config,
    listing: &Listing,
    lake: &Lake,
    catalogue: &Catalogue,
    selection: &Selection,
) -> Result<()> {
    let rejects = lake.read_all(&REJECTS)?;
    let has_rejects = |path: &str| rejects.iter().any(|reject| reject.path == path);
    for stale in stale_dumps(config, listing, catalogue, selection, has_rejects) {
        intentions.add("read dump", stale.reason.text(), stale.path);
    }
    Ok(())
}

/// Returns what the folders without a cluster.json warn of.
fn note_archives(
    intentions: &mut Intentions,
    plan: &ArchivePlan,
    catalogue: &Catalogue,
) -> Warnings {
    let mut warnings = plan.warnings.clone();
    for folder in &plan.folders {
        let path = listing::name(&folder.folder.join(CLUSTER_FILE));
        match (catalogue.newest(&path), &folder.cluster.sha256) {
            (None, None) => warnings.absorb(folder.warnings.clone()),
            (None, Some(_)) => intentions.add("read cluster file", Reason::New.text(), path),
            (Some(known), Some(now)) if known.sha256.as_deref() != Some(now) => {
                intentions.add("read cluster file", Reason::Changed.text(), path);
            }
            (Some(_), _) => {}
        }
    }
    for job in plan.pieces.iter().flat_map(|piece| &piece.jobs) {
        intentions.add(
            "read archived job",
            job.reason.text(),
            job.listed.path.display(),
        );
    }
    warnings
}

fn stale_tasks(draft: &mut Draft, sources: &Sources, mode: Mode) -> Result<Vec<TaskId>> {
    if draft.base().is_new() {
        return Ok(Vec::new());
    }
    let mut runner = Runner {
        draft,
        mode,
        is_dry: true,
        budget_bytes: 0,
        observer: &(),
        stale: Vec::new(),
    };
    derive::derive(&mut runner, sources)?;
    Ok(runner.stale)
}

fn note_tasks(intentions: &mut Intentions, stale: &[TaskId], mode: Mode) {
    let reason = if mode == Mode::All {
        Reason::Full.text()
    } else {
        STALE
    };
    for task in stale.iter().filter(|task| task.stage != Stage::Month) {
        intentions.add("run task", reason, task.name());
    }
    for month in update::months_of(stale) {
        intentions.add("derive month", reason, month);
    }
}

fn note_reports(
    intentions: &mut Intentions,
    draft: &mut Draft,
    config: &Config,
    mode: Mode,
    rows_may_change: bool,
) -> Result<()> {
    update::remember_rules(draft, config);
    let pages = reports::pages(draft, &config.site, mode)?;
    let reason = if mode == Mode::All {
        Reason::Full.text()
    } else {
        "it is missing, or what it shows has changed"
    };
    for path in pages.stale {
        intentions.list("write report", reason, path.display());
    }
    if rows_may_change {
        for path in pages.current {
            intentions.list("perhaps write report", MAY_FOLLOW, path.display());
        }
    }
    Ok(())
}
