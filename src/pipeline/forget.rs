//! Removes the rows of a user, a period or an input on purpose, and keeps them out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use arrow_array::RecordBatch;
use rustc_hash::FxHashSet;

use super::catalogue::Catalogue;
use super::corrections::Corrections;
use super::derive::{Mode, Sources};
use super::forgotten::{self, Forgotten};
use super::ingest::{self, ArchiveIndex, RowOrigin, archive_index};
use super::listing::{self, SourcePattern};
use super::update::{self, Update};
use super::{reports, upgrade};
use crate::config::Config;
use crate::error::{Warnings, usage};
use crate::lake::{Draft, Lake, Lock, Part};
use crate::stages::merge::{self, DumpRow};
use crate::tables::{self, *};
use crate::text::{self, Text};
use crate::time::Span;

const CAUSE: &str = "rows were removed with `sledger forget`";

pub struct Forget {
    pub users: Vec<String>,
    pub period: Option<Span>,
    /// Files, folders or globs, as absolute paths.
    pub inputs: Vec<PathBuf>,
    pub lock_wait: Duration,
}

/// Returns the number of rows that left `jobs`.
pub fn forget(config: &Config, request: &Forget) -> Result<usize> {
    let out = config.site.out();
    Lake::open_existing(out)?;
    let _lock = Lock::take(out, request.lock_wait, || Ok(()))?;
    let mut draft = update::open_draft(Lake::open_existing(out)?, config);
    let jobs_before = draft.row_count(JOBS.name);
    upgrade::upgrade(&mut draft)?;
    let mut catalogue = Catalogue::read(&draft)?;
    let base_before: Vec<_> = draft.files(SOURCE_RUNS.name).cloned().collect();

    forget_inputs(&mut draft, &mut catalogue, &request.inputs)?;
    catalogue.place(config, &archive_index::clusters(&draft));
    if !request.users.is_empty() || request.period.is_some() {
        forget_users_and_period(&mut draft, &Corrections::new(&catalogue), request, config)?;
    }
    let is_gone =
        |old: &&crate::lake::DataFile| !draft.files_of(SOURCE_RUNS.name, &old.part).contains(old);
    let thinned: BTreeSet<Part> = base_before
        .iter()
        .filter(is_gone)
        .map(|old| old.part.clone())
        .collect();
    ingest::drop_series_without_sighting(&mut draft, &thinned)?;
    catalogue.place(config, &archive_index::clusters(&draft));
    catalogue.write(&mut draft)?;

    let factor_files = listing::factor_files(config)?;
    let sources = Sources {
        config,
        catalogue: &catalogue,
        factor_files: &factor_files,
        folder_warnings: &Warnings::default(),
    };
    Update {
        sources,
        mode: Mode::Stale,
        cause: Some(CAUSE),
        observer: &(),
    }
    .run(&mut draft)?;
    let manifest = draft.manifest_mut();
    manifest.state.run_key = None;
    // Whoever next writes the reports also removes the older generations, so a `forget` that is cut short is finished.
    manifest.state.erased_at = manifest.generation;
    let lake = draft.commit()?;
    reports::refresh(&lake, &config.site, Mode::Stale)?;
    Ok(jobs_before.saturating_sub(lake.row_count(JOBS.name)))
}

fn forget_inputs(draft: &mut Draft, catalogue: &mut Catalogue, sources: &[PathBuf]) -> Result<()> {
    if sources.is_empty() {
        return Ok(());
    }
    let paths = inputs_named(sources, catalogue, &ArchiveIndex::read(draft)?)?;
    let jobs = archive_index::rows_of(draft, &paths)?;
    let of_dumps = paths
        .iter()
        .flat_map(|path| catalogue.versions_of(path))
        .flat_map(InputVersion::base_parts);
    let parts: BTreeSet<Part> = of_dumps
        .chain(jobs.values().filter_map(archive_index::series_part))
        .collect();

    let is_of_others = |batch: &RecordBatch| {
        let origins = Batch::<RowOrigin>::new(batch.clone())?;
        Ok(origins
            .views()
            .map(|origin| !paths.contains(origin.path))
            .collect())
    };
    for &table in tables::OF_DUMPS {
        let files = draft
            .files(table.name())
            .filter(|file| parts.contains(&file.part))
            .cloned()
            .collect();
        draft.filter_files(table, files, &["path"], is_of_others)?;
    }
    for path in &paths {
        catalogue.forget(path);
    }
    let barred = jobs.values().map(|job| Input {
        forgotten: true,
        warnings: None,
        ..job.clone()
    });
    archive_index::update(draft, barred.collect(), &jobs)?;
    let is_named = |path: &str| {
        paths.contains(path)
            || path
                .rsplit_once('/')
                .is_some_and(|(folder, _)| paths.contains(folder))
    };
    drop_small_rows(draft, &REJECTS, |reject| is_named(&reject.path))
}

fn inputs_named(
    sources: &[PathBuf],
    catalogue: &Catalogue,
    index: &ArchiveIndex,
) -> Result<FxHashSet<Text>> {
    let known = || catalogue.paths().chain(index.paths());
    let mut paths = FxHashSet::default();
    for source in sources {
        // An archived job is known by its folder, also where one of its files is named.
        let is_job_file = source
            .parent()
            .is_some_and(|folder| index.job(&listing::name(folder)).is_some());
        let pattern = SourcePattern::new(source.parent().filter(|_| is_job_file).unwrap_or(source));
        let named: Vec<&Text> = known().filter(|path| pattern.takes_in(path)).collect();
        if named.is_empty() {
            let help =
                text::suggestion(&listing::name(source), catalogue.paths().map(Text::as_str));
            return Err(usage(format!(
                "the lake has read nothing from {}{help}",
                source.display()
            )));
        }
        paths.extend(named.into_iter().cloned());
    }
    Ok(paths)
}

fn forget_users_and_period(
    draft: &mut Draft,
    corrections: &Corrections,
    request: &Forget,
    config: &Config,
) -> Result<()> {
    let state = &mut draft.manifest_mut().state;
    state
        .forgotten_users
        .extend(request.users.iter().map(text::sha256));
    if let Some(period) = request
        .period
        .filter(|period| !state.forgotten_periods.contains(period))
    {
        state.forgotten_periods.push(period);
    }
    if !request.users.is_empty() {
        record_runs_seen_without_user(draft)?;
    }

    drop_forgotten_rows(draft, corrections)?;
    drop_records(draft, request, config)
}

fn drop_forgotten_rows(draft: &mut Draft, corrections: &Corrections) -> Result<()> {
    let forgotten = Forgotten::of(draft.state());
    drop_rows(draft, corrections, &SOURCE_RUNS, |job| {
        forgotten.has_job(job)
    })?;
    drop_rows(draft, corrections, &SOURCE_QUEUE, |job| {
        forgotten.has_queue_row(job)
    })?;
    drop_rows(draft, corrections, &SOURCE_NODE_STATES, |state| {
        forgotten.has_node_state(state)
    })?;
    drop_rows(draft, corrections, &SOURCE_USAGE, |row| {
        forgotten.has_usage(row)
    })?;
    drop_rows(draft, corrections, &SOURCE_CAPACITY, |row| {
        forgotten.has_capacity(row)
    })?;
    drop_rows(draft, corrections, &SOURCE_NODE_EVENTS, |row| {
        forgotten.has_moment(row.start_time)
    })?;
    drop_rows(draft, corrections, &SOURCE_RESERVATIONS, |row| {
        forgotten.has_moment(row.start_time)
    })?;
    drop_small_rows(draft, &REJECTS, |reject| forgotten.has_reject(reject))
}

/// The records of mails that were sent and of months that were closed.
fn drop_records(draft: &mut Draft, request: &Forget, config: &Config) -> Result<()> {
    drop_small_rows(draft, &NOTIFICATIONS, |sent| {
        let is_in_period = request
            .period
            .is_some_and(|period| period.contains(sent.sent_time.0));
        is_in_period || request.users.iter().any(|user| sent.user_name == user)
    })?;
    let is_inside = |month: Span| {
        request
            .period
            .is_some_and(|period| period.start <= month.start && month.end <= period.end)
    };
    drop_small_rows(draft, &REVISIONS, |row| {
        is_inside(row.month.month().span(&config.site.zone))
    })
}

/// Other sightings of a forgotten user's runs may not say whose they are. Those runs are kept out by id and time.
fn record_runs_seen_without_user(draft: &mut Draft) -> Result<()> {
    let forgotten = Forgotten::of(draft.state());
    let mut theirs = BTreeMap::<Text, BTreeSet<i64>>::new();
    for_each_sighting(draft, |job| {
        if forgotten.has_owner_of(job) {
            note_run(&mut theirs, job);
        }
    })?;
    let mut unowned = draft.state().forgotten_runs.clone();
    for_each_sighting(draft, |job| {
        if job.user_name.is_none() && forgotten::is_among(&theirs, job) {
            note_run(&mut unowned, job);
        }
    })?;
    draft.manifest_mut().state.forgotten_runs = unowned;
    Ok(())
}

fn note_run(runs: &mut BTreeMap<Text, BTreeSet<i64>>, job: &Job<&str>) {
    for id in forgotten::ids_of(job).filter(|id| !id.is_empty()) {
        runs.entry(id)
            .or_default()
            .extend(job.key_time().map(|time| time.0));
    }
}

fn for_each_sighting(lake: &Lake, mut visit: impl FnMut(&Job<&str>)) -> Result<()> {
    for table in [&SOURCE_RUNS, &SOURCE_QUEUE] {
        for file in lake.files(table.name) {
            lake.batch(table, file)?.views().for_each(|job| visit(&job));
        }
    }
    Ok(())
}

/// `unwanted` sees each row with today's times.
fn drop_rows<R: DumpRow>(
    draft: &mut Draft,
    corrections: &Corrections,
    table: &Table<R>,
    unwanted: impl for<'a> Fn(&R::View<'a>) -> bool,
) -> Result<()> {
    for file in draft.files(table.name).cloned().collect::<Vec<_>>() {
        let part = file.part.clone();
        draft.filter_files(table, vec![file], &[], |batch| {
            let rows = Batch::<R>::new(batch.clone())?;
            let stays = |mut row| {
                merge::place_row::<R>(&mut row, |path| corrections.placement(&part, path));
                !unwanted(&row)
            };
            Ok(rows.views().map(stays).collect())
        })?;
    }
    Ok(())
}

fn drop_small_rows<R: Row>(
    draft: &mut Draft,
    table: &Table<R>,
    unwanted: impl Fn(&R) -> bool,
) -> Result<()> {
    let mut rows = draft.read_all(table)?;
    let count = rows.len();
    rows.retain(|row| !unwanted(row));
    if rows.len() < count {
        draft.put(table, &Part::whole(), &rows)
    } else {
        Ok(())
    }
}
