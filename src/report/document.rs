//! The one value that both renderers show.
//!
//! Fields called `prose` hold our own words, with code between backticks. All other text may be a user's.

use serde::Serialize;

use super::numbers::Parts;

#[derive(Default, Serialize)]
pub struct Document {
    pub kind: String,
    pub title: String,
    pub subtitle: String,
    pub status: Option<(String, Tone)>,
    /// What comes before all else.
    pub opening: Vec<Section>,
    pub lead: Option<String>,
    pub figures: Vec<Figure>,
    pub notices: Vec<Notice>,
    /// What stands before the first section.
    pub overview: Vec<Block>,
    pub sections: Vec<Section>,
    pub footer: String,
    /// What stands at the foot of each printed page, beside its number.
    pub running_title: String,
    /// Files that go beside the report, by name.
    #[serde(skip)]
    pub attachments: Vec<(String, String)>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Warn,
    Bad,
}

#[derive(Serialize)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub unit: String,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Notice {
    pub tone: Tone,
    pub title: String,
    pub text: String,
    pub prose: String,
}

#[derive(Serialize)]
pub struct Section {
    pub id: &'static str,
    pub title: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Block {
    Text {
        text: String,
    },
    /// One line on how to get a part that is missing, or on how to read what stands above.
    Hint {
        prose: String,
    },
    Facts {
        facts: Vec<(String, String)>,
    },
    Table(Table),
    Chart(Chart),
    Advice {
        cards: Vec<Advice>,
    },
    Code {
        title: String,
        code: String,
    },
    /// A line to sign on for each role, with the name if there is one.
    Signatures {
        signers: Vec<Signer>,
    },
    /// Side by side, where there is room.
    Pair {
        blocks: Vec<Block>,
    },
}

#[derive(Default, Serialize)]
pub struct Table {
    pub title: String,
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
    /// True if the last row is a total.
    pub has_total: bool,
    pub csv: Option<String>,
}

#[derive(Serialize)]
pub struct Heading {
    pub name: String,
    pub unit: String,
    pub is_number: bool,
}

#[derive(Default, Serialize)]
pub struct Cell {
    pub text: String,
    /// From 0 to 1.
    pub meter: Option<f64>,
    pub tone: Tone,
    pub link: Option<String>,
    pub is_code: bool,
    /// True if what stands between backticks is code.
    pub quotes_code: bool,
}

#[derive(Serialize)]
pub struct Chart {
    pub title: String,
    /// States the finding.
    pub caption: String,
    pub unit: String,
    /// Each series' name and class.
    pub legend: Vec<(String, &'static str)>,
    pub svg: String,
    /// The same figures, for Markdown and for screen readers.
    pub table: Table,
}

#[derive(Serialize)]
pub struct Advice {
    pub title: String,
    pub tag: String,
    pub size: String,
    pub about: String,
    pub text: String,
}

#[derive(Serialize)]
pub struct Signer {
    pub role: &'static str,
    pub name: String,
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn hint(prose: impl Into<String>) -> Self {
        Self::Hint {
            prose: prose.into(),
        }
    }

    pub fn facts<const N: usize>(facts: [(&str, String); N]) -> Self {
        Self::Facts {
            facts: facts
                .map(|(name, value)| (name.to_owned(), super::shown(&value)))
                .into(),
        }
    }

    pub fn pair(blocks: impl IntoIterator<Item = Self>) -> Self {
        Self::Pair {
            blocks: blocks.into_iter().collect(),
        }
    }
}

impl Document {
    pub fn section(&mut self, id: &'static str, title: &str, prose: &str, blocks: Vec<Block>) {
        self.sections.push(Section {
            id,
            title: title.into(),
            prose: prose.into(),
            blocks,
        });
    }

    pub fn figure(
        &mut self,
        label: &str,
        Parts { value, unit }: Parts,
        notes: impl IntoIterator<Item = String>,
    ) {
        self.figures.push(Figure {
            label: label.into(),
            value,
            unit: unit.into(),
            notes: notes.into_iter().collect(),
        });
    }

    pub fn notice(&mut self, tone: Tone, title: &str, text: &str, prose: &str) {
        self.notices.push(Notice {
            tone,
            title: title.into(),
            text: super::shown(text),
            prose: prose.into(),
        });
    }
}
