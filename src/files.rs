//! Writing a file so that a reader sees the old one or the new one, never half.

use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow_buffer::ToByteSlice;

/// Who may read a file, within the umask.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    Owner,
}

pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace_as(path, bytes.as_ref(), Access::Shared)
}

/// A file that already holds these bytes is left alone, with its time.
pub fn replace_as(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    let same_size = fs::metadata(path).is_ok_and(|old| old.len() == bytes.len() as u64);
    if same_size && fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    replace_with(path, access, |file| Ok(file.write_all(bytes)?))
}

pub fn replace_with(
    path: &Path,
    access: Access,
    write: impl FnOnce(&mut File) -> Result<()>,
) -> Result<()> {
    let draft = draft_path(path);
    let attempt = || -> Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mode = if access == Access::Owner {
            0o600
        } else {
            0o666
        };
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(&draft)?;
        write(&mut file)?;
        file.sync_data()?;
        Ok(fs::rename(&draft, path)?)
    };
    attempt()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A hidden name beside `path`, which no reader of the folder takes for the real thing.
pub fn draft_path(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{name}.{}.tmp", std::process::id()))
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .with_context(|| format!("cannot sync {}", path.display()))
}

/// Removes a folder with all in it. One that is already gone is no error.
pub fn remove_tree(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// One that is already gone is no error.
pub fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

pub fn sha256(path: &Path) -> std::io::Result<String> {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    let mut reader = std::io::BufReader::with_capacity(1 << 16, File::open(path)?);
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hex::encode(digest.finish()));
        }
        digest.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// Changes when any of these files does. The change time catches a rewrite that keeps size and modification time.
pub fn stamp(files: &[fs::Metadata]) -> i64 {
    use std::os::unix::fs::MetadataExt;
    let facts = |file: &fs::Metadata| {
        [
            file.size() as i64,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ]
    };
    stamp_of(&files.iter().flat_map(facts).collect::<Vec<_>>())
}

/// From each file's size, and the seconds and nanoseconds of its two times.
pub fn stamp_of(facts: &[i64]) -> i64 {
    crate::text::fingerprint(facts.to_byte_slice()) as i64
}

/// `path` as seen from `folder`, without `.` and `..`. Links inside it stay, so a mount can move behind one.
pub fn absolute(folder: &Path, path: &Path) -> PathBuf {
    let home = path
        .strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map(|(rest, home)| home.join(rest));
    let mut whole = PathBuf::new();
    for part in home.unwrap_or_else(|| folder.join(path)).components() {
        if part == std::path::Component::ParentDir {
            whole = if whole.is_symlink() {
                fs::canonicalize(&whole).unwrap_or(whole)
            } else {
                whole
            };
            whole.pop();
        } else {
            whole.push(part);
        }
    }
    whole
}

pub const GLOB_OPTIONS: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Only the part that does not exist is a pattern: the folders above it may have brackets in their names.
pub fn glob_pattern(source: &Path) -> String {
    let root = source
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(Path::new(""));
    let escaped = glob::Pattern::escape(&root.to_string_lossy());
    Path::new(&escaped)
        .join(source.strip_prefix(root).unwrap_or(source))
        .to_string_lossy()
        .into_owned()
}

/// The path itself if it exists, and else those that it matches as a glob.
pub fn matches(source: &Path) -> Vec<PathBuf> {
    if source.exists() {
        return vec![source.to_owned()];
    }
    glob::glob_with(&glob_pattern(source), GLOB_OPTIONS)
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}
