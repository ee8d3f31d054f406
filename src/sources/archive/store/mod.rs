//! Where an archive keeps its jobs: in folders, in one SQLite file, or in Parquet files.
//!
//! Each form gives the same two things, a list of jobs and the bytes of one job.
//! A job inside a file has a path below that file, such as `archive.db/CLUSTER/JOBID/START`.
//!
//! Must not know: what the bytes mean. Start at [`walk`] and [`Opener::open`].

mod file;
mod folders;
mod listing;
mod parquet;
mod sqlite;

use std::path::{Path, PathBuf};

pub use self::file::{CLUSTER_FILE, FileFacts, JobFiles, StoredFile};
pub use self::listing::{Address, ListedJob, Listing};
use super::Fault;

/// Why `root` is no archive that can be read, if it is not.
pub fn refusal(root: &Path) -> Option<String> {
    let shown = root.display();
    if root.to_string_lossy().split('/').any(|part| part == "s3:") {
        return Some(format!(
            "{shown} is an S3 bucket, which sledger does not reach\nhelp: sync or mount the bucket, and give that folder, which is a file archive"
        ));
    }
    let databases = databases(root);
    if root.is_file() && databases.is_empty() && !parquet::holds_jobs(root) {
        return Some(format!(
            "{shown} is a file, and no job archive in SQLite or Parquet\nhelp: give the archive's folder, which holds a folder for each cluster"
        ));
    }
    let refusals: Option<Vec<String>> =
        databases.iter().map(|file| sqlite::refusal(file)).collect();
    let refusal = refusals?.into_iter().next()?;
    let holds_jobs = root.is_dir() && folders::walk(root).is_ok_and(|found| !found.is_empty());
    (!holds_jobs).then_some(refusal)
}

/// `root` is an archive in any form, or one cluster's folder, or one Parquet file.
pub fn walk(root: &Path) -> Result<Vec<Listing>, Fault> {
    if root.is_file() && parquet::holds_jobs(root) {
        let mut listing = Listing::new(root.parent().unwrap_or(root));
        parquet::list(root, &mut listing);
        return Ok(vec![listing]);
    }
    if root.is_file() {
        return sqlite::walk(root);
    }
    let mut listings = folders::walk(root)?;
    for file in databases(root) {
        if sqlite::refusal(&file).is_none() {
            listings.extend(sqlite::walk(&file)?);
        }
    }
    Ok(listings)
}

/// The SQLite files that `root` is, or holds at its top.
fn databases(root: &Path) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match folders::sorted_entries(root) {
        Ok(entries) => entries.iter().map(std::fs::DirEntry::path).collect(),
        Err(_) => vec![root.to_owned()],
    };
    files.retain(|file| sqlite::is_database(file));
    files
}

/// The job at this path, as the only one of its cluster's listing.
pub fn find_job(path: &Path) -> Result<Option<Listing>, Fault> {
    let Some(file) = path.ancestors().find(|above| above.is_file()) else {
        return Ok(folders::find_job(path));
    };
    let mut listings = walk(file)?;
    for listing in &mut listings {
        listing.jobs.retain(|job| job.path == path);
    }
    Ok(listings
        .into_iter()
        .find(|listing| !listing.jobs.is_empty()))
}

/// The database that holds a listing's folder, if one does.
fn database_of(folder: &Path) -> Option<&Path> {
    folder.parent().filter(|parent| parent.is_file())
}

/// The cluster.json of a listing's folder, if it has one.
pub fn cluster_file(folder: &Path) -> Result<Option<StoredFile>, Fault> {
    match database_of(folder) {
        Some(file) => sqlite::cluster_file(file, folder),
        None => folders::cluster_file(folder),
    }
}

pub fn cluster_file_facts(folder: &Path) -> Option<FileFacts> {
    match database_of(folder) {
        Some(file) => Some(sqlite::cluster_file(file, folder).ok()??.facts()),
        None => folders::cluster_file_facts(folder),
    }
}

/// The meta.json of a job that is a folder.
pub fn meta_file(job: &ListedJob) -> Option<StoredFile> {
    folders::meta_file(&job.path).ok()
}

/// Fetches the bytes of jobs, for any number of threads.
pub struct Opener {
    most_bytes: usize,
    connections: sqlite::Connections,
    cursor: parquet::SharedCursor,
}

impl Opener {
    /// A job's data that is stored in more than `most_bytes` is refused before it is read.
    pub fn new(most_bytes: usize) -> Self {
        Self {
            most_bytes,
            connections: sqlite::Connections::default(),
            cursor: parquet::SharedCursor::default(),
        }
    }

    pub fn open(&self, job: &ListedJob) -> Result<JobFiles, Fault> {
        match &job.address {
            Address::Folder => folders::open(&job.path, self.most_bytes),
            Address::Sqlite { file, id } => {
                self.connections.open(file, *id, &job.path, self.most_bytes)
            }
            Address::Parquet { file, row } => {
                self.cursor.open(file, *row, &job.path, self.most_bytes)
            }
        }
    }
}
