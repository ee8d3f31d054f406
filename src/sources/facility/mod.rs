//! What the facility and the grid publish: meter readings, intensities and tariffs.

pub mod meter;
pub mod series;
pub mod sheet;
