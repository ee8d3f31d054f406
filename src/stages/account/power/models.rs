//! Which model a type of node has in a month.
//!
//! A month takes the fit of the newest earlier month that has enough evidence, and only without that its own. A night
//! then does not move the days before it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::NodeType;
use super::node_power::{Errors, NodePower, PowerSource};
use super::typical::unfitted;
use crate::stages::account::Hardware;
use crate::stages::account::hardware::Spec;
use crate::stages::account::ranges::Range;
use crate::tables::PowerFit;
use crate::text;
use crate::time::Month;

/// The jobs of fewer days are those of a few users, and say little of the next month.
pub const DAYS_OF_ENOUGH_EVIDENCE: i64 = 7;

/// What one month's evidence says of one type of node.
#[derive(Clone, Serialize)]
pub struct Fit {
    #[serde(skip)]
    pub month: Month,
    /// `None` if the evidence only shows the errors of the unfitted model.
    pub power: Option<NodePower>,
    pub errors: Errors,
    pub runs: Option<i64>,
    pub days: i64,
    pub median_error: f64,
    /// Nodes that the meter's fit counted, and that neither a dump nor the hardware lists.
    pub unlisted_nodes: i64,
}

/// One cluster's fits, each type's in order of month.
#[derive(Default)]
pub struct PowerModels {
    fits: BTreeMap<NodeType, Vec<Fit>>,
}

impl Fit {
    pub fn row(&self, cluster: &str, node_type: NodeType) -> PowerFit {
        PowerFit {
            month: self.month.first_day(),
            cluster: cluster.into(),
            type_key: node_type.key(),
            source: self.power.map(|power| power.source.name().into()),
            idle_watts: self.power.map(|power| power.idle_watts),
            cpu_watts: self.power.map(|power| power.cpu_watts),
            gpu_watts: self.power.map(|power| power.gpu_watts),
            usual_cpu_use: self.power.map(|power| power.usual_cpu_use),
            runs: self.runs,
            days: self.days,
            median_error: self.median_error,
            low: self.errors.of_long_runs.low,
            high: self.errors.of_long_runs.high,
            short_low: self.errors.of_short_runs.low,
            short_high: self.errors.of_short_runs.high,
            unlisted_nodes: self.unlisted_nodes,
        }
    }

    fn of(row: &PowerFit) -> Self {
        let power = || {
            Some(NodePower {
                source: PowerSource::named(row.source.as_deref()?)?,
                idle_watts: row.idle_watts?,
                cpu_watts: row.cpu_watts?,
                gpu_watts: row.gpu_watts?,
                usual_cpu_use: row.usual_cpu_use?,
            })
        };
        Self {
            month: row.month.month(),
            power: power(),
            errors: Errors {
                of_long_runs: Range {
                    low: row.low,
                    high: row.high,
                },
                of_short_runs: Range {
                    low: row.short_low,
                    high: row.short_high,
                },
            },
            runs: row.runs,
            days: row.days,
            median_error: row.median_error,
            unlisted_nodes: row.unlisted_nodes,
        }
    }

    fn is_of_meter(&self) -> bool {
        self.power
            .is_some_and(|power| power.source == PowerSource::FittedMeter)
    }
}

impl PowerModels {
    pub fn new<'r>(rows: impl IntoIterator<Item = &'r PowerFit>) -> Self {
        let mut fits = BTreeMap::<NodeType, Vec<Fit>>::new();
        for row in rows {
            fits.entry(NodeType::from_key(row.type_key))
                .or_default()
                .push(Fit::of(row));
        }
        for of_type in fits.values_mut() {
            of_type.sort_by_key(|fit| fit.month);
        }
        Self { fits }
    }

    pub fn in_force(&self, node_type: NodeType, month: Month) -> Option<&Fit> {
        let fits = self.fits.get(&node_type)?;
        let newest = |is_such: fn(&&Fit) -> bool| {
            let such = || fits.iter().filter(is_such);
            let earlier =
                such().rfind(|fit| fit.month < month && fit.days >= DAYS_OF_ENOUGH_EVIDENCE);
            earlier.or_else(|| such().rfind(|fit| fit.month <= month))
        };
        newest(|fit| !fit.is_of_meter()).or_else(|| newest(|fit| fit.is_of_meter()))
    }

    pub fn all_in_force(&self, month: Month) -> impl Iterator<Item = (NodeType, &Fit)> {
        self.fits
            .keys()
            .filter_map(move |&node_type| Some((node_type, self.in_force(node_type, month)?)))
    }

    pub fn fingerprint(&self, month: Month) -> u64 {
        let fits: Vec<_> = self
            .all_in_force(month)
            .map(|(node_type, fit)| (node_type.key(), fit.month.first_day().0, fit))
            .collect();
        text::fingerprint_of(&fits)
    }

    pub fn power(
        &self,
        node_type: NodeType,
        hardware: &[Hardware],
        month: Month,
    ) -> Option<NodePower> {
        let fitted = self.in_force(node_type, month).and_then(|fit| fit.power);
        fitted.or_else(|| unfitted(node_type, node_type.hardware(hardware)))
    }

    /// Gives one node its model, and returns its type.
    pub fn apply(&self, spec: &mut Spec, hardware: &[Hardware], month: Month) -> NodeType {
        let node_type = NodeType::of(spec);
        spec.power = self.power(node_type, hardware, month);
        spec.errors = self.in_force(node_type, month).map(|fit| fit.errors);
        node_type
    }
}
