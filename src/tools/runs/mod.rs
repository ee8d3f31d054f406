//! The runs that `job` and `jobs` show, and what is said of them beside their columns.
//!
//! Must not know: colours, or the layout of a card.

mod array;
mod cause;
mod efficiency;
mod records;

pub use self::array::{Array, Spread};
pub use self::cause::Cause;
pub use self::efficiency::{Efficiency, Grade};
pub use self::records::Records;
