//! How much of each node was held over time.

use crate::time::Span;

/// From this instant on, a node is held to `level`. `integral` is that of the level until then.
#[derive(Clone, Copy, Default)]
struct Change {
    instant: i64,
    level: f64,
    integral: f64,
}

/// One run's hold on one node.
pub struct Hold {
    pub node: usize,
    pub span: Span,
    pub amount: f64,
}

/// Each node's changes, in order of time.
#[derive(Default)]
pub struct Occupancy(Vec<Vec<Change>>);

impl Occupancy {
    pub fn new(nodes: usize, holds: &[Hold]) -> Self {
        let mut steps = vec![Vec::new(); nodes];
        for Hold { node, span, amount } in holds {
            steps[*node].extend([(span.start, *amount), (span.end, -amount)]);
        }
        Self(steps.into_iter().map(changes).collect())
    }

    pub fn mean(&self, node: usize, span: Span) -> f64 {
        let changes = self.0.get(node).map_or(&[][..], Vec::as_slice);
        let integral_until = |instant: i64| {
            let last =
                changes[..changes.partition_point(|change| change.instant <= instant)].last();
            last.map_or(0.0, |last| {
                last.integral + last.level * (instant - last.instant) as f64
            })
        };
        (integral_until(span.end) - integral_until(span.start)) / span.seconds().max(1) as f64
    }

    /// The highest level that lasted longer than `seconds`.
    pub fn peak(&self, seconds: i64) -> Option<Peak> {
        let levels = self.0.iter().enumerate().flat_map(|(node, changes)| {
            let lasting = changes
                .windows(2)
                .filter(move |pair| pair[1].instant - pair[0].instant > seconds);
            lasting.map(move |pair| Peak {
                node,
                level: pair[0].level,
            })
        });
        levels.max_by(|a, b| a.level.total_cmp(&b.level))
    }
}

fn changes(mut steps: Vec<(i64, f64)>) -> Vec<Change> {
    steps.sort_by_key(|(instant, _)| *instant);
    let mut last = Change::default();
    let next = |(instant, step): (i64, f64)| {
        let integral = last.integral + last.level * (instant - last.instant) as f64;
        last = Change {
            instant,
            level: last.level + step,
            integral,
        };
        last
    };
    steps.into_iter().map(next).collect()
}

#[derive(Clone, Copy)]
pub struct Peak {
    pub node: usize,
    pub level: f64,
}
