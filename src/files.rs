//! Files and paths: replacing a file so that a reader never sees half of it, noticing change, and globs.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow_buffer::ToByteSlice;

/// Who may read a file, within the umask.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    Owner,
}

impl Access {
    fn permissions(self) -> Permissions {
        match self {
            Self::Shared => Permissions::from_mode(0o666),
            Self::Owner => Permissions::from_mode(0o600),
        }
    }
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
    let attempt = || -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut draft = drafts()
            .permissions(access.permissions())
            .tempfile_in(folder)?;
        write(draft.as_file_mut())?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes files with hidden names, which no reader of their folder takes for the real thing.
pub fn drafts() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".").suffix(".tmp");
    builder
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
    let joined = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(below_home), Some(home)) => home.join(below_home),
        _ => folder.join(path),
    };
    let mut whole = PathBuf::new();
    for part in joined.components() {
        if part != std::path::Component::ParentDir {
            whole.push(part);
            continue;
        }
        if whole.is_symlink()
            && let Ok(target) = fs::canonicalize(&whole)
        {
            whole = target;
        }
        whole.pop();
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

/// The names in a folder, sorted. A folder that is not there holds none.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.and_then(Iterator::collect::<std::io::Result<Vec<_>>>),
    };
    let entries = entries.with_context(|| format!("cannot list {}", folder.display()))?;
    let mut names: Vec<String> = entries
        .iter()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort_unstable();
    Ok(names)
}
