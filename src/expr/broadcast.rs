//! Combines two arrays by position. As in numpy, an axis of length one is repeated to fit the other side.

use std::sync::Arc;

use super::{Array, Form, Result, fail};

/// Two operands whose shapes fit, and the shape of their result.
pub struct Broadcast {
    left: Arc<Array>,
    right: Arc<Array>,
    rows: usize,
    width: usize,
}

impl Broadcast {
    pub fn new(left: &Arc<Array>, right: &Arc<Array>) -> Result<Self> {
        let fitted_left = without_foreign_units(left, right);
        let right = without_foreign_units(right, left);
        let left = fitted_left;
        let rows = common_length(left.rows, right.rows);
        let width = common_length(left.width(), right.width());
        let Some((rows, width)) = rows.zip(width) else {
            return fail(format!(
                "shapes {}x{} and {}x{} do not fit; reduce both to one scope first",
                left.rows,
                left.width(),
                right.rows,
                right.width()
            ));
        };
        check_clocks(&left, &right)?;
        Ok(Self {
            left,
            right,
            rows,
            width,
        })
    }

    pub fn size(&self) -> usize {
        self.rows.saturating_mul(self.width)
    }

    pub fn combine(&self, operation: impl Fn(f64, f64) -> f64) -> Array {
        let mut values = Vec::with_capacity(self.size());
        for index in 0..self.width {
            let left = self.left.series(index.min(self.left.width() - 1));
            let right = self.right.series(index.min(self.right.width() - 1));
            match (left, right) {
                (a, &[b]) => values.extend(a.iter().map(|&a| operation(a, b))),
                (&[a], b) => values.extend(b.iter().map(|&b| operation(a, b))),
                (a, b) => values.extend(a.iter().zip(b).map(|(&a, &b)| operation(a, b))),
            }
        }
        self.empty_result().with_values(values, self.rows)
    }

    /// Takes each axis from the first operand that has it at full length.
    fn empty_result(&self) -> Array {
        let sides = [&self.left, &self.right];
        let data = || sides.into_iter().filter(|side| side.form == Form::Data);
        let with_all_rows = data().find(|side| side.rows == self.rows);
        let with_all_series = data().find(|side| side.width() == self.width);
        let form = self.left.form.max(self.right.form);
        let allocated = sides
            .into_iter()
            .filter(|side| side.width() == self.width && form != Form::Data)
            .find_map(|side| side.allocated.clone());
        Array {
            starts: vec![0; self.width],
            form,
            clock: with_all_rows.and_then(|side| side.clock),
            labels: with_all_series.and_then(|side| side.labels.clone()),
            allocated,
            ..Array::default()
        }
    }
}

/// `numthreads` without the units that the job does not hold, if `other` has no series for those.
fn without_foreign_units(array: &Arc<Array>, other: &Array) -> Arc<Array> {
    if let Some(held) = &array.allocated
        && other.form == Form::Data
        && other.width() != array.width()
        && other.width() == held.len()
    {
        return Arc::new(array.select_series(held));
    }
    Arc::clone(array)
}

fn common_length(left: usize, right: usize) -> Option<usize> {
    match (left, right) {
        (length, 1) | (1, length) => Some(length),
        _ if left == right => Some(left),
        _ => None,
    }
}

fn check_clocks(left: &Array, right: &Array) -> Result<()> {
    if let Some((a, b)) = left.clock.zip(right.clock)
        && a.sampled != b.sampled
        && a.step != b.step
        && left.rows.min(right.rows) > 1
    {
        return fail(format!(
            "one side is sampled every {} s and the other every {} s; reduce over 'time' first",
            a.step, b.step
        ));
    }
    Ok(())
}
