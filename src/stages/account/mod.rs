//! Energy and CO2e: of each run, of each day, and of the site against its meter. `docs/carbon.md` gives the method.
//!
//! ```text
//! a day:    runs -> footprint -> energy (measured, model) -> slices
//! a month:  day totals, sreport -> ledger -> figures, checks
//! ```
//!
//! Invariants: slices sum to their run; unknown stays unknown; PUE is applied once.
//!
//! Must not know: files, or what is stale. Start at [`Accountant`] and [`Statement::new`].

mod booking;
mod checks;
mod constants;
mod day;
mod defaults;
mod disclosure;
mod energy;
mod factors;
mod figures;
mod footprint;
mod ga4hpc;
mod gauges;
mod hardware;
mod heading;
mod ledger;
mod machine;
mod measured;
pub mod metering;
mod method;
mod month;
mod occupancy;
mod plausibility;
pub mod power;
mod ranges;
mod rates;
mod readings;
mod reported;
mod revision;
mod run;
mod slices;
mod standing;
mod sums;
mod varying;
mod waste;

pub use self::booking::Booking;
pub use self::constants::*;
pub use self::day::{DayAccount, DayRuns};
pub use self::disclosure::POWER_MODEL;
pub use self::energy::{Label, request_kwh};
pub use self::factors::*;
pub use self::figures::{MonthSums, Statement};
pub use self::gauges::{Gauge, MeterFile, Reading};
pub use self::hardware::Hardware;
pub use self::machine::Machine;
pub use self::month::{ClusterMonth, Evidence, MonthRecords};
pub use self::ranges::Ranges;
pub use self::rates::Rates;
pub use self::readings::Instruments;
pub use self::revision::{AccountEnergy, revise, snapshot};
pub use self::run::{Accountant, Archived};
pub use self::slices::{NodeSlice, Outcome, Slice};
pub use self::sums::known_sum;
pub use self::varying::{Prices, Varying, YearlyValue};
