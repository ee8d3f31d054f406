//! Printing, colour, progress bars and signals.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use unicode_width::UnicodeWidthStr;

use crate::error::Failure;
use crate::pipeline::Observer;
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
    rejects.iter().take(SHOWN).for_each(|reject| {
        tell(
            colour(AnsiColor::Red).bold(),
            "rejected: ",
            &printable(reject),
        )
    });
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
    let width = |at: usize| {
        rows.iter()
            .filter_map(|row| row.get(at))
            .map(|cell| cell.text.width())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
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
    let rows: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.iter().map(|cell| printable(cell)).collect())
        .collect();
    let width = |at: usize| {
        rows.iter()
            .filter_map(|row| row.get(at))
            .map(|cell| cell.width())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<std::borrow::Cow<str>>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())))
            .collect::<Vec<_>>()
            .join(gap)
    };
    rows.iter().map(line).collect()
}

/// The same for rows of plain text.
pub fn table(rows: &[Vec<String>]) -> Result<()> {
    let rows: Vec<Vec<Cell>> = rows
        .iter()
        .map(|row| row.iter().map(Cell::text).collect())
        .collect();
    styled_table(&rows)
}

/// Shows a run's progress on a terminal, and stops it cleanly on a signal.
pub struct Progress {
    bar: ProgressBar,
    signal: Arc<AtomicUsize>,
}

impl Progress {
    pub fn start() -> Result<Self> {
        let (signal, is_stopping) = (
            Arc::new(AtomicUsize::new(0)),
            Arc::new(AtomicBool::new(false)),
        );
        for number in [SIGINT, SIGTERM] {
            // A second signal ends the process at once, which is as safe as a crash.
            signal_hook::flag::register_conditional_shutdown(
                number,
                128 + number,
                Arc::clone(&is_stopping),
            )?;
            signal_hook::flag::register(number, Arc::clone(&is_stopping))?;
            signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        }
        // With a handler, a limit on file size is an error that can be reported.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        let bar = if is_watched() {
            ProgressBar::new(0)
        } else {
            ProgressBar::hidden()
        };
        bar.set_style(
            ProgressStyle::with_template("{msg:20} {bar:32} {percent:>3} %  {elapsed}")?
                .progress_chars("█░"),
        );
        Ok(Self { bar, signal })
    }
}

impl Observer for Progress {
    fn begin(&self, work: &str, total: u64) {
        self.bar.set_position(0);
        self.bar.set_length(total);
        self.bar.set_message(work.to_owned());
    }

    fn advance(&self, amount: u64) {
        self.bar.inc(amount);
    }

    fn check(&self) -> Result<()> {
        match self.signal.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Err(Failure::Stopped(signal).into()),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
