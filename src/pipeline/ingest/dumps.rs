//! Reads the stale dumps, and records each as a version of its path.

use anyhow::{Result, bail};

use super::archive_index;
use super::buffer::PartRows;
use super::dump_plan::{StaleDump, stale_dumps};
use super::dump_reader::{DumpReader, DumpVersion, IfUnnamed, Sink, Threads};
use super::reason::Reason;
use super::reconcile::Reread;
use super::session::Session;
use crate::error::Warnings;
use crate::files;
use crate::pipeline::catalogue::{Catalogue, placement_of};
use crate::pipeline::forgotten::Forgotten;
use crate::pipeline::{Observer, workers};
use crate::tables::{InputVersion, RETRY_STAMP};

/// Dumps up to this size in all are read side by side. A larger one is streamed.
const WAVE_BYTES: u64 = 32 << 20;
const WAVE_DUMPS: usize = 256;
/// About how much text a byte of gzip holds.
const GZIP_RATIO: u64 = 8;

/// What opening a dump came to.
enum Opened {
    /// Its content is that of the newest version, and nothing calls for reading it again.
    Unchanged,
    PutOff,
    /// `reread` is `None` for a path that the lake has no rows of.
    Read {
        version: Box<DumpVersion>,
        reread: Option<Reread>,
    },
}

struct Opener<'a> {
    catalogue: &'a Catalogue,
    forgotten: &'a Forgotten,
    observer: &'a dyn Observer,
    default_cluster: Option<&'a str>,
    if_unnamed: IfUnnamed,
    threads: Threads,
}

impl Session<'_> {
    pub fn read_dumps(&mut self) -> Result<()> {
        let request = self.request;
        let has_rejects = |path: &str| self.rejects.has_any_of(path);
        let stale = stale_dumps(
            request.config,
            request.listing,
            self.catalogue,
            &request.selection,
            has_rejects,
        );
        self.done.inputs_unchanged += request.listing.dumps.len() - stale.len();
        request.observer.begin(
            "reading dumps",
            stale.iter().map(|stale| stale.dump.bytes).sum(),
        );

        // Which cluster is the only one known is clear once the dumps that name theirs have been read.
        let if_unnamed = if stale.len() > 1 {
            IfUnnamed::PutOff
        } else {
            IfUnnamed::TakeDefault
        };
        let put_off = self.read_in_waves(&stale.iter().collect::<Vec<_>>(), if_unnamed)?;
        self.read_in_waves(&put_off, IfUnnamed::TakeDefault)?;
        Ok(())
    }

    /// Returns the dumps that were put off.
    fn read_in_waves<'s>(
        &mut self,
        dumps: &[&'s StaleDump<'s>],
        if_unnamed: IfUnnamed,
    ) -> Result<Vec<&'s StaleDump<'s>>> {
        if dumps.is_empty() {
            return Ok(Vec::new());
        }
        let default_cluster = self
            .catalogue
            .default_cluster(self.request.config, &archive_index::clusters(self.draft));
        let mut put_off = Vec::new();
        for wave in waves(dumps) {
            let opener = Opener {
                catalogue: self.catalogue,
                forgotten: &self.forgotten,
                observer: self.request.observer,
                default_cluster: default_cluster.as_deref(),
                if_unnamed: if default_cluster.is_some() {
                    IfUnnamed::TakeDefault
                } else {
                    if_unnamed
                },
                threads: if wave.len() == 1 && rayon::current_num_threads() > 1 {
                    Threads::Two
                } else {
                    Threads::One
                },
            };
            let outcomes = match wave {
                [only] => vec![(
                    opener.open(only, &mut |rows| self.buffer.add(self.draft, rows))?,
                    Vec::new(),
                )],
                _ => workers::map_small(wave, |stale| opener.open_whole(stale))?,
            };
            for (&stale, (opened, rows)) in wave.iter().zip(outcomes) {
                self.buffer.add(self.draft, rows)?;
                match opened {
                    Opened::PutOff => put_off.push(stale),
                    Opened::Unchanged => self.record_unchanged(stale),
                    Opened::Read { version, reread } => self.record_version(*version, reread),
                }
            }
        }
        Ok(put_off)
    }

    fn record_unchanged(&mut self, stale: &StaleDump) {
        self.done.dumps_read += 1;
        let newest = self
            .catalogue
            .newest(&stale.path)
            .filter(|_| stale.reason != Reason::Damage);
        if let Some(newest) = newest.cloned() {
            self.catalogue.replace_newest(InputVersion {
                stamp: stale.dump.stamp,
                ..newest
            });
        }
    }

    fn record_version(&mut self, version: DumpVersion, reread: Option<Reread>) {
        let DumpVersion {
            mut row,
            rejects,
            is_interrupted,
        } = version;
        self.done.dumps_read += 1;
        self.rejects.note_read(&row.path);
        self.rejects.add(rejects);
        if is_interrupted {
            row.stamp = RETRY_STAMP;
            row.sha256 = None;
            self.done.must_retry = true;
        }

        let previous = self.catalogue.newest(&row.path);
        let known_warnings = Warnings::from_json(previous.and_then(|row| row.warnings.as_deref()));
        self.done
            .dump_warnings
            .absorb(Warnings::from_json(row.warnings.as_deref()).beyond(&known_warnings));
        if let Some(reread) = reread.or(self.request.may_know_any.then_some(Reread::SameVersion)) {
            let parts = previous
                .into_iter()
                .chain([&row])
                .flat_map(InputVersion::base_parts);
            self.buffer.note_reread(&row.path, reread, parts);
        }
        if matches!(reread, Some(Reread::SameVersion)) || previous.is_some_and(gave_nothing) {
            row.default_cluster = previous.and_then(|row| row.default_cluster.clone());
            self.catalogue.replace_newest(row);
        } else {
            self.catalogue.add(row);
        }
    }
}

/// Such a version leaves no trace once a later one is read.
fn gave_nothing(version: &InputVersion) -> bool {
    version.rows == 0 && version.covered.is_empty() && !version.forgotten
}

fn waves<'w, 's>(dumps: &'w [&'s StaleDump<'s>]) -> Vec<&'w [&'s StaleDump<'s>]> {
    let text_bytes = |stale: &StaleDump| {
        let is_gzipped = stale.dump.path.extension().is_some_and(|end| end == "gz");
        stale.dump.bytes * if is_gzipped { GZIP_RATIO } else { 1 }
    };
    let mut waves = Vec::new();
    let mut first = 0;
    let mut bytes = 0;
    for (index, stale) in dumps.iter().enumerate() {
        if index > first && (bytes + text_bytes(stale) > WAVE_BYTES || index - first == WAVE_DUMPS)
        {
            waves.push(&dumps[first..index]);
            first = index;
            bytes = 0;
        }
        bytes += text_bytes(stale);
    }
    waves.push(&dumps[first..]);
    waves
}

impl Opener<'_> {
    fn open_whole(&self, stale: &StaleDump) -> Result<(Opened, Vec<PartRows>)> {
        let mut all = Vec::new();
        let opened = self.open(stale, &mut |rows| {
            all.extend(rows);
            Ok(())
        })?;
        Ok((opened, all))
    }

    fn open(&self, stale: &StaleDump, sink: Sink) -> Result<Opened> {
        let newest = self.catalogue.newest(&stale.path);
        let same = newest.filter(|newest| is_version(stale, newest));
        let Some(Numbering { version, reread }) = Numbering::of(stale, newest, same) else {
            return Ok(Opened::Unchanged);
        };
        let reader = DumpReader {
            stale,
            version,
            placement: placement_of(stale.source, self.default_cluster),
            if_unnamed: self.if_unnamed,
            threads: self.threads,
            forgotten: self.forgotten,
            observer: self.observer,
        };
        let Some(mut version) = reader.read(sink)? else {
            return Ok(Opened::PutOff);
        };
        self.observer.advance(stale.dump.bytes);
        // The reader stops hashing where it refuses a file.
        if version.row.sha256.is_none() {
            version.row.sha256 = files::sha256(&stale.dump.path).ok().map(Into::into);
        }
        // Going on would replace the rows of one version with those of another, or with a part of its own.
        if same.is_some_and(|same| same.sha256 != version.row.sha256 || version.is_interrupted) {
            bail!(
                "{} changed or failed while it was read again\nnote: the lake is as it was\nhelp: run again",
                stale.path
            );
        }
        Ok(Opened::Read {
            version: Box::new(version),
            reread,
        })
    }
}

/// Which version of its path a dump is read as.
struct Numbering {
    version: i64,
    reread: Option<Reread>,
}

impl Numbering {
    /// `same` is `newest`, if the file still has that content. `None` if the dump is not to be read.
    fn of(
        stale: &StaleDump,
        newest: Option<&InputVersion>,
        same: Option<&InputVersion>,
    ) -> Option<Self> {
        if let Some(same) = same {
            let was_only_touched =
                stale.reason == Reason::Changed && same.settings == stale.settings;
            if same.forgotten || was_only_touched {
                return None;
            }
            // Version 0 is what a lake of format 1 had read.
            return Some(Self {
                version: same.version.max(1),
                reread: Some(Reread::SameVersion),
            });
        }
        let Some(newest) = newest else {
            return Some(Self {
                version: 1,
                reread: None,
            });
        };
        // Other content cannot mend a damaged file, and is read by the run that follows the mending.
        if stale.reason == Reason::Damage {
            return None;
        }
        let previous = if gave_nothing(newest) {
            newest.version - 1
        } else {
            newest.version
        };
        Some(Self {
            version: (previous + 1).max(1),
            reread: Some(Reread::NewVersion { previous }),
        })
    }
}

/// Whether the file on disk is this version. A snapshot that only its file dates is another once that date changes.
fn is_version(stale: &StaleDump, version: &InputVersion) -> bool {
    let has_its_content = || {
        files::sha256(&stale.dump.path).is_ok_and(|hash| version.sha256.as_deref() == Some(&hash))
    };
    version.size_bytes == stale.dump.bytes as i64
        && version
            .modified_time
            .is_none_or(|time| time == stale.dump.modified)
        && has_its_content()
}
