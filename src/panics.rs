//! What a panic does: it ends the process, unless it comes from a library that is reading damaged input.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// A commit survives a crash at any step, whereas a worker that unwinds would leave the others waiting for it.
pub fn abort_unless_caught() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panicked| {
        if !IS_CATCHING.get() {
            report(panicked);
            std::process::abort();
        }
    }));
}

/// `None` if `read` panics. It must leave nothing half changed that is used afterwards.
pub fn catch<T>(read: impl FnOnce() -> T) -> Option<T> {
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_CATCHING.set(was_catching);
    outcome.ok()
}
