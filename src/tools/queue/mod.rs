//! The carbon footprint of a user's jobs, as gqueue works it out.

mod cluster_file;
mod history;

use std::path::PathBuf;

pub use self::cluster_file::find_by_host;
pub use self::history::{Window, dumped_windows, live_windows};
use crate::config::foreign::Gqueue;
use crate::stages::account::{self, DEFAULT_INTENSITY, DEFAULT_PUE, Hardware};

pub struct Cluster {
    pub file: Option<(PathBuf, Gqueue)>,
    pub pue: f64,
    pub intensity: f64,
}

impl Cluster {
    /// `intensity` takes the place of the file's.
    pub fn new(file: Option<(PathBuf, Gqueue)>, intensity: Option<f64>) -> Self {
        let settings = file.as_ref().map(|(_, settings)| settings);
        let pue = settings.and_then(|settings| settings.pue.as_ref()?.as_f64());
        let intensity = intensity.or(settings.map(|settings| settings.carbon_intensity));
        Self {
            file,
            pue: pue.unwrap_or(DEFAULT_PUE),
            intensity: intensity.unwrap_or(DEFAULT_INTENSITY),
        }
    }

    /// Also says whether the partition is known. One that is not has the default partition's hardware.
    pub fn hardware(&self, partition: &str) -> (Hardware, bool) {
        let Some((_, file)) = &self.file else {
            return (Hardware::default(), true);
        };
        let listed = partition.split(',').find_map(|name| file.partition(name));
        let taken = listed.or(file.partition(&file.default_partition));
        let hardware = taken.map(|partition| partition.hardware());
        (hardware.unwrap_or_default(), listed.is_some())
    }

    pub fn grams(&self, hardware: &Hardware, seconds: i64, cpus: i64, gpus: i64) -> f64 {
        let hours = seconds as f64 / 3600.0;
        let kwh = account::request_kwh(hardware, hours, cpus as f64, gpus as f64, None);
        kwh * self.pue * self.intensity
    }
}
