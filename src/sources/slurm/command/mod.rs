//! Running Slurm's commands so that their output can be read without loss.
//!
//! Must not know: where the output is saved, or what is made of it.

pub mod requests;
mod settings;

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

pub use self::settings::Settings;
use super::dump::{Options, Source};

/// Variables that start like this change columns, filter rows, or narrow what scancel ends.
const OPTION_VARIABLES: [&str; 5] = ["SACCT_", "SQUEUE_", "SINFO_", "SREPORT_", "SCANCEL_"];
/// These would make an array of a single job, or hold sbatch until the job ends.
const SBATCH_VARIABLES: [&str; 2] = ["SBATCH_ARRAY_INX", "SBATCH_WAIT"];
const MOST_MESSAGE_BYTES: u64 = 2000;

/// The Slurm that this host's commands talk to.
pub struct Slurm {
    /// How long one command may take.
    pub timeout: Duration,
    pub target: Target,
}

/// Which cluster answers.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// The one that `SLURM_CLUSTERS` names, if it is set.
    UsersChoice,
    /// This host's. sacct and sreport ignore `SLURM_CLUSTERS`, so it would mix two clusters.
    ThisCluster,
}

/// A command that ran and failed.
#[derive(Debug)]
pub struct Failure {
    program: String,
    status: ExitStatus,
    message: String,
}

impl Failure {
    /// squeue says this of a job that has left the queue.
    pub fn is_unknown_job(error: &anyhow::Error) -> bool {
        Self::says(error, "Invalid job id")
    }

    /// slurmdbd says this of a window over its `MaxQueryTimeRange`.
    pub fn is_window_too_wide(error: &anyhow::Error) -> bool {
        Self::says(error, "Too wide of a date range")
    }

    fn says(error: &anyhow::Error, words: &str) -> bool {
        let failure = error.downcast_ref::<Self>();
        failure.is_some_and(|failure| failure.message.contains(words))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            program,
            status,
            message,
        } = self;
        write!(out, "`{program}` failed ({status}): {message}")
    }
}

impl std::error::Error for Failure {}

impl Slurm {
    /// The command's output, in a file that has no name.
    pub fn run_to_file(&self, words: &[impl AsRef<str>]) -> Result<File> {
        let (program, arguments) = words.split_first().context("no command")?;
        let program = program.as_ref();
        let mut output = temporary_file()?;
        let errors = temporary_file()?;

        let mut command = self.command(program);
        command.args(arguments.iter().map(AsRef::as_ref));
        command.stdout(output.try_clone()?);
        command.stderr(errors.try_clone()?);
        let child = command.spawn().with_context(|| {
            format!("cannot run `{program}`: Slurm's commands must be on PATH, under cron too")
        })?;

        let status = self.wait(program, child)?;
        if !status.success() {
            bail!(Failure {
                program: program.to_owned(),
                status,
                message: first_message(errors)?,
            });
        }
        output.rewind()?;
        Ok(output)
    }

    pub fn text(&self, words: &[impl AsRef<str>]) -> Result<String> {
        let bytes = self.run(words)?;
        Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
    }

    pub fn read(&self, words: &[String]) -> Result<super::Dump> {
        let output = Source::Bytes(words[0].clone(), self.run(words)?);
        super::read_all(&output, &Options::default())
    }

    /// The settings of slurmctld.
    pub fn controller_settings(&self) -> Result<Settings> {
        let text = self.text(&["scontrol", "show", "config"])?;
        Ok(Settings::parse(&text))
    }

    /// The settings of slurmdbd.
    pub fn database_settings(&self) -> Result<Settings> {
        let text = self.text(&["sacctmgr", "show", "config"])?;
        Ok(Settings::parse(&text))
    }

    /// As in `22.05.8`.
    pub fn version(&self) -> Result<String> {
        let answer = self.text(&["sinfo", "--version"])?;
        let version = answer.split_whitespace().last();
        Ok(version.unwrap_or_default().to_owned())
    }

    fn run(&self, words: &[impl AsRef<str>]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.run_to_file(words)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if self.hides(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        // sbatch hands its environment to the job, which must see the user's own.
        if program != "sbatch" {
            command.env("TZ", "UTC");
            command.env("SLURM_TIME_FORMAT", "%s");
            command.env("SLURM_BITSTR_LEN", "0");
        }
        command.stdin(Stdio::null());
        command.process_group(0);
        command
    }

    fn hides(&self, variable: &str) -> bool {
        if variable == "SLURM_CLUSTERS" {
            return self.target == Target::ThisCluster;
        }
        let sets_an_option = OPTION_VARIABLES
            .iter()
            .any(|start| variable.starts_with(start));
        sets_an_option || SBATCH_VARIABLES.contains(&variable)
    }

    fn wait(&self, program: &str, mut child: Child) -> Result<ExitStatus> {
        if let Some(status) = child.wait_timeout(self.timeout)? {
            return Ok(status);
        }
        // The whole group, since sites wrap these commands in scripts.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        child.wait()?;
        bail!(
            "`{program}` timed out after {} s and was stopped; check Slurm, or raise `--timeout`",
            self.timeout.as_secs()
        )
    }
}

fn temporary_file() -> Result<File> {
    tempfile::tempfile().context("cannot write a temporary file; set TMPDIR")
}

fn first_message(mut errors: File) -> Result<String> {
    let mut bytes = Vec::new();
    errors.rewind()?;
    errors.take(MOST_MESSAGE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
