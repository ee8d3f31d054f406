//! TRES lists, as in `cpu=16,gres/gpu=2,mem=64G`.

use super::amounts::is_no_value;
use super::amounts::{MIB, count, size};
use super::times::duration;

#[derive(Debug, Default, PartialEq)]
pub struct Tres<'a> {
    pub cpus: Option<i64>,
    pub nodes: Option<i64>,
    pub memory_bytes: Option<i64>,
    pub billing: Option<i64>,
    pub gpus: i64,
    pub gpu_types: Vec<&'a str>,
    /// Set only if some of the GPUs are MIG slices.
    pub gpu_cards: Option<f64>,
    pub gpu_shards: Option<i64>,
    pub gpu_mps: Option<i64>,
}

/// What a step used, from a `TRESUsageIn` list. A value that cannot be read is unknown.
#[derive(Debug, Default, PartialEq)]
pub struct Usage {
    pub cpu_s: Option<f64>,
    pub memory_bytes: Option<i64>,
    pub gpu_percent: Option<f64>,
    pub gpu_memory_bytes: Option<i64>,
}

/// Splitting by a `char` calls memchr and memcmp for each item, which costs more than these short items do.
fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split([','])
}

#[inline]
fn key_and_value(item: &str) -> Option<(&str, &str)> {
    let at = item.bytes().position(|byte| byte == b'=')?;
    Some((&item[..at], &item[at + 1..]))
}

pub fn tres(text: &str) -> Option<Tres<'_>> {
    let mut tres = Tres::default();
    let mut all_gpus = None;
    let mut typed_gpus = 0;
    let mut short_of_whole_cards = 0.0;
    for item in items(text) {
        let (key, value) = key_and_value(item)?;
        match key {
            "cpu" => tres.cpus = Some(count(value)?),
            "node" => tres.nodes = Some(count(value)?),
            "mem" => tres.memory_bytes = Some(size(value, MIB)?).filter(|&bytes| bytes > 0),
            // Weights can make it any size.
            "billing" => tres.billing = size(value, 1),
            "gres/gpu" => all_gpus = Some(count(value)?),
            "gres/shard" => tres.gpu_shards = Some(count(value)?),
            "gres/mps" => tres.gpu_mps = Some(count(value)?),
            _ if let Some(model) = key.strip_prefix("gres/gpu:") => {
                let gpus = count(value)?;
                typed_gpus += gpus;
                short_of_whole_cards += gpus as f64 * (1.0 - card_share(model));
                if gpus > 0 {
                    tres.gpu_types.push(model);
                }
            }
            _ => {}
        }
    }
    // The typed keys are parts of the total, and need not add up to it.
    tres.gpus = all_gpus.unwrap_or(typed_gpus);
    if short_of_whole_cards > 0.0 {
        tres.gpu_cards = Some((tres.gpus as f64 - short_of_whole_cards).max(0.0));
    }
    Some(tres)
}

/// Whether the text is one list, and not two that were joined: no key stands twice.
pub fn is_tres_list(text: &str) -> bool {
    let mut keys = Vec::new();
    for item in text.split(',') {
        match key_and_value(item) {
            Some((key, value)) if !keys.contains(&key) && is_key(key) && is_amount(value) => {
                keys.push(key)
            }
            _ => return false,
        }
    }
    true
}

fn is_key(key: &str) -> bool {
    let is_known = matches!(
        key,
        "cpu" | "mem" | "node" | "billing" | "energy" | "vmem" | "pages"
    );
    is_known || key.contains('/') || key.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_amount(value: &str) -> bool {
    size(value, 1).is_some() || duration(value).is_some() || is_no_value(value)
}

pub fn usage(text: &str) -> Usage {
    let mut usage = Usage::default();
    for (key, value) in items(text).filter_map(key_and_value) {
        match key {
            "cpu" => usage.cpu_s = duration(value),
            "mem" => usage.memory_bytes = size(value, 1),
            "gres/gpuutil" => usage.gpu_percent = count(value).map(|percent| percent as f64),
            "gres/gpumem" => usage.gpu_memory_bytes = size(value, 1),
            _ => {}
        }
    }
    usage
}

/// A MIG slice such as `a100_3g.20gb` is that many sevenths of a card.
pub fn card_share(model: &str) -> f64 {
    let slice = model
        .split_once("g.")
        .filter(|(_, memory)| memory.contains("gb"));
    let sevenths = slice.and_then(|(head, _)| head.chars().last()?.to_digit(8));
    sevenths.map_or(1.0, |sevenths| f64::from(sevenths) / 7.0)
}
