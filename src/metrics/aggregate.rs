//! Aggregation of series to a coarser scope.

use super::block::{Block, Series};
use super::{Place, Scope, kernels};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregation {
    Sum,
    Mean,
}

/// A block's series, grouped by the units of a coarser scope.
///
/// Members are always series of one block, so a stored scope is never added to another.
pub struct Units<'a> {
    finer: &'a Block,
    scope: Scope,
    /// For each unit, the places of its members in the block.
    groups: Vec<Vec<usize>>,
}

impl<'a> Units<'a> {
    pub fn of(finer: &'a Block, scope: Scope) -> Self {
        let places = finer.series.iter().map(|series| series.place);
        Self {
            finer,
            scope,
            groups: Place::groups(places, scope),
        }
    }

    pub fn len(&self) -> usize {
        self.groups.len()
    }

    /// Whether these units can stand for the block's series when a still coarser scope is made.
    ///
    /// A sum of sums is the whole sum, and a mean of means is the whole mean if all have as many members.
    pub fn are_even(&self) -> bool {
        let is_even = |members: &Vec<usize>| {
            let unit = self.unit_of(members[0]);
            let has_one_parent = members.iter().all(|&member| self.unit_of(member) == unit);
            has_one_parent && members.len() * self.len() == self.finer.series.len()
        };
        !self.groups.is_empty() && self.groups.iter().all(is_even)
    }

    /// One series for each unit, appended to `values`.
    pub fn aggregate(&self, how: Aggregation, keep: Keep, values: &mut Vec<f64>) -> Block {
        let mut series = Vec::with_capacity(self.len());
        for members in &self.groups {
            let place = self.unit_of(members[0]);
            let (range, stats) = match members[..] {
                [only] => {
                    let only = &self.finer.series[only];
                    (only.range.clone(), only.stats)
                }
                _ => {
                    let start = values.len();
                    self.append_series(members, how, values);
                    let stats = kernels::stats(&values[start..]);
                    if keep == Keep::Statistics {
                        values.truncate(start);
                    }
                    (start..values.len(), stats)
                }
            };
            series.push(Series {
                place,
                id: None,
                range,
                stats,
            });
        }
        Block {
            scope: self.scope,
            timestep: self.finer.timestep,
            series,
        }
    }

    fn unit_of(&self, member: usize) -> Place {
        self.finer.series[member].place.within(self.scope)
    }

    /// As in cc-backend, a sample is missing if any member's is: a sum without it would look like a drop in load.
    fn append_series(&self, members: &[usize], how: Aggregation, values: &mut Vec<f64>) {
        let range_of = |member: usize| self.finer.series[member].range.clone();
        let lengths = members.iter().map(|&member| range_of(member).len());
        let shortest = lengths.clone().min().unwrap_or(0);
        let longest = lengths.max().unwrap_or(0);

        let start = values.len();
        let first = range_of(members[0]).start;
        values.extend_from_within(first..first + shortest);
        let (stored, total) = values.split_at_mut(start);
        kernels::add_all_into(total, &members[1..], |member| &stored[range_of(member)]);
        if how == Aggregation::Mean {
            for value in total {
                *value /= members.len() as f64;
            }
        }
        values.resize(start + longest, f64::NAN);
    }
}

/// What stays of a series that was made by aggregating.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Samples,
    Statistics,
}

#[cfg(test)]
mod tests {
    use super::super::Topology;
    use super::*;

    #[test]
    fn members_are_summed_or_averaged_by_topology_and_a_gap_stays_a_gap() {
        let topology = Topology::new(
            vec![0, 1, 2, 3],
            vec![],
            [(Scope::Socket, vec![vec![0, 2], vec![1, 3]])],
        );
        let stored = [1.0, 2.0, 10.0, 20.0, 3.0, f64::NAN, 30.0, 40.0];
        let series = (0..4).map(|thread| Series {
            place: topology.of_thread(thread).with(Scope::Node, 0),
            id: None,
            range: 2 * thread as usize..2 * thread as usize + 2,
            stats: Default::default(),
        });
        let threads = Block {
            scope: Scope::Thread,
            timestep: 60,
            series: series.collect(),
        };
        for (how, expected) in [
            (Aggregation::Sum, "[4.0, NaN, 40.0, 60.0]"),
            (Aggregation::Mean, "[2.0, NaN, 20.0, 30.0]"),
        ] {
            let mut values = stored.to_vec();
            let sockets =
                Units::of(&threads, Scope::Socket).aggregate(how, Keep::Samples, &mut values);
            assert_eq!(format!("{:?}", &values[8..]), expected);
            assert_eq!(sockets.stats().count, 3);
        }
    }

    #[test]
    fn only_equal_units_that_lie_in_one_socket_divide_evenly() {
        let cases = [
            ("equal halves", vec![vec![0, 1], vec![2, 3]], true),
            ("one and three", vec![vec![0], vec![1, 2, 3]], false),
            ("across the sockets", vec![vec![0, 2], vec![1, 3]], false),
            ("threads left out", vec![vec![0, 1]], false),
        ];
        for (case, domains, expected) in cases {
            let sockets = vec![vec![0, 1], vec![2, 3]];
            let units = [(Scope::Socket, sockets), (Scope::MemoryDomain, domains)];
            let topology = Topology::new(vec![0, 1, 2, 3], vec![], units);
            let series = (0..4).map(|thread| Series {
                place: topology.of_thread(thread).with(Scope::Node, 0),
                id: None,
                range: 0..0,
                stats: Default::default(),
            });
            let threads = Block {
                scope: Scope::Thread,
                timestep: 60,
                series: series.collect(),
            };
            assert_eq!(
                Units::of(&threads, Scope::MemoryDomain).are_even(),
                expected,
                "{case}"
            );
        }
    }
}
