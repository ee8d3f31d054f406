//! Subscripts and slices.

use super::{Array, Clock, Error, Form, Result, Value, fail};

type Slice = [Option<i64>; 3];

/// The positions that a slice picks, as in Python: bounds count from the end if negative, and clamp.
fn positions([start, stop, step]: Slice, length: usize) -> Result<(i64, i64, usize)> {
    let (length, step) = (length as i64, step.unwrap_or(1).clamp(-(1 << 40), 1 << 40));
    let (least, most) = match step {
        0 => return fail("a slice's step cannot be zero"),
        1.. => (0, length),
        _ => (-1, length - 1),
    };
    let bound = |bound: Option<i64>| {
        bound.map(|at| if at < 0 { at + length } else { at }.clamp(least, most))
    };
    let (first, end) = if step > 0 {
        (least, most)
    } else {
        (most, least)
    };
    let (first, end) = (bound(start).unwrap_or(first), bound(stop).unwrap_or(end));
    Ok((
        first,
        step,
        ((end - first + step - step.signum()) / step).max(0) as usize,
    ))
}

fn picked(slice: Slice, length: usize) -> Result<Vec<usize>> {
    let (first, step, count) = positions(slice, length)?;
    Ok((0..count as i64)
        .map(|k| (first + k * step) as usize)
        .collect())
}

fn position(key: &Value, length: usize) -> Result<usize> {
    let index = key.whole()?;
    let at = usize::try_from(if index < 0 {
        index + length as i64
    } else {
        index
    })
    .ok()
    .filter(|&at| at < length);
    at.ok_or_else(|| Error::new(format!("index {index} is out of range for length {length}")))
}

/// A single index as a slice of one.
fn as_slice(key: &Value, length: usize) -> Result<Slice> {
    match key {
        Value::Slice(slice) => Ok(**slice),
        key => position(key, length).map(|at| [Some(at as i64), Some(at as i64 + 1), None]),
    }
}

pub fn index(value: &Value, key: &Value) -> Result<Value> {
    Ok(match (value, key) {
        (Value::List(items), Value::Slice(slice)) => Value::List(
            picked(**slice, items.len())?
                .into_iter()
                .map(|at| items[at].clone())
                .collect(),
        ),
        (Value::Tuple(items), Value::Slice(slice)) => Value::Tuple(
            picked(**slice, items.len())?
                .into_iter()
                .map(|at| items[at].clone())
                .collect(),
        ),
        (Value::List(items) | Value::Tuple(items), key) => {
            items[position(key, items.len())?].clone()
        }
        (Value::Str(text), key) => {
            let chars: Vec<char> = text.chars().collect();
            Value::Str(
                picked(as_slice(key, chars.len())?, chars.len())?
                    .into_iter()
                    .map(|at| chars[at])
                    .collect(),
            )
        }
        (Value::Dict(pairs), key) => {
            let key = key.to_string();
            let missing = || {
                Error::new(format!(
                    "there is no key `{key}`{}",
                    crate::text::suggestion(&key, pairs.keys().map(|key| key.as_str()))
                ))
            };
            pairs.get(key.as_str()).ok_or_else(missing)?.clone()
        }
        (Value::Array(array), key) => array.index(key)?,
        _ => return fail(format!("{} cannot be indexed", value.type_name())),
    })
}

impl Array {
    pub(super) fn slice_rows(&self, slice: Slice) -> Result<Self> {
        let (first, step, rows) = positions(slice, self.rows)?;
        let mut sliced = if step == 1 {
            Self {
                starts: self
                    .starts
                    .iter()
                    .map(|start| start + first as usize)
                    .collect(),
                rows,
                ..self.clone()
            }
        } else {
            let picked = picked(slice, self.rows)?;
            self.with_values(
                self.all_series()
                    .flat_map(|series| picked.iter().map(|&row| series[row]))
                    .collect(),
                rows,
            )
        };
        sliced.clock = self.clock.map(|clock| Clock {
            start: clock.start + first as f64 * clock.step,
            step: clock.step * step as f64,
            ..clock
        });
        sliced.origin = self
            .origin
            .as_ref()
            .map(|(origin, slices)| (origin.clone(), [&slices[..], &[slice]].concat()));
        Ok(sliced)
    }

    fn index(&self, key: &Value) -> Result<Value> {
        let (row, column) = match key {
            Value::Array(mask)
                if self.form == Form::Vector
                    && mask.element == super::Element::Bool
                    && mask.shape() == self.shape() =>
            {
                let kept: Vec<usize> = mask
                    .row(0)
                    .enumerate()
                    .filter(|(_, keep)| *keep != 0.0)
                    .map(|(at, _)| at)
                    .collect();
                return Ok(self.select_series(&kept).into());
            }
            Value::Tuple(keys) if keys.len() == 2 && self.form != Form::Vector => {
                (Some(&keys[0]), Some(&keys[1]))
            }
            Value::Tuple(_) => return fail("too many indices"),
            key if self.form == Form::Vector => (None, Some(key)),
            key => (Some(key), None),
        };
        let mut result = row.map_or_else(
            || Ok(self.clone()),
            |row| self.slice_rows(as_slice(row, self.rows)?),
        )?;
        if let Some(column) = column {
            result = result.select_series(&picked(as_slice(column, self.width())?, self.width())?);
        }
        // Data keeps both axes. A plain array loses each that has a single index.
        let is_single =
            |key: Option<&Value>| key.is_some_and(|key| !matches!(key, Value::Slice(_)));
        match (
            self.form,
            is_single(row) || self.form == Form::Vector,
            is_single(column),
        ) {
            (Form::Data, ..) | (_, false, false) => Ok(result.into()),
            (_, true, true) => result.item(),
            _ => Ok(Self {
                form: Form::Vector,
                ..result.with_values(result.all_series().flatten().copied().collect(), 1)
            }
            .into()),
        }
    }
}
