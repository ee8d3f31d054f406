//! What an operator does with the units of its operands. The checker and both evaluators share these rules.

use super::error::{Error, Result};
use super::syntax::Binary;
use super::units::{Conversion, Spelling};
use super::{Form, Unit, Value};

/// An operand, as far as units go. Zero fits any unit.
#[derive(Clone, Copy)]
pub struct Side {
    pub unit: Option<Unit>,
    pub is_zero: bool,
}

impl Side {
    pub fn in_unit(unit: Option<Unit>) -> Self {
        Self {
            unit,
            is_zero: false,
        }
    }

    pub fn of_scalar(value: &Value) -> Option<Self> {
        let (number, unit) = value.scalar()?;
        Some(Self {
            unit,
            is_zero: number.float() == 0.0,
        })
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Array(array) if array.form == Form::Data => {
                Self::in_unit(Some(array.unit.unwrap_or_default()))
            }
            Value::Array(array) => Self::in_unit(array.unit),
            _ => Self::of_scalar(value).unwrap_or(Self::in_unit(None)),
        }
    }
}

/// What to do to each operand first, and the unit of the result.
pub struct Plan {
    pub conversions: [Conversion; 2],
    pub unit: Option<Unit>,
}

impl Plan {
    pub const WITHOUT_UNITS: Self = Self {
        conversions: AS_IS,
        unit: None,
    };

    fn as_is(unit: Unit) -> Self {
        Self {
            conversions: AS_IS,
            unit: Some(unit),
        }
    }
}

pub const AS_IS: [Conversion; 2] = [Conversion::NONE; 2];

fn mismatch(verb: &str, left: Unit, right: Unit) -> Error {
    let help = if left.is_dimensionless() || right.is_dimensionless() {
        let unit = if left.is_dimensionless() { right } else { left };
        format!(
            "give the number a unit, as in quantity('1 {}')",
            unit.show(Spelling::Symbol)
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
    const PLAIN: Unit = Unit::DIMENSIONLESS;
    if left.unit.is_none() && right.unit.is_none() {
        return Ok(Plan::WITHOUT_UNITS);
    }
    let a = left.unit.unwrap_or_default();
    let b = right.unit.unwrap_or_default();
    Ok(match (op, power) {
        (Binary::Multiply, _) => Plan::as_is(a.times(b)?),
        (Binary::Divide, _) => Plan::as_is(a.times(b.inverse())?),
        (Binary::Power, Some(power)) => {
            let power = b.to_base().apply(power);
            Plan {
                conversions: [Conversion::NONE, b.to(PLAIN)?],
                unit: left.unit.map(|unit| unit.power(power)).transpose()?,
            }
        }
        (Binary::Power, None) => Plan {
            conversions: [a.to(PLAIN)?, b.to(PLAIN)?],
            unit: Some(PLAIN),
        },
        (Binary::Add | Binary::Subtract, _) if right.unit.is_none() && right.is_zero => {
            Plan::as_is(a)
        }
        (Binary::Add | Binary::Subtract, _) if left.unit.is_none() && left.is_zero => {
            Plan::as_is(b)
        }
        _ if !a.is_like(b) => return Err(mismatch("combine", a, b)),
        _ => {
            let keeps_left_unit = right.unit.is_some() || op == Binary::Modulo;
            let common = if keeps_left_unit { a } else { PLAIN };
            let unit = if op == Binary::FloorDivide {
                PLAIN
            } else {
                common
            };
            Plan {
                conversions: [a.to(common)?, b.to(common)?],
                unit: Some(unit),
            }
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
    let a = left.unit.unwrap_or_default();
    let b = right.unit.unwrap_or_default();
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
