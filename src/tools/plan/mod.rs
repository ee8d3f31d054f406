//! Sizing a job request, from a recipe or from earlier runs.
//!
//! Must not know: the live Slurm. Nothing here submits a job.

mod answer;
mod history;
mod recipes;
mod request;
mod sbatch;
mod systems;

pub use self::answer::{Answer, Earlier, Wishes};
pub use self::history::Evidence;
pub use self::recipes::{Question, Recipes};
pub use self::request::Request;
pub use self::systems::{System, Systems};
