//! What `PrivateData` hides from the user who collects.
//!
//! Slurm answers such a user with their own records alone, and exits 0. Saved, those would pass for the cluster's.

use std::cell::OnceCell;

use anyhow::{Result, bail};

use crate::sources::slurm::command::{Settings, Slurm};

const PRIVATE_DATA: &str = "PrivateData";

/// Who holds the records, and the words of `PrivateData` that hide them.
#[derive(Clone, Copy)]
pub enum Records {
    OfController(&'static [&'static str]),
    OfDatabase(&'static [&'static str]),
}

pub struct Privacy<'a> {
    slurm: &'a Slurm,
    controller: &'a Settings,
    /// Asked only when needed, so that a snapshot does not wait for slurmdbd.
    database: OnceCell<Settings>,
    user: OnceCell<User>,
}

struct User {
    login: String,
    sees_everything: bool,
}

impl<'a> Privacy<'a> {
    pub fn new(slurm: &'a Slurm, controller: &'a Settings) -> Self {
        Self {
            slurm,
            controller,
            database: OnceCell::new(),
            user: OnceCell::new(),
        }
    }

    /// Fails if the user would be shown only a part of these records.
    pub fn check(&self, program: &str, records: Records) -> Result<()> {
        let (settings, words) = match records {
            Records::OfController(words) => (self.controller, words),
            Records::OfDatabase(words) => (self.database_settings(), words),
        };
        let Some(word) = words.iter().find(|word| settings.lists(PRIVATE_DATA, word)) else {
            return Ok(());
        };
        let user = self.user.get_or_init(|| self.ask_for_user());
        if user.sees_everything {
            return Ok(());
        }
        let login = &user.login;
        bail!(
            "`{program}` was not saved: with PrivateData={word}, Slurm shows {login} only their own records\n\
             help: run `sacctmgr modify user {login} set AdminLevel=Operator`, or collect as root or SlurmUser"
        )
    }

    /// slurm.conf's value stands in where slurmdbd does not give its own.
    fn database_settings(&self) -> &Settings {
        let ask = || self.slurm.database_settings().unwrap_or_default();
        let database = self.database.get_or_init(ask);
        match database.get(PRIVATE_DATA) {
            Some(_) => database,
            None => self.controller,
        }
    }

    fn ask_for_user(&self) -> User {
        let login = self.login();
        let is_slurm_user = login == "root" || self.controller.slurm_user() == Some(&login);
        let sees_everything = is_slurm_user || self.is_operator(&login);
        User {
            login,
            sees_everything,
        }
    }

    /// Slurm is asked first, since sites wrap its commands to run them as another user.
    fn login(&self) -> String {
        let shares = self
            .slurm
            .text(&["sshare", "-U", "-n", "-P", "-o", "User"])
            .unwrap_or_default();
        match shares
            .lines()
            .map(str::trim)
            .find(|login| !login.is_empty())
        {
            Some(login) => login.to_owned(),
            None => self.slurm.text(&["id", "-un"]).unwrap_or_default(),
        }
    }

    fn is_operator(&self, login: &str) -> bool {
        // Without a name, sacctmgr would list every user.
        if login.is_empty() {
            return false;
        }
        let question = [
            "sacctmgr",
            "-nP",
            "show",
            "user",
            login,
            "format=AdminLevel",
        ];
        let level = self.slurm.text(&question).unwrap_or_default();
        level.starts_with("Operator") || level.starts_with("Admin")
    }
}
