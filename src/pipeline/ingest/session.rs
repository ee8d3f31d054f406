//! One pass over the inputs, and what its steps share.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::archive_index::{self, ArchiveIndex};
use super::buffer::Buffer;
use super::reason::Selection;
use super::rejects::Rejects;
use super::series;
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::{Draft, Part};
use crate::pipeline::Observer;
use crate::pipeline::catalogue::Catalogue;
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::listing::Listing;

pub struct Ingest<'a> {
    pub config: &'a Config,
    pub listing: &'a Listing,
    pub selection: Selection,
    /// Where the tasks of a backfill have left their pieces.
    pub saved_pieces: Option<&'a Path>,
    /// True if the list of what was read is damaged, so that an input that looks new may have rows in the lake.
    pub may_know_any: bool,
    pub observer: &'a dyn Observer,
}

#[derive(Default)]
pub struct Ingested {
    pub dumps_read: usize,
    pub archive_jobs_read: usize,
    pub inputs_unchanged: usize,
    /// What could not be read and was not listed before.
    pub new_rejects: Vec<String>,
    /// What the dumps that were read warn of for the first time.
    pub dump_warnings: Warnings,
    /// What the archives' folders warn of.
    pub folder_warnings: Warnings,
    /// True if an input failed for a reason that may pass without its changing.
    pub must_retry: bool,
    /// The parts of the base tables that got rows.
    pub written_parts: BTreeSet<Part>,
}

pub(super) struct Session<'a> {
    pub request: &'a Ingest<'a>,
    pub draft: &'a mut Draft,
    pub catalogue: &'a mut Catalogue,
    pub forgotten: Forgotten,
    pub buffer: Buffer,
    pub rejects: Rejects,
    pub done: Ingested,
}

impl Ingest<'_> {
    pub fn run(
        &self,
        draft: &mut Draft,
        catalogue: &mut Catalogue,
        index: &ArchiveIndex,
    ) -> Result<Ingested> {
        let mut session = Session {
            request: self,
            forgotten: Forgotten::of(draft.state()),
            buffer: Buffer::new(self.config.site.settings.limits.memory_bytes() / 12),
            rejects: Rejects::read(draft)?,
            done: Ingested::default(),
            draft,
            catalogue,
        };
        for fault in &self.listing.faults {
            session.rejects.add_fault(fault);
        }
        let parts_of_replaced_jobs = session.read_archives(index)?;
        session.read_dumps()?;

        let Session {
            draft,
            catalogue,
            buffer,
            rejects,
            forgotten,
            mut done,
            ..
        } = session;
        done.written_parts = buffer.finish(draft)?;
        series::drop_series_without_sighting(draft, &parts_of_replaced_jobs)?;
        done.new_rejects = rejects.write(draft, catalogue, index, self.listing, &forgotten)?;
        catalogue.place(self.config, &archive_index::clusters(draft));
        catalogue.write(draft)?;
        Ok(done)
    }
}
