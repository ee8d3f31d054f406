//! The users who are worth contacting: their work is inefficient, and the waste is material.

use anyhow::Result;
use polars::prelude::*;

use super::days::{frame_in, rows};
use crate::config::{Contacts, Settings};
use crate::lake::Lake;
use crate::stages::judge::{FAILED, OUT_OF_MEMORY, Saving};
use crate::stages::summarise::frames::{inner_join, known_sum, largest_first};
use crate::tables::row::row;
use crate::tables::{DAILY_ADVICE, DAILY_WASTE};
use crate::text::Text;
use crate::time::Period;

/// Everybody has a job that fails. It takes this many, and half of the user's hours, to be a habit.
const LEAST_FAILURES: i64 = 5;
const LEAST_FAILED_SHARE: f64 = 0.5;
const MOST_EXAMPLES: usize = 3;

row! {
    /// One user's runs with the same advice.
    Reason {
        /// The user.
        user_name: Text,
        /// As in `daily_advice`, like the sums below.
        tag: Text,
        /// The account of the largest part.
        account: Option<Text>,
        /// Runs.
        runs: i64,
        /// CPU-hours held.
        cpu_hours: Option<f64>,
        /// GPU-hours held.
        gpu_hours: Option<f64>,
        /// CPU-hours that the advice would free.
        unused_cpu_hours: f64,
        /// GPU-hours that it would free.
        unused_gpu_hours: f64,
        /// Memory that it would free.
        unused_gib_hours: f64,
        /// IT energy used.
        it_kwh: Option<f64>,
        /// Its emissions.
        co2e_kg: Option<f64>,
        /// IT energy that could have been saved.
        avoidable_kwh: Option<f64>,
        /// Some of the largest runs, joined by spaces.
        example_ids: Text,
        /// The advice for the first.
        example_message: Option<Text>,
        /// CPU-hours of all the user's runs that ended in the period.
        all_cpu_hours: Option<f64>,
        /// Their GPU-hours.
        all_gpu_hours: Option<f64>,
    }
}

#[derive(Clone)]
pub struct Contact {
    pub user: Text,
    /// The one that saves most comes first. There is at least one.
    pub reasons: Vec<Reason>,
}

/// The user with the most to save comes first.
pub fn contacts(lake: &Lake, settings: &Settings, period: Period) -> Result<Vec<Contact>> {
    Ok(contacts_among(reasons(lake, period)?, settings))
}

pub(super) fn contacts_among(mut reasons: Vec<Reason>, settings: &Settings) -> Vec<Contact> {
    let all_kwh: f64 = reasons
        .iter()
        .filter_map(|reason| reason.avoidable_kwh)
        .sum();
    reasons.retain(|reason| {
        reason.is_inefficient(&settings.contacts) && reason.is_material(&settings.contacts)
    });
    reasons.sort_by(|a, b| b.saving().total_cmp(&a.saving()));

    let mut contacts: Vec<Contact> = Vec::new();
    for reason in reasons {
        match contacts
            .iter_mut()
            .find(|contact| contact.user == reason.user_name)
        {
            Some(contact) => contact.reasons.push(reason),
            None => contacts.push(Contact {
                user: reason.user_name.clone(),
                reasons: vec![reason],
            }),
        }
    }
    let least_kwh = all_kwh * settings.report.contact_share;
    contacts.retain(|contact| contact.avoidable_kwh().unwrap_or(0.0) >= least_kwh);
    contacts
}

const AMOUNTS: [&str; 9] = [
    "runs",
    "cpu_hours",
    "gpu_hours",
    "unused_cpu_hours",
    "unused_gpu_hours",
    "unused_gib_hours",
    "it_kwh",
    "co2e_kg",
    "avoidable_kwh",
];

/// Every user's advice, whether or not it is worth a mail.
fn reasons(lake: &Lake, period: Period) -> Result<Vec<Reason>> {
    let texts = [
        "user_name",
        "tag",
        "account",
        "example_ids",
        "example_message",
    ];
    let advice = frame_in(
        lake,
        &DAILY_ADVICE,
        period,
        &[&texts[..], &AMOUNTS].concat(),
    )?;
    let examples = [
        col("account").first(),
        col("example_ids").head(Some(MOST_EXAMPLES)),
        col("example_message").first(),
    ];
    let size = col("cpu_hours") / col("runs").cast(DataType::Float64);
    let by_tag = largest_first(advice.with_column(size.alias("size")), "size")
        .group_by_stable(["user_name", "tag"])
        .agg([&AMOUNTS.map(known_sum)[..], &examples].concat());
    with_hours_of_user(by_tag, lake, period)
}

/// Like [`reasons`], without the account and the examples, which are most of its cost.
pub(super) fn reasons_without_examples(lake: &Lake, period: Period) -> Result<Vec<Reason>> {
    let columns = [&["user_name", "tag"][..], &AMOUNTS].concat();
    let by_tag = frame_in(lake, &DAILY_ADVICE, period, &columns)?
        .group_by_stable(["user_name", "tag"])
        .agg(AMOUNTS.map(known_sum));
    with_hours_of_user(by_tag, lake, period)
}

fn with_hours_of_user(by_tag: LazyFrame, lake: &Lake, period: Period) -> Result<Vec<Reason>> {
    let by_user = frame_in(
        lake,
        &DAILY_WASTE,
        period,
        &["user_name", "cpu_hours", "gpu_hours"],
    )?
    .group_by_stable(["user_name"])
    .agg([
        known_sum("cpu_hours").alias("all_cpu_hours"),
        known_sum("gpu_hours").alias("all_gpu_hours"),
    ]);
    rows(inner_join(by_tag, by_user, &["user_name"]))
}

impl Reason {
    pub fn is_failure(&self) -> bool {
        self.tag == FAILED || self.tag == OUT_OF_MEMORY
    }

    /// The share of the user's CPU-hours or GPU-hours that these runs held, whichever is larger.
    pub fn share(&self) -> f64 {
        let share =
            |part: Option<f64>, all: Option<f64>| Some(part? / all.filter(|&all| all > 0.0)?);
        let of_cpus = share(self.cpu_hours, self.all_cpu_hours).unwrap_or(0.0);
        let of_gpus =
            share(self.gpu_hours, self.all_gpu_hours).filter(|_| self.unused_gpu_hours > 0.0);
        of_cpus.max(of_gpus.unwrap_or(0.0))
    }

    fn is_inefficient(&self, limits: &Contacts) -> bool {
        let is_a_habit = self.runs >= LEAST_FAILURES && self.share() >= LEAST_FAILED_SHARE;
        self.share() >= limits.least_share && (is_a_habit || !self.is_failure())
    }

    fn is_material(&self, limits: &Contacts) -> bool {
        let is_at_least = |amount: f64, least: f64| amount > 0.0 && amount >= least;
        is_at_least(self.unused_cpu_hours, limits.least_cpu_hours)
            || is_at_least(self.unused_gpu_hours, limits.least_gpu_hours)
            || is_at_least(self.unused_gib_hours, limits.least_gib_hours)
            || (self.saving() > 0.0
                && is_at_least(self.avoidable_kwh.unwrap_or(0.0), limits.least_kwh))
    }

    pub fn unused(&self) -> Saving {
        Saving {
            cpu_hours: self.unused_cpu_hours,
            gpu_hours: self.unused_gpu_hours,
            gib_hours: self.unused_gib_hours,
        }
    }

    fn saving(&self) -> f64 {
        self.unused().weight()
    }

    pub fn examples(&self) -> impl Iterator<Item = &str> {
        self.example_ids.split(' ').take(MOST_EXAMPLES)
    }
}

impl Contact {
    pub fn avoidable_kwh(&self) -> Option<f64> {
        crate::stages::account::known_sum(self.reasons.iter().map(|reason| reason.avoidable_kwh))
    }
}
