//! Source text to tokens.

use std::ops::Range;

use super::{Error, Result, Value};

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
    let (mut all, mut at) = (Vec::new(), range.start);
    loop {
        let rest = source[at..range.end].trim_start();
        at = range.end - rest.len();
        let Some(first) = rest.chars().next().filter(|&first| first != '#') else {
            break;
        };
        let word = &rest[..rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len())];
        let prefix = if matches!(word, "f" | "r") && rest[1..].starts_with(['"', '\'']) {
            word
        } else {
            ""
        };
        let mistake = |message: &str, length: usize| Error::new(message).at(&(at..at + length));
        let (token, length) = if rest[prefix.len()..].starts_with(['"', '\'']) {
            let length = string_length(&rest[prefix.len()..])
                .ok_or_else(|| mistake("this string is not closed", rest.len()))?;
            let inner = at + prefix.len() + 1..at + prefix.len() + length - 1;
            let token = match prefix {
                "f" => Token::FString(inner),
                "r" => Token::Literal(source[inner].into()),
                _ => Token::Literal(unescape(&source[inner]).as_str().into()),
            };
            (token, prefix.len() + length)
        } else if first.is_ascii_digit()
            || (first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit()))
        {
            let length = number_length(rest);
            let text = rest[..length].replace('_', "");
            let value = if text.bytes().all(|byte| byte.is_ascii_digit()) {
                text.parse().ok().map(Value::Int)
            } else {
                text.parse().ok().map(Value::Float)
            };
            (
                Token::Literal(
                    value
                        .ok_or_else(|| mistake("this number is malformed, or too large", length))?,
                ),
                length,
            )
        } else if is_name(word) {
            (Token::Word(word), word.len())
        } else {
            let help = if "“”‘’".contains(first) {
                "\nhelp: use straight quotes"
            } else {
                ""
            };
            let operator = OPERATORS
                .iter()
                .find(|operator| rest.starts_with(**operator));
            let operator = operator.ok_or_else(|| {
                mistake(
                    &format!("`{first}` has no meaning here{help}"),
                    first.len_utf8(),
                )
            })?;
            (Token::Word(operator), operator.len())
        };
        all.push((token, at..at + length));
        at += length;
    }
    all.push((Token::End, at..at));
    Ok(all)
}

/// With both quotes.
pub fn string_length(text: &str) -> Option<usize> {
    let (quote, mut at) = (*text.as_bytes().first()?, 1);
    loop {
        match *text.as_bytes().get(at)? {
            b'\\' => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

pub fn number_length(text: &str) -> usize {
    let digits = |from: usize| {
        from + text[from..]
            .bytes()
            .take_while(|byte| byte.is_ascii_digit() || *byte == b'_')
            .count()
    };
    let mut end = digits(0);
    if text[end..].starts_with('.') {
        end = digits(end + 1);
    }
    let exponent = text[end..]
        .strip_prefix(['e', 'E'])
        .map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    exponent
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(end, |rest| digits(text.len() - rest.len()))
}

pub fn unescape(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match if c == '\\' { chars.next() } else { None } {
            None => plain.push(c),
            Some('n') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some('r') => plain.push('\r'),
            Some(c @ ('\\' | '\'' | '"')) => plain.push(c),
            Some(kind @ ('u' | 'x')) => {
                let code: String = chars
                    .by_ref()
                    .take(if kind == 'u' { 4 } else { 2 })
                    .collect();
                plain.push(
                    u32::from_str_radix(&code, 16)
                        .ok()
                        .and_then(char::from_u32)
                        .unwrap_or('\u{fffd}'),
                );
            }
            Some(other) => plain.extend(['\\', other]),
        }
    }
    plain
}
