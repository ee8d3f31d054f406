//! Documents, their renderers and their charts, from the lake alone.
//!
//! A page in `pages` builds one [`document::Document`], which `render` turns into HTML and Markdown.
//! Invariants: users' text stays text; a report is as of its newest input, never of the clock; its size does not grow
//! with the centre.
//! Must not know: an input, or a formula. Start at [`Report::write`].

mod document;
mod files;
mod numbers;
mod pages;
mod render;
mod table;

pub use self::files::{
    Report, folder, remove_attachments, remove_gone_months, remove_personal_pages, revision_folder,
    statement, visible_names, write_period,
};
pub use self::numbers::Numbers;
pub use self::pages::contacts::waste_in_words;
pub use self::pages::hardware::Hardware;
pub use self::render::{csv, spreadsheet_text};
use crate::text;

/// Rises when a report would be written differently, so that the next run writes each again.
pub const VERSION: u32 = 7;

/// A user's text on one line, and short enough that no name can blow up a report.
fn shown(text: &str) -> String {
    text::shorten(&text::printable(text), 400)
}
