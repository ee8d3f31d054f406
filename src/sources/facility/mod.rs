//! What the facility and the grid publish: meter readings, intensities and tariffs.

pub mod series;
pub mod sheet;
