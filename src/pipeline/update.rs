//! What `run` and `forget` both do once the base tables are as they should be.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Observer;
use super::derive::{self, Mode, Runner, Sources, Stage, TaskId};
use crate::config::Config;
use crate::lake::{Draft, Lake};
use crate::text;
use crate::time::Month;

/// Opens a draft whose stages hand their batches on within a share of the memory budget.
pub fn open_draft(mut lake: Lake, config: &Config) -> Draft {
    lake.keep_batches(config.site.settings.limits.memory_bytes() / 4);
    Draft::new(lake)
}

pub struct Update<'a> {
    pub sources: Sources<'a>,
    pub mode: Mode,
    /// Why a closed month changes, where that is known.
    pub cause: Option<&'a str>,
    pub observer: &'a dyn Observer,
}

pub struct Updated {
    /// The months of which something was derived again.
    pub months: BTreeSet<Month>,
    /// The warnings that no earlier run gave, and the closed months that were revised.
    pub news: Vec<String>,
}

/// The months whose figures these tasks bear on.
pub fn months_of(tasks: &[TaskId]) -> BTreeSet<Month> {
    let of_figures = tasks
        .iter()
        .filter(|task| matches!(task.stage, Stage::Account | Stage::Month));
    of_figures.filter_map(|task| task.part.month()).collect()
}

/// The titles of earlier rules stay, for the verdicts that outlive them.
pub fn remember_rules(draft: &mut Draft, config: &Config) {
    let titles = config
        .rules
        .rules
        .iter()
        .map(|rule| (rule.tag.clone(), rule.name.clone()));
    draft.manifest_mut().state.rules.extend(titles);
}

impl Update<'_> {
    pub fn run(&self, draft: &mut Draft) -> Result<Updated> {
        let config = self.sources.config;
        let mut runner = Runner {
            draft,
            mode: self.mode,
            is_dry: false,
            // The rest is for the batches that are kept, and for the program itself.
            budget_bytes: config.site.settings.limits.memory_bytes() * 2 / 3,
            observer: self.observer,
            stale: Vec::new(),
        };
        let warnings = derive::derive(&mut runner, &self.sources)?;
        let months = months_of(&runner.stale);
        let revised = derive::revise_closed_months(draft, &months, self.cause)?;

        remember_rules(draft, config);
        let state = &mut draft.manifest_mut().state;
        state.settings = config.site.to_remember()?;
        let unheard = warnings
            .lines()
            .filter(|(text, _)| state.warned.insert(text::fingerprint(text)));
        let mut news: Vec<String> = unheard.map(|(_, line)| line).collect();
        for rows in revised.chunk_by(|a, b| a.month == b.month) {
            let row = &rows[0];
            news.push(format!(
                "{} is closed, and now has revision {}: {}",
                row.month.month(),
                row.revision,
                row.cause
            ));
        }
        Ok(Updated { months, news })
    }
}
