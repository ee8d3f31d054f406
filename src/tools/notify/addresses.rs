//! Where a user's mail goes.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use crate::config::Notify;
use crate::error::as_usage;
use crate::sources::lists::lines::read_list;
use crate::text::Text;

pub struct Addresses<'a> {
    listed: BTreeMap<Text, String>,
    domain: Option<&'a str>,
}

impl<'a> Addresses<'a> {
    pub fn read(settings: &'a Notify) -> Result<Self> {
        let listed = settings
            .addresses
            .as_deref()
            .map(listed)
            .transpose()
            .map_err(as_usage)?;
        Ok(Self {
            listed: listed.unwrap_or_default(),
            domain: settings
                .domain
                .as_deref()
                .map(|domain| domain.trim_start_matches('@')),
        })
    }

    /// At some sites a login is an address already.
    pub fn of(&self, user: &str) -> Option<String> {
        match self.listed.get(user) {
            Some(address) => Some(address.clone()),
            None if user.ends_with(&format!("@{}", self.domain?)) => Some(user.into()),
            None => Some(format!("{user}@{}", self.domain?)),
        }
    }
}

fn listed(path: &Path) -> Result<BTreeMap<Text, String>> {
    let lines = read_list(path)?;
    let header = lines.first().and_then(|line| {
        Some((
            line.position(&["user", "login", "username"])?,
            line.position(&["address", "email", "e-mail", "mail"])?,
        ))
    });
    let (user_column, address_column) = header.unwrap_or((0, 1));
    let mut listed = BTreeMap::new();
    for line in lines.iter().skip(usize::from(header.is_some())) {
        let place = format!("{}, line {}", path.display(), line.number);
        let user = line.cell(user_column);
        let address = line.cell(address_column);
        if address.is_empty() && line.cells.len() > 1 {
            continue;
        }
        if address.parse::<lettre::Address>().is_err() {
            bail!(
                "{place}: `{address}` is not a mail address\nhelp: write each line as user,address"
            );
        }
        if listed
            .insert(user.into(), address.to_owned())
            .is_some_and(|other| other != address)
        {
            bail!("{place}: `{user}` has a second address\nhelp: keep one line for each user");
        }
    }
    Ok(listed)
}
