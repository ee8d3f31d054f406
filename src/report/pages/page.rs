//! A document while it is built.

use std::collections::BTreeMap;

use crate::config::Site;
use crate::report::document::{Block, Document, Table, Tone};
use crate::report::numbers::Numbers;
use crate::report::table::Data;
use crate::stages::account::POWER_MODEL;
use crate::tables::Factor;
use crate::text::Text;

/// A document while it is built.
pub struct Page<'a> {
    pub site: &'a Site,
    pub numbers: Numbers,
    pub document: Document,
    /// Starts the name of each file beside the page.
    prefix: String,
    pub(super) charts: usize,
}

impl<'a> Page<'a> {
    pub fn new(site: &'a Site, prefix: &str) -> Self {
        let numbers = Numbers::of(site);
        let footer = format!(
            "Made by sledger {}. Days and months are those of {}. Unknown reads n/a.",
            env!("CARGO_PKG_VERSION"),
            site.zone.iana_name().unwrap_or("UTC")
        );
        Self {
            site,
            numbers,
            document: Document {
                footer,
                ..Document::default()
            },
            prefix: prefix.into(),
            charts: 0,
        }
    }

    /// `about` follows the organisation's name below the title.
    pub(super) fn head(
        &mut self,
        kind: &str,
        title: &str,
        about: impl IntoIterator<Item = String>,
    ) {
        let parts: Vec<String> = self
            .site
            .settings
            .organisation
            .iter()
            .cloned()
            .chain(about)
            .filter(|part| !part.is_empty())
            .collect();
        self.document.kind = kind.into();
        self.document.title = crate::report::shown(title);
        self.document.subtitle = crate::report::shown(&parts.join(" · "));
        self.document.running_title = format!("{kind}, {}", self.document.title);
    }

    pub(super) fn zone_name(&self) -> &'a str {
        self.site.zone.iana_name().unwrap_or("UTC")
    }

    pub(super) fn table(&self, data: &Data) -> Block {
        Block::Table(data.shown(&self.numbers))
    }

    /// The table also goes beside the page in full, as `NAME.csv`.
    pub(super) fn exported(&mut self, name: &str, data: &Data) -> Block {
        self.exported_as(name, data, data)
    }

    pub(super) fn exported_as(&mut self, name: &str, data: &Data, in_file: &Data) -> Block {
        let file = format!("{}{name}.csv", self.prefix);
        self.document
            .attachments
            .push((file.clone(), in_file.csv()));
        Block::Table(Table {
            csv: Some(file),
            ..data.shown(&self.numbers)
        })
    }

    /// Names each built-in default in use, with the key that replaces it.
    pub(super) fn notice_defaults<'f>(&mut self, factors: impl IntoIterator<Item = &'f Factor>) {
        let defaults = factors.into_iter().filter(|factor| factor.is_default);
        let (of_models, others): (Vec<&Factor>, Vec<&Factor>) =
            defaults.partition(|factor| factor.key.starts_with(POWER_MODEL));
        let used: BTreeMap<&Text, &Factor> = others
            .into_iter()
            .map(|factor| (&factor.key, factor))
            .collect();
        let describe = |factor: &&Factor| match factor.key.as_str() {
            "memory_mib" => "no memory where its size is not known (`memory_mib`)".to_owned(),
            "carbon.pue" => format!(
                "a PUE of {} (`carbon.pue`)",
                self.numbers.exact(factor.value)
            ),
            key => format!(
                "{} {} (`{key}`)",
                self.numbers.exact(factor.value),
                factor.unit
            ),
        };
        let mut assumed: Vec<String> = used.values().map(describe).collect();
        if !of_models.is_empty() {
            assumed.push(
                "the power of typical nodes of their size (`idle_watts` and `busy_watts`)".into(),
            );
        }
        if !assumed.is_empty() {
            let list = assumed.join(", ");
            self.document.notice(
                Tone::Warn,
                "Default factors in use",
                "",
                &format!("These figures assume {list}. Set those keys in the pipeline file for the site's own."),
            );
        }
    }
}
