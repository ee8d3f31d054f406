//! Mails that were drafted or sent.

use anyhow::Result;

use crate::cli::terminal::{self, BOLD, paint};
use crate::text::{counted, printable};
use crate::time::Period;
use crate::tools::notify::{Drafts, Mail};

pub fn drafts(drafts: &Drafts, period: Period) -> Result<()> {
    for mail in &drafts.mails {
        let to = mail
            .address
            .clone()
            .unwrap_or_else(|| format!("{} (no address)", mail.user));
        say!("{}", paint(BOLD, format_args!("To: {}", printable(&to))))?;
        say!(
            "{}\n",
            paint(BOLD, format_args!("Subject: {}", printable(&mail.subject)))
        )?;
        terminal::lines(&mail.body)?;
        say!("")?;
    }
    for sent in &drafts.held_back {
        terminal::note(&format!(
            "{} was told of `{}` at {}",
            sent.user_name, sent.tag, sent.sent_time
        ));
    }
    terminal::note(&format!(
        "{} drafted for {period}; nothing was sent",
        counted(drafts.mails.len(), "mail")
    ));
    Ok(())
}

pub fn sent(mails: &[Mail]) -> Result<()> {
    for mail in mails {
        say!(
            "Sent to {}: {}",
            printable(mail.address.as_deref().unwrap_or_default()),
            printable(&mail.subject)
        )?;
    }
    Ok(())
}
