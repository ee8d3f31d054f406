//! Printing, colour and tables.

use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// A line on standard output. Unlike `println!`, it returns the error of a closed pipe.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        writeln!(anstream::stdout(), $($format)*)
    }};
}

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

pub fn colour(colour: AnsiColor) -> Style {
    colour.on_default()
}

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn choose_colour(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
        clap::ColorChoice::Always => anstream::ColorChoice::Always,
        clap::ColorChoice::Never => anstream::ColorChoice::Never,
    }
    .write_global();
}

/// Whether a person is watching, as opposed to cron.
pub fn is_watched() -> bool {
    std::io::stderr().is_terminal()
}

/// A message on standard error. It may quote a user's text, so only its line breaks are kept as they are.
pub fn tell(style: Style, label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    let _ = writeln!(
        anstream::stderr(),
        "{}{}",
        paint(style, label),
        lines.join("\n")
    );
}

pub fn error(message: &str) {
    tell(colour(AnsiColor::Red).bold(), "error: ", message);
}

pub fn warn(message: &str) {
    tell(colour(AnsiColor::Yellow).bold(), "warning: ", message);
}

pub fn note(message: &str) {
    tell(BOLD, "note: ", message);
}

/// The first few of what could not be read.
pub fn list_rejects(rejects: &[String], where_else: &str) {
    const SHOWN: usize = 10;
    for reject in rejects.iter().take(SHOWN) {
        tell(
            colour(AnsiColor::Red).bold(),
            "rejected: ",
            &printable(reject),
        );
    }
    if rejects.len() > SHOWN {
        note(&format!(
            "{} more were rejected; {where_else}",
            rejects.len() - SHOWN
        ));
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    data(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Prints past the colour filter, which must not touch data.
pub fn data(text: &str) -> Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// A cell of a table. Its text may be a user's.
pub struct Cell {
    text: String,
    style: Style,
    is_number: bool,
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self {
            text: printable(text.as_ref()).into_owned(),
            style: Style::new(),
            is_number: false,
        }
    }

    pub fn number(text: impl AsRef<str>) -> Self {
        Self {
            is_number: true,
            ..Self::text(text)
        }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    fn padded(&self, width: usize, style: Style) -> String {
        let blanks = " ".repeat(width - self.text.width());
        let text = paint(style, &self.text);
        if self.is_number {
            blanks + &text
        } else {
            text + &blanks
        }
    }
}

/// Prints rows under their first, which is the header.
pub fn styled_table(rows: &[Vec<Cell>]) -> Result<()> {
    let widths = column_widths(rows);
    for (index, row) in rows.iter().enumerate() {
        let padded = |(cell, &width): (&Cell, &usize)| {
            cell.padded(width, if index == 0 { BOLD } else { cell.style })
        };
        let cells: Vec<String> = row.iter().zip(&widths).map(padded).collect();
        say!("{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub fn cells<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

/// Rows with their columns padded to one width.
pub fn aligned(rows: &[Vec<String>], gap: &str) -> Vec<String> {
    let rows = as_cells(rows);
    let widths = column_widths(&rows);
    let line = |row: &Vec<Cell>| {
        let cells: Vec<String> = row
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| cell.padded(width, Style::new()))
            .collect();
        cells.join(gap)
    };
    rows.iter().map(line).collect()
}

fn as_cells(rows: &[Vec<String>]) -> Vec<Vec<Cell>> {
    rows.iter()
        .map(|row| row.iter().map(Cell::text).collect())
        .collect()
}

fn column_widths(rows: &[Vec<Cell>]) -> Vec<usize> {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.text.width()).max().unwrap_or(0)
    };
    (0..rows.first().map_or(0, Vec::len)).map(width).collect()
}

/// Prints rows of plain text under their first, which is the header.
pub fn table(rows: &[Vec<String>]) -> Result<()> {
    styled_table(&as_cells(rows))
}

/// Prints text that may be a user's, and keeps its line breaks.
pub fn lines(text: &str) -> Result<()> {
    for line in text.lines() {
        say!("{}", printable(line))?;
    }
    Ok(())
}

pub fn warn_of_each<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        warn(warning);
    }
}
