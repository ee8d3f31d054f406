//! Text as people save it, and text on its way to people.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// A string that needs no allocation up to 24 bytes, which most names in a row fit.
pub type Text = compact_str::CompactString;

/// Reads a file that a person may have saved, in any of the usual encodings and line ends.
pub fn read(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(with_unix_line_ends(&decode(&bytes)))
}

pub fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// As a browser reads a page of Western Europe that names no encoding.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, ..) = detector
        .guess(Some(b"de"), Utf8Detection::Allow)
        .decode(bytes);
    text
}

/// Makes a user's text safe for one line of a terminal or a report.
pub fn printable(text: &str) -> Cow<'_, str> {
    // The direction overrides can make a line show other text than it holds.
    let hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(hidden) {
        Cow::Owned(text.replace(hidden, " "))
    } else {
        Cow::Borrowed(text)
    }
}

/// At most `most` characters, with an ellipsis where it was cut.
pub fn shorten(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most - 1).chain(['…']).collect()
}

/// A name as one harmless path component. Different names stay different.
pub fn path_safe(name: &str) -> String {
    let mut safe = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'_' || (byte == b'-' && !safe.is_empty()) {
            safe.push(char::from(byte));
        } else {
            let _ = write!(safe, "%{byte:02X}");
        }
    }
    if safe.is_empty() || safe.len() > 80 {
        safe.truncate(60);
        let _ = write!(safe, "~{:016x}", fingerprint(name));
    }
    safe
}

/// A quick, stable hash to notice change by. Not for secrets.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}

/// The fingerprint of a value's serialised form, which unlike `Debug` is the same in every build.
pub fn fingerprint_of(value: &impl serde::Serialize) -> u64 {
    // Only a map whose keys are not text can fail, and no caller has one.
    fingerprint(serde_json::to_vec(value).unwrap_or_default())
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()))
}

/// The known name most like `name`, however unlike.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    known
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)).then(b.cmp(a)))
}

pub fn is_likely_typo(name: &str, known: &str) -> bool {
    let most_edits = match known.len() {
        0..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    let edits = strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase());
    name != known && edits <= most_edits
}

/// A help line that names the nearest known name, or nothing if none is known.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known)
        .map(|near| format!("\nhelp: the nearest known name is `{near}`"))
        .unwrap_or_default()
}

/// Shows a mistake under a caret. Lines of `message` after the first are printed below the source.
pub fn diagnostic(path: &str, source: &str, span: Range<usize>, message: &str) -> String {
    let (title, help) = message.split_once('\n').unwrap_or((message, ""));
    let span =
        source.floor_char_boundary(span.start)..source.ceil_char_boundary(span.end.max(span.start));
    let snippet = Snippet::source(source)
        .path(path)
        .annotation(AnnotationKind::Primary.span(span));
    let shown =
        Renderer::plain().render(&[Level::ERROR.no_name().primary_title(title).element(snippet)]);
    format!("{shown}\n{help}").trim_end().to_owned()
}

/// The byte offset of a line and column, both counted from 1.
pub fn offset(source: &str, line: usize, column: usize) -> usize {
    let start: usize = source
        .split_inclusive('\n')
        .take(line.saturating_sub(1))
        .map(str::len)
        .sum();
    (start + column.saturating_sub(1)).min(source.len())
}

/// Parses JSON that a person wrote, and shows any mistake in place.
pub fn parse_json<'a, T: serde::Deserialize<'a>>(path: &str, source: &'a str) -> Result<T> {
    serde_json::from_str(source).map_err(|error| {
        let at = offset(source, error.line(), error.column());
        anyhow::anyhow!(diagnostic(
            path,
            source,
            at..at + 1,
            &format!("cannot read this JSON: {error}")
        ))
    })
}

/// Parses TOML. An unknown key is answered with the nearest known one.
pub fn parse_toml<T: serde::de::DeserializeOwned>(path: &str, source: &str) -> Result<T> {
    toml::from_str(source).map_err(|error| {
        let span = error.span().unwrap_or(0..0);
        let message = explain_toml(error.message(), source, span.start);
        anyhow::anyhow!(diagnostic(path, source, span, &message))
    })
}

/// serde tells of an unknown key only in prose: "unknown field `a`, expected one of `b`, `c`".
fn explain_toml(message: &str, source: &str, at: usize) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field")
        && let Some(name) = names.next()
    {
        return format!("unknown key `{name}`{}", suggestion(name, names));
    }
    let line = source.get(..at).and_then(|before| before.lines().last());
    if line.is_some_and(|line| line.contains('\\')) {
        return format!("{message}\nhelp: put a path with backslashes in 'single quotes'");
    }
    if source.contains(['“', '”']) {
        return format!("{message}\nhelp: use straight quotes, not curly ones");
    }
    message.to_owned()
}

pub fn read_yaml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    serde_saphyr::from_str(&read(path)?)
        .map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))
}

/// As in "1 job" and "2 jobs".
pub fn counted(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(&count.to_string()),
        if count == 1 { "" } else { "s" }
    )
}

/// Puts commas between the thousands of a printed number.
pub fn grouped(number: &str) -> String {
    let (sign, rest) = number.split_at(number.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
    let (whole, fraction) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(rest.len()),
    );
    let mut text = sign.to_owned();
    for (index, digit) in whole.chars().enumerate() {
        if index > 0 && (whole.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text + fraction
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        for text in [
            "größe",
            "Wasser (m³)",
            "Preis €/kWh",
            "début;énergie",
            "Zählerstand",
            "Målt forbrug",
            "año",
        ] {
            let marked = format!("\u{feff}{text}");
            let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let (western, ..) = encoding_rs::WINDOWS_1252.encode(text);
            for bytes in [text.as_bytes(), marked.as_bytes(), &wide, &western] {
                assert_eq!(decode(bytes), text);
            }
        }
    }

    #[test]
    fn names_cannot_leave_their_folder() {
        assert_eq!(path_safe("../a b"), "%2E%2E%2Fa%20b");
        assert_ne!(path_safe(&"x".repeat(300)), path_safe(&"x".repeat(301)));
        assert!(path_safe(&"é".repeat(300)).len() < 80);
    }
}
