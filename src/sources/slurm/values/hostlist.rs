//! Host lists, as `scontrol show hostnames` expands them.
//!
//! Commas separate names only outside brackets. Each range pads to the width of its own lower bound, and of
//! several brackets in a name the last moves fastest.

use compact_str::ToCompactString;

use super::{digits, is_absent, split_outside_brackets};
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
    for name in split_outside_brackets(list).filter(|name| !name.is_empty()) {
        let (mut rest, mut product, mut bytes) = (name, 1_usize, 0);
        loop {
            let (plain, bracket) = rest
                .split_once('[')
                .map_or((rest, None), |(plain, after)| (plain, Some(after)));
            bytes += plain.len() + 1;
            if bytes > MOST_NAME_BYTES || !plain.bytes().all(is_name_byte) {
                return Err(MALFORMED);
            }
            let Some(bracket) = bracket else { break };
            let (inside, after) = bracket.split_once(']').ok_or(MALFORMED)?;
            let count: Option<usize> = ranges(inside)
                .map(|range| range.map(|r| (r.last - r.first + 1) as usize))
                .sum();
            let count = count
                .ok_or("is not a host list: each range must rise, and hold at most 65,536 hosts")?;
            (rest, product) = (after, product.saturating_mul(count));
        }
        total = total.saturating_add(product);
    }
    if total > MOST_HOSTS {
        Err("names more than a million hosts, which is the limit")
    } else {
        Ok(total)
    }
}

pub fn expand(list: &str) -> Option<Vec<Text>> {
    let mut hosts = Vec::with_capacity(len(list).ok()?);
    for_each(list, |host| hosts.push(host.into()));
    Some(hosts)
}

/// Visits the hosts of a list that [`len`] has accepted.
pub fn for_each(list: &str, mut visit: impl FnMut(&str)) {
    fn walk(name: &mut String, rest: &str, visit: &mut dyn FnMut(&str)) {
        let kept = name.len();
        match rest
            .split_once('[')
            .and_then(|(plain, after)| Some((plain, after.split_once(']')?)))
        {
            None if kept == 0 => visit(rest),
            None => {
                name.push_str(rest);
                visit(name);
            }
            Some((plain, (inside, after))) => {
                for Range { first, last, width } in ranges(inside).flatten() {
                    for number in first..=last {
                        name.truncate(kept);
                        name.push_str(plain);
                        push_padded(name, number, width);
                        walk(name, after, visit);
                    }
                }
            }
        }
        name.truncate(kept);
    }
    if is_one_name(list) {
        visit(list);
    } else if !is_absent(list) {
        let mut name = String::new();
        split_outside_brackets(list)
            .filter(|one| !one.is_empty())
            .for_each(|one| walk(&mut name, one, &mut visit));
    }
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
        match groups
            .last_mut()
            .filter(|(name, ranges)| *name == prefix && !ranges.is_empty())
        {
            Some((_, ranges)) => match ranges.last_mut() {
                Some(r)
                    if r.width == width
                        && r.last + 1 == number
                        && number - r.first < MOST_IN_RANGE =>
                {
                    r.last = number
                }
                _ => ranges.push(alone),
            },
            None => groups.push((prefix, vec![alone])),
        }
    }
    let show = |&Range { first, last, width }: &Range| {
        if first == last {
            format!("{first:0width$}")
        } else {
            format!("{first:0width$}-{last:0width$}")
        }
    };
    let names = groups
        .iter()
        .map(|(prefix, ranges)| match ranges.as_slice() {
            [] => (*prefix).to_owned(),
            [one] if one.first == one.last => format!("{prefix}{}", show(one)),
            _ => format!(
                "{prefix}[{}]",
                ranges.iter().map(show).collect::<Vec<_>>().join(",")
            ),
        });
    names.collect::<Vec<_>>().join(",")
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
