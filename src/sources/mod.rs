//! Bytes to rows. A source knows neither the lake nor another source.

pub mod applications;
pub mod archive;
pub mod facility;
pub mod slurm;
