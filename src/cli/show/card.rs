//! One run's card.

use anstyle::AnsiColor;
use anyhow::Result;
use indexmap::IndexSet;

use super::lines::{joined, line, painted_line};
use super::styles::{efficiency_style, state_style};
use super::{ending, series};
use crate::cli::terminal::{BOLD, colour, paint};
use crate::query::{self, Run};
use crate::report::Numbers;
use crate::sources::slurm::values::{GIB, show_duration};
use crate::tables::{Finding, GpuUseSource, Job, JobCarbon, SOURCE_ALLOCATIONS};
use crate::text::{Text, counted, printable};
use crate::tools::runs::{Cause, Efficiency, Records};

const MOST_HOSTS: usize = 8;
const MOST_REASONS: usize = 3;

pub fn print(run: &Run, records: &Records) -> Result<()> {
    let job = &run.job;
    let numbers = Numbers::of(&records.site);
    let title = format!(
        "Job {} on {}: {}",
        job.slurm_id,
        job.cluster,
        job.name.as_deref().unwrap_or("(no name)")
    );
    say!(
        "{}  {}",
        paint(BOLD, printable(&title)),
        paint(state_style(job.state()), printable(job.state()))
    )?;
    line("Owner", &owner(job))?;
    line("Time", &times(job, records, &numbers))?;
    print_ending(job, records)?;

    line("Allocation", &allocation(job, &numbers))?;
    for host in query::archived_rows(&records.lake, &SOURCE_ALLOCATIONS, job)?
        .iter()
        .take(MOST_HOSTS)
    {
        if let Some(map) = &host.core_map {
            line("", &format!("{} [{map}]", host.host))?;
        }
    }
    painted_line("Efficiency", &efficiencies(job, &numbers))?;
    if let Some(carbon) = &run.carbon {
        print_energy(carbon, &numbers)?;
    }
    series::print(&records.lake, job, &numbers)?;
    print_findings(&run.findings)
}

fn print_ending(job: &Job, records: &Records) -> Result<()> {
    if let Some(outcome) = ending::outcome(job) {
        line("Outcome", &outcome)?;
    }
    if let Some(finding) = records.sick_node(job)? {
        let text = format!(
            "{} was sick, through no fault of this job. {}",
            finding.node, finding.message
        );
        line("Sick node", &text)?;
    } else if let Some(cause) = Cause::of_state(job) {
        line("Why", ending::cause(cause))?;
    }
    Ok(())
}

fn named(label: &str, value: &Option<Text>) -> Option<String> {
    value.as_ref().map(|value| format!("{label} {value}"))
}

pub fn gib(bytes: i64, numbers: &Numbers) -> String {
    format!("{} GiB", numbers.plain(bytes as f64 / GIB as f64))
}

pub fn owner(job: &Job) -> String {
    joined([
        named("user", &job.user_name),
        named("account", &job.account),
        named("partition", &job.partition),
    ])
}

fn times(job: &Job, records: &Records, numbers: &Numbers) -> String {
    let start = job.start_time.map(|time| {
        time.civil(&records.site.zone)
            .strftime("started %Y-%m-%d %H:%M")
            .to_string()
    });
    let wait = job.wait_s.map(|wait| {
        let since_eligible = job.queued_s.filter(|&queued| queued < wait);
        let note = since_eligible.map(|queued| {
            format!(
                " ({} since it could start)",
                numbers.duration(queued as f64)
            )
        });
        format!(
            "after a wait of {}{}",
            numbers.duration(wait as f64),
            note.unwrap_or_default()
        )
    });
    let limit = job
        .time_limit_s
        .map(|limit| format!(" of {}", show_duration(limit)))
        .unwrap_or_default();
    let elapsed = job
        .elapsed_s
        .map(|elapsed| format!("ran {}{limit}", show_duration(elapsed)));
    joined([start, wait, elapsed])
}

pub fn allocation(job: &Job, numbers: &Numbers) -> String {
    let count = |count: Option<i64>, noun| {
        count
            .filter(|&count| count > 0)
            .map(|count| counted(count as usize, noun))
    };
    let gpus = count(job.gpus, "GPU").map(|gpus| match &job.gpu_type {
        Some(kind) => format!("{gpus} ({kind})"),
        None => gpus,
    });
    let memory = job.memory_bytes.map(|bytes| gib(bytes, numbers));
    joined([
        count(job.nodes, "node"),
        count(job.cpus, "CPU"),
        gpus,
        memory,
        named("on", &job.node_list),
    ])
}

fn efficiencies(job: &Job, numbers: &Numbers) -> String {
    let percent = |efficiency: Efficiency| {
        efficiency
            .of(job)
            .map(|share| paint(efficiency_style(efficiency, share), numbers.percent(share)))
    };
    let peak = job.peak_memory_bytes.map(|bytes| gib(bytes, numbers));
    let is_peak = job.gpu_use_source() == Some(GpuUseSource::Gpuutil);
    let parts = joined([
        percent(Efficiency::Cpu).map(|share| format!("CPU {share}")),
        percent(Efficiency::Memory)
            .zip(peak)
            .map(|(share, peak)| format!("memory {share} (peak {peak})")),
        percent(Efficiency::Gpu)
            .map(|share| format!("GPU {}{share}", if is_peak { "at its peak " } else { "" })),
        percent(Efficiency::Time).map(|share| format!("time {share}")),
    ]);
    if parts.is_empty() {
        "n/a".into()
    } else {
        parts
    }
}

fn print_energy(carbon: &JobCarbon, numbers: &Numbers) -> Result<()> {
    let basis = joined([
        Some(carbon.basis.to_string()),
        carbon.source.as_ref().map(Text::to_string),
    ]);
    line(
        "Energy",
        &format!(
            "{} IT, {} with PUE ({basis})",
            numbers.energy(carbon.it_kwh),
            numbers.energy(carbon.facility_kwh)
        ),
    )?;
    line(
        "Emissions",
        &joined([
            Some(numbers.mass(carbon.co2e_kg)),
            named("with defaults for", &carbon.defaults),
        ]),
    )?;
    if let Some(notes) = &carbon.notes {
        line("Note", notes)?;
    }
    Ok(())
}

pub fn print_advice(tag: &str, text: &str) -> Result<()> {
    let label = paint(
        colour(AnsiColor::Yellow).bold(),
        format_args!("{}:", printable(tag)),
    );
    Ok(say!("  {label} {}", printable(text))?)
}

fn print_findings(findings: &[Finding]) -> Result<()> {
    say!("")?;
    for finding in findings {
        match &finding.error {
            Some(error) => print_advice(&finding.tag, &format!("the rule failed: {error}"))?,
            None if finding.matched => {
                print_advice(&finding.tag, finding.message.as_deref().unwrap_or_default())?
            }
            None => {}
        }
    }
    let matched = findings.iter().filter(|finding| finding.matched).count();
    let evaluated = findings.iter().filter(|finding| finding.evaluated).count();
    line(
        "Rules",
        &format!(
            "{matched} matched, of {evaluated} evaluated; {} did not apply",
            findings.len() - evaluated
        ),
    )?;
    if matched == 0 {
        let reasons: IndexSet<&Text> = findings.iter().flat_map(|row| &row.reason).collect();
        for reason in reasons.into_iter().take(MOST_REASONS) {
            line("", &format!("skipped: {reason}"))?;
        }
    }

    Ok(say!("")?)
}
