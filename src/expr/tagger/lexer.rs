//! expr-lang's text to tokens. Hints share its numbers and strings.

use std::ops::Range;

use super::value::Go;
use crate::expr::error::{Error, Result, fail};
use crate::expr::lexer::name_length;
use crate::expr::{Number, number};

/// Longer ones first.
const SIGNS: &[&str] = &[
    "**", "<=", ">=", "==", "!=", "&&", "||", "??", "?.", "..", "+", "-", "*", "/", "%", "^", "<",
    ">", "|", "(", ")", "[", "]", "{", "}", ",", ":", ";", ".", "=", "!", "?",
];

#[derive(Clone, Debug)]
pub enum Token<'a> {
    /// A name, a keyword or a sign.
    Word(&'a str),
    Literal(Go),
    End,
}

/// Each token with its place in `source`.
pub fn tokens(source: &str) -> Result<Vec<(Token<'_>, Range<usize>)>> {
    let mut all = Vec::new();
    let mut rest = source;
    loop {
        let from_here = |rest: &str| source.len() - rest.len()..source.len();
        rest = skip_comments(rest).map_err(|error| error.at(&from_here(rest)))?;
        let start = source.len() - rest.len();
        if rest.is_empty() {
            all.push((Token::End, start..start));
            return Ok(all);
        }
        let (token, length) = token(rest).map_err(|error| error.at(&from_here(rest)))?;
        all.push((token, start..start + length));
        rest = &rest[length..];
    }
}

fn skip_comments(mut rest: &str) -> Result<&str> {
    loop {
        rest = rest.trim_start();
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let Some((_, after)) = comment.split_once("*/") else {
                return fail("this comment is not closed");
            };
            rest = after;
        } else {
            return Ok(rest);
        }
    }
}

/// The first token, and its length.
fn token(rest: &str) -> Result<(Token<'_>, usize)> {
    if let Some((value, length)) = literal(rest)? {
        return Ok((Token::Literal(value), length));
    }
    let prefix = usize::from(rest.starts_with(['#', '$']));
    let length = prefix + name_length(&rest[prefix..]);
    if length > 0 {
        return Ok((Token::Word(&rest[..length]), length));
    }
    match SIGNS.iter().find(|sign| rest.starts_with(**sign)) {
        Some(sign) => Ok((Token::Word(sign), sign.len())),
        None => {
            let first = rest.chars().next().unwrap_or_default();
            fail(format!("`{first}` has no meaning here"))
        }
    }
}

/// The number or string with which `text` starts, and its length.
pub fn literal(text: &str) -> Result<Option<(Go, usize)>> {
    let after_point = text.strip_prefix('.').unwrap_or(text);
    if after_point.starts_with(|c: char| c.is_ascii_digit()) {
        return number(text).map(Some);
    }
    match text.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => string(text, quote).map(Some),
        _ => Ok(None),
    }
}

fn number(text: &str) -> Result<(Go, usize)> {
    let malformed = || Error::new("this number is malformed, or too large");
    let radix = match text.get(..2) {
        Some("0x" | "0X") => Some(16),
        Some("0o" | "0O") => Some(8),
        Some("0b" | "0B") => Some(2),
        _ => None,
    };
    if let Some(radix) = radix {
        let length = name_length(text);
        let digits = text[2..length].replace('_', "");
        let number = i64::from_str_radix(&digits, radix).map_err(|_| malformed())?;
        return Ok((Go::Int(number), length));
    }

    // The first point of `1..4` is not the number's.
    let before_range = text.split_once("..").map_or(text, |(before, _)| before);
    let length = number::number_length(before_range);
    let value = match Number::parse_literal(&text[..length])? {
        Number::Int(number) => Go::Int(number),
        Number::Float(number) => Go::Float(number),
    };
    Ok((value, length))
}

fn string(text: &str, quote: char) -> Result<(Go, usize)> {
    let mut plain = String::new();
    let mut rest = text[1..].chars();
    loop {
        match rest.next() {
            None => return fail("this string is not closed"),
            Some(c) if c == quote => break,
            Some('\\') if quote != '`' => plain.push(escaped(&mut rest)?),
            Some(c) => plain.push(c),
        }
    }
    Ok((Go::Str(plain.into()), text.len() - rest.as_str().len()))
}

/// What follows a backslash.
fn escaped(rest: &mut std::str::Chars) -> Result<char> {
    let kind = rest.next().unwrap_or_default();
    let mut coded = |digits: usize| {
        let code: String = rest.take(digits).collect();
        char::from_u32(u32::from_str_radix(&code, 16).ok()?)
    };
    let plain = match kind {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '\\' | '"' | '\'' => Some(kind),
        'x' => coded(2),
        'u' => coded(4),
        'U' => coded(8),
        _ => None,
    };
    plain.ok_or_else(|| {
        Error::new(format!(
            "the escape `\\{kind}` is not known\nhelp: put a regular expression in backticks"
        ))
    })
}
