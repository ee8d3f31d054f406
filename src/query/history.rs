//! The figures of all months, by which any one is compared.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::contacts::{Contact, contacts};
use crate::config::Settings;
use crate::lake::Lake;
use crate::tables::{MONTH_FIGURES, MonthFigure, REVISIONS, Revision};
use crate::time::{Month, Period};

pub struct History {
    figures: BTreeMap<Month, Vec<MonthFigure>>,
    pub revisions: Vec<Revision>,
    contacts: BTreeMap<Month, OnceLock<Vec<Contact>>>,
}

impl History {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut figures = BTreeMap::<Month, Vec<MonthFigure>>::new();
        lake.read_all(&MONTH_FIGURES)?
            .into_iter()
            .for_each(|row| figures.entry(row.month.month()).or_default().push(row));
        let contacts = figures
            .keys()
            .map(|&month| (month, OnceLock::new()))
            .collect();
        Ok(Self {
            figures,
            revisions: lake.read_all(&REVISIONS)?,
            contacts,
        })
    }

    pub fn months(&self) -> impl DoubleEndedIterator<Item = Month> {
        self.figures.keys().copied()
    }

    pub fn figures(&self, month: Month) -> &[MonthFigure] {
        self.figures.get(&month).map_or(&[], Vec::as_slice)
    }

    pub fn figure(&self, month: Month, name: &str) -> Option<&MonthFigure> {
        self.figures(month).iter().find(|row| row.figure == name)
    }

    pub fn value(&self, month: Month, name: &str) -> Option<f64> {
        self.figure(month, name).map(|row| row.value)
    }

    /// Over the days on record, so that a part of a month compares with a whole one.
    pub fn daily_mean(&self, month: Month, name: &str) -> Option<f64> {
        Some(self.value(month, name)? / self.value(month, "days").filter(|&days| days > 0.0)?)
    }

    pub fn revision(&self, month: Month) -> Option<i64> {
        self.revisions
            .iter()
            .filter(|row| row.month == month.first_day())
            .map(|row| row.revision)
            .max()
    }

    /// The share of the month's facility energy that rests on a meter, or else on the nodes' sensors.
    /// Overhead is measured only by a facility meter: a PUE is an estimate.
    pub fn measured_share(&self, month: Month) -> Option<f64> {
        let it_kwh = self.value(month, "it_kwh").filter(|&kwh| kwh != 0.0)?;
        let it_share = it_kwh / self.value(month, "facility_kwh")?;
        let by_any_meter = self.value(month, "metered_share").unwrap_or(0.0);
        let by_facility_meter = self.value(month, "facility_metered_share").unwrap_or(0.0);
        let by_sensors = (self.value(month, "measured_job_kwh")? / it_kwh).min(1.0);
        let of_it_alone = by_any_meter - by_facility_meter + (1.0 - by_any_meter) * by_sensors;
        let share = by_facility_meter + of_it_alone * it_share.min(1.0);
        // Rounded, so that the noise of a sum does not leave a sliver estimated.
        Some((share * 1e9).round() / 1e9)
    }

    /// They are found when first asked for, since a contact list looks back only until it meets its users.
    pub fn contacts(&self, lake: &Lake, settings: &Settings, month: Month) -> Result<&[Contact]> {
        let Some(cell) = self.contacts.get(&month) else {
            return Ok(&[]);
        };
        if let Some(known) = cell.get() {
            return Ok(known);
        }
        let found = contacts(lake, settings, Period::month(month))?;
        Ok(cell.get_or_init(|| found))
    }
}
