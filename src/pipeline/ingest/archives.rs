//! Puts the pieces of the archives into the base tables.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};

use super::piece::{PieceRows, Reader, day_part};
use super::sightings::Sightings;
use super::{Base, by_part, by_size};
use crate::config::Config;
use crate::error::Warnings;
use crate::lake::{DataFile, Part};
use crate::pipeline::discover::{Piece, Work};
use crate::pipeline::forget::Forgotten;
use crate::pipeline::journal::{self, Journal};
use crate::pipeline::{Observer, Options};
use crate::tables::*;
use crate::text::Text;
use crate::time::{Day, Span};

/// Pieces for each thread between two points where all wait for the slowest.
const WAVE_PIECES: usize = 16;
const MOST_BUFFERED_JOBS: usize = 20_000;

/// Returns the number of jobs read.
pub fn archives(
    base: &mut Base,
    config: &Config,
    work: &Work,
    journal: &mut Journal,
    options: &Options,
    observer: &dyn Observer,
    warnings: &mut Warnings,
) -> Result<usize> {
    base.add_nodes(work.nodes.clone())?;
    let reader = Reader::new(config, Forgotten::of(&base.draft), observer);
    let read = |piece: &Piece| match options
        .pieces
        .as_ref()
        .map(|folder| folder.join(reader.key(piece)))
    {
        Some(folder) if PieceRows::is_saved(&folder) => {
            PieceRows::load(&folder).inspect(|_| observer.advance(piece.bytes()))
        }
        _ => reader.read(
            piece,
            &work
                .clusters
                .iter()
                .find(|(folder, _)| *folder == piece.folder)
                .context("a cluster has gone")?
                .1,
        ),
    };
    observer.begin(
        "reading the archive",
        work.pieces.iter().map(Piece::bytes).sum(),
    );
    let (earlier, mut buffer) = (earlier_inputs(base, work, journal)?, PieceRows::default());
    let had_files = base
        .draft
        .parts(SOURCE_ALLOCATIONS.name)
        .into_iter()
        .chain(base.draft.parts(JOB_METRICS.name))
        .collect::<FxHashSet<_>>();
    // The same job can be in two archives. Pieces come in order of day, so only the latest day's runs can repeat.
    let mut seen = BTreeMap::<Part, FxHashSet<Text>>::new();
    for wave in work
        .pieces
        .chunks(WAVE_PIECES * rayon::current_num_threads().min(8))
    {
        for mut rows in by_size(
            wave,
            |piece| piece.jobs.iter().map(|job| job.bytes).max(),
            read,
        )? {
            base.drop_moved(&rows.runs, &earlier)?;
            for (part, runs) in by_part(&rows.runs, |run| day_part(run)) {
                let ids: FxHashSet<Text> = runs.iter().map(|run| run.run_id.clone()).collect();
                seen.retain(|other, _| other.period >= part.period);
                let seen = seen.entry(part.clone()).or_default();
                if had_files.contains(&part) || !seen.is_disjoint(&ids) {
                    base.drop_series(|file| file.part == part, &ids)?;
                    buffer.energy.retain(|row| !ids.contains(&row.run_id));
                    buffer.findings.retain(|row| !ids.contains(&row.run_id));
                }
                seen.extend(ids);
            }
            for mut input in std::mem::take(&mut rows.inputs) {
                // A job that cannot be read any more keeps its rows, and its place among the inputs.
                if let Some(old) = earlier.get(&input.path).filter(|_| input.rows == 0) {
                    input = Input {
                        stamp: input.stamp,
                        settings: input.settings,
                        ..old.clone()
                    };
                }
                journal.record(&input, std::mem::take(&mut rows.rejects));
                buffer
                    .inputs
                    .extend(journal::part_of(&input).map(|_| input));
            }
            rows.files
                .into_iter()
                .try_for_each(|file| base.draft.append(file).map(drop))?;
            warnings.absorb(rows.warnings);
            buffer.runs.extend(rows.runs);
            buffer.energy.extend(rows.energy);
            buffer.findings.extend(rows.findings);
            if buffer.inputs.len() >= MOST_BUFFERED_JOBS {
                base.add_archived(std::mem::take(&mut buffer))?;
            }
        }
    }
    base.add_archived(buffer)?;
    Ok(work.pieces.iter().map(|piece| piece.jobs.len()).sum())
}

/// The rows of `inputs` for the stale jobs that were read before.
fn earlier_inputs(base: &Base, work: &Work, journal: &Journal) -> Result<FxHashMap<Text, Input>> {
    let paths = work
        .pieces
        .iter()
        .flat_map(|piece| &piece.jobs)
        .map(|job| journal::name(&job.path));
    let (wanted, mut found): (FxHashSet<Text>, _) = (
        paths.filter(|path| journal.has_job(path)).collect(),
        FxHashMap::default(),
    );
    base.draft.scan(
        &INPUTS,
        &[],
        |_| !wanted.is_empty(),
        |input| {
            found.extend(
                wanted
                    .contains(&input.path)
                    .then(|| (input.path.clone(), input)),
            )
        },
    )?;
    Ok(found)
}

impl Base {
    fn add_archived(&mut self, rows: PieceRows) -> Result<()> {
        let month = |run: &Job| {
            Part::new(
                &run.cluster,
                run.start_time.unwrap_or_default().utc_day().month(),
            )
        };
        let parts: FxHashMap<&Text, Part> = rows
            .runs
            .iter()
            .map(|run| (&run.run_id, month(run)))
            .collect();
        let (mut energy, mut findings) = (
            by_part(rows.energy, |row| &parts[&row.run_id]),
            by_part(rows.findings, |row| &parts[&row.run_id]),
        );
        for (part, runs) in by_part(&rows.runs, |run| month(run)) {
            self.replace_runs(
                &SOURCE_ENERGY,
                &part,
                energy.remove(&part).unwrap_or_default(),
                |row| &row.run_id,
                &parts,
            )?;
            self.replace_runs(
                &SOURCE_FINDINGS,
                &part,
                findings.remove(&part).unwrap_or_default(),
                |row| &row.run_id,
                &parts,
            )?;
            self.dirty
                .extend(runs.into_iter().filter_map(Job::reach).reduce(Span::hull));
        }
        self.update(
            &INPUTS,
            rows.inputs,
            |input| journal::part_of(input).unwrap_or_default(),
            |old, new| {
                old.into_iter()
                    .chain(new)
                    .map(|input| (input.path.clone(), input))
                    .collect::<BTreeMap<_, _>>()
                    .into_values()
                    .collect()
            },
        )?;
        let mut sightings = Sightings::default();
        rows.runs.into_iter().for_each(|run| sightings.push(run));
        self.add_sightings(sightings)
    }

    fn replace_runs<R: Row>(
        &mut self,
        table: &Table<R>,
        part: &Part,
        new: Vec<R>,
        run_id: fn(&R) -> &Text,
        read: &FxHashMap<&Text, Part>,
    ) -> Result<()> {
        let old = self.draft.read_part(table, part)?;
        let mut rows: Vec<&R> = old
            .iter()
            .filter(|row| !read.contains_key(run_id(row)))
            .chain(&new)
            .collect();
        rows.sort_by_key(|row| run_id(row));
        self.draft.put(table, part, rows)
    }

    /// A `meta.json` whose start or cluster was corrected describes another run than before.
    fn drop_moved(&mut self, runs: &[Job], earlier: &FxHashMap<Text, Input>) -> Result<()> {
        for run in runs {
            let Some(old) = earlier.get(&run.path).filter(|old| {
                old.first_time != run.start_time || !old.clusters.contains(&run.cluster)
            }) else {
                continue;
            };
            let cluster = old.clusters.first().cloned().unwrap_or_default();
            self.drop_archived(
                &FxHashSet::from_iter([Job {
                    cluster,
                    ..run.clone()
                }
                .run_id_at(old.first_time)]),
                old.first_time.map(|time| time.utc_day()),
            )?;
            self.drop_sightings(|job| job.path == run.path)?;
            self.draft.drop_rows(
                &INPUTS,
                |file| Some(&file.part) == journal::part_of(old).as_ref(),
                &["path"],
                |input| input.path == run.path,
            )?;
        }
        Ok(())
    }

    /// Drops all that the archive gave of these runs but their sightings. `day` narrows the search.
    pub fn drop_archived(&mut self, ids: &FxHashSet<Text>, day: Option<Day>) -> Result<()> {
        let within = |file: &DataFile| {
            !ids.is_empty()
                && day.is_none_or(|day| day.to_string().starts_with(file.part.period.as_str()))
        };
        self.draft
            .drop_rows(&SOURCE_ENERGY, within, &["run_id"], |row| {
                ids.contains(&row.run_id)
            })?;
        self.draft
            .drop_rows(&SOURCE_FINDINGS, within, &["run_id"], |row| {
                ids.contains(&row.run_id)
            })?;
        self.drop_series(within, ids)
    }

    fn drop_series(
        &mut self,
        within: impl Fn(&DataFile) -> bool + Copy,
        ids: &FxHashSet<Text>,
    ) -> Result<()> {
        self.draft.drop_rows(&SAMPLES, within, &["run_id"], |row| {
            ids.contains(&row.run_id)
        })?;
        self.draft
            .drop_rows(&SCOPE_METRICS, within, &["run_id"], |row| {
                ids.contains(&row.run_id)
            })?;
        self.draft
            .drop_rows(&JOB_METRICS, within, &["run_id"], |row| {
                ids.contains(&row.run_id)
            })?;
        self.draft
            .drop_rows(&SOURCE_ALLOCATIONS, within, &["run_id"], |row| {
                ids.contains(&row.run_id)
            })
    }
}
