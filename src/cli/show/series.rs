//! An archived run's metrics, each with a sparkline.

use anyhow::Result;

use crate::cli::terminal;
use crate::lake::Lake;
use crate::query;
use crate::report::Numbers;
use crate::tables::{JOB_METRICS, Job, SAMPLES};

const WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn print(lake: &Lake, job: &Job, numbers: &Numbers) -> Result<()> {
    let metrics = query::archived_rows(lake, &JOB_METRICS, job)?;
    if metrics.is_empty() {
        return Ok(());
    }
    let samples = query::archived_rows(lake, &SAMPLES, job)?;
    let mut rows = vec![terminal::cells([
        "  Metric",
        "Mean of the nodes over time",
        "Min",
        "Mean",
        "Max",
        "Unit",
    ])];
    for metric in metrics {
        let of_nodes = samples
            .iter()
            .filter(|sample| sample.metric == metric.metric && sample.scope == "node");
        let series: Vec<&[f64]> = of_nodes.map(|sample| &sample.values[..]).collect();
        let note = if metric.whole_node {
            " (whole node)"
        } else {
            ""
        };
        rows.push(vec![
            format!("  {}", metric.metric),
            sparkline(&series),
            numbers.plain(metric.min),
            numbers.plain(metric.avg),
            numbers.plain(metric.max),
            format!("{}{note}", metric.unit.unwrap_or_default()),
        ]);
    }
    say!("")?;
    terminal::table(&rows)
}

/// From zero to the highest value, so that a flat line is not blown up into noise.
fn sparkline(series: &[&[f64]]) -> String {
    let length = series.iter().map(|values| values.len()).max().unwrap_or(0);
    let width = WIDTH.min(length);
    let means: Vec<Option<f64>> = (0..width)
        .map(|cell| mean(series, cell * length / width, (cell + 1) * length / width))
        .collect();
    let top = means
        .iter()
        .flatten()
        .copied()
        .fold(f64::MIN_POSITIVE, f64::max);
    let bar = |mean: f64| BARS[((mean / top * 7.0).round() as usize).min(7)];
    means
        .into_iter()
        .map(|mean| mean.map_or(' ', bar))
        .collect()
}

fn mean(series: &[&[f64]], first: usize, end: usize) -> Option<f64> {
    let values = series
        .iter()
        .flat_map(|values| values.iter().take(end).skip(first));
    let measured: Vec<f64> = values.copied().filter(|value| !value.is_nan()).collect();
    (!measured.is_empty()).then(|| measured.iter().sum::<f64>() / measured.len() as f64)
}
