//! How a run ended, in words.

use signal_hook::low_level::signal_name;

use super::lines::joined;
use crate::tables::Job;
use crate::tools::runs::Cause;

/// A shell adds this to the signal that killed its command.
const KILLED: i64 = 128;

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::SickNode => "the node was sick, through no fault of this task",
        Cause::FailedNode => "a node failed, through no fault of the job",
        Cause::Preempted => "it gave way to a job of higher priority",
        Cause::Cancelled => "cancelled by its owner, an admin or Slurm",
        Cause::OutOfMemory => "raise --mem or --mem-per-cpu",
        Cause::TimeLimit => "raise --time, or write checkpoints",
    }
}

/// `None` for a run that ended well, or has not ended.
pub fn outcome(job: &Job) -> Option<String> {
    let unless_zero = |number: Option<i64>| number.filter(|&number| number != 0);
    let of_a_step = unless_zero(job.derived_exit_code).filter(|&code| Some(code) != job.exit_code);
    let parts = joined([
        unless_zero(job.exit_code).map(exit_code),
        unless_zero(job.exit_signal).map(signal),
        of_a_step.map(|code| format!("a step's {}", exit_code(code))),
        job.failed_node
            .as_ref()
            .map(|node| format!("{node} failed")),
        job.runaway
            .then(|| "a likely runaway, booked up to its time limit".to_owned()),
    ]);
    Some(parts).filter(|text| !text.is_empty())
}

/// A program may choose any code, so its meaning is only the usual one.
fn exit_code(code: i64) -> String {
    let meaning = match code {
        126 => Some("a file that cannot be executed"),
        127 => Some("command not found"),
        _ => name_of_signal(code - KILLED),
    };
    match meaning {
        Some(meaning) => format!("exit code {code} (usually {meaning})"),
        None => format!("exit code {code}"),
    }
}

fn signal(number: i64) -> String {
    match name_of_signal(number) {
        Some(name) => format!("signal {number} ({name})"),
        None => format!("signal {number}"),
    }
}

fn name_of_signal(number: i64) -> Option<&'static str> {
    signal_name(number.try_into().ok()?)
}
