//! How a run tells of its progress, and is asked to stop.

use anyhow::Result;

pub trait Observer: Sync {
    fn begin(&self, _work: &str, _total: u64) {}
    fn advance(&self, _amount: u64) {}
    /// An error ends the run at a point where the lake is whole.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {}
