//! What a node draws: its idle power, and more with the use of its CPUs and GPUs.
//!
//! A type of node takes the first model that exists: configured idle and busy watts; a fit on the site's measured
//! jobs, or else on its IT meter; a configured TDP, which is formula B and no model here; typical figures.
//!
//! Must not know: prices, or what a run wastes. Start at [`PowerModels::apply`].

mod from_jobs;
mod from_meter;
mod least_squares;
mod models;
mod node_power;
mod node_type;
mod percentiles;
mod rows;
mod typical;

pub use self::from_jobs::fit_on_jobs;
pub use self::from_meter::{ClusterLoads, fit_on_meters};
pub use self::models::PowerModels;
pub use self::node_power::{Errors, Load, NodePower, PowerSource};
pub use self::node_type::NodeType;
pub use self::rows::describe_month;
pub use self::typical::{SOURCE as TYPICAL_SOURCE, typical};
