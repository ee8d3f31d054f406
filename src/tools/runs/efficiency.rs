//! A run's efficiencies, graded as reportseff grades them.

use crate::tables::Job;

#[derive(Clone, Copy)]
pub enum Grade {
    Poor,
    Fair,
    Good,
}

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
    pub fn grade(self, share: f64) -> Grade {
        let has_limit = matches!(self, Self::Time | Self::Memory);
        match share {
            ..0.2 => Grade::Poor,
            0.9.. if has_limit => Grade::Poor,
            0.6.. if has_limit => Grade::Good,
            0.8.. => Grade::Good,
            _ => Grade::Fair,
        }
    }
}
