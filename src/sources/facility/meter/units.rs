//! What a column's name says of its unit, and of the kind of reading.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::sources::facility::sheet::Sheet;
use crate::stages::account::Gauge;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Energy,
    Power,
    Volume,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub name: &'static str,
    pub quantity: Quantity,
    /// Its size in kWh, kW or litres.
    pub scale: f64,
}

const fn unit(name: &'static str, quantity: Quantity, scale: f64) -> Unit {
    Unit {
        name,
        quantity,
        scale,
    }
}

/// Each unit with its spellings in lower case.
const UNITS: [(Unit, &str); 9] = [
    (unit("Wh", Quantity::Energy, 1e-3), "wh whr watthours"),
    (
        unit("kWh", Quantity::Energy, 1.0),
        "kwh kwhr kwhrs kilowatthours",
    ),
    (unit("MWh", Quantity::Energy, 1e3), "mwh mwhr"),
    (unit("GWh", Quantity::Energy, 1e6), "gwh"),
    (unit("W", Quantity::Power, 1e-3), "w watt watts"),
    (unit("kW", Quantity::Power, 1.0), "kw kilowatt kilowatts"),
    (unit("MW", Quantity::Power, 1e3), "mw"),
    (
        unit("L", Quantity::Volume, 1.0),
        "l litre litres liter liters",
    ),
    (unit("m³", Quantity::Volume, 1e3), "m³ m3 cbm"),
];

/// A column with one of these is about money or emissions, whatever unit they are counted per.
const OTHER_SUBJECTS: [&str; 18] = [
    "price",
    "cost",
    "tariff",
    "charge",
    "preis",
    "kosten",
    "prix",
    "eur",
    "usd",
    "gbp",
    "chf",
    "ct",
    "cent",
    "pence",
    "intensity",
    "g",
    "kg",
    "m2",
];
const INTERVAL_WORDS: [&str; 13] = [
    "consum",
    "consom",
    "usage",
    "used",
    "verbrauch",
    "verbruik",
    "interval",
    "delta",
    "lastgang",
    "hourly",
    "daily",
    "monthly",
    "billed",
];
const REGISTER_WORDS: [&str; 11] = [
    "register",
    "zählerstand",
    "zaehlerstand",
    "zahlerstand",
    "meterstand",
    "cumul",
    "accumul",
    "kumul",
    "counter",
    "totalizer",
    "lifetime",
];

impl FromStr for Unit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::spelled(&text.trim().to_lowercase())
            .ok_or_else(|| format!("`{text}` is not Wh, kWh, MWh, W, kW, MW, L or m³"))
    }
}

impl<'de> Deserialize<'de> for Unit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

impl Serialize for Unit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl Unit {
    fn spelled(word: &str) -> Option<Self> {
        let is_spelled_so =
            |(_, spellings): &&(Self, &str)| spellings.split(' ').any(|spelling| spelling == word);
        UNITS.iter().find(is_spelled_so).map(|(unit, _)| *unit)
    }

    /// The unit that a name ends with, as in `Pwr.kW`, `Value (kW-hr)` or `EnergyKWh`.
    pub fn in_name(name: &str) -> Option<Self> {
        let words = words(name);
        let is_of_other_subject = |word: &String| {
            OTHER_SUBJECTS.contains(&word.as_str()) || word.contains("co2") || word.contains("co₂")
        };
        // "PDU G" names a meter, where "g/kWh" names a rate.
        let could_be_rate = name.contains('/')
            || words
                .iter()
                .any(|word| word == "per" || word.len() > 2 && is_of_other_subject(word));
        if name.contains(['€', '$', '£'])
            || (could_be_rate && words.iter().any(is_of_other_subject))
        {
            return None;
        }
        let joined_on = |word: &str| {
            ["kwh", "mwh", "kw"]
                .into_iter()
                .find(|unit| word.ends_with(unit))
                .and_then(Self::spelled)
        };
        words
            .iter()
            .rev()
            .find_map(|word| Self::spelled(word).or_else(|| joined_on(word)))
    }

    pub fn suits(self, gauge: Gauge) -> bool {
        (self.quantity == Quantity::Volume) == (gauge == Gauge::Water)
    }
}

/// In lower case, with the two words of a unit such as `kW h` joined.
pub fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in name
        .to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        let is_hours = matches!(word, "h" | "hr" | "hrs" | "hour" | "hours");
        match words.last_mut() {
            Some(last)
                if is_hours
                    && let Some(power) =
                        Unit::spelled(last).filter(|unit| unit.quantity == Quantity::Power) =>
            {
                *last = format!("{}h", power.name.to_lowercase());
            }
            _ => words.push(word.to_owned()),
        }
    }
    words
}

/// A name's words without its unit, by which `columns` may name it.
pub fn without_unit(name: &str) -> Vec<String> {
    let mut words = words(name);
    if let Some(at) = words.iter().rposition(|word| Unit::spelled(word).is_some()) {
        words.remove(at);
        words.pop_if(|last| last == "in");
    }
    words
}

/// `None` if the name of a column of energy or water leaves it open.
pub fn kind_in_name(name: &str) -> Option<Kind> {
    let name = name.to_lowercase();
    let has = |all: &[&str]| all.iter().any(|word| name.contains(word));
    let is_sledgers_own = Gauge::ALL
        .iter()
        .any(|gauge| without_unit(gauge.column()) == without_unit(&name) && name.contains('_'));
    if has(&REGISTER_WORDS) {
        Some(Kind::Register)
    } else {
        (has(&INTERVAL_WORDS) || is_sledgers_own).then_some(Kind::Interval)
    }
}

/// Whether any column's name has a unit of a meter.
pub fn has_unit(sheet: &Sheet) -> bool {
    let first_cells = sheet
        .rows
        .first()
        .into_iter()
        .flat_map(|row| (0..sheet.width()).map(|column| row.cell(column)));
    sheet
        .names
        .iter()
        .map(String::as_str)
        .chain(first_cells)
        .any(|name| Unit::in_name(name).is_some())
}

/// What a meter's numbers are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// What was used in a period
    Interval,
    /// All that was used so far
    Register,
    /// The mean power in a period
    Power,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interval => "interval",
            Self::Register => "register",
            Self::Power => "power",
        }
    }
}
