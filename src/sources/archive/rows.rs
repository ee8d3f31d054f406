//! What the lake keeps of a job, so that its series can be dropped.

use anyhow::Result;

use super::{Host, Job, Metric};
use crate::metrics::{Block, Scope, fill_inner};
use crate::sources::slurm::values::{self, MIB, hostlist};
use crate::tables::{
    self, Allocation, Batch, Builder, EnergyProfile, JobMetric, Sample, ScopeMetric,
};
use crate::text::Text;
use crate::time::{QUARTER_HOUR, Span, Time};

/// A mean over less of the run than this is no evidence of how busy it was.
const LEAST_COVERAGE: f64 = 0.8;

/// Which series are kept in the lake.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Samples {
    None,
    #[default]
    Node,
    All,
}

pub struct JobRows {
    pub run: tables::Job,
    pub allocations: Vec<Allocation>,
    pub metrics: Vec<JobMetric>,
    /// A job can have thousands, so they are columns from the start.
    pub scopes: Batch<ScopeMetric>,
    pub samples: Vec<Sample>,
    pub energy: Vec<EnergyProfile>,
}

/// Watts in one of a unit, if it is a power.
fn watts(unit: &str) -> Option<f64> {
    let prefixes = [
        ("W", 1.0),
        ("mW", 1e-3),
        ("kW", 1e3),
        ("KW", 1e3),
        ("MW", 1e6),
        ("Watt", 1.0),
        ("watt", 1.0),
    ];
    prefixes
        .into_iter()
        .find(|(name, _)| *name == unit)
        .map(|(_, watts)| watts)
}

impl Job<'_> {
    /// `cluster` is the name under which the lake knows the job's cluster.
    pub fn rows(&self, cluster: &str, kept: Samples) -> Result<JobRows> {
        let run = self.sighting(cluster);
        let mut metrics = Vec::new();
        let mut scopes = Builder::new();
        let mut samples = Vec::new();
        let mut energy = Vec::new();
        for metric in &self.metrics {
            let Some(at_nodes) = metric.at(Scope::Node) else {
                continue;
            };
            let summary = self.job_metric(&run, metric, at_nodes);
            energy.extend(self.energy(metric, at_nodes, &summary));
            metrics.push(summary);
            for (index, block) in metric.blocks.iter().enumerate() {
                self.add_scope_metrics(&run, metric, block, &mut scopes);
                let is_kept = match kept {
                    Samples::None => false,
                    Samples::Node => block.scope == Scope::Node,
                    Samples::All => block.scope == Scope::Node || index < metric.stored,
                };
                if is_kept {
                    samples.extend(self.samples(&run, metric, block));
                }
            }
        }
        Ok(JobRows {
            allocations: self.allocations(&run),
            metrics,
            scopes: scopes.finish()?,
            samples,
            energy,
            run,
        })
    }

    fn allocations(&self, run: &tables::Job) -> Vec<Allocation> {
        let allocation = |host: &Host| Allocation {
            run_id: run.run_id.clone(),
            cluster: run.cluster.clone(),
            job_id: run.job_id,
            host: host.name.clone(),
            cpus: host.threads.as_ref().map(|threads| threads.len() as i64),
            gpus: Some(host.accelerators as i64).filter(|&gpus| gpus > 0 || run.gpus == Some(0)),
            core_map: host.core_map(&self.sub_cluster.topology),
        };
        self.hosts.iter().map(allocation).collect()
    }

    fn job_metric(&self, run: &tables::Job, metric: &Metric, at_nodes: &Block) -> JobMetric {
        let stats = at_nodes.stats();
        JobMetric {
            run_id: run.run_id.clone(),
            cluster: run.cluster.clone(),
            job_id: run.job_id,
            metric: metric.name.clone(),
            unit: metric.unit.clone(),
            min: stats.min(),
            avg: stats.mean(),
            max: stats.max(),
            coverage: self.coverage(metric),
            whole_node: !self.owns(metric),
        }
    }

    /// `None` for a metric that is no power.
    fn energy(
        &self,
        metric: &Metric,
        at_nodes: &Block,
        summary: &JobMetric,
    ) -> Option<EnergyProfile> {
        let mut declared = self.cluster.declared_power(self.sub_cluster);
        let declared_scope = declared
            .find(|(name, _)| *name == metric.name)
            .map(|(_, scope)| scope);
        let watts = match metric.unit.as_deref() {
            // cc-backend takes a declared power for watts.
            None | Some("") if declared_scope.is_some() => 1.0,
            unit => watts(unit?)?,
        };
        let mean = summary.avg?;
        let total_kwh = mean * watts * self.nodes() as f64 * self.meta.duration as f64 / 3.6e6;
        Some(EnergyProfile {
            run_id: summary.run_id.clone(),
            cluster: summary.cluster.clone(),
            job_id: summary.job_id,
            metric: metric.name.clone(),
            own: !summary.whole_node,
            coverage: summary.coverage,
            total_kwh,
            quarter_hour_kwh: self.profile(at_nodes, mean, total_kwh),
            declared_scope: declared_scope.map(|scope| scope.name().into()),
        })
    }

    fn add_scope_metrics(
        &self,
        run: &tables::Job,
        metric: &Metric,
        block: &Block,
        rows: &mut Builder<ScopeMetric>,
    ) {
        for series in &block.series {
            rows.push(&ScopeMetric {
                run_id: run.run_id.as_str(),
                cluster: &run.cluster,
                job_id: run.job_id,
                metric: &metric.name,
                scope: block.scope.name(),
                host: &self.hosts[series.place.node()].name,
                scope_id: series.id.as_deref(),
                min: series.stats.min(),
                avg: series.stats.mean(),
                max: series.stats.max(),
            });
        }
    }

    fn samples(
        &self,
        run: &tables::Job,
        metric: &Metric,
        block: &Block,
    ) -> impl Iterator<Item = Sample> {
        block.series.iter().map(|series| {
            let mut values = self.values()[series.range.clone()].to_vec();
            let mut filled = Vec::new();
            fill_inner(&mut values, |gap| filled.extend(gap.map(|at| at as i64)));
            Sample {
                run_id: run.run_id.clone(),
                cluster: run.cluster.clone(),
                job_id: run.job_id,
                metric: metric.name.clone(),
                scope: Text::const_new(block.scope.name()),
                host: self.hosts[series.place.node()].name.clone(),
                scope_id: series.id.clone(),
                unit: metric.unit.clone(),
                start_time: Time(self.meta.start_time),
                timestep_s: block.timestep,
                values,
                filled,
            }
        })
    }

    pub fn sighting(&self, cluster: &str) -> tables::Job {
        let (meta, info) = (&self.meta, self.slurm_info.as_ref());
        let state = meta
            .job_state
            .as_ref()
            .map(|state| match state.to_uppercase().as_str() {
                "CANCELED" | "STOPPED" => "CANCELLED".into(),
                other => values::job_state(other).unwrap_or_else(|| other.into()),
            });
        let array_task = info.and_then(|info| {
            Some(format!(
                "{}_{}",
                info.get("ArrayJobId")?,
                info.get("ArrayTaskId")?
            ))
        });
        let on_hosts = self
            .hosts
            .iter()
            .map(|host| host.memory_bytes)
            .try_fold(0_i64, |sum, bytes| sum.checked_add(bytes?));
        let requested = meta.requested_memory.and_then(|mib| mib.checked_mul(MIB));
        let listed_gpus = self.hosts.iter().map(|host| host.accelerators as i64).sum();
        let mut names: Vec<&str> = self.hosts.iter().map(|host| host.name.as_str()).collect();
        names.sort_unstable();
        let named = |text: &Option<Text>| text.clone().filter(|text| !text.is_empty());
        let mut run = tables::Job {
            cluster: cluster.into(),
            job_id: Some(meta.job_id),
            slurm_id: array_task.unwrap_or_else(|| meta.job_id.to_string()).into(),
            name: meta
                .note("jobName")
                .or(info.and_then(|info| info.get("JobName")))
                .map(Text::from),
            user_name: named(&meta.user),
            account: named(&meta.project),
            partition: named(&meta.partition),
            state,
            // The migration to version 3 invents a submit time that equals the start.
            submit_time: meta
                .submit_time
                .filter(|&submit| submit < meta.start_time)
                .and_then(Time::plausible),
            start_time: Some(Time(meta.start_time)),
            elapsed_s: Some(meta.duration),
            time_limit_s: meta.walltime.filter(|&limit| limit > 0),
            nodes: Some(self.nodes() as i64).filter(|&nodes| nodes > 0),
            cpus: self.threads(),
            gpus: Some(meta.num_acc.filter(|&gpus| gpus > 0).unwrap_or(listed_gpus)),
            memory_bytes: [
                on_hosts,
                info.and_then(|info| info.total_memory()),
                requested,
            ]
            .into_iter()
            .flatten()
            .find(|&bytes| bytes > 0),
            cpu_utilisation: self.cpu_utilisation(),
            gpu_utilisation: self
                .mean_of(&["acc_utilization", "nv_util"])
                .map(|percent| (percent / 100.0).clamp(0.0, 1.0)),
            exclusive: (self.exclusive || meta.sharing().is_some()).then_some(self.exclusive),
            node_cpus: self.sub_cluster.cpus().map(|cpus| cpus as i64),
            node_gpus: self
                .sub_cluster
                .cpus()
                .map(|_| self.sub_cluster.topology.accelerators.len() as i64),
            node_list: Some(hostlist::compress(names).into())
                .filter(|list: &Text| !list.is_empty()),
            work_dir: info.and_then(|info| info.get("WorkDir")).map(Text::from),
            sources: Text::const_new(tables::Source::Archive.name()),
            form: Some(self.content.form()),
            ..tables::Job::default()
        };
        self.add_slurm_facts(&mut run);
        run.end_time = (run.is_final() || run.state.is_none())
            .then_some(Time(meta.start_time + meta.duration));
        run.run_id = run.run_id_at(run.start_time);
        run
    }

    /// What the archive has of Slurm's own record, most of it from a copy of `scontrol show job`.
    fn add_slurm_facts(&self, run: &mut tables::Job) {
        let value = |key| {
            self.slurm_info
                .as_ref()?
                .get(key)
                .filter(|value| !values::is_absent(value))
        };
        let text = |key| value(key).map(Text::from);
        let array = self
            .meta
            .scalars
            .get("arrayJobId")
            .and_then(serde_json::Value::as_i64);
        run.array_job_id = array.filter(|&array| array > 0);
        run.qos = text("QOS");
        run.reservation = text("Reservation");
        run.constraints = text("Features");
        run.wckey = text("WCKey").filter(|key| key != "*");
        run.comment = text("Comment");
        run.restarts = value("Restarts").and_then(values::count);
        run.group_name = value("GroupId")
            .and_then(|group| group.split('(').next())
            .map(Text::from);
        if let Some((het_job, offset)) = value("HetJobId").zip(value("HetJobOffset")) {
            run.slurm_id = format!("{het_job}+{offset}").into();
        }

        let tres = value("AllocTRES")
            .or(value("TRES"))
            .and_then(values::tres)
            .unwrap_or_default();
        run.billing = tres.billing;
        run.gpu_type = Some(Text::from(tres.gpu_types.join(","))).filter(|types| !types.is_empty());

        // These times have no zone, but the time between them needs none.
        let time = |key| values::time(value(key)?)?.earlier_reading(&jiff::tz::TimeZone::UTC);
        let queued = time("StartTime")
            .zip(time("EligibleTime"))
            .map(|(start, eligible)| start.0 - eligible.0);
        run.queued_s = queued.filter(|&seconds| seconds >= 0);

        // The copy is most often taken as the job starts, when these say nothing yet.
        let state = value("JobState").and_then(values::job_state);
        if state.is_some_and(|state| !matches!(state.as_str(), "RUNNING" | "PENDING")) {
            let status = value("ExitCode").and_then(values::exit_status);
            run.exit_code = status.map(|status| status.code);
            run.exit_signal = status.map(|status| status.signal);
            run.reason = text("Reason");
            run.failed_node = text("FailedNode");
        }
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

    /// Splits a total over quarter hours along the series. A missing sample counts as the mean.
    fn profile(&self, block: &Block, mean: f64, total: f64) -> Vec<f64> {
        let run = Span::new(
            self.meta.start_time,
            self.meta.start_time + self.meta.duration,
        );
        let mut above_mean = vec![0.0; block.longest()];
        for series in &block.series {
            let samples = above_mean
                .iter_mut()
                .zip(&self.values()[series.range.clone()]);
            samples
                .filter(|(_, value)| !value.is_nan())
                .for_each(|(sum, value)| *sum += (value - mean) / self.nodes().max(1) as f64);
        }
        let weight = |quarter: i64| {
            let part = Span::new(quarter * QUARTER_HOUR, (quarter + 1) * QUARTER_HOUR).clip(run);
            let samples =
                (part.start - run.start) / block.timestep..=(part.end - run.start) / block.timestep;
            let during = |index: i64| {
                part.overlap(Span::new(
                    run.start + index * block.timestep,
                    run.start + (index + 1) * block.timestep,
                ))
            };
            samples
                .map(|index| {
                    (mean + above_mean.get(index as usize).unwrap_or(&0.0)).max(0.0)
                        * during(index) as f64
                })
                .sum::<f64>()
        };
        let weights: Vec<f64> = (run.start / QUARTER_HOUR
            ..=run.start.max(run.end - 1) / QUARTER_HOUR)
            .map(weight)
            .collect();
        let sum: f64 = weights.iter().sum();
        weights
            .into_iter()
            .map(|weight| if sum > 0.0 { total * weight / sum } else { 0.0 })
            .collect()
    }
}
