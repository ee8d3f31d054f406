//! Instants, days, months and periods. Intervals are half-open; days and months are those of a time zone.
//!
//! Must not know: anything else of sledger.

mod calendar;
mod period;
mod written;

pub use self::calendar::{DAY, Day, HOUR, Midnights, Month, QUARTER_HOUR, Span, Time};
pub use self::period::{FiscalStart, Form, Period};
pub use self::written::Written;
