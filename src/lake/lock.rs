//! The lock that saves two runs from doing the same work, and the leases that keep staging from being swept.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::files;
use crate::time::{DAY, Time};

/// Held until it is dropped. The kernel lets go of it when its holder dies.
pub struct Lock {
    _file: File,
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
        Ok(Self { _file: file })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self._file.set_len(0);
    }
}

/// A claim on a folder under `_staging`.
pub struct Lease {
    folder: PathBuf,
    ends_with_process: bool,
}

#[derive(Serialize, Deserialize)]
struct Terms {
    host: String,
    /// The pid namespace: containers can share a host name and not their pids.
    namespace: Option<PathBuf>,
    pid: Option<i32>,
    /// Counted from the lease file's modification time.
    seconds: i64,
}

impl Lease {
    /// Ends, and takes its folder with it, when dropped.
    pub fn for_this_process(folder: PathBuf, seconds: i64) -> Result<Self> {
        Self::write(folder, Some(std::process::id() as i32), seconds)
    }

    /// Outlives this process, for work that Slurm does later.
    pub fn lasting(folder: PathBuf, seconds: i64) -> Result<Self> {
        Self::write(folder, None, seconds)
    }

    fn write(folder: PathBuf, pid: Option<i32>, seconds: i64) -> Result<Self> {
        let lease = Self {
            folder,
            ends_with_process: pid.is_some(),
        };
        let terms = serde_json::to_vec(&Terms {
            host: files::host_name(),
            namespace: namespace(),
            pid,
            seconds,
        })?;
        fs::create_dir_all(&lease.folder)
            .and_then(|()| fs::write(lease.folder.join("lease"), terms))
            .with_context(|| {
                format!(
                    "cannot write in {}; the lake is as it was",
                    lease.folder.display()
                )
            })?;
        Ok(lease)
    }

    pub fn renew(&self) {
        let _ = File::open(self.folder.join("lease"))
            .and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// Removes each folder whose lease has run out, or whose owner is known to be dead.
    pub(super) fn sweep(staging: &Path) {
        for folder in fs::read_dir(staging)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            let path = folder.join("lease");
            let terms = fs::read(&path)
                .ok()
                .and_then(|bytes| serde_json::from_slice::<Terms>(&bytes).ok());
            let renewed = fs::metadata(&path)
                .or_else(|_| fs::metadata(&folder))
                .and_then(|file| file.modified());
            let age = renewed
                .ok()
                .and_then(|time| time.elapsed().ok())
                .map_or(0, |age| age.as_secs() as i64);
            if age > terms.as_ref().map_or(DAY, |terms| terms.seconds)
                || terms.is_some_and(|terms| terms.owner_is_dead())
            {
                // Moved away first: an owner that wakes up must not publish a folder that is half gone.
                let doomed = staging.join(format!("swept-{:08x}", fastrand::u32(..)));
                let _ = fs::rename(&folder, &doomed).and_then(|()| fs::remove_dir_all(&doomed));
            }
        }
    }
}

impl Terms {
    fn owner_is_dead(&self) -> bool {
        let here = self.host == files::host_name() && self.namespace == namespace();
        let pid = self
            .pid
            .and_then(rustix::process::Pid::from_raw)
            .filter(|_| here);
        pid.is_some_and(|pid| {
            rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH)
        })
    }
}

fn namespace() -> Option<PathBuf> {
    fs::read_link("/proc/self/ns/pid").ok()
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.ends_with_process {
            // The lease file goes last, so that a sweep can finish the job.
            let _ = fs::remove_dir_all(self.folder.join("next"));
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}
