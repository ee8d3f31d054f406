//! The top of the summary: what needs action, and what is new. `summary.txt` holds the same for cron to mail.

use std::fmt::Write;

use anyhow::Result;

use super::nodes::{self, Remark};
use super::week::Week;
use crate::query::{self, Contact};
use crate::report::document::{Block, Document, Section, Tone};
use crate::report::numbers::{Numbers, Unit, share};
use crate::report::pages::contacts::waste_in_words;
use crate::report::pages::page::Page;
use crate::report::pages::sums::total;
use crate::report::pages::words::{day_name, rule_title};
use crate::report::shown;
use crate::report::table::{Data, Datum, data};
use crate::tables::{DAILY_WASTE, REJECTS};
use crate::text::counted;
use crate::time::Period;

/// For each kind of action. The sections below list the rest.
const MOST_NODES: usize = 8;
const MOST_USERS: usize = 5;

struct Action {
    what: String,
    tone: Tone,
    subject: String,
    detail: String,
    next_step: &'static str,
    is_new: bool,
}

pub struct Morning {
    actions: Vec<Action>,
    news: Vec<String>,
    news_title: String,
}

impl Morning {
    pub fn new(week: &Week, remarks: &[Remark], page: &Page) -> Result<Self> {
        let mut actions = of_nodes(remarks);
        if let Some(action) = of_rejects(week) {
            actions.push(action);
        }
        actions.extend(of_users(week, page)?);

        let new_actions = actions.iter().filter(|action| action.is_new);
        let mut news: Vec<String> = new_actions
            .map(|action| format!("{}: {}.", action.subject, action.what))
            .collect();
        if news.is_empty() {
            news.push("Nothing was added to the list above.".into());
        }
        if let Some(sentence) = runs_of_last_day(week, &page.numbers)? {
            news.push(sentence);
        }
        let news_title = format!(
            "New since the last night: {}",
            day_name(week.period.last, "%A %-d %B")
        );
        Ok(Self {
            actions,
            news,
            news_title,
        })
    }

    pub fn open(&self, page: &mut Page) {
        let rows = self.actions.iter().map(|action| {
            data![
                Datum::Toned(action.what.clone(), action.tone),
                action.subject.as_str(),
                action.detail.as_str(),
                action.next_step
            ]
        });
        let columns =
            ["What", "Where", "What was seen", "Next step"].map(|name| (name, Unit::Text));
        let actions = if self.actions.is_empty() {
            Block::text("Nothing.")
        } else {
            page.table(&Data::new("", &columns, rows))
        };
        let section = |id, title: &str, block| Section {
            id,
            title: title.into(),
            prose: String::new(),
            blocks: vec![block],
        };
        page.document.opening = vec![
            section("actions", "Needs action today", actions),
            section(
                "new",
                &self.news_title,
                Block::text(crate::text::printable(&self.news.join(" "))),
            ),
        ];
    }

    fn write(&self, text: &mut String) {
        text.push_str("\nNeeds action today\n");
        if self.actions.is_empty() {
            text.push_str("- Nothing.\n");
        }
        for Action {
            what,
            subject,
            detail,
            ..
        } in &self.actions
        {
            let _ = writeln!(
                text,
                "- {}",
                shown(format!("{subject}: {what}. {detail}").trim_end())
            );
        }
        let _ = writeln!(text, "\n{}", self.news_title);
        for line in &self.news {
            let _ = writeln!(text, "- {}", shown(line));
        }
    }
}

/// The page in a few plain lines.
pub fn plain_text(document: &Document, morning: Option<&Morning>) -> String {
    let mut text = format!(
        "{}: {}\n{}\n",
        document.kind, document.title, document.subtitle
    );
    if let Some(morning) = morning {
        morning.write(&mut text);
    }
    text.push('\n');
    for figure in &document.figures {
        let line = format!("{}: {} {}", figure.label, figure.value, figure.unit);
        let _ = writeln!(text, "{}", line.trim_end());
    }
    for notice in &document.notices {
        let _ = writeln!(text, "Note: {}.", notice.title);
    }
    text + "\nThe whole page is summary.html.\n"
}

fn of_nodes(remarks: &[Remark]) -> Vec<Action> {
    let urgent: Vec<(&Remark, &str)> = remarks
        .iter()
        .filter_map(|remark| Some((remark, remark.kind.next_step()?)))
        .collect();
    let action = |&(remark, next_step): &(&Remark, &'static str)| Action {
        what: remark.kind.name().into(),
        tone: remark.kind.tone(),
        subject: format!("{} of {}", remark.node, remark.cluster),
        detail: remark.detail.clone(),
        next_step,
        is_new: remark.is_new,
    };
    let mut actions: Vec<Action> = urgent.iter().take(MOST_NODES).map(action).collect();
    if let Some(others) = more(urgent.len(), MOST_NODES, "node", nodes::TITLE) {
        actions.push(others);
    }
    actions
}

fn more(count: usize, shown: usize, noun: &str, next_step: &'static str) -> Option<Action> {
    let rest = count.checked_sub(shown).filter(|&rest| rest > 0)?;
    Some(Action {
        what: "Not listed here".into(),
        tone: Tone::Warn,
        subject: counted(rest, &format!("other {noun}")),
        detail: String::new(),
        next_step,
        is_new: false,
    })
}

fn of_rejects(week: &Week) -> Option<Action> {
    let rejects = week.lake.row_count(REJECTS.name);
    (rejects > 0).then(|| Action {
        what: "Unread input".into(),
        tone: Tone::Bad,
        subject: counted(rejects, "reject"),
        detail: "The figures lack what these files or rows hold.".into(),
        next_step: "Mend them as the last section says.",
        is_new: false,
    })
}

fn of_users(week: &Week, page: &Page) -> Result<Vec<Action>> {
    const NEXT_STEP: &str = "Read the draft of sledger notify.";
    let settings = &page.site.settings;
    let contacts = query::contacts(week.lake, settings, week.period)?;
    if contacts.is_empty() {
        return Ok(Vec::new());
    }
    let last_night = query::contacts(
        week.lake,
        settings,
        Period::week_until(week.period.last.plus(-1)),
    )?;
    let action = |contact: &Contact| Action {
        what: rule_title(week.lake, &contact.reasons[0].tag).into(),
        tone: Tone::Warn,
        subject: format!("user {}", contact.user),
        detail: waste_in_words(&contact.reasons[0], &page.numbers) + ".",
        next_step: NEXT_STEP,
        is_new: last_night.iter().all(|other| other.user != contact.user),
    };
    let mut actions: Vec<Action> = contacts.iter().take(MOST_USERS).map(action).collect();
    if let Some(others) = more(contacts.len(), MOST_USERS, "user", NEXT_STEP) {
        actions.push(others);
    }
    Ok(actions)
}

fn runs_of_last_day(week: &Week, numbers: &Numbers) -> Result<Option<String>> {
    let (last, earlier): (Vec<_>, Vec<_>) = week
        .read(&DAILY_WASTE, |row| row.day)?
        .into_iter()
        .partition(|row| row.day == week.period.last);
    if last.is_empty() {
        return Ok(None);
    }
    let runs_under = |heading: &str| {
        last.iter()
            .filter(|row| row.waste_heading == heading)
            .map(|row| row.runs)
            .sum::<i64>()
    };
    let ended: i64 = last.iter().map(|row| row.runs).sum();
    let mut sentence = format!(
        "{} ended, of which {} failed and {} were lost to the site.",
        counted(ended as usize, "run"),
        numbers.count(runs_under("failed") as f64),
        numbers.count(runs_under("lost") as f64)
    );
    let days: std::collections::BTreeSet<_> = earlier.iter().map(|row| row.day).collect();
    let [earlier_runs] = total(&earlier, |row| [Some(row.runs as f64)]);
    if let Some(mean) = share(earlier_runs, days.len() as f64) {
        let _ = write!(
            sentence,
            " On the days before, {} ended a day.",
            numbers.count(mean)
        );
    }
    Ok(Some(sentence))
}
