//! Arithmetic and comparison, on numbers, quantities and arrays alike.

use std::cmp::Ordering;
use std::sync::Arc;

use super::syntax::{Binary, Comparison, Unary};
use super::units::Conversion;
use super::{Array, Element, Env, Error, Form, Number, Result, Unit, Value, fail, format};

/// An operand, as far as units go. Zero fits any unit.
#[derive(Clone, Copy)]
pub struct Side {
    pub unit: Option<Unit>,
    pub is_zero: bool,
}

/// What to do to each operand first, and the unit of the result.
pub struct Plan(pub [Conversion; 2], pub Option<Unit>);

const AS_IS: [Conversion; 2] = [Conversion::NONE; 2];

fn mismatch(verb: &str, left: Unit, right: Unit) -> Error {
    let help = if left.is_dimensionless() || right.is_dimensionless() {
        format!(
            "give the number a unit, as in quantity('1 {}')",
            if left.is_dimensionless() { right } else { left }.show(true)
        )
    } else {
        "convert one side, for example by multiplying or dividing by `job.duration`".to_owned()
    };
    Error::new(format!(
        "cannot {verb} {} with {}\nhelp: {help}",
        left.describe(),
        right.describe()
    ))
}

/// pint's rules. `power` is the right operand's value, if it is one number.
pub fn plan(op: Binary, left: Side, right: Side, power: Option<f64>) -> Result<Plan> {
    if left.unit.is_none() && right.unit.is_none() {
        return Ok(Plan(AS_IS, None));
    }
    let (a, b, plain) = (
        left.unit.unwrap_or_default(),
        right.unit.unwrap_or_default(),
        Unit::DIMENSIONLESS,
    );
    Ok(match (op, power) {
        (Binary::Multiply, _) => Plan(AS_IS, Some(a.times(b)?)),
        (Binary::Divide, _) => Plan(AS_IS, Some(a.times(b.inverse())?)),
        (Binary::Power, Some(power)) => Plan(
            [Conversion::NONE, b.to(plain)?],
            left.unit
                .map(|unit| unit.power(b.to_base().apply(power)))
                .transpose()?,
        ),
        (Binary::Power, None) => Plan([a.to(plain)?, b.to(plain)?], Some(plain)),
        (Binary::Add | Binary::Subtract, _) if right.unit.is_none() && right.is_zero => {
            Plan(AS_IS, Some(a))
        }
        (Binary::Add | Binary::Subtract, _) if left.unit.is_none() && left.is_zero => {
            Plan(AS_IS, Some(b))
        }
        _ if !a.is_like(b) => return Err(mismatch("combine", a, b)),
        _ => {
            let common = if right.unit.is_none() && op != Binary::Modulo {
                plain
            } else {
                a
            };
            Plan(
                [a.to(common)?, b.to(common)?],
                Some(if op == Binary::FloorDivide {
                    plain
                } else {
                    common
                }),
            )
        }
    })
}

pub enum Comparable {
    Yes([Conversion; 2]),
    /// A time against a plain number, which is read as seconds.
    AsSeconds([Conversion; 2]),
    No(Error),
}

pub fn comparable(left: Side, right: Side) -> Comparable {
    let (a, b) = (
        left.unit.unwrap_or_default(),
        right.unit.unwrap_or_default(),
    );
    let one_is_plain =
        |time: Unit, other: Unit| time.is_like(Unit::SECOND) && other == Unit::DIMENSIONLESS;
    if a == b {
        Comparable::Yes(AS_IS)
    } else if a.is_like(b) {
        Comparable::Yes([a.to_base(), b.to_base()])
    } else if (left.is_zero && a == Unit::DIMENSIONLESS)
        || (right.is_zero && b == Unit::DIMENSIONLESS)
    {
        Comparable::Yes(AS_IS)
    } else if one_is_plain(a, b) || one_is_plain(b, a) {
        Comparable::AsSeconds([a.to_base(), b.to_base()])
    } else {
        Comparable::No(mismatch("compare", a, b))
    }
}

fn side(value: &Value) -> Side {
    match (value, value.scalar()) {
        (Value::Array(array), _) => Side {
            unit: array
                .unit
                .or((array.form == Form::Data).then_some(Unit::DIMENSIONLESS)),
            is_zero: false,
        },
        (_, scalar) => Side {
            unit: scalar.and_then(|(_, unit)| unit),
            is_zero: scalar.is_some_and(|(number, _)| number.float() == 0.0),
        },
    }
}

fn as_array(value: &Value) -> Option<Arc<Array>> {
    let (number, element) = match (value, value.scalar()) {
        (Value::Array(array), _) => return Some(Arc::clone(array)),
        (Value::Bool(truth), _) => (f64::from(*truth), Element::Bool),
        (_, Some((Number::Int(number), _))) => (number as f64, Element::Int),
        (_, scalar) => (scalar?.0.float(), Element::Float),
    };
    Some(Arc::new(Array {
        element,
        ..Array::vector(vec![number])
    }))
}

fn modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        rest + b
    } else {
        rest
    }
}

fn on_floats(op: Binary, a: f64, b: f64) -> f64 {
    match op {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::FloorDivide if b == 0.0 => a / b,
        Binary::FloorDivide => ((a - modulo(a, b)) / b).round(),
        Binary::Modulo => modulo(a, b),
        Binary::Power => a.powf(b),
        Binary::And => (a as i64 & b as i64) as f64,
        Binary::Or => (a as i64 | b as i64) as f64,
        Binary::Xor => (a as i64 ^ b as i64) as f64,
    }
}

fn on_integers(op: Binary, a: i64, b: i64) -> Option<i64> {
    let floored = || {
        a.checked_div(b)
            .map(|quotient| quotient - i64::from(a % b != 0 && (a < 0) != (b < 0)))
    };
    match op {
        Binary::Add => a.checked_add(b),
        Binary::Subtract => a.checked_sub(b),
        Binary::Multiply => a.checked_mul(b),
        Binary::Divide => None,
        Binary::FloorDivide => floored(),
        Binary::Modulo => a.checked_sub(floored()?.checked_mul(b)?),
        Binary::Power => a.checked_pow(b.try_into().ok()?),
        Binary::And => Some(a & b),
        Binary::Or => Some(a | b),
        Binary::Xor => Some(a ^ b),
    }
}

pub fn holds(comparison: Comparison, order: Option<Ordering>) -> bool {
    match comparison {
        Comparison::Less => order == Some(Ordering::Less),
        Comparison::LessOrEqual => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order == Some(Ordering::Greater),
        Comparison::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        Comparison::Equal => order == Some(Ordering::Equal),
        _ => order != Some(Ordering::Equal),
    }
}

fn unsupported<T>(what: &str, left: &Value, right: &Value) -> Result<T> {
    fail(format!(
        "cannot {what} {} and {}",
        left.type_name(),
        right.type_name()
    ))
}

impl Env<'_> {
    pub(super) fn unary(&mut self, op: Unary, value: &Value) -> Result<Value> {
        match (op, value) {
            (Unary::Not, _) => Ok((!value.truth()?).into()),
            (Unary::Minus, _) if value.scalar().is_some() || matches!(value, Value::Array(_)) => {
                self.binary(Binary::Multiply, value, &Value::Int(-1))
            }
            (Unary::Plus, _) if value.scalar().is_some() || matches!(value, Value::Array(_)) => {
                self.binary(Binary::Multiply, value, &Value::Int(1))
            }
            (Unary::Invert, Value::Array(array)) if array.element == Element::Bool => {
                self.binary(Binary::Xor, value, &true.into())
            }
            (Unary::Invert, _) if let Some((Number::Int(number), None)) = value.scalar() => {
                Ok(Value::Int(!number))
            }
            _ => fail(format!(
                "this operator cannot be applied to {}",
                value.type_name()
            )),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, left: &Value, right: &Value) -> Result<Value> {
        let is_bitwise = matches!(op, Binary::And | Binary::Or | Binary::Xor);
        let is_discrete = |value: &Value| match value {
            Value::Array(array) => array.element != Element::Float && array.unit.is_none(),
            other => matches!(other, Value::Bool(_) | Value::Int(_)),
        };
        if is_bitwise && !(is_discrete(left) && is_discrete(right)) {
            return fail(
                "`&`, `|` and `^` need truth values\nhelp: they bind tighter than comparisons, so write `(a > 1) & (b > 2)`",
            );
        }
        let power = || right.scalar().map(|(number, _)| number.float());
        if let (Some((a, _)), Some((b, _))) = (left.scalar(), right.scalar()) {
            let Plan([to_a, to_b], unit) = plan(op, side(left), side(right), power())?;
            let divides = matches!(op, Binary::Divide | Binary::FloorDivide | Binary::Modulo)
                && b.float() == 0.0;
            if divides || (op == Binary::Power && a.float() == 0.0 && b.float() < 0.0) {
                return fail("division by zero");
            }
            return Ok(match (a, b) {
                (Number::Int(a), Number::Int(b))
                    if [to_a, to_b] == AS_IS
                        && let Some(result) = on_integers(op, a, b) =>
                {
                    match (left, right) {
                        (Value::Bool(_), Value::Bool(_)) if is_bitwise => Value::Bool(result != 0),
                        _ => Value::number(Number::Int(result), unit),
                    }
                }
                _ => Value::number(
                    Number::Float(on_floats(op, to_a.apply(a.float()), to_b.apply(b.float()))),
                    unit,
                ),
            });
        }
        let Some((a, b)) = as_array(left).zip(as_array(right)) else {
            return self.on_sequences(op, left, right);
        };
        let Plan([to_a, to_b], unit) = if is_bitwise {
            Plan(AS_IS, None)
        } else {
            plan(op, side(left), side(right), power())?
        };
        let (both, rows, width) = Array::broadcast(&a, &b)?;
        self.spend_on_array(rows.saturating_mul(width))?;
        // The common operators get loops of their own, which vectorise.
        let result = match op {
            Binary::Multiply => Array::zip(&both, rows, width, |a, b| a * b),
            Binary::Divide => Array::zip(&both, rows, width, |a, b| a / b),
            _ => Array::zip(&both, rows, width, |a, b| {
                on_floats(op, to_a.apply(a), to_b.apply(b))
            }),
        };
        let element = match (a.element, b.element) {
            (Element::Bool, Element::Bool) if is_bitwise => {
                return Ok(Array {
                    element: Element::Bool,
                    ..result
                }
                .into());
            }
            (Element::Float, _) | (_, Element::Float) => Element::Float,
            _ if op == Binary::Divide || [to_a, to_b] != AS_IS => Element::Float,
            _ => Element::Int,
        };
        Ok(Array {
            element,
            unit,
            ..result
        }
        .numeric()
        .into())
    }

    fn on_sequences(&mut self, op: Binary, left: &Value, right: &Value) -> Result<Value> {
        let times = |count: &i64| (*count).max(0) as usize;
        Ok(match (op, left, right) {
            (Binary::Modulo, Value::Str(pattern), _) => {
                let values = if let Value::Tuple(values) = right {
                    values
                } else {
                    std::slice::from_ref(right)
                };
                self.string(format::printf(pattern, values)?)?
            }
            (Binary::Add, Value::Str(a), Value::Str(b)) => self.string(format!("{a}{b}"))?,
            (Binary::Add, Value::List(a), Value::List(b)) => self.list([&a[..], b].concat())?,
            (Binary::Add, Value::Tuple(a), Value::Tuple(b)) => {
                self.spend_on_items(a.len() + b.len())?;
                Value::Tuple([&a[..], b].concat().into())
            }
            (Binary::Multiply, Value::Str(text), Value::Int(count))
            | (Binary::Multiply, Value::Int(count), Value::Str(text)) => {
                self.spend_bytes(text.len().saturating_mul(times(count)))?;
                Value::Str(text.as_str().repeat(times(count)).into())
            }
            (Binary::Multiply, Value::List(items), Value::Int(count))
            | (Binary::Multiply, Value::Int(count), Value::List(items)) => {
                let length = items.len().saturating_mul(times(count));
                self.spend_on_items(length)?;
                self.list(items.iter().cycle().take(length).cloned().collect())?
            }
            _ => return unsupported("do arithmetic on", left, right),
        })
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        let asks_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        match comparison {
            Comparison::In | Comparison::NotIn => {
                return Ok((self.contains(right, left)? == (comparison == Comparison::In)).into());
            }
            Comparison::Is | Comparison::IsNot => {
                let same = left.type_name() == right.type_name()
                    && !matches!(left, Value::Array(_))
                    && self.equal(left, right)?;
                return Ok((same == (comparison == Comparison::Is)).into());
            }
            _ => {}
        }
        let is_numeric =
            |value: &Value| matches!(value, Value::Array(_)) || value.scalar().is_some();
        if !is_numeric(left) || !is_numeric(right) {
            return Ok(holds(comparison, self.order(left, right, asks_equality)?).into());
        }
        let [to_a, to_b] = match comparable(side(left), side(right)) {
            Comparable::Yes(conversions) => conversions,
            Comparable::AsSeconds(conversions) => {
                self.read_number_as_seconds = true;
                conversions
            }
            Comparable::No(_) if asks_equality => [Conversion(f64::NAN, 0.0); 2],
            Comparable::No(error) => return Err(error),
        };
        let test = |a: f64, b: f64| holds(comparison, to_a.apply(a).partial_cmp(&to_b.apply(b)));
        if let (Some((a, _)), Some((b, _))) = (left.scalar(), right.scalar()) {
            return Ok(test(a.float(), b.float()).into());
        }
        let Some((a, b)) = as_array(left).zip(as_array(right)) else {
            return unsupported("compare", left, right);
        };
        let (both, rows, width) = Array::broadcast(&a, &b)?;
        self.spend_on_array(rows.saturating_mul(width))?;
        Ok(Array {
            element: Element::Bool,
            ..Array::zip(&both, rows, width, |a, b| test(a, b).into())
        }
        .into())
    }

    /// The order of two values that are not both numbers. Unlike types are unequal, and have no order.
    fn order(
        &mut self,
        left: &Value,
        right: &Value,
        asks_equality: bool,
    ) -> Result<Option<Ordering>> {
        match (left, right) {
            (Value::Str(a), Value::Str(b)) => {
                self.spend_steps(a.len() / 64).map(|()| Some(a.cmp(b)))
            }
            (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !self.equal(a, b)? {
                        return Ok(Some(if !asks_equality && self.less(a, b)? {
                            Ordering::Less
                        } else {
                            Ordering::Greater
                        }));
                    }
                }
                Ok(Some(a.len().cmp(&b.len())))
            }
            (Value::None, Value::None) | (Value::Undefined, Value::Undefined) if asks_equality => {
                Ok(Some(Ordering::Equal))
            }
            (Value::Dict(_), Value::Dict(_)) if asks_equality => {
                Ok(Some(left.to_string().cmp(&right.to_string())))
            }
            _ if asks_equality => Ok(None),
            _ => unsupported("compare", left, right),
        }
    }

    pub(super) fn equal(&mut self, left: &Value, right: &Value) -> Result<bool> {
        self.spend_steps(1)?;
        self.compare(Comparison::Equal, left, right)?.truth()
    }

    pub(super) fn less(&mut self, left: &Value, right: &Value) -> Result<bool> {
        self.spend_steps(1)?;
        self.compare(Comparison::Less, left, right)?.truth()
    }

    pub(super) fn contains(&mut self, all: &Value, one: &Value) -> Result<bool> {
        match all {
            Value::Str(text) => self
                .spend_steps(text.len() / 64)
                .and_then(|()| Ok(text.contains(one.text()?))),
            Value::Dict(pairs) => Ok(pairs.contains_key(one.to_string().as_str())),
            _ => self
                .items(all)?
                .iter()
                .try_fold(false, |found, item| Ok(found || self.equal(one, item)?)),
        }
    }
}
