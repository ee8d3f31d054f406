//! A job's metrics as the language's Data: views into the job's one buffer, whose gaps are filled in place.

use std::ops::Range;
use std::sync::Arc;

use crate::expr::{Array, Clock, Form, Labels, Number, Origin, Unit, Value};
use crate::metrics::{Block, Edges, Scope, fill_all, measured_range};
use crate::sources::archive::{Job, Metric};

/// A series with fewer of its samples than this is mostly guesswork.
const LEAST_MEASURED: f64 = 0.5;
/// Of the longest series of its metric.
const LEAST_SPAN: f64 = 0.8;
const LIMIT_NAMES: [&str; 4] = ["peak", "normal", "caution", "alert"];

/// A metric whose series have one length, and whose gaps are known but not yet filled.
pub struct Padded {
    blocks: Vec<PaddedBlock>,
    stored: usize,
    /// Where the series with gaps are.
    with_gaps: Vec<Range<usize>>,
    unit: Unit,
    start: f64,
    coverage: f64,
    whole_node: bool,
    limits: Value,
    pub least_samples: usize,
}

#[derive(Debug)]
struct PaddedBlock {
    labels: Arc<Labels>,
    step: f64,
    rows: usize,
    starts: Vec<usize>,
    /// For each series that was mostly measured, from its first measured sample to its last.
    measured: Vec<Option<Range<usize>>>,
    has_empty_series: bool,
}

struct Filled {
    metric: Padded,
    values: Arc<Vec<f64>>,
}

pub fn limits(limits: [f64; 4], unit: Option<Unit>) -> Value {
    let value = |limit| {
        unit.map_or(Value::Float(limit), |unit| {
            Value::Quantity(Number::Float(limit), unit)
        })
    };
    Value::dict(LIMIT_NAMES.into_iter().zip(limits.map(value)))
}

/// A unit that the language does not know counts as none, so that the metric can still be compared with numbers.
pub fn unit_of(text: Option<&str>) -> Unit {
    text.and_then(|text| Unit::parse(text).ok())
        .unwrap_or_default()
}

/// Of the stored blocks, the one that cc-backend writes first, which is the one that prule takes.
fn preferred(scopes: impl Iterator<Item = Scope>) -> Option<usize> {
    scopes
        .enumerate()
        .min_by_key(|(_, scope)| scope.name())
        .map(|(at, _)| at)
}

impl Padded {
    /// `None` if one of its series is empty, which in prule makes a metric absent.
    pub fn new(job: &Job, metric: &Metric, values: &mut Vec<f64>) -> Option<Self> {
        let first = &metric.blocks[preferred(
            metric.blocks[..metric.stored]
                .iter()
                .map(|block| block.scope),
        )?];
        let least_samples = first
            .series
            .iter()
            .map(|series| series.range.len())
            .min()
            .filter(|&least| least > 0)?;
        let mut with_gaps = Vec::new();
        let unit = unit_of(metric.unit.as_deref());
        // Limits are in the unit of cluster.json, unless that has lost the prefix that the data has.
        let configured = Some(unit_of(job.cluster.unit(&metric.name).as_deref()))
            .filter(|configured| configured.is_like(unit));
        Some(Self {
            blocks: metric
                .blocks
                .iter()
                .enumerate()
                .filter(|(index, block)| *index < metric.stored || block.scope == Scope::Node)
                .map(|(_, block)| {
                    PaddedBlock::new(block, job.expected_samples(block), values, &mut with_gaps)
                })
                .collect(),
            stored: metric.stored,
            with_gaps,
            unit,
            start: job.meta.start_time as f64,
            coverage: job.coverage(metric),
            whole_node: !job.owns(metric),
            limits: job
                .cluster
                .limits(&metric.name, job.sub_cluster)
                .map_or(Value::None, |all| {
                    limits(all, Some(configured.unwrap_or(unit)))
                }),
            least_samples,
        })
    }

    pub fn fill(&self, values: &mut [f64], edges: Edges) {
        self.with_gaps
            .iter()
            .for_each(|range| fill_all(&mut values[range.clone()], edges));
    }

    pub fn into_data(self, values: &Arc<Vec<f64>>) -> Value {
        let first = preferred(
            self.blocks[..self.stored]
                .iter()
                .map(|block| block.labels.scope),
        )
        .unwrap_or(0);
        let filled = Arc::new(Filled {
            metric: self,
            values: Arc::clone(values),
        });
        let array = filled.view(&filled.metric.blocks[first]);
        Array {
            origin: Some((filled, Vec::new())),
            ..array
        }
        .into()
    }
}

impl PaddedBlock {
    fn new(
        block: &Block,
        expected: usize,
        values: &mut Vec<f64>,
        with_gaps: &mut Vec<Range<usize>>,
    ) -> Self {
        let rows = block.longest();
        let mut starts = Vec::with_capacity(block.series.len());
        let mut measured = Vec::with_capacity(block.series.len());
        for series in &block.series {
            let mut start = series.range.start;
            if series.range.len() < rows {
                start = values.len();
                values.extend_from_within(series.range.clone());
                values.resize(start + rows, f64::NAN);
            }
            if series.stats.count < rows {
                with_gaps.push(start..start + rows);
            }
            let is_sound = series.stats.count > 0
                && series.stats.count as f64 >= LEAST_MEASURED * expected as f64;
            measured.push(is_sound.then(|| measured_range(&values[start..start + rows])));
            starts.push(start);
        }
        let labels = Arc::new(Labels {
            scope: block.scope,
            places: block.series.iter().map(|series| series.place).collect(),
        });
        let has_empty_series = block.series.iter().any(|series| series.range.is_empty());
        Self {
            labels,
            step: block.timestep as f64,
            rows,
            starts,
            measured,
            has_empty_series,
        }
    }
}

impl Filled {
    fn view(&self, block: &PaddedBlock) -> Array {
        Array {
            values: Arc::clone(&self.values),
            starts: block.starts.clone(),
            rows: block.rows,
            unit: Some(self.metric.unit),
            form: Form::Data,
            clock: Some(Clock {
                start: self.metric.start,
                step: block.step,
                sampled: block.step,
            }),
            labels: Some(Arc::clone(&block.labels)),
            element: Default::default(),
            origin: None,
            allocated: None,
        }
    }
}

impl std::fmt::Debug for Filled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a metric")
    }
}

impl Origin for Filled {
    fn attribute(&self, name: &str) -> Option<Value> {
        match name {
            "coverage" => Some(Value::Float(self.metric.coverage)),
            "whole_node" => Some(self.metric.whole_node.into()),
            "limits" => Some(self.metric.limits.clone()),
            _ => None,
        }
    }

    fn stored_for(&self, scope: Scope) -> Option<Array> {
        let lies_within = |block: &&PaddedBlock| {
            !block.has_empty_series
                && block
                    .labels
                    .places
                    .iter()
                    .all(|place| place.get(scope).is_some())
        };
        self.metric.blocks[..self.metric.stored]
            .iter()
            .rev()
            .find(lies_within)
            .map(|block| self.view(block))
    }

    fn measured(&self, scope: Option<Scope>) -> Option<Array> {
        let block = self
            .metric
            .blocks
            .iter()
            .find(|block| scope.is_none_or(|scope| block.labels.scope == scope))?;
        // A series that ends early is left out, or it would cut all the others short.
        let longest = block
            .measured
            .iter()
            .flatten()
            .max_by_key(|range| range.len())?;
        let shared = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let lasts = |range: &Range<usize>| {
            shared(range, longest).len() as f64 >= LEAST_SPAN * longest.len() as f64
        };
        let kept =
            || (0..block.starts.len()).filter(|&at| block.measured[at].as_ref().is_some_and(lasts));
        let common = kept()
            .filter_map(|at| block.measured[at].clone())
            .reduce(|a, b| shared(&a, &b))?;
        let mut view = self.view(block);
        if kept().count() < block.starts.len() {
            view.labels = Some(Arc::new(Labels {
                scope: block.labels.scope,
                places: kept().map(|at| block.labels.places[at]).collect(),
            }));
        }
        view.clock
            .iter_mut()
            .for_each(|clock| clock.start += common.start as f64 * block.step);
        Some(Array {
            starts: kept().map(|at| block.starts[at] + common.start).collect(),
            rows: common.len(),
            ..view
        })
    }
}
