//! Which dumps are to be opened.

use super::reason::{Fingerprints, Reason, Selection};
use crate::config::{Config, DumpSource};
use crate::pipeline::catalogue::{Catalogue, zone_name};
use crate::pipeline::listing::{self, Dump, Listing};
use crate::sources::slurm;
use crate::tables::JOB_VERSION;
use crate::text::{self, Text};

pub struct StaleDump<'a> {
    pub dump: &'a Dump,
    pub path: Text,
    pub source: &'a DumpSource,
    pub settings: i64,
    pub reason: Reason,
}

/// A zone or a cluster's name is no part of it: the merge applies those to the rows as they stand.
fn reader_settings(source: &DumpSource) -> i64 {
    let slurm::Options {
        columns,
        time_format,
        ..
    } = &source.options;
    text::fingerprint_of(&(slurm::READER_VERSION, JOB_VERSION, columns, time_format)) as i64
}

/// `has_rejects` tells whether some rows of a path could not be read.
pub fn stale_dumps<'a>(
    config: &'a Config,
    listing: &'a Listing,
    catalogue: &Catalogue,
    selection: &Selection,
    has_rejects: impl Fn(&str) -> bool,
) -> Vec<StaleDump<'a>> {
    let settings: Vec<i64> = config.dumps.iter().map(reader_settings).collect();
    let stale = |dump: &'a Dump| {
        let path = listing::name(&dump.path);
        let source = &config.dumps[dump.source];
        let now = Fingerprints {
            stamp: dump.stamp,
            settings: settings[dump.source],
        };
        let newest = catalogue.newest(&path);
        if newest.is_some_and(|newest| newest.forgotten && newest.stamp == now.stamp) {
            return None;
        }
        let known = newest.map(|newest| Fingerprints {
            stamp: newest.stamp,
            settings: newest.settings,
        });
        // A row that was refused in a wrong zone may be sound in the right one.
        let has_new_zone =
            || newest.is_some_and(|newest| newest.zone != zone_name(&source.options.zone));
        let for_zone = || (has_new_zone() && has_rejects(&path)).then_some(Reason::Settings);
        let reason = Reason::of(&path, known, now, selection).or_else(for_zone)?;
        Some(StaleDump {
            dump,
            path,
            source,
            settings: now.settings,
            reason,
        })
    };
    listing.dumps.iter().filter_map(stale).collect()
}
