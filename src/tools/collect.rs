//! One collection of dumps from the live Slurm.

use std::time::Duration;

use anyhow::Result;

use crate::sources::slurm::collect::{Beginning, Collected, Collector, Folder};
use crate::sources::slurm::command::{Slurm, Target};
use crate::time::{Day, Time};

/// How far the first collection goes back.
const FIRST_DAYS: i32 = 7;

#[derive(Clone, Copy)]
pub enum Extent {
    /// The queue and the nodes.
    Snapshots,
    /// Also the hardware, and the accounting since a day or else since the last collection.
    Everything { since: Option<Day> },
}

pub fn collect(folder: Folder, extent: Extent, timeout: Duration) -> Result<Collected> {
    let slurm = Slurm {
        timeout,
        target: Target::ThisCluster,
    };
    // Accounting can be had while the controller is down, and names its own cluster.
    let settings = slurm.controller_settings().unwrap_or_default();
    let mut collector = Collector::new(&slurm, &settings, folder)?;
    collector.snapshots();
    if let Extent::Everything { since } = extent {
        let beginning = beginning(since);
        collector.hardware();
        collector.accounting(beginning);
        collector.database_lists(beginning);
    }
    Ok(collector.finish())
}

fn beginning(since: Option<Day>) -> Beginning {
    let start_of = |day: Day| Time(day.start(&jiff::tz::TimeZone::UTC));
    match since {
        Some(day) => Beginning::At(start_of(day)),
        None => Beginning::LastCollectionOr(start_of(Time::now().utc_day().plus(-FIRST_DAYS))),
    }
}
