//! What each rule says of a whole archive.

use anyhow::Result;

use crate::cli::terminal::{self, BOLD, paint};
use crate::text::{counted, printable};
use crate::tools::archives::Tally;

pub fn print(jobs: usize, tallies: &[Tally]) -> Result<()> {
    say!("{}\n", counted(jobs, "job"))?;
    let mut rows = vec![terminal::cells(["Rule", "Evaluated", "Matched", "Errors"])];
    for tally in tallies {
        rows.push(vec![
            tally.tag.clone(),
            tally.evaluated.to_string(),
            tally.matched.to_string(),
            tally.errors.to_string(),
        ]);
    }
    terminal::table(&rows)?;
    tallies.iter().try_for_each(print_examples)
}

fn print_examples(tally: &Tally) -> Result<()> {
    let mut lines = tally.examples.clone();
    if let Some(error) = &tally.first_error {
        lines.push(format!("error in {error}"));
    }
    if tally.evaluated == 0
        && let Some(reason) = &tally.first_reason
    {
        lines.push(format!("skipped {reason}"));
    }
    if !lines.is_empty() {
        say!("\n{}", paint(BOLD, printable(&tally.tag)))?;
    }
    for line in &lines {
        say!("  {}", printable(line))?;
    }
    Ok(())
}
