//! Aggregation of series to a coarser scope.

use super::{Block, Place, Scope, Series, kernels};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aggregation {
    Sum,
    Mean,
}

/// One series for each unit of `scope`, appended to `values`. Unless `keep`, only their statistics stay.
///
/// As in cc-backend, a sample is missing if any member's is: a sum without it would look like a drop in load.
/// Members are always series of one block, so a stored scope is never added to another.
pub fn aggregate(
    finer: &Block,
    scope: Scope,
    how: Aggregation,
    keep: bool,
    values: &mut Vec<f64>,
) -> Block {
    let groups = Place::groups(finer.series.iter().map(|series| series.place), scope);
    let series = groups.into_iter().map(|group| {
        let members = || group.iter().map(|&at| &finer.series[at]);
        let first = &finer.series[group[0]];
        let place = first.place.within(scope);
        if group.len() == 1 {
            return Series {
                place,
                id: None,
                ..first.clone()
            };
        }
        let lengths = || members().map(|member| member.range.len());
        let (start, shortest) = (values.len(), lengths().min().unwrap_or(0));
        values.extend_from_within(first.range.start..first.range.start + shortest);
        let (stored, total) = values.split_at_mut(start);
        members()
            .skip(1)
            .for_each(|member| kernels::add_into(total, &stored[member.range.clone()]));
        if how == Aggregation::Mean {
            total
                .iter_mut()
                .for_each(|value| *value /= group.len() as f64);
        }
        values.resize(start + lengths().max().unwrap_or(0), f64::NAN);
        let stats = kernels::stats(&values[start..]);
        values.truncate(if keep { values.len() } else { start });
        Series {
            place,
            id: None,
            range: start..values.len(),
            stats,
        }
    });
    Block {
        scope,
        timestep: finer.timestep,
        series: series.collect(),
    }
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
            let sockets = aggregate(&threads, Scope::Socket, how, true, &mut values);
            assert_eq!(format!("{:?}", &values[8..]), expected);
            assert_eq!(sockets.stats().count, 3);
        }
    }
}
