//! What a run did, or would do.

use anyhow::Result;

use crate::cli::terminal::{self, BOLD};
use crate::pipeline::{Intention, Outcome};
use crate::text::{counted, printable};

pub fn problems(outcome: &Outcome) {
    terminal::warn_of_each(&outcome.warnings);
    terminal::list_rejects(
        &outcome.new_rejects,
        "the table `rejects` and the nightly summary list all",
    );
}

pub fn counts(outcome: &Outcome) {
    let seconds: f64 = outcome.stage_seconds.values().sum();
    let read = format!(
        "{} and {} in {seconds:.1} s; {} unchanged",
        counted(outcome.dumps_read, "dump"),
        counted(outcome.archive_jobs_read, "archived job"),
        counted(outcome.inputs_unchanged, "input")
    );
    let lake = format!(
        "{}, {}, generation {}",
        counted(outcome.jobs, "job"),
        counted(outcome.rejects, "reject"),
        outcome.generation
    );
    terminal::tell(BOLD, "   read ", &read);
    terminal::tell(BOLD, "   lake ", &lake);
    terminal::tell(BOLD, " report ", &outcome.report.to_string_lossy());
}

pub fn intentions(intentions: &[Intention]) -> Result<()> {
    if intentions.is_empty() {
        say!("Nothing to do: the lake is up to date.")?;
    }
    for intention in intentions {
        say!(
            "Would {} ({}), because {}:",
            intention.action,
            intention.count,
            intention.reason
        )?;
        for example in &intention.examples {
            say!("  {}", printable(example))?;
        }
        if intention.count > intention.examples.len() {
            say!("  ...")?;
        }
    }
    Ok(())
}
