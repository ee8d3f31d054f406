//! The first line of each collected dump.

use crate::text::Text;
use crate::time::Time;

const MARK: &str = "# sledger collect ";

/// When and where a dump was collected. The dump's times are in UTC.
pub struct Mark {
    pub time: Time,
    /// Empty if slurmctld did not answer.
    pub cluster: Text,
    /// As in `22.05.8`.
    pub slurm_version: Text,
}

impl Mark {
    pub fn parse(line: &str) -> Option<Self> {
        let pairs = line.strip_prefix(MARK)?;
        let value = |key| pairs.split(' ').find_map(|pair| pair.strip_prefix(key));
        Some(Self {
            time: Time::plausible(value("time=")?.parse().ok()?)?,
            cluster: value("cluster=")?.into(),
            slurm_version: value("slurm=").unwrap_or_default().into(),
        })
    }

    /// Whether Slurm was older than this release. False if its version is not known.
    pub fn is_before(&self, release: [u32; 3]) -> bool {
        let numbers: Vec<u32> = self
            .slurm_version
            .split(['.', '-'])
            .map_while(|part| part.parse().ok())
            .collect();
        numbers.len() >= release.len() && numbers[..] < release[..]
    }

    pub fn line(&self) -> String {
        let Self {
            time,
            cluster,
            slurm_version,
        } = self;
        format!(
            "{MARK}time={} cluster={cluster} slurm={slurm_version}\n",
            time.0
        )
    }
}
