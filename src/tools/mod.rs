//! What the commands beside `run` work out. No tool knows another.

pub mod archives;
pub mod demo;
pub mod nodes;
pub mod notify;
pub mod plan;
pub mod queue;
pub mod submit;
