//! A hint's text to its actions.

use std::ops::RangeInclusive;

use super::hint::{Action, Hint, Term, Test};
use super::lexer::literal;
use super::printf::Format;
use super::refusals::{MOST_NESTING, too_deep, unsupported};
use super::syntax::Order;
use super::value::Go;
use crate::expr::Symbols;
use crate::expr::error::{Error, Result, fail};
use crate::expr::lexer::name_length;
use crate::text::{Text, counted};

impl Hint {
    pub fn parse(source: &str, symbols: &mut Symbols) -> Result<Self> {
        let mut parser = Parser {
            rest: source,
            action: source,
            symbols,
            nesting: 0,
            is_in_with: false,
        };
        let parsed = parser.whole();
        let start = source.len() - parser.action.len();
        let length = parser
            .action
            .find("}}")
            .map_or(parser.action.len(), |close| close + 2);
        parsed.map_err(|error| error.at(&(start..start + length)))
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// The text from the start of the action that is being read.
    action: &'a str,
    symbols: &'a mut Symbols,
    nesting: usize,
    /// Whether the dot is the value of a `with`, and not the rule's inputs.
    is_in_with: bool,
}

/// What ends a list of actions. The rest of an `else` is left to be read.
#[derive(PartialEq)]
enum Stop {
    Nothing,
    Else,
    End,
}

fn test(name: &str) -> Option<(Test, RangeInclusive<usize>)> {
    Some(match name {
        "and" => (Test::And, 1..=usize::MAX),
        "or" => (Test::Or, 1..=usize::MAX),
        "not" => (Test::Not, 1..=1),
        "eq" => (Test::Equal, 2..=usize::MAX),
        "ne" => (Test::NotEqual, 2..=2),
        "lt" => (Test::Order(Order::Less), 2..=2),
        "le" => (Test::Order(Order::LessOrEqual), 2..=2),
        "gt" => (Test::Order(Order::Greater), 2..=2),
        "ge" => (Test::Order(Order::GreaterOrEqual), 2..=2),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    fn whole(&mut self) -> Result<Hint> {
        match self.actions()? {
            (hint, Stop::Nothing) => Ok(hint),
            _ => fail("there is no `if` or `with` for this"),
        }
    }

    fn eat(&mut self, sign: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(sign);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn next_word(&self) -> &'a str {
        let rest = self.rest.trim_start();
        &rest[..name_length(rest)]
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.next_word() == word && self.eat(word)
    }

    fn deeper(&mut self) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MOST_NESTING {
            return Err(too_deep());
        }
        Ok(())
    }

    fn actions(&mut self) -> Result<(Hint, Stop)> {
        let mut actions = Vec::new();
        while let Some(text) = self.open() {
            actions.push(Action::Text(text.to_owned()));
            if self.eat_word("else") {
                return Ok((Hint(actions), Stop::Else));
            }
            if self.eat_word("end") {
                self.close()?;
                return Ok((Hint(actions), Stop::End));
            }
            actions.extend(self.action()?);
        }
        actions.push(Action::Text(std::mem::take(&mut self.rest).to_owned()));
        Ok((Hint(actions), Stop::Nothing))
    }

    /// Goes past the next `{{`, and gives the text before it.
    fn open(&mut self) -> Option<&'a str> {
        let (text, after) = self.rest.split_once("{{")?;
        self.action = &self.rest[text.len()..];
        let after_trim = after
            .strip_prefix('-')
            .filter(|rest| rest.starts_with(char::is_whitespace));
        self.rest = after_trim.unwrap_or(after);
        Some(after_trim.map_or(text, |_| text.trim_end()))
    }

    fn close(&mut self) -> Result<()> {
        if self.rest.starts_with(char::is_whitespace) && self.eat("-}}") {
            self.rest = self.rest.trim_start();
        } else if !self.eat("}}") {
            return fail("syntax error: expected `}}`");
        }
        Ok(())
    }

    /// `None` for a comment.
    fn action(&mut self) -> Result<Option<Action>> {
        if self.eat("/*") {
            let unclosed = || Error::new("this comment is not closed");
            self.rest = self.rest.split_once("*/").ok_or_else(unclosed)?.1;
            self.close()?;
            return Ok(None);
        }
        if matches!(self.next_word(), "if" | "with") {
            return self.branches().map(Some);
        }
        let term = self.pipeline()?;
        self.close()?;
        Ok(Some(Action::Print(term)))
    }

    /// An `if` or a `with`, up to its `end`.
    fn branches(&mut self) -> Result<Action> {
        self.deeper()?;
        let keyword = self.next_word();
        self.eat(keyword);
        let term = self.pipeline()?;
        self.close()?;

        let was_in_with = self.is_in_with;
        self.is_in_with |= keyword == "with";
        let (then, stop) = self.actions()?;
        self.is_in_with = was_in_with;
        let otherwise = match stop {
            Stop::End => Hint::default(),
            Stop::Else if self.next_word() == keyword => Hint(vec![self.branches()?]),
            Stop::Else => self.else_branch()?,
            Stop::Nothing => return fail(format!("`{keyword}` has no `{{{{end}}}}`")),
        };
        self.nesting -= 1;
        Ok(match keyword {
            "with" => Action::With(term, then, otherwise),
            _ => Action::If(term, then, otherwise),
        })
    }

    fn else_branch(&mut self) -> Result<Hint> {
        self.close()?;
        match self.actions()? {
            (hint, Stop::End) => Ok(hint),
            _ => fail("`else` has no `{{end}}`"),
        }
    }

    /// In `a | f b`, the value of `a` is the last argument of `f`.
    fn pipeline(&mut self) -> Result<Term> {
        let outer_nesting = self.nesting;
        self.deeper()?;
        let mut term = match self.next_word() {
            word if is_function(word) => self.call(None)?,
            _ => self.operand()?,
        };
        while self.eat("|") {
            self.deeper()?;
            term = self.call(Some(term))?;
        }
        self.nesting = outer_nesting;
        Ok(term)
    }

    fn call(&mut self, piped: Option<Term>) -> Result<Term> {
        let name = self.next_word();
        let test = test(name);
        if test.is_none() && name != "printf" {
            return Err(unsupported(&format!("`{name}` in a hint")));
        }
        self.eat(name);
        let mut arguments = Vec::new();
        while !self.is_after_arguments() {
            arguments.push(self.operand()?);
        }
        arguments.extend(piped);
        match test {
            Some((test, counts)) if counts.contains(&arguments.len()) => {
                Ok(Term::Call(test, arguments))
            }
            Some(_) => fail(format!(
                "`{name}` cannot take {}",
                counted(arguments.len(), "argument")
            )),
            None => printf(arguments),
        }
    }

    fn is_after_arguments(&self) -> bool {
        let rest = self.rest.trim_start();
        rest.is_empty()
            || ["}}", "-}}", "|", ")"]
                .iter()
                .any(|end| rest.starts_with(end))
    }

    fn operand(&mut self) -> Result<Term> {
        if self.eat("(") {
            let inner = self.pipeline()?;
            if !self.eat(")") {
                return fail("syntax error: expected `)`");
            }
            return Ok(inner);
        }
        if let Some(value) = self.constant()? {
            return Ok(Term::Constant(value));
        }
        if self.rest.starts_with("$.") {
            self.eat("$");
            return self.input();
        }
        match self.rest.chars().next() {
            Some('.') if self.is_in_with => Ok(Term::Dot(self.fields())),
            Some('.') => self.input(),
            Some('$') => Err(unsupported("a variable such as `$x` in a hint")),
            _ => {
                fail("syntax error: expected a field such as `.cpu_load.avg`, a number or a string")
            }
        }
    }

    fn constant(&mut self) -> Result<Option<Go>> {
        for (word, truth) in [("true", true), ("false", false)] {
            if self.eat_word(word) {
                return Ok(Some(Go::Bool(truth)));
            }
        }
        self.rest = self.rest.trim_start();
        if self.rest.starts_with('\'') {
            return Err(unsupported("single quotes in a hint"));
        }
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let is_negative = unsigned.len() < self.rest.len();
        let Some((value, length)) = literal(unsigned)? else {
            return Ok(None);
        };
        self.rest = &unsigned[length..];
        Ok(Some(match value {
            Go::Int(number) if is_negative => Go::Int(-number),
            _ if is_negative => Go::Float(-value.number()?),
            _ => value,
        }))
    }

    fn input(&mut self) -> Result<Term> {
        let mut fields = self.fields();
        if fields.is_empty() {
            return Err(unsupported("`.` alone outside `with`"));
        }
        let slot = self.symbols.slot(&fields.remove(0));
        Ok(Term::Input(slot, fields))
    }

    fn fields(&mut self) -> Vec<Text> {
        let mut fields = Vec::new();
        while let Some(after) = self.rest.strip_prefix('.') {
            let (name, rest) = after.split_at(name_length(after));
            self.rest = rest;
            if name.is_empty() {
                break;
            }
            fields.push(name.into());
        }
        fields
    }
}

fn is_function(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && !matches!(word, "true" | "false")
}

fn printf(mut arguments: Vec<Term>) -> Result<Term> {
    let Some(Term::Constant(Go::Str(format))) = arguments.first() else {
        return Err(unsupported("`printf` without a format in quotes"));
    };
    let format = Format::parse(format)?;
    arguments.remove(0);
    if format.verbs() != arguments.len() {
        let wanted = counted(format.verbs(), "value");
        return fail(format!(
            "this format is for {wanted}, and has {}",
            arguments.len()
        ));
    }
    Ok(Term::Printf(format, arguments))
}
