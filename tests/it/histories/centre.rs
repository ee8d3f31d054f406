//! A small simulated centre, and what its commands would print at any time.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::MARCH_2;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The jobs lie around the end of March, but for the first two, which ran in February.
pub const MARCH_30: i64 = MARCH_2 + 28 * DAY;
const FEBRUARY_10: i64 = MARCH_2 - 20 * DAY;
pub const JOBS: i64 = 16;

#[derive(Clone, Copy)]
pub struct Job {
    pub id: i64,
    pub start: i64,
    seconds: i64,
    node: i64,
    cpus: i64,
}

/// One line of a dump that tells of one job.
#[derive(Clone, PartialEq)]
pub struct Sighting {
    pub id: i64,
    pub has_ended: bool,
    pub line: String,
}

pub struct Centre {
    pub now: i64,
    /// The jobs whose number of CPUs was put right in the database after they had ended.
    corrected: BTreeSet<i64>,
}

pub const SACCT_HEADER: &str = "JobID|User|Account|Partition|Submit|State|Start|End|ElapsedRaw|NodeList|AllocCPUS|TotalCPU|ConsumedEnergyRaw\n";
pub const SQUEUE_HEADER: &str = "JOBID|USER|STATE|CPUS|SUBMIT_TIME|START_TIME|TIME|NODELIST\n";

/// As Slurm writes a time: without its zone.
fn written(time: i64) -> String {
    let time = jiff::Timestamp::from_second(time).unwrap();
    time.strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

pub fn user_of(id: i64) -> String {
    format!("user{}", id % 4)
}

impl Job {
    pub fn new(id: i64) -> Self {
        let origin = if id <= 2 { FEBRUARY_10 } else { MARCH_30 };
        Self {
            id,
            start: origin + id * 17_000,
            seconds: HOUR * (1 + id * 7 % 40),
            node: 1 + id % 2,
            cpus: 1 + id % 2,
        }
    }

    fn submit(self) -> i64 {
        self.start - 11 * HOUR
    }

    fn end(self) -> i64 {
        self.start + self.seconds
    }

    pub fn meta(self, project: u8) -> Value {
        json!({
            "user": user_of(self.id),
            "project": format!("p{project}"),
            "startTime": self.start + 5,
            "duration": self.seconds,
            "numHwthreads": 1,
            "shared": "multi_user",
            "resources": [{ "hostname": format!("n{}", self.node), "hwthreads": [0] }],
        })
    }

    pub fn metrics(self, percent: u8) -> Value {
        let series = json!([{ "hostname": format!("n{}", self.node), "data": [percent, 3] }]);
        json!({ "cpu_user": { "node": { "timestep": self.seconds / 2, "series": series } } })
    }
}

impl Centre {
    pub fn new() -> Self {
        Self {
            now: MARCH_30 + DAY,
            corrected: BTreeSet::new(),
        }
    }

    pub fn correct(&mut self, id: i64) {
        if Job::new(id).end() <= self.now {
            self.corrected.insert(id);
        }
    }

    fn submitted(&self) -> impl Iterator<Item = Job> {
        let jobs = (1..=JOBS).map(Job::new);
        jobs.filter(|job| job.submit() <= self.now)
    }

    /// The jobs from `first_id` on.
    pub fn sacct(&self, first_id: i64) -> Vec<Sighting> {
        let jobs = self.submitted().filter(|job| job.id >= first_id);
        jobs.map(|job| self.sacct_row(job)).collect()
    }

    fn sacct_row(&self, job: Job) -> Sighting {
        let Job { id, node, .. } = job;
        let start = written(job.start);
        let has_ended = job.end() <= self.now;
        let progress = if has_ended {
            format!("COMPLETED|{start}|{}|{}", written(job.end()), job.seconds)
        } else if job.start <= self.now {
            format!("RUNNING|{start}|Unknown|{}", self.now - job.start)
        } else {
            "PENDING|Unknown|Unknown|0".to_owned()
        };
        let used = if has_ended {
            format!("00:30:00|{}", job.seconds * 200 * (id % 2))
        } else {
            "|".to_owned()
        };
        let owner = format!("{}|a{}|p{}", user_of(id), id % 2, id % 3);
        let submit = written(job.submit());
        let cpus = job.cpus + i64::from(self.corrected.contains(&id));
        Sighting {
            id,
            has_ended,
            line: format!("{id}|{owner}|{submit}|{progress}|n{node}|{cpus}|{used}\n"),
        }
    }

    pub fn squeue(&self) -> Vec<Sighting> {
        let queued = self.submitted().filter(|job| job.end() > self.now);
        queued.map(|job| self.squeue_row(job)).collect()
    }

    fn squeue_row(&self, job: Job) -> Sighting {
        let Job { id, cpus, node, .. } = job;
        let user = user_of(id);
        let submit = written(job.submit());
        let seconds = self.now - job.start;
        let line = if seconds < 0 {
            format!("{id}|{user}|PENDING|{cpus}|{submit}|N/A|0:00|\n")
        } else {
            let start = written(job.start);
            let time = format!("{}:{:02}", seconds / 60, seconds % 60);
            format!("{id}|{user}|RUNNING|{cpus}|{submit}|{start}|{time}|n{node}\n")
        };
        Sighting {
            id,
            has_ended: false,
            line,
        }
    }

    /// The nodes double their CPUs on 1 April.
    pub fn sinfo(&self) -> String {
        let cpus = if self.now < MARCH_30 + 2 * DAY { 4 } else { 8 };
        let state = ["down", "idle"][(self.now / HOUR % 2) as usize];
        format!("NODELIST|STATE|CPUS\nn1|mixed|{cpus}\nn2|{state}|{cpus}\n")
    }

    /// Yesterday's use by user.
    pub fn sreport(&self) -> String {
        let day = self.now / DAY - 1;
        let period = format!("{} - {}", written(day * DAY), written((day + 1) * DAY - 1));
        let rule = "-".repeat(80);
        let mut text = format!(
            "{rule}\nCluster/User/Account Utilization {period} (86400 secs)\nUsage reported in TRES Seconds\n{rule}\n\
             Cluster|Login|Proper Name|Account|TRES Name|Used\n"
        );
        for id in 0..4 {
            text += &format!("c|{}||a{}|cpu|{}\n", user_of(id), id % 2, day + 1000 * id);
        }
        text
    }
}
