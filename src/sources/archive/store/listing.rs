//! The jobs that an archive holds, before any is opened.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Warnings;
use crate::sources::archive::Fault;

/// One cluster's folder.
pub struct Listing {
    pub folder: PathBuf,
    pub jobs: Vec<ListedJob>,
    pub faults: Vec<Fault>,
    pub warnings: Warnings,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedJob {
    pub path: PathBuf,
    /// Changes when the job's metadata or data does.
    pub stamp: i64,
    /// As stored. In a Parquet file, the mean over its jobs.
    pub bytes: u64,
    pub address: Address,
}

/// The jobs of a Parquet file are quick to read only in the order of their addresses.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Address {
    Parquet { file: Arc<Path>, row: usize },
    Sqlite { file: Arc<Path>, id: i64 },
    Folder,
}

impl Listing {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            jobs: Vec::new(),
            faults: Vec::new(),
            warnings: Warnings::default(),
        }
    }
}

impl Address {
    pub fn parquet_file(&self) -> Option<&Path> {
        match self {
            Self::Parquet { file, .. } => Some(file),
            _ => None,
        }
    }
}
