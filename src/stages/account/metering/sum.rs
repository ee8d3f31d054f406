//! The sum of several meters.
//!
//! A meter is in service from its first reading to its last. While one in service has no reading, the sum has none:
//! one PDU must never stand for the hall.

use crate::time::Span;

/// What was used in a period, in kWh or litres.
#[derive(Clone, Copy)]
pub struct Amount {
    pub span: Span,
    pub value: f64,
}

impl Amount {
    /// The part that falls in `span`, by time.
    pub fn during(&self, span: Span) -> f64 {
        self.value * (self.span.overlap(span) as f64 / self.span.seconds() as f64)
    }
}

pub fn time_in_service(amounts: &[Amount]) -> Option<Span> {
    Some(amounts.first()?.span.hull(amounts.last()?.span))
}

/// Each meter's amounts are in order of time, and so are those of the sum.
pub fn of_meters(meters: &[Vec<Amount>]) -> Vec<Amount> {
    if let [only] = meters {
        return only.clone();
    }
    let mut edges: Vec<i64> = meters
        .iter()
        .flatten()
        .flat_map(|amount| [amount.span.start, amount.span.end])
        .collect();
    edges.sort_unstable();
    edges.dedup();
    let between = |pair: &[i64]| {
        let span = Span::new(pair[0], pair[1]);
        let is_in_service = |meter: &&Vec<Amount>| {
            time_in_service(meter).is_some_and(|service| service.contains(span.start))
        };
        let mut parts = meters
            .iter()
            .filter(is_in_service)
            .map(|meter| part_in(meter, span))
            .peekable();
        parts.peek()?;
        Some(Amount {
            span,
            value: parts.sum::<Option<f64>>()?,
        })
    };
    edges.windows(2).filter_map(between).collect()
}

/// `span` lies within one of the amounts, or in a gap.
fn part_in(amounts: &[Amount], span: Span) -> Option<f64> {
    let at = amounts.partition_point(|amount| amount.span.end <= span.start);
    let amount = amounts
        .get(at)
        .filter(|amount| amount.span.contains(span.start))?;
    Some(amount.during(span))
}
