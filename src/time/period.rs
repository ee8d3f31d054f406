//! The whole days that a report or a command is about.

use std::fmt;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::calendar::{Day, Month, Span};

/// The years that a period may lie in. A typo in one digit would otherwise ask for centuries.
const YEARS: std::ops::Range<i16> = 1990..2100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub first: Day,
    /// It is a part of the period.
    pub last: Day,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Month,
    Quarter,
    Year,
    FiscalYear,
    Days,
}

/// The day on which each fiscal year begins.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FiscalStart {
    month: i8,
    day: i8,
}

impl Period {
    pub fn days(first: Day, last: Day) -> Self {
        Self {
            first,
            last,
            form: Form::Days,
        }
    }

    pub fn month(month: Month) -> Self {
        Self::of_months(month, 1, Form::Month)
    }

    pub fn week_until(last: Day) -> Self {
        Self::days(last.plus(-6), last)
    }

    fn of_months(first: Month, count: i32, form: Form) -> Self {
        Self {
            first: first.first_day(),
            last: first.plus(count - 1).last_day(),
            form,
        }
    }

    /// Reads `2026-03`, `2026-Q1`, `2026`, `FY2026`, `2026-03-15..2026-09-14`, or one day.
    pub fn parse(text: &str, fiscal_start: FiscalStart) -> Option<Self> {
        let text = text.to_ascii_uppercase();
        let period = if let Some((from, until)) = text.split_once("..") {
            let from = Self::parse_one(from, fiscal_start)?;
            let until = Self::parse_one(until, fiscal_start)?;
            Self::days(from.first, until.last)
        } else {
            Self::parse_one(&text, fiscal_start)?
        };
        let is_plausible = |day: Day| YEARS.contains(&day.date().year());
        (period.first <= period.last && is_plausible(period.first) && is_plausible(period.last))
            .then_some(period)
    }

    fn parse_one(text: &str, fiscal_start: FiscalStart) -> Option<Self> {
        let january = |year: &str| Month::parse(&format!("{year}-01"));
        if let Some(year) = text.strip_prefix("FY") {
            return fiscal_start.year(january(year)?.first_day().date().year());
        }
        if let Some((year, quarter)) = text.split_once("-Q") {
            let index = ["1", "2", "3", "4"]
                .iter()
                .position(|&number| number == quarter)?;
            return Some(Self::of_months(
                january(year)?.plus(3 * index as i32),
                3,
                Form::Quarter,
            ));
        }
        match text.len() {
            4 => Some(Self::of_months(january(text)?, 12, Form::Year)),
            7 => Month::parse(text).map(Self::month),
            10 => Day::parse(text).map(|day| Self::days(day, day)),
            _ => None,
        }
    }

    /// The period of the same form that ends the day before.
    pub fn before(self) -> Self {
        let last = self.first.plus(-1);
        let months_back = |count: i32| self.first.month().plus(-count).first_day();
        let first = match self.form {
            Form::Month => months_back(1),
            Form::Quarter => months_back(3),
            Form::Year | Form::FiscalYear => {
                months_back(12).plus(i32::from(self.first.date().day()) - 1)
            }
            Form::Days => self.first.plus(-(self.day_count() as i32)),
        };
        Self {
            first,
            last,
            ..self
        }
    }

    /// Its days in the month.
    pub fn within(self, month: Month) -> Self {
        Self::days(
            self.first.max(month.first_day()),
            self.last.min(month.last_day()),
        )
    }

    /// What it is called in a sentence such as "last month".
    pub fn noun(self) -> &'static str {
        match self.form {
            Form::Month => "month",
            Form::Quarter => "quarter",
            Form::Year | Form::FiscalYear => "year",
            Form::Days => "period",
        }
    }

    pub fn contains(self, day: Day) -> bool {
        (self.first..=self.last).contains(&day)
    }

    pub fn each_day(self) -> impl Iterator<Item = Day> {
        self.first.through(self.last)
    }

    pub fn day_count(self) -> usize {
        (self.last.0 - self.first.0 + 1) as usize
    }

    /// Every month that it reaches into.
    pub fn months(self) -> impl DoubleEndedIterator<Item = Month> {
        self.first.month().through(self.last.month())
    }

    pub fn span(self, zone: &TimeZone) -> Span {
        self.first.span(zone).hull(self.last.span(zone))
    }

    /// As a reader would say it.
    pub fn name(self) -> String {
        let [first, last] = [self.first.date(), self.last.date()];
        match self.form {
            Form::Month => self.first.month().name(),
            Form::Quarter => format!("{} to {}", first.strftime("%B"), last.strftime("%B %Y")),
            Form::Year => first.year().to_string(),
            Form::FiscalYear => format!("Fiscal year {}", first.year()),
            Form::Days if first == last => last.strftime("%-d %B %Y").to_string(),
            Form::Days => {
                let shared = match (first.year() == last.year(), first.month() == last.month()) {
                    (true, true) => "%-d",
                    (true, false) => "%-d %B",
                    _ => "%-d %B %Y",
                };
                format!(
                    "{} to {}",
                    first.strftime(shared),
                    last.strftime("%-d %B %Y")
                )
            }
        }
    }
}

/// As it is written on the command line.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.first.date();
        match self.form {
            Form::Month => self.first.month().fmt(f),
            Form::Quarter => write!(f, "{}-Q{}", first.year(), first.month() / 3 + 1),
            Form::Year => first.year().fmt(f),
            Form::FiscalYear => write!(f, "FY{}", first.year()),
            Form::Days => write!(f, "{}..{}", self.first, self.last),
        }
    }
}

impl FiscalStart {
    fn year(self, year: i16) -> Option<Period> {
        let start = |year| Date::new(year, self.month, self.day).ok().map(Day::from);
        Some(Period {
            first: start(year)?,
            last: start(year + 1)?.plus(-1),
            form: Form::FiscalYear,
        })
    }
}

impl Default for FiscalStart {
    fn default() -> Self {
        Self { month: 1, day: 1 }
    }
}

impl TryFrom<String> for FiscalStart {
    type Error = &'static str;

    /// The year is no leap year, so that every year has the day.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let day = Day::parse(&format!("2001-{text}")).filter(|_| text.len() == 5);
        let date = day
            .ok_or("expected a month and a day, such as \"08-01\" for 1 August")?
            .date();
        Ok(Self {
            month: date.month(),
            day: date.day(),
        })
    }
}

impl From<FiscalStart> for String {
    fn from(start: FiscalStart) -> Self {
        format!("{:02}-{:02}", start.month, start.day)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APRIL_6: FiscalStart = FiscalStart { month: 4, day: 6 };

    #[test]
    fn each_form_has_its_days_and_the_period_before() {
        let cases = [
            ("2024-03", "2024-03-01", "2024-03-31", "2024-02"),
            ("2026-Q1", "2026-01-01", "2026-03-31", "2025-Q4"),
            ("2026", "2026-01-01", "2026-12-31", "2025"),
            ("FY2026", "2026-04-06", "2027-04-05", "FY2025"),
            (
                "2026-03-15..2026-03-16",
                "2026-03-15",
                "2026-03-16",
                "2026-03-13..2026-03-14",
            ),
        ];
        for (text, first, last, before) in cases {
            let period = Period::parse(text, APRIL_6).unwrap();
            assert_eq!(
                [period.first.to_string(), period.last.to_string()],
                [first, last]
            );
            assert_eq!(period.to_string(), text);
            assert_eq!(Period::parse(before, APRIL_6), Some(period.before()));
        }
    }

    #[test]
    fn what_is_no_period_is_refused() {
        for text in [
            "",
            "2026-13",
            "2026-Q5",
            "0026",
            "FY26",
            "2026-03-02..2026-03-01",
            "2026-02-30",
            "../x",
        ] {
            assert_eq!(Period::parse(text, APRIL_6), None, "{text}");
        }
    }
}
