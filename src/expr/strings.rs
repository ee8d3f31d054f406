//! The methods of Python's `str`.

use super::arguments::{Arguments, required};
use super::members::no_member;
use super::{Env, Result, Value, format};

impl Env<'_> {
    pub(super) fn string_method(
        &mut self,
        text: &str,
        name: &str,
        arguments: &Arguments,
    ) -> Result<Value> {
        self.spend_steps(text.len() / 16)?;
        if name == "format" {
            return self.string(format::braces(text, arguments)?);
        }
        let [first, second] = arguments.bind(["sep", "maxsplit"])?;
        let part = || required(first)?.text();
        match name {
            "startswith" => any_choice(required(first)?, |prefix| text.starts_with(prefix)),
            "endswith" => any_choice(required(first)?, |suffix| text.ends_with(suffix)),
            "find" => {
                let position = text.find(part()?).map(|at| text[..at].chars().count());
                Ok(Value::Int(position.map_or(-1, |position| position as i64)))
            }
            "count" => Ok(Value::Int(text.matches(part()?).count() as i64)),
            "isdigit" => Ok(Value::Bool(
                !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()),
            )),
            "split" => self.split(text, first, second),
            "lower" => self.string(text.to_lowercase()),
            "upper" => self.string(text.to_uppercase()),
            "title" => self.string(title_case(text)),
            "capitalize" => self.string(capitalized(text)),
            "strip" => self.string(text.trim_matches(is_stripped(first)?).to_owned()),
            "lstrip" => self.string(text.trim_start_matches(is_stripped(first)?).to_owned()),
            "rstrip" => self.string(text.trim_end_matches(is_stripped(first)?).to_owned()),
            "replace" => self.replace(text, part()?, required(second)?.text()?),
            "join" => self.join(text, required(first)?),
            _ => Err(no_member(&text.into(), name)),
        }
    }

    fn split(
        &mut self,
        text: &str,
        separator: Option<&Value>,
        most_splits: Option<&Value>,
    ) -> Result<Value> {
        self.spend_on_items(text.len() / 2)?;
        let most_splits = most_splits.map_or(Ok(-1), Value::whole)?;
        let most_parts = usize::try_from(most_splits).map_or(usize::MAX, |splits| splits + 1);
        let parts = match separator {
            Some(separator) => text
                .splitn(most_parts, separator.text()?)
                .map(Value::from)
                .collect(),
            None => text.split_whitespace().map(Value::from).collect(),
        };
        self.list(parts)
    }

    fn replace(&mut self, text: &str, old: &str, new: &str) -> Result<Value> {
        self.spend_bytes(text.matches(old).count().saturating_mul(new.len()))?;
        self.string(text.replace(old, new))
    }

    fn join(&mut self, separator: &str, items: &Value) -> Result<Value> {
        let items = self.items(items)?;
        self.spend_bytes(items.len().saturating_mul(separator.len()))?;
        let parts: Vec<String> = items.iter().map(Value::to_string).collect();
        self.string(parts.join(separator))
    }
}

/// Whether a string fits, or any string of a tuple.
fn any_choice(choices: &Value, fits: impl Fn(&str) -> bool) -> Result<Value> {
    let choices = match choices {
        Value::Tuple(several) => several,
        one => std::slice::from_ref(one),
    };
    for choice in choices {
        if fits(choice.text()?) {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

/// White space, unless a set of characters is given.
fn is_stripped(set: Option<&Value>) -> Result<impl Fn(char) -> bool> {
    let set = set.map(Value::text).transpose()?;
    Ok(move |c: char| set.map_or(c.is_whitespace(), |set| set.contains(c)))
}

fn capitalized(text: &str) -> String {
    let mut chars = text.chars();
    let first = chars.next().into_iter().flat_map(char::to_uppercase);
    first.chain(chars.flat_map(char::to_lowercase)).collect()
}

fn title_case(text: &str) -> String {
    text.split_inclusive(|c: char| !c.is_alphabetic())
        .map(capitalized)
        .collect()
}
