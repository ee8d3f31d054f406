//! The lock that saves two runs from doing the same work.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::error::Failure;
use crate::files;
use crate::time::Time;

/// Held until it is dropped. The kernel lets go of it when its holder dies.
pub struct Lock {
    file: File,
}

impl Lock {
    /// `interrupt` is asked now and then during the wait, and its error ends it.
    pub fn take(out: &Path, wait: Duration, interrupt: impl Fn() -> Result<()>) -> Result<Self> {
        let root = out.join("lake");
        let path = root.join("_lock");
        let mut file = fs::create_dir_all(&root)
            .and_then(|()| {
                OpenOptions::new()
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(&path)
            })
            .with_context(|| format!("cannot write {}", path.display()))?;
        let started = Instant::now();
        // Any other error is a file system without locks, where the commit is safe all the same.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if started.elapsed() >= wait {
                let holder = fs::read_to_string(&path).unwrap_or_default();
                let help = "help: wait for it to end, or pass `--lock-wait SECONDS`";
                return Err(Failure::Busy(format!(
                    "another run holds {}: {}\n{help}",
                    root.display(),
                    holder.trim()
                ))
                .into());
            }
            interrupt()?;
            std::thread::sleep(Duration::from_millis(100));
        }
        // The note is a courtesy, and a full disk must not fail the run here.
        let note = format!(
            "host {}, pid {}, since {}\n",
            files::host_name(),
            std::process::id(),
            Time::now()
        );
        let _ = file
            .set_len(0)
            .and_then(|()| file.write_all(note.as_bytes()));
        Ok(Self { file })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.file.set_len(0);
    }
}
