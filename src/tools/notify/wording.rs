//! The words of a mail, from the built-in template or the site's.

use anyhow::{Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;

use crate::config::Site;
use crate::error::{as_usage, usage};
use crate::lake::Lake;
use crate::query::{Contact, Reason};
use crate::report::{Numbers, waste_in_words};
use crate::text::{self, printable};
use crate::time::Period;

const TEMPLATE_NAME: &str = "mail";
/// Ends a template that loops for ever.
const FUEL: u64 = 1_000_000;

pub struct Wording<'a> {
    templates: Environment<'static>,
    /// For messages.
    origin: String,
    site: &'a Site,
    lake: &'a Lake,
    period: Period,
    numbers: Numbers,
}

pub struct Letter {
    pub subject: String,
    pub body: String,
}

/// What a template can name. Users' text is on one line, so it can start no header.
#[derive(Serialize)]
struct Facts {
    user: String,
    organisation: Option<String>,
    period: String,
    first_day: String,
    last_day: String,
    reasons: Vec<ReasonFacts>,
}

#[derive(Serialize)]
struct ReasonFacts {
    tag: String,
    title: String,
    account: Option<String>,
    runs: i64,
    seen: String,
    share: String,
    share_of: &'static str,
    cost: Option<String>,
    example_ids: Vec<String>,
    advice: String,
}

impl<'a> Wording<'a> {
    pub fn read(site: &'a Site, lake: &'a Lake, period: Period) -> Result<Self> {
        let (origin, source) = match &site.settings.notify.template {
            Some(path) => (
                path.display().to_string(),
                text::read(path).map_err(as_usage)?,
            ),
            None => ("the built-in mail".into(), include_str!("mail.txt").into()),
        };
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_fuel(Some(FUEL));
        templates.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()?,
        );
        templates
            .add_template_owned(TEMPLATE_NAME, source)
            .map_err(|error| usage(format!("{origin}: {error}")))?;
        Ok(Self {
            templates,
            origin,
            site,
            lake,
            period,
            numbers: Numbers::of(site),
        })
    }

    pub fn letter(&self, contact: &Contact) -> Result<Letter> {
        let facts = Value::from(Serde(self.facts(contact)));
        let mistake = |what: String| as_usage(anyhow!("{}: {what}", self.origin));
        let text = self
            .templates
            .get_template(TEMPLATE_NAME)?
            .render(facts)
            .map_err(|error| mistake(error.to_string()))?;
        let (first_line, body) = text.trim_start().split_once('\n').unwrap_or((&text, ""));
        let subject = first_line
            .strip_prefix("Subject:")
            .ok_or_else(|| mistake("its first line must begin with `Subject:`".into()))?;
        Ok(Letter {
            subject: subject.trim().into(),
            body: format!("{}\n", body.trim()),
        })
    }

    fn facts(&self, contact: &Contact) -> Facts {
        Facts {
            user: printable(&contact.user).into(),
            organisation: self.site.settings.organisation.clone(),
            period: self.period.name(),
            first_day: self.period.first.to_string(),
            last_day: self.period.last.to_string(),
            reasons: contact
                .reasons
                .iter()
                .map(|reason| self.reason_facts(reason))
                .collect(),
        }
    }

    fn reason_facts(&self, reason: &Reason) -> ReasonFacts {
        ReasonFacts {
            tag: printable(&reason.tag).into(),
            title: printable(self.lake.state().title(&reason.tag)).into(),
            account: reason
                .account
                .as_deref()
                .map(|account| printable(account).into()),
            runs: reason.runs,
            seen: waste_in_words(reason, &self.numbers),
            share: self.numbers.percent(reason.share()),
            share_of: if reason.unused_gpu_hours > 0.0 {
                "hours"
            } else {
                "CPU-hours"
            },
            cost: self.cost(reason),
            example_ids: reason.examples().map(|id| printable(id).into()).collect(),
            advice: printable(reason.example_message.as_deref().unwrap_or_default()).into(),
        }
    }

    fn cost(&self, reason: &Reason) -> Option<String> {
        let numbers = &self.numbers;
        let used = format!(
            "about {} and {}",
            numbers.energy(reason.it_kwh?),
            numbers.mass(reason.co2e_kg)
        );
        Some(
            match reason
                .avoidable_kwh
                .filter(|&kwh| kwh > 0.0 && !reason.is_failure())
            {
                Some(kwh) => format!("{used}, of which {} were avoidable", numbers.energy(kwh)),
                None => used,
            },
        )
    }
}
