//! Go's `printf`, for the verbs that a hint has use for.

use super::floats::{shortest, significant, with_go_exponent};
use super::refusals::unsupported;
use super::value::Go;
use crate::expr::error::{Result, fail};

const VERBS: &str = "vdfegst";
const MOST_WIDTH: usize = 1000;

#[derive(Debug)]
pub struct Format(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Text(String),
    Verb(Verb),
}

#[derive(Debug)]
struct Verb {
    letter: char,
    flags: String,
    width: usize,
    precision: Option<usize>,
}

impl Format {
    pub fn parse(mut rest: &str) -> Result<Self> {
        let mut pieces = Vec::new();
        while let Some((text, after)) = rest.split_once('%') {
            pieces.push(Piece::Text(text.to_owned()));
            rest = after;
            pieces.push(match rest.strip_prefix('%') {
                Some(after) => {
                    rest = after;
                    Piece::Text("%".to_owned())
                }
                None => Piece::Verb(Verb::take(&mut rest)?),
            });
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(Self(pieces))
    }

    pub fn verbs(&self) -> usize {
        let is_verb = |piece: &&Piece| matches!(piece, Piece::Verb(_));
        self.0.iter().filter(is_verb).count()
    }

    /// `values` has one for each verb.
    pub fn fill(&self, values: &[Go]) -> String {
        let mut values = values.iter();
        let mut out = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Verb(verb) => out.extend(values.next().map(|value| verb.format(value))),
            }
        }
        out
    }
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn take_number(rest: &mut &str) -> Result<usize> {
    match take_while(rest, |c| c.is_ascii_digit()) {
        "" => Ok(0),
        digits => match digits.parse() {
            Ok(number @ ..=MOST_WIDTH) => Ok(number),
            _ => fail(format!(
                "a width or precision is over the limit of {MOST_WIDTH}"
            )),
        },
    }
}

impl Verb {
    /// From after its `%`.
    fn take(rest: &mut &str) -> Result<Self> {
        let flags = take_while(rest, |c| "+-0 ".contains(c)).to_owned();
        let width = take_number(rest)?;
        let mut precision = None;
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(take_number(rest)?);
        }
        let letter = rest.chars().next().unwrap_or(' ');
        if !VERBS.contains(letter) {
            return Err(unsupported(&format!("`%{letter}` in `printf`")));
        }
        *rest = &rest[1..];
        Ok(Self {
            letter,
            flags,
            width,
            precision,
        })
    }

    fn format(&self, value: &Go) -> String {
        match (self.letter, value) {
            ('f', Go::Float(number)) if number.is_finite() => {
                let decimals = self.precision.unwrap_or(6);
                self.signed(format!("{number:.decimals$}"))
            }
            ('e', Go::Float(number)) if number.is_finite() => {
                let decimals = self.precision.unwrap_or(6);
                self.signed(with_go_exponent(&format!("{number:.decimals$e}")))
            }
            ('v', _)
            | ('d', Go::Int(_))
            | ('f' | 'e' | 'g', Go::Float(_))
            | ('s', Go::Str(_) | Go::State(_))
            | ('t', Go::Bool(_)) => self.plain(value),
            (letter, Go::Nil) => format!("%!{letter}(<nil>)"),
            (letter, _) => format!("%!{letter}({}={})", value.type_name(), self.plain(value)),
        }
    }

    /// As `%v` with this verb's flags, width and precision.
    fn plain(&self, value: &Go) -> String {
        match (value, self.precision) {
            (Go::Int(number), digits) => {
                let sign = if *number < 0 { "-" } else { "" };
                let digits = digits.unwrap_or(0);
                self.signed(format!("{sign}{:0digits$}", number.unsigned_abs()))
            }
            (Go::Float(number), _) if !number.is_finite() => self.padded(shortest(*number)),
            (Go::Float(number), Some(digits)) => self.signed(significant(*number, digits.max(1))),
            (Go::Float(number), None) => self.signed(shortest(*number)),
            (Go::Str(text) | Go::State(text), Some(length)) => {
                self.padded(text.chars().take(length).collect())
            }
            _ => self.padded(value.to_string()),
        }
    }

    fn signed(&self, number: String) -> String {
        let (sign, digits) = match number.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None if self.flags.contains('+') && self.letter != 'v' => ("+", number.as_str()),
            None if self.flags.contains(' ') => (" ", number.as_str()),
            None => ("", number.as_str()),
        };
        if self.flags.contains('0') && !self.flags.contains('-') {
            let width = self.width.saturating_sub(sign.len());
            return format!("{sign}{digits:0>width$}");
        }
        self.padded(format!("{sign}{digits}"))
    }

    fn padded(&self, text: String) -> String {
        let width = self.width;
        if self.flags.contains('-') {
            format!("{text:<width$}")
        } else {
            format!("{text:>width$}")
        }
    }
}
