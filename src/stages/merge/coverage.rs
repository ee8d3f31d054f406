//! The times for which an input has every job, so that a node without a job was idle and not unknown.

use std::collections::BTreeMap;

use crate::time::{DAY, Day, Span, Time};

/// A longer time in which no job ended is a gap in the records, and not an idle machine.
pub const LONGEST_QUIET_SECONDS: i64 = 21 * DAY;

/// Gathers the times that an input's rows speak of.
#[derive(Default)]
pub struct Completeness(BTreeMap<Day, Span>);

impl Completeness {
    /// sacct lists every job that ended after its `-S`, and only the long ones of those that started before.
    pub fn note_run(&mut self, span: Span) {
        self.note_period(Span::new(span.start.max(span.end - 1), span.end));
    }

    pub fn note_period(&mut self, period: Span) {
        let of_day = self.0.entry(Time(period.start).utc_day()).or_insert(period);
        *of_day = of_day.hull(period);
    }

    pub fn spans(self) -> Vec<Span> {
        Span::joined(self.0.into_values(), LONGEST_QUIET_SECONDS)
    }
}

/// What is left of `spans` outside `periods`.
pub fn without_periods(mut spans: Vec<Span>, periods: &[Span]) -> Vec<Span> {
    for period in periods {
        let cut = |span: Span| {
            if !span.touches(*period) {
                return vec![span];
            }
            let before = Span::new(span.start, span.end.min(period.start));
            let after = Span::new(span.start.max(period.end), span.end);
            [before, after]
                .into_iter()
                .filter(|rest| rest.seconds() > 0)
                .collect()
        };
        spans = spans.into_iter().flat_map(cut).collect();
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_ends_at_midnight_speaks_for_the_day_before() {
        let mut completeness = Completeness::default();
        completeness.note_run(Span::new(0, DAY));
        assert_eq!(completeness.spans(), [Span::new(DAY - 1, DAY)]);
    }
}
