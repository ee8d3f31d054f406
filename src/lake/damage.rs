//! Finds the files that are not as the manifest says.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use super::{DataFile, Lake};
use crate::files;

/// A file that is missing, or whose content does not match the hash in its name.
#[derive(Clone, Debug)]
pub struct Damage {
    pub table: String,
    pub file: DataFile,
    pub path: PathBuf,
    fault: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path.display(), self.fault)
    }
}

impl std::error::Error for Damage {}

impl Lake {
    /// A file's bytes, if they are the ones that were written.
    pub(super) fn checked_bytes(&self, table: &str, file: &DataFile) -> anyhow::Result<Vec<u8>> {
        let path = self.path(table, file);
        let fault = match std::fs::read(&path) {
            Ok(bytes) if bytes.len() as u64 != file.bytes => {
                format!("has {} bytes, and should have {}", bytes.len(), file.bytes)
            }
            Ok(bytes) if file.part.file_name(&bytes) != file.name => "has been altered".to_owned(),
            Ok(bytes) => return Ok(bytes),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => "is missing".to_owned(),
            // The file may be whole, so it must not be given up.
            Err(error) => anyhow::bail!("{} cannot be read: {error}", path.display()),
        };
        Err(Damage {
            table: table.into(),
            file: file.clone(),
            path,
            fault,
        }
        .into())
    }

    pub fn check(&self, table: &str, file: &DataFile) -> anyhow::Result<()> {
        self.checked_bytes(table, file).map(drop)
    }

    fn every_file(&self) -> impl Iterator<Item = (&str, &DataFile)> {
        let tables = self.manifest.tables.iter();
        tables.flat_map(|(table, files)| files.iter().map(move |file| (table.as_str(), file)))
    }

    /// Reads every file.
    pub fn damaged_files(&self) -> anyhow::Result<Vec<Damage>> {
        let errors = self
            .every_file()
            .filter_map(|(table, file)| self.check(table, file).err());
        errors.map(anyhow::Error::downcast).collect()
    }

    fn names_on_disk(&self, table: &str) -> BTreeSet<String> {
        let names = |folder: &PathBuf| files::names_in(&folder.join(table)).unwrap_or_default();
        self.folders.iter().flat_map(names).collect()
    }

    /// Only lists the folders.
    pub fn lacks_a_file(&self) -> bool {
        self.manifest.tables.iter().any(|(table, files)| {
            let names = self.names_on_disk(table);
            files.iter().any(|file| !names.contains(&file.name))
        })
    }

    /// Everything that is not as the manifest says, a line for each.
    pub fn faults(&self) -> Vec<String> {
        let errors = self
            .every_file()
            .filter_map(|(table, file)| self.check(table, file).err());
        let mut faults: Vec<String> = errors.map(|error| error.to_string()).collect();
        for (table, files) in &self.manifest.tables {
            let mut unlisted = self.names_on_disk(table);
            for file in files {
                unlisted.remove(&file.name);
            }
            let link = self.root.join(table);
            for name in unlisted {
                faults.push(format!(
                    "{} is not in the manifest",
                    link.join(name).display()
                ));
            }
            if !link.is_dir() {
                faults.push(format!(
                    "{} is missing; the next run makes this link again",
                    link.display()
                ));
            }
        }
        faults
    }
}
