//! What could not be read of the dumps that a command was given.

use crate::cli::exit::Done;
use crate::cli::terminal;
use crate::tools::dumps::Dumps;

pub fn of_dumps(dumps: &Dumps) -> Done {
    terminal::warn_of_each(&dumps.warnings);
    list(&dumps.rejects())
}

pub fn list(rejects: &[String]) -> Done {
    terminal::list_rejects(rejects, "`sledger inspect FILE` lists all");
    Done::with_rejects(rejects)
}
