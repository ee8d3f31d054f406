//! Saving the few dumps that answer one user's question about jobs.

use std::path::Path;

use anyhow::Result;

use super::{Compression, Folder, Mark};
use crate::sources::slurm::command::Slurm;
use crate::sources::slurm::command::requests::{self, Request};
use crate::time::{Span, Time};

pub enum Question<'a> {
    Job(&'a str),
    /// Of one user, or else of all whom the asker may see.
    Jobs {
        window: Span,
        user: Option<&'a str>,
    },
}

impl Question<'_> {
    pub fn save_answer(&self, slurm: &Slurm, path: &Path) -> Result<()> {
        let request = self.request(&slurm.text(&requests::accounting_fields())?);
        let settings = slurm.controller_settings().ok();
        let mark = Mark {
            time: Time::now(),
            cluster: settings
                .as_ref()
                .and_then(|settings| settings.get("ClusterName"))
                .unwrap_or_default()
                .into(),
            slurm_version: slurm.version().unwrap_or_default().into(),
        };
        let folder = Folder {
            path,
            compression: Compression::None,
        };
        folder.save("sacct", &mark, slurm.run_to_file(&request)?)?;

        if settings.is_none() {
            return Ok(());
        }
        // These improve the answer, and a site may keep them from its users.
        let mut extras = vec![
            ("nodes", requests::nodes()),
            ("partitions", requests::partitions()),
        ];
        if matches!(self, Self::Jobs { user: None, .. }) {
            extras.push(("accounts", requests::accounts(&mark.cluster)));
        }
        for (name, request) in &extras {
            if let Ok(output) = slurm.run_to_file(request) {
                folder.save(name, &mark, output)?;
            }
        }
        Ok(())
    }

    fn request(&self, offered: &str) -> Request {
        match self {
            Self::Job(id) => requests::accounting_of_job(offered, id),
            Self::Jobs { window, user } => {
                let mut request = requests::accounting(offered, *window);
                if let Some(user) = user {
                    request.push(format!("--user={user}"));
                }
                request
            }
        }
    }
}
