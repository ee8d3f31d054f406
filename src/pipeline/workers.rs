//! Work side by side, within a budget of memory.

use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, PoisonError, mpsc};

use anyhow::{Context, Result};
use rayon::prelude::*;

/// Holds the deepest expression that a rule may have.
const STACK_BYTES: usize = 8 << 20;

/// The threads that inputs are read on. Their number is also that of the workers.
pub fn thread_pool(threads: Option<usize>) -> rayon::ThreadPoolBuilder {
    // A login node's cores are for everyone, and past this the disk is the limit.
    const MOST_BY_DEFAULT: usize = 16;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(cores.min(MOST_BY_DEFAULT)))
        .stack_size(STACK_BYTES)
}

/// For a process that does one run.
pub fn start_threads(threads: Option<u16>) -> Result<()> {
    Ok(thread_pool(threads.map(usize::from)).build_global()?)
}

#[derive(Default)]
struct Progress {
    next: usize,
    bytes_in_use: usize,
    has_failed: bool,
}

/// Hands out items in order, each once there is room for it. One that exceeds the budget runs alone.
struct Queue {
    sizes: Vec<usize>,
    budget_bytes: usize,
    progress: Mutex<Progress>,
    room: Condvar,
}

impl Queue {
    fn take(&self) -> Option<usize> {
        let must_wait = |progress: &mut Progress| {
            let needed = self.sizes.get(progress.next).copied().unwrap_or(0);
            progress.bytes_in_use > 0
                && needed > 0
                && progress.bytes_in_use + needed > self.budget_bytes
        };
        let progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let mut progress = self
            .room
            .wait_while(progress, must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        let index = progress.next;
        let size = self.sizes.get(index).filter(|_| !progress.has_failed)?;
        progress.bytes_in_use += size;
        progress.next += 1;
        Some(index)
    }

    fn finish(&self, index: usize, has_failed: bool) {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.bytes_in_use -= self.sizes[index];
        progress.has_failed |= has_failed;
        self.room.notify_all();
    }
}

/// The results, in the items' order. `bytes` estimates the memory that the work on an item takes.
///
/// The workers are plain threads and not rayon's, since only such a thread can keep Polars on itself.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    budget_bytes: usize,
    bytes: impl Fn(&T) -> usize,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let sizes = items.iter().map(bytes).collect();
    let queue = Queue {
        sizes,
        budget_bytes,
        progress: Mutex::default(),
        room: Condvar::new(),
    };
    let worker = || {
        let mut results = Vec::new();
        while let Some(index) = queue.take() {
            let result = work(&items[index]);
            queue.finish(index, result.is_err());
            results.push((index, result));
        }
        results
    };
    let mut results = std::thread::scope(|scope| {
        let spawn = |_| {
            std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, worker)
        };
        let threads: Vec<_> = (0..rayon::current_num_threads().min(items.len()))
            .map(spawn)
            .collect();
        let mut results = Vec::new();
        for thread in threads {
            results.extend(
                thread
                    .context("cannot start a thread")?
                    .join()
                    .ok()
                    .context("a worker has failed")?,
            );
        }
        anyhow::Ok(results)
    })?;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// For work whose memory is no concern.
pub fn map_small<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    map(items, 0, |_| 0, work)
}

/// Works on the items side by side, and returns the results in the items' order.
///
/// Half of the threads start with the largest, so that none is left alone with one at the end. The others start with
/// the smallest, and so never need large buffers.
pub fn by_size<T: Sync, S: Ord, R: Send>(
    items: &[T],
    size: impl Fn(&T) -> S,
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_cached_key(|&index| std::cmp::Reverse(size(&items[index])));
    // Each task takes the next item when it starts, since rayon would hand out the list in halves.
    let rest = Mutex::new(order.into_iter());
    let take = |_| {
        let from_front = rayon::current_thread_index().is_none_or(|thread| thread % 2 == 0);
        let next = rest.lock().ok().and_then(|mut rest| {
            if from_front {
                rest.next()
            } else {
                rest.next_back()
            }
        });
        let index = next.context("a worker has failed")?;
        Ok((index, work(&items[index])?))
    };
    let mut results = (0..items.len())
        .into_par_iter()
        .with_max_len(1)
        .map(take)
        .collect::<Result<Vec<_>>>()?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Fetches the items one after another and works on them side by side. The results are in the items' order.
pub fn in_order<T: Sync, F: Send, R: Send>(
    items: &[T],
    fetch: impl Fn(&T) -> F + Sync,
    work: impl Fn(&T, F) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let fetched = items.iter().map(&fetch).enumerate().par_bridge();
    let numbered = fetched.map(|(index, fetched)| Ok((index, work(&items[index], fetched)?)));
    let mut results = numbered.collect::<Result<Vec<_>>>()?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

pub type Consumer<'a, T> = &'a mut dyn FnMut(T) -> Result<ControlFlow<()>>;

/// The same as `produce(consume)`, but the producer works ahead on a thread of its own.
pub fn produce_ahead<T: Send, R: Send>(
    produce: impl FnOnce(Consumer<T>) -> Result<R> + Send,
    consume: Consumer<T>,
) -> Result<R> {
    const MOST_WAITING: usize = 16;
    let (sender, receiver) = mpsc::sync_channel(MOST_WAITING);
    let producer = move || {
        produce(&mut |item| match sender.send(item) {
            Ok(()) => Ok(ControlFlow::Continue(())),
            Err(_) => Ok(ControlFlow::Break(())),
        })
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, producer)
            .context("cannot start a thread")?;
        // Leaving the loop drops the receiver, which stops the producer.
        for item in receiver {
            if consume(item)?.is_break() {
                break;
            }
        }
        thread.join().ok().context("a worker has failed")?
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn items_share_the_budget_and_an_oversized_one_runs_alone() {
        let sizes = [40, 40, 40, 500, 10, 90, 60, 60];
        let in_use = AtomicUsize::new(0);
        let work = |&size: &usize| {
            let with_others = in_use.fetch_add(size, Ordering::SeqCst) + size;
            std::thread::sleep(std::time::Duration::from_millis(2));
            in_use.fetch_sub(size, Ordering::SeqCst);
            Ok((size, with_others))
        };
        let pool = thread_pool(Some(4)).build().unwrap();
        let results = pool
            .install(|| map(&sizes, 100, |&size| size, work))
            .unwrap();
        assert_eq!(
            results.iter().map(|(size, _)| *size).collect::<Vec<_>>(),
            sizes
        );
        assert!(
            results
                .iter()
                .all(|&(size, with_others)| with_others <= size.max(100)),
            "{results:?}"
        );
    }
}
