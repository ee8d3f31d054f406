//! Columns that are padded with blanks, after mail, an editor or a web page has changed the blanks.

use std::borrow::Cow;
use std::ops::Range;

use super::lines::lenient_utf8;
use super::mend::Cells;

const TAB_STOP: usize = 8;

/// The text with plain spaces for tabs, no-break spaces and their like.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_odd = |c: char| c.is_whitespace() && !matches!(c, ' ' | '\n');
    if !text.contains(is_odd) {
        return text.into();
    }
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            '\t' => plain += &" ".repeat(TAB_STOP - plain.len() % TAB_STOP),
            _ if is_odd(c) => plain.push(' '),
            _ => plain.push(c),
        }
    }
    plain.into()
}

pub fn words(text: &str) -> Cells {
    let start = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
    let words = text.split([' ', '\t']).filter(|word| !word.is_empty());
    words
        .map(|word| start(word)..start(word) + word.len())
        .collect()
}

/// The names in a header whose blanks no longer part them.
pub fn heading_words(header: &str) -> Vec<String> {
    const FIRST_OF_TWO: [&str; 4] = ["Proper", "PLND", "Par", "Def"];
    let mut names: Vec<String> = Vec::new();
    for word in header.split_whitespace() {
        match names.last_mut() {
            Some(last)
                if FIRST_OF_TWO.contains(&last.as_str()) || (last == "TRES" && word == "Name") =>
            {
                *last += &format!(" {word}")
            }
            _ => names.push(word.to_owned()),
        }
    }
    names
}

/// The columns that a row of dashes under a header gives, in bytes.
pub struct Rule(pub Cells);

impl Rule {
    pub fn parse(line: &str) -> Option<Self> {
        let line = plain(line);
        let is_rule = line.contains('-') && line.bytes().all(|byte| matches!(byte, b'-' | b' '));
        is_rule.then(|| Self(words(&line)))
    }

    /// The line as Slurm printed it. `None` if no change of its blanks makes it line up.
    pub fn realign<'a>(&self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        if self.lines_up(line) && !line.contains(&b'\t') {
            return Some(line.into());
        }
        let plain = plain(&lenient_utf8(line)).as_bytes().to_vec();
        if self.lines_up(&plain) {
            return Some(plain.into());
        }
        // The blanks before the first value may have been trimmed.
        if !plain.starts_with(b" ") {
            let indented = |blanks: usize| [&b" ".repeat(blanks), plain.as_slice()].concat();
            if let Some(whole) = (1..self.width())
                .map(indented)
                .find(|line| self.lines_up(line))
            {
                return Some(whole.into());
            }
        }
        // In a tree, and where a name begins with a blank, a value touches neither edge.
        let is_padded =
            line.len() > self.0.last()?.start || line.windows(2).any(|pair| pair == b"  ");
        (is_padded && self.has_blank_gaps(line)).then_some(line.into())
    }

    /// The names above the dashes. `None` if the header no longer lines up with them.
    pub fn names(&self, header: &str) -> Option<Vec<String>> {
        let (text, cells) = cut_at(&self.realign(header.as_bytes())?, &self.0);
        cells
            .into_iter()
            .map(|cell| Some(text[cell].to_owned()).filter(|name| !name.is_empty()))
            .collect()
    }

    pub fn width(&self) -> usize {
        self.0.last().map_or(0, |last| last.end)
    }

    /// Whether each value stands within one column, at its left or right edge.
    fn lines_up(&self, line: &[u8]) -> bool {
        let is_at_edge = |column: &Range<usize>| {
            let cell = within(line, column);
            let is_filled = |at: usize| line.get(at).is_some_and(|&byte| byte != b' ');
            cell.trim_ascii().is_empty() || is_filled(column.start) || is_filled(column.end - 1)
        };
        self.has_blank_gaps(line) && self.0.iter().all(is_at_edge)
    }

    fn has_blank_gaps(&self, line: &[u8]) -> bool {
        let starts = self.0.iter().map(|column| column.start).chain([usize::MAX]);
        let ends = [0]
            .into_iter()
            .chain(self.0.iter().map(|column| column.end));
        ends.zip(starts)
            .all(|(end, start)| within(line, &(end..start)).trim_ascii().is_empty())
    }
}

fn within<'a>(line: &'a [u8], column: &Range<usize>) -> &'a [u8] {
    line.get(column.start..column.end.min(line.len()))
        .unwrap_or_default()
}

/// The cells at these byte positions, as a new text and its cells.
pub fn cut_at(line: &[u8], columns: &[Range<usize>]) -> (String, Cells) {
    let mut text = String::new();
    let mut cells = Cells::new();
    for column in columns {
        let start = text.len();
        text.push_str(&lenient_utf8(within(line, column).trim_ascii()));
        cells.push(start..text.len());
    }
    (text, cells)
}
