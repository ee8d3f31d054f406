//! Saving lossless, time-stamped dumps of the local Slurm.
//!
//! Invariants: a file appears whole or not at all; a series goes on from the last dump that held all of its records.
//!
//! Must not know: the lake, or the pipeline file.

mod folder;
mod mark;
mod privacy;
mod question;

use std::path::PathBuf;

use anyhow::Result;
use jiff::tz::TimeZone;

use self::folder::Series;
pub use self::folder::{Compression, Folder, collection_time};
pub use self::mark::Mark;
use self::privacy::{Privacy, Records};
pub use self::question::Question;
use super::command::requests::{self, Request};
use super::command::{Failure, Settings, Slurm};
use super::dump::{Options, Source};
use crate::time::{DAY, Day, HOUR, Span, Time};

/// slurmdbd can lag, so each dump of a series reaches this far into the one before.
const OVERLAP: i64 = HOUR;
/// A long catch-up is asked for in parts, to spare the database.
const LONGEST_WINDOW: i64 = 7 * DAY;
/// `MaxQueryTimeRange` is given in minutes, so it is never below this.
const SHORTEST_WINDOW: i64 = 60;
/// slurmdbd sums up a day's last hour about this long after it.
const ROLLUP_DELAY: i64 = HOUR + HOUR / 2;
/// slurmdbd sums a day up again when late records reach it, so the last few days are asked for again.
const REPEATED_REPORT_DAYS: i64 = 3;

const QUEUE: Records = Records::OfController(&["jobs"]);
const NODES: Records = Records::OfController(&["nodes"]);
const PARTITIONS: Records = Records::OfController(&["partitions"]);
const JOBS: Records = Records::OfDatabase(&["jobs"]);
const USAGE: Records = Records::OfDatabase(&["usage"]);
const ACCOUNTS: Records = Records::OfDatabase(&["accounts", "users"]);
const NODE_EVENTS: Records = Records::OfDatabase(&["events"]);
const RESERVATIONS: Records = Records::OfDatabase(&["reservations"]);

/// Where the series begin.
#[derive(Clone, Copy)]
pub enum Beginning {
    At(Time),
    /// Where the last collection stopped. The very first one begins at this time.
    LastCollectionOr(Time),
}

/// One command that fails does not keep the others from being saved.
#[derive(Default)]
pub struct Collected {
    pub dumps: Vec<PathBuf>,
    pub failures: Vec<anyhow::Error>,
    /// Of sacctmgr's lists, without which the ledger still has every job.
    pub warnings: Vec<anyhow::Error>,
}

pub struct Collector<'a> {
    slurm: &'a Slurm,
    settings: &'a Settings,
    privacy: Privacy<'a>,
    folder: Folder<'a>,
    mark: Mark,
    collected: Collected,
}

impl<'a> Collector<'a> {
    pub fn new(slurm: &'a Slurm, settings: &'a Settings, folder: Folder<'a>) -> Result<Self> {
        let mark = Mark {
            time: Time::now(),
            cluster: settings.get("ClusterName").unwrap_or_default().into(),
            slurm_version: slurm.version()?.into(),
        };
        Ok(Self {
            slurm,
            settings,
            privacy: Privacy::new(slurm, settings),
            folder,
            mark,
            collected: Collected::default(),
        })
    }

    pub fn snapshots(&mut self) {
        let queue = self.save("squeue", QUEUE, &requests::queue(None));
        self.fail_on_error(queue);
        let request = requests::node_states(&self.mark.slurm_version);
        let nodes = self.save("sinfo", NODES, &request);
        self.fail_on_error(nodes);
    }

    pub fn hardware(&mut self) {
        let nodes = self.save("scontrol-nodes", NODES, &requests::nodes());
        self.fail_on_error(nodes);
        let partitions = self.save("scontrol-partitions", PARTITIONS, &requests::partitions());
        self.fail_on_error(partitions);
    }

    /// Jobs, and sreport's sums for each day.
    pub fn accounting(&mut self, beginning: Beginning) {
        let jobs = self.jobs(beginning);
        self.fail_on_error(jobs);
        let reports = self.reports(beginning);
        self.fail_on_error(reports);
    }

    /// The accounts, the times that nodes were down, and the reservations.
    pub fn database_lists(&mut self, beginning: Beginning) {
        let request = requests::accounts(&self.mark.cluster);
        let accounts = self.save("sacctmgr-accounts", ACCOUNTS, &request);
        self.warn_on_error(accounts);
        let events = self.node_events(beginning);
        self.warn_on_error(events);
        let reservations = self.reservations(beginning);
        self.warn_on_error(reservations);
    }

    fn fail_on_error<T>(&mut self, outcome: Result<T>) {
        if let Err(error) = outcome {
            self.collected.failures.push(error);
        }
    }

    fn warn_on_error<T>(&mut self, outcome: Result<T>) {
        if let Err(error) = outcome {
            self.collected.warnings.push(error);
        }
    }

    pub fn finish(self) -> Collected {
        self.collected
    }

    fn jobs(&mut self, beginning: Beginning) -> Result<()> {
        let mut from = self.begin(Series::Jobs, beginning, OVERLAP)?.0;
        let offered = self.slurm.text(&requests::accounting_fields())?;
        // sacct leaves out the second at which its window ends.
        let end = self.mark.time.0 + 1;
        let mut longest = LONGEST_WINDOW;
        while from < end {
            let window = Span::new(from, end.min(from + longest));
            let request = requests::accounting(&offered, window);
            match self.save(&jobs_dump_name(from, longest), JOBS, &request) {
                Ok(_) => {
                    self.advance(Series::Jobs, Time(window.end))?;
                    from = window.end;
                }
                Err(error)
                    if Failure::is_window_too_wide(&error)
                        && window.seconds() > SHORTEST_WINDOW =>
                {
                    longest = window.seconds() / 2;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn reports(&mut self, beginning: Beginning) -> Result<()> {
        let first = self.begin(Series::Reports, beginning, REPEATED_REPORT_DAYS * DAY)?;
        let last_day = Time(self.mark.time.0 - ROLLUP_DELAY).utc_day().plus(-1);
        for day in first.utc_day().through(last_day) {
            self.reports_of_day(day)?;
        }
        Ok(())
    }

    fn reports_of_day(&mut self, day: Day) -> Result<()> {
        let period = day.span(&TimeZone::UTC);
        // sreport refuses a TRES that the site does not track.
        let tracks_gpus = self.settings.lists("AccountingStorageTRES", "gres/gpu");
        let gpu = if tracks_gpus { ",gres/gpu" } else { "" };

        let usage = [
            "-T",
            &format!("cpu,mem{gpu}"),
            "cluster",
            "UserUtilizationByAccount",
        ];
        self.save(
            &format!("sreport-usage-{day}"),
            USAGE,
            &requests::report(&usage, period),
        )?;
        let capacity = ["-T", &format!("cpu{gpu}"), "cluster", "utilization"];
        let request = requests::report(&capacity, period);
        let path = self.save(&format!("sreport-capacity-{day}"), USAGE, &request)?;

        // Until slurmdbd has summed a day up, sreport prints a header alone and exits 0.
        let rows = super::read_all(&Source::File(path), &Options::default())?.rows;
        if rows.capacity.is_empty() {
            return Ok(());
        }
        self.advance(Series::Reports, Time(period.end))
    }

    fn node_events(&mut self, beginning: Beginning) -> Result<()> {
        let since = self.begin(Series::NodeEvents, beginning, OVERLAP)?;
        let request = requests::node_events(&self.mark.cluster, since);
        self.save("sacctmgr-events", NODE_EVENTS, &request)?;
        self.advance(Series::NodeEvents, self.mark.time)
    }

    fn reservations(&mut self, beginning: Beginning) -> Result<()> {
        let since = self.begin(Series::Reservations, beginning, OVERLAP)?;
        let request = requests::reservations(&self.mark.cluster, since);
        self.save("sacctmgr-reservations", RESERVATIONS, &request)?;
        self.advance(Series::Reservations, self.mark.time)
    }

    /// The time from which to ask. A first beginning is recorded, so that it holds until a collection succeeds.
    fn begin(&self, series: Series, beginning: Beginning, overlap: i64) -> Result<Time> {
        match (beginning, self.folder.collected_until(series)) {
            (Beginning::At(time), Some(_)) => Ok(time),
            (Beginning::LastCollectionOr(_), Some(until)) => {
                Ok(Time(until.min(self.mark.time).0 - overlap))
            }
            (Beginning::At(time) | Beginning::LastCollectionOr(time), None) => {
                self.folder
                    .set_collected_until(series, time.min(self.mark.time))?;
                Ok(time)
            }
        }
    }

    fn advance(&self, series: Series, time: Time) -> Result<()> {
        let before = self.folder.collected_until(series).unwrap_or(time);
        let until = time.max(before).min(self.mark.time);
        self.folder.set_collected_until(series, until)
    }

    fn save(&mut self, name: &str, records: Records, request: &Request) -> Result<PathBuf> {
        self.privacy.check(&request[0], records)?;
        let output = self.slurm.run_to_file(request)?;
        let path = self.folder.save(name, &self.mark, output)?;
        self.collected.dumps.push(path.clone());
        Ok(path)
    }
}

/// Windows shorter than a day need their time of day to have names of their own.
fn jobs_dump_name(from: i64, window_s: i64) -> String {
    let format = if window_s < DAY {
        "%Y-%m-%d-%H%M%S"
    } else {
        "%Y-%m-%d"
    };
    format!(
        "sacct-from-{}",
        Time(from).civil(&TimeZone::UTC).strftime(format)
    )
}
