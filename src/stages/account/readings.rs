//! What one day's runs tell other days about energy readings.
//!
//! A reading of a shared node is split among the runs that were there, so a run needs the shares of
//! every day that it ran on. A model's range needs a month of readings beside their models.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::day::{DayRuns, RunInDay};
use super::energy::{self, Label};
use super::occupancy::{Hold, Occupancy};
use super::run::Accountant;
use crate::tables::{self, Batch, MODEL_RATIOS, ModelRatio, NODE_SHARES, NodeShare};
use crate::time::{Span, Time};

pub struct Readings {
    pub shares: Batch<NodeShare>,
    pub ratios: Batch<ModelRatio>,
}

/// The runs of a day whose readings must be split: when and where they ran.
pub struct SharedReadings {
    pub window: Span,
    nodes: Vec<usize>,
}

impl Accountant<'_> {
    pub fn readings(&mut self, runs: &DayRuns) -> Result<Readings> {
        let mut shares = NODE_SHARES.builder();
        let mut ratios = MODEL_RATIOS.builder();
        for RunInDay { run, start_day } in runs.started(self.booking) {
            let footprint = self.footprint(&run, start_day);
            let today = run
                .span()
                .map(|span| span.clip(runs.span))
                .filter(|span| span.seconds() > 0);
            if let Some((span, weight)) = today
                .zip(energy::weight(&run, &footprint))
                .filter(|_| !footprint.exclusive)
            {
                for holding in &footprint.holdings {
                    let node = self.hosts.name(holding.node);
                    let (start_time, end_time) = (Time(span.start), Time(span.end));
                    shares.push(&NodeShare {
                        cluster: self.cluster,
                        node,
                        start_time,
                        end_time,
                        weight,
                    });
                }
            }

            let is_evidence = start_day == runs.day
                && run.is_final()
                && footprint.exclusive
                && self.has_reading(&run);
            let Some(hardware) = footprint.spec.kind.filter(|_| is_evidence) else {
                continue;
            };
            let energy = self.energy(&run, &footprint, start_day);
            let reading = energy
                .it_kwh
                .filter(|_| energy.label == Label::MeasuredNode);
            if let Some((reading, model)) = reading
                .zip(energy.model_kwh)
                .filter(|(_, model)| *model > 0.0)
            {
                let ratio = reading / model;
                ratios.push(&ModelRatio {
                    day: runs.day,
                    cluster: self.cluster,
                    hardware: hardware as i64,
                    ratio,
                });
            }
        }
        Ok(Readings {
            shares: shares.finish()?,
            ratios: ratios.finish()?,
        })
    }

    pub fn shared_readings(&mut self, runs: &DayRuns) -> Option<SharedReadings> {
        let mut window: Option<Span> = None;
        let mut nodes = Vec::new();
        for RunInDay { run, start_day } in runs.started(self.booking) {
            let Some(span) = run.span().filter(|_| self.has_reading(&run)) else {
                continue;
            };
            let footprint = self.footprint(&run, start_day);
            if !footprint.exclusive {
                window = Some(window.map_or(span, |window| window.hull(span)));
                nodes.extend(footprint.holdings.iter().map(|holding| holding.node));
            }
        }
        Some(SharedReadings {
            window: window?,
            nodes,
        })
    }

    /// `shares` are those of every day in the window of `readings`.
    pub fn meet_neighbours(&mut self, readings: &SharedReadings, shares: &[Batch<NodeShare>]) {
        let nodes: FxHashMap<&str, usize> = readings
            .nodes
            .iter()
            .map(|&node| (self.hosts.name(node), node))
            .collect();
        let hold = |share: NodeShare<&str>| {
            let span = Span::new(share.start_time.0, share.end_time.0);
            Some(Hold {
                node: *nodes.get(share.node)?,
                span,
                amount: share.weight,
            })
        };
        let holds: Vec<Hold> = tables::views(shares).filter_map(hold).collect();
        self.neighbours = Occupancy::new(self.hosts.len(), &holds);
    }
}
