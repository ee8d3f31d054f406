//! The rows of `inputs` for dumps, cluster files and files of factors.

use std::collections::BTreeMap;

use anyhow::Result;

use super::context::Sources;
use super::runner::Runner;
use super::task::{Output, Stage, Task, TaskId};
use crate::lake::{Draft, Part};
use crate::tables::{self, INPUTS, Input, InputVersion, SOURCE_INPUTS};
use crate::time::Span;

enum Rows<'a> {
    Versions(Vec<&'a InputVersion>),
    FactorFiles,
}

pub fn run<'a>(runner: &mut Runner, sources: &Sources<'a>) -> Result<()> {
    let mut by_part = BTreeMap::<Part, Vec<&InputVersion>>::new();
    let catalogue = sources.catalogue;
    for version in catalogue.newest_kept() {
        by_part.entry(version.part()).or_default().push(version);
    }
    let zone = sources.config.site.zone.iana_name();
    let plan = |(part, versions): (Part, Vec<&'a InputVersion>)| {
        let files: Vec<_> = runner
            .draft
            .files_of(SOURCE_INPUTS.name, &part)
            .iter()
            .map(|file| &file.name)
            .collect();
        // A path's row stands in the part of its newest version, and takes in the times of those in other parts.
        let of_several_versions = versions
            .iter()
            .filter(|newest| catalogue.versions_of(&newest.path).len() > 1);
        let times: Vec<_> = of_several_versions
            .map(|newest| catalogue.input_row(newest).time_range())
            .collect();
        let key = Stage::Inputs.key(&(zone, files, versions.len(), times));
        Task {
            id: TaskId {
                stage: Stage::Inputs,
                part,
            },
            key,
            bytes: 0,
            work: Rows::Versions(versions),
        }
    };
    let mut tasks: Vec<_> = by_part.into_iter().map(plan).collect();
    let key = Stage::Inputs.key(&sources.factor_files);
    tasks.push(Task {
        id: TaskId::of_site(Stage::Inputs, "factors"),
        key,
        bytes: 0,
        work: Rows::FactorFiles,
    });
    runner.run(Stage::Inputs, tasks, |draft, task| {
        list(draft, task, sources)
    })
}

/// The digests say which rows each month's audit trail lists.
fn list(draft: &Draft, task: &Task<Rows>, sources: &Sources) -> Result<Output> {
    let rows: Vec<Input> = match &task.work {
        Rows::Versions(versions) => versions
            .iter()
            .map(|version| sources.catalogue.input_row(version))
            .collect(),
        Rows::FactorFiles => sources.factor_files.to_vec(),
    };
    let batch = INPUTS.batch(&rows)?;
    let mut output = Output::default();
    output.write(draft, &INPUTS, &task.id.part, &batch)?;
    for (row, hash) in rows
        .iter()
        .zip(tables::row_hashes(batch.arrow(), &["stamp", "settings"])?)
    {
        match row.time_range() {
            Some(time) => {
                for month in
                    Span::new(time.start - 1, time.end + 1).months(&sources.config.site.zone)
                {
                    output.add_digest(month, hash);
                }
            }
            None => output.add_digest(crate::lake::UNDATED, hash),
        }
    }
    Ok(output)
}
