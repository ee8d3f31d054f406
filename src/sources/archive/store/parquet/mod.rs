//! The Parquet archive: files in a cluster's folder, with a row for each job.
//!
//! A file is one row group, and can be one page. So the column of series is read as a stream, one job at a time.
//!
//! Must not know: what a job's JSON means.

mod columns;
mod damage;
mod lengths;
mod pages;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use indexmap::IndexMap;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;

use self::columns::{DATA_COLUMN, Rows};
use self::pages::Stream;
use super::file::{JobFiles, META_FILE, PACKED_DATA_FILE, StoredFile};
use super::listing::{Address, ListedJob, Listing};
use crate::files;
use crate::sources::archive::Fault;

const MAGIC: &[u8; 4] = b"PAR1";

/// By its name. cc-backend keeps the states of nodes in Parquet files too.
pub fn holds_jobs(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".parquet") && !name.starts_with("cc-nodestate-")
}

/// Adds the file's jobs to its cluster's listing.
pub fn list(path: &Path, listing: &mut Listing) {
    match is_finished(path) {
        Ok(true) => match jobs(&path.into()) {
            Ok(jobs) => listing.jobs.extend(jobs),
            Err(error) => listing.faults.push(fault(path, error)),
        },
        Ok(false) => listing.warnings.add(
            "a Parquet file has no footer: it is still being written or was cut short, and is left for the next run",
            path.display(),
        ),
        Err(error) => listing.faults.push(Fault::io(path, &error)),
    }
}

fn is_finished(path: &Path) -> std::io::Result<bool> {
    let described = path.metadata()?;
    if !described.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let mut end = [0; MAGIC.len()];
    if described.len() > MAGIC.len() as u64 {
        File::open(path)?.read_exact_at(&mut end, described.len() - MAGIC.len() as u64)?;
    }
    Ok(end == *MAGIC)
}

/// Of two rows of one job, the later counts.
fn jobs(file: &Arc<Path>) -> Result<Vec<ListedJob>> {
    let described = file.metadata()?;
    let keys = damage::as_error(|| columns::job_keys(file))?;
    let bytes = described.len() / keys.len().max(1) as u64;
    let stamp = files::stamp(&[described]);
    let rows: IndexMap<_, _> = keys.into_iter().zip(0..).collect();
    let mut jobs = Vec::new();
    for (key, row) in rows {
        jobs.push(ListedJob {
            path: file.join(format!("{}/{}", key.job_id, key.start_time)),
            stamp,
            bytes,
            address: Address::Parquet {
                file: Arc::clone(file),
                row,
            },
        });
    }
    jobs.sort_by(|a, b| a.address.cmp(&b.address));
    Ok(jobs)
}

fn fault(path: &Path, error: anyhow::Error) -> Fault {
    match error.downcast::<Fault>() {
        Ok(fault) => fault,
        Err(error) => Fault {
            // The system's own errors, such as a lost mount, can pass.
            is_transient: error.chain().any(is_from_system),
            ..Fault::new(path, format_args!("cannot read this Parquet data: {error}"))
        },
    }
}

fn is_from_system(cause: &(dyn std::error::Error + 'static)) -> bool {
    let io = cause.downcast_ref::<std::io::Error>();
    io.is_some_and(|error| error.raw_os_error().is_some())
}

/// The place in the file that was read last.
#[derive(Default)]
pub struct SharedCursor(Mutex<Option<Cursor>>);

struct Cursor {
    file: Arc<Path>,
    meta: Rows,
    data: Data,
}

enum Data {
    Streamed(Stream),
    /// For a file that another tool has written again, in a way that cannot be streamed.
    ByPage(Rows),
}

impl SharedCursor {
    pub fn open(
        &self,
        file: &Arc<Path>,
        row: usize,
        job: &Path,
        most_bytes: usize,
    ) -> Result<JobFiles, Fault> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cursor = match held.take().filter(|cursor| cursor.file == *file) {
            Some(cursor) => cursor,
            None => damage::as_error(|| Cursor::new(file))
                .map_err(|error| fault(&job.join(META_FILE), error))?,
        };
        held.insert(cursor).job(row, job, most_bytes)
    }
}

impl Cursor {
    fn new(file: &Arc<Path>) -> Result<Self> {
        let footer: ArrowReaderMetadata = columns::footer(file)?;
        let data = match Stream::new(file, footer.metadata(), DATA_COLUMN)? {
            Some(stream) => Data::Streamed(stream),
            None => Data::ByPage(Rows::of_data(file, &footer)),
        };
        Ok(Self {
            file: Arc::clone(file),
            meta: Rows::of_meta(file, &footer),
            data,
        })
    }

    fn job(&mut self, row: usize, job: &Path, most_bytes: usize) -> Result<JobFiles, Fault> {
        let meta_path = job.join(META_FILE);
        let meta = self
            .meta
            .meta_json(row, &meta_path)
            .map_err(|error| fault(&meta_path, error))?;
        let data_path = job.join(PACKED_DATA_FILE);
        let data = match &mut self.data {
            Data::Streamed(stream) => stream.value(row, &data_path, most_bytes),
            Data::ByPage(rows) => rows.data(row, &data_path, most_bytes),
        };
        let data = data.map_err(|error| fault(&data_path, error))?;
        Ok(JobFiles {
            meta: StoredFile {
                path: meta_path,
                bytes: meta,
            },
            data: (!data.is_empty()).then_some(StoredFile {
                path: data_path,
                bytes: data,
            }),
            has_whole_meta: false,
        })
    }
}
