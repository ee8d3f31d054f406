//! The Parquet library trusts a file's footer and page headers, and panics on many kinds of damage to them.

use anyhow::{Context, Result};

use crate::panics;

pub fn as_error<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    panics::catch(read).context("it is damaged; restore the file from a backup")?
}
