//! The summary that Jobstats leaves in a job's AdminComment: `JS1:`, then JSON that is gzipped and put in base64.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::Deserialize;

use super::fields::Field;
use super::record::Record;
use crate::tables::{GpuUseSource, Job};
use crate::text::Text;

const MOST_JSON_BYTES: u64 = 4 << 20;
const DAMAGED: &str = "holds a Jobstats summary (`JS1:`) that is damaged";
const OVERSIZED: &str = "holds a Jobstats summary (`JS1:`) over the limit of 4 MiB";

#[derive(Deserialize)]
struct Summary {
    nodes: BTreeMap<String, NodeUse>,
}

/// A figure for each GPU, by its device number. Any of them can be missing.
type ByGpu = Option<BTreeMap<String, Option<f64>>>;

#[derive(Deserialize)]
struct NodeUse {
    /// The mean over the run, in percent.
    gpu_utilization: ByGpu,
    /// The peak, in bytes.
    gpu_used_memory: ByGpu,
}

pub fn add_gpu_use(job: &mut Job, record: &Record) {
    let comment = record.get(Field::AdminComment);
    let Some((_, rest)) = comment.and_then(|comment| comment.split_once("JS1:")) else {
        return;
    };
    let encoded = rest.split_whitespace().next().unwrap_or_default();
    // The run was too short to be sampled, or nothing was found.
    if matches!(encoded, "Short" | "None") {
        return;
    }
    if let Err(why) = decode(encoded).and_then(|summary| summary.add_to(job)) {
        record.note_odd(Field::AdminComment, why);
    }
}

fn decode(encoded: &str) -> Result<Summary, &'static str> {
    let gzipped = STANDARD_NO_PAD
        .decode(encoded.trim_end_matches('='))
        .map_err(|_| DAMAGED)?;
    let mut json = Vec::new();
    let mut unpacked =
        flate2::bufread::GzDecoder::new(gzipped.as_slice()).take(MOST_JSON_BYTES + 1);
    unpacked.read_to_end(&mut json).map_err(|_| DAMAGED)?;
    if json.len() as u64 > MOST_JSON_BYTES {
        return Err(OVERSIZED);
    }
    serde_json::from_slice(&json).map_err(|_| DAMAGED)
}

impl Summary {
    fn add_to(&self, job: &mut Job) -> Result<(), &'static str> {
        let percents = self.figures(|node| &node.gpu_utilization);
        let peak_bytes = self.figures(|node| &node.gpu_used_memory);
        let are_percents = percents
            .iter()
            .all(|percent| (0.0..=100.0).contains(percent));
        let are_sizes = peak_bytes.iter().all(|bytes| (0.0..1e15).contains(bytes));
        if !are_percents || !are_sizes {
            return Err(DAMAGED);
        }
        if !percents.is_empty() {
            job.gpu_utilisation =
                Some(percents.iter().sum::<f64>() / percents.len() as f64 / 100.0);
            job.gpu_utilisation_source = Some(Text::const_new(GpuUseSource::Jobstats.name()));
        }
        if !peak_bytes.is_empty() {
            job.peak_gpu_memory_bytes = Some(peak_bytes.iter().sum::<f64>() as i64);
        }
        Ok(())
    }

    fn figures(&self, pick: fn(&NodeUse) -> &ByGpu) -> Vec<f64> {
        let by_gpu = self.nodes.values().flat_map(pick);
        by_gpu
            .flat_map(BTreeMap::values)
            .flatten()
            .copied()
            .collect()
    }
}
