//! Cuts the arrays of numbers out of JSON, so that serde_json has only the few percent that are left to read.
//!
//! serde_json alone is six times slower on a job's data. An array that holds only numbers and nulls is parsed here
//! and replaced by `[N]`, its place in [`Scanned::arrays`]; anything else is copied for serde_json to judge.
//! Invariant: every number is bit for bit what serde_json gives.

use std::collections::TryReserveError;
use std::ops::Range;

use compact_str::ToCompactString;

use crate::json::{MOST_DEPTH, TOO_DEEP, skip_string};

/// Buffers that are reused from job to job.
#[derive(Default)]
pub struct Scanned {
    pub skeleton: Vec<u8>,
    /// All numbers, with NaN for null.
    pub values: Vec<f64>,
    pub arrays: Vec<Range<usize>>,
    /// How many brackets are open.
    depth: usize,
}

/// Why a job's data cannot be used.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    /// This can pass without the file changing.
    NoMemory,
    Content(String),
}

impl From<TryReserveError> for Unreadable {
    fn from(_: TryReserveError) -> Self {
        Self::NoMemory
    }
}

/// Room for a somewhat larger job too: a new buffer means new pages, and clearing those was a fifth of a run.
pub fn with_headroom(bytes: usize) -> usize {
    bytes + bytes.min(16 << 20)
}

/// Scans a whole text.
pub fn scan(json: &[u8], out: &mut Scanned) -> Result<(), Unreadable> {
    out.begin(json.len());
    out.add_end(json)
}

impl Scanned {
    /// Gets ready for a text of this size, which may then come in parts.
    pub fn begin(&mut self, json_bytes: usize) {
        self.skeleton.clear();
        self.values.clear();
        self.arrays.clear();
        self.depth = 0;
        // Room for the samples and their aggregates, since growing would copy them. What is never written costs nothing.
        if self.values.capacity() < json_bytes / 4 {
            self.values = Vec::new();
            let _ = self.values.try_reserve_exact(with_headroom(json_bytes) / 4);
        }
    }

    /// Scans as much of a part as can be without what follows it, and returns how much that was.
    pub fn add_part(&mut self, json: &[u8]) -> Result<usize, Unreadable> {
        // Up to here, no array of numbers is cut.
        let end = memchr::memrchr(b']', json).map_or(0, |last| last + 1);
        self.add(&json[..end])
    }

    pub fn add_end(&mut self, json: &[u8]) -> Result<(), Unreadable> {
        let scanned = self.add(json)?;
        self.copy(&json[scanned..])
    }

    /// Stops before a string that reaches the end of `json`, since that may be cut. Returns where it stopped.
    fn add(&mut self, json: &[u8]) -> Result<usize, Unreadable> {
        let mut at = 0;
        let mut copied = 0;
        while let Some(&byte) = json.get(at) {
            match byte {
                b'"' => match skip_string(json, at) {
                    after if after < json.len() => at = after - 1,
                    _ => break,
                },
                b'[' | b'{' if self.depth == MOST_DEPTH => {
                    return Err(Unreadable::Content(TOO_DEEP.into()));
                }
                b'[' => match self.take_numbers(json, at + 1)? {
                    Some(close) => {
                        self.copy(&json[copied..=at])?;
                        let index = (self.arrays.len() - 1).to_compact_string();
                        self.copy(index.as_bytes())?;
                        copied = close;
                        at = close;
                    }
                    None => self.depth += 1,
                },
                b'{' => self.depth += 1,
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
        self.copy(&json[copied..at])?;
        Ok(at)
    }

    /// Adds the array whose items begin at `start`, if they are numbers. Returns where it closes.
    fn take_numbers(&mut self, json: &[u8], start: usize) -> Result<Option<usize>, Unreadable> {
        let first = self.values.len();
        let Some(close) = numbers(json, start, &mut self.values)? else {
            self.values.truncate(first);
            return Ok(None);
        };
        self.arrays.try_reserve(1)?;
        self.arrays.push(first..self.values.len());
        Ok(Some(close))
    }

    fn copy(&mut self, bytes: &[u8]) -> Result<(), Unreadable> {
        self.skeleton.try_reserve(bytes.len())?;
        self.skeleton.extend_from_slice(bytes);
        Ok(())
    }
}

fn skip_space(json: &[u8], at: usize) -> usize {
    at + json[at..]
        .iter()
        .take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
        .count()
}

/// Appends an array's numbers, and gives the position of its closing bracket; `None` if it holds anything else.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
fn numbers(json: &[u8], mut at: usize, values: &mut Vec<f64>) -> Result<Option<usize>, Unreadable> {
    let mut usual = Usual {
        rest: &[],
        digits: [0; BATCH],
        count: 0,
    };
    loop {
        usual.read(&json[at..]);
        at = json.len() - usual.rest.len();
        values.try_reserve(usual.count + 1)?;
        values.extend(
            usual.digits[..usual.count]
                .iter()
                .map(|&digits| value_of(digits)),
        );
        if usual.count == BATCH {
            continue;
        }
        let Some((value, end)) = any_number(json, skip_space(json, at)) else {
            return Ok(None);
        };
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

/// A batch of samples as cc-backend writes them: up to four digits, a point, two digits and a comma.
///
/// Neighbours mostly have one width, so four are checked at once, and arithmetic waits for the whole batch, where it
/// vectorises. That halves the time of reading them one by one.
struct Usual<'a> {
    rest: &'a [u8],
    /// Each sample as the bytes of `dddd.dd,` with leading zeros: 0 to 9 for a digit, and 0 for point and comma.
    digits: [u64; BATCH],
    count: usize,
}

impl<'a> Usual<'a> {
    /// Reads until the batch is full or another form comes.
    #[inline(always)]
    fn read(&mut self, text: &'a [u8]) {
        self.rest = text;
        self.count = 0;
        loop {
            let before = self.count;
            match self.rest {
                [_, b'.', ..] => self.take_all::<5>(),
                [_, _, b'.', ..] => self.take_all::<6>(),
                [_, _, _, b'.', ..] => self.take_all::<7>(),
                [_, _, _, _, b'.', ..] => self.take_all::<8>(),
                _ => {}
            }
            if self.count == before {
                return;
            }
        }
    }

    #[inline(always)]
    fn take_all<const WIDTH: usize>(&mut self) {
        while self.take::<WIDTH, 4>().is_some() {}
        while self.take::<WIDTH, 1>().is_some() {}
    }

    /// Takes `N` samples of `WIDTH` bytes each, or none.
    #[inline(always)]
    fn take<const WIDTH: usize, const N: usize>(&mut self) -> Option<()> {
        let text = self.rest.get(..(N - 1) * WIDTH + 8)?;
        let unused_bits = 8 * (8 - WIDTH);
        let form = u64::from_le_bytes(*b"0000.00,") & (u64::MAX << unused_bits);
        let mut bits = 0;
        let mut has_leading_zero = false;
        let slots = self.digits.get_mut(self.count..self.count + N)?;
        for (index, digits) in slots.iter_mut().enumerate() {
            let window = text[index * WIDTH..].first_chunk::<8>()?;
            *digits = (u64::from_le_bytes(*window) << unused_bits) ^ form;
            // Adding 6 carries into the high half of a byte that is past 9.
            bits |= *digits | digits.wrapping_add(0x0006_0600_0606_0606);
            has_leading_zero |= WIDTH > 5 && window[0] == b'0';
        }
        if bits & 0xfff0_f0ff_f0f0_f0f0 != 0 || has_leading_zero {
            return None;
        }
        self.rest = &self.rest[N * WIDTH..];
        self.count += N;
        Some(())
    }
}

#[inline(always)]
fn value_of(digits: u64) -> f64 {
    let whole = digits as u32;
    let fraction = (digits >> 40) as u32;
    let pairs = (whole * 10 + (whole >> 8)) & 0x00ff_00ff;
    let hundredths =
        (pairs & 0xff) * 10_000 + (pairs >> 16) * 100 + (fraction & 0xff) * 10 + (fraction >> 8);
    // Divided by 100, an integer is the correctly rounded value, which multiplying by 0.01 is not.
    f64::from(hundredths as i32) / 100.0
}

/// Any JSON number or null, and the position after it.
fn any_number(json: &[u8], start: usize) -> Option<(f64, usize)> {
    if json[start..].starts_with(b"null") {
        return Some((f64::NAN, start + 4));
    }
    let mut mantissa = 0_u64;
    let mut digits_from = |first: usize| {
        let mut end = first;
        while let Some(digit @ b'0'..=b'9') = json.get(end) {
            mantissa = mantissa
                .wrapping_mul(10)
                .wrapping_add(u64::from(digit - b'0'));
            end += 1;
        }
        (end > first).then_some(end)
    };
    let first = start + usize::from(json.get(start) == Some(&b'-'));
    let point = digits_from(first).filter(|&end| json[first] != b'0' || end == first + 1)?;
    let mut end = if json.get(point) == Some(&b'.') {
        digits_from(point + 1)?
    } else {
        point
    };
    if matches!(json.get(end), Some(b'e' | b'E')) {
        let has_sign = matches!(json.get(end + 1), Some(b'+' | b'-'));
        end = digits_from(end + 1 + usize::from(has_sign))?;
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
        let values = indexes
            .iter()
            .map(|&index| out.arrays.get(index))
            .collect::<Option<Vec<_>>>()?;
        let values = values
            .into_iter()
            .flat_map(|range| &out.values[range.clone()]);
        Some(
            values
                .map(|value| (!value.is_nan()).then(|| value.to_bits()))
                .collect(),
        )
    }

    fn by_serde(json: &str) -> Option<Vec<Option<u64>>> {
        let values: Vec<Option<f64>> = serde_json::from_str(json).ok()?;
        Some(
            values
                .into_iter()
                .map(|value| value.map(f64::to_bits))
                .collect(),
        )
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
        fn one_wrong_byte_among_samples_of_one_width_is_noticed(
            numbers in (0..4).prop_flat_map(|more| {
                prop::collection::vec(prop::string::string_regex(&format!("[1-9][0-9]{{{more}}}\\.[0-9]{{2}}")).unwrap(), 1..300)
            }),
            place in any::<prop::sample::Index>(),
            byte in "[-0-9.,:/e ]",
        ) {
            let mut list = numbers.join(",");
            let at = place.index(list.len());
            list.replace_range(at..=at, &byte);
            prop_assert_eq!(scanned(&format!("[{list}]")), by_serde(&format!("[{list}]")));
        }

        #[test]
        fn a_text_gives_the_same_in_parts_as_whole(
            json in r#"(\[(12\.34,|null,|7,){0,4}5\]|"a(\]|\[1\]|\\"|\\\\){0,3}"|[\[\]{},:]){0,30}"#,
            part_bytes in 1..20_usize,
        ) {
            let mut whole = Scanned::default();
            scan(json.as_bytes(), &mut whole).unwrap();
            let mut in_parts = Scanned::default();
            let mut window = Vec::new();
            for part in json.as_bytes().chunks(part_bytes) {
                window.extend_from_slice(part);
                let scanned = in_parts.add_part(&window).unwrap();
                window.drain(..scanned);
            }
            in_parts.add_end(&window).unwrap();
            prop_assert_eq!(in_parts.skeleton, whole.skeleton);
            prop_assert_eq!(in_parts.arrays, whole.arrays);
            prop_assert_eq!(format!("{:?}", in_parts.values), format!("{:?}", whole.values));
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
        assert_eq!(
            scan(&[b'['; 65], &mut out),
            Err(Unreadable::Content(TOO_DEEP.into()))
        );
    }
}
