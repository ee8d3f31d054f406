//! Base tables and the configuration to all other tables, one site month at a time.

mod machine;
mod month;
mod open;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Observer;
use super::ingest::{Base, OPEN};
use super::journal::Journal;
use crate::config::Config;
use crate::lake::{DerivedMonth, Draft, Lake, Part};
use crate::stages::account::{self, Account};
use crate::stages::summarise::Inventory;
use crate::tables::*;
use crate::text::{self, Text};
use crate::time::{DAY, Month, Span};

/// GreenAlgorithms4HPC books a run at its submission, which is looked for this long before it starts.
const LONGEST_WAIT: i64 = 62 * DAY;

/// What every month is derived with.
struct Context<'a> {
    config: &'a Config,
    inventory: Inventory,
    /// Each cluster, with the times for which it has every job.
    covered: BTreeMap<Text, Vec<Span>>,
    /// Covers all that bears on every month alike.
    fingerprint: u64,
}

impl<'a> Context<'a> {
    fn new(lake: &Lake, config: &'a Config, journal: &Journal) -> Result<Self> {
        let inventory = Inventory::new(
            lake.read_all(&SOURCE_NODES)?,
            lake.read_all(&SOURCE_PARTITIONS)?,
        );
        let base = [
            SOURCE_RUNS.name,
            SOURCE_NODE_STATES.name,
            SREPORT_USAGE.name,
            SREPORT_CAPACITY.name,
        ];
        let clusters: BTreeSet<&Text> = base
            .into_iter()
            .flat_map(|table| lake.files(table))
            .map(|file| &file.part.cluster)
            .collect();
        let covered: BTreeMap<_, _> = clusters
            .into_iter()
            .map(|cluster| (cluster.clone(), journal.covered(lake, cluster)))
            .collect();
        let inventories: Vec<u64> = covered
            .keys()
            .map(|cluster| inventory.of(cluster))
            .map(|(nodes, partitions)| Account::inventory_fingerprint(nodes, partitions))
            .collect();
        let fixed = (
            inventories,
            config.rules.fingerprint,
            config.site.zone.iana_name(),
            env!("CARGO_PKG_VERSION"),
        );
        Ok(Self {
            config,
            inventory,
            covered,
            fingerprint: text::fingerprint(format!("{fixed:?}")),
        })
    }

    /// Every month that a base row touches.
    fn months(&self, lake: &Lake) -> BTreeSet<Month> {
        let tables = [
            SOURCE_RUNS.name,
            SOURCE_NODE_STATES.name,
            SREPORT_USAGE.name,
            SREPORT_CAPACITY.name,
        ];
        let reaches = tables
            .into_iter()
            .flat_map(|table| lake.files(table))
            .filter(|file| file.part.period != OPEN)
            .filter_map(|file| file.reach);
        let before = if self.config.factors.is_ga4hpc() {
            LONGEST_WAIT
        } else {
            0
        };
        let reaches = reaches.chain(self.covered.values().flatten().copied());
        // A row of no length can stand at the very end of its file's reach.
        reaches
            .flat_map(|span| {
                Span::new(span.start - before, span.end + 1).months(&self.config.site.zone)
            })
            .collect()
    }

    fn month_fingerprint(&self, month: Month, window: Span) -> u64 {
        let span = month
            .span(&self.config.site.zone)
            .widened(32 * DAY)
            .hull(window);
        let near = window.hull(month.span(&self.config.site.zone));
        let covered = self.covered.iter().map(|(cluster, spans)| {
            // Coverage that only goes on past the month changes nothing in it.
            let clipped = spans
                .iter()
                .filter(|covered| covered.touches(span))
                .map(|covered| {
                    if covered.touches(near) {
                        covered.clip(near)
                    } else {
                        Span::default()
                    }
                });
            (cluster, clipped.collect::<Vec<_>>())
        });
        text::fingerprint(format!(
            "{:?}",
            (
                self.fingerprint,
                self.config.factors.fingerprint(window),
                covered.collect::<Vec<_>>()
            )
        ))
    }

    fn stale(&self, lake: &Lake, dirty: &[Span], full: bool) -> Vec<Month> {
        let is_fresh = |month: &Month| {
            lake.state()
                .months
                .get(&month.to_string())
                .is_some_and(|known| {
                    !full
                        && !dirty.iter().any(|span| span.touches(known.window))
                        && known.fingerprint == self.month_fingerprint(*month, known.window)
                })
        };
        self.months(lake)
            .into_iter()
            .filter(|month| !is_fresh(month))
            .collect()
    }
}

/// The months that are stale even if no input is.
pub fn stale_months(
    lake: &Lake,
    config: &Config,
    journal: &Journal,
    full: bool,
) -> Result<Vec<Month>> {
    Ok(Context::new(lake, config, journal)?.stale(lake, &[], full))
}

/// Returns the months that were derived. `cause` is why a closed month changes, where the caller knows.
pub fn derive(
    mut base: Base,
    config: &Config,
    journal: &Journal,
    full: bool,
    cause: Option<&str>,
    observer: &dyn Observer,
) -> Result<(Draft, Vec<Month>)> {
    let context = Context::new(&base.draft, config, journal)?;
    machine::derive(&mut base, &context, journal, full)?;
    open::derive(&mut base, &context, full)?;
    let (stale, all) = (
        context.stale(&base.draft, &base.dirty, full),
        context.months(&base.draft),
    );
    let gone: Vec<Month> = base
        .draft
        .state()
        .months
        .keys()
        .filter_map(|name| Month::parse(name))
        .filter(|month| !all.contains(month))
        .collect();
    let mut revisions = base.draft.read_all(&REVISIONS)?;
    let closed = revisions.len();
    observer.begin("accounting", stale.len() as u64);
    for &month in gone.iter().chain(&stale) {
        observer.check()?;
        let mut derived = month::derive(&mut base, &context, month)?;
        for file in &derived.files {
            base.draft
                .remove(&file.table, |old| old.part.period == month.to_string());
        }
        // A meter alone makes no month.
        if gone.contains(&month) {
            derived.files.clear();
        }
        derived
            .files
            .into_iter()
            .try_for_each(|file| base.draft.append(file).map(drop))?;
        if revisions.iter().any(|row| row.month == month.first_day()) {
            revisions.extend(account::revise(&revisions, month, &derived.snapshot, cause));
        }
        let (generation, months) = (
            base.draft.manifest.generation,
            &mut base.draft.state_mut().months,
        );
        let fingerprint = context.month_fingerprint(month, derived.window);
        months.insert(
            month.to_string(),
            DerivedMonth {
                window: derived.window,
                fingerprint,
                generation,
            },
        );
        observer.advance(1);
    }
    if revisions.len() > closed {
        base.draft.put(&REVISIONS, &Part::whole(), &revisions)?;
    }
    let state = base.draft.state_mut();
    gone.iter()
        .for_each(|month| _ = state.months.remove(&month.to_string()));
    state.settings = config.site.to_remember()?;
    state.rules.extend(
        config
            .rules
            .rules
            .iter()
            .map(|rule| (rule.tag.clone(), rule.name.clone())),
    );
    Ok((base.draft, stale))
}
