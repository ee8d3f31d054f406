//! The `inputs` and `rejects` tables while a run changes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lake::{DataFile, Draft, Lake, Part};
use crate::sources::archive::Fault;
use crate::tables::{INPUTS, Input, REJECTS, Reject};
use crate::text::Text;
use crate::time::Span;

pub const JOB: &str = "job";

pub struct Journal {
    /// Dumps, cluster files, and jobs that have never been read.
    pub files: BTreeMap<Text, Input>,
    /// Stamp and settings of the archived jobs, whose rows are kept by month because they are many.
    jobs: FxHashMap<Text, (i64, i64)>,
    listed: Vec<Reject>,
    found: Vec<Reject>,
    reread: FxHashSet<Text>,
    changed: bool,
}

pub fn name(path: &Path) -> Text {
    path.to_string_lossy().as_ref().into()
}

pub fn is_gone(path: &str) -> bool {
    Path::new(path).symlink_metadata().is_err()
}

pub fn reject(fault: &Fault) -> Reject {
    Reject {
        path: name(&fault.path),
        line: fault.line.map(|line| line as i64),
        reason: fault.reason.as_str().into(),
    }
}

/// The part of `inputs` for a job that has been read.
pub fn part_of(input: &Input) -> Option<Part> {
    (input.kind == JOB).then_some(Part::new(
        input.clusters.first()?,
        input.first_time?.utc_day().month(),
    ))
}

fn holds_jobs(file: &DataFile) -> bool {
    file.part != Part::whole()
}

impl Journal {
    pub fn read(lake: &Lake) -> Result<Self> {
        let mut jobs =
            FxHashMap::with_capacity_and_hasher(lake.row_count(INPUTS.name), Default::default());
        lake.scan(
            &INPUTS,
            &["path", "stamp", "settings"],
            holds_jobs,
            |input| {
                jobs.insert(input.path, (input.stamp, input.settings));
            },
        )?;
        let files = lake
            .read_part(&INPUTS, &Part::whole())?
            .into_iter()
            .map(|input| (input.path.clone(), input))
            .collect();
        Ok(Self {
            files,
            jobs,
            listed: lake.read_all(&REJECTS)?,
            found: Vec::new(),
            reread: FxHashSet::default(),
            changed: false,
        })
    }

    pub fn known(&self, path: &str) -> Option<(i64, i64)> {
        self.jobs.get(path).copied().or_else(|| {
            self.files
                .get(path)
                .map(|input| (input.stamp, input.settings))
        })
    }

    pub fn has_job(&self, path: &str) -> bool {
        self.jobs.contains_key(path)
    }

    /// Whether any input ever came from this file, folder or glob.
    pub fn has_seen(&self, source: &Path) -> bool {
        let pattern = glob::Pattern::new(&source.to_string_lossy()).ok();
        let is_from = |path: &Path| {
            path.starts_with(source)
                || pattern
                    .as_ref()
                    .is_some_and(|pattern| path.ancestors().any(|path| pattern.matches_path(path)))
        };
        self.files
            .keys()
            .chain(self.jobs.keys())
            .any(|path| is_from(Path::new(path)))
    }

    /// Records that an input was read. One that [`part_of`] places elsewhere is the caller's to write.
    pub fn record(&mut self, input: &Input, rejects: impl IntoIterator<Item = Reject>) {
        self.found.extend(rejects);
        if !self.listed.is_empty() {
            self.reread.insert(input.path.clone());
        }
        if part_of(input).is_some() {
            self.changed |= self.files.remove(&input.path).is_some();
        } else {
            self.changed |= self
                .files
                .insert(input.path.clone(), input.clone())
                .as_ref()
                != Some(input);
        }
    }

    /// A fault of no input, such as a folder that cannot be listed. It is looked for anew in each run.
    pub fn record_fault(&mut self, fault: &Fault) {
        self.found.push(reject(fault));
    }

    /// Returns the rejects that were not listed before. Nothing under `absent` is taken to have been removed.
    pub fn write(&mut self, draft: &mut Draft, absent: &[PathBuf]) -> Result<Vec<String>> {
        let is_gone = |path: &str| {
            is_gone(path)
                && !absent
                    .iter()
                    .any(|source| Path::new(path).starts_with(source))
        };
        let (before, mut removed) = (std::mem::take(&mut self.listed), Vec::new());
        let mut rejects = std::mem::take(&mut self.found);
        for reject in &before {
            let folder = reject
                .path
                .rsplit_once('/')
                .map_or("", |(folder, _)| folder);
            let owner = [reject.path.as_str(), folder]
                .into_iter()
                .find(|path| self.known(path).is_some());
            match owner.filter(|owner| !self.reread.contains(*owner)) {
                // Removing a file that never gave a row is one way to mend it.
                Some(owner)
                    if self.files.get(owner).is_some_and(|input| input.rows == 0)
                        && is_gone(owner) =>
                {
                    removed.push(Text::from(owner))
                }
                Some(_) => rejects.push(reject.clone()),
                None => {}
            }
        }
        self.changed |= !removed.is_empty();
        removed
            .iter()
            .for_each(|path| drop(self.files.remove(path)));
        rejects.sort_by(|a, b| (&a.path, a.line, &a.reason).cmp(&(&b.path, b.line, &b.reason)));
        rejects.dedup();
        if self.changed {
            draft.put(&INPUTS, &Part::whole(), self.files.values())?;
        }
        if rejects != before {
            draft.put(&REJECTS, &Part::whole(), &rejects)?;
        }
        let before: BTreeSet<_> = before
            .iter()
            .map(|reject| (&reject.path, reject.line, &reject.reason))
            .collect();
        Ok(rejects
            .iter()
            .filter(|reject| !before.contains(&(&reject.path, reject.line, &reject.reason)))
            .map(Reject::to_string)
            .collect())
    }

    fn spans<'a>(&'a self, cluster: &'a str, kind: &'a str) -> impl Iterator<Item = Span> + 'a {
        let inputs = self.files.values().filter(move |input| {
            input.kind == kind && input.clusters.iter().any(|name| name == cluster)
        });
        inputs.filter_map(INPUTS.reach)
    }

    /// The times for which sacct or the archive has every job of a cluster.
    pub fn covered(&self, lake: &Lake, cluster: &str) -> Vec<Span> {
        let archived = lake
            .files(INPUTS.name)
            .filter(|file| file.part.cluster == cluster)
            .filter_map(|file| file.reach);
        let mut spans: Vec<Span> = self
            .spans(cluster, "sacct")
            .chain(archived.reduce(Span::hull))
            .collect();
        for gap in &lake.state().forgotten_periods {
            let parts = |span: Span| {
                [
                    Span::new(span.start, span.end.min(gap.start)),
                    Span::new(span.start.max(gap.end), span.end),
                ]
            };
            let cut = |span: Span| {
                if span.touches(*gap) {
                    parts(span)
                        .into_iter()
                        .filter(|part| part.seconds() > 0)
                        .collect()
                } else {
                    vec![span]
                }
            };
            spans = spans.into_iter().flat_map(cut).collect();
        }
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            next.touches(*kept)
                .then(|| *kept = kept.hull(*next))
                .is_some()
        });
        spans
    }

    /// When the queue was dumped, even if it was empty.
    pub fn queue_times(&self, cluster: &str) -> Vec<crate::time::Time> {
        self.spans(cluster, "squeue")
            .map(|span| crate::time::Time(span.end))
            .collect()
    }
}
