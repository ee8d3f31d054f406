//! The bytes of a job, as a store gives them.

use std::path::{Path, PathBuf};

use crate::sources::archive::{Fault, scan};
use crate::tables::ArchivedContent;
use crate::text;

pub const CLUSTER_FILE: &str = "cluster.json";
pub const META_FILE: &str = "meta.json";
pub const DATA_FILE: &str = "data.json";
pub const PACKED_DATA_FILE: &str = "data.json.gz";

/// The limit for `meta.json` and `cluster.json`.
pub const MOST_META_BYTES: usize = 64 << 20;

pub struct StoredFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

pub struct FileFacts {
    /// Changes when the file does.
    pub stamp: i64,
    pub bytes: u64,
}

pub struct JobFiles {
    pub meta: StoredFile,
    pub data: Option<StoredFile>,
    /// False if `meta` was rebuilt from Parquet's columns, which lack some of its fields.
    pub has_whole_meta: bool,
}

impl StoredFile {
    pub fn json_text(&self) -> Result<String, Fault> {
        let text = text::decode(&self.bytes).into_owned();
        crate::json::check_depth(text.as_bytes()).map_err(|why| Fault::new(&self.path, why))?;
        Ok(text)
    }

    pub fn facts(&self) -> FileFacts {
        FileFacts {
            stamp: text::fingerprint(&self.bytes) as i64,
            bytes: self.bytes.len() as u64,
        }
    }
}

impl JobFiles {
    pub fn content(&self) -> ArchivedContent {
        match (&self.data, self.has_whole_meta) {
            (None, _) => ArchivedContent::MetaOnly,
            (Some(_), true) => ArchivedContent::Whole,
            (Some(_), false) => ArchivedContent::Retained,
        }
    }
}

/// An empty buffer with room for a file of this size, if that is within the limit.
pub fn buffer_for(path: &Path, size: u64, limit: usize) -> Result<Vec<u8>, Fault> {
    if size > limit as u64 {
        return Err(Fault::too_large(path, limit));
    }
    let mut bytes = Vec::new();
    // One more, or `read_to_end` would double it to find the end.
    bytes
        .try_reserve_exact(size as usize + 1)
        .map_err(|_| Fault::unreadable(path, scan::Unreadable::NoMemory))?;
    Ok(bytes)
}
