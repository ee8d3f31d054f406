//! An archived job as a row of `source_runs`.

use jiff::tz::TimeZone;

use super::{Job, Metric, SlurmInfo};
use crate::metrics::Scope;
use crate::sources::slurm::values::{self, MIB, hostlist};
use crate::tables;
use crate::text::Text;
use crate::time::Time;

/// A mean over less of the run than this is no evidence of how busy it was.
const LEAST_COVERAGE: f64 = 0.8;

impl Job<'_> {
    pub fn sighting(&self, cluster: &str) -> tables::Job {
        let meta = &self.meta;
        let unless_empty = |text: &Option<Text>| text.clone().filter(|text| !text.is_empty());
        // The migration to version 3 invents a submit time that equals the start.
        let submit_time = meta.submit_time.filter(|&submit| submit < meta.start_time);
        let array = meta
            .scalars
            .get("arrayJobId")
            .and_then(serde_json::Value::as_i64);
        let gpu_percent = self.mean_of(&["acc_utilization", "nv_util"]);
        let mut run = tables::Job {
            cluster: cluster.into(),
            job_id: Some(meta.job_id),
            slurm_id: meta.job_id.to_string().into(),
            array_job_id: array.filter(|&array| array > 0),
            name: meta.note("jobName").map(Text::from),
            user_name: unless_empty(&meta.user),
            account: unless_empty(&meta.project),
            partition: unless_empty(&meta.partition),
            state: meta.job_state.as_deref().map(slurm_state),
            submit_time: submit_time.and_then(Time::plausible),
            start_time: Some(Time(meta.start_time)),
            elapsed_s: Some(meta.duration),
            time_limit_s: meta.walltime.filter(|&limit| limit > 0),
            cpu_utilisation: self.cpu_utilisation(),
            gpu_utilisation: gpu_percent.map(|percent| (percent / 100.0).clamp(0.0, 1.0)),
            sources: Text::const_new(tables::Source::Archive.name()),
            form: Some(self.content.form()),
            ..tables::Job::default()
        };
        self.add_resources(&mut run);
        if let Some(info) = &self.slurm_info {
            add_slurm_names(&mut run, info);
            add_slurm_outcome(&mut run, info);
        }
        if run.is_final() || run.state.is_none() {
            run.end_time = Some(Time(meta.start_time + meta.duration));
        }
        run.run_id = run.run_id_at(run.start_time);
        run
    }

    fn add_resources(&self, run: &mut tables::Job) {
        let listed_gpus = self.hosts.iter().map(|host| host.accelerators as i64).sum();
        run.nodes = Some(self.nodes() as i64).filter(|&nodes| nodes > 0);
        run.cpus = self.threads();
        run.gpus = Some(
            self.meta
                .num_acc
                .filter(|&gpus| gpus > 0)
                .unwrap_or(listed_gpus),
        );
        run.memory_bytes = self.memory_bytes();
        if self.exclusive || self.meta.sharing().is_some() {
            run.exclusive = Some(self.exclusive);
        }
        if let Some(cpus) = self.sub_cluster.cpus() {
            run.node_cpus = Some(cpus as i64);
            run.node_gpus = Some(self.sub_cluster.topology.accelerators.len() as i64);
        }
        let mut names: Vec<&str> = self.hosts.iter().map(|host| host.name.as_str()).collect();
        names.sort_unstable();
        run.node_list = Some(Text::from(hostlist::compress(names))).filter(|list| !list.is_empty());
    }

    fn memory_bytes(&self) -> Option<i64> {
        let on_hosts = self
            .hosts
            .iter()
            .try_fold(0_i64, |sum, host| sum.checked_add(host.memory_bytes?));
        let in_tres = self.slurm_info.as_ref().and_then(SlurmInfo::total_memory);
        let requested = self
            .meta
            .requested_memory
            .and_then(|mib| mib.checked_mul(MIB));
        [on_hosts, in_tres, requested]
            .into_iter()
            .flatten()
            .find(|&bytes| bytes > 0)
    }

    /// The mean of the first of these metrics that is the job's own and covers the run.
    fn mean_of(&self, names: &[&str]) -> Option<f64> {
        let sound = |metric: &&Metric| self.owns(metric) && self.coverage(metric) >= LEAST_COVERAGE;
        names
            .iter()
            .filter_map(|name| self.metric(name))
            .find(sound)?
            .at(Scope::Node)?
            .stats()
            .mean()
    }

    /// The kindest measure: a job that runs one thread on each core of an SMT node uses all of it.
    fn cpu_utilisation(&self) -> Option<f64> {
        let by_load = self
            .mean_of(&["cpu_load"])
            .zip(self.sub_cluster.cores())
            .map(|(load, cores)| load / cores as f64);
        let measures = [
            self.mean_of(&["cpu_user"]).map(|percent| percent / 100.0),
            self.mean_of(&["cpu_used"]),
            by_load,
        ];
        measures
            .into_iter()
            .flatten()
            .reduce(f64::max)
            .map(|share| share.clamp(0.0, 1.0))
    }
}

fn slurm_state(state: &str) -> Text {
    match state.to_uppercase().as_str() {
        "CANCELED" | "STOPPED" => "CANCELLED".into(),
        other => values::job_state(other).unwrap_or_else(|| other.into()),
    }
}

/// What the archive's copy of `scontrol show job` says that the job is, and asked for.
fn add_slurm_names(run: &mut tables::Job, info: &SlurmInfo) {
    let text = |key| info.value(key).map(Text::from);
    if let Some((array, task)) = info.get("ArrayJobId").zip(info.get("ArrayTaskId")) {
        run.slurm_id = format!("{array}_{task}").into();
    }
    if let Some((het_job, offset)) = info.value("HetJobId").zip(info.value("HetJobOffset")) {
        run.slurm_id = format!("{het_job}+{offset}").into();
    }
    if run.name.is_none() {
        run.name = info.get("JobName").map(Text::from);
    }
    run.work_dir = info.get("WorkDir").map(Text::from);
    run.qos = text("QOS");
    run.reservation = text("Reservation");
    run.constraints = text("Features");
    run.wckey = text("WCKey").filter(|key| key != "*");
    run.comment = text("Comment");
    run.restarts = info.value("Restarts").and_then(values::count);
    run.group_name = info
        .value("GroupId")
        .and_then(|group| group.split('(').next())
        .map(Text::from);
    let tres = info.value("AllocTRES").or(info.value("TRES"));
    if let Some(tres) = tres.and_then(values::tres) {
        run.billing = tres.billing;
        run.gpu_type = Some(Text::from(tres.gpu_types.join(","))).filter(|types| !types.is_empty());
    }
}

fn add_slurm_outcome(run: &mut tables::Job, info: &SlurmInfo) {
    // These times have no zone, but the time between them needs none.
    let time = |key| values::time(info.value(key)?)?.earlier_reading(&TimeZone::UTC);
    if let Some((start, eligible)) = time("StartTime").zip(time("EligibleTime"))
        && eligible <= start
    {
        run.queued_s = Some(start.0 - eligible.0);
    }
    // The copy is most often taken as the job starts, when the rest says nothing yet.
    let state = info.value("JobState").and_then(values::job_state);
    if matches!(state.as_deref(), None | Some("RUNNING" | "PENDING")) {
        return;
    }
    let status = info.value("ExitCode").and_then(values::exit_status);
    run.exit_code = status.map(|status| status.code);
    run.exit_signal = status.map(|status| status.signal);
    run.reason = info.value("Reason").map(Text::from);
    run.failed_node = info.value("FailedNode").map(Text::from);
}
