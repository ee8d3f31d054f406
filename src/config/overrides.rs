//! What the command line sets in place of the pipeline file.

use std::path::PathBuf;

use super::settings::{Cluster, Settings};
use crate::error::usage;

/// What the command line sets in place of the file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub archives: Vec<PathBuf>,
    pub dumps: Vec<PathBuf>,
    pub cluster: Option<String>,
    pub rules: Vec<PathBuf>,
    pub parameters: Option<PathBuf>,
    pub out: Option<PathBuf>,
    pub prometheus: Option<PathBuf>,
}

impl Overrides {
    pub(super) fn apply(&self, settings: &mut Settings) {
        for (given, paths) in [
            (&self.archives, &mut settings.archives),
            (&self.rules, &mut settings.rules.files),
        ] {
            if !given.is_empty() {
                paths.clone_from(given);
            }
        }
        let single = [
            (&self.parameters, &mut settings.rules.parameters),
            (&self.out, &mut settings.out),
            (&self.prometheus, &mut settings.prometheus),
        ];
        for (given, path) in single {
            *path = given.clone().or(path.take());
        }
        if !self.dumps.is_empty() {
            for cluster in &mut settings.cluster {
                cluster.dumps.clear();
            }
            settings.dumps.clone_from(&self.dumps);
        }
        if let Some(name) = self.cluster.as_deref() {
            let dumps = std::mem::take(&mut settings.dumps);
            match settings
                .cluster
                .iter_mut()
                .find(|cluster| cluster.name.as_ref().is_none_or(|known| known == name))
            {
                Some(cluster) => {
                    cluster.name = Some(name.into());
                    cluster.dumps.extend(dumps);
                }
                None => settings.cluster.push(Cluster {
                    name: Some(name.into()),
                    dumps,
                    ..Cluster::default()
                }),
            }
        }
    }
}

/// The two halves of a `--set KEY=VALUE`.
pub fn key_and_value(setting: &str) -> anyhow::Result<(&str, &str)> {
    setting.split_once('=').ok_or_else(|| {
        usage(format!(
            "`--set {setting}` has no value\nhelp: write KEY=VALUE"
        ))
    })
}
