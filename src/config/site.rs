//! The settings in force: the pipeline file with its overrides, checked.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::overrides::Overrides;
use super::settings::{Cluster, Settings};
use crate::error::{as_usage, usage};
use crate::sources::lists::hierarchy;
use crate::sources::lists::hierarchy::Parents;
use crate::sources::slurm;
use crate::sources::slurm::Kind;
use crate::text;
use crate::text::Text;
use crate::time::Period;

/// The settings in force, as the lake remembers them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub settings: Settings,
    /// SHA-256 of the pipeline file's settings, wherever its output goes.
    pub hash: String,
    #[serde(skip, default = "utc")]
    pub zone: TimeZone,
}

pub fn utc() -> TimeZone {
    TimeZone::UTC
}

/// Dumps that are read in one way.
#[derive(Clone, Debug)]
pub struct DumpSource {
    /// A file, a folder or a glob.
    pub path: PathBuf,
    pub cluster: Option<Text>,
    pub options: slurm::Options,
}

impl Site {
    pub fn load(pipeline: Option<&Path>, overrides: &Overrides) -> Result<Self> {
        let attempt = || {
            let here = std::env::current_dir().context("cannot tell the current folder")?;
            let mut settings: Settings = match pipeline {
                Some(path) => text::parse_toml(&path.to_string_lossy(), &text::read(path)?)?,
                None => Settings::default(),
            };
            let hash = text::sha256(serde_json::to_vec(&Settings {
                out: None,
                ..settings.clone()
            })?);
            settings.out.get_or_insert_with(|| "out".into());
            settings.anchor(&crate::files::absolute(
                &here,
                pipeline.and_then(Path::parent).unwrap_or(&here),
            ));
            Self {
                settings,
                hash,
                zone: utc(),
            }
            .overridden(overrides)
        };
        attempt().map_err(as_usage)
    }

    /// The settings that a lake was last written with.
    pub fn remembered(stored: &serde_json::Value, out: &Path) -> Result<Self> {
        let mut site: Self = serde_json::from_value(stored.clone())
            .context("cannot read the settings in the lake's manifest")?;
        site.settings.out = Some(out.to_owned());
        site.checked()
    }

    pub fn overridden(mut self, overrides: &Overrides) -> Result<Self> {
        overrides.apply(&mut self.settings);
        self.settings
            .anchor(&std::env::current_dir().context("cannot tell the current folder")?);
        self.checked()
    }

    /// The same site with only these dumps as its inputs. So few jobs would give a poor fit of the power model.
    pub fn for_dumps(&self, dumps: Vec<PathBuf>, out: &Path) -> Result<Self> {
        let mut site = self.clone();
        site.settings.archives.clear();
        site.settings.carbon.calibrate = Some(false);
        let cluster = match &site.settings.cluster[..] {
            [only] => only.name.as_ref().map(Text::to_string),
            _ => None,
        };
        site.overridden(&Overrides {
            dumps,
            cluster,
            out: Some(out.into()),
            ..Overrides::default()
        })
    }

    pub fn to_remember(&self) -> Result<serde_json::Value> {
        let settings = Settings {
            out: None,
            ..self.settings.clone()
        };
        Ok(serde_json::to_value(Self {
            settings,
            ..self.clone()
        })?)
    }

    fn checked(mut self) -> Result<Self> {
        self.zone = zone(
            "timezone",
            self.settings.timezone.as_deref(),
            &TimeZone::UTC,
        )?;
        let clusters = &self.settings.cluster;
        for (index, cluster) in clusters.iter().enumerate() {
            if cluster.name.as_ref().is_some_and(|name| name.is_empty())
                || (cluster.name.is_none() && clusters.len() > 1)
            {
                bail!(
                    "[[cluster]] number {} has no name\nhelp: give it `name = \"...\"`, as in Slurm's ClusterName",
                    index + 1
                );
            }
            if clusters[..index]
                .iter()
                .any(|earlier| earlier.name == cluster.name)
            {
                bail!(
                    "two [[cluster]] tables have the name `{}`\nhelp: join them",
                    cluster.name.clone().unwrap_or_default()
                );
            }
        }
        Ok(self)
    }

    pub fn period(&self, text: &str) -> Result<Period> {
        Period::parse(text, self.settings.report.fiscal_year_start).ok_or_else(|| {
            usage(format!(
                "`{text}` is not a period\nhelp: write it like 2026-03, 2026-Q1, 2026, FY2026 or 2026-03-15..2026-09-14, with the earlier day first"
            ))
        })
    }

    pub fn out(&self) -> &Path {
        self.settings.out.as_deref().unwrap_or(Path::new("out"))
    }

    pub fn dump_sources(&self) -> Result<Vec<DumpSource>> {
        let mut sources = Vec::new();
        for cluster in &self.settings.cluster {
            let options = self.dump_options(cluster).map_err(as_usage)?;
            let source = |path: &PathBuf| DumpSource {
                path: path.clone(),
                cluster: cluster.name.clone(),
                options: options.clone(),
            };
            sources.extend(cluster.dumps.iter().map(source));
        }
        let options = match &self.settings.cluster[..] {
            [only] => self.dump_options(only)?,
            _ => self.dump_options(&Cluster::default())?,
        };
        sources.extend(self.settings.dumps.iter().map(|path| DumpSource {
            path: path.clone(),
            cluster: None,
            options: options.clone(),
        }));
        Ok(sources)
    }

    fn dump_options(&self, cluster: &Cluster) -> Result<slurm::Options> {
        let declared = [
            (Kind::Sacct, &cluster.sacct_columns),
            (Kind::Squeue, &cluster.squeue_columns),
            (Kind::Sinfo, &cluster.sinfo_columns),
        ];
        let columns: Vec<_> = declared
            .into_iter()
            .filter_map(|(kind, columns)| Some((kind, columns.clone()?)))
            .collect();
        for (kind, columns) in &columns {
            slurm::check_columns(*kind, columns).map_err(anyhow::Error::msg)?;
        }
        if let Some(format) = cluster
            .time_format
            .as_deref()
            .filter(|format| !slurm::values::is_time_format(format))
        {
            anyhow::bail!(
                "`time_format` is `{format}`, which does not give a date and a time\nhelp: write the strftime format that the dumps have, such as `%d/%m/%Y %H:%M`"
            );
        }
        Ok(slurm::Options {
            time_format: cluster.time_format.clone(),
            zone: zone(
                "dump_timezone",
                cluster.dump_timezone.as_deref(),
                &self.zone,
            )?,
            columns,
        })
    }

    pub fn hierarchy(&self) -> Result<Option<Parents>> {
        let accounts = &self.settings.accounts;
        match (&accounts.hierarchy, accounts.groups.as_deref()) {
            (Some(tree), groups) => hierarchy::read(tree, groups).map(Some).map_err(as_usage),
            (None, Some(_)) => Err(usage(
                "`accounts.groups` needs `accounts.hierarchy`\nhelp: name Open XDMoD's hierarchy.csv there",
            )),
            (None, None) => Ok(None),
        }
    }
}

pub fn zone(key: &str, name: Option<&str>, otherwise: &TimeZone) -> Result<TimeZone> {
    let Some(name) = name else {
        return Ok(otherwise.clone());
    };
    TimeZone::get(name).map_err(|_| {
        let known: Vec<String> = jiff::tz::db()
            .available()
            .map(|name| name.to_string())
            .collect();
        anyhow::anyhow!(
            "`{key}`: `{name}` is not an IANA time zone{}",
            text::suggestion(name, known.iter().map(String::as_str))
        )
    })
}
