//! The leases that keep a folder under `_staging` from being swept.

use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::time::DAY;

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
        for name in files::names_in(staging).unwrap_or_default() {
            let folder = staging.join(name);
            if is_abandoned(&folder) {
                // Moved away first: an owner that wakes up must not publish a folder that is half gone.
                let swept = staging.join(format!("swept-{:08x}", fastrand::u32(..)));
                let _ = fs::rename(&folder, &swept).and_then(|()| fs::remove_dir_all(&swept));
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

fn is_abandoned(folder: &Path) -> bool {
    let path = folder.join("lease");
    let renewed = fs::metadata(&path)
        .or_else(|_| fs::metadata(folder))
        .and_then(|file| file.modified());
    let age = renewed
        .ok()
        .and_then(|time| time.elapsed().ok())
        .unwrap_or_default();
    let age_seconds = age.as_secs() as i64;
    match serde_json::from_slice::<Terms>(&fs::read(&path).unwrap_or_default()) {
        Ok(terms) => age_seconds > terms.seconds || terms.owner_is_dead(),
        Err(_) => age_seconds > DAY,
    }
}
