//! How a command ended, and the exit code that says so.

use std::io::ErrorKind;

use crate::error::Failure;

/// How a command ended that did not fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Done {
    Whole,
    /// Some input could not be read.
    Partly,
}

impl Done {
    pub fn with_rejects<T>(rejects: &[T]) -> Self {
        if rejects.is_empty() {
            Self::Whole
        } else {
            Self::Partly
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Whole => 0,
            Self::Partly => 3,
        }
    }
}

/// A reader such as `head` has had enough, which is no error.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

pub fn code_of(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        None => 1,
        Some(Failure::Usage(_)) => 2,
        Some(Failure::Busy(_)) => 11,
        Some(Failure::Stopped(signal)) => 128 + *signal as u8,
    }
}
