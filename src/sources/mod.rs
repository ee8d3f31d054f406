//! Bytes to rows: a folder for each kind of input.
//!
//! Must not know: the lake, or what another source has read.

pub mod applications;
pub mod archive;
pub mod facility;
pub mod lists;
pub mod slurm;
