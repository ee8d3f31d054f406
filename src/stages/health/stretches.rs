//! Finds the stretches of a sequence in which the evidence for a fault outweighs that against it.

use std::ops::Range;

/// One piece of evidence. Its weight is positive for a fault, and negative against one.
#[derive(Clone, Copy)]
pub struct Evidence {
    pub time: i64,
    pub weight: i64,
}

#[derive(Debug, PartialEq)]
pub struct Stretch {
    /// Begins and ends with evidence for the fault.
    pub items: Range<usize>,
    pub weight: i64,
}

/// A stretch takes in evidence against it only if what follows more than makes up for that.
pub fn stretches(evidence: &[Evidence], longest_gap: i64) -> Vec<Stretch> {
    let mut found = Vec::new();
    let mut next = 0;
    while next < evidence.len() {
        if evidence[next].weight <= 0 {
            next += 1;
            continue;
        }
        let stretch = best_from(evidence, next, longest_gap);
        next = stretch.items.end;
        found.push(stretch);
    }
    found
}

fn best_from(evidence: &[Evidence], first: usize, longest_gap: i64) -> Stretch {
    let mut best = Stretch {
        items: first..first,
        weight: 0,
    };
    let mut weight = 0;
    let mut last_time = evidence[first].time;
    for (index, item) in evidence.iter().enumerate().skip(first) {
        weight += item.weight;
        if weight <= 0 || item.time - last_time > longest_gap {
            break;
        }
        if weight > best.weight {
            best.items.end = index + 1;
            best.weight = weight;
            last_time = item.time;
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_ends_where_its_weight_is_greatest() {
        let cases = [
            ("nothing", "...", vec![]),
            ("one series", ".xxx.", vec![(1, 4)]),
            ("a short break is bridged", "xxx.xxx", vec![(0, 7)]),
            ("a straggler is not", "xxx.x", vec![(0, 3), (4, 5)]),
            ("nor is a long gap", "xx      xx", vec![(0, 2), (2, 4)]),
        ];
        for (case, marks, expected) in cases {
            let item = |(time, mark): (i64, char)| match mark {
                'x' => Some(Evidence { time, weight: 1 }),
                '.' => Some(Evidence { time, weight: -2 }),
                _ => None,
            };
            let evidence: Vec<_> = (0..).zip(marks.chars()).filter_map(item).collect();
            let found: Vec<_> = stretches(&evidence, 5)
                .iter()
                .map(|stretch| (stretch.items.start, stretch.items.end))
                .collect();
            assert_eq!(found, expected, "{case}");
        }
    }
}
