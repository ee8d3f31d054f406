//! Where runs come from: dumps, the lake, or Slurm.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::config::Site;
use crate::error::usage;
use crate::lake::Lake;
use crate::pipeline::{self, Scratch};
use crate::query::{self, Filter, Run};
use crate::sources::slurm::collect::Question;
use crate::tables::{Job, NodeFinding};
use crate::time::{Period, Time};
use crate::tools::dumps;
use crate::tools::place::{Opened, Place};

pub struct Records {
    pub lake: Lake,
    pub site: Site,
    scratch: Option<Scratch>,
}

impl Records {
    /// `None` if there are no dumps and no lake, so that Slurm must be asked.
    pub fn stored(place: &Place, dump_paths: &[PathBuf]) -> Result<Option<Self>> {
        let site = place.site_without_lake()?;
        if !dump_paths.is_empty() {
            let folder = tempfile::tempdir()?;
            let mut files = Vec::new();
            for (index, path) in dump_paths.iter().enumerate() {
                files.push(dumps::as_file(
                    path,
                    &folder.path().join(format!("input-{index}")),
                )?);
            }
            return Self::of_dumps(site, files).map(Some);
        }
        // A user on a login node may not be allowed to read the site's lake.
        let has_lake = Lake::open(site.out()).is_ok_and(|lake| !lake.is_new());
        if !place.is_given() && !has_lake {
            return Ok(None);
        }
        let Opened { lake, site } = place.open()?;
        Ok(Some(Self {
            lake,
            site,
            scratch: None,
        }))
    }

    /// Slurm is also asked for a job that the site's lake lacks, such as one of today, unless the user has named that lake.
    pub fn for_job(place: &Place, dump_paths: &[PathBuf], id: &str) -> Result<Self> {
        let ask_slurm = || Self::of_slurm(place.site_without_lake()?, &Question::Job(id));
        let Some(stored) = Self::stored(place, dump_paths)? else {
            return ask_slurm();
        };
        if place.is_given() || !stored.is_sites_lake() || stored.has_job(id)? {
            return Ok(stored);
        }
        match ask_slurm() {
            Ok(live) if live.has_job(id)? => Ok(live),
            _ => Ok(stored),
        }
    }

    fn has_job(&self, id: &str) -> Result<bool> {
        Ok(!query::runs_with_id(&self.lake, id, None)?.is_empty())
    }

    /// Without a period, the last week. A filter that names no user or account is narrowed to the user who asks.
    pub fn of_live_jobs(site: Site, period: Option<&str>, filter: &mut Filter) -> Result<Self> {
        let period = match period {
            Some(text) => site.period(text)?,
            None => Period::week_until(Time::now().day(&site.zone)),
        };
        if filter.user.is_none() && filter.account.is_none() {
            filter.user = Some(dumps::current_login());
        }
        let question = Question::Jobs {
            window: period.span(&site.zone),
            user: filter.user.as_deref(),
        };
        Self::of_slurm(site, &question)
    }

    fn of_slurm(site: Site, question: &Question) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        if let Err(error) = question.save_answer(&dumps::LIVE, folder.path()) {
            let help = "help: name the pipeline file or `--out DIR` of an earlier `sledger run`, or give `--dumps PATH`";
            return Err(usage(format!(
                "there is no lake in {}, and Slurm did not answer: {error:#}\n{help}",
                site.out().display()
            )));
        }
        Self::of_dumps(site, vec![folder.path().into()])
    }

    fn of_dumps(site: Site, dumps: Vec<PathBuf>) -> Result<Self> {
        pipeline::start_threads(None)?;
        let scratch = Scratch::of_dumps(&site, dumps)?;
        Ok(Self {
            lake: scratch.lake.clone(),
            site,
            scratch: Some(scratch),
        })
    }

    pub fn is_sites_lake(&self) -> bool {
        self.scratch.is_none()
    }

    /// What could not be read of the dumps.
    pub fn rejects(&self) -> &[String] {
        self.scratch
            .as_ref()
            .map_or(&[], |scratch| &scratch.rejects)
    }

    pub fn with_id(&self, id: &str, cluster: Option<&str>) -> Result<Vec<Run>> {
        let runs = query::runs_with_id(&self.lake, id, cluster)?;
        if !runs.is_empty() {
            return Ok(runs);
        }
        if self.is_sites_lake() {
            bail!(
                "the lake has no job {id}\nhelp: it appears after the next `sledger run` that reads it"
            );
        }
        bail!(
            "Slurm's records have no job {id}\nhelp: check the id; a job that was just submitted takes some seconds to appear"
        )
    }

    /// What was wrong with one of the run's nodes while it ran.
    pub fn sick_node(&self, job: &Job) -> Result<Option<NodeFinding>> {
        let Some(span) = job.span() else {
            return Ok(None);
        };
        let findings = query::sick_nodes(&self.lake, span)?;
        Ok(findings.into_iter().find(|finding| finding.bears_on(job)))
    }
}
