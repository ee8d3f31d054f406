//! A run's progress bar, and the signals that stop it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use super::terminal::is_watched;
use crate::error::Failure;
use crate::pipeline::Observer;

/// Shows a run's progress on a terminal, and stops it cleanly on a signal.
pub struct Progress {
    bar: ProgressBar,
    signal: Arc<AtomicUsize>,
}

impl Progress {
    pub fn start() -> Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        let is_stopping = Arc::new(AtomicBool::new(false));
        for number in [SIGINT, SIGTERM] {
            // A second signal ends the process at once, which is as safe as a crash.
            signal_hook::flag::register_conditional_shutdown(
                number,
                128 + number,
                Arc::clone(&is_stopping),
            )?;
            signal_hook::flag::register(number, Arc::clone(&is_stopping))?;
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        }
        // With a handler, a limit on file size is an error that can be reported.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        let bar = if is_watched() {
            ProgressBar::new(0)
        } else {
            ProgressBar::hidden()
        };
        bar.set_style(
            ProgressStyle::with_template("{msg:20} {bar:32} {percent:>3} %  {elapsed}")?
                .progress_chars("█░"),
        );
        Ok(Self { bar, signal })
    }
}

impl Observer for Progress {
    fn begin(&self, work: &str, total: u64) {
        self.bar.set_position(0);
        self.bar.set_length(total);
        self.bar.set_message(work.to_owned());
    }

    fn advance(&self, amount: u64) {
        self.bar.inc(amount);
    }

    fn check(&self) -> Result<()> {
        match self.signal.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Err(Failure::Stopped(signal).into()),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
