//! What the lake keeps of a job, so that its series can be dropped.

use anyhow::Result;

use super::Host;
use super::job::{Job, Metric};
use crate::metrics::{Block, Scope, fill_inner};
use crate::tables::{
    self, Allocation, Batch, Builder, EnergyProfile, JobMetric, Sample, ScopeMetric,
};
use crate::text::Text;
use crate::time::{QUARTER_HOUR, Span, Time};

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
            if let Some(profile) = self.energy(metric, at_nodes, &summary) {
                energy.push(profile);
            }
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

    /// Splits a total over quarter hours along the series. A missing sample counts as the mean.
    fn profile(&self, block: &Block, mean: f64, total: f64) -> Vec<f64> {
        let run = Span::new(
            self.meta.start_time,
            self.meta.start_time + self.meta.duration,
        );
        let above_mean = self.above_mean(block, mean);
        let mut weights = Vec::new();
        for quarter in run.start / QUARTER_HOUR..=run.start.max(run.end - 1) / QUARTER_HOUR {
            let part = Span::new(quarter * QUARTER_HOUR, (quarter + 1) * QUARTER_HOUR).clip(run);
            let mut weight = 0.0;
            for index in
                (part.start - run.start) / block.timestep..=(part.end - run.start) / block.timestep
            {
                let start = run.start + index * block.timestep;
                let seconds = part.overlap(Span::new(start, start + block.timestep));
                let power = mean + above_mean.get(index as usize).unwrap_or(&0.0);
                weight += power.max(0.0) * seconds as f64;
            }
            weights.push(weight);
        }
        let sum: f64 = weights.iter().sum();
        weights
            .into_iter()
            .map(|weight| if sum > 0.0 { total * weight / sum } else { 0.0 })
            .collect()
    }

    /// For each time, how far the mean of the nodes is above that of the whole run.
    fn above_mean(&self, block: &Block, mean: f64) -> Vec<f64> {
        let nodes = self.nodes().max(1) as f64;
        let mut above_mean = vec![0.0; block.longest()];
        for series in &block.series {
            for (sum, value) in above_mean
                .iter_mut()
                .zip(&self.values()[series.range.clone()])
            {
                if !value.is_nan() {
                    *sum += (value - mean) / nodes;
                }
            }
        }
        above_mean
    }
}
