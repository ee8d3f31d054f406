//! Hands a mail to the site's sendmail.

use anyhow::{Context, Result};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{Address, Message, SendmailTransport, Transport};

use super::drafts::Mail;
use crate::config::Notify;
use crate::error::usage;

pub struct Sender<'a> {
    from: Mailbox,
    settings: &'a Notify,
}

impl<'a> Sender<'a> {
    pub fn new(settings: &'a Notify) -> Result<Self> {
        let help = "help: write `from = \"support@example.org\"` under `[notify]`";
        let from = settings
            .from
            .as_deref()
            .ok_or_else(|| usage(format!("mail needs a sender\n{help}")))?;
        let from = from.parse().map_err(|_| {
            usage(format!(
                "`notify.from`: `{from}` is not a mail address\n{help}"
            ))
        })?;
        Ok(Self { from, settings })
    }

    pub fn send(&self, mail: &Mail) -> Result<()> {
        let address = mail
            .address
            .as_deref()
            .context("the user has no address; set `notify.domain` or `notify.addresses`")?;
        // Some sendmails would take the first for an option, and the others for a program, a file or a route.
        let is_plain = !address.starts_with('-') && !address.contains(['|', '/', '!', '%', '"']);
        let to = address.parse::<Address>().ok().filter(|_| is_plain);
        let to = to.with_context(|| {
            format!("`{address}` is not a mail address; give the user one in `notify.addresses`")
        })?;
        let message = Message::builder()
            .from(self.from.clone())
            .to(to.into())
            .subject(&mail.subject)
            .header(ContentType::TEXT_PLAIN)
            .header(lettre::message::header::MIME_VERSION_1_0)
            .body(mail.body.clone())?;
        let sendmail = &self.settings.sendmail;
        SendmailTransport::new_with_command(sendmail)
            .send(&message)
            .map_err(|error| anyhow::anyhow!("{} failed: {error}", sendmail.display()))
    }
}
