//! Units, combined and printed as pint does: a product of named units that is not reduced until it must be.
//!
//! Unlike in pint, information is a dimension, so that bytes never compare silently with a plain number.

use std::fmt;

use super::lexer::number_length;
use super::{Error, Number, Result, Value, fail};

/// Powers of time, information, energy, floating-point operations, temperature and length.
type Dimension = [i16; 6];

const NONE: Dimension = [0; 6];
const TIME: Dimension = [1, 0, 0, 0, 0, 0];
const INFORMATION: Dimension = [0, 1, 0, 0, 0, 0];
const ENERGY: Dimension = [0, 0, 1, 0, 0, 0];
const TEMPERATURE: Dimension = [0, 0, 0, 0, 1, 0];

/// The long name, the symbol and other spellings; the size in base units; the dimension.
const BASES: &[(&str, f64, Dimension)] = &[
    ("second s sec", 1.0, TIME),
    ("byte B Byte", 8.0, INFORMATION),
    ("degree_Celsius °C degC celsius", 1.0, TEMPERATURE),
    ("minute min", 60.0, TIME),
    ("hour h hr", 3600.0, TIME),
    ("day d", 86_400.0, TIME),
    ("week week", 604_800.0, TIME),
    ("year a yr", 31_557_600.0, TIME),
    ("bit bit", 1.0, INFORMATION),
    ("hertz Hz", 1.0, [-1, 0, 0, 0, 0, 0]),
    ("watt W Watt", 1.0, [-1, 0, 1, 0, 0, 0]),
    ("joule J", 1.0, ENERGY),
    ("watt_hour Wh watthour", 3600.0, ENERGY),
    ("flop F Flop FLOP FLOPS", 1.0, [0, 0, 0, 1, 0, 0]),
    ("percent %", 0.01, NONE),
    ("kelvin K", 1.0, TEMPERATURE),
    ("meter m metre", 1.0, [0, 0, 0, 0, 0, 1]),
    ("load load", 1.0, NONE),
    ("IPC IPC ipc", 1.0, NONE),
    ("CPI CPI", 1.0, NONE),
    ("packet packet", 1.0, NONE),
    ("count count", 1.0, NONE),
];
const CELSIUS: u8 = 2;

const PREFIXES: &[(&str, &str, f64)] = &[
    ("", "", 1.0),
    ("kilo", "k", 1e3),
    ("mega", "M", 1e6),
    ("giga", "G", 1e9),
    ("tera", "T", 1e12),
    ("peta", "P", 1e15),
    ("exa", "E", 1e18),
    ("kibi", "Ki", 1024.0),
    ("mebi", "Mi", 1_048_576.0),
    ("gibi", "Gi", 1_073_741_824.0),
    ("tebi", "Ti", 1_099_511_627_776.0),
    ("pebi", "Pi", 1_125_899_906_842_624.0),
    ("milli", "m", 1e-3),
    ("micro", "µ", 1e-6),
    ("nano", "n", 1e-9),
];

/// Exponents are kept in twelfths, so that square and cube roots are exact.
const ONE: i16 = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    base: u8,
    prefix: u8,
    exponent: i16,
}

/// Small and `Copy`, so that arithmetic on quantities never allocates. Parts are sorted, and unused ones come last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unit([Part; 5]);

/// From one unit to another: multiply, then add.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion(pub f64, pub f64);

impl Conversion {
    pub const NONE: Self = Self(1.0, 0.0);

    pub fn apply(self, value: f64) -> f64 {
        value * self.0 + self.1
    }
}

impl Part {
    fn dimension(self) -> Dimension {
        BASES[self.base as usize].2
    }

    fn name(self, short: bool) -> String {
        let (long, symbol, _) = PREFIXES[self.prefix as usize];
        let base = BASES[self.base as usize]
            .0
            .split(' ')
            .nth(usize::from(short))
            .unwrap_or_default();
        format!("{}{base}", if short { symbol } else { long })
    }
}

impl Unit {
    const EMPTY: Part = Part {
        base: 0,
        prefix: 0,
        exponent: 0,
    };
    pub const DIMENSIONLESS: Self = Self([Self::EMPTY; 5]);
    pub const SECOND: Self = Self::single(0, 0);
    pub const BYTE: Self = Self::single(1, 0);

    const fn single(base: u8, prefix: u8) -> Self {
        Self([
            Part {
                base,
                prefix,
                exponent: ONE,
            },
            Self::EMPTY,
            Self::EMPTY,
            Self::EMPTY,
            Self::EMPTY,
        ])
    }

    pub fn parse(text: &str) -> Result<Self> {
        match parse_quantity(if text.trim().is_empty() { "1" } else { text })? {
            Value::Quantity(number, unit) if number.float() == 1.0 => Ok(unit),
            _ => fail(format!("`{text}` is not a unit")),
        }
    }

    fn named(word: &str) -> Result<Self> {
        let base = |name: &str| {
            BASES
                .iter()
                .position(|(names, ..)| names.split(' ').any(|known| known == name))
        };
        let prefixed = |word: &str| {
            let spellings = PREFIXES
                .iter()
                .zip(0..)
                .flat_map(|((long, symbol, _), at)| [(*symbol, at), (*long, at)]);
            spellings
                .chain([("K", 1), ("u", 13)])
                .find_map(|(prefix, at)| {
                    Some(Self::single(base(word.strip_prefix(prefix)?)? as u8, at))
                })
        };
        let singular = word.strip_suffix('s').filter(|rest| rest.len() > 1);
        let known = (word == "dimensionless")
            .then_some(Self::DIMENSIONLESS)
            .or_else(|| prefixed(word))
            .or_else(|| prefixed(singular?));
        known.ok_or_else(|| {
            let names = BASES
                .iter()
                .flat_map(|(names, ..)| names.split(' '))
                .chain(["GB", "MB", "GiB", "Gbit", "GHz", "MHz", "kWh", "GF"]);
            Error::new(format!(
                "unknown unit `{word}`{}",
                crate::text::suggestion(word, names)
            ))
        })
    }

    fn parts(&self) -> impl Iterator<Item = Part> {
        self.0.iter().copied().take_while(|part| part.exponent != 0)
    }

    fn dimension(self) -> Dimension {
        self.parts().fold(NONE, |sum, part| {
            std::array::from_fn(|axis| sum[axis] + part.dimension()[axis] * part.exponent)
        })
    }

    pub fn is_dimensionless(self) -> bool {
        self.is_like(Self::DIMENSIONLESS)
    }

    pub fn is_like(self, other: Self) -> bool {
        self == other || self.dimension() == other.dimension()
    }

    fn size(self) -> f64 {
        let size = |part: Part| BASES[part.base as usize].1 * PREFIXES[part.prefix as usize].2;
        self.parts()
            .map(|part| {
                if part.exponent == ONE {
                    size(part)
                } else {
                    size(part).powf(f64::from(part.exponent) / f64::from(ONE))
                }
            })
            .product()
    }

    pub(super) fn to_base(self) -> Conversion {
        Conversion(
            self.size(),
            if self == Self::single(CELSIUS, 0) {
                273.15
            } else {
                0.0
            },
        )
    }

    pub(super) fn to(self, other: Self) -> Result<Conversion> {
        if self == other {
            return Ok(Conversion::NONE);
        }
        if !self.is_like(other) {
            return fail(format!(
                "cannot convert {} to {}",
                self.describe(),
                other.describe()
            ));
        }
        let (from, to) = (self.to_base(), other.to_base());
        Ok(Conversion(from.0 / to.0, (from.1 - to.1) / to.0))
    }

    pub(super) fn times(mut self, other: Self) -> Result<Self> {
        for part in other.parts() {
            let fits = |own: &&mut Part| {
                own.exponent == 0 || (own.base, own.prefix) == (part.base, part.prefix)
            };
            let own = self
                .0
                .iter_mut()
                .find(fits)
                .filter(|own| (own.exponent + part.exponent).abs() <= 32 * ONE);
            let own = own.ok_or_else(|| {
                Error::new("this unit has too many parts; convert with `.to()` on the way")
            })?;
            *own = Some(Part {
                exponent: own.exponent + part.exponent,
                ..part
            })
            .filter(|part| part.exponent != 0)
            .unwrap_or_default();
            self.0
                .sort_unstable_by_key(|part| (part.exponent == 0, *part));
        }
        Ok(self)
    }

    pub(super) fn inverse(self) -> Self {
        Self(self.0.map(|part| Part {
            exponent: -part.exponent,
            ..part
        }))
    }

    pub(super) fn power(self, power: f64) -> Result<Self> {
        self.parts().try_fold(Self::DIMENSIONLESS, |product, part| {
            let exponent = f64::from(part.exponent) * power;
            if (exponent - exponent.round()).abs() > 1e-9 || !(-400.0..400.0).contains(&exponent) {
                return fail(format!("cannot raise {self} to the power {power}"));
            }
            let mut single = Self::DIMENSIONLESS;
            single.0[0] = Part {
                exponent: exponent.round() as i16,
                ..part
            };
            product.times(single)
        })
    }

    /// The unit after parts of one dimension have cancelled, as in gigabyte / byte. A percentage stays one.
    pub(super) fn cancelled(self) -> Self {
        let mut kept = Self::DIMENSIONLESS;
        for part in self
            .parts()
            .filter(|part| part.dimension() == NONE || !self.is_dimensionless())
        {
            let like = self
                .parts()
                .find(|other| part.dimension() != NONE && other.dimension() == part.dimension())
                .unwrap_or(part);
            let mut single = Self::DIMENSIONLESS;
            single.0[0] = Part {
                exponent: part.exponent,
                ..like
            };
            kept = kept.times(single).unwrap_or(self);
        }
        kept
    }

    /// For error messages, as in "a power (watt)".
    pub(super) fn describe(self) -> String {
        let kinds = [
            ("s", "a time"),
            ("B", "an amount of data"),
            ("B/s", "a data rate"),
            ("W", "a power"),
            ("J", "an energy"),
            ("Hz", "a frequency"),
            ("F/s", "a flop rate"),
        ];
        let kind = kinds
            .into_iter()
            .find(|(unit, _)| Self::parse(unit).is_ok_and(|unit| unit.is_like(self)));
        match kind {
            _ if self.is_dimensionless() => "a plain number".to_owned(),
            Some((_, kind)) => format!("{kind} ({self})"),
            None => self.to_string(),
        }
    }

    pub(super) fn show(self, short: bool) -> String {
        let mut parts: Vec<Part> = self.parts().collect();
        parts.sort_by_key(|part| part.name(false));
        let term = |part: &Part| match part.exponent.abs() {
            ONE => part.name(short),
            exponent => {
                format!(
                    "{} ** {}",
                    part.name(short),
                    (f64::from(exponent) / f64::from(ONE) * 1e6).round() / 1e6
                )
            }
        };
        let above: Vec<String> = parts
            .iter()
            .filter(|part| part.exponent > 0)
            .map(term)
            .collect();
        let below: String = parts
            .iter()
            .filter(|part| part.exponent < 0)
            .map(|part| format!(" / {}", term(part)))
            .collect();
        match (above.is_empty(), below.is_empty()) {
            (true, true) => if short { "" } else { "dimensionless" }.to_owned(),
            (true, false) => format!("1{below}"),
            _ => above.join(" * ") + &below,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show(false))
    }
}

/// A pint expression such as `600 s`, `1.5 GB/s` or `2 * 3 kW h`.
pub fn parse_quantity(text: &str) -> Result<Value> {
    let mut rest = text.trim();
    let (number, unit) = product(&mut rest, 0)?;
    if rest.is_empty() {
        Ok(Value::Quantity(number, unit))
    } else {
        fail(format!(
            "cannot read `{text}` as a quantity, such as `600 s`"
        ))
    }
}

fn eat(rest: &mut &str, word: &str) -> bool {
    rest.strip_prefix(word)
        .map(|after| *rest = after.trim_start())
        .is_some()
}

fn product(rest: &mut &str, depth: usize) -> Result<(Number, Unit)> {
    let (mut number, mut unit) = factor(rest, depth)?;
    while !rest.is_empty() && !rest.starts_with([')', ',']) {
        let divides = eat(rest, "/") || eat(rest, "per ");
        if !divides
            && !eat(rest, "*")
            && rest.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '+')
        {
            return fail(
                "two numbers stand side by side in this quantity; write one number and a unit, such as `600 s`",
            );
        }
        let (other, other_unit) = factor(rest, depth)?;
        number = match (number, other) {
            _ if divides => Number::Float(number.float() / other.float()),
            (Number::Int(a), Number::Int(b)) if let Some(product) = a.checked_mul(b) => {
                Number::Int(product)
            }
            _ => Number::Float(number.float() * other.float()),
        };
        unit = unit.times(if divides {
            other_unit.inverse()
        } else {
            other_unit
        })?;
    }
    Ok((number, unit))
}

fn number(rest: &mut &str) -> Option<Number> {
    let sign = usize::from(rest.starts_with(['-', '+']));
    let (text, after) = rest.split_at(sign + number_length(&rest[sign..]));
    let number = text
        .parse()
        .map(Number::Int)
        .or_else(|_| text.parse().map(Number::Float))
        .ok()?;
    *rest = after.trim_start();
    Some(number)
}

fn factor(rest: &mut &str, depth: usize) -> Result<(Number, Unit)> {
    let (base, unit) = if let Some(number) = number(rest) {
        (number, Unit::DIMENSIONLESS)
    } else if depth < 8 && eat(rest, "(") {
        let inner = product(rest, depth + 1)?;
        if eat(rest, ")") {
            inner
        } else {
            return fail("a bracket in this quantity is not closed");
        }
    } else {
        let length = rest
            .find(|c: char| !c.is_alphabetic() && !"_%°".contains(c))
            .unwrap_or(rest.len());
        let word = &rest[..length];
        if word.is_empty() || !eat(rest, word) {
            return fail("expected a number and a unit, such as `600 s`");
        }
        (Number::Int(1), Unit::named(word)?)
    };
    if !eat(rest, "**") && !eat(rest, "^") {
        return Ok((base, unit));
    }
    let power = number(rest)
        .ok_or_else(|| Error::new("expected a number after `**`"))?
        .float();
    Ok((
        if base.float() == 1.0 {
            base
        } else {
            Number::Float(base.float().powf(power))
        },
        unit.power(power)?,
    ))
}
