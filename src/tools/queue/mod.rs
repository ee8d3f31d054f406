//! The carbon footprint of a user's jobs, as gqueue works it out.

mod cluster_file;
mod history;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::cluster_file::find_by_host;
pub use self::history::{Window, dumped_windows, live_windows};
use crate::config::foreign::Gqueue;
use crate::config::{Overrides, Site};
use crate::sources::slurm::values::hostlist;
use crate::stages::account::{self, DEFAULT_INTENSITY, DEFAULT_PUE, Hardware};
use crate::text::Text;
use crate::time::Time;

/// The factors that jobs are priced with.
pub struct Cluster {
    /// The file that they come from.
    pub path: Option<PathBuf>,
    pub pue: f64,
    pub intensity: f64,
    /// Where the intensity is that of.
    pub grid: String,
    pub hardware: Vec<Hardware>,
    pub default_partition: Option<Text>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            path: None,
            pue: DEFAULT_PUE,
            intensity: DEFAULT_INTENSITY,
            grid: "world average".into(),
            hardware: Vec::new(),
            default_partition: None,
        }
    }
}

impl Cluster {
    pub fn of_gqueue(path: PathBuf, file: Gqueue) -> Self {
        Self {
            path: Some(path),
            pue: file.pue.and_then(|pue| pue.as_f64()).unwrap_or(DEFAULT_PUE),
            intensity: file.carbon_intensity,
            grid: file.country.to_string(),
            hardware: file
                .partitions
                .iter()
                .map(|partition| partition.hardware())
                .collect(),
            default_partition: Some(file.default_partition),
        }
    }

    /// Takes the cluster that `SLURM_CLUSTER_NAME` names, or else the file's first.
    pub fn of_pipeline(path: &Path) -> Result<Self> {
        let site = Site::load(Some(path), &Overrides::default())?;
        let factors = site.factors()?;
        let names: Vec<&str> = site
            .settings
            .cluster
            .iter()
            .filter_map(|cluster| cluster.name.as_deref())
            .collect();
        let local = std::env::var("SLURM_CLUSTER_NAME").unwrap_or_default();
        let name = names.iter().find(|name| **name == local).or(names.first());
        let own = factors.of(name.unwrap_or(&""));

        let today = Time::now().day(&site.zone);
        let mut cluster = Self {
            path: Some(path.into()),
            pue: own.prices.pue.latest().unwrap_or(DEFAULT_PUE),
            hardware: own
                .hardware
                .iter()
                .filter(|hardware| hardware.is_valid(today))
                .cloned()
                .collect(),
            default_partition: own.default_partition.clone(),
            ..Self::default()
        };
        if let Some(intensity) = own.prices.intensity.latest() {
            cluster.intensity = intensity;
            cluster.grid.clone_from(&own.prices.intensity.source);
        }
        Ok(cluster)
    }

    /// By the job's partition, else by its first node, else the hardware that names neither.
    pub fn hardware_of(&self, partitions: &str, node_list: Option<&str>) -> Option<&Hardware> {
        let first_node = node_list
            .and_then(hostlist::expand)
            .and_then(|nodes| nodes.into_iter().next());
        let lists_node = |hardware: &&Hardware| {
            let nodes = hardware.nodes.as_deref().and_then(hostlist::expand);
            nodes
                .zip(first_node.as_ref())
                .is_some_and(|(nodes, node)| nodes.contains(node))
        };
        let is_for_all =
            |hardware: &&Hardware| hardware.nodes.is_none() && hardware.partitions.is_empty();
        let by_partition = partitions
            .split(',')
            .find_map(|name| self.hardware.iter().find(|hardware| hardware.serves(name)));
        by_partition
            .or_else(|| self.hardware.iter().find(lists_node))
            .or_else(|| self.hardware.iter().find(is_for_all))
    }

    /// That of the default partition, or else the first.
    pub fn default_hardware(&self) -> Hardware {
        let hardware = match &self.default_partition {
            Some(name) => self.hardware_of(name, None),
            None => self.hardware.first(),
        };
        hardware.cloned().unwrap_or_default()
    }

    pub fn grams(&self, hardware: &Hardware, seconds: i64, cpus: i64, gpus: i64) -> f64 {
        let hours = seconds as f64 / 3600.0;
        let kwh = account::request_kwh(hardware, hours, cpus as f64, gpus as f64, None);
        kwh * self.pue * self.intensity
    }
}
