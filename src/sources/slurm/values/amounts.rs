//! Counts, sizes and energy.

use super::words::digits;

pub const MIB: i64 = 1 << 20;
pub const GIB: i64 = 1 << 30;

/// No job has more of anything; a larger count is a fault.
const MOST_COUNT: i64 = 100_000_000;

/// Slurm's NO_VAL and INFINITE, in 32 and 64 bits.
pub fn is_no_value(text: &str) -> bool {
    matches!(
        text,
        "4294967294" | "4294967295" | "18446744073709551614" | "18446744073709551615"
    )
}

/// A number, and the power that its suffix stands for: 1 for K, 2 for M, and so on.
#[inline]
fn with_suffix(text: &str) -> Option<(f64, Option<i32>)> {
    let power = text.bytes().last().and_then(|last| {
        b"KMGTP"
            .iter()
            .position(|&s| s == last.to_ascii_uppercase())
    });
    let number = if power.is_some() {
        &text[..text.len() - 1]
    } else {
        text
    };
    let value = match digits(number) {
        Some(whole) => whole as f64,
        None if number
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.') =>
        {
            number.parse().ok()?
        }
        None => return None,
    };
    Some((value, power.map(|power| power as i32 + 1)))
}

fn whole(value: f64) -> Option<i64> {
    (value < 4e18).then_some((value + 0.5) as i64)
}

fn binary(power: i32) -> f64 {
    (1_i64 << (10 * power)) as f64
}

/// sacct prints large counts as it prints sizes: `2K` is 2048.
#[inline]
pub fn count(text: &str) -> Option<i64> {
    let scaled = || with_suffix(text).and_then(|(value, power)| whole(value * binary(power?)));
    digits(text)
        .or_else(scaled)
        .filter(|&count| count <= MOST_COUNT)
}

/// Bytes. A number without a suffix is in units of `bare` bytes.
pub fn size(text: &str, bare: i64) -> Option<i64> {
    let (value, power) = with_suffix(text)?;
    whole(value * power.map_or(bare as f64, binary))
}

/// GB as GreenAlgorithms4HPC reads a size: G as it stands, the others by powers of 1000.
///
/// A number without a suffix is in units of `bare` bytes. It counts as the K or M that sacct would have printed.
pub fn decimal_gb(text: &str, bare: i64) -> Option<f64> {
    let (value, power) = match with_suffix(text)? {
        (value, Some(power)) => (value, power),
        (mib, None) if bare == MIB => (mib, 2),
        (units, None) => (units * bare as f64 / 1024.0, 1),
    };
    Some(value * [1.0, 1e3, 1e6, 1e9, 1e12, 1e15][power as usize] / 1e9)
}

/// Joules, with suffixes in powers of 1000.
pub fn energy(text: &str) -> Option<i64> {
    digits(text).or_else(|| {
        with_suffix(text).and_then(|(value, power)| whole(value * 1e3_f64.powi(power.unwrap_or(0))))
    })
}

/// ReqMem's size, and what it must be multiplied by: up to Slurm 20.11 it ends in `c` for CPUs or `n` for nodes.
pub fn requested_memory(text: &str, cpus: Option<i64>, nodes: Option<i64>) -> (&str, Option<i64>) {
    let text = text.trim_end_matches('?');
    match (text.strip_suffix('c'), text.strip_suffix('n')) {
        (Some(size), _) => (size, cpus),
        (_, Some(size)) => (size, nodes),
        _ => (text, Some(1)),
    }
}
