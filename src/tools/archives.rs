//! Runs rules on an archive, or on one job of it, without a lake.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::config::Site;
use crate::error::{Warnings, usage};
use crate::pipeline::in_order;
use crate::sources::archive::{self, Budget, Cluster, Fault, ListedJob, Listing, Opener};
use crate::stages::judge::{RuleSet, Session};
use crate::tables::Finding;

const EXAMPLES: usize = 3;
/// The findings of this many jobs are held at one time.
const JOBS_AT_ONCE: usize = 4096;

/// What the rules say of a whole archive.
pub struct Trial {
    pub jobs: usize,
    pub tallies: Vec<Tally>,
    pub rejects: Vec<String>,
    pub warnings: Warnings,
}

/// What one rule says.
#[derive(Default, Serialize)]
pub struct Tally {
    pub tag: String,
    pub evaluated: usize,
    pub matched: usize,
    pub errors: usize,
    pub examples: Vec<String>,
    pub first_error: Option<String>,
    pub first_reason: Option<String>,
}

/// Each cluster of an archive that was named on the command line.
pub fn list(root: &Path) -> Result<Vec<Listing>> {
    if let Some(refusal) = archive::refusal(root) {
        return Err(usage(refusal));
    }
    archive::walk(root).map_err(|fault| usage(fault.to_string()))
}

/// Opens one job for `body`, which also gets its number.
pub fn explore(
    path: &Path,
    rules: &RuleSet,
    site: &Site,
    body: impl FnOnce(&mut Session, i64) -> Result<()>,
) -> Result<()> {
    let found = archive::find_job(&std::path::absolute(path)?)?;
    let Some((listing, listed)) = found
        .as_ref()
        .and_then(|listing| Some((listing, listing.jobs.first()?)))
    else {
        return Err(usage(format!(
            "{} holds no meta.json\nhelp: give one job's folder, such as ARCHIVE/CLUSTER/1/234/1700000000, or its path in the table `inputs`",
            path.display()
        )));
    };
    let (cluster, fault) = Cluster::read(&listing.folder, &mut Warnings::default());
    if let Some(fault) = fault {
        return Err(fault.into());
    }
    let most_bytes = site.settings.limits.job_bytes();
    let files = Opener::new(most_bytes).open(listed)?;
    let budget = Budget::new(0);
    let mut job = archive::load(files, &cluster, &budget, most_bytes)?;
    let job_id = job.meta.job_id;
    rules.explore(&mut job, site.settings.metrics.edges, |session| {
        body(session, job_id)
    })
}

impl Trial {
    pub fn run(root: &Path, rules: &RuleSet, site: &Site) -> Result<Self> {
        let tags = rules.rules.iter().map(|rule| rule.tag.to_string());
        let mut trial = Self {
            jobs: 0,
            tallies: tags
                .map(|tag| Tally {
                    tag,
                    ..Tally::default()
                })
                .collect(),
            rejects: Vec::new(),
            warnings: Warnings::default(),
        };
        for listing in list(root)? {
            trial.add_cluster(listing, rules, site)?;
        }
        Ok(trial)
    }

    fn add_cluster(&mut self, listing: Listing, rules: &RuleSet, site: &Site) -> Result<()> {
        let (cluster, fault) = Cluster::read(&listing.folder, &mut Warnings::default());
        self.rejects
            .extend(listing.faults.iter().chain(&fault).map(Fault::to_string));
        self.warnings.absorb(listing.warnings);

        let limits = site.settings.limits;
        let budget = Budget::new(limits.memory_bytes());
        let opener = Opener::new(limits.job_bytes());
        let judge = |files: Result<_, Fault>| {
            let mut job = archive::load(files?, &cluster, &budget, limits.job_bytes())?;
            let run = job.sighting(&cluster.name);
            Ok(rules.judge_archived(&mut job, &run, site.settings.metrics.edges))
        };
        for jobs in listing.jobs.chunks(JOBS_AT_ONCE) {
            let open = |job: &ListedJob| opener.open(job);
            for judged in in_order(jobs, open, |_, files| Ok(judge(files)))? {
                self.add_job(judged);
            }
        }
        Ok(())
    }

    fn add_job(&mut self, judged: Result<Vec<Finding>, Fault>) {
        match judged {
            Ok(findings) => {
                self.jobs += 1;
                for (tally, finding) in self.tallies.iter_mut().zip(&findings) {
                    tally.add(finding);
                }
            }
            Err(fault) => self.rejects.push(fault.to_string()),
        }
    }
}

impl Tally {
    fn add(&mut self, finding: &Finding) {
        let job_id = finding.job_id.unwrap_or(0);
        let about = |text: &str| format!("job {job_id} on {}: {text}", finding.cluster);
        self.evaluated += usize::from(finding.evaluated);
        self.matched += usize::from(finding.matched);
        self.errors += usize::from(finding.error.is_some());
        if finding.matched && self.examples.len() < EXAMPLES {
            self.examples
                .push(about(finding.message.as_deref().unwrap_or_default()));
        }
        if self.first_error.is_none() {
            self.first_error = finding.error.as_deref().map(about);
        }
        if self.first_reason.is_none() {
            self.first_reason = finding.reason.as_deref().map(about);
        }
    }
}
