//! The bridge to Polars: rows in, sums by group out.

use std::hash::Hash;

use anyhow::Result;
use polars::prelude::*;
use rustc_hash::FxHashMap;

const ROW: &str = "row";

/// Rows on their way to be grouped.
pub struct Frame<'a, R> {
    rows: &'a [R],
    keys: Vec<Column>,
}

/// The rows that share their keys.
pub struct Group<'a, R, const N: usize> {
    /// The first three, in the order given.
    pub rows: Vec<&'a R>,
    /// `None` where no row has a value.
    pub sums: [Option<f64>; N],
}

impl<'a, R> Frame<'a, R> {
    pub fn new(rows: &'a [R]) -> Self {
        Self {
            rows,
            keys: Vec::new(),
        }
    }

    /// Keys cross as dictionary codes, so no text is copied either way.
    pub fn by<K: Hash + Eq>(mut self, key: impl Fn(&'a R) -> K) -> Self {
        let mut codes = FxHashMap::default();
        let code = |row| {
            let next = codes.len() as u32;
            *codes.entry(key(row)).or_insert(next)
        };
        let column = UInt32Chunked::from_vec(
            format!("key{}", self.keys.len()).into(),
            self.rows.iter().map(code).collect(),
        );
        self.keys.push(column.into_column());
        self
    }

    /// Groups come in the order of their first rows, and each is summed in that order, whatever the thread count.
    pub fn sum<const N: usize>(
        self,
        amounts: impl Fn(&R) -> [Option<f64>; N],
    ) -> Result<Vec<Group<'a, R, N>>> {
        if self.rows.is_empty() {
            return Ok(Vec::new());
        }
        let names: [PlSmallStr; N] = std::array::from_fn(|index| format!("sum{index}").into());
        let mut builders = names
            .clone()
            .map(|name| PrimitiveChunkedBuilder::<Float64Type>::new(name, self.rows.len()));
        for row in self.rows {
            builders
                .iter_mut()
                .zip(amounts(row))
                .for_each(|(builder, amount)| builder.append_option(amount));
        }
        let keys: Vec<Expr> = self
            .keys
            .iter()
            .map(|key| col(key.name().clone()))
            .collect();
        let index = UInt32Chunked::from_vec(ROW.into(), (0..self.rows.len() as u32).collect())
            .into_column();
        let columns = self
            .keys
            .into_iter()
            .chain([index])
            .chain(builders.map(|builder| builder.finish().into_column()));
        let known = |name: &PlSmallStr| PlSmallStr::from(format!("known_{name}"));
        // Polars sums nothing to 0, where the lake needs NULL.
        let sums = names.iter().flat_map(|name| {
            [
                col(name.clone()).sum(),
                col(name.clone()).max().alias(known(name)),
            ]
        });
        let aggregates: Vec<Expr> = sums.chain([col(ROW).head(Some(3))]).collect();
        let frame = DataFrame::new(self.rows.len(), columns.collect())?
            .lazy()
            .group_by_stable(keys)
            .agg(aggregates)
            .collect()?;
        let lists = frame.column(ROW)?.list()?.rechunk();
        let lists = lists.downcast_as_array();
        let indexes = Series::from_arrow(ROW.into(), lists.values().clone())?;
        let indexes = indexes.u32()?.cont_slice()?;
        let group = |at: &[i64]| Group {
            rows: indexes[at[0] as usize..at[1] as usize]
                .iter()
                .map(|&row| &self.rows[row as usize])
                .collect(),
            sums: [None; N],
        };
        let mut groups: Vec<_> = lists.offsets().windows(2).map(group).collect();
        for (index, name) in names.iter().enumerate() {
            let values = frame
                .column(name)?
                .f64()?
                .iter()
                .zip(frame.column(&known(name))?.f64()?.iter());
            groups
                .iter_mut()
                .zip(values)
                .for_each(|(group, (sum, known))| group.sums[index] = known.and(sum));
        }
        Ok(groups)
    }
}
