//! A run whose archive jobs are read by the tasks of a Slurm job array.
//!
//! A task saves each piece under a name that covers all that the piece depends on, so doing it twice is harmless.
//! The publisher is an ordinary run that takes saved pieces in place of reading them, so it gives the same tables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::forgotten::Forgotten;
use super::ingest::piece::{PieceRows, Reader, backfill_folder};
use super::ingest::{ArchiveIndex, ArchivePlan, Piece, Selection, cluster_in_force, job_settings};
use super::listing::Listing;
use super::{Observer, Options, Outcome, absent_sources, upgrade};
use crate::config::{Config, Site};
use crate::files;
use crate::lake::{Lake, Lease};
use crate::time::DAY;

/// Long enough for an array to wait in a full queue. Each task renews it.
const LEASE_SECONDS: i64 = 14 * DAY;
const SHARD_BYTES: u64 = 4 << 30;

/// One submission. Its folder holds the shards, the scripts and the receipts.
pub struct Backfill {
    pub folder: PathBuf,
    shards: Vec<Vec<Piece>>,
    /// Pieces that an earlier submission has already saved.
    pub saved: usize,
    /// The stored bytes of all that is to be published.
    pub stale_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Order {
    site: serde_json::Value,
    out: PathBuf,
    shards: usize,
}

fn pieces_folder(out: &Path) -> PathBuf {
    backfill_folder(out).join("pieces")
}

fn receipt(submission: &Path, shard: usize) -> PathBuf {
    submission.join(format!("receipt-{shard}"))
}

impl Backfill {
    /// Splits the stale work into at most `most` shards of similar bytes. Writes nothing.
    pub fn new(config: &Config, wanted: Option<usize>, most: usize) -> Result<Self> {
        let out = config.site.out();
        let lake = Lake::open(out)?;
        let mut pieces = stale_pieces(config, &lake)?;
        let stale_bytes = pieces.iter().map(Piece::bytes).sum();
        let stale = pieces.len();
        let forgotten = Forgotten::of(lake.state());
        let reader = Reader::new(config, &forgotten, &());
        pieces.retain(|piece| !PieceRows::is_saved(&pieces_folder(out).join(reader.key(piece))));
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.bytes()));
        let saved = stale - pieces.len();
        let by_size = pieces
            .iter()
            .map(Piece::bytes)
            .sum::<u64>()
            .div_ceil(SHARD_BYTES) as usize;
        let count = wanted.unwrap_or(by_size).min(most).max(1).min(pieces.len());
        let name = format!("{}-{:04x}", crate::time::Time::now().0, fastrand::u16(..));
        Ok(Self {
            folder: backfill_folder(out).join(name),
            shards: deal_out(pieces, count),
            saved,
            stale_bytes,
        })
    }

    pub fn shards(&self) -> usize {
        self.shards.len()
    }

    /// The stored bytes of each shard.
    pub fn shard_bytes(&self) -> impl Iterator<Item = u64> {
        self.shards
            .iter()
            .map(|shard| shard.iter().map(Piece::bytes).sum())
    }

    pub fn largest_job_bytes(&self) -> u64 {
        self.shards
            .iter()
            .flatten()
            .map(Piece::largest_job_bytes)
            .max()
            .unwrap_or(0)
    }

    pub fn write(&self, site: &Site) -> Result<()> {
        Lease::lasting(backfill_folder(site.out()), LEASE_SECONDS)?;
        for (index, shard) in self.shards.iter().enumerate() {
            files::replace(
                &self.folder.join(format!("shard-{index}.json")),
                serde_json::to_vec(shard)?,
            )?;
        }
        let order = Order {
            site: site.to_remember()?,
            out: site.out().to_owned(),
            shards: self.shards(),
        };
        files::replace(&self.folder.join("order.json"), serde_json::to_vec(&order)?)
    }

    /// The shards that have left no receipt.
    pub fn unfinished(&self) -> Vec<usize> {
        unfinished(&self.folder, self.shards())
    }

    /// What the publisher did, if it has finished.
    pub fn outcome(&self, out: &Path) -> Option<serde_json::Value> {
        let left: serde_json::Value =
            serde_json::from_slice(&std::fs::read(out.join("submit/outcome.json")).ok()?).ok()?;
        (left["submission"].as_str() == self.folder.file_name()?.to_str())
            .then(|| left["outcome"].clone())
    }
}

/// Each piece goes to the shard with the fewest bytes so far.
fn deal_out(largest_first: Vec<Piece>, count: usize) -> Vec<Vec<Piece>> {
    let mut shards = vec![Vec::new(); count];
    let mut bytes = vec![0; count];
    for piece in largest_first {
        let lightest = (0..count).min_by_key(|&shard| bytes[shard]).unwrap_or(0);
        bytes[lightest] += piece.bytes().max(1);
        shards[lightest].push(piece);
    }
    for shard in &mut shards {
        shard.sort_by(|a, b| a.start_in_parquet().cmp(&b.start_in_parquet()));
    }
    shards
}

fn stale_pieces(config: &Config, lake: &Lake) -> Result<Vec<Piece>> {
    let listing = Listing::new(config)?;
    let catalogue = upgrade::catalogue_to_be(lake)?;
    let index = ArchiveIndex::read(lake)?;
    absent_sources::absences(&listing, &catalogue, &index)?;
    Ok(ArchivePlan::new(
        config,
        &listing,
        lake,
        &catalogue,
        &index,
        &Selection::Stale,
    )?
    .pieces)
}

fn unfinished(submission: &Path, shards: usize) -> Vec<usize> {
    (0..shards)
        .filter(|&shard| !receipt(submission, shard).exists())
        .collect()
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).with_context(|| {
        format!(
            "cannot read {}; this backfill was published or swept, so submit again",
            path.display()
        )
    })?;
    Ok(serde_json::from_slice(&bytes)?)
}

impl Order {
    fn read(submission: &Path) -> Result<Self> {
        read(&submission.join("order.json"))
    }

    fn config(&self) -> Result<Config> {
        Config::new(Site::remembered(&self.site, &self.out)?)
    }
}

/// Reads one shard. It writes only to staging, and ends with a receipt.
pub fn work(submission: &Path, shard: usize, observer: &dyn Observer) -> Result<()> {
    let order = Order::read(submission)?;
    let config = order.config()?;
    let lease = Lease::lasting(backfill_folder(&order.out), LEASE_SECONDS)?;
    let lake = Lake::open(&order.out)?;
    let catalogue = Catalogue::read(&lake)?;
    let forgotten = Forgotten::of(lake.state());
    let reader = Reader::new(&config, &forgotten, observer);
    let mut clusters = std::collections::BTreeMap::new();
    for piece in read::<Vec<Piece>>(&submission.join(format!("shard-{shard}.json")))? {
        let cluster = clusters
            .entry(piece.folder.clone())
            .or_insert_with(|| cluster_in_force(&piece.folder, &catalogue).cluster);
        // The publisher would take the piece for one read with the settings of the submission.
        if job_settings(&config, cluster) != piece.settings {
            bail!(
                "the rules or {}/cluster.json have changed since the submission, or cannot be read on this node\nhelp: submit again",
                piece.folder.display()
            );
        }
        let target = pieces_folder(&order.out).join(reader.key(&piece));
        if !PieceRows::is_saved(&target) {
            reader.read(&piece, cluster)?.save(&target)?;
            lease.renew();
        }
    }
    files::replace(&receipt(submission, shard), "")
}

pub fn publish(submission: &Path, observer: &dyn Observer) -> Result<Outcome> {
    let order = Order::read(submission)?;
    let config = order.config()?;
    if let Some(shard) = unfinished(submission, order.shards).first() {
        bail!(
            "task {shard} has left no receipt, so nothing was published\nhelp: submit again, which redoes only what is missing"
        );
    }
    let options = Options {
        pieces: Some(pieces_folder(&order.out)),
        lock_wait: std::time::Duration::from_secs(3600),
        ..Options::default()
    };
    let outcome = super::run(&config, &options, observer)?;
    let name = submission.file_name().unwrap_or_default().to_string_lossy();
    files::replace(
        &order.out.join("submit/outcome.json"),
        serde_json::to_vec(&serde_json::json!({ "submission": name, "outcome": outcome }))?,
    )?;
    files::remove_tree(&backfill_folder(&order.out))?;
    Ok(outcome)
}
