//! `sledger job`: one job's card.

use anstyle::AnsiColor;
use anyhow::{Result, bail};

use super::lake::{Place, word_and_pipeline};
use super::terminal::{self, BOLD, DIM, colour, paint};
use crate::config::Site;
use crate::lake::Lake;
use crate::query::{self, FoundRun};
use crate::report::Numbers;
use crate::sources::slurm::values::{GIB, show_duration};
use crate::tables::*;
use crate::text::{Text, counted, printable};

const MOST_RUNS: usize = 5;
const MOST_HOSTS: usize = 8;
const SPARK_WIDTH: usize = 40;

/// Show one job: allocation, efficiency, metrics, findings and CO2e
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sledger job 4711 pipeline.toml")]
pub struct Args {
    /// The job's id as Slurm prints it, its raw number, or a run_id
    id: String,
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<String>,
    #[command(flatten)]
    place: Place,
    /// Only in this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let (id, file) = word_and_pipeline(&args.id, args.file.as_deref());
    let (lake, site) = args.place.open(file)?;
    let found = query::runs_with_id(&lake, id, args.cluster.as_deref())?;
    if found.is_empty() {
        bail!(
            "the lake has no job {id}\nhelp: it appears after the next `sledger run` that reads it"
        );
    }
    if found.len() > MOST_RUNS {
        terminal::note(&format!(
            "{} have this id; these are the last {MOST_RUNS}",
            counted(found.len(), "run")
        ));
    }
    for FoundRun { run_id, part } in &found[found.len().saturating_sub(MOST_RUNS)..] {
        let card = Card {
            lake: &lake,
            site: &site,
            run_id,
            numbers: Numbers::default(),
        };
        for job in card.rows(&JOBS, part)? {
            card.print(&job, part)?;
        }
    }
    Ok(())
}

struct Card<'a> {
    lake: &'a Lake,
    site: &'a Site,
    run_id: &'a Text,
    numbers: Numbers,
}

fn line(label: &str, text: &str) -> Result<()> {
    Ok(say!(
        "  {}{}",
        paint(DIM, format_args!("{label:<12}")),
        printable(text)
    )?)
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Card<'_> {
    fn rows<R: Row>(&self, table: &Table<R>, part: &crate::lake::Part) -> Result<Vec<R>> {
        query::rows_of_run(self.lake, table, part, self.run_id)
    }

    fn print(&self, job: &Job, month: &crate::lake::Part) -> Result<()> {
        let named = |label: &str, value: &Option<Text>| {
            value.as_ref().map(|value| format!("{label} {value}"))
        };
        let gib = |bytes: i64| format!("{} GiB", self.numbers.plain(bytes as f64 / GIB as f64));
        let title = format!(
            "Job {} on {}: {}",
            job.slurm_id,
            job.cluster,
            job.name.as_deref().unwrap_or("(no name)")
        );
        say!(
            "{}  {}",
            paint(BOLD, printable(&title)),
            printable(job.state())
        )?;
        line(
            "Owner",
            &joined([
                named("user", &job.user_name),
                named("account", &job.account),
                named("partition", &job.partition),
            ]),
        )?;
        let start = job.start_time.map(|time| {
            format!(
                "started {}",
                time.civil(&self.site.zone).strftime("%Y-%m-%d %H:%M")
            )
        });
        let limit = job
            .time_limit_s
            .map(|limit| format!(" of {}", show_duration(limit)))
            .unwrap_or_default();
        line(
            "Time",
            &joined([
                start,
                self.wait(job),
                job.elapsed_s
                    .map(|elapsed| format!("ran {}{limit}", show_duration(elapsed))),
            ]),
        )?;
        if let Some(outcome) = outcome(job) {
            line("Outcome", &outcome)?;
        }
        let count = |count: Option<i64>, noun| {
            count
                .filter(|&count| count > 0)
                .map(|count| counted(count as usize, noun))
        };
        line(
            "Allocation",
            &joined([
                count(job.nodes, "node"),
                count(job.cpus, "CPU"),
                count(job.gpus, "GPU").map(|gpus| match &job.gpu_type {
                    Some(kind) => format!("{gpus} ({kind})"),
                    None => gpus,
                }),
                job.memory_bytes.map(gib),
                named("on", &job.node_list),
            ]),
        )?;
        // The archive's tables are kept by the day of the start that names the run.
        let start = job
            .run_id
            .rsplit('/')
            .next()
            .and_then(|start| start.parse().ok())
            .unwrap_or(0);
        let day = crate::lake::Part::new(&job.cluster, crate::time::Time(start).utc_day());
        let hosts = self.rows(&SOURCE_ALLOCATIONS, &day)?;
        for (host, map) in hosts
            .iter()
            .filter_map(|host| Some((&host.host, host.core_map.as_ref()?)))
            .take(MOST_HOSTS)
        {
            line("", &format!("{host} [{map}]"))?;
        }
        let percent = |label: &str, share: Option<f64>| {
            share.map(|share| format!("{label} {}", self.numbers.percent(share)))
        };
        let memory = percent("memory", job.memory_efficiency)
            .zip(job.peak_memory_bytes)
            .map(|(share, peak)| format!("{share} (peak {})", gib(peak)));
        let is_peak = job.gpu_use_source() == Some(GpuUseSource::Gpuutil);
        let gpu_label = if is_peak { "GPU at its peak" } else { "GPU" };
        let efficiency = joined([
            percent("CPU", job.cpu_efficiency.or(job.cpu_utilisation)),
            memory,
            percent(gpu_label, job.gpu_utilisation),
        ]);
        line(
            "Efficiency",
            if efficiency.is_empty() {
                "n/a"
            } else {
                &efficiency
            },
        )?;
        for carbon in self.rows(&JOB_CARBON, month)? {
            line(
                "Energy",
                &format!(
                    "{} IT, {} with PUE ({})",
                    self.numbers.energy(carbon.it_kwh),
                    self.numbers.energy(carbon.facility_kwh),
                    joined([Some(carbon.basis.into()), carbon.source.map(Into::into)])
                ),
            )?;
            line(
                "Emissions",
                &joined([
                    Some(self.numbers.mass(carbon.co2e_kg)),
                    named("with defaults for", &carbon.defaults),
                ]),
            )?;
            carbon.notes.map(|notes| line("Note", &notes)).transpose()?;
        }
        self.metrics(&day)?;
        self.findings(month)
    }

    fn wait(&self, job: &Job) -> Option<String> {
        let show = |seconds: i64| self.numbers.duration(seconds as f64);
        let wait = job.wait_s?;
        Some(match job.queued_s.filter(|&queued| queued < wait) {
            Some(queued) => format!(
                "after a wait of {} ({} since it could start)",
                show(wait),
                show(queued)
            ),
            None => format!("after a wait of {}", show(wait)),
        })
    }

    fn metrics(&self, day: &crate::lake::Part) -> Result<()> {
        let samples = self.rows(&SAMPLES, day)?;
        let row = |metric: JobMetric| {
            let series: Vec<&[f64]> = samples
                .iter()
                .filter(|sample| sample.metric == metric.metric && sample.scope == "node")
                .map(|sample| &sample.values[..])
                .collect();
            let unit = format!(
                "{}{}",
                metric.unit.unwrap_or_default(),
                if metric.whole_node {
                    " (whole node)"
                } else {
                    ""
                }
            );
            vec![
                format!("  {}", metric.metric),
                sparkline(&series),
                self.numbers.plain(metric.min),
                self.numbers.plain(metric.avg),
                self.numbers.plain(metric.max),
                unit,
            ]
        };
        let rows: Vec<_> = self.rows(&JOB_METRICS, day)?.into_iter().map(row).collect();
        if !rows.is_empty() {
            say!("")?;
            terminal::table(
                &[
                    vec![
                        [
                            "  Metric",
                            "Mean of the nodes over time",
                            "Min",
                            "Mean",
                            "Max",
                            "Unit",
                        ]
                        .map(String::from)
                        .into(),
                    ],
                    rows,
                ]
                .concat(),
            )?;
        }
        Ok(())
    }

    fn findings(&self, month: &crate::lake::Part) -> Result<()> {
        let findings = self.rows(&FINDINGS, month)?;
        say!("")?;
        for finding in &findings {
            let said = finding
                .error
                .as_ref()
                .map(|error| format!("the rule failed: {error}"))
                .or(finding
                    .matched
                    .then(|| finding.message.as_deref().unwrap_or_default().into()));
            said.map(|said| {
                say!(
                    "  {} {}",
                    paint(
                        colour(AnsiColor::Yellow).bold(),
                        format_args!("{}:", printable(&finding.tag))
                    ),
                    printable(&said)
                )
            })
            .transpose()?;
        }
        let count =
            |holds: fn(&Finding) -> bool| findings.iter().filter(|finding| holds(finding)).count();
        line(
            "Rules",
            &format!(
                "{} matched, of {} evaluated; {} did not apply",
                count(|finding| finding.matched),
                count(|finding| finding.evaluated),
                count(|finding| !finding.evaluated)
            ),
        )?;
        Ok(say!("")?)
    }
}

/// From zero to the highest value, so that a flat line is not blown up into noise.
fn sparkline(series: &[&[f64]]) -> String {
    let length = series.iter().map(|values| values.len()).max().unwrap_or(0);
    let width = SPARK_WIDTH.min(length);
    let mean = |cell: usize| {
        let values = series
            .iter()
            .flat_map(|values| {
                values
                    .iter()
                    .take((cell + 1) * length / width)
                    .skip(cell * length / width)
            })
            .filter(|value| !value.is_nan());
        let (sum, count) =
            values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        sum / count
    };
    let means: Vec<f64> = (0..width).map(mean).collect();
    let top = means.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    means
        .iter()
        .map(|mean| {
            if mean.is_nan() {
                ' '
            } else {
                ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']
                    [((mean / top * 7.0).round() as usize).min(7)]
            }
        })
        .collect()
}

/// `None` for a run that ended well, or has not ended.
fn outcome(job: &Job) -> Option<String> {
    let unless_zero = |label: &str, number: Option<i64>| {
        number
            .filter(|&number| number != 0)
            .map(|number| format!("{label} {number}"))
    };
    let parts = [
        unless_zero("exit code", job.exit_code),
        unless_zero("signal", job.exit_signal),
        unless_zero(
            "a step's exit code",
            job.derived_exit_code
                .filter(|_| job.derived_exit_code != job.exit_code),
        ),
        job.failed_node
            .as_ref()
            .map(|node| format!("{node} failed")),
        job.runaway
            .then(|| "a likely runaway, booked up to its time limit".to_owned()),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    Some(parts.join(", ")).filter(|text| !text.is_empty())
}
