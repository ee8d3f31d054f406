//! Reads the stale dumps into the base tables.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Base;
use super::sightings::Sightings;
use crate::config::Config;
use crate::error::Warnings;
use crate::pipeline::Observer;
use crate::pipeline::discover::{Dump, Work};
use crate::pipeline::forget::Forgotten;
use crate::pipeline::journal::{self, Journal};
use crate::sources::slurm::{self, Kind, Rows, Source, Summary};
use crate::tables::{Input, SOURCE_NODES, SOURCE_PARTITIONS};
use crate::text::{self, Text};
use crate::time::{DAY, Span, Time};

const DEFAULT_CLUSTER: &str = "default";
/// Rows are written out at this many, so that memory does not follow the size of the dumps.
const MOST_BUFFERED_ROWS: usize = 150_000;
/// Dumps up to this size in all are read side by side. A larger one is streamed.
const WAVE_BYTES: u64 = 16 << 20;

/// A dump that has been read.
struct Read {
    input: Input,
    summary: Summary,
}

struct Reader<'a> {
    config: &'a Config,
    forgotten: Forgotten,
    observer: &'a dyn Observer,
}

#[derive(Default)]
struct Buffer {
    sightings: Sightings,
    others: Rows,
}

/// Returns the number of dumps read.
pub fn dumps(
    base: &mut Base,
    config: &Config,
    work: &Work,
    journal: &mut Journal,
    observer: &dyn Observer,
    warnings: &mut Warnings,
) -> Result<usize> {
    let reader = Reader {
        config,
        forgotten: Forgotten::of(&base.draft),
        observer,
    };
    let (mut buffer, mut read) = (Buffer::default(), Vec::new());
    let stale: Vec<&Dump> = work
        .dumps
        .iter()
        .filter(|dump| dump.reason.is_some())
        .collect();
    observer.begin("reading dumps", stale.iter().map(|dump| dump.bytes).sum());
    // Which cluster is the only one known is clear once the dumps that name theirs have been read.
    let (first, mut later) = if stale.len() > 1 {
        (stale, Vec::new())
    } else {
        (Vec::new(), stale)
    };
    later.extend(reader.read_all(&first, None, base, &mut buffer, &mut read)?);
    reader.read_all(
        &later,
        Some(&guess(config, work, base, journal, &read)),
        base,
        &mut buffer,
        &mut read,
    )?;
    let only = guess(config, work, base, journal, &read);
    let is_misplaced = |dump: &&Dump| {
        let known = journal
            .files
            .get(&journal::name(&dump.path))
            .filter(|_| dump.reason.is_none());
        known.is_some_and(|known| known.cluster_guessed && !known.clusters.contains(&only))
    };
    reader.read_all(
        &work.dumps.iter().filter(is_misplaced).collect::<Vec<_>>(),
        Some(&only),
        base,
        &mut buffer,
        &mut read,
    )?;
    buffer.flush(base)?;
    let (count, mut outdated) = (read.len(), FxHashSet::default());
    let by_content = super::by_part(
        journal.files.values().filter(|_| count > 0).cloned(),
        |old| old.sha256.clone(),
    );
    for Read { mut input, summary } in read {
        if let Some(old) = journal.files.get(&input.path) {
            let is_same_file = old.size_bytes == input.size_bytes && input.sha256.is_some();
            if is_same_file
                && (old.settings, old.cluster_guessed.then_some(&old.clusters))
                    != (
                        input.settings,
                        input.cluster_guessed.then_some(&input.clusters),
                    )
            {
                outdated.insert((old.path.clone(), version(old)));
            } else {
                carry_over(old, &mut input);
            }
        }
        // The same file under an old name, which can no longer be read with today's settings.
        let is_moved = |old: &&Input| {
            old.kind == Kind::Sacct.name()
                && old.sha256 == input.sha256
                && old.settings != input.settings
                && journal::is_gone(&old.path)
        };
        if !journal.files.contains_key(&input.path)
            && let Some(others) = by_content.get(&input.sha256)
        {
            outdated.extend(
                others
                    .iter()
                    .filter(is_moved)
                    .map(|old| (old.path.clone(), version(old))),
            );
        }
        journal.record(&input, summary.rejects);
        warnings.absorb(summary.warnings);
    }
    if !outdated.is_empty() {
        drop_outdated_sightings(base, journal, &outdated)?;
        base.drop_others(|_, _, _, path, stamp| outdated.contains(&(path.into(), stamp)))?;
        let named: BTreeSet<&Text> = journal
            .files
            .values()
            .flat_map(|input| &input.clusters)
            .collect();
        base.draft.drop_rows(
            &SOURCE_NODES,
            |_| true,
            &[],
            |node| !named.contains(&node.cluster),
        )?;
        base.draft.drop_rows(
            &SOURCE_PARTITIONS,
            |_| true,
            &[],
            |partition| !named.contains(&partition.cluster),
        )?;
    }
    Ok(count)
}

/// Also drops what purged dumps said of the same runs: under the old zone or cluster, they would count a second time.
fn drop_outdated_sightings(
    base: &mut Base,
    journal: &Journal,
    outdated: &FxHashSet<(Text, i64)>,
) -> Result<()> {
    let mut is_final = FxHashMap::<Text, bool>::default();
    base.drop_sightings(|job| {
        let is_outdated = outdated.contains(&(job.path.clone(), job.stamp));
        if is_outdated {
            *is_final.entry(job.run_id_at(job.key_time())).or_default() |= job.is_final();
        }
        is_outdated
    })?;
    let purged: FxHashSet<&Text> = journal
        .files
        .keys()
        .filter(|path| journal::is_gone(path))
        .collect();
    base.drop_sightings(|job| {
        let is_replaced = |has_ended: &bool| *has_ended || !job.is_final();
        purged.contains(&job.path)
            && is_final
                .get(&job.run_id_at(job.key_time()))
                .is_some_and(is_replaced)
    })
}

/// The cluster of a dump that nothing names: the only one known, else `default`.
fn guess(config: &Config, work: &Work, base: &Base, journal: &Journal, read: &[Read]) -> Text {
    let stale: FxHashSet<Text> = work
        .dumps
        .iter()
        .filter(|dump| dump.reason.is_some())
        .map(|dump| journal::name(&dump.path))
        .collect();
    let inputs = journal
        .files
        .values()
        .filter(|input| !stale.contains(&input.path));
    let of_inputs = inputs
        .chain(read.iter().map(|one| &one.input))
        .filter(|input| !input.cluster_guessed)
        .flat_map(|input| &input.clusters);
    let of_archives = base
        .draft
        .files(crate::tables::INPUTS.name)
        .map(|file| &file.part.cluster)
        .filter(|name| !name.is_empty());
    let known: BTreeSet<&Text> = config
        .site
        .settings
        .cluster
        .iter()
        .flat_map(|cluster| &cluster.name)
        .chain(of_inputs)
        .chain(of_archives)
        .collect();
    known
        .first()
        .filter(|_| known.len() == 1)
        .map_or(DEFAULT_CLUSTER.into(), |only| (*only).clone())
}

/// What a dump's rows carry, to tell them from those of another version or of other settings.
fn version(input: &Input) -> i64 {
    let guessed = input.clusters.first().filter(|_| input.cluster_guessed);
    input.stamp ^ input.settings ^ guessed.map_or(0, |name| text::fingerprint(name) as i64)
}

/// The lake keeps the rows of a dump that is overwritten each night, so it goes on covering their days.
fn carry_over(old: &Input, new: &mut Input) {
    let is_continued = old
        .last_time
        .zip(new.first_time)
        .is_some_and(|(last, first)| first.0 <= last.0 + DAY);
    if old.kind == Kind::Sacct.name()
        && (new.first_time.is_none() || (is_continued && old.clusters == new.clusters))
    {
        new.first_time = old.first_time.into_iter().chain(new.first_time).min();
        new.last_time = old.last_time.max(new.last_time);
        (new.kind, new.clusters) = (old.kind.clone(), old.clusters.clone());
    }
}

impl Buffer {
    fn add(&mut self, mut rows: Rows, base: &mut Base) -> Result<()> {
        std::mem::take(&mut rows.jobs)
            .into_iter()
            .for_each(|job| self.sightings.push(job));
        self.others.absorb(rows);
        if self.sightings.count + self.others.len() >= MOST_BUFFERED_ROWS {
            self.flush(base)
        } else {
            Ok(())
        }
    }

    fn flush(&mut self, base: &mut Base) -> Result<()> {
        let Self { sightings, others } = std::mem::take(self);
        if sightings.count > 0 {
            base.add_sightings(sightings)?;
        }
        base.add_others(others)
    }
}

impl Reader<'_> {
    /// Returns the dumps that were put off for want of a `guess`.
    fn read_all<'d>(
        &self,
        dumps: &[&'d Dump],
        guess: Option<&Text>,
        base: &mut Base,
        buffer: &mut Buffer,
        read: &mut Vec<Read>,
    ) -> Result<Vec<&'d Dump>> {
        let size = |dump: &Dump| {
            dump.bytes
                * if dump.path.extension().is_some_and(|end| end == "gz") {
                    8
                } else {
                    1
                }
        };
        let (mut rest, mut put_off) = (dumps, Vec::new());
        while !rest.is_empty() {
            let mut total = 0;
            let fits = |dump: &&&Dump| {
                total += size(dump);
                total <= WAVE_BYTES
            };
            let fitting = rest.iter().take_while(fits).count();
            let wave;
            (wave, rest) = rest.split_at(fitting.max(1));
            let outcomes = if let [large] = wave {
                vec![(
                    Vec::new(),
                    self.read(large, guess, &mut |rows| buffer.add(rows, base))?,
                )]
            } else {
                let whole = |dump: &&Dump| {
                    let mut shares = Vec::new();
                    let outcome = self.read(dump, guess, &mut |rows| {
                        shares.push(rows);
                        Ok(())
                    })?;
                    Ok((shares, outcome))
                };
                wave.par_iter().map(whole).collect::<Result<_>>()?
            };
            for (dump, (shares, outcome)) in wave.iter().zip(outcomes) {
                shares
                    .into_iter()
                    .try_for_each(|rows| buffer.add(rows, base))?;
                match outcome {
                    Some(outcome) => read.push(outcome),
                    None => put_off.push(*dump),
                }
            }
        }
        Ok(put_off)
    }

    /// `None` if the dump names no cluster and there is no `guess` yet.
    fn read(
        &self,
        dump: &Dump,
        guess: Option<&Text>,
        keep: &mut dyn FnMut(Rows) -> Result<()>,
    ) -> Result<Option<Read>> {
        let source = &self.config.dumps[dump.source];
        let mut input = Input {
            path: journal::name(&dump.path),
            size_bytes: dump.bytes as i64,
            stamp: dump.stamp,
            settings: dump.settings,
            ..Input::default()
        };
        let (mut is_put_off, mut times) = (false, Times::default());
        let summary = slurm::read(
            &Source::File(dump.path.clone()),
            &source.options,
            &mut |mut rows| {
                self.observer.check()?;
                if input.clusters.is_empty()
                    && source.cluster.is_none()
                    && rows
                        .clusters_mut()
                        .next()
                        .is_some_and(|first| first.is_empty())
                {
                    let Some(guess) = guess else {
                        is_put_off = true;
                        return Ok(ControlFlow::Break(()));
                    };
                    (input.cluster_guessed, input.clusters) = (true, vec![guess.clone()]);
                }
                for cluster in rows.clusters_mut() {
                    if let Some(name) = source
                        .cluster
                        .as_ref()
                        .or(input.clusters.first().filter(|_| cluster.is_empty()))
                    {
                        cluster.clone_from(name);
                    }
                    if !input.clusters.contains(cluster) {
                        input.clusters.push(cluster.clone());
                    }
                }
                times.note(&rows);
                rows.set_stamp(version(&input));
                self.forgotten.filter(&mut rows);
                keep(rows).map(ControlFlow::Continue)
            },
        )?;
        if is_put_off {
            return Ok(None);
        }
        self.observer.advance(dump.bytes);
        let span = if matches!(summary.kind, Kind::Sacct | Kind::Sreport) {
            times.span()
        } else {
            Some(Span::at(summary.time)).filter(|_| summary.kind != Kind::Unknown)
        };
        (input.first_time, input.last_time) =
            span.map(|span| (Time(span.start), Time(span.end))).unzip();
        if input.clusters.is_empty() {
            input.clusters.extend(
                source
                    .cluster
                    .clone()
                    .or(Some(summary.cluster.clone()).filter(|name| !name.is_empty())),
            );
        }
        (input.kind, input.rows, input.sha256) = (
            summary.kind.name().into(),
            summary.records as i64,
            summary.sha256.as_deref().map(Text::from),
        );
        Ok(Some(Read { input, summary }))
    }
}

/// The time that a dump of jobs or totals speaks of.
#[derive(Default)]
struct Times {
    /// sacct lists every job that ended after its `-S`, and only the long ones of those that started before.
    first_end: Option<i64>,
    last: Option<i64>,
}

impl Times {
    fn note(&mut self, rows: &Rows) {
        let periods = rows
            .usage
            .iter()
            .map(|row| row.period())
            .chain(rows.capacity.iter().map(|row| row.period()));
        let ends = rows
            .jobs
            .iter()
            .filter_map(|job| job.span())
            .map(|span| Span::new(span.start.max(span.end - 1), span.end));
        for span in periods.chain(ends) {
            (self.first_end, self.last) = (
                Some(
                    self.first_end
                        .map_or(span.start, |first| first.min(span.start)),
                ),
                self.last.max(Some(span.end)),
            );
        }
    }

    fn span(&self) -> Option<Span> {
        Some(Span::new(self.first_end?, self.last?))
    }
}
