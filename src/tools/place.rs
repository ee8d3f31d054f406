//! Finds the lake and the settings that a command means.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{Overrides, Site};
use crate::error::usage;
use crate::lake::Lake;

/// What the user named. With neither, the default pipeline file is meant.
pub struct Place {
    pub pipeline: Option<PathBuf>,
    pub out: Option<PathBuf>,
}

/// A lake, with the settings to read it by.
pub struct Opened {
    pub lake: Lake,
    pub site: Site,
}

impl Opened {
    /// Whether the pipeline file has changed since the lake's figures were worked out.
    pub fn has_new_settings(&self) -> Result<bool> {
        let remembered = Site::remembered(&self.lake.state().settings, self.site.out())?;
        Ok(self.site.hash != remembered.hash)
    }
}

impl Place {
    /// The lake, with the pipeline file's settings or else those of its last run.
    pub fn open(&self) -> Result<Opened> {
        let site = self.site_without_lake()?;
        let lake = Lake::open_existing(site.out())?;
        let remembered = Site::remembered(&lake.state().settings, site.out())?;
        if self.pipeline_file().is_some() && site.hash != remembered.hash {
            return Ok(Opened { lake, site });
        }
        Ok(Opened {
            lake,
            site: remembered,
        })
    }

    /// The settings alone. With a pipeline file, the lake need not exist yet.
    pub fn site(&self) -> Result<Site> {
        match self.pipeline_file() {
            Some(_) => self.site_without_lake(),
            None => Ok(self.open()?.site),
        }
    }

    /// The pipeline file's settings, or else the defaults.
    pub fn site_without_lake(&self) -> Result<Site> {
        let overrides = Overrides {
            out: self.out.clone(),
            ..Overrides::default()
        };
        Site::load(self.pipeline_file().as_deref(), &overrides)
    }

    pub fn is_given(&self) -> bool {
        self.pipeline.is_some() || self.out.is_some()
    }

    pub fn is_known(&self) -> bool {
        self.is_given() || default_pipeline().is_some()
    }

    fn pipeline_file(&self) -> Option<PathBuf> {
        if self.is_given() {
            self.pipeline.clone()
        } else {
            default_pipeline()
        }
    }
}

/// The settings of a run: a pipeline file's, those of the flags alone, or those that the lake remembers.
pub fn site_to_run(pipeline: Option<PathBuf>, overrides: &Overrides) -> Result<Site> {
    if !overrides.archives.is_empty() || !overrides.dumps.is_empty() {
        return Site::load(pipeline.as_deref(), overrides);
    }
    let place = Place {
        pipeline,
        out: overrides.out.clone(),
    };
    if let Some(pipeline) = place.pipeline_file() {
        return Site::load(Some(&pipeline), overrides);
    }
    let site = Site::load(None, overrides)?;
    let lake = Lake::open(site.out())?;
    if lake.is_new() {
        return Err(usage(
            "there is nothing to read\nhelp: give a pipeline file, `--archive DIR` or `--dumps PATH`; `sledger demo DIR` makes an example",
        ));
    }
    Site::remembered(&lake.state().settings, site.out())?.overridden(overrides)
}

pub fn is_pipeline(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "toml")
}

/// That of this folder, or else the one that a site has set for its users.
pub fn default_pipeline() -> Option<PathBuf> {
    let here = Some(PathBuf::from("pipeline.toml")).filter(|path| path.exists());
    here.or_else(|| {
        std::env::var_os("SLEDGER_PIPELINE")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    })
}
