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

const MOST_EXAMPLES: usize = 3;

/// Warnings by their text, each with a count and its first three examples.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Warnings(BTreeMap<String, Occurrences>);

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Occurrences {
    pub count: u64,
    pub examples: Vec<String>,
}

impl Occurrences {
    fn note_example(&mut self, example: String) {
        let is_new = !example.is_empty() && !self.examples.contains(&example);
        if is_new && self.examples.len() < MOST_EXAMPLES {
            self.examples.push(example);
        }
    }

    fn line(&self, text: &str) -> String {
        let examples = self.examples.join(", ");
        match self.count {
            _ if examples.is_empty() => text.to_owned(),
            1 => format!("{text} ({examples})"),
            count => format!("{text} ({count} times, such as {examples})"),
        }
    }
}

impl Warnings {
    pub fn add(&mut self, text: impl Into<String>, example: impl fmt::Display) {
        let occurrences = self.0.entry(text.into()).or_default();
        occurrences.count += 1;
        if occurrences.examples.len() < MOST_EXAMPLES {
            occurrences.note_example(example.to_string());
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (text, more) in other.0 {
            let occurrences = self.0.entry(text).or_default();
            occurrences.count += more.count;
            for example in more.examples {
                occurrences.note_example(example);
            }
        }
    }

    /// Those that `earlier` does not have.
    pub fn beyond(mut self, earlier: &Self) -> Self {
        self.0.retain(|text, _| !earlier.0.contains_key(text));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Occurrences)> {
        self.0
            .iter()
            .map(|(text, occurrences)| (text.as_str(), occurrences))
    }

    /// Each warning's text, and the line that shows it with its examples.
    pub fn lines(&self) -> impl Iterator<Item = (&str, String)> {
        self.iter()
            .map(|(text, occurrences)| (text, occurrences.line(text)))
    }

    /// For a column of the lake. `None` if there is no warning.
    pub fn to_json(&self) -> Option<crate::text::Text> {
        let json = serde_json::to_string(self)
            .ok()
            .filter(|_| !self.is_empty())?;
        Some(json.into())
    }

    pub fn from_json(json: Option<&str>) -> Self {
        json.and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }
}
