//! The lines of a card.

use anyhow::Result;

use crate::cli::terminal::{DIM, paint};
use crate::text::printable;

/// One line of a card. `text` may be a user's.
pub fn line(label: &str, text: &str) -> Result<()> {
    painted_line(label, &printable(text))
}

pub fn painted_line(label: &str, text: &str) -> Result<()> {
    Ok(say!("  {}{text}", paint(DIM, format_args!("{label:<12}")))?)
}

pub fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
