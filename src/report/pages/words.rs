//! How clusters, days, rules and headings are named on a page.

use std::collections::BTreeSet;

use crate::lake::Lake;
use crate::text::Text;
use crate::time::{Day, Month};

pub fn clusters_in<'a>(names: impl IntoIterator<Item = &'a Text>) -> String {
    let names: BTreeSet<&str> = names.into_iter().map(Text::as_str).collect();
    match names.into_iter().collect::<Vec<_>>()[..] {
        [] | [""] => String::new(),
        [only] => format!("cluster {only}"),
        ref few @ ([_, _] | [_, _, _] | [_, _, _, _]) => format!("clusters {}", few.join(", ")),
        ref many => format!("{} clusters", many.len()),
    }
}

/// As in "January to March 2026, June 2026".
pub fn month_names(months: &[Month]) -> String {
    let name = |months: &[Month]| match *months {
        [first, .., last] if first.january() == last.january() => {
            format!("{} to {}", day_name(first.first_day(), "%B"), last.name())
        }
        [first, .., last] => format!("{} to {}", first.name(), last.name()),
        _ => months[0].name(),
    };
    let names: Vec<String> = months.chunk_by(|a, b| *b <= a.plus(1)).map(name).collect();
    names.join(", ")
}

pub fn day_name(day: Day, format: &str) -> String {
    day.date().strftime(format).to_string()
}

pub fn rule_title<'a>(lake: &'a Lake, tag: &'a str) -> &'a str {
    lake.state().title(tag)
}

pub fn heading_name(heading: &str) -> &str {
    match heading {
        "lost" => "Lost to the site",
        "failed" => "Failed",
        "timed-out" => "Timed out",
        "cancelled" => "Cancelled",
        _ => "Under-used",
    }
}

/// Timed-out and cancelled work may have been checkpointed, and is shown apart.
pub fn is_plain_waste(heading: &str) -> bool {
    !matches!(heading, "timed-out" | "cancelled")
}
