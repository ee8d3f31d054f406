//! Host lists, as `scontrol show hostnames` expands them.
//!
//! Commas separate names only outside brackets. Each range pads to the width of its own lower bound, and of
//! several brackets in a name the last moves fastest.

use compact_str::ToCompactString;

use super::words::{digits, is_absent, split_outside_brackets};
use crate::text::Text;

const MOST_HOSTS: usize = 1_000_000;
/// Slurm's own limit for one range.
const MOST_IN_RANGE: i64 = 65_536;
const MOST_NAME_BYTES: usize = 255;
const MALFORMED: &str = "is not a host list";

struct Range {
    first: i64,
    last: i64,
    width: usize,
}

impl Range {
    fn len(&self) -> usize {
        (self.last - self.first + 1) as usize
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        self.width == next.width
            && self.last + 1 == next.first
            && next.last - self.first < MOST_IN_RANGE
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { first, last, width } = *self;
        if first == last {
            write!(out, "{first:0width$}")
        } else {
            write!(out, "{first:0width$}-{last:0width$}")
        }
    }
}

fn ranges(list: &str) -> impl Iterator<Item = Option<Range>> {
    list.split(',').map(|item| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = Range {
            first: digits(first)?,
            last: digits(last)?,
            width: first.len(),
        };
        (0..MOST_IN_RANGE)
            .contains(&(range.last - range.first))
            .then_some(range)
    })
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.') || !byte.is_ascii()
}

/// Most jobs run on one node.
pub fn is_one_name(list: &str) -> bool {
    list.len() < MOST_NAME_BYTES && list.bytes().all(is_name_byte) && !is_absent(list)
}

/// Whether the text is no host list at all, as opposed to one past a limit.
pub fn is_malformed(list: &str) -> bool {
    len(list) == Err(MALFORMED)
}

/// How many hosts a list names, without expanding it; or why it is no list.
pub fn len(list: &str) -> Result<usize, &'static str> {
    if is_absent(list) {
        return Ok(0);
    }
    if is_one_name(list) {
        return Ok(1);
    }
    let mut total = 0_usize;
    for name in names(list) {
        total = total.saturating_add(hosts_of_name(name)?);
    }
    if total > MOST_HOSTS {
        return Err("names more than a million hosts, which is the limit");
    }
    Ok(total)
}

/// The items of a list, each of which can have ranges in brackets.
fn names(list: &str) -> impl Iterator<Item = &str> {
    split_outside_brackets(list).filter(|name| !name.is_empty())
}

fn hosts_of_name(mut rest: &str) -> Result<usize, &'static str> {
    let mut hosts = 1_usize;
    let mut bytes = 0;
    loop {
        let (plain, bracket) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        bytes += plain.len() + 1;
        if bytes > MOST_NAME_BYTES || !plain.bytes().all(is_name_byte) {
            return Err(MALFORMED);
        }
        let Some(bracket) = bracket.strip_prefix('[') else {
            return Ok(hosts);
        };
        let (inside, after) = bracket.split_once(']').ok_or(MALFORMED)?;
        let count: Option<usize> = ranges(inside).map(|range| Some(range?.len())).sum();
        let count = count
            .ok_or("is not a host list: each range must rise, and hold at most 65,536 hosts")?;
        hosts = hosts.saturating_mul(count);
        rest = after;
    }
}

pub fn expand(list: &str) -> Option<Vec<Text>> {
    let mut hosts = Vec::with_capacity(len(list).ok()?);
    for_each(list, |host| hosts.push(host.into()));
    Some(hosts)
}

/// Visits the hosts of a list that [`len`] has accepted.
pub fn for_each(list: &str, mut visit: impl FnMut(&str)) {
    if is_one_name(list) {
        visit(list);
    } else if !is_absent(list) {
        let mut host = String::new();
        for name in names(list) {
            visit_expansions(&mut host, name, &mut visit);
        }
    }
}

/// Visits `start` followed by each expansion of `rest`, and leaves `start` as it was.
fn visit_expansions(start: &mut String, rest: &str, visit: &mut dyn FnMut(&str)) {
    let kept = start.len();
    if let Some((plain, bracket)) = rest.split_once('[')
        && let Some((inside, after)) = bracket.split_once(']')
    {
        for Range { first, last, width } in ranges(inside).flatten() {
            for number in first..=last {
                start.truncate(kept);
                start.push_str(plain);
                push_padded(start, number, width);
                visit_expansions(start, after, visit);
            }
        }
    } else {
        start.push_str(rest);
        visit(start);
    }
    start.truncate(kept);
}

/// The same as `{number:0width$}`, at a third of its cost.
fn push_padded(name: &mut String, number: i64, width: usize) {
    let digits = number.to_compact_string();
    name.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    name.push_str(&digits);
}

/// The shortest usual spelling of these hosts, in their order.
pub fn compress<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    let mut groups: Vec<(&str, Vec<Range>)> = Vec::new();
    for host in hosts {
        let prefix = host.trim_end_matches(|c: char| c.is_ascii_digit());
        let width = host.len() - prefix.len();
        let Some(number) = digits(&host[prefix.len()..]) else {
            groups.push((host, Vec::new()));
            continue;
        };
        let alone = Range {
            first: number,
            last: number,
            width,
        };
        match groups.last_mut() {
            Some((name, ranges)) if *name == prefix && !ranges.is_empty() => {
                match ranges.last_mut() {
                    Some(range) if range.is_continued_by(&alone) => range.last = number,
                    _ => ranges.push(alone),
                }
            }
            _ => groups.push((prefix, vec![alone])),
        }
    }
    let names = groups
        .iter()
        .map(|(prefix, ranges)| with_ranges(prefix, ranges));
    names.collect::<Vec<_>>().join(",")
}

fn with_ranges(prefix: &str, ranges: &[Range]) -> String {
    match ranges {
        [] => prefix.to_owned(),
        [one] if one.len() == 1 => format!("{prefix}{one}"),
        _ => {
            let shown: Vec<String> = ranges.iter().map(Range::to_string).collect();
            format!("{prefix}[{}]", shown.join(","))
        }
    }
}

/// The numbers of a list such as `0-2,4`, as in `CPU_IDs` and `IDX`.
pub fn numbers(list: &str) -> Option<Vec<u32>> {
    let mut all = Vec::new();
    for range in ranges(list) {
        let range = range.filter(|_| all.len() < MOST_IN_RANGE as usize)?;
        all.extend(u32::try_from(range.first).ok()?..=u32::try_from(range.last).ok()?);
    }
    Some(all)
}
