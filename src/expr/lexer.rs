//! Source text to tokens.

use std::ops::Range;

use super::error::{Error, Result};
use super::number::number_length;
use super::{Number, Value};

#[derive(Clone, Debug)]
pub enum Token<'a> {
    /// A name, a keyword or an operator.
    Word(&'a str),
    Literal(Value),
    /// The bytes between an f-string's quotes.
    FString(Range<usize>),
    End,
}

/// Longer ones first.
const OPERATORS: &[&str] = &[
    "**", "//", "<=", ">=", "==", "!=", "&&", "||", "??", "+", "-", "*", "/", "%", "<", ">", "&",
    "|", "^", "~", "(", ")", "[", "]", "{", "}", ",", ":", ".", "=", "!", "?",
];

pub fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// The tokens of `source[range]`, each with its place in `source`.
pub fn tokens(source: &str, range: Range<usize>) -> Result<Vec<(Token<'_>, Range<usize>)>> {
    let mut all = Vec::new();
    let mut at = range.start;
    loop {
        let rest = source[at..range.end].trim_start();
        at = range.end - rest.len();
        if rest.is_empty() || rest.starts_with('#') {
            all.push((Token::End, at..at));
            return Ok(all);
        }
        let (token, length) = first_token(rest, at)?;
        all.push((token, at..at + length));
        at += length;
    }
}

/// The token with which `rest` starts, and its length. `at` is where `rest` stands in the source.
fn first_token(rest: &str, at: usize) -> Result<(Token<'_>, usize)> {
    let word = &rest[..name_length(rest)];
    if matches!(word, "" | "f" | "r") && rest[word.len()..].starts_with(['"', '\'']) {
        return string(rest, word, at);
    }
    let after_point = rest.strip_prefix('.').unwrap_or(rest);
    if after_point.starts_with(|c: char| c.is_ascii_digit()) {
        return number(rest, at);
    }
    if is_name(word) {
        return Ok((Token::Word(word), word.len()));
    }
    if let Some(operator) = OPERATORS
        .iter()
        .find(|operator| rest.starts_with(**operator))
    {
        return Ok((Token::Word(operator), operator.len()));
    }
    let first = rest.chars().next().unwrap_or_default();
    let help = if "“”‘’".contains(first) {
        "\nhelp: use straight quotes"
    } else {
        ""
    };
    let error = Error::new(format!("`{first}` has no meaning here{help}"));
    Err(error.at(&(at..at + first.len_utf8())))
}

fn string<'a>(rest: &'a str, prefix: &str, at: usize) -> Result<(Token<'a>, usize)> {
    let Some(quoted_length) = string_length(&rest[prefix.len()..]) else {
        return Err(Error::new("this string is not closed").at(&(at..at + rest.len())));
    };
    let length = prefix.len() + quoted_length;
    let inner = prefix.len() + 1..length - 1;
    let token = match prefix {
        "f" => Token::FString(at + inner.start..at + inner.end),
        "r" => Token::Literal(rest[inner].into()),
        _ => Token::Literal(unescape(&rest[inner]).as_str().into()),
    };
    Ok((token, length))
}

fn number(rest: &str, at: usize) -> Result<(Token<'_>, usize)> {
    let length = number_length(rest);
    let number =
        Number::parse_literal(&rest[..length]).map_err(|error| error.at(&(at..at + length)))?;
    Ok((Token::Literal(Value::number(number, None)), length))
}

/// With both quotes.
pub fn string_length(text: &str) -> Option<usize> {
    let quote = *text.as_bytes().first()?;
    let mut at = 1;
    loop {
        match *text.as_bytes().get(at)? {
            b'\\' => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

pub fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match chars.next() {
            None => plain.push(c),
            Some('n') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some('r') => plain.push('\r'),
            Some(quoted @ ('\\' | '\'' | '"')) => plain.push(quoted),
            Some('x') => plain.push(take_code_point(&mut chars, 2)),
            Some('u') => plain.push(take_code_point(&mut chars, 4)),
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}

fn take_code_point(chars: &mut std::str::Chars, digits: usize) -> char {
    let hex: String = chars.take(digits).collect();
    let code = u32::from_str_radix(&hex, 16).ok();
    code.and_then(char::from_u32)
        .unwrap_or(char::REPLACEMENT_CHARACTER)
}

pub fn name_length(text: &str) -> usize {
    let is_end = |c: char| !c.is_alphanumeric() && c != '_';
    text.find(is_end).unwrap_or(text.len())
}
