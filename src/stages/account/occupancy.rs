//! How much of each node was held over time.

use crate::time::Span;

/// For each node, the instants at which its level changes: the level from then on, and its integral until then.
pub struct Occupancy(Vec<Vec<(i64, f64, f64)>>);

impl Occupancy {
    /// Takes a node, a time and an amount for each holding.
    pub fn new(nodes: usize, holdings: impl Iterator<Item = (usize, Span, f64)>) -> Self {
        let mut changes = vec![Vec::new(); nodes];
        for (node, span, amount) in holdings {
            changes[node].extend([(span.start, amount, 0.0), (span.end, -amount, 0.0)]);
        }
        for node in &mut changes {
            node.sort_by_key(|(time, ..)| *time);
            let mut before = (0, 0.0, 0.0);
            for change in node {
                *change = (
                    change.0,
                    before.1 + change.1,
                    before.2 + before.1 * (change.0 - before.0) as f64,
                );
                before = *change;
            }
        }
        Self(changes)
    }

    pub fn mean(&self, node: usize, span: Span) -> f64 {
        let changes = &self.0[node];
        let until = |instant: i64| match changes
            [..changes.partition_point(|(time, ..)| *time <= instant)]
            .last()
        {
            Some((time, level, integral)) => integral + level * (instant - time) as f64,
            None => 0.0,
        };
        (until(span.end) - until(span.start)) / span.seconds().max(1) as f64
    }

    /// The node with the highest level that lasted longer than `seconds` within `window`.
    pub fn peak(&self, window: Span, seconds: i64) -> Option<(usize, f64)> {
        let levels = self.0.iter().enumerate().flat_map(|(node, changes)| {
            let lasting = changes
                .windows(2)
                .filter(move |pair| Span::new(pair[0].0, pair[1].0).overlap(window) > seconds);
            lasting.map(move |pair| (node, pair[0].1))
        });
        levels.max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
