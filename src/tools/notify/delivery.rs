//! Sends the drafts, and records each in the lake as soon as it has gone.

use std::time::Duration;

use anyhow::{Result, bail};

use super::drafts::{Mail, draft, objection};
use super::sender::Sender;
use crate::config::Site;
use crate::pipeline::Outbox;
use crate::time::{Period, Time};

#[derive(Default)]
pub struct Delivery {
    pub sent: Vec<Mail>,
    /// A message for each mail that did not go.
    pub failures: Vec<String>,
}

pub fn deliver(site: &Site, period: Period, lock_wait: Duration) -> Result<Delivery> {
    let sender = Sender::new(&site.settings.notify)?;
    let mut outbox = Outbox::open(site, lock_wait)?;
    if let Some(why) = objection(&outbox.lake, site, period, Time::now())? {
        bail!("nothing was sent: {why}");
    }
    let mut delivery = Delivery::default();
    for mail in draft(&outbox.lake, site, period, Time::now())?.mails {
        match sender.send(&mail) {
            Ok(()) => {
                outbox.record(mail.notifications(period, Time::now()))?;
                delivery.sent.push(mail);
            }
            Err(error) => delivery
                .failures
                .push(format!("no mail went to {}: {error:#}", mail.user)),
        }
    }
    Ok(delivery)
}
