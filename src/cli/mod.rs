//! The command line. Each file declares one command's flags, calls a tool, and hands the result to `show`.
//! This is the only code that prints or exits.
//!
//! Must not know: how a figure is worked out, how the lake is stored.

mod exit;
#[macro_use]
mod terminal;

mod close;
mod collect;
mod demo;
mod forget;
mod hardware;
mod init;
mod inspect;
mod job;
mod jobs;
mod nodes;
mod notify;
mod options;
mod plan;
mod progress;
mod prompt;
mod queue;
mod report;
mod rules;
mod run;
mod show;
mod submit;
mod usage;
mod verify;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ColorChoice, CommandFactory, Parser, Subcommand};

use self::exit::Done;
use crate::panics;

/// The nightly ledger of a Slurm cluster: use, waste, energy and CO2e as Parquet and reports.
#[derive(Parser)]
#[command(name = "sledger", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

const AFTER_HELP: &str = "\
Example:
  sledger demo /tmp/centre && sledger run /tmp/centre/pipeline.toml

Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 3 published but some input could not be read,
11 another run holds the lake, 130 and 143 stopped by a signal.";

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Demo(demo::Args),
    Init(init::Args),
    Collect(collect::Args),
    Inspect(inspect::Args),
    Queue(queue::Args),
    Nodes(nodes::Args),
    Hardware(hardware::Args),
    Rules(rules::Args),
    Report(report::Args),
    Job(job::Args),
    Jobs(jobs::Args),
    Usage(usage::Args),
    Notify(notify::Args),
    Close(close::Args),
    Plan(plan::Args),
    Submit(submit::Args),
    Verify(verify::Args),
    Forget(forget::Args),
    /// Print the table reference
    #[command(after_help = "Example:\n  sledger schema | less")]
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  sledger completions bash > /etc/bash_completion.d/sledger")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    #[command(after_help = "Example:\n  sledger man --out /usr/local/share/man/man1")]
    Man {
        /// Write the pages into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<std::path::PathBuf>,
    },
    #[command(hide = true)]
    Backfill(submit::Step),
}

/// Runs the command line of this process, and returns its exit code.
pub fn main() -> ExitCode {
    panics::abort_unless_caught();
    let cli = Cli::parse_from(words());
    terminal::choose_colour(cli.color);
    match dispatch(cli.command) {
        Ok(done) => ExitCode::from(done.code()),
        Err(error) if exit::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&format!("{error:#}"));
            ExitCode::from(exit::code_of(&error))
        }
    }
}

/// Called as `gqueue`, the program is `sledger queue`.
fn words() -> Vec<OsString> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let program = words.first().and_then(|path| Path::new(path).file_name());
    if program.is_some_and(|name| name == "gqueue") {
        words.insert(1, "queue".into());
    }
    words
}

fn dispatch(command: Command) -> Result<Done> {
    match command {
        Command::Run(args) => return run::run(args),
        Command::Inspect(args) => return inspect::run(&args),
        Command::Queue(args) => return queue::run(&args),
        Command::Nodes(args) => return nodes::run(&args),
        Command::Hardware(args) => return hardware::run(&args),
        Command::Rules(args) => return rules::run(args),
        Command::Job(args) => return job::run(&args),
        Command::Jobs(args) => return jobs::run(&args),
        Command::Submit(args) => return submit::run(&args),
        Command::Backfill(step) => return submit::step(&step),
        Command::Demo(args) => demo::run(&args)?,
        Command::Init(args) => init::run(&args)?,
        Command::Collect(args) => collect::run(&args)?,
        Command::Report(args) => report::run(args)?,
        Command::Usage(args) => usage::run(&args)?,
        Command::Notify(args) => notify::run(&args)?,
        Command::Close(args) => close::run(&args)?,
        Command::Plan(args) => plan::run(&args)?,
        Command::Verify(args) => verify::run(&args)?,
        Command::Forget(args) => forget::run(args)?,
        Command::Schema => say!("{}", crate::lake::reference().trim_end())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sledger", &mut script);
            say!("{}", String::from_utf8_lossy(&script))?;
        }
        Command::Man { out: Some(folder) } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))?,
        Command::Man { out: None } => {
            clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout())?
        }
    }
    Ok(Done::Whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example() {
        fn check(command: &clap::Command) {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                help.contains("Example") && help.contains("sledger "),
                "{}",
                command.get_name()
            );
            command
                .get_subcommands()
                .filter(|command| !command.is_hide_set())
                .for_each(check);
        }
        Cli::command().debug_assert();
        check(&Cli::command());
    }
}
