//! TRES lists, as in `cpu=16,gres/gpu=2,mem=64G`, and GRES text, as in `gpu:a100:4(S:0-1)`.

use super::{MIB, count, digits, hostlist, is_absent, size, split_outside_brackets};

#[derive(Debug, Default, PartialEq)]
pub struct Tres {
    pub cpus: Option<i64>,
    pub nodes: Option<i64>,
    pub memory_bytes: Option<i64>,
    pub gpus: i64,
    /// Set only if some of the GPUs are MIG slices.
    pub gpu_cards: Option<f64>,
}

pub fn tres(text: &str) -> Option<Tres> {
    let (mut tres, mut total, mut typed, mut not_whole) = (Tres::default(), None, 0, 0.0);
    for item in text.split(',') {
        let (key, value) = item.split_at(item.bytes().position(|byte| byte == b'=')?);
        let value = &value[1..];
        match key {
            "cpu" => tres.cpus = Some(count(value)?),
            "node" => tres.nodes = Some(count(value)?),
            "mem" => tres.memory_bytes = Some(size(value, MIB)?).filter(|&bytes| bytes > 0),
            "gres/gpu" => total = Some(count(value)?),
            _ if let Some(model) = key.strip_prefix("gres/gpu:") => {
                typed += count(value)?;
                not_whole += count(value)? as f64 * (1.0 - card_share(model));
            }
            _ => {}
        }
    }
    // The typed keys are parts of the total, and need not add up to it.
    tres.gpus = total.unwrap_or(typed);
    tres.gpu_cards = (not_whole > 0.0).then_some((tres.gpus as f64 - not_whole).max(0.0));
    Some(tres)
}

/// The bytes of `mem` in a TRESUsage list.
pub fn used_memory(text: &str) -> Option<i64> {
    size(
        text.split(',').find_map(|item| item.strip_prefix("mem="))?,
        1,
    )
}

/// A MIG slice such as `a100_3g.20gb` is that many sevenths of a card.
pub fn card_share(model: &str) -> f64 {
    let slice = model
        .split_once("g.")
        .filter(|(_, memory)| memory.contains("gb"));
    let sevenths = slice.and_then(|(head, _)| head.chars().last()?.to_digit(8));
    sevenths.map_or(1.0, |sevenths| f64::from(sevenths) / 7.0)
}

#[derive(Debug, PartialEq)]
pub struct Gpus<'a> {
    pub model: Option<&'a str>,
    pub count: i64,
    /// Device indexes, where the text says which are in use.
    pub indexes: Vec<u32>,
}

/// The GPUs in GRES text. Other resources are passed over.
pub fn gres(text: &str) -> Option<Vec<Gpus<'_>>> {
    let mut all = Vec::new();
    for item in split_outside_brackets(text).filter(|item| !is_absent(item)) {
        let item = item
            .strip_prefix("gres:")
            .or(item.strip_prefix("gres/"))
            .unwrap_or(item);
        let item = item
            .strip_prefix("gpu:(null)")
            .map_or((item, false), |rest| (rest, true));
        let (head, detail) = match item.0.split_once('(') {
            Some((head, detail)) => (head, detail.strip_suffix(')')?),
            None => (item.0, ""),
        };
        let mut parts = head.split([':', '=']).filter(|&part| part != "no_consume");
        if parts.next() != Some("gpu") && !item.1 {
            continue;
        }
        let (model, number) = match (parts.next(), parts.next()) {
            (Some(number), None) if digits(number).is_some() => (None, Some(number)),
            (Some(""), _) => return None,
            other => other,
        };
        let indexes = detail
            .strip_prefix("IDX:")
            .and_then(hostlist::numbers)
            .unwrap_or_default();
        let count = match number.or(detail.strip_prefix("CNT:")) {
            Some(number) => count(number)?,
            None => indexes.len().max(1) as i64,
        };
        all.push(Gpus {
            model,
            count,
            indexes,
        });
    }
    Some(all)
}

pub fn gpu_count(text: &str) -> Option<i64> {
    Some(gres(text)?.iter().map(|gpus| gpus.count).sum())
}
