//! Where `job` and `jobs` get their runs: from dumps, from the lake, or from Slurm.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::lake::Place;
use crate::cli::{Done, dumps, terminal};
use crate::config::Site;
use crate::error::usage;
use crate::lake::Lake;
use crate::pipeline::Scratch;
use crate::sources::slurm::collect::Question;

#[derive(clap::Args)]
pub struct Origin {
    #[command(flatten)]
    place: Place,
    /// Dumps of sacct, in place of the lake; `-` is standard input
    #[arg(long, value_name = "PATH")]
    dumps: Vec<PathBuf>,
}

pub struct Records {
    pub lake: Lake,
    pub site: Site,
    scratch: Option<Scratch>,
}

impl Origin {
    /// `None` if there are no dumps and no lake, so that Slurm must be asked.
    pub fn stored(&self, pipeline: Option<&Path>) -> Result<Option<Records>> {
        let site = self.site(pipeline)?;
        if !self.dumps.is_empty() {
            let folder = tempfile::tempdir()?;
            let paths = self.dumps.iter().enumerate().map(|(index, path)| {
                dumps::as_file(path, &folder.path().join(format!("input-{index}")))
            });
            return Records::of_dumps(site, paths.collect::<Result<_>>()?).map(Some);
        }
        // A user on a login node may not be allowed to read the site's lake.
        if !self.place.is_given(pipeline)
            && !Lake::open(site.out()).is_ok_and(|lake| !lake.is_new())
        {
            return Ok(None);
        }
        let (lake, site) = self.place.open(pipeline)?;
        Ok(Some(Records {
            lake,
            site,
            scratch: None,
        }))
    }

    pub fn site(&self, pipeline: Option<&Path>) -> Result<Site> {
        self.place.site_without_lake(pipeline)
    }
}

impl Records {
    fn of_dumps(site: Site, dumps: Vec<PathBuf>) -> Result<Self> {
        crate::cli::start_threads(None)?;
        let scratch = Scratch::of_dumps(&site, dumps)?;
        Ok(Self {
            lake: scratch.lake.clone(),
            site,
            scratch: Some(scratch),
        })
    }

    pub fn of_slurm(site: Site, question: &Question) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        question.save_answer(&dumps::LIVE, folder.path()).map_err(|error| {
            usage(format!("there is no lake in {}, and Slurm did not answer: {error:#}\nhelp: name the pipeline file or `--out DIR` of an earlier `sledger run`, or give `--dumps PATH`", site.out().display()))
        })?;
        Self::of_dumps(site, vec![folder.path().into()])
    }

    pub fn is_sites_lake(&self) -> bool {
        self.scratch.is_none()
    }

    /// Shows what could not be read.
    pub fn finish(&self) -> Done {
        let rejects = self
            .scratch
            .as_ref()
            .map_or(&[][..], |scratch| &scratch.rejects);
        terminal::list_rejects(rejects, "`sledger inspect FILE` lists all");
        if rejects.is_empty() {
            Done::Whole
        } else {
            Done::Partly
        }
    }
}
