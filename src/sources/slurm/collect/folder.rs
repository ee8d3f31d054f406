//! The folder that `collect` fills: a dump's name, and how far each kind of record has been saved.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::write::GzEncoder;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::Mark;
use crate::files::{self, Access};
use crate::time::{Time, Written};

const STAMP: &str = "%Y%m%dT%H%M%SZ";

#[derive(Clone, Copy)]
pub enum Compression {
    None,
    Gzip,
}

/// Records that are saved from where the last collection stopped.
#[derive(Clone, Copy)]
pub enum Series {
    Jobs,
    Reports,
    NodeEvents,
    Reservations,
}

pub struct Folder<'a> {
    pub path: &'a Path,
    pub compression: Compression,
}

impl Folder<'_> {
    pub fn save(&self, name: &str, mark: &Mark, output: impl Read) -> Result<PathBuf> {
        let path = self.dump_path(name, mark.time);
        let line = mark.line();
        let mut content = line.as_bytes().chain(output);
        files::replace_with(&path, Access::Shared, |file| match self.compression {
            Compression::None => copy(&mut content, file),
            Compression::Gzip => {
                let mut encoder = GzEncoder::new(file, flate2::Compression::default());
                copy(&mut content, &mut encoder)?;
                encoder.finish()?;
                Ok(())
            }
        })?;
        Ok(path)
    }

    /// `None` before the first collection.
    pub fn collected_until(&self, series: Series) -> Option<Time> {
        let text = std::fs::read_to_string(self.progress_path(series)).ok()?;
        Time::plausible(text.trim().parse().ok()?)
    }

    pub fn set_collected_until(&self, series: Series, time: Time) -> Result<()> {
        files::replace(&self.progress_path(series), format!("{}\n", time.0))
    }

    fn dump_path(&self, name: &str, time: Time) -> PathBuf {
        let stamp = time.civil(&TimeZone::UTC).strftime(STAMP);
        let extension = match self.compression {
            Compression::None => "txt",
            Compression::Gzip => "txt.gz",
        };
        let of_day = self.path.join(time.utc_day().to_string());
        of_day.join(format!("{stamp}-{name}.{extension}"))
    }

    fn progress_path(&self, series: Series) -> PathBuf {
        let name = match series {
            Series::Jobs => "sacct",
            Series::Reports => "sreport",
            Series::NodeEvents => "events",
            Series::Reservations => "reservations",
        };
        self.path.join(format!(".{name}-collected-until"))
    }
}

/// When `collect` saved this file. `None` for a file that it did not name.
pub fn collection_time(path: &Path) -> Option<Time> {
    let (stamp, _) = path.file_name()?.to_str()?.split_once('-')?;
    let in_utc = DateTime::strptime(STAMP, stamp).ok()?;
    let time = Written::Local(in_utc).earlier_reading(&TimeZone::UTC)?;
    let is_in_its_day = path.parent()?.ends_with(time.utc_day().to_string());
    is_in_its_day.then_some(time)
}

fn copy(content: &mut impl Read, file: &mut impl Write) -> Result<()> {
    std::io::copy(content, file)?;
    Ok(())
}
