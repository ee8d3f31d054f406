//! A sized request: in words, as JSON, or as the top of a job script.

use anyhow::Result;

use crate::cli::terminal;
use crate::report::Numbers;
use crate::text::{counted, printable};
use crate::tools::plan::{Answer, Evidence, Request};

pub fn json(answer: &Answer) -> Result<()> {
    let mut all = serde_json::to_value(&answer.request)?;
    all["it_kwh"] = answer.footprint.map(|footprint| footprint.it_kwh).into();
    all["co2e_kg"] = answer.footprint.map(|footprint| footprint.co2e_kg).into();
    if let Some(evidence) = &answer.evidence {
        all["evidence"] = serde_json::to_value(evidence)?;
    }
    terminal::json(&all)?;
    for note in &answer.notes {
        terminal::note(note);
    }
    Ok(())
}

pub fn header(answer: &Answer) -> Result<()> {
    let comment = cost(answer).map(|cost| format!("# {cost}"));
    say!(
        "{}{}",
        answer.request.header()?,
        comment.unwrap_or_default()
    )?;
    for note in &answer.notes {
        say!("# {note}")?;
    }
    Ok(())
}

pub fn text(answer: &Answer) -> Result<()> {
    say!("{}", printable(&headline(answer)))?;
    if let Some(evidence) = &answer.evidence {
        print_evidence(evidence, &answer.request)?;
    }
    for note in &answer.notes {
        say!("Note: {note}")?;
    }
    Ok(())
}

fn cost(answer: &Answer) -> Option<String> {
    let numbers = Numbers::default();
    let footprint = answer.footprint?;
    Some(format!(
        "about {} and {} at full use",
        numbers.energy(footprint.it_kwh),
        numbers.mass(footprint.co2e_kg)
    ))
}

fn headline(answer: &Answer) -> String {
    let request = &answer.request;
    let mut parts = vec![
        counted(request.ncores as usize, "core"),
        counted(request.nodes as usize, "node"),
        format!("{} min", Numbers::default().exact(request.runtime_min)),
    ];
    if let Some(mib) = request.memory_mib {
        parts.push(format!("{mib} MiB a node"));
    }
    if request.gpus > 0 {
        parts.push(counted(request.gpus as usize, "GPU"));
    }
    if let Some(name) = &request.reservation {
        parts.push(format!("reservation {name}"));
    }
    if let Some(cost) = cost(answer) {
        parts.push(cost);
    }
    let parts = parts.join(", ");
    match &request.system {
        Some(system) => format!("{} on {system}: {parts}", request.job),
        None => format!("{}: {parts}", request.job),
    }
}

fn print_evidence(evidence: &Evidence, request: &Request) -> Result<()> {
    say!(
        "\nFrom {}, of which {} timed out and {} ran out of memory:\n",
        counted(evidence.runs, "run"),
        evidence.timeouts,
        evidence.out_of_memory
    )?;
    terminal::table(&[
        terminal::cells([
            "",
            "Last asked for",
            "Most used",
            "Now ask for",
            "Would have saved",
        ]),
        vec![
            "Minutes".into(),
            rounded_up(evidence.requested_min),
            rounded_up(evidence.longest_min),
            rounded_up(Some(request.runtime_min)),
            saving(evidence.saved_limit_hours, "hours of limit"),
        ],
        vec![
            "MiB a node".into(),
            rounded_up(evidence.requested_memory_mib),
            rounded_up(evidence.peak_memory_mib),
            rounded_up(request.memory_mib.map(|mib| mib as f64)),
            saving(evidence.saved_gib_hours, "GiB-hours"),
        ],
        vec![
            "CPUs".into(),
            rounded_up(evidence.requested_cpus.map(|cpus| cpus as f64)),
            rounded_up(evidence.most_cpus_used),
            rounded_up(Some(request.ncores as f64)),
            saving(evidence.saved_cpu_hours, "CPU-hours"),
        ],
    ])
}

fn rounded_up(amount: Option<f64>) -> String {
    Numbers::default().count(amount.map(f64::ceil))
}

fn saving(saved: f64, unit: &str) -> String {
    let amount = Numbers::default().plain(saved.abs());
    if saved < 0.0 {
        format!("nothing; it takes {amount} {unit} more")
    } else {
        format!("{amount} {unit}")
    }
}
