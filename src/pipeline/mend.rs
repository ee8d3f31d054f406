//! What a run does about damaged files of the lake.
//!
//! A derived file is made again. A base file is made again from its inputs, if they still say all that it held.

use std::collections::HashSet;

use anyhow::Result;

use super::catalogue::Catalogue;
use super::ingest::{ArchiveIndex, Ingest, RowOrigin, Selection, archive_index};
use super::listing::Listing;
use super::{Observer, upgrade};
use crate::config::Config;
use crate::lake::{Damage, Draft, FORMAT, Lake};
use crate::tables::{self, Batch, INPUTS, REJECTS, REVISIONS, SOURCE_INPUTS};
use crate::text::Text;

#[derive(Clone, Copy, PartialEq)]
pub enum IfLost {
    Stop,
    GiveUp,
}

/// Returns a warning for each file.
pub fn mend(
    draft: &mut Draft,
    damage: &[Damage],
    config: &Config,
    listing: &Listing,
    if_lost: IfLost,
    observer: &dyn Observer,
) -> Result<Vec<String>> {
    let (derived, base): (Vec<&Damage>, Vec<&Damage>) =
        damage.iter().partition(|one| is_derived(draft, one));
    let rows_before: Vec<usize> = base.iter().map(|one| rows_in_part(draft, one)).collect();
    for one in damage {
        draft.discard(one);
    }
    let mut warnings = Vec::new();
    for one in derived {
        if let Some(task) = &one.file.task {
            // A file that the days of a month share is listed under the start of their names.
            draft.forget_tasks(|name| name.starts_with(task.as_str()));
        }
        warnings.push(format!("{one}, and was made again"));
    }
    if base.is_empty() {
        return Ok(warnings);
    }

    let has_kept_rows = draft.manifest.format_version == FORMAT
        && read_again_without_loss(draft, &base, config, listing, observer)?;
    let mut lost = Vec::new();
    for (one, rows_before) in base.into_iter().zip(rows_before) {
        if has_kept_rows && is_whole_again(draft, one, rows_before)? {
            warnings.push(format!("{one}, and was made again from its inputs"));
        } else {
            warnings.push(format!(
                "{one}, and was given up; its rows that no input still has are lost"
            ));
            lost.push(one.to_string());
        }
    }
    if !lost.is_empty() && if_lost == IfLost::Stop {
        return Err(refusal(&lost));
    }
    Ok(warnings)
}

/// Returns whether every row that the lake still had is there afterwards.
fn read_again_without_loss(
    draft: &mut Draft,
    damage: &[&Damage],
    config: &Config,
    listing: &Listing,
    observer: &dyn Observer,
) -> Result<bool> {
    draft.migrate_tables()?;
    if !damage.iter().any(|one| is_list_of_inputs(one)) {
        read_holders_again(draft, damage, config, listing, observer)?;
        return Ok(true);
    }
    // Without the list of inputs, a later version of a dump can be taken for the one that the lake read.
    let rows_before = row_hashes(draft)?;
    read_holders_again(draft, damage, config, listing, observer)?;
    Ok(rows_before.is_subset(&row_hashes(draft)?))
}

fn refusal(lost: &[String]) -> anyhow::Error {
    anyhow::anyhow!(
        "the lake is damaged, and not all that these files held can be read again from the inputs:\n  {}\n\
         note: nothing was changed\n\
         help: restore them from a backup; a file's name is a hash of its content, so any copy of that name is right\n\
         help: or run again with `--give-up-damaged`, which loses the rows that only they held",
        lost.join("\n  ")
    )
}

fn is_derived(lake: &Lake, damage: &Damage) -> bool {
    let is_of_format_1 =
        lake.manifest.format_version < FORMAT && !upgrade::keeps_rows_of(&damage.table);
    damage.file.task.is_some() || damage.file.rows == 0 || is_of_format_1
}

fn rows_in_part(lake: &Lake, damage: &Damage) -> usize {
    let files = lake.files_of(&damage.table, &damage.file.part);
    files
        .iter()
        .filter(|file| file.task.is_none())
        .map(|file| file.rows)
        .sum()
}

/// Whether the file lists what was read, so that nothing says which inputs it was about.
fn is_list_of_inputs(damage: &Damage) -> bool {
    [SOURCE_INPUTS.name, INPUTS.name].contains(&damage.table.as_str())
}

fn read_holders_again(
    draft: &mut Draft,
    damage: &[&Damage],
    config: &Config,
    listing: &Listing,
    observer: &dyn Observer,
) -> Result<()> {
    let mut catalogue = Catalogue::read(draft)?;
    let index = ArchiveIndex::read(draft)?;
    let may_know_any = damage.iter().any(|one| is_list_of_inputs(one));
    let selection = if may_know_any || damage.iter().any(|one| one.table == REJECTS.name) {
        Selection::All
    } else {
        Selection::Holders(holders(draft, damage, &catalogue)?)
    };
    let ingest = Ingest {
        config,
        listing,
        selection,
        saved_pieces: None,
        may_know_any,
        observer,
    };
    ingest.run(draft, &mut catalogue, &index).map(drop)
}

/// The inputs that have rows in the damaged files' parts.
fn holders(lake: &Lake, damage: &[&Damage], catalogue: &Catalogue) -> Result<HashSet<Text>> {
    let labels: HashSet<Text> = damage.iter().map(|one| one.file.part.label()).collect();
    let dumps = catalogue
        .kept()
        .filter(|version| version.parts.iter().any(|label| labels.contains(label)));
    let mut paths: HashSet<Text> = dumps.map(|version| version.path.clone()).collect();
    for one in damage {
        paths.extend(archive_index::paths_of_day(lake, &one.file.part)?);
    }
    Ok(paths)
}

fn is_whole_again(lake: &Lake, damage: &Damage, rows_before: usize) -> Result<bool> {
    if is_list_of_inputs(damage) && !lists_every_input(lake)? {
        return Ok(false);
    }
    Ok(damage.table != REVISIONS.name && rows_in_part(lake, damage) >= rows_before)
}

/// Of every row that an input has given.
fn row_hashes(lake: &Lake) -> Result<HashSet<u64>> {
    let mut hashes = HashSet::new();
    for &table in tables::OF_DUMPS {
        for file in lake.files(table.name()) {
            hashes.extend(tables::row_hashes(&lake.decode(table, file, &[])?, &[])?);
        }
    }
    Ok(hashes)
}

/// Whether every base row is of an input that the lake knows it has read.
fn lists_every_input(lake: &Lake) -> Result<bool> {
    let catalogue = Catalogue::read(lake)?;
    let index = ArchiveIndex::read(lake)?;
    let is_known = |path: &str| {
        path.is_empty() || catalogue.newest(path).is_some() || index.job(path).is_some()
    };
    for &table in tables::OF_DUMPS {
        for file in lake.files(table.name()) {
            let origins = Batch::<RowOrigin>::new(lake.decode(table, file, &["path"])?)?;
            if !origins.views().all(|origin| is_known(origin.path)) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
