//! `rejects` while a run changes it. It holds what the newest version of each input could not give.

use std::collections::HashSet;

use anyhow::Result;

use super::archive_index::{self, ArchiveIndex};
use crate::lake::{Draft, Lake, Part};
use crate::pipeline::catalogue::Catalogue;
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::listing::{self, Listing};
use crate::sources::archive::Fault;
use crate::tables::{REJECTS, Reject};
use crate::text::Text;

pub struct Rejects {
    listed: Vec<Reject>,
    found: Vec<Reject>,
    /// The inputs whose listed rejects are replaced by those found.
    read_again: HashSet<Text>,
}

pub fn reject(fault: &Fault) -> Reject {
    Reject {
        path: listing::name(&fault.path),
        line: fault.line.map(|line| line as i64),
        reason: fault.reason.as_str().into(),
    }
}

fn order(reject: &Reject) -> (&Text, Option<i64>, &Text) {
    (&reject.path, reject.line, &reject.reason)
}

impl Rejects {
    pub fn read(lake: &Lake) -> Result<Self> {
        Ok(Self {
            listed: lake.read_all(&REJECTS)?,
            found: Vec::new(),
            read_again: HashSet::new(),
        })
    }

    /// A fault of no input, such as a folder that cannot be listed. It is looked for anew in each run.
    pub fn add_fault(&mut self, fault: &Fault) {
        self.found.push(reject(fault));
    }

    pub fn add(&mut self, rejects: Vec<Reject>) {
        self.found.extend(rejects);
    }

    pub fn note_read(&mut self, input: &Text) {
        if !self.listed.is_empty() {
            self.read_again.insert(input.clone());
        }
    }

    pub fn has_any_of(&self, path: &str) -> bool {
        self.listed
            .binary_search_by(|reject| reject.path.as_str().cmp(path))
            .is_ok()
    }

    /// Returns those that were not listed before.
    pub fn write(
        self,
        draft: &mut Draft,
        catalogue: &mut Catalogue,
        index: &ArchiveIndex,
        listing: &Listing,
        forgotten: &Forgotten,
    ) -> Result<Vec<String>> {
        let Self {
            listed,
            found: mut rejects,
            read_again,
        } = self;
        for of_file in listed.chunk_by(|a, b| a.path == b.path) {
            let path = of_file[0].path.as_str();
            // The reject of an archived job names one of the files in its folder.
            let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
            let (input, gave_no_row) = match (catalogue.newest(path), index.job(folder)) {
                (Some(dump), _) => (path, dump.rows == 0),
                (None, Some(job)) => (folder, !job.was_read),
                (None, None) => continue,
            };
            if read_again.contains(input) {
                continue;
            }
            // Removing a file that gave no row is one way to mend it.
            if gave_no_row && listing.is_removed(input) {
                catalogue.remove_newest(input);
                archive_index::remove_unread(draft, input)?;
            } else {
                rejects.extend_from_slice(of_file);
            }
        }
        rejects.retain(|reject| !forgotten.has_reject(reject));
        rejects.sort_by(|a, b| order(a).cmp(&order(b)));
        rejects.dedup();
        if rejects != listed {
            draft.put(&REJECTS, &Part::whole(), &rejects)?;
        }
        let is_new = |reject: &&Reject| {
            listed
                .binary_search_by(|old| order(old).cmp(&order(reject)))
                .is_err()
        };
        Ok(rejects
            .iter()
            .filter(is_new)
            .map(Reject::to_string)
            .collect())
    }
}
