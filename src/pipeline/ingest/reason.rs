//! Why an input is read.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reason {
    New,
    Changed,
    Settings,
    Full,
    Damage,
}

/// Which inputs a run reads.
pub enum Selection {
    Stale,
    All,
    /// Those whose rows a damaged file held.
    Holders(HashSet<Text>),
}

/// What an input is read from and with. While both stay the same, it is not opened.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprints {
    pub stamp: i64,
    pub settings: i64,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::New => "it is new",
            Self::Changed => "it has changed",
            Self::Settings => "the rules or settings that it is read with have changed",
            Self::Full => "`--full` was given",
            Self::Damage => "a file of the lake that held its rows is damaged",
        }
    }

    pub fn of(
        path: &str,
        known: Option<Fingerprints>,
        now: Fingerprints,
        selection: &Selection,
    ) -> Option<Self> {
        match (selection, known) {
            (Selection::Holders(paths), _) => paths.contains(path).then_some(Self::Damage),
            (_, None) => Some(Self::New),
            (_, Some(known)) if known.stamp != now.stamp => Some(Self::Changed),
            (_, Some(known)) if known.settings != now.settings => Some(Self::Settings),
            (Selection::All, _) => Some(Self::Full),
            (Selection::Stale, _) => None,
        }
    }
}
