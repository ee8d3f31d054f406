//! What sacct, squeue, sinfo, sreport, sacctmgr and scontrol would print of the schedule.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::centre::*;
use super::file::save;
use super::job::Job;
use super::schedule::Schedule;
use crate::sources::slurm::values::{hostlist, show_duration};
use crate::time::{DAY, HOUR, Month, Span, Time};

const SACCT: &str = "JobID|JobIDRaw|Cluster|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|TimelimitRaw|NNodes|AllocCPUS|NTasks|NodeList|AllocTRES|TotalCPU|MaxRSS|ConsumedEnergyRaw|WorkDir|JobName\n";
const SQUEUE: &str = "JOBID|USER|ACCOUNT|PARTITION|STATE|SUBMIT_TIME|START_TIME|TIME|TIME_LIMIT|NODES|CPUS|NODELIST|TRES_ALLOC|WORK_DIR|NAME\n";
const SINFO: &str =
    "NODELIST|PARTITION|STATE|CPUS(A/I/O/T)|CPU_LOAD|MEMORY|GRES|GRES_USED|REASON\n";
/// The CPU cluster's energy counters were switched on this long before the end.
const COUNTER_DAYS: i64 = 50;

struct Printer<'a> {
    schedule: &'a Schedule,
    cluster: &'static str,
    /// Those that are known to Slurm in the month.
    jobs: Vec<&'a Job>,
    span: Span,
}

pub fn write(folder: &Path, schedule: &Schedule) -> Result<()> {
    let months: Vec<Month> = schedule
        .first
        .month()
        .through(schedule.last.month())
        .collect();
    for cluster in CLUSTERS {
        save(
            &folder
                .join(cluster)
                .join(format!("slurm-{}.conf", schedule.last)),
            &configuration(cluster),
        )?;
        save(
            &folder
                .join(cluster)
                .join(format!("accounts-{}.txt", schedule.last)),
            &accounts(cluster),
        )?;
        months.par_iter().try_for_each(|month| {
            let span = month.span(&schedule.zone).clip(schedule.span);
            let jobs = schedule
                .jobs
                .iter()
                .filter(|job| {
                    job.partition.cluster == cluster
                        && job.submit < span.end
                        && job.span.end > span.start
                })
                .collect();
            let printer = Printer {
                schedule,
                cluster,
                jobs,
                span,
            };
            let path = |name: &str| folder.join(cluster).join(format!("{month}-{name}"));
            save(&path("sacct.txt.gz"), &printer.sacct())?;
            save(
                &path("squeue.txt.gz"),
                &printer.snapshots(SQUEUE, Printer::queue),
            )?;
            save(
                &path("sinfo.txt.gz"),
                &printer.snapshots(SINFO, Printer::nodes),
            )?;
            save(&path("sreport-users.txt"), &printer.users())?;
            save(&path("sreport-utilization.txt"), &printer.utilization())
        })?;
    }
    Ok(())
}

fn gres(partition: &Partition, count: usize) -> String {
    if partition.has_gpus {
        format!("gpu:a100_40gb:{count}")
    } else {
        "(null)".into()
    }
}

fn configuration(cluster: &str) -> String {
    let mut text = format!("ClusterName={cluster}\n");
    for partition in Partition::of_cluster(cluster) {
        let list = partition.host_list();
        let gpus = if partition.has_gpus {
            format!(",NVLINK Gres={}", gres(partition, SLOTS))
        } else {
            String::new()
        };
        let _ = writeln!(
            text,
            "NodeName={list} Sockets=2 CoresPerSocket={} ThreadsPerCore=1 RealMemory={} Features=AVX2,AVX512{gpus}",
            CORES / 2,
            MEMORY_GIB * 1024
        );
        let _ = writeln!(
            text,
            "PartitionName={} Nodes={list} MaxTime=3-00:00:00 OverSubscribe={}",
            partition.name,
            if partition.exclusive {
                "EXCLUSIVE Default=YES"
            } else {
                "NO"
            }
        );
    }
    text
}

/// As `sacctmgr -P show assoc` prints them.
fn accounts(cluster: &str) -> String {
    let mut text = format!("Cluster|Account|ParentName|User\n{cluster}|root||\n");
    for (department, accounts) in DEPARTMENTS {
        let _ = writeln!(text, "{cluster}|{department}|root|");
        for account in accounts {
            let _ = writeln!(text, "{cluster}|{account}|{department}|");
        }
    }
    text
}

fn hosts(job: &Job) -> String {
    hostlist::compress(
        job.nodes
            .iter()
            .map(|&node| job.partition.host(node))
            .collect::<Vec<_>>()
            .iter()
            .map(String::as_str),
    )
}

fn tres(job: &Job) -> String {
    let gpus = if job.gpus() > 0 {
        format!("gres/gpu={},", job.gpus())
    } else {
        String::new()
    };
    format!(
        "cpu={},{gpus}mem={}G,node={}",
        job.cpus(),
        job.memory_gib(),
        job.nodes.len()
    )
}

fn cpu_seconds(job: &Job) -> i64 {
    let halves = job
        .nodes
        .iter()
        .flat_map(|&node| job.halves(node, job.span));
    let of_one_core: f64 = halves
        .map(|(seconds, activity)| seconds * activity.cpu)
        .sum();
    (of_one_core * (job.cpus() / job.nodes.len()) as f64) as i64
}

/// Of one task, as MaxRSS has it.
fn peak_memory(job: &Job) -> String {
    let kib = (job.memory_share * (job.memory_gib() << 20) as f64) as usize;
    format!("{}K", kib / job.cpus())
}

impl Printer<'_> {
    fn local(&self, time: i64) -> jiff::civil::DateTime {
        Time(time).civil(&self.schedule.zone)
    }

    /// As on the night that ends the month.
    fn sacct(&self) -> String {
        let mut text = SACCT.to_owned();
        for job in &self.jobs {
            if job.span.start >= self.span.end {
                self.pending_row(job, &mut text);
            } else {
                self.rows_of_run(job, &mut text);
            }
        }
        text
    }

    fn owner(&self, job: &Job) -> String {
        let User { login, account, .. } = job.user;
        format!(
            "{0}|{0}|{1}|{login}|{account}|{2}",
            job.id, self.cluster, job.partition.name
        )
    }

    fn pending_row(&self, job: &Job, text: &mut String) {
        let User {
            login, job_name, ..
        } = job.user;
        let owner = self.owner(job);
        let submit = self.local(job.submit);
        let request = format!("{}|{}|{}", job.limit_min, job.nodes.len(), job.cpus());
        let _ = writeln!(
            text,
            "{owner}|PENDING|{submit}|Unknown|Unknown|0|{request}||None assigned||00:00:00|||/work/{login}|{job_name}"
        );
    }

    /// The job's row, and that of its one step.
    fn rows_of_run(&self, job: &Job, text: &mut String) {
        let Job { id, limit_min, .. } = job;
        let User {
            login,
            account,
            job_name,
        } = job.user;
        let has_ended = job.span.end <= self.span.end;
        let owner = self.owner(job);
        let times = self.times(job);
        let size = format!("{}|{}", job.nodes.len(), job.cpus());
        let held = format!("{}|{}", hosts(job), tres(job));
        let used = show_duration(if has_ended { cpu_seconds(job) } else { 0 });
        let joules = if has_ended {
            self.counted_joules(job)
        } else {
            0
        };
        let peak = if has_ended {
            peak_memory(job)
        } else {
            String::new()
        };
        let _ = writeln!(
            text,
            "{owner}|{times}|{limit_min}|{size}||{held}|{used}||{joules}|/work/{login}|{job_name}"
        );
        let _ = writeln!(
            text,
            "{id}.0|{id}.0|{}||{account}||{times}||{size}|{}|{held}|{used}|{peak}|{joules}||{job_name}",
            self.cluster,
            job.cpus()
        );
    }

    /// State, Submit, Start, End and ElapsedRaw.
    fn times(&self, job: &Job) -> String {
        let submit = self.local(job.submit);
        let start = self.local(job.span.start);
        if job.span.end > self.span.end {
            return format!(
                "RUNNING|{submit}|{start}|Unknown|{}",
                self.span.end - job.span.start
            );
        }
        format!(
            "{}|{submit}|{start}|{}|{}",
            job.state,
            self.local(job.span.end),
            job.span.seconds()
        )
    }

    /// Slurm prints 0 where there is no counter.
    fn counted_joules(&self, job: &Job) -> i64 {
        let counters_since = self.schedule.span.end - COUNTER_DAYS * DAY;
        if job.partition.has_gpus || job.span.start <= counters_since {
            return 0;
        }
        let of_node = |&node: &usize| self.schedule.joules(job.partition, node, job.span);
        job.nodes.iter().map(of_node).sum::<f64>() as i64
    }

    /// Four a day, appended to one file under the output of `date`.
    fn snapshots(&self, header: &str, rows: fn(&Self, i64, &mut String)) -> String {
        let mut text = String::new();
        let (first, last) = self.span.days(&self.schedule.zone);
        for time in first.through(last).flat_map(|day| {
            [0, 6, 12, 18].map(|hour| day.start(&self.schedule.zone) + hour * HOUR + 600)
        }) {
            let _ = write!(text, "{}\n{header}", self.local(time));
            rows(self, time, &mut text);
        }
        text
    }

    fn queue(&self, time: i64, text: &mut String) {
        for job in self
            .jobs
            .iter()
            .filter(|job| Span::new(job.submit, job.span.end).contains(time))
        {
            let Job {
                id,
                user:
                    User {
                        login: user,
                        account,
                        job_name: name,
                    },
                ..
            } = job;
            let is_running = job.span.contains(time);
            let (state, start, hosts) = if is_running {
                (
                    "RUNNING",
                    self.local(job.span.start).to_string(),
                    hosts(job),
                )
            } else {
                ("PENDING", "N/A".into(), String::new())
            };
            let times = format!(
                "{}|{start}|{}|{}",
                self.local(job.submit),
                show_duration((time - job.span.start).max(0)),
                show_duration(job.limit_min * 60)
            );
            let _ = writeln!(
                text,
                "{id}|{user}|{account}|{}|{state}|{times}|{}|{}|{hosts}|{}|/work/{user}|{name}",
                job.partition.name,
                job.nodes.len(),
                job.cpus(),
                tres(job)
            );
        }
    }

    fn nodes(&self, time: i64, text: &mut String) {
        for (partition, node) in Partition::of_cluster(self.cluster)
            .flat_map(|partition| (0..partition.nodes).map(move |node| (partition, node)))
        {
            let jobs: Vec<&Job> = self
                .schedule
                .on_node(partition, node, Span::new(time, time + 1))
                .collect();
            let held = jobs.len() * SLOT_CORES;
            let load = jobs
                .iter()
                .map(|job| job.load(node, time) / job.slots.len() as f64)
                .sum::<f64>()
                + 0.02;
            let (state, cpus, reason) = match self
                .schedule
                .outage(partition, node)
                .filter(|down| down.span.contains(time))
            {
                Some(down) => ("down", format!("0/0/{CORES}"), down.reason),
                None => (
                    ["idle", "mixed", "allocated"][jobs.len().div_ceil(SLOTS - 1)],
                    format!("{held}/{}/0", CORES - held),
                    "none",
                ),
            };
            let gpus = format!("{}|{}", gres(partition, SLOTS), gres(partition, jobs.len()));
            let _ = writeln!(
                text,
                "{}|{}|{state}|{cpus}/{CORES}|{load:.2}|{}|{gpus}|{reason}",
                partition.host(node),
                partition.name,
                MEMORY_GIB * 1024
            );
        }
    }

    fn title(&self, name: &str, length: &str) -> String {
        let rule = "-".repeat(80);
        format!(
            "{rule}\n{name} {} - {}{length}\nUsage reported in CPU Seconds\n{rule}\n",
            self.local(self.span.start),
            self.local(self.span.end - 1)
        )
    }

    fn held(&self, job: &Job) -> i64 {
        job.span.overlap(self.span) * job.cpus() as i64
    }

    fn users(&self) -> String {
        let mut users = BTreeMap::<_, i64>::new();
        self.jobs.iter().for_each(|job| {
            *users.entry((job.user.login, job.user.account)).or_default() += self.held(job)
        });
        let rows: String = users
            .iter()
            .map(|((user, account), seconds)| {
                format!("{}|{user}||{account}|{seconds}|0\n", self.cluster)
            })
            .collect();
        self.title(
            "Cluster/User/Account Utilization",
            &format!(" ({} secs)", self.span.seconds()),
        ) + "Cluster|Login|Proper Name|Account|Used|Energy\n"
            + &rows
    }

    fn utilization(&self) -> String {
        let nodes = || {
            Partition::of_cluster(self.cluster)
                .flat_map(|partition| (0..partition.nodes).map(move |node| (partition, node)))
        };
        let down: i64 = nodes()
            .filter_map(|(partition, node)| self.schedule.outage(partition, node))
            .map(|down| down.span.overlap(self.span) * CORES as i64)
            .sum();
        let all = (nodes().count() * CORES) as i64 * self.span.seconds();
        let held = self.jobs.iter().map(|job| self.held(job)).sum::<i64>();
        format!(
            "{}Cluster|Allocated|Down|PLND Down|Idle|Planned|Reported\n{}|{held}|{down}|0|{}|0|{all}\n",
            self.title("Cluster Utilization", ""),
            self.cluster,
            all - held - down
        )
    }
}
