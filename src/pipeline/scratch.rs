//! A lake that lasts for one command, so that dumps give the same answers as they would in the site's.

use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use super::run::{self, Options, Reports};
use crate::config::{Config, Site};
use crate::lake::Lake;

pub struct Scratch {
    pub lake: Lake,
    /// What could not be read.
    pub rejects: Vec<String>,
    _folder: TempDir,
}

impl Scratch {
    /// `site` gives the factors, the hardware and the rules. Its own inputs are not read.
    pub fn of_dumps(site: &Site, dumps: Vec<PathBuf>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let config = Config::new(site.for_dumps(dumps, folder.path())?)?;
        let options = Options {
            reports: Reports::Skip,
            ..Options::default()
        };
        let outcome = run::run(&config, &options, &())?;
        Ok(Self {
            lake: Lake::open(folder.path())?,
            rejects: outcome.new_rejects,
            _folder: folder,
        })
    }
}
