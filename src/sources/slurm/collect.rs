//! Saving lossless, time-stamped dumps of the local Slurm.
//!
//! Invariants: a file appears whole or not at all; accounting goes on from the last dump that succeeded.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::command::Slurm;
use crate::files::{self, Access};
use crate::text::Text;
use crate::time::{DAY, Day, HOUR, Time};

/// Starts the first line of each collected dump.
pub const MARK: &str = "# sledger collect ";
/// slurmdbd can lag, so each accounting dump reaches this far into the one before.
const OVERLAP: i64 = HOUR;
/// A long catch-up is asked for in parts, to spare the database.
const MOST_WINDOW: i64 = 7 * DAY;
/// sreport's figures for a day are complete once its last hour has been rolled up.
const ROLLUP_DELAY: i64 = HOUR + HOUR / 2;

/// When and where a dump was collected. Its times are in UTC.
pub struct Mark {
    pub time: Time,
    pub cluster: Text,
}

impl Mark {
    pub fn parse(line: &str) -> Option<Self> {
        let value = |key| {
            line.strip_prefix(MARK)?
                .split(' ')
                .find_map(|pair| pair.strip_prefix(key))
        };
        Some(Self {
            time: Time::plausible(value("time=")?.parse().ok()?)?,
            cluster: value("cluster=")?.into(),
        })
    }
}

pub struct Collector<'a> {
    slurm: &'a Slurm,
    folder: &'a Path,
    now: Time,
    version: String,
    cluster: String,
    pub written: Vec<PathBuf>,
    /// One command that fails does not keep the others from being saved.
    pub failures: Vec<anyhow::Error>,
}

fn local(time: i64) -> String {
    Time(time).civil(&TimeZone::UTC).to_string()
}

impl<'a> Collector<'a> {
    pub fn new(slurm: &'a Slurm, folder: &'a Path) -> Result<Self> {
        let version = slurm.version()?;
        // Accounting can be had while the controller is down, and names its own cluster.
        let cluster = slurm.setting("ClusterName").unwrap_or_default();
        Ok(Self {
            slurm,
            folder,
            now: Time::now(),
            version,
            cluster,
            written: Vec::new(),
            failures: Vec::new(),
        })
    }

    pub fn snapshots(&mut self) {
        self.save("squeue", &Slurm::queue_command(None));
        self.save("sinfo", &Slurm::nodes_command(&self.version));
    }

    pub fn hardware(&mut self) {
        let [nodes, partitions] = Slurm::hardware_commands();
        self.save("scontrol-nodes", &nodes);
        self.save("scontrol-partitions", &partitions);
    }

    /// Jobs and sreport's days, from `since` if given, else from the last success, else from `first`.
    pub fn accounting(&mut self, since: Option<Time>, first: Time) {
        let mut from = since
            .or(self.resume("sacct").map(|time| Time(time.0 - OVERLAP)))
            .unwrap_or(first)
            .0;
        while from < self.now.0 {
            let until = self.now.0.min(from + MOST_WINDOW);
            let command = self
                .slurm
                .accounting_command(&local(from), &local(until + 1));
            let command = command.map_err(|error| self.failures.push(error));
            if !command.is_ok_and(|command| {
                self.save(&format!("sacct-from-{}", Time(from).utc_day()), &command)
                    && self.reached("sacct", until)
            }) {
                break;
            }
            from = until;
        }
        let first_day = since.or(self.resume("sreport")).unwrap_or(first).utc_day();
        let days: Vec<Day> = first_day
            .through(Time(self.now.0 - ROLLUP_DELAY).utc_day().plus(-1))
            .collect();
        // sreport refuses a TRES that the site does not track.
        let tracked = if days.is_empty() {
            String::new()
        } else {
            self.slurm
                .setting("AccountingStorageTRES")
                .unwrap_or_default()
        };
        let gpu = if tracked.split(',').any(|tres| tres == "gres/gpu") {
            ",gres/gpu"
        } else {
            ""
        };
        for day in days {
            let span = day.span(&TimeZone::UTC);
            let period = [
                format!("Start={}", local(span.start)),
                format!("End={}", local(span.end)),
            ];
            let usage = Slurm::report_command(
                &[
                    "-T",
                    &format!("cpu,mem{gpu}"),
                    "cluster",
                    "UserUtilizationByAccount",
                ],
                &period,
            );
            let capacity = Slurm::report_command(
                &["-T", &format!("cpu{gpu}"), "cluster", "utilization"],
                &period,
            );
            let saved = self.save(&format!("sreport-usage-{day}"), &usage)
                && self.save(&format!("sreport-capacity-{day}"), &capacity);
            if !(saved && self.reached("sreport", span.end)) {
                break;
            }
        }
    }

    fn progress_path(&self, command: &str) -> PathBuf {
        self.folder.join(format!(".{command}-collected-until"))
    }

    fn resume(&self, command: &str) -> Option<Time> {
        let time = Time::plausible(
            std::fs::read_to_string(self.progress_path(command))
                .ok()?
                .trim()
                .parse()
                .ok()?,
        )?;
        Some(time.min(self.now))
    }

    fn reached(&mut self, command: &str, time: i64) -> bool {
        let time = time.max(self.resume(command).map_or(0, |time| time.0));
        files::replace(&self.progress_path(command), format!("{time}\n"))
            .map_err(|error| self.failures.push(error))
            .is_ok()
    }

    fn save(&mut self, name: &str, command: &[String]) -> bool {
        let stamp = self.now.civil(&TimeZone::UTC).strftime("%Y%m%dT%H%M%SZ");
        let path = self
            .folder
            .join(self.now.utc_day().to_string())
            .join(format!("{stamp}-{name}.txt"));
        let saved = self.slurm.run_to_file(command).and_then(|mut output| {
            files::replace_with(&path, Access::Shared, |file| {
                writeln!(
                    file,
                    "{MARK}time={} cluster={} slurm={}",
                    self.now.0, self.cluster, self.version
                )?;
                std::io::copy(&mut output, file)?;
                Ok(())
            })
        });
        saved
            .map(|()| self.written.push(path))
            .map_err(|error| self.failures.push(error))
            .is_ok()
    }
}
