//! Records in the lake which mails were sent.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::Site;
use crate::lake::{Draft, Lake, Lock, Part};
use crate::tables::{NOTIFICATIONS, Notification};

/// Holds the lake's lock, so that two commands cannot both send the same mail.
pub struct Outbox {
    pub lake: Lake,
    _lock: Lock,
}

impl Outbox {
    pub fn open(site: &Site, lock_wait: Duration) -> Result<Self> {
        let lock = Lock::take(site.out(), lock_wait, || Ok(()))?;
        Ok(Self {
            lake: Lake::open_existing(site.out())?,
            _lock: lock,
        })
    }

    /// Each mail has a commit of its own, so that a crash forgets at most one.
    pub fn record(&mut self, sent: Vec<Notification>) -> Result<()> {
        let mut rows = self.lake.read_all(&NOTIFICATIONS)?;
        rows.extend(sent);
        let mut draft = Draft::new(self.lake.clone());
        let written = draft.put(&NOTIFICATIONS, &Part::whole(), &rows);
        self.lake = written
            .and_then(|()| draft.commit())
            .context("a mail was sent and could not be recorded, so no further one is sent")?;
        Ok(())
    }
}
