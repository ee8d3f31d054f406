//! The factors that a queue's jobs are priced with.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cluster_file::find_by_host;
use crate::config::{Overrides, Site};
use crate::error::as_usage;
use crate::files;
use crate::sources::facility::cluster_files::Gqueue;
use crate::sources::slurm::values::hostlist;
use crate::stages::account;
use crate::stages::account::{DEFAULT_INTENSITY, DEFAULT_PUE, DEFAULT_WATTS_PER_CPU, Hardware};
use crate::text::Text;
use crate::time::Time;
use crate::tools::place::{default_pipeline, is_pipeline};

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
    /// From gqueue's cluster file, or from a pipeline file.
    pub fn of_file(path: &Path) -> Result<Self> {
        if is_pipeline(path) {
            return Self::of_pipeline(path);
        }
        let file = Gqueue::read(path).map_err(as_usage)?;
        Ok(Self::of_gqueue(path.into(), file))
    }

    /// From the cluster file that lists this host, else the default pipeline file, else world averages.
    pub fn of_host(warn: impl Fn(&str)) -> Result<Self> {
        if let Some((path, file)) = find_by_host(&warn) {
            return Ok(Self::of_gqueue(path, file));
        }
        if let Some(path) = default_pipeline() {
            return Self::of_pipeline(&path);
        }
        let defaults = format!(
            "{DEFAULT_WATTS_PER_CPU} W a CPU, PUE {DEFAULT_PUE} and {DEFAULT_INTENSITY} gCO2e/kWh"
        );
        warn(&format!(
            "no file in a cluster_data folder lists the host {}, so the defaults are {defaults}; give `-c FILE`",
            files::host_name()
        ));
        Ok(Self::default())
    }

    fn of_gqueue(path: PathBuf, file: Gqueue) -> Self {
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
    fn of_pipeline(path: &Path) -> Result<Self> {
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
        let of_cluster = factors.of(name.unwrap_or(&""));

        let today = Time::now().day(&site.zone);
        let mut cluster = Self {
            path: Some(path.into()),
            pue: of_cluster.prices.pue.latest().unwrap_or(DEFAULT_PUE),
            hardware: of_cluster
                .hardware
                .iter()
                .filter(|hardware| hardware.is_valid(today))
                .cloned()
                .collect(),
            default_partition: of_cluster.default_partition.clone(),
            ..Self::default()
        };
        if let Some(intensity) = of_cluster.prices.intensity.latest() {
            cluster.intensity = intensity;
            cluster.grid.clone_from(&of_cluster.prices.intensity.source);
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
