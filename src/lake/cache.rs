//! The batches of the files last written or read, so that one stage hands them to the next undecoded.

use std::collections::VecDeque;
use std::sync::Mutex;

use arrow_array::RecordBatch;

use super::DataFile;

/// Holds nothing until it is given room.
#[derive(Default)]
pub struct Cache {
    most_bytes: usize,
    /// The one used longest ago comes first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    table: &'static str,
    name: String,
    batch: RecordBatch,
    bytes: usize,
}

/// Keeps a search short where a lake has very many small files.
const MOST_ENTRIES: usize = 512;
/// Larger batches would push each other out before they are used again.
const LEAST_ENTRIES: usize = 8;

impl Cache {
    pub fn new(most_bytes: usize) -> Self {
        Self {
            most_bytes,
            entries: Mutex::default(),
        }
    }

    pub fn get(&self, table: &str, file: &DataFile) -> Option<RecordBatch> {
        let mut entries = self.entries.lock().ok()?;
        let index = entries
            .iter()
            .rposition(|entry| entry.name == file.name && entry.table == table)?;
        let entry = entries.remove(index)?;
        let batch = entry.batch.clone();
        entries.push_back(entry);
        Some(batch)
    }

    pub fn put(&self, table: &'static str, file: &DataFile, batch: &RecordBatch) {
        let bytes = batch.get_array_memory_size();
        let Ok(mut entries) = self.entries.lock() else {
            return;
        };
        if bytes > self.most_bytes / LEAST_ENTRIES {
            return;
        }
        entries.push_back(Entry {
            table,
            name: file.name.clone(),
            batch: batch.clone(),
            bytes,
        });
        let mut held: usize = entries.iter().map(|entry| entry.bytes).sum();
        while (held > self.most_bytes || entries.len() > MOST_ENTRIES)
            && let Some(oldest) = entries.pop_front()
        {
            held -= oldest.bytes;
        }
    }
}
