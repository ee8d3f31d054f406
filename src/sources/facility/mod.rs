//! What the facility and the grid publish: meter readings, intensities and tariffs.
//!
//! Must not know: jobs, the lake, or how the values are applied.

pub mod cluster_files;
pub mod meter;
pub mod series;
pub mod sheet;
