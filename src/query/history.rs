//! The figures and the standing of all months, by which any one is compared.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::contacts::{Reason, contacts_among, reasons_without_examples};
use super::figures::{Figure, Figures};
use crate::config::Settings;
use crate::lake::Lake;
use crate::tables::{MONTH_FIGURES, MonthFigure, REVISIONS, Revision};
use crate::text::Text;
use crate::time::{Month, Period};

pub struct History {
    figures: BTreeMap<Month, Figures>,
    no_figures: Figures,
    pub revisions: Vec<Revision>,
    advice: BTreeMap<Month, OnceLock<PastAdvice>>,
    no_advice: PastAdvice,
}

/// What a contact list needs to know of an earlier month.
#[derive(Default)]
pub struct PastAdvice {
    pub reasons: Vec<Reason>,
    pub listed_users: Vec<Text>,
}

/// From the least settled to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Missing,
    Open,
    Revised,
    Closed,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Open => "open",
            Self::Revised => "revised",
            Self::Closed => "closed",
        }
    }

    /// What a report of such months is.
    pub fn status(self) -> &'static str {
        match self {
            Self::Missing | Self::Open => "provisional",
            Self::Revised => "restated",
            Self::Closed => "final",
        }
    }
}

impl History {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut figures = BTreeMap::<Month, Figures>::new();
        for MonthFigure {
            month,
            figure,
            value,
            low,
            high,
        } in lake.read_all(&MONTH_FIGURES)?
        {
            figures
                .entry(month.month())
                .or_default()
                .add(&figure, Figure { value, low, high });
        }
        Ok(Self {
            advice: figures
                .keys()
                .map(|&month| (month, OnceLock::new()))
                .collect(),
            figures,
            no_figures: Figures::default(),
            no_advice: PastAdvice::default(),
            revisions: lake.read_all(&REVISIONS)?,
        })
    }

    pub fn months(&self) -> impl DoubleEndedIterator<Item = Month> {
        self.figures.keys().copied()
    }

    pub fn figures(&self, month: Month) -> &Figures {
        self.figures.get(&month).unwrap_or(&self.no_figures)
    }

    pub fn value(&self, month: Month, name: &str) -> Option<f64> {
        self.figures(month).value(name)
    }

    pub fn revision(&self, month: Month) -> Option<i64> {
        let of_month = self
            .revisions
            .iter()
            .filter(|row| row.month == month.first_day());
        of_month.map(|row| row.revision).max()
    }

    pub fn standing(&self, month: Month) -> Standing {
        match self.revision(month) {
            _ if self.figures(month).is_empty() => Standing::Missing,
            None => Standing::Open,
            Some(1) => Standing::Closed,
            Some(_) => Standing::Revised,
        }
    }

    /// That of its least settled month.
    pub fn standing_of(&self, period: Period) -> Standing {
        period
            .months()
            .map(|month| self.standing(month))
            .min()
            .unwrap_or(Standing::Missing)
    }

    /// It is read when first asked for, since a contact list looks back only until it meets its users.
    pub fn advice(&self, lake: &Lake, settings: &Settings, month: Month) -> Result<&PastAdvice> {
        let Some(cell) = self.advice.get(&month) else {
            return Ok(&self.no_advice);
        };
        if let Some(known) = cell.get() {
            return Ok(known);
        }
        let reasons = reasons_without_examples(lake, Period::month(month))?;
        let contacts = contacts_among(reasons.clone(), settings);
        let listed_users = contacts.into_iter().map(|contact| contact.user).collect();
        Ok(cell.get_or_init(|| PastAdvice {
            reasons,
            listed_users,
        }))
    }
}
