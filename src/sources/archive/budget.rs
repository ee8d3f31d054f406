//! Keeps the jobs that are open at one time within a memory budget, whatever the number of threads.

use std::sync::{Condvar, Mutex, PoisonError};

use super::scan::Scanned;

/// A byte of JSON takes this many: the text, its numbers as doubles, and their aggregates.
const BYTES_PER_JSON_BYTE: usize = 3;

/// The memory that one job needs, reused for the next.
#[derive(Default)]
pub struct Buffers {
    pub json: Vec<u8>,
    pub scanned: Scanned,
    /// What the largest job so far has needed of them.
    bytes: usize,
}

pub struct Budget {
    bytes: usize,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    lent_bytes: usize,
    /// The smallest first.
    spare: Vec<Buffers>,
}

/// Gives the buffers back when dropped.
pub struct Loan<'a> {
    budget: &'a Budget,
    pub buffers: Buffers,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self {
            bytes,
            state: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    /// Waits until there is room for a job with this much JSON. One that is larger than the budget runs alone.
    pub fn borrow(&self, json_bytes: usize) -> Loan<'_> {
        let needed = json_bytes.saturating_mul(BYTES_PER_JSON_BYTE);
        let is_full =
            |state: &mut State| state.lent_bytes > 0 && state.lent_bytes + needed > self.bytes;
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = self
            .freed
            .wait_while(state, is_full)
            .unwrap_or_else(PoisonError::into_inner);
        let mut buffers = state.take_spare(needed);
        buffers.bytes = buffers.bytes.max(needed);
        state.lent_bytes += buffers.bytes;
        while !state.spare.is_empty() && state.all_bytes() > self.bytes {
            state.spare.pop();
        }
        Loan {
            budget: self,
            buffers,
        }
    }
}

impl State {
    /// The smallest that fits, else the largest, so that large buffers stay few.
    fn take_spare(&mut self, needed: usize) -> Buffers {
        let fitting = self.spare.partition_point(|spare| spare.bytes < needed);
        if fitting < self.spare.len() {
            self.spare.remove(fitting)
        } else {
            self.spare.pop().unwrap_or_default()
        }
    }

    fn all_bytes(&self) -> usize {
        self.lent_bytes + self.spare.iter().map(|spare| spare.bytes).sum::<usize>()
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let buffers = std::mem::take(&mut self.buffers);
        let state = self.budget.state.lock();
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.lent_bytes -= buffers.bytes;
        if buffers.bytes <= self.budget.bytes {
            state.spare.push(buffers);
            state.spare.sort_by_key(|spare| spare.bytes);
        } else {
            // Freed under the lock, or the next job would allocate while these are still held.
            drop(buffers);
        }
        self.budget.freed.notify_all();
    }
}
