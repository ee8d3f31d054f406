//! The failures that an exit code tells apart, and warnings that repeat.
//!
//! Every other error is an `anyhow` chain of causes, and exits with 1.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug)]
pub enum Failure {
    /// Bad usage or configuration. No data was touched.
    Usage(String),
    /// Another run holds the lake, or published first.
    Busy(String),
    /// A signal with this number asked the run to stop.
    Stopped(usize),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(text) | Self::Busy(text) => f.write_str(text),
            Self::Stopped(signal) => write!(f, "stopped by signal {signal}; the lake is whole"),
        }
    }
}

impl std::error::Error for Failure {}

pub fn usage(text: impl Into<String>) -> anyhow::Error {
    Failure::Usage(text.into()).into()
}

/// Marks an error from reading what the user wrote as their mistake.
pub fn as_usage(error: anyhow::Error) -> anyhow::Error {
    usage(format!("{error:#}"))
}

/// Warnings by their text, each with a count and its first three examples.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Warnings(BTreeMap<String, (u64, Vec<String>)>);

impl Warnings {
    pub fn add(&mut self, text: impl Into<String>, example: impl fmt::Display) {
        let (count, examples) = self.0.entry(text.into()).or_default();
        *count += 1;
        if examples.len() < 3 {
            let example = example.to_string();
            if !example.is_empty() && !examples.contains(&example) {
                examples.push(example);
            }
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (text, (more, others)) in other.0 {
            let (count, examples) = self.0.entry(text).or_default();
            *count += more;
            examples.extend(others);
            examples.dedup();
            examples.truncate(3);
        }
    }

    /// Each warning's text, and the line that shows it with its examples.
    pub fn lines(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().map(|(text, (count, examples))| {
            let line = match (count, examples.join(", ")) {
                (_, examples) if examples.is_empty() => text.clone(),
                (1, example) => format!("{text} ({example})"),
                (_, examples) => format!("{text} ({count} times, such as {examples})"),
            };
            (text.as_str(), line)
        })
    }
}
