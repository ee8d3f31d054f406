//! Cuts the text of one `Key=value` record into its values.
//!
//! Nothing is quoted, so a value runs up to the next word that looks like a key, unless its key says otherwise.

use std::collections::HashMap;

use super::fields::Field;
use super::record::Pairs;
use crate::sources::slurm::names::Names;

/// By key, in lower case.
pub type Values = HashMap<String, String>;

/// Values that run to the end of their line, unless the whole record is on one.
const TO_LINE_END: &[&str] = &[
    "jobname",
    "command",
    "workdir",
    "comment",
    "admincomment",
    "systemcomment",
    "extra",
    "stdout",
    "stderr",
    "stdin",
    "os",
];

/// In lower case.
pub fn first_key(line: &str) -> Option<String> {
    let (key, _) = line.split_once('=')?;
    let is_key = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_key.then(|| key.to_ascii_lowercase())
}

pub fn begins_with_key(text: &str) -> bool {
    let key = text.split(['=', ' ', '\t']).next().unwrap_or_default();
    let is_name = key
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/:_".contains(&byte));
    is_name
        && key.starts_with(|c: char| c.is_ascii_alphabetic())
        && text[key.len()..].starts_with('=')
}

/// The first value of each key. The lines of a record, after its first, begin with a blank.
pub fn values(record: &str) -> Values {
    let record = without_submit_line(record);
    let form = Form {
        is_one_line: !record.contains("\n "),
        is_job: record.starts_with("JobId="),
    };
    let mut values = Values::new();
    for line in record.split("\n ") {
        form.add_values(line.trim_start(), &mut values);
    }
    values
}

/// It can hold secrets, and words that look like keys.
fn without_submit_line(record: &str) -> String {
    let Some(start) = record.find(" SubmitLine=") else {
        return record.to_owned();
    };
    let (before, rest) = record.split_at(start);
    let end = rest
        .rfind(" WorkDir=")
        .or(rest.find("\n   "))
        .unwrap_or(rest.len());
    format!("{before}{}", &rest[end..])
}

struct Form {
    is_one_line: bool,
    is_job: bool,
}

impl Form {
    fn add_values(&self, line: &str, values: &mut Values) {
        let after_blanks = line.match_indices([' ', '\t']).map(|(at, _)| at + 1);
        let mut key_starts = [0]
            .into_iter()
            .chain(after_blanks)
            .filter(|&at| begins_with_key(&line[at..]));
        let mut start = key_starts.next();
        while let Some((key, rest)) = start.and_then(|at| line[at..].split_once('=')) {
            let key = key.to_ascii_lowercase();
            let from = line.len() - rest.len();
            let quoted_length = rest.strip_prefix('"').and_then(|inner| inner.find('"'));
            start = match quoted_length {
                Some(length) if !self.is_job => key_starts.find(|&at| at >= from + length + 2),
                _ => key_starts.find(|&at| self.ends_value(&key, &line[at..])),
            };
            let value = line[from..start.unwrap_or(line.len())].trim_end();
            let value = if quoted_length.is_some() && !self.is_job {
                value.trim_matches('"')
            } else {
                value
            };
            values.entry(key).or_insert_with(|| value.to_owned());
        }
    }

    /// Whether the key at the start of `rest` is one, and no part of the value of `key`.
    fn ends_value(&self, key: &str, rest: &str) -> bool {
        match key {
            "name" if self.is_job => rest.starts_with("JobState="),
            "jobname" if self.is_one_line => rest.starts_with("UserId="),
            "workdir" | "comment" if self.is_one_line => {
                rest.starts_with(|c: char| c.is_ascii_uppercase())
            }
            _ if self.is_one_line => true,
            "reason" => self.is_job,
            _ => !TO_LINE_END.contains(&key),
        }
    }
}

pub fn fields(values: &Values, names: Names) -> Pairs {
    let mut pairs = Pairs::default();
    for &(field, keys) in names {
        let Some(value) = keys
            .split(' ')
            .find_map(|key| values.get(&key.to_ascii_lowercase()))
        else {
            continue;
        };
        match field {
            // The number follows in brackets.
            Field::User | Field::Group => {
                pairs.push(field, value.split('(').next().unwrap_or(value))
            }
            Field::Cluster if value == "unknown" => {}
            _ => pairs.push(field, value),
        }
    }
    pairs
}
