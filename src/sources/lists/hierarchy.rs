//! The site's own tree of accounts: a CSV of account and parent, or Open XDMoD's two files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};

use crate::sources::lists::lines::{Line, read_list};
use crate::tables::ROOT_ACCOUNT;
use crate::text::{self, Text};

/// Each account's parent. Every parent is an account too, and there is no cycle.
pub type Parents = BTreeMap<Text, Option<Text>>;

/// One line of a file.
struct Link {
    account: Text,
    parent: Option<Text>,
    place: String,
}

/// `groups` is Open XDMoD's second file.
pub fn read(hierarchy: &Path, groups: Option<&Path>) -> Result<Parents> {
    let mut links = links_in(hierarchy)?;
    if let Some(path) = groups {
        // A group that has the name of its department is that department.
        links.extend(
            links_in(path)?
                .into_iter()
                .filter(|link| link.parent.as_ref() != Some(&link.account)),
        );
    }
    let parents = parents(&links)?;
    for link in &links {
        check_no_cycle(link, &parents)?;
    }
    Ok(parents)
}

fn links_in(path: &Path) -> Result<Vec<Link>> {
    let lines = read_list(path)?;
    let Some(first) = lines.first() else {
        bail!(
            "{} lists no account\nhelp: write each line as account,parent",
            path.display()
        );
    };
    let header = first.position(&["account", "group"]).zip(first.position(&[
        "parent",
        "parentname",
        "par name",
    ]));
    // XDMoD has the name that it shows between the two.
    let is_xdmod = lines.iter().any(|line| !line.cell(2).is_empty())
        || lines.iter().all(|line| line.cells.len() == 3);
    let (account_column, parent_column) = header.unwrap_or((0, if is_xdmod { 2 } else { 1 }));
    let link = |line: &Line| {
        let place = format!("{}, line {}", path.display(), line.number);
        if line.cell(account_column).is_empty() {
            bail!("{place}: the account has no name\nhelp: write each line as account,parent");
        }
        let parent = Some(line.cell(parent_column)).filter(|name| !name.is_empty());
        Ok(Link {
            account: line.cell(account_column).into(),
            parent: parent.map(Text::from),
            place,
        })
    };
    lines
        .iter()
        .skip(usize::from(header.is_some()))
        .map(link)
        .collect()
}

fn parents(links: &[Link]) -> Result<Parents> {
    let mut parents = Parents::new();
    for Link {
        account,
        parent,
        place,
    } in links
    {
        if parents
            .insert(account.clone(), parent.clone())
            .is_some_and(|earlier| earlier != *parent)
        {
            bail!(
                "{place}: `{account}` has another parent on an earlier line\nhelp: keep one line for each account"
            );
        }
    }
    for link in links {
        match link.parent.as_deref() {
            // Slurm's root needs no line of its own.
            Some(ROOT_ACCOUNT) => _ = parents.entry(ROOT_ACCOUNT.into()).or_default(),
            Some(parent) if !parents.contains_key(parent) => bail!(
                "{}: the parent `{parent}` of `{}` is unknown\nhelp: give it a line of its own, with an empty parent if it is at the top{}",
                link.place,
                link.account,
                text::suggestion(parent, parents.keys().map(Text::as_str))
            ),
            _ => {}
        }
    }
    Ok(parents)
}

fn check_no_cycle(link: &Link, parents: &Parents) -> Result<()> {
    let mut upwards = vec![link.account.as_str()];
    let mut parent = link.parent.as_deref();
    while let Some(name) = parent {
        let is_met_again = upwards.contains(&name);
        upwards.push(name);
        if is_met_again {
            bail!(
                "{}: the accounts form a cycle: {}\nhelp: correct the parent of one of them",
                link.place,
                upwards.join(" -> ")
            );
        }
        parent = parents.get(name).and_then(Option::as_deref);
    }
    Ok(())
}
