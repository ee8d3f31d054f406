//! A backfill's job scripts, and the jobs that were submitted.

use std::path::Path;

use anyhow::Result;

use crate::pipeline::backfill::Backfill;
use crate::text::counted;
use crate::tools::submit::{QueuedJob, Scripts, Submitted};

pub fn scripts(scripts: &Scripts) -> Result<()> {
    if let Some(array) = &scripts.array {
        say!("{}", array.text)?;
        say!("# The next job is submitted with --dependency=afterok on the array above.")?;
    }
    Ok(say!("{}", scripts.publisher.text.trim_end())?)
}

pub fn announce(submitted: &Submitted, backfill: &Backfill, logs: &Path) -> Result<()> {
    let mut message = "Submitted ".to_owned();
    if let Some(QueuedJob { id, .. }) = &submitted.array {
        message += &format!(
            "array {id} with {}, and ",
            counted(backfill.shards(), "task")
        );
    }
    message += &format!("job {} to publish", submitted.publisher.id);
    if backfill.saved > 0 {
        message += &format!(
            "; {} from before are kept",
            counted(backfill.saved, "piece")
        );
    }
    Ok(say!("{message}. Logs go to {}.", logs.display())?)
}
