//! The dialects, and the names that a group of expressions shares.

use indexmap::IndexSet;

use crate::text::Text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// prule's terms.
    Python,
    /// Inside a template: adds filters, tests and `~`, and a missing name is undefined rather than an error.
    Jinja,
    /// expr-lang, which cc-backend's tagger uses.
    Tagger,
}

/// The names that a group of expressions uses. A name's place here is its slot.
#[derive(Clone, Debug, Default)]
pub struct Symbols(IndexSet<Text>);

impl Symbols {
    pub fn slot(&mut self, name: &str) -> usize {
        self.0.insert_full(name.into()).0
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.0.get_index_of(name)
    }

    pub fn name(&self, slot: usize) -> &str {
        &self.0[slot]
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(Text::as_str)
    }
}
