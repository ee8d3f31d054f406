//! Why a run did not complete, where its exit code does not say.

use anyhow::Result;

use super::records::Records;
use crate::tables::Job;

pub enum Cause {
    SickNode,
    FailedNode,
    Preempted,
    Cancelled,
    OutOfMemory,
    TimeLimit,
}

impl Cause {
    pub fn of(job: &Job, records: &Records) -> Result<Option<Self>> {
        if records.sick_node(job)?.is_some() {
            return Ok(Some(Self::SickNode));
        }
        Ok(Self::of_state(job))
    }

    pub fn of_state(job: &Job) -> Option<Self> {
        match job.state() {
            "NODE_FAIL" | "BOOT_FAIL" => Some(Self::FailedNode),
            "PREEMPTED" => Some(Self::Preempted),
            "CANCELLED" => Some(Self::Cancelled),
            "OUT_OF_MEMORY" => Some(Self::OutOfMemory),
            "TIMEOUT" => Some(Self::TimeLimit),
            _ => None,
        }
    }
}
