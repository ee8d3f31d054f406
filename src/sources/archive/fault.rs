//! What makes a part of an archive a reject.

use std::path::{Path, PathBuf};

use super::scan::Unreadable;

/// Why a file cannot be used.
#[derive(Debug)]
pub struct Fault {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub reason: String,
    /// The cause is not in the file's content, so it may pass without the file changing.
    pub is_transient: bool,
}

impl Fault {
    pub(super) fn new(path: &Path, cause: impl std::fmt::Display) -> Self {
        let reason = format!("{cause}; it is read again once the file is mended or complete");
        Self {
            path: path.to_owned(),
            line: None,
            reason,
            is_transient: false,
        }
    }

    pub(super) fn unreadable(path: &Path, why: Unreadable) -> Self {
        match why {
            Unreadable::NoMemory => Self {
                path: path.to_owned(),
                line: None,
                reason: "there is not enough memory for it; give the next run more, and it is read again"
                    .into(),
                is_transient: true,
            },
            Unreadable::Content(cause) => Self::new(path, cause),
        }
    }

    pub fn io(path: &Path, error: &dyn std::error::Error) -> Self {
        let reason = format!("cannot be read: {error}; check the file and its permissions");
        Self {
            path: path.to_owned(),
            line: None,
            reason,
            is_transient: true,
        }
    }

    pub(super) fn json(path: &Path, error: &serde_json::Error) -> Self {
        let what = if error.is_eof() {
            "the JSON is empty or cut short"
        } else {
            "cannot read this JSON"
        };
        Self {
            line: Some(error.line().max(1)),
            ..Self::new(path, format_args!("{what}: {error}"))
        }
    }

    pub(super) fn too_large(path: &Path, limit: usize) -> Self {
        let size = if limit.is_multiple_of(1 << 30) {
            format!("{} GiB", limit >> 30)
        } else {
            format!("{} MiB", limit >> 20)
        };
        let reason = format!(
            "it holds more JSON than the limit of {size}; raise `limits.job_mib` if it is sound"
        );
        Self {
            path: path.to_owned(),
            line: None,
            reason,
            is_transient: false,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.reason)
    }
}

impl std::error::Error for Fault {}
