//! Units, combined and printed as pint does: a product of named units that is not reduced until it must be.
//!
//! Unlike in pint, information is a dimension, so that bytes never compare silently with a plain number.

use std::fmt;

use super::Number;
use super::error::{Error, Result, fail};
use super::number::number_length;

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
const KILO: u8 = 1;
const MICRO: u8 = 13;
const MOST_BRACKETS: usize = 8;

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
pub struct Conversion {
    factor: f64,
    offset: f64,
}

impl Conversion {
    pub const NONE: Self = Self {
        factor: 1.0,
        offset: 0.0,
    };
    /// Gives a value that is equal to nothing.
    pub const IMPOSSIBLE: Self = Self {
        factor: f64::NAN,
        offset: 0.0,
    };

    pub fn apply(self, value: f64) -> f64 {
        value * self.factor + self.offset
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// As in `kilowatt`.
    Name,
    /// As in `kW`.
    Symbol,
}

impl Part {
    fn dimension(self) -> Dimension {
        BASES[self.base as usize].2
    }

    fn name(self, spelling: Spelling) -> String {
        let (long_prefix, symbol_prefix, _) = PREFIXES[self.prefix as usize];
        let (names, ..) = BASES[self.base as usize];
        let mut names = names.split(' ');
        match spelling {
            Spelling::Name => format!("{long_prefix}{}", names.next().unwrap_or_default()),
            Spelling::Symbol => format!("{symbol_prefix}{}", names.nth(1).unwrap_or_default()),
        }
    }

    /// With the size of its exponent, as in `second ** 2`.
    fn term(self, spelling: Spelling) -> String {
        let name = self.name(spelling);
        if self.exponent.abs() == ONE {
            return name;
        }
        let exponent = f64::from(self.exponent.abs()) / f64::from(ONE);
        format!("{name} ** {}", (exponent * 1e6).round() / 1e6)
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
        if text.trim().is_empty() {
            return Ok(Self::DIMENSIONLESS);
        }
        let quantity = Quantity::parse(text)?;
        if quantity.number.float() != 1.0 {
            return fail(format!("`{text}` is not a unit"));
        }
        Ok(quantity.unit)
    }

    fn named(word: &str) -> Result<Self> {
        if word == "dimensionless" {
            return Ok(Self::DIMENSIONLESS);
        }
        let singular = word.strip_suffix('s').filter(|rest| rest.len() > 1);
        if let Some(unit) = Self::with_prefix(word).or_else(|| Self::with_prefix(singular?)) {
            return Ok(unit);
        }
        let names = BASES.iter().flat_map(|(names, ..)| names.split(' '));
        let common = ["GB", "MB", "GiB", "Gbit", "GHz", "MHz", "kWh", "GF"];
        let help = crate::text::suggestion(word, names.chain(common));
        fail(format!("unknown unit `{word}`{help}"))
    }

    fn with_prefix(word: &str) -> Option<Self> {
        let spellings = PREFIXES
            .iter()
            .zip(0..)
            .flat_map(|((long, symbol, _), prefix)| [(*symbol, prefix), (*long, prefix)]);
        spellings
            .chain([("K", KILO), ("u", MICRO)])
            .find_map(|(spelling, prefix)| {
                let name = word.strip_prefix(spelling)?;
                let base = BASES
                    .iter()
                    .position(|(names, ..)| names.split(' ').any(|known| known == name))?;
                Some(Self::single(base as u8, prefix))
            })
    }

    fn of_part(part: Part) -> Self {
        let mut unit = Self::DIMENSIONLESS;
        unit.0[0] = part;
        unit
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
        let is_celsius = self == Self::single(CELSIUS, 0);
        Conversion {
            factor: self.size(),
            offset: if is_celsius { 273.15 } else { 0.0 },
        }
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
        let from = self.to_base();
        let to = other.to_base();
        Ok(Conversion {
            factor: from.factor / to.factor,
            offset: (from.offset - to.offset) / to.factor,
        })
    }

    pub(super) fn times(mut self, other: Self) -> Result<Self> {
        let too_many =
            || Error::new("this unit has too many parts; convert with `.to()` on the way");
        for part in other.parts() {
            let is_same_or_unused = |slot: &&mut Part| {
                slot.exponent == 0 || (slot.base == part.base && slot.prefix == part.prefix)
            };
            let slot = self
                .0
                .iter_mut()
                .find(is_same_or_unused)
                .ok_or_else(too_many)?;
            *slot = match slot.exponent + part.exponent {
                0 => Self::EMPTY,
                exponent if exponent.abs() <= 32 * ONE => Part { exponent, ..part },
                _ => return Err(too_many()),
            };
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
            let exponent = exponent.round() as i16;
            product.times(Self::of_part(Part { exponent, ..part }))
        })
    }

    /// The unit after parts of one dimension have cancelled, as in gigabyte / byte. A percentage stays one.
    pub(super) fn cancelled(self) -> Self {
        let mut kept = Self::DIMENSIONLESS;
        for part in self.parts() {
            let has_dimension = part.dimension() != NONE;
            if has_dimension && self.is_dimensionless() {
                continue;
            }
            let is_alike = |other: &Part| has_dimension && other.dimension() == part.dimension();
            let first_alike = self.parts().find(is_alike).unwrap_or(part);
            let renamed = Part {
                exponent: part.exponent,
                ..first_alike
            };
            kept = kept.times(Self::of_part(renamed)).unwrap_or(self);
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

    pub(super) fn show(self, spelling: Spelling) -> String {
        let mut parts: Vec<Part> = self.parts().collect();
        parts.sort_by_key(|part| part.name(Spelling::Name));
        let mut above = Vec::new();
        let mut below = String::new();
        for part in parts {
            if part.exponent > 0 {
                above.push(part.term(spelling));
            } else {
                below += &format!(" / {}", part.term(spelling));
            }
        }
        match (above.is_empty(), below.is_empty()) {
            (true, true) if spelling == Spelling::Name => "dimensionless".to_owned(),
            (true, false) => format!("1{below}"),
            _ => above.join(" * ") + &below,
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.show(Spelling::Name))
    }
}

/// A number with its unit.
#[derive(Clone, Copy)]
pub struct Quantity {
    pub number: Number,
    pub unit: Unit,
}

impl Quantity {
    pub fn parse(text: &str) -> Result<Self> {
        let mut rest = text.trim();
        let quantity = product(&mut rest, 0)?;
        if !rest.is_empty() {
            return fail(format!(
                "cannot read `{text}` as a quantity, such as `600 s`"
            ));
        }
        Ok(quantity)
    }

    fn times(self, other: Self) -> Result<Self> {
        let number = match (self.number, other.number) {
            (Number::Int(a), Number::Int(b)) if let Some(product) = a.checked_mul(b) => {
                Number::Int(product)
            }
            (a, b) => Number::Float(a.float() * b.float()),
        };
        let unit = self.unit.times(other.unit)?;
        Ok(Self { number, unit })
    }

    fn divided_by(self, other: Self) -> Result<Self> {
        Ok(Self {
            number: Number::Float(self.number.float() / other.number.float()),
            unit: self.unit.times(other.unit.inverse())?,
        })
    }

    fn power(self, power: f64) -> Result<Self> {
        let number = match self.number.float() {
            1.0 => self.number,
            base => Number::Float(base.powf(power)),
        };
        let unit = self.unit.power(power)?;
        Ok(Self { number, unit })
    }
}

fn eat(rest: &mut &str, word: &str) -> bool {
    let Some(after) = rest.strip_prefix(word) else {
        return false;
    };
    *rest = after.trim_start();
    true
}

fn product(rest: &mut &str, depth: usize) -> Result<Quantity> {
    let starts_number = |c: char| c.is_ascii_digit() || c == '-' || c == '+';
    let mut product = factor(rest, depth)?;
    while !rest.is_empty() && !rest.starts_with([')', ',']) {
        if eat(rest, "/") || eat(rest, "per ") {
            product = product.divided_by(factor(rest, depth)?)?;
        } else if eat(rest, "*") || !rest.starts_with(starts_number) {
            product = product.times(factor(rest, depth)?)?;
        } else {
            return fail(
                "two numbers stand side by side in this quantity; write one number and a unit, such as `600 s`",
            );
        }
    }
    Ok(product)
}

fn factor(rest: &mut &str, depth: usize) -> Result<Quantity> {
    let base = atom(rest, depth)?;
    if !eat(rest, "**") && !eat(rest, "^") {
        return Ok(base);
    }
    let Some(power) = number(rest) else {
        return fail("expected a number after `**`");
    };
    base.power(power.float())
}

/// A number, a unit's name, or a product in brackets.
fn atom(rest: &mut &str, depth: usize) -> Result<Quantity> {
    if let Some(number) = number(rest) {
        return Ok(Quantity {
            number,
            unit: Unit::DIMENSIONLESS,
        });
    }
    if depth < MOST_BRACKETS && eat(rest, "(") {
        let inner = product(rest, depth + 1)?;
        if !eat(rest, ")") {
            return fail("a bracket in this quantity is not closed");
        }
        return Ok(inner);
    }
    let ends_name = |c: char| !c.is_alphabetic() && !"_%°".contains(c);
    let (name, after) = rest.split_at(rest.find(ends_name).unwrap_or(rest.len()));
    if name.is_empty() {
        return fail("expected a number and a unit, such as `600 s`");
    }
    *rest = after.trim_start();
    Ok(Quantity {
        number: Number::Int(1),
        unit: Unit::named(name)?,
    })
}

fn number(rest: &mut &str) -> Option<Number> {
    let sign = usize::from(rest.starts_with(['-', '+']));
    let (text, after) = rest.split_at(sign + number_length(&rest[sign..]));
    let number = match text.parse() {
        Ok(whole) => Number::Int(whole),
        Err(_) => Number::Float(text.parse().ok()?),
    };
    *rest = after.trim_start();
    Some(number)
}
