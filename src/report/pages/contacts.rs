//! Whom to contact about waste. It names users, so only its owner may read it.

use anyhow::Result;

use super::History;
use super::page::Page;
use super::words::rule_title;
use crate::lake::Lake;
use crate::query::{self, Contact, Reason};
use crate::report::document::{Advice, Block, Document, Tone};
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::shown;
use crate::report::table::{Data, Datum, data};
use crate::stages::account::known_sum;
use crate::tables::FACTORS;
use crate::text::counted;
use crate::time::{Month, Period};

const MOST_CARDS: usize = 25;
const MONTHS_BACK: i32 = 12;
const GUIDE: &str = "A user is listed if runs with one fault hold much of their hours, and the waste is material; `[contacts]` sets both limits. Runs that the site ended, that timed out or that lack measurements do not count. The change on last month is that of the daily mean.";

const COLUMNS: [(&str, Unit); 9] = [
    ("User", Unit::Text),
    ("Account", Unit::Text),
    ("Main cause", Unit::Text),
    ("Avoidable", Unit::Energy),
    ("CPU-hours", Unit::Hours),
    ("GPU-hours", Unit::Hours),
    ("Example jobs", Unit::Text),
    ("On last month", Unit::Percent),
    ("Last listed", Unit::Text),
];

struct List<'a> {
    lake: &'a Lake,
    history: &'a History,
    month: Month,
    last_month: &'a [Reason],
}

pub fn document(lake: &Lake, history: &History, month: Month, mut page: Page) -> Result<Document> {
    page.head(
        "Contact list",
        &month.name(),
        ["users whose work is inefficient and costly".to_owned()],
    );
    page.document.status = Some(("Personal data".into(), Tone::Bad));
    page.notice_defaults(&lake.read_period(&FACTORS, month)?);
    let settings = &page.site.settings;
    let contacts = query::contacts(lake, settings, Period::month(month))?;
    if contacts.is_empty() {
        page.document.overview.push(Block::hint(
            "No user's work was both inefficient and material in this month.",
        ));
        return Ok(page.document);
    }

    let list = List {
        lake,
        history,
        month,
        last_month: &history.advice(lake, settings, month.plus(-1))?.reasons,
    };
    let rows = contacts
        .iter()
        .map(|contact| list.row(contact, &page))
        .collect::<Result<Vec<_>>>()?;
    let table = page.exported(
        "users",
        &Data::new("By what they could save", &COLUMNS, rows),
    );
    page.document
        .section("users", "Whom to contact first", GUIDE, vec![table]);

    let cards = contacts
        .iter()
        .take(MOST_CARDS)
        .map(|contact| card(&contact.reasons[0], &page.numbers));
    let advice = Block::Advice {
        cards: cards.collect(),
    };
    page.document.section(
        "advice",
        "One thing to change",
        "`sledger notify` drafts the mails.",
        vec![advice],
    );
    Ok(page.document)
}

impl List<'_> {
    fn row(&self, contact: &Contact, page: &Page) -> Result<Vec<Datum>> {
        let main = &contact.reasons[0];
        let last_listed = self.last_listed(contact, page)?;
        Ok(data![
            contact.user.as_str(),
            main.account.as_deref(),
            rule_title(self.lake, &main.tag),
            contact.avoidable_kwh(),
            known_sum(contact.reasons.iter().map(|reason| reason.cpu_hours)),
            known_sum(contact.reasons.iter().map(|reason| reason.gpu_hours)),
            main.examples().collect::<Vec<_>>().join(", "),
            self.change(contact),
            last_listed.map_or("never".into(), |month| month.to_string())
        ])
    }

    /// Of the avoidable energy a day, for the same reasons.
    fn change(&self, contact: &Contact) -> Option<f64> {
        let is_same = |earlier: &&Reason| {
            earlier.user_name == contact.user
                && contact
                    .reasons
                    .iter()
                    .any(|reason| reason.tag == earlier.tag)
        };
        let earlier_kwh = known_sum(
            self.last_month
                .iter()
                .filter(is_same)
                .map(|reason| reason.avoidable_kwh),
        );
        let before = share(earlier_kwh, self.history.value(self.month.plus(-1), "days"));
        let now = share(
            contact.avoidable_kwh(),
            self.history.value(self.month, "days"),
        );
        share(now? - before?, before)
    }

    fn last_listed(&self, contact: &Contact, page: &Page) -> Result<Option<Month>> {
        for earlier in (1..=MONTHS_BACK).map(|back| self.month.plus(-back)) {
            let advice = self
                .history
                .advice(self.lake, &page.site.settings, earlier)?;
            if advice.listed_users.contains(&contact.user) {
                return Ok(Some(earlier));
            }
        }
        Ok(None)
    }
}

/// As in "12 runs left 300 CPU-hours unused".
pub fn waste_in_words(reason: &Reason, numbers: &Numbers) -> String {
    let runs = counted(reason.runs as usize, "run");
    let resources = numbers.resources(reason.unused());
    if reason.is_failure() {
        format!("{runs} failed after {resources}")
    } else {
        format!("{runs} left {resources} unused")
    }
}

fn card(reason: &Reason, numbers: &Numbers) -> Advice {
    let example = reason.examples().next().unwrap_or_default();
    Advice {
        title: shown(&reason.user_name),
        tag: shown(&reason.tag),
        size: format!(
            "{}; {} avoidable",
            waste_in_words(reason, numbers),
            numbers.energy(reason.avoidable_kwh)
        ),
        about: shown(&format!("Job {example}")),
        text: shown(reason.example_message.as_deref().unwrap_or_default()),
    }
}
