//! Subscripts and slices.

use super::error::{Result, fail};
use super::value::Slice;
use super::{Array, Clock, Element, Form, Value};
use crate::text::suggestion;

/// The positions that a slice picks.
struct Positions {
    first: i64,
    step: i64,
    count: usize,
}

impl Positions {
    /// As in Python: bounds count from the end if negative, and clamp.
    fn new([start, stop, step]: Slice, length: usize) -> Result<Self> {
        let length = length as i64;
        let step = step.unwrap_or(1).clamp(-(1 << 40), 1 << 40);
        let whole = match step {
            0 => return fail("a slice's step cannot be zero"),
            1.. => 0..length,
            _ => length - 1..-1,
        };
        let clamp = |bound: i64| {
            from_start(bound, length).clamp(whole.start.min(whole.end), whole.start.max(whole.end))
        };
        let first = start.map_or(whole.start, clamp);
        let end = stop.map_or(whole.end, clamp);
        let count = ((end - first + step - step.signum()) / step).max(0) as usize;
        Ok(Self { first, step, count })
    }

    fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.count as i64).map(|nth| (self.first + nth * self.step) as usize)
    }
}

fn from_start(index: i64, length: i64) -> i64 {
    if index < 0 { index + length } else { index }
}

fn sliced<T: Clone, All: FromIterator<T>>(items: &[T], slice: Slice) -> Result<All> {
    let positions = Positions::new(slice, items.len())?;
    Ok(positions.iter().map(|at| items[at].clone()).collect())
}

fn position(key: &Value, length: usize) -> Result<usize> {
    let index = key.whole()?;
    match usize::try_from(from_start(index, length as i64)) {
        Ok(at) if at < length => Ok(at),
        _ => fail(format!("index {index} is out of range for length {length}")),
    }
}

/// A single index as a slice of one.
fn as_slice(key: &Value, length: usize) -> Result<Slice> {
    match key {
        Value::Slice(slice) => Ok(**slice),
        key => position(key, length).map(|at| [Some(at as i64), Some(at as i64 + 1), None]),
    }
}

pub fn index(value: &Value, key: &Value) -> Result<Value> {
    match (value, key) {
        (Value::List(items), Value::Slice(slice)) => sliced(items, **slice).map(Value::List),
        (Value::Tuple(items), Value::Slice(slice)) => sliced(items, **slice).map(Value::Tuple),
        (Value::List(items) | Value::Tuple(items), key) => {
            Ok(items[position(key, items.len())?].clone())
        }
        (Value::Str(text), key) => {
            let chars: Vec<char> = text.chars().collect();
            sliced(&chars, as_slice(key, chars.len())?).map(Value::Str)
        }
        (Value::Dict(pairs), key) => {
            let key = key.to_string();
            if let Some(value) = pairs.get(key.as_str()) {
                return Ok(value.clone());
            }
            let help = suggestion(&key, pairs.keys().map(|key| key.as_str()));
            fail(format!("there is no key `{key}`{help}"))
        }
        (Value::Array(array), key) => array.index(key),
        _ => fail(format!("{} cannot be indexed", value.type_name())),
    }
}

impl Array {
    pub(super) fn slice_rows(&self, slice: Slice) -> Result<Self> {
        let rows = Positions::new(slice, self.rows)?;
        let mut sliced = if rows.step == 1 {
            let starts = self.starts.iter().map(|start| start + rows.first as usize);
            Self {
                starts: starts.collect(),
                rows: rows.count,
                ..self.clone()
            }
        } else {
            let values = self
                .all_series()
                .flat_map(|series| rows.iter().map(|row| series[row]));
            self.with_values(values.collect(), rows.count)
        };
        sliced.clock = self.clock.map(|clock| Clock {
            start: clock.start + rows.first as f64 * clock.step,
            step: clock.step * rows.step as f64,
            ..clock
        });
        sliced.origin = self.origin.clone();
        if let Some((_, slices)) = &mut sliced.origin {
            slices.push(slice);
        }
        Ok(sliced)
    }

    fn index(&self, key: &Value) -> Result<Value> {
        let is_vector = self.form == Form::Vector;
        match key {
            Value::Array(mask)
                if is_vector && mask.element == Element::Bool && mask.shape() == self.shape() =>
            {
                let kept: Vec<usize> = (0..mask.width())
                    .filter(|&at| mask.series(at)[0] != 0.0)
                    .collect();
                Ok(self.select_series(&kept).into())
            }
            Value::Tuple(keys) if !is_vector && let [row, column] = &keys[..] => {
                self.index_axes(Some(row), Some(column))
            }
            Value::Tuple(_) => fail("too many indices"),
            _ if is_vector => self.index_axes(None, Some(key)),
            _ => self.index_axes(Some(key), None),
        }
    }

    fn index_axes(&self, row: Option<&Value>, column: Option<&Value>) -> Result<Value> {
        let mut result = match row {
            Some(row) => self.slice_rows(as_slice(row, self.rows)?)?,
            None => self.clone(),
        };
        if let Some(column) = column {
            let columns = Positions::new(as_slice(column, self.width())?, self.width())?;
            result = result.select_series(&Vec::from_iter(columns.iter()));
        }
        // Data keeps both axes. A plain array loses each that has a single index.
        let is_single =
            |key: Option<&Value>| key.is_some_and(|key| !matches!(key, Value::Slice(_)));
        let has_one_row = is_single(row) || self.form == Form::Vector;
        match (self.form, has_one_row, is_single(column)) {
            (Form::Data, ..) | (_, false, false) => Ok(result.into()),
            (_, true, true) => result.item(),
            _ => Ok(result.to_vector().into()),
        }
    }
}
