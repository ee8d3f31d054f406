//! The pipeline file as it is written. `docs/configuration.md` describes each key.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use crate::metrics::Edges;
use crate::sources::archive::Samples;
use crate::sources::facility::meter;
use crate::sources::facility::sheet::DateOrder;
use crate::stages::account::{Basis, Compatibility, Contract, Domain, Hardware, Ranges, Sensor};
use crate::stages::judge::BUILTIN;
use crate::stages::summarise::LoadLimits;
use crate::text::Text;
use crate::time::FiscalStart;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub out: Option<PathBuf>,
    pub organisation: Option<String>,
    pub timezone: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub archives: Vec<PathBuf>,
    /// Dumps that name their own cluster.
    #[serde(deserialize_with = "one_or_many")]
    pub dumps: Vec<PathBuf>,
    pub prometheus: Option<PathBuf>,
    pub stale_after_days: Option<u16>,
    pub metrics: Metrics,
    pub rules: Rules,
    pub applications: ApplicationPatterns,
    pub nodes: LoadLimits,
    pub limits: Limits,
    pub carbon: Carbon,
    pub report: Report,
    pub submit: Submit,
    pub contacts: Contacts,
    pub accounts: Accounts,
    pub notify: Notify,
    pub cluster: Vec<Cluster>,
    /// Additions to the catalogue of GPU types.
    pub gpus: BTreeMap<String, Gpu>,
    /// Values that `hardware` passes through.
    pub site: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    pub samples: Samples,
    pub edges: Edges,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    #[serde(deserialize_with = "one_or_many")]
    pub files: Vec<PathBuf>,
    pub parameters: Option<PathBuf>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            files: vec![BUILTIN.into()],
            parameters: None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApplicationPatterns {
    #[serde(deserialize_with = "one_or_many")]
    pub files: Vec<PathBuf>,
    pub patterns: IndexMap<Text, Vec<String>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub job_mib: u32,
    pub memory_mib: u32,
}

impl Limits {
    pub fn job_bytes(self) -> usize {
        (self.job_mib as usize) << 20
    }

    pub fn memory_bytes(self) -> usize {
        (self.memory_mib as usize) << 20
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            job_mib: 2048,
            memory_mib: 384,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number, or the path of a CSV file")]
pub enum NumberOrFile {
    Number(f64),
    File(PathBuf),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Carbon {
    pub pue: Option<NumberOrFile>,
    pub intensity: Option<NumberOrFile>,
    pub intensity_basis: Option<Basis>,
    pub intensity_zone: Option<String>,
    pub intensity_fallback: Option<f64>,
    pub intensity_source: Option<String>,
    pub meter: Option<PathBuf>,
    pub meters: Vec<meter::Entry>,
    pub calibrate: Option<bool>,
    pub date_order: Option<DateOrder>,
    pub compatibility: Option<Compatibility>,
    pub other_it_share: Option<f64>,
    pub other_it_watts: Option<f64>,
    pub tariff: Option<NumberOrFile>,
    pub currency: Option<String>,
    pub wue: Option<f64>,
    pub residual_mix: Option<f64>,
    pub residual_mix_source: Option<String>,
    pub years: Vec<Year>,
    pub contract: Vec<Contract>,
    pub memory_granularity_gb: Option<f64>,
    pub successful_states: Vec<Text>,
    pub ranges: Ranges,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    pub preparer: Option<String>,
    pub approver: Option<String>,
    pub base_year: Option<i16>,
    pub yearly_target_kg: Option<f64>,
    /// A user with a smaller share of all users' avoidable energy is never contacted.
    pub contact_share: f64,
    pub fiscal_year_start: FiscalStart,
    pub thousands_separator: String,
    pub decimal_separator: String,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            preparer: None,
            approver: None,
            base_year: None,
            yearly_target_kg: None,
            contact_share: 0.0,
            fiscal_year_start: FiscalStart::default(),
            thousands_separator: ",".into(),
            decimal_separator: ".".into(),
        }
    }
}

/// The factors of one calendar year.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Year {
    pub year: i16,
    pub intensity: Option<f64>,
    pub intensity_source: Option<String>,
    pub residual_mix: Option<f64>,
    pub residual_mix_source: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Accounts {
    pub hierarchy: Option<PathBuf>,
    pub groups: Option<PathBuf>,
    /// The level of the tree that is charged. 1 is the one below the root.
    pub department_level: NonZeroUsize,
}

impl Default for Accounts {
    fn default() -> Self {
        Self {
            hierarchy: None,
            groups: None,
            department_level: NonZeroUsize::MIN,
        }
    }
}

/// When a user is worth contacting: the work is inefficient, and one of the amounts is reached.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contacts {
    /// The share of the user's CPU-hours or GPU-hours that the runs with one fault must hold.
    pub least_share: f64,
    pub least_cpu_hours: f64,
    pub least_gpu_hours: f64,
    pub least_gib_hours: f64,
    pub least_kwh: f64,
}

impl Default for Contacts {
    fn default() -> Self {
        Self {
            least_share: 0.3,
            least_cpu_hours: 250.0,
            least_gpu_hours: 24.0,
            least_gib_hours: 10_000.0,
            least_kwh: 25.0,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    pub from: Option<String>,
    pub domain: Option<String>,
    pub addresses: Option<PathBuf>,
    /// A path, or a name to look for in `PATH`.
    pub sendmail: PathBuf,
    pub days_between: u16,
    pub exclude: Vec<Text>,
    pub template: Option<PathBuf>,
}

impl Default for Notify {
    fn default() -> Self {
        Self {
            from: None,
            domain: None,
            addresses: None,
            sendmail: "/usr/sbin/sendmail".into(),
            days_between: 14,
            exclude: vec!["root".into()],
            template: None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Submit {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub throttle: Option<usize>,
    pub options: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    pub name: Option<Text>,
    #[serde(deserialize_with = "one_or_many")]
    pub dumps: Vec<PathBuf>,
    pub dump_timezone: Option<String>,
    pub time_format: Option<String>,
    pub sacct_columns: Option<String>,
    pub squeue_columns: Option<String>,
    pub sinfo_columns: Option<String>,
    pub energy_sensor: Option<Sensor>,
    pub power_metrics: BTreeMap<Text, Domain>,
    pub gpus_outside_node_power: bool,
    pub gqueue: Option<PathBuf>,
    pub ga4hpc: Option<PathBuf>,
    pub hardware: Vec<Hardware>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gpu {
    pub ram: Option<String>,
    pub cc: Option<String>,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path in quotes, or a list of them")]
    enum Paths {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(deserializer)? {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    })
}

impl Settings {
    /// The files that factors are read from.
    pub fn factor_files(&self) -> impl Iterator<Item = PathBuf> {
        let Carbon {
            pue,
            intensity,
            tariff,
            meter,
            ..
        } = &self.carbon;
        let series = [pue, intensity, tariff]
            .into_iter()
            .filter_map(|factor| match factor {
                Some(NumberOrFile::File(path)) => Some(path),
                _ => None,
            });
        series
            .chain(meter)
            .chain(&self.accounts.hierarchy)
            .chain(&self.accounts.groups)
            .chain(
                self.cluster
                    .iter()
                    .flat_map(|cluster| cluster.gqueue.iter().chain(&cluster.ga4hpc)),
            )
            .cloned()
            .chain(self.carbon.meters.iter().flat_map(meter::Entry::files))
    }

    /// Makes every path absolute, so that the lake knows an input whatever folder cron starts in.
    pub fn anchor(&mut self, folder: &Path) {
        for path in self.paths_mut() {
            *path = crate::files::absolute(folder, path);
        }
        let beside = crate::files::absolute(folder, &self.notify.sendmail);
        if self.notify.sendmail.components().count() > 1 || beside.is_file() {
            self.notify.sendmail = beside;
        }
    }

    fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        let carbon = &mut self.carbon;
        let optional = [
            &mut self.out,
            &mut self.prometheus,
            &mut self.rules.parameters,
            &mut self.notify.addresses,
            &mut self.notify.template,
            &mut self.accounts.hierarchy,
            &mut self.accounts.groups,
            &mut carbon.meter,
        ];
        let mut paths: Vec<&mut PathBuf> = optional.into_iter().flatten().collect();
        paths.extend(&mut self.archives);
        paths.extend(&mut self.dumps);
        paths.extend(&mut self.applications.files);
        paths.extend(
            self.rules
                .files
                .iter_mut()
                .filter(|path| path.as_os_str() != BUILTIN),
        );
        paths.extend(carbon.meters.iter_mut().map(|entry| &mut entry.file));
        for factor in [&mut carbon.pue, &mut carbon.intensity, &mut carbon.tariff] {
            if let Some(NumberOrFile::File(path)) = factor {
                paths.push(path);
            }
        }
        for cluster in &mut self.cluster {
            paths.extend(&mut cluster.dumps);
            paths.extend(&mut cluster.gqueue);
            paths.extend(&mut cluster.ga4hpc);
        }
        paths
    }
}
