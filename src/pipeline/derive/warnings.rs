//! `warnings`: all that is odd and still holds, however long ago it was first met.

use anyhow::Result;

use super::context::Sources;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::Lake;
use crate::pipeline::catalogue::CLUSTER;
use crate::tables::{WARNINGS, Warning};
use crate::text::{self, Text};

/// Returns those that are of no single dump.
pub fn run(runner: &mut Runner, sources: &Sources, of_archived_jobs: Warnings) -> Result<Warnings> {
    let mut general = of_archived_jobs;
    add_general(&mut general, runner.draft, sources);
    let mut of_dumps = Warnings::default();
    for version in sources
        .catalogue
        .newest_kept()
        .filter(|version| version.warnings.is_some())
    {
        let target = if version.kind == CLUSTER {
            &mut general
        } else {
            &mut of_dumps
        };
        target.absorb(Warnings::from_json(version.warnings.as_deref()));
    }
    let mut all = general.clone();
    all.absorb(of_dumps);

    let task = Task {
        id: TaskId::of_site(Stage::Warnings, "all"),
        key: Stage::Warnings.key(&all),
        bytes: 0,
        work: (),
    };
    runner.run(Stage::Warnings, vec![task], |draft, task| {
        let mut output = Output::default();
        output.write_rows(draft, &WARNINGS, &task.id.part, &rows(&all))?;
        Ok(output)
    })?;
    Ok(general)
}

fn add_general(general: &mut Warnings, lake: &Lake, sources: &Sources) {
    general.absorb(sources.folder_warnings.clone());
    for warning in sources.config.rules.all_warnings() {
        general.add(warning, "");
    }
    let of_meters = &sources.config.factors.meter_warnings;
    for warning in of_meters
        .iter()
        .chain(&sources.config.applications.warnings)
    {
        general.add(warning, "");
    }
    for stage in [Stage::Merge, Stage::Account, Stage::Month] {
        for (_, record) in TaskId::recorded(lake, stage) {
            general.absorb(record.warnings.clone());
        }
    }
    warn_of_unknown_clusters(sources.config, lake, general);
}

fn rows(warnings: &Warnings) -> Vec<Warning> {
    let row = |(text, occurrences): (&str, &crate::error::Occurrences)| Warning {
        warning: text.into(),
        count: occurrences.count as i64,
        examples: occurrences.examples.iter().map(Text::from).collect(),
    };
    warnings.iter().map(row).collect()
}

/// A misspelt name would leave a cluster's meter or hardware unused.
fn warn_of_unknown_clusters(config: &Config, lake: &Lake, warnings: &mut Warnings) {
    let known = lake.clusters();
    if known.is_empty() {
        return;
    }
    let configured = config.factors.clusters.iter().map(|(name, _)| name);
    let metered = config
        .factors
        .meter_files
        .iter()
        .filter_map(|file| file.cluster.as_ref());
    let unknown: std::collections::BTreeSet<&Text> = configured
        .chain(metered)
        .filter(|name| !known.contains(*name))
        .collect();
    for name in unknown {
        let help = text::suggestion(name, known.iter().map(Text::as_str));
        warnings.add(format!("no input is of the cluster `{name}`, so its settings and meter readings are not used{help}"), "");
    }
}
