//! A run's efficiencies, in the colours that reportseff gives them.

use anstyle::{AnsiColor, Style};

use crate::cli::terminal::{Cell, colour};
use crate::report::Numbers;
use crate::tables::Job;

#[derive(Clone, Copy, PartialEq)]
pub enum Efficiency {
    Time,
    Cpu,
    Memory,
    Gpu,
}

impl Efficiency {
    pub const ALL: [Self; 4] = [Self::Time, Self::Cpu, Self::Memory, Self::Gpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "Time",
            Self::Cpu => "CPU",
            Self::Memory => "Memory",
            Self::Gpu => "GPU",
        }
    }

    pub fn of(self, job: &Job) -> Option<f64> {
        match self {
            Self::Time => {
                Some(job.elapsed_s? as f64 / job.time_limit_s.filter(|&limit| limit > 0)? as f64)
            }
            Self::Cpu => job.cpu_efficiency.or(job.cpu_utilisation),
            Self::Memory => job.memory_efficiency,
            Self::Gpu => job.gpu_utilisation,
        }
    }

    /// A job is killed at its limit of time or memory, so nearly full is bad too.
    pub fn style(self, share: f64) -> Style {
        let has_limit = matches!(self, Self::Time | Self::Memory);
        match share {
            ..0.2 => colour(AnsiColor::Red),
            0.9.. if has_limit => colour(AnsiColor::Red),
            0.6.. if has_limit => colour(AnsiColor::Green),
            0.8.. => colour(AnsiColor::Green),
            _ => Style::new(),
        }
    }

    pub fn cell(self, share: Option<f64>, numbers: &Numbers) -> Cell {
        share.map_or(Cell::number("-"), |share| {
            Cell::number(numbers.percent(share)).styled(self.style(share))
        })
    }
}

pub fn state_style(state: &str) -> Style {
    match state {
        "COMPLETED" => colour(AnsiColor::Green),
        "RUNNING" | "PENDING" | "SUSPENDED" | "" => colour(AnsiColor::Cyan),
        "CANCELLED" => colour(AnsiColor::Yellow),
        _ => colour(AnsiColor::Red),
    }
}
