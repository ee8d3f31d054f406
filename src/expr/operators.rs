//! Arithmetic and comparison, on numbers, quantities and arrays alike.

use std::cmp::Ordering;
use std::sync::Arc;

use super::broadcast::Broadcast;
use super::error::{Result, fail};
use super::syntax::{Binary, Comparison, Unary};
use super::unit_rules::{AS_IS, Comparable, Plan, Side, comparable, plan};
use super::units::Conversion;
use super::{Array, Element, Env, Number, Value, format};

/// Of a value that is numeric.
fn as_array(value: &Value) -> Arc<Array> {
    let element = match value {
        Value::Array(array) => return Arc::clone(array),
        Value::Bool(_) => Element::Bool,
        Value::Int(_) | Value::Quantity(Number::Int(_), _) => Element::Int,
        _ => Element::Float,
    };
    let values = value.scalar().map(|(number, _)| number.float());
    Arc::new(Array {
        element,
        ..Array::vector(Vec::from_iter(values))
    })
}

fn is_discrete(value: &Value) -> bool {
    match value {
        Value::Array(array) => array.element != Element::Float && array.unit.is_none(),
        other => matches!(other, Value::Bool(_) | Value::Int(_)),
    }
}

fn on_numbers(op: Binary, a: Number, b: Number, plan: &Plan) -> Result<Value> {
    let divides_by_zero = match op {
        Binary::Divide | Binary::FloorDivide | Binary::Modulo => b.float() == 0.0,
        Binary::Power => a.float() == 0.0 && b.float() < 0.0,
        _ => false,
    };
    if divides_by_zero {
        return fail("division by zero");
    }
    if let (Number::Int(a), Number::Int(b)) = (a, b)
        && plan.conversions == AS_IS
        && let Some(result) = on_integers(op, a, b)
    {
        return Ok(Value::number(Number::Int(result), plan.unit));
    }
    let [to_a, to_b] = plan.conversions;
    let result = on_floats(op, to_a.apply(a.float()), to_b.apply(b.float()));
    Ok(Value::number(Number::Float(result), plan.unit))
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
            (Unary::Minus, _) if value.is_numeric() => {
                self.binary(Binary::Multiply, value, &Value::Int(-1))
            }
            (Unary::Plus, _) if value.is_numeric() => {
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
        if op.is_bitwise() && !(is_discrete(left) && is_discrete(right)) {
            return fail(
                "`&`, `|` and `^` need truth values\nhelp: they bind tighter than comparisons, so write `(a > 1) & (b > 2)`",
            );
        }
        if !left.is_numeric() || !right.is_numeric() {
            return self.on_sequences(op, left, right);
        }
        let power = right.scalar().map(|(number, _)| number.float());
        let plan = if op.is_bitwise() {
            Plan::WITHOUT_UNITS
        } else {
            plan(op, Side::of(left), Side::of(right), power)?
        };
        match (left, right, left.scalar().zip(right.scalar())) {
            (Value::Bool(a), Value::Bool(b), _) if op.is_bitwise() => Ok(Value::Bool(
                on_integers(op, i64::from(*a), i64::from(*b)) != Some(0),
            )),
            (_, _, Some(((a, _), (b, _)))) => on_numbers(op, a, b, &plan),
            _ => self.on_arrays(op, &as_array(left), &as_array(right), &plan),
        }
    }

    fn on_arrays(
        &mut self,
        op: Binary,
        left: &Arc<Array>,
        right: &Arc<Array>,
        plan: &Plan,
    ) -> Result<Value> {
        let operands = Broadcast::new(left, right)?;
        self.spend_on_array(operands.size())?;
        let [to_a, to_b] = plan.conversions;
        // The common operators get loops of their own, which vectorise.
        let mut result = match op {
            Binary::Multiply => operands.combine(|a, b| a * b),
            Binary::Divide => operands.combine(|a, b| a / b),
            _ => operands.combine(|a, b| on_floats(op, to_a.apply(a), to_b.apply(b))),
        };
        result.element = match (left.element, right.element) {
            (Element::Bool, Element::Bool) if op.is_bitwise() => Element::Bool,
            (Element::Float, _) | (_, Element::Float) => Element::Float,
            _ if op == Binary::Divide || plan.conversions != AS_IS => Element::Float,
            _ => Element::Int,
        };
        if result.element == Element::Bool {
            return Ok(result.into());
        }
        result.unit = plan.unit;
        Ok(result.numeric().into())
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
        let holds = match comparison {
            Comparison::In => self.contains(right, left)?,
            Comparison::NotIn => !self.contains(right, left)?,
            Comparison::Is => self.is_identical(left, right)?,
            Comparison::IsNot => !self.is_identical(left, right)?,
            _ if left.is_numeric() && right.is_numeric() => {
                return self.compare_numbers(comparison, left, right);
            }
            _ => holds(comparison, self.order(comparison, left, right)?),
        };
        Ok(Value::Bool(holds))
    }

    fn is_identical(&mut self, left: &Value, right: &Value) -> Result<bool> {
        if left.type_name() != right.type_name() || matches!(left, Value::Array(_)) {
            return Ok(false);
        }
        self.equal(left, right)
    }

    fn compare_numbers(
        &mut self,
        comparison: Comparison,
        left: &Value,
        right: &Value,
    ) -> Result<Value> {
        let [to_a, to_b] = match comparable(Side::of(left), Side::of(right)) {
            Comparable::Yes(conversions) => conversions,
            Comparable::AsSeconds(conversions) => {
                self.read_number_as_seconds = true;
                conversions
            }
            Comparable::No(error) if comparison.needs_order() => return Err(error),
            Comparable::No(_) => [Conversion::IMPOSSIBLE; 2],
        };
        let test = |a: f64, b: f64| holds(comparison, to_a.apply(a).partial_cmp(&to_b.apply(b)));
        if let (Some((a, _)), Some((b, _))) = (left.scalar(), right.scalar()) {
            return Ok(test(a.float(), b.float()).into());
        }
        let operands = Broadcast::new(&as_array(left), &as_array(right))?;
        self.spend_on_array(operands.size())?;
        let mut truths = operands.combine(|a, b| test(a, b).into());
        truths.element = Element::Bool;
        Ok(truths.into())
    }

    /// The order of two values that are not both numbers. Unlike types are unequal, and have no order.
    fn order(
        &mut self,
        comparison: Comparison,
        left: &Value,
        right: &Value,
    ) -> Result<Option<Ordering>> {
        let asks_equality = !comparison.needs_order();
        match (left, right) {
            (Value::Str(a), Value::Str(b)) => {
                self.spend_steps(a.len() / 64)?;
                Ok(Some(a.cmp(b)))
            }
            (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if self.equal(a, b)? {
                        continue;
                    }
                    let is_less = !asks_equality && self.less(a, b)?;
                    return Ok(Some(if is_less {
                        Ordering::Less
                    } else {
                        Ordering::Greater
                    }));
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
            Value::Str(text) => {
                self.spend_steps(text.len() / 64)?;
                Ok(text.contains(one.text()?))
            }
            Value::Dict(pairs) => Ok(pairs.contains_key(one.to_string().as_str())),
            _ => {
                let items = self.items(all)?;
                self.is_among(one, &items)
            }
        }
    }

    pub(super) fn is_among(&mut self, one: &Value, items: &[Value]) -> Result<bool> {
        for item in items {
            if self.equal(one, item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
