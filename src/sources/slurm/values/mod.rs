//! Parsers for the values in Slurm's output. Each gives `None` for text that is not such a value.
//!
//! Must not know: rows, dumps or files.

mod amounts;
mod gres;
pub mod hostlist;
mod ids;
mod states;
mod time_forms;
mod times;
mod tres;
mod words;

pub use self::amounts::*;
pub use self::gres::*;
pub use self::ids::*;
pub use self::states::*;
pub use self::time_forms::*;
pub use self::times::*;
pub use self::tres::*;
pub use self::words::is_absent;

#[cfg(test)]
mod tests;
