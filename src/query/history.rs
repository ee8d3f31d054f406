//! The figures of all months, by which any one is compared.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::Result;

use super::sums::avoidable_energy;
use crate::lake::Lake;
use crate::tables::{MONTH_FIGURES, MonthFigure, REVISIONS, Revision};
use crate::text::Text;
use crate::time::Month;

/// Avoidable kWh by user.
pub type Avoidable = BTreeMap<Text, f64>;

pub struct History {
    figures: BTreeMap<Month, Vec<MonthFigure>>,
    pub revisions: Vec<Revision>,
    avoidable: BTreeMap<Month, OnceLock<Avoidable>>,
}

impl History {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut figures = BTreeMap::<Month, Vec<MonthFigure>>::new();
        lake.read_all(&MONTH_FIGURES)?
            .into_iter()
            .for_each(|row| figures.entry(row.month.month()).or_default().push(row));
        let avoidable = figures
            .keys()
            .map(|&month| (month, OnceLock::new()))
            .collect();
        Ok(Self {
            figures,
            revisions: lake.read_all(&REVISIONS)?,
            avoidable,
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

    /// Of the waste under the headings that `counts`. It is read when first asked for, since a contact
    /// list looks back only until it finds its users.
    pub fn avoidable(
        &self,
        lake: &Lake,
        month: Month,
        counts: fn(&str) -> bool,
    ) -> Result<Option<&Avoidable>> {
        let Some(cell) = self.avoidable.get(&month) else {
            return Ok(None);
        };
        if cell.get().is_none() {
            let mut users = Avoidable::new();
            for row in avoidable_energy(lake, month)?
                .into_iter()
                .filter(|row| counts(&row.waste_heading))
            {
                if let Some((user, kwh)) = row.user_name.zip(row.avoidable_kwh) {
                    *users.entry(user).or_default() += kwh;
                }
            }
            cell.get_or_init(|| users);
        }
        Ok(cell.get())
    }
}
