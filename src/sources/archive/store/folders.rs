//! The file archive: a folder for each cluster, and below it one for each job.

use std::fs::{self, DirEntry, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::file::{
    CLUSTER_FILE, DATA_FILE, FileFacts, JobFiles, META_FILE, MOST_META_BYTES, PACKED_DATA_FILE,
    StoredFile, buffer_for,
};
use super::listing::{Address, ListedJob, Listing};
use super::parquet;
use crate::files;
use crate::sources::archive::Fault;

/// Below a cluster's folder: `jobId/1000`, `jobId%1000` and, since late 2021, the start time.
const LEVELS: usize = 3;

/// `root` is an archive, or one cluster's folder in it.
pub fn walk(root: &Path) -> Result<Vec<Listing>, Fault> {
    let mut paths: Vec<PathBuf> = sorted_entries(root)?.iter().map(DirEntry::path).collect();
    let marks_a_cluster =
        |path: &PathBuf| path.ends_with(CLUSTER_FILE) || parquet::holds_jobs(path);
    if paths.iter().any(marks_a_cluster) {
        return Ok(vec![list(root, 0)]);
    }
    paths.retain(|path| path.is_dir() && !is_loop(path, root));
    let listings = paths.iter().map(|folder| list(folder, 0));
    Ok(listings.filter(is_cluster).collect())
}

fn is_cluster(listing: &Listing) -> bool {
    !listing.jobs.is_empty()
        || !listing.faults.is_empty()
        || !listing.warnings.is_empty()
        || listing.folder.join(CLUSTER_FILE).exists()
}

/// A job's folder that was copied out of its archive stands for its cluster's too.
pub fn find_job(folder: &Path) -> Option<Listing> {
    if !folder.join(META_FILE).exists() {
        return None;
    }
    let mut above = folder.ancestors().take(LEVELS + 2);
    let cluster = above.find(|above| above.join(CLUSTER_FILE).exists());
    Some(Listing {
        folder: cluster.unwrap_or(folder).to_owned(),
        ..list(folder, LEVELS)
    })
}

pub fn sorted_entries(folder: &Path) -> Result<Vec<DirEntry>, Fault> {
    let mut entries: Vec<DirEntry> = fs::read_dir(folder)
        .and_then(Iterator::collect)
        .map_err(|error| Fault::io(folder, &error))?;
    entries.retain(|entry| {
        !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.file_name() != "lost+found"
    });
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}

fn is_loop(link: &Path, folder: &Path) -> bool {
    link.is_symlink()
        && fs::canonicalize(link)
            .ok()
            .zip(fs::canonicalize(folder).ok())
            .is_none_or(|(target, here)| here.starts_with(target))
}

/// Through a link, if it is one. A link that leads nowhere is described itself, and refused when it is opened.
fn describe(entry: &DirEntry) -> Option<Metadata> {
    let own = entry.metadata().ok()?;
    if own.is_symlink() {
        fs::metadata(entry.path()).ok().or(Some(own))
    } else {
        Some(own)
    }
}

fn list(folder: &Path, level: usize) -> Listing {
    let mut listing = Listing::new(folder);
    let entries = sorted_entries(folder).unwrap_or_else(|fault| {
        listing.faults.push(fault);
        Vec::new()
    });
    let mut job_files = Vec::new();
    let mut below = Vec::new();
    for entry in entries {
        let name = entry.file_name();
        if name == META_FILE || name == DATA_FILE || name == PACKED_DATA_FILE {
            job_files.extend(describe(&entry));
            continue;
        }
        let path = entry.path();
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        if kind.is_symlink() && is_loop(&path, folder) {
            listing.faults.push(Fault::new(
                &path,
                "this link leads nowhere, or round in a loop",
            ));
        } else if level < LEVELS && (kind.is_dir() || (kind.is_symlink() && path.is_dir())) {
            below.push(path);
        } else if level == 0 && parquet::holds_jobs(&path) {
            parquet::list(&path, &mut listing);
        }
    }
    if !job_files.is_empty() {
        listing.jobs.push(ListedJob {
            path: folder.to_owned(),
            stamp: files::stamp(&job_files),
            bytes: job_files.iter().map(MetadataExt::size).sum(),
            address: Address::Folder,
        });
    }
    for more in list_below(&below, level) {
        listing.jobs.extend(more.jobs);
        listing.faults.extend(more.faults);
    }
    listing
}

/// Only the top level is spread over threads: each of its folders holds up to a thousand jobs.
fn list_below(folders: &[PathBuf], level: usize) -> Vec<Listing> {
    let deeper = |folder: &PathBuf| list(folder, level + 1);
    if level == 0 {
        folders.par_iter().map(deeper).collect()
    } else {
        folders.iter().map(deeper).collect()
    }
}

pub fn open(folder: &Path, most_bytes: usize) -> Result<JobFiles, Fault> {
    let meta = meta_file(folder)?;
    let candidates = [folder.join(PACKED_DATA_FILE), folder.join(DATA_FILE)];
    let data_path = candidates.into_iter().find(|path| is_there(path));
    Ok(JobFiles {
        meta,
        data: data_path.map(|path| read(path, most_bytes)).transpose()?,
        has_whole_meta: true,
    })
}

pub fn meta_file(folder: &Path) -> Result<StoredFile, Fault> {
    read(folder.join(META_FILE), MOST_META_BYTES)
}

pub fn cluster_file(folder: &Path) -> Result<Option<StoredFile>, Fault> {
    let path = folder.join(CLUSTER_FILE);
    if !is_there(&path) {
        return Ok(None);
    }
    read(path, MOST_META_BYTES).map(Some)
}

pub fn cluster_file_facts(folder: &Path) -> Option<FileFacts> {
    let file = fs::metadata(folder.join(CLUSTER_FILE)).ok()?;
    Some(FileFacts {
        bytes: file.len(),
        stamp: files::stamp(&[file]),
    })
}

/// True also for a link that leads nowhere, which is a fault and no absence.
fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn read(path: PathBuf, limit: usize) -> Result<StoredFile, Fault> {
    let io = |error: std::io::Error| Fault::io(&path, &error);
    // Looked at before it is opened, since opening a pipe would wait for ever.
    let described = fs::metadata(&path).map_err(io)?;
    if !described.is_file() {
        return Err(Fault::new(&path, "this is not a regular file"));
    }
    let mut bytes = buffer_for(&path, described.len(), limit)?;
    let file = fs::File::open(&path).map_err(io)?;
    file.take(limit as u64)
        .read_to_end(&mut bytes)
        .map_err(io)?;
    Ok(StoredFile { path, bytes })
}
