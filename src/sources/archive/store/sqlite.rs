//! The SQLite archive: one file, with a row for each job and one for each cluster.
//!
//! cc-backend may be writing to it. Nothing here changes it, or creates a file beside it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Row, Statement};

use super::file::{CLUSTER_FILE, DATA_FILE, JobFiles, META_FILE, MOST_META_BYTES, StoredFile};
use super::listing::{Address, ListedJob, Listing};
use crate::sources::archive::Fault;
use crate::{files, text};

const MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// `updated_at` stands behind the data in a row, so reading it means going through all of that.
/// It is asked only of small rows. In a larger one, a change shows in the metadata or in the data's size.
const STAMP_QUERY: &str = "
    SELECT CASE WHEN octet_length(meta_json) <= ?2 THEN meta_json END,
        coalesce(octet_length(data_json), 0),
        CASE WHEN coalesce(octet_length(data_json), 0) <= 65536 THEN updated_at END
    FROM jobs WHERE id = ?1";

pub fn is_database(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let mut read_start = || std::fs::File::open(path)?.read_exact(&mut start);
    path.is_file() && read_start().is_ok() && start == *MAGIC
}

/// What this database is, if it can be read and is no job archive.
pub fn refusal(file: &Path) -> Option<String> {
    let database = connect(file).ok()?;
    let has_table = |name: &str| database.table_exists(None, name).ok();
    let what = match (has_table("jobs")?, has_table("job")?) {
        (true, _) => return None,
        (_, true) => "cc-backend's main database, `job.db`, which holds no series",
        _ => "an SQLite database without the table `jobs`, and so no job archive",
    };
    Some(format!(
        "{} is {what}\nhelp: give the job archive, whose path is under `archive` in cc-backend's config.json",
        file.display()
    ))
}

/// A plain read-only connection would create the log and its index, as sledger's user, and lock cc-backend out.
fn connect(file: &Path) -> rusqlite::Result<Connection> {
    // SQLite keeps its log beside the file that a link leads to.
    let file = std::fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let has_beside = |suffix: &str| Path::new(&format!("{}{suffix}", file.display())).exists();
    let open = |options: &str| {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Connection::open_with_flags(format!("file://{}?{options}", in_uri(&file)), flags)
    };
    match (has_beside("-wal"), has_beside("-shm")) {
        (true, true) => open("readonly_shm=1"),
        (false, _) => open("immutable=1"),
        // A copy with its log. Without locks and in exclusive mode, SQLite indexes the log in memory.
        (true, false) => {
            let database = open("vfs=unix-none")?;
            database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            database.pragma_update(None, "locking_mode", "exclusive")?;
            Ok(database)
        }
    }
}

fn in_uri(file: &Path) -> String {
    let path = file.to_string_lossy();
    path.replace('%', "%25")
        .replace('?', "%3F")
        .replace('#', "%23")
}

fn folder_of(file: &Path, cluster: &str) -> PathBuf {
    file.join(text::path_safe(cluster))
}

/// A listing for each cluster that has jobs or a row of its own.
pub fn walk(file: &Path) -> Result<Vec<Listing>, Fault> {
    list(&file.into()).map_err(|error| Fault::io(file, &error))
}

fn list(file: &Arc<Path>) -> rusqlite::Result<Vec<Listing>> {
    let database = connect(file)?;
    let mut listings = BTreeMap::new();
    for cluster in cluster_names(&database)? {
        let listing = Listing::new(&folder_of(file, &cluster));
        listings.insert(cluster, listing);
    }
    let mut stamps = database.prepare(STAMP_QUERY)?;
    for key in job_keys(&database)? {
        let id = key.id;
        let listing = listings
            .entry(key.cluster)
            .or_insert_with_key(|cluster| Listing::new(&folder_of(file, cluster)));
        let path = listing
            .folder
            .join(format!("{}/{}", key.job_id, key.start_time));
        // A row that cannot be described is rejected when it is opened.
        let (stamp, bytes) = stamp_and_size(&mut stamps, id).unwrap_or((id, 0));
        let address = Address::Sqlite {
            file: Arc::clone(file),
            id,
        };
        listing.jobs.push(ListedJob {
            path,
            stamp,
            bytes,
            address,
        });
    }
    Ok(listings.into_values().collect())
}

struct JobKey {
    id: i64,
    cluster: String,
    job_id: i64,
    start_time: i64,
}

/// An index answers this, so a damaged row does not end the list. It is read to its end before any row:
/// after a failed lookup SQLite seeks its place again, which in a damaged index can go on for ever.
fn job_keys(database: &Connection) -> rusqlite::Result<Vec<JobKey>> {
    let mut query = database.prepare("SELECT id, cluster, job_id, start_time FROM jobs")?;
    let keys = query.query_map([], |row| {
        let id = row.get("id")?;
        Ok(JobKey {
            id,
            cluster: row.get("cluster")?,
            job_id: row.get("job_id").unwrap_or(id),
            start_time: row.get("start_time").unwrap_or(id),
        })
    })?;
    keys.collect()
}

fn cluster_names(database: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut names = database.prepare("SELECT name FROM clusters")?;
    names.query_map([], |row| row.get(0))?.collect()
}

fn stamp_and_size(query: &mut Statement, id: i64) -> rusqlite::Result<(i64, u64)> {
    query.query_row([id, MOST_META_BYTES as i64], |row| {
        let meta = row.get_ref(0)?.as_bytes_or_null()?.unwrap_or_default();
        let data_bytes: i64 = row.get(1)?;
        let updated: Option<i64> = row.get(2)?;
        let facts = [
            id,
            text::fingerprint(meta) as i64,
            data_bytes,
            updated.unwrap_or(0),
        ];
        Ok((
            files::stamp_of(&facts),
            meta.len() as u64 + data_bytes as u64,
        ))
    })
}

fn bytes_of(row: &Row, column: usize) -> rusqlite::Result<Option<Vec<u8>>> {
    Ok(row.get_ref(column)?.as_bytes_or_null()?.map(<[u8]>::to_vec))
}

pub fn cluster_file(file: &Path, folder: &Path) -> Result<Option<StoredFile>, Fault> {
    let path = folder.join(CLUSTER_FILE);
    let bytes = cluster_config(file, folder).map_err(|error| Fault::io(&path, &error))?;
    Ok(bytes.map(|bytes| StoredFile { path, bytes }))
}

fn cluster_config(file: &Path, folder: &Path) -> rusqlite::Result<Option<Vec<u8>>> {
    let database = connect(file)?;
    let names = cluster_names(&database)?;
    let Some(name) = names.iter().find(|name| folder_of(file, name) == folder) else {
        return Ok(None);
    };
    let query = "SELECT config_json FROM clusters WHERE name = ?1";
    database.query_row(query, [name], |row| bytes_of(row, 0))
}

/// The connections that no thread is using now.
#[derive(Default)]
pub struct Connections(Mutex<Vec<(Arc<Path>, Connection)>>);

impl Connections {
    pub fn open(
        &self,
        file: &Arc<Path>,
        id: i64,
        job: &Path,
        most_bytes: usize,
    ) -> Result<JobFiles, Fault> {
        let database = self
            .take(file)
            .map_err(|error| Fault::io(&job.join(META_FILE), &error))?;
        let files = read_job(&database, id, job, most_bytes)?;
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push((Arc::clone(file), database));
        Ok(files)
    }

    fn take(&self, file: &Arc<Path>) -> rusqlite::Result<Connection> {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match idle.iter().position(|(connected, _)| connected == file) {
            Some(place) => Ok(idle.swap_remove(place).1),
            None => connect(file),
        }
    }
}

fn read_job(
    database: &Connection,
    id: i64,
    job: &Path,
    most_bytes: usize,
) -> Result<JobFiles, Fault> {
    let meta_path = job.join(META_FILE);
    let meta = read_column(database, id, "meta_json", &meta_path, MOST_META_BYTES)?;
    Ok(JobFiles {
        meta: meta.ok_or_else(|| Fault::new(&meta_path, "`meta_json` is empty"))?,
        data: read_column(database, id, "data_json", &job.join(DATA_FILE), most_bytes)?,
        has_whole_meta: true,
    })
}

/// `None` for a NULL or an empty value. One over the limit is not fetched.
fn read_column(
    database: &Connection,
    id: i64,
    column: &str,
    path: &Path,
    limit: usize,
) -> Result<Option<StoredFile>, Fault> {
    let failed = |error: rusqlite::Error| Fault::io(path, &error);
    let sql = format!(
        "SELECT octet_length({column}), CASE WHEN octet_length({column}) <= ?2 THEN {column} END FROM jobs WHERE id = ?1"
    );
    let mut query = database.prepare(&sql).map_err(failed)?;
    let read = |row: &Row| Ok((row.get::<_, Option<i64>>(0)?, bytes_of(row, 1)?));
    match query.query_row([id, limit as i64], read).map_err(failed)? {
        (None | Some(0), _) => Ok(None),
        (Some(_), None) => Err(Fault::too_large(path, limit)),
        (Some(_), Some(bytes)) => Ok(Some(StoredFile {
            path: path.to_owned(),
            bytes,
        })),
    }
}
