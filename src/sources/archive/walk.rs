//! Lists an archive's jobs without opening their files.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Fault;
use crate::files;

/// Below a cluster's folder: `jobId/1000`, `jobId%1000` and, since late 2021, the start time.
const LEVELS: usize = 3;
const CONVERT: &str = "convert it to the file back end with cc-backend's `archive-manager`, and give sledger that folder";

pub struct JobFolder {
    pub path: PathBuf,
    /// Changes when `meta.json` or the data file does.
    pub stamp: i64,
    pub bytes: u64,
}

/// One cluster's folder.
#[derive(Default)]
pub struct Listing {
    pub folder: PathBuf,
    pub jobs: Vec<JobFolder>,
    pub faults: Vec<Fault>,
}

/// Why this is a back end that sledger does not read, if it is one.
pub fn back_end(root: &Path) -> Option<String> {
    let refuse = |name: &str| {
        Some(format!(
            "{} is a job archive in the {name} back end, which sledger does not read\nhelp: {CONVERT}",
            root.display()
        ))
    };
    if root.to_string_lossy().split('/').any(|part| part == "s3:") {
        return refuse("S3")
            .map(|text| text + "; or copy the bucket, whose keys are the same paths");
    }
    let is_sqlite = |path: &Path| {
        let mut magic = [0; 15];
        path.is_file()
            && fs::File::open(path)
                .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut magic))
                .is_ok()
            && magic == *b"SQLite format 3"
    };
    let inside = |folder: &Path| {
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect::<Vec<_>>()
    };
    let top = inside(root);
    let is_parquet = |path: &PathBuf| path.extension() == Some(OsStr::new("parquet"));
    if is_sqlite(root)
        || (!top.iter().any(|path| path.is_dir()) && top.iter().any(|path| is_sqlite(path)))
    {
        return refuse("SQLite");
    }
    let has_parquet = is_parquet(&root.to_owned())
        || top
            .iter()
            .any(|path| is_parquet(path) || inside(path).iter().any(is_parquet));
    if has_parquet { refuse("Parquet") } else { None }
}

/// `root` is an archive, or one cluster's folder in it.
pub fn walk(root: &Path) -> Result<Vec<Listing>, Fault> {
    let entries = sorted_entries(root)?;
    let mut folders: Vec<PathBuf> = entries
        .iter()
        .map(DirEntry::path)
        .filter(|path| path.is_dir() && !is_loop(path, root))
        .collect();
    if entries
        .iter()
        .any(|entry| entry.file_name() == "cluster.json")
    {
        folders = vec![root.to_owned()];
    }
    let listings = folders.into_iter().map(|folder| Listing {
        folder: folder.clone(),
        ..list(&folder, 0)
    });
    Ok(listings
        .filter(|listing| {
            !listing.jobs.is_empty()
                || !listing.faults.is_empty()
                || listing.folder.join("cluster.json").exists()
        })
        .collect())
}

fn sorted_entries(folder: &Path) -> Result<Vec<DirEntry>, Fault> {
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
    let mut listing = Listing::default();
    let entries = sorted_entries(folder)
        .map_err(|fault| listing.faults.push(fault))
        .unwrap_or_default();
    let (mut job_files, mut below) = (Vec::new(), Vec::new());
    for entry in entries {
        let (name, kind) = (entry.file_name(), entry.file_type());
        if name == "meta.json" || name == "data.json" || name == "data.json.gz" {
            job_files.extend(describe(&entry));
        } else if kind.as_ref().is_ok_and(fs::FileType::is_symlink)
            && is_loop(&entry.path(), folder)
        {
            listing.faults.push(Fault::new(
                &entry.path(),
                "this link leads nowhere, or round in a loop",
            ));
        } else if level < LEVELS
            && kind.is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
        {
            below.push(entry.path());
        }
    }
    if !job_files.is_empty() {
        let bytes = job_files.iter().map(MetadataExt::size).sum();
        listing.jobs.push(JobFolder {
            path: folder.to_owned(),
            stamp: files::stamp(&job_files),
            bytes,
        });
    }
    // Only the top level is spread over threads: each of its folders holds up to a thousand jobs.
    let deeper = |folder: &PathBuf| list(folder, level + 1);
    for more in if level == 0 {
        below.par_iter().map(deeper).collect::<Vec<_>>()
    } else {
        below.iter().map(deeper).collect()
    } {
        listing.jobs.extend(more.jobs);
        listing.faults.extend(more.faults);
    }
    listing
}
