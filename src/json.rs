//! The nesting limit, for JSON that comes from outside.

pub const MOST_DEPTH: usize = 64;
pub const TOO_DEEP: &str = "it is nested deeper than the limit of 64 levels";

/// The position after the string that opens at `start`.
pub fn skip_string(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = bytes.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == b'"' {
            break;
        }
    }
    at.min(bytes.len())
}

pub fn check_depth(bytes: &[u8]) -> Result<(), String> {
    let mut at = 0;
    let mut depth = 0_usize;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = skip_string(bytes, at) - 1,
            b'[' | b'{' if depth == MOST_DEPTH => return Err(TOO_DEEP.into()),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

/// Reads null as an empty list.
pub fn or_empty<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}
