//! A number, whole or not, and how far one reaches in a text.

use super::Error;
use super::error::{Result, fail};

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i64),
    Float(f64),
}

impl Number {
    /// A literal without a sign, such as `1_000` or `2.5e3`.
    pub(super) fn parse_literal(text: &str) -> Result<Self> {
        let digits = text.replace('_', "");
        let number = if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            digits.parse().ok().map(Self::Int)
        } else {
            digits.parse().ok().map(Self::Float)
        };
        number.ok_or_else(|| Error::new("this number is malformed, or too large"))
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }
}

/// The bytes of the number with which `text` starts, with its fraction and exponent.
pub fn number_length(text: &str) -> usize {
    let mut end = end_of_digits(text, 0);
    if text[end..].starts_with('.') {
        end = end_of_digits(text, end + 1);
    }
    let Some(exponent) = text[end..].strip_prefix(['e', 'E']) else {
        return end;
    };
    let digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    if !digits.starts_with(|c: char| c.is_ascii_digit()) {
        return end;
    }
    end_of_digits(text, text.len() - digits.len())
}

fn end_of_digits(text: &str, start: usize) -> usize {
    let is_digit = |byte: &u8| byte.is_ascii_digit() || *byte == b'_';
    start + text[start..].bytes().take_while(is_digit).count()
}

pub fn to_integer(number: f64) -> Result<i64> {
    if number.abs() < 9e18 {
        Ok(number as i64)
    } else {
        fail(format!("{number} cannot be made a whole number"))
    }
}
