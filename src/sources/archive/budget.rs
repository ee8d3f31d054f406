//! Keeps the jobs that are open at one time within a memory budget, whatever the number of threads.

use std::sync::{Condvar, Mutex, PoisonError};

use super::scan::Scanned;

/// The memory that one job needs, reused for the next.
#[derive(Default)]
pub struct Buffers {
    pub json: Vec<u8>,
    pub scanned: Scanned,
}

impl Buffers {
    fn bytes(&self) -> usize {
        self.json.capacity()
            + self.scanned.skeleton.capacity()
            + self.scanned.values.capacity() * size_of::<f64>()
    }
}

pub struct Budget {
    bytes: usize,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    lent: usize,
    spare: Vec<Buffers>,
}

/// Gives the buffers back when dropped.
pub struct Loan<'a> {
    budget: &'a Budget,
    bytes: usize,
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
        // The text, its numbers as doubles, and their aggregates.
        let needed = json_bytes.saturating_mul(3);
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = |state: &mut State| state.lent > 0 && state.lent + needed > self.bytes;
        let mut state = self
            .freed
            .wait_while(state, is_full)
            .unwrap_or_else(PoisonError::into_inner);
        // The smallest that fits, else the largest, so that large buffers stay few.
        state.spare.sort_by_key(|buffers| buffers.json.capacity());
        let fitting = state
            .spare
            .partition_point(|buffers| buffers.json.capacity() < json_bytes);
        let buffers = if fitting < state.spare.len() {
            state.spare.remove(fitting)
        } else {
            state.spare.pop().unwrap_or_default()
        };
        let bytes = needed.max(buffers.bytes());
        state.lent += bytes;
        while state.lent + state.spare.iter().map(Buffers::bytes).sum::<usize>() > self.bytes
            && state.spare.pop().is_some()
        {}
        Loan {
            budget: self,
            bytes,
            buffers,
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let mut state = self
            .budget
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        state.lent -= self.bytes;
        if self.buffers.bytes() <= self.budget.bytes / 3 {
            state.spare.push(std::mem::take(&mut self.buffers));
        }
        self.budget.freed.notify_all();
    }
}
