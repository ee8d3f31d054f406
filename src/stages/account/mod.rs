//! Energy and CO2e: of each run, of each day, and of the site against its meter. `docs/carbon.md` gives the method.
//!
//! ```text
//! runs -> energy (measured, model) -> account (slices by day) -> ledger -> figures, checks
//! ```
//!
//! Invariants: slices sum to their run; unknown stays unknown; PUE is applied once. No I/O happens here.
//! Start at [`Account::new`] and [`Statement::new`].

mod account;
mod checks;
mod disclosure;
mod energy;
mod factors;
mod figures;
mod hardware;
mod ledger;
mod machine;
mod measured;
mod occupancy;
mod rates;
mod reported;
mod revision;
mod waste;

pub use self::account::{Account, Records, Slice, Source};
pub use self::energy::{Label, request_kwh};
pub use self::factors::*;
pub use self::figures::Statement;
pub use self::hardware::Hardware;
pub use self::reported::mark_disjoint;
pub use self::revision::{revise, snapshot};

/// The sum of the values that are known, or `None` if none is.
pub fn known_sum(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    values
        .into_iter()
        .flatten()
        .reduce(|sum, value| sum + value)
}
