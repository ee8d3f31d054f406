//! The inputs that exist now, and every version of them that a run has seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use super::centre::{Job, SACCT_HEADER, SQUEUE_HEADER, Sighting};
use crate::support::Scratch;

#[derive(Clone, PartialEq)]
pub enum Dump {
    Sacct(Vec<Sighting>),
    /// A snapshot has only its file's time.
    Squeue(i64, Vec<Sighting>),
    Sinfo(i64, String),
    Sreport(String),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Archived {
    pub project: u8,
    pub cpu_percent: u8,
}

#[derive(Default)]
pub struct Inputs {
    /// By file name.
    pub dumps: BTreeMap<String, Dump>,
    /// By job id.
    pub archived: BTreeMap<i64, Archived>,
    dump_versions: BTreeMap<String, Vec<Dump>>,
    forgotten_versions: BTreeMap<String, Vec<Dump>>,
    archived_as_last_read: BTreeMap<i64, Archived>,
}

impl Dump {
    fn sightings(&self) -> &[Sighting] {
        match self {
            Self::Sacct(rows) | Self::Squeue(_, rows) => rows,
            Self::Sinfo(..) | Self::Sreport(_) => &[],
        }
    }

    pub fn write(&self, scratch: &Scratch, name: &str) {
        let lines: String = self.sightings().iter().map(|row| &*row.line).collect();
        let text = match self {
            Self::Sacct(_) => SACCT_HEADER.to_owned() + &lines,
            Self::Squeue(..) => SQUEUE_HEADER.to_owned() + &lines,
            Self::Sinfo(_, text) | Self::Sreport(text) => text.clone(),
        };
        let name = format!("dumps/{name}");
        scratch.write(&name, text);
        if let Self::Squeue(time, _) | Self::Sinfo(time, _) = *self {
            let file = File::open(scratch.path(&name)).unwrap();
            let modified = UNIX_EPOCH + Duration::from_secs(time as u64);
            file.set_modified(modified).unwrap();
        }
    }

    /// Takes over what a later version of the same file says of the jobs that have ended.
    fn corrected_by(mut self, later: &Self) -> Self {
        if let Self::Sacct(rows) = &mut self {
            for row in rows.iter_mut().filter(|row| row.has_ended) {
                if let Some(newer) = later.sightings().iter().find(|newer| newer.id == row.id) {
                    *row = newer.clone();
                }
            }
        }
        self
    }
}

impl Archived {
    /// Returns the job's folder.
    pub fn write(self, scratch: &Scratch, id: i64) -> String {
        let job = Job::new(id);
        scratch.job(id, job.meta(self.project), job.metrics(self.cpu_percent))
    }
}

impl Inputs {
    pub fn note_run(&mut self) {
        for (name, dump) in &self.dumps {
            let forgotten = self.forgotten_versions.get(name);
            if forgotten.is_some_and(|versions| versions.contains(dump)) {
                continue;
            }
            let versions = self.dump_versions.entry(name.clone()).or_default();
            if versions.last() != Some(dump) {
                versions.push(dump.clone());
            }
        }
        self.archived_as_last_read.extend(&self.archived);
    }

    pub fn names_read(&self) -> Vec<String> {
        self.dump_versions.keys().cloned().collect()
    }

    pub fn forget(&mut self, name: &str) {
        let versions = self.dump_versions.remove(name).unwrap();
        let forgotten = self.forgotten_versions.entry(name.to_owned());
        forgotten.or_default().extend(versions);
    }

    /// Writes each version as a file of its own.
    pub fn write_every_version(&self, scratch: &Scratch) {
        for (name, versions) in &self.dump_versions {
            for (number, version) in versions.iter().enumerate() {
                let later = &versions[number + 1..];
                let dump = later.iter().fold(version.clone(), Dump::corrected_by);
                dump.write(scratch, &format!("{name}.v{number:02}"));
            }
        }
        for (&id, archived) in &self.archived_as_last_read {
            archived.write(scratch, id);
        }
    }

    pub fn ids_in_dumps(&self) -> BTreeSet<i64> {
        let versions = self.dump_versions.values().flatten();
        versions
            .flat_map(Dump::sightings)
            .map(|row| row.id)
            .collect()
    }

    pub fn ids_in_archive(&self) -> BTreeSet<i64> {
        self.archived_as_last_read.keys().copied().collect()
    }
}
