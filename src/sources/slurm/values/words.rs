//! The pieces that all of Slurm's values are made of.

/// The words that stand in for a missing value.
pub fn is_absent(text: &str) -> bool {
    matches!(
        text,
        "" | "N/A" | "n/a" | "(null)" | "None" | "Unknown" | "None assigned"
    )
}

/// Digits only, and few enough that no sum or product of two overflows where it is used.
#[inline]
pub fn digits(text: &str) -> Option<i64> {
    if text.is_empty() || text.len() > 18 {
        return None;
    }
    text.bytes().try_fold(0, |sum, byte| {
        byte.is_ascii_digit()
            .then(|| sum * 10 + i64::from(byte - b'0'))
    })
}

/// Splits at the commas that are outside all brackets.
pub fn split_outside_brackets(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_i32;
    text.split(move |c| {
        depth += i32::from(matches!(c, '[' | '(')) - i32::from(matches!(c, ']' | ')'));
        c == ',' && depth == 0
    })
}
