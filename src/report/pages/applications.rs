//! The leading applications of a period.

use anyhow::Result;

use super::page::Page;
use crate::lake::Lake;
use crate::query;
use crate::report::document::Block;
use crate::report::numbers::{Unit, share};
use crate::report::table::{Data, data};
use crate::tables::DailyUsage;
use crate::time::Period;

const LEADING: usize = 10;
const COLUMNS: [(&str, Unit); 7] = [
    ("Application", Unit::Text),
    ("Runs", Unit::Count),
    ("CPU-hours", Unit::Hours),
    ("GPU-hours", Unit::Hours),
    ("IT energy", Unit::Energy),
    ("CPUs used", Unit::Percent),
    ("GPUs used", Unit::Percent),
];
const ENERGY_COLUMN: usize = 4;

/// Nothing, if no job of the period shows its application.
pub fn blocks(lake: &Lake, period: Period, page: &mut Page) -> Result<Vec<Block>> {
    let mut work = query::work_by_application(lake, period)?;
    let all_kwh: f64 = work.iter().filter_map(|row| row.it_kwh).sum();
    work.retain(|row| row.application.is_some());
    if work.is_empty() {
        return Ok(Vec::new());
    }
    let known_kwh: f64 = work.iter().filter_map(|row| row.it_kwh).sum();
    let hint = format!(
        "An application was recognised for {} of the jobs' energy. The use of CPUs and GPUs is that of the runs that ended in this period and were measured.",
        page.numbers.percent(share(known_kwh, all_kwh))
    );
    let row = |row: &DailyUsage| {
        data![
            row.application.as_deref().unwrap_or_default(),
            row.runs as f64,
            row.cpu_hours,
            row.gpu_hours,
            row.it_kwh,
            share(row.used_cpu_hours, row.watched_cpu_hours),
            share(row.used_gpu_hours, row.watched_gpu_hours)
        ]
    };
    let table = Data::new("Leading applications", &COLUMNS, work.iter().map(row))
        .largest_first(ENERGY_COLUMN)
        .top(LEADING)
        .with_meter(ENERGY_COLUMN);
    Ok(vec![
        page.exported("by-application", &table),
        Block::hint(&hint),
    ])
}
