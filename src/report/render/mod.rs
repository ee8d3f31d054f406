//! A document as HTML and as Markdown. This is where text is escaped.
//!
//! Must not know: the lake, or what a figure means.

pub mod markdown;
pub mod svg;

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

pub use self::markdown::markdown;
use super::document::Document;

static TEMPLATES: LazyLock<Result<Environment<'static>, minijinja::Error>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    // MiniJinja's own escaping also rewrites slashes, which makes paths hard to search for.
    environment.set_formatter(|out, _, value| {
        let text = value.to_string();
        Ok(out.write_str(&if value.is_safe() { text } else { escape(&text) })?)
    });
    environment.add_filter("prose", |prose: &str| {
        let part = |(index, part)| {
            if index % 2 == 1 {
                format!("<code>{}</code>", escape(part))
            } else {
                escape(part)
            }
        };
        Value::from_safe_string(prose.split('`').enumerate().map(part).collect::<String>())
    });
    environment.add_filter("css_text", css_text);
    environment.add_template("page.html", include_str!("page.html"))?;
    Ok(environment)
});

pub fn html(document: &Document) -> Result<String> {
    let template = TEMPLATES
        .as_ref()
        .map_err(|error| anyhow!("{error}"))?
        .get_template("page.html")?;
    Ok(template.render(
        context! { page => Value::from(Serde(document)), style => include_str!("page.css") },
    )? + "\n")
}

/// For a quoted string in a style sheet.
fn css_text(text: &str) -> Value {
    let escaped = |c: char| match c {
        ' ' | ',' | '0'..='9' | 'a'..='z' | 'A'..='Z' => c.to_string(),
        other => format!("\\{:x} ", u32::from(other)),
    };
    Value::from_safe_string(text.chars().map(escaped).collect::<String>())
}

/// For HTML and SVG.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            other if other.is_control() && other != '\n' => escaped.push(' '),
            other => escaped.push(other),
        }
    }
    escaped
}

/// A user's text as a cell that no spreadsheet takes for a formula, and no terminal for an escape.
pub fn spreadsheet_text(text: &str) -> String {
    let text = crate::text::printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{guard}{text}")
}

/// As in RFC 4180.
pub fn csv(records: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .flexible(true)
        .from_writer(Vec::new());
    for record in records {
        // Writing to memory cannot fail.
        let _ = writer.write_record(record);
    }
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into_owned()
}
