//! Who gets a mail, and with which reasons.

use anyhow::{Result, bail};
use serde::Serialize;

use super::addresses::Addresses;
use super::wording::Wording;
use crate::config::Site;
use crate::error::usage;
use crate::lake::Lake;
use crate::query;
use crate::query::Contact;
use crate::tables::{DAILY_ADVICE, NOTIFICATIONS, Notification};
use crate::text::Text;
use crate::time::{DAY, Period, Time};

#[derive(Serialize)]
pub struct Mail {
    pub user: Text,
    pub address: Option<String>,
    pub tags: Vec<Text>,
    pub avoidable_kwh: Option<f64>,
    pub example_ids: Vec<Text>,
    pub subject: String,
    pub body: String,
}

#[derive(Default)]
pub struct Drafts {
    pub mails: Vec<Mail>,
    /// The earlier mails that keep a reason from being given again.
    pub held_back: Vec<Notification>,
}

pub fn draft(lake: &Lake, site: &Site, period: Period, now: Time) -> Result<Drafts> {
    let settings = &site.settings.notify;
    let addresses = Addresses::read(settings)?;
    let wording = Wording::read(site, lake, period)?;
    let mut recent = lake.read_all(&NOTIFICATIONS)?;
    recent.retain(|sent| now.0 - sent.sent_time.0 < i64::from(settings.days_between) * DAY);

    let mut drafts = Drafts::default();
    for mut contact in query::contacts(lake, &site.settings, period)? {
        if settings.exclude.contains(&contact.user) {
            continue;
        }
        contact.reasons.retain(|reason| {
            let earlier = recent
                .iter()
                .rfind(|sent| sent.user_name == reason.user_name && sent.tag == reason.tag);
            if let Some(earlier) = earlier {
                drafts.held_back.push(earlier.clone());
            }
            earlier.is_none()
        });
        if !contact.reasons.is_empty() {
            drafts.mails.push(mail(&contact, &addresses, &wording)?);
        }
    }
    Ok(drafts)
}

pub fn mail(contact: &Contact, addresses: &Addresses, wording: &Wording) -> Result<Mail> {
    let letter = wording.letter(contact)?;
    Ok(Mail {
        user: contact.user.clone(),
        address: addresses.of(&contact.user),
        tags: contact
            .reasons
            .iter()
            .map(|reason| reason.tag.clone())
            .collect(),
        avoidable_kwh: contact.avoidable_kwh(),
        example_ids: contact
            .reasons
            .iter()
            .flat_map(|reason| reason.examples())
            .map(Text::from)
            .collect(),
        subject: letter.subject,
        body: letter.body,
    })
}

/// Why the lake is no ground for mail on this period, if it is none.
pub fn objection(lake: &Lake, site: &Site, period: Period, now: Time) -> Result<Option<String>> {
    if let Some(why) = query::staleness(query::newest_record(lake), &site.settings, now) {
        return Ok(Some(why));
    }
    let days = query::days_without_records(lake, period)?;
    Ok(days.first().map(|first| {
        format!(
            "the lake lacks job records for {} of {period}, the first of them {first}\nhelp: dump sacct for those days and run again; if no job ended on them, choose a `--period` without them",
            crate::text::counted(days.len(), "day")
        )
    }))
}

impl Mail {
    /// The rows that record it as sent.
    pub fn notifications(&self, period: Period, sent_time: Time) -> Vec<Notification> {
        let row = |tag: &Text| Notification {
            sent_time,
            user_name: self.user.clone(),
            address: self.address.as_deref().unwrap_or_default().into(),
            tag: tag.clone(),
            first_day: period.first,
            last_day: period.last,
        };
        self.tags.iter().map(row).collect()
    }
}

/// The period that `given` names, or else the last seven days of data.
pub fn period(lake: &Lake, site: &Site, given: Option<&str>) -> Result<Period> {
    if !lake.manifest.tables.contains_key(DAILY_ADVICE.name) {
        return Err(usage(
            "an earlier sledger wrote this lake, and gave no advice\nhelp: run `sledger run` first",
        ));
    }
    match (given, query::whole_period(lake)) {
        (Some(text), _) => site.period(text),
        (None, Some(whole)) => Ok(Period::week_until(whole.last)),
        (None, None) => bail!("the lake has no dated run\nhelp: dump sacct with Start and End"),
    }
}
