//! A node's hours out of service, from the times that Slurm has recorded and no snapshot saw.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use crate::tables::{NodeEvent, NodeStateDay};
use crate::text::Text;
use crate::time::{Day, HOUR, Month, Span};

pub struct Downtime<'a> {
    pub cluster: &'a str,
    pub zone: &'a TimeZone,
    /// The times for which there are job records. An event adds no day to those.
    pub covered: &'a [Span],
    pub events: &'a [NodeEvent],
}

type States = BTreeMap<(Day, Text), NodeStateDay>;

/// The times of one node's events within one day.
#[derive(Default)]
struct Outages {
    down: Vec<Span>,
    off: Vec<Span>,
}

impl Downtime<'_> {
    /// Events count before a reason's time, and that before what the snapshots suggest.
    pub fn complete(&self, of_snapshots: Vec<NodeStateDay>, month: Month) -> Vec<NodeStateDay> {
        let keyed = |state: NodeStateDay| ((state.day, state.node.clone()), state);
        let mut states: States = of_snapshots.into_iter().map(keyed).collect();
        let outages = self.outages(&states, month);
        self.add_days_since_reasons(&mut states, month);
        for ((day, node), outages) in outages {
            let key = (day, node.clone());
            if states.contains_key(&key) || self.is_covered(day) {
                let state = states
                    .entry(key)
                    .or_insert_with(|| self.in_service(day, &node));
                outages.set_hours(state, day.span(self.zone));
            }
        }
        states.into_values().collect()
    }

    fn is_covered(&self, day: Day) -> bool {
        self.covered
            .iter()
            .any(|span| span.overlap(day.span(self.zone)) > 0)
    }

    fn in_service(&self, day: Day, node: &Text) -> NodeStateDay {
        NodeStateDay {
            day,
            cluster: self.cluster.into(),
            node: node.clone(),
            ..NodeStateDay::default()
        }
    }

    /// Goes back from a snapshot of a node that is down, up to its reason's time or the snapshot before.
    fn add_days_since_reasons(&self, states: &mut States, month: Month) {
        let known_since =
            |state: &NodeStateDay| Some((state.day, state.node.clone(), state.down_since_time?));
        let reasons: Vec<_> = states.values().filter_map(known_since).collect();
        for (seen_on, node, since) in reasons {
            let first = since.day(self.zone).max(month.first_day());
            for day in (first.0..seen_on.0).rev().map(Day) {
                let key = (day, node.clone());
                if states.contains_key(&key) || !self.is_covered(day) {
                    break;
                }
                let span = day.span(self.zone);
                let down_hours = Span::new(since.0.max(span.start), span.end).hours();
                states.insert(
                    key,
                    NodeStateDay {
                        down_hours,
                        ..self.in_service(day, &node)
                    },
                );
            }
        }
    }

    fn outages(&self, states: &States, month: Month) -> BTreeMap<(Day, Text), Outages> {
        let mut outages = BTreeMap::<_, Outages>::new();
        let month = month.span(self.zone);
        for event in self.events {
            let end = event.end_time.map_or(month.end, |end| end.0);
            let time = Span::new(event.start_time.0, end).clip(month);
            for day in time.each_day(self.zone).filter(|_| time.seconds() > 0) {
                let key = (day, event.node.clone());
                let span = day.span(self.zone);
                // The end of an event may be missing only because no later dump listed it.
                let is_back = states
                    .get(&key)
                    .is_some_and(|state| state.down_hours + state.off_hours == 0.0);
                if event.end_time.is_none() && is_back && event.start_time.0 < span.start {
                    break;
                }
                outages.entry(key).or_default().add(event, time.clip(span));
            }
        }
        outages
    }
}

impl Outages {
    fn add(&mut self, event: &NodeEvent, time: Span) {
        let state = event.state.as_deref().unwrap_or_default();
        if state.contains("POWER") || state.ends_with('~') {
            self.off.push(time);
        } else {
            self.down.push(time);
        }
    }

    fn set_hours(self, state: &mut NodeStateDay, day: Span) {
        let hours = |spans: &[Span]| {
            spans.iter().map(|span| span.seconds()).sum::<i64>() as f64 / HOUR as f64
        };
        let off = Span::joined(self.off, 0);
        let all = Span::joined(self.down.into_iter().chain(off.iter().copied()), 0);
        state.down_hours = hours(&all) - hours(&off);
        // Slurm records no event when it powers an idle node down, so the snapshots' hours stay.
        state.off_hours = hours(&off)
            .max(state.off_hours)
            .min(day.hours() - state.down_hours);
        let until_midnight = all.last().filter(|last| last.end == day.end);
        state.assumed_hours = until_midnight.map_or(0.0, |last| last.hours());
    }
}
