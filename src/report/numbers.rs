//! Numbers for people: three significant digits, no exponents, and never 0 for unknown.

use crate::config::Site;
use crate::stages::judge::Saving;
use crate::text;

pub const UNKNOWN: &str = "n/a";

/// What a number measures. Amounts are held in kWh, kg and hours, and shares from 0 to 1.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Text,
    Count,
    Energy,
    Mass,
    Hours,
    /// Not summed, like the next two.
    Percent,
    Rate,
    /// Shown as it was given.
    Exact,
    Amount,
}

pub struct Scale {
    /// What a value is multiplied by.
    pub factor: f64,
    pub name: &'static str,
}

/// A number and its unit, for where the two are set apart.
pub struct Parts {
    pub value: String,
    pub unit: &'static str,
}

/// The separators are a setting, and never come from cron's locale.
#[derive(Clone)]
pub struct Numbers {
    pub thousands: String,
    pub decimal: String,
}

impl Default for Numbers {
    fn default() -> Self {
        Self {
            thousands: ",".into(),
            decimal: ".".into(),
        }
    }
}

impl Unit {
    /// The unit that suits values up to `largest`.
    pub fn scale(self, largest: f64) -> Scale {
        let scale = |factor, name| Scale { factor, name };
        match (self, largest.abs()) {
            (Self::Energy, 1e7..) => scale(1e-6, "GWh"),
            (Self::Energy, 1e4..) => scale(1e-3, "MWh"),
            (Self::Energy, 1e-12..0.1) => scale(1e3, "Wh"),
            (Self::Energy, _) => scale(1.0, "kWh"),
            (Self::Mass, 1e4..) => scale(1e-3, "t CO2e"),
            (Self::Mass, 1e-12..0.1) => scale(1e3, "g CO2e"),
            (Self::Mass, _) => scale(1.0, "kg CO2e"),
            (Self::Percent, _) => scale(100.0, "%"),
            _ => scale(1.0, ""),
        }
    }

    pub fn adds_up(self) -> bool {
        matches!(
            self,
            Self::Count | Self::Energy | Self::Mass | Self::Hours | Self::Amount
        )
    }
}

impl Numbers {
    pub fn of(site: &Site) -> Self {
        let settings = &site.settings.report;
        Self {
            thousands: settings.thousands_separator.clone(),
            decimal: settings.decimal_separator.clone(),
        }
    }

    fn localised(&self, plain: &str) -> String {
        let part = |c| match c {
            ',' => self.thousands.clone(),
            '.' => self.decimal.clone(),
            other => other.to_string(),
        };
        text::grouped(plain).chars().map(part).collect()
    }

    pub fn plain(&self, value: impl Into<Option<f64>>) -> String {
        let Some(value) = value.into().filter(|value| value.is_finite()) else {
            return UNKNOWN.into();
        };
        if value.abs() < 5e-7 {
            return "0".into();
        }
        let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
        let decimals = (2.0 - rounded.abs().log10().floor()).clamp(0.0, 6.0) as usize;
        self.localised(&format!("{rounded:.decimals$}"))
    }

    pub fn count(&self, value: impl Into<Option<f64>>) -> String {
        value.into().map_or(UNKNOWN.into(), |value| {
            self.localised(&format!("{:.0}", value + 0.0))
        })
    }

    /// Without the zeros at its end, and the noise of a mean. No digit before the point is rounded away.
    pub fn exact(&self, value: f64) -> String {
        if value.abs() >= 1e6 {
            return self.localised(&value.round().to_string());
        }

        self.localised(
            &format!("{value:.6e}")
                .parse::<f64>()
                .unwrap_or(value)
                .to_string(),
        )
    }

    /// A value in a column whose unit has been chosen.
    pub fn scaled(&self, value: Option<f64>, unit: Unit, factor: f64) -> String {
        match (unit, value.map(|value| value * factor)) {
            (Unit::Count, value) => self.count(value),
            (Unit::Exact, Some(value)) => self.exact(value),
            (Unit::Percent, Some(value)) => {
                self.localised(&format!("{:.1}", (value * 10.0).round() / 10.0 + 0.0))
            }
            (_, value) => self.plain(value),
        }
    }

    pub fn parts(&self, value: impl Into<Option<f64>>, unit: Unit) -> Parts {
        let value = value.into();
        let Scale { factor, name } = unit.scale(value.unwrap_or(0.0));
        Parts {
            value: self.scaled(value, unit, factor),
            unit: if value.is_some() { name } else { "" },
        }
    }

    pub fn with_unit(&self, value: impl Into<Option<f64>>, unit: Unit) -> String {
        let Parts { value, unit } = self.parts(value, unit);
        format!("{value} {unit}").trim_end().to_owned()
    }

    /// As in "1.20 to 1.45 MWh", in the unit that suits `value`.
    pub fn range(&self, value: f64, low: f64, high: f64, unit: Unit) -> String {
        let Scale { factor, name } = unit.scale(value);
        let [low, high] = [low, high].map(|end| self.scaled(Some(end), unit, factor));
        format!("{low} to {high} {name}").trim_end().to_owned()
    }

    pub fn energy(&self, kwh: impl Into<Option<f64>>) -> String {
        self.with_unit(kwh, Unit::Energy)
    }

    pub fn mass(&self, kg: impl Into<Option<f64>>) -> String {
        self.with_unit(kg, Unit::Mass)
    }

    pub fn percent(&self, share: impl Into<Option<f64>>) -> String {
        self.with_unit(share, Unit::Percent)
    }

    /// As in "120 GPU-hours". Memory is named only where nothing else is freed.
    pub fn resources(&self, saving: Saving) -> String {
        let amounts = [
            (saving.gpu_hours, "GPU-hours"),
            (saving.cpu_hours, "CPU-hours"),
        ];
        let named: Vec<String> = amounts
            .into_iter()
            .filter(|&(hours, _)| hours > 0.0)
            .map(|(hours, unit)| format!("{} {unit}", self.plain(hours)))
            .collect();
        if named.is_empty() {
            return format!("{} GiB-hours of memory", self.plain(saving.gib_hours));
        }
        named.join(" and ")
    }

    /// As in "40 s", "12 min" and "3.5 h".
    pub fn duration(&self, seconds: f64) -> String {
        match seconds {
            ..120.0 => format!("{seconds:.0} s"),
            ..7200.0 => format!("{:.0} min", seconds / 60.0),
            _ => format!("{} h", self.localised(&format!("{:.1}", seconds / 3600.0))),
        }
    }
}

pub fn share(part: impl Into<Option<f64>>, whole: impl Into<Option<f64>>) -> Option<f64> {
    Some(part.into()? / whole.into().filter(|&whole| whole > 0.0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits_and_no_exponent() {
        let german = Numbers {
            thousands: ".".into(),
            decimal: ",".into(),
        };
        for (value, plain, localised) in [
            (12345.0, "12,300", "12.300"),
            (0.000839, "0.000839", "0,000839"),
            (9.996, "10.0", "10,0"),
            (-1.5, "-1.50", "-1,50"),
        ] {
            assert_eq!(
                (Numbers::default().plain(value), german.plain(value)),
                (plain.into(), localised.into())
            );
        }
        assert_eq!(Numbers::default().energy(None), "n/a");
    }
}
