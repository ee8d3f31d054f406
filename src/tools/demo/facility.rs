//! The grid's hourly intensity, and the daily meter.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use jiff::tz::TimeZone;

use super::centre::PARTITIONS;
use super::file::save;
use super::schedule::Schedule;
use crate::time::{HOUR, Time};

/// Storage and network, of which the pipeline file knows only 900 W.
const OTHER_WATTS: f64 = 1150.0;

pub fn write(folder: &Path, schedule: &Schedule, seed: u64) -> Result<()> {
    let mut rng = Rng::with_seed(seed);
    let span = schedule.span;
    let mut wind = 0.0;
    let season = |time: i64| (time - span.start) as f64 / span.seconds() as f64;
    let mut grid =
        "Datetime (UTC),Carbon Intensity gCO2eq/kWh (direct),Carbon Intensity gCO2eq/kWh (LCA)\n"
            .to_owned();
    for time in (span.start..span.end).step_by(HOUR as usize) {
        wind = 0.985 * wind + 36.0 * (rng.f64() - 0.5);
        let sun = (1.0 - (f64::from(Time(time).civil(&schedule.zone).hour() - 13) / 6.0).powi(2))
            .max(0.0);
        let direct =
            (300.0 + 50.0 * season(time) + wind - sun * (110.0 - 70.0 * season(time))).max(40.0);
        // A download has holes too.
        if rng.f64() > 0.004 || time == span.start || time + HOUR >= span.end {
            let _ = writeln!(
                grid,
                "{},{direct:.1},{:.1}",
                Time(time)
                    .civil(&TimeZone::UTC)
                    .strftime("%Y-%m-%d %H:%M:%S"),
                direct * 1.08 + 38.0
            );
        }
    }
    let mut meter = "time,it_kwh,facility_kwh\n".to_owned();
    for (day, during) in schedule
        .first
        .through(schedule.last)
        .map(|day| (day, day.span(&schedule.zone)))
    {
        let nodes = PARTITIONS.iter().flat_map(|partition| {
            (0..partition.nodes).map(move |node| schedule.joules(partition, node, during))
        });
        let it = nodes.sum::<f64>() / 3.6e6 + OTHER_WATTS * during.hours() / 1000.0;
        let _ = writeln!(
            meter,
            "{day},{it:.1},{:.1}",
            it * (1.31 - 0.12 * season(during.start) + 0.02 * rng.f64())
        );
    }
    save(&folder.join("grid.csv"), &grid)?;
    save(&folder.join("meter.csv"), &meter)
}
