//! GRES text, as in `gpu:a100:4(S:0-1),shard:16`.

use super::amounts::count;
use super::hostlist;
use super::words::{digits, is_absent, split_outside_brackets};

/// What Slurm up to 20.02 prints for `gpu` where it has only the name's hash.
const GPU_BY_NUMBER: &str = "7696487";

#[derive(Debug, PartialEq)]
pub struct Gpus<'a> {
    pub model: Option<&'a str>,
    pub count: i64,
    /// Device indexes, where the text says which are in use.
    pub indexes: Vec<u32>,
}

/// One resource: `NAME[:MODEL][:COUNT][(DETAIL)]`.
struct Item<'a> {
    name: &'a str,
    model: Option<&'a str>,
    count: Option<&'a str>,
    detail: &'a str,
}

/// The GPUs in GRES text. Other resources are passed over.
pub fn gres(text: &str) -> Option<Vec<Gpus<'_>>> {
    let mut all = Vec::new();
    for item in items(text)? {
        if item.name != "gpu" && item.name != GPU_BY_NUMBER {
            continue;
        }
        if item.model == Some("") {
            return None;
        }
        let indexes = item
            .detail
            .strip_prefix("IDX:")
            .and_then(hostlist::numbers)
            .unwrap_or_default();
        let count = match item.count.or(item.detail.strip_prefix("CNT:")) {
            Some(number) => count(number)?,
            None => indexes.len().max(1) as i64,
        };
        all.push(Gpus {
            model: item.model,
            count,
            indexes,
        });
    }
    Some(all)
}

/// `None` if the text lists no GPU.
pub fn gpu_count(text: &str) -> Option<i64> {
    gres(text)?
        .iter()
        .map(|gpus| gpus.count)
        .reduce(|sum, count| sum + count)
}

/// How many of a resource such as `shard` the text lists. `None` if it lists none.
pub fn gres_count(text: &str, name: &str) -> Option<i64> {
    let named = items(text)?.into_iter().filter(|item| item.name == name);
    named
        .filter_map(|item| count(item.count?))
        .reduce(|sum, count| sum + count)
}

/// The cards of which a shard or an MPS share is in use, from GresUsed's `shard:4(4/8,0/8)`.
pub fn cards_partly_used(text: &str) -> i64 {
    let items = items(text).unwrap_or_default();
    let divided = items
        .iter()
        .filter(|item| matches!(item.name, "shard" | "mps"));
    let cards = divided.flat_map(|item| item.detail.split(','));
    let in_use = cards.filter_map(|card| digits(card.split_once('/')?.0));
    in_use.filter(|&parts| parts > 0).count() as i64
}

fn items(text: &str) -> Option<Vec<Item<'_>>> {
    split_outside_brackets(text)
        .filter(|item| !is_absent(item))
        .map(item)
        .collect()
}

fn item(text: &str) -> Option<Item<'_>> {
    let mut text = text;
    for prefix in ["PER_JOB:", "PER_NODE:", "PER_TASK:", "gres:", "gres/"] {
        text = text.strip_prefix(prefix).unwrap_or(text);
    }
    // A model that is `(null)` opens no detail.
    let after_model = text.find(":(null)").map_or(0, |at| at + ":(null)".len());
    let (head, detail) = match text[after_model..].find('(') {
        Some(at) => (
            &text[..after_model + at],
            text[after_model + at + 1..].strip_suffix(')')?,
        ),
        None => (text, ""),
    };
    let mut parts = head
        .split([':', '='])
        .filter(|&part| part != "no_consume" && part != "(null)");
    let name = parts.next().unwrap_or_default();
    let (model, count) = match (parts.next(), parts.next()) {
        (Some(number), None) if digits(number).is_some() => (None, Some(number)),
        model_and_count => model_and_count,
    };
    Some(Item {
        name,
        model,
        count,
        detail,
    })
}
