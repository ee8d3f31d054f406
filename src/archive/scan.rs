//! Cuts the arrays of numbers out of JSON, so that serde_json has only the few percent that are left to read.
//!
//! serde_json alone is six times slower on a job's data. An array that holds only numbers and nulls is parsed here
//! and replaced by `[N]`, its place in [`Scanned::arrays`]; anything else is copied for serde_json to judge.
//! Invariant: every number is bit for bit what serde_json gives.

use std::ops::Range;

use crate::json::{MOST_DEPTH, TOO_DEEP, skip_string};

/// Buffers that are reused from job to job.
#[derive(Default)]
pub struct Scanned {
    pub skeleton: Vec<u8>,
    /// All numbers, with NaN for null.
    pub values: Vec<f64>,
    pub arrays: Vec<Range<usize>>,
}

pub const NO_MEMORY: &str = "there is not enough memory for it";

/// Room for a somewhat larger job too: a new buffer means new pages, and clearing those was a fifth of a run.
pub fn with_headroom(bytes: usize) -> usize {
    bytes + bytes.min(16 << 20)
}

pub fn scan(json: &[u8], out: &mut Scanned) -> Result<(), &'static str> {
    out.skeleton.clear();
    out.values.clear();
    out.arrays.clear();
    // Room for the samples and their aggregates, since growing would copy them. What is never written costs nothing.
    if out.values.capacity() < json.len() / 4 {
        out.values = Vec::new();
        let _ = out.values.try_reserve_exact(with_headroom(json.len()) / 4);
    }
    let (mut at, mut copied, mut depth) = (0, 0, 0_usize);
    let copy = |skeleton: &mut Vec<u8>, bytes: &[u8]| {
        skeleton.try_reserve(bytes.len() + 24).map(|()| skeleton.extend_from_slice(bytes)).map_err(|_| NO_MEMORY)
    };
    while let Some(&byte) = json.get(at) {
        at += 1;
        match byte {
            b'"' => at = skip_string(json, at - 1),
            b'[' | b'{' if depth == MOST_DEPTH => return Err(TOO_DEEP),
            b'[' => {
                depth += 1;
                let first = out.values.len();
                let Some(close) = numbers(json, at, &mut out.values)? else {
                    out.values.truncate(first);
                    continue;
                };
                copy(&mut out.skeleton, &json[copied..at])?;
                out.skeleton
                    .extend_from_slice(compact_str::ToCompactString::to_compact_string(&out.arrays.len()).as_bytes());
                out.arrays.try_reserve(1).map_err(|_| NO_MEMORY)?;
                out.arrays.push(first..out.values.len());
                (at, copied) = (close, close);
            }
            b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    copy(&mut out.skeleton, &json[copied..])
}

fn skip_space(json: &[u8], at: usize) -> usize {
    at + json[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count()
}

/// Appends an array's numbers, and gives the position of its closing bracket; `None` if it holds anything else.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn numbers(json: &[u8], mut at: usize, values: &mut Vec<f64>) -> Result<Option<usize>, &'static str> {
    let mut cents = [0; BATCH];
    loop {
        let count = hundredths(json, &mut at, &mut cents);
        values.try_reserve(count + 1).map_err(|_| NO_MEMORY)?;
        // Divided by 100, an integer is the correctly rounded value, which multiplying by 0.01 is not.
        values.extend(cents[..count].iter().map(|&cents| f64::from(cents) / 100.0));
        if count == BATCH {
            continue;
        }
        let Some((value, end)) = any_number(json, skip_space(json, at)) else { return Ok(None) };
        values.push(value);
        at = skip_space(json, end) + 1;
        match json.get(at - 1) {
            Some(b',') => {}
            Some(b']') => return Ok(Some(at - 1)),
            _ => return Ok(None),
        }
    }
}

const BATCH: usize = 128;

/// Reads samples as cc-backend writes them, `digits.dd,`, until `cents` is full or another form comes.
///
/// Neighbours mostly have the same width, so the choice of arm is well predicted.
#[inline(always)]
fn hundredths(json: &[u8], at: &mut usize, cents: &mut [i32; BATCH]) -> usize {
    let (mut position, mut count) = (*at, 0);
    while count < BATCH
        && let Some(window) = json.get(position..).and_then(<[u8]>::first_chunk::<8>)
    {
        // Digits become 0 to 9, and every other byte something larger.
        let word = u64::from_le_bytes(*window) ^ u64::from_le_bytes(*b"00000000");
        let (aligned, width) = match window {
            [_, b'.', ..] => (word << 24, 5),
            [b'1'..=b'9', _, b'.', ..] => (word << 16, 6),
            [b'1'..=b'9', _, _, b'.', ..] => (word << 8, 7),
            [b'1'..=b'9', _, _, _, b'.', ..] => (word, 8),
            _ => break,
        };
        // Now `dddd.dd,` with leading zeros. The point and comma must cancel, and no digit may pass 9.
        let digits = aligned ^ u64::from_le_bytes([0, 0, 0, 0, b'.' ^ b'0', 0, 0, b',' ^ b'0']);
        if (digits | digits.wrapping_add(0x0006_0600_0606_0606)) & 0xfff0_f0ff_f0f0_f0f0 != 0 {
            break;
        }
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8);
        cents[count] = ((pairs & 0xff) * 10_000 + ((pairs >> 16) & 0xff) * 100 + ((pairs >> 40) & 0xff)) as i32;
        (position, count) = (position + width, count + 1);
    }
    *at = position;
    count
}

/// Any JSON number or null, and the position after it.
fn any_number(json: &[u8], start: usize) -> Option<(f64, usize)> {
    if json[start..].starts_with(b"null") {
        return Some((f64::NAN, start + 4));
    }
    let mut mantissa = 0_u64;
    let mut digits_from = |at: usize| {
        let digits = json[at..].iter().take_while(|byte| byte.is_ascii_digit());
        let count = digits
            .inspect(|&&digit| mantissa = mantissa.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')))
            .count();
        (count > 0).then_some(at + count)
    };
    let first = start + usize::from(json.get(start) == Some(&b'-'));
    let point = digits_from(first).filter(|&end| json[first] != b'0' || end == first + 1)?;
    let mut end = if json.get(point) == Some(&b'.') { digits_from(point + 1)? } else { point };
    if matches!(json.get(end), Some(b'e' | b'E')) {
        end = digits_from(end + 1 + usize::from(matches!(json.get(end + 1), Some(b'+' | b'-'))))?;
    } else if end - first <= 15 {
        // Both numbers are exact as doubles, so their quotient is correctly rounded.
        let value = mantissa as f64 / 10_u64.pow((end - point).saturating_sub(1) as u32) as f64;
        return Some((if first > start { -value } else { value }, end));
    }
    let value: f64 = str::from_utf8(&json[start..end]).ok()?.parse().ok()?;
    value.is_finite().then_some((value, end))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The numbers by way of the scanner, as bits, or `None` if either step refuses the text.
    fn scanned(json: &str) -> Option<Vec<Option<u64>>> {
        let mut out = Scanned::default();
        scan(json.as_bytes(), &mut out).ok()?;
        let indexes: Vec<usize> = serde_json::from_slice(&out.skeleton).ok()?;
        let values = indexes.iter().map(|&index| out.arrays.get(index)).collect::<Option<Vec<_>>>()?;
        let values = values.into_iter().flat_map(|range| &out.values[range.clone()]);
        Some(values.map(|value| (!value.is_nan()).then(|| value.to_bits())).collect())
    }

    fn by_serde(json: &str) -> Option<Vec<Option<u64>>> {
        let values: Vec<Option<f64>> = serde_json::from_str(json).ok()?;
        Some(values.into_iter().map(|value| value.map(f64::to_bits)).collect())
    }

    proptest! {
        #![proptest_config(crate::seeded(400))]

        #[test]
        fn equals_serde_json_bit_for_bit(numbers in prop::collection::vec(prop_oneof![
            6 => "(0|[1-9][0-9]{0,5})\\.[0-9]{2}",
            2 => "[ \n]{0,2}-?(0|[1-9][0-9]{0,20})(\\.[0-9]{1,20})?([eE][-+]?[0-9]{1,2})? ?",
            1 => "null",
        ], 0..80)) {
            let json = format!("[{}]", numbers.join(","));
            prop_assert!(by_serde(&json).is_some());
            prop_assert_eq!(scanned(&json), by_serde(&json));
        }

        #[test]
        fn refuses_what_serde_json_refuses(json in "\\[([0-9:/]{0,3}\\.[0-9:]{2},|[-0-9.,e+ ]|1e999|null){0,6}1?\\]        ") {
            prop_assert_eq!(scanned(&json), by_serde(&json));
        }
    }

    #[test]
    fn strings_are_not_scanned_and_depth_is_limited() {
        let mut out = Scanned::default();
        scan(br#"{"a\"[1]":[1.5,null],"b":[]}"#, &mut out).unwrap();
        assert_eq!(out.skeleton, br#"{"a\"[1]":[0],"b":[]}"#);
        assert_eq!(scan(&[b'['; 65], &mut out), Err(TOO_DEEP));
    }
}
