//! The table of node_usage.awk.

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::cli::terminal::{colour, paint};
use crate::stages::summarise::LoadLimits;
use crate::tables::NodeSnapshot;
use crate::text::printable;

const LEGEND: [(&str, &str); 6] = [
    ("legend", ""),
    ("G/T:", " GPUs in use / total GPUs"),
    ("GJ+CJ=T:", " GPU Jobs + CPU Jobs running = total jobs"),
    ("CPU:", " CPU Load"),
    ("/TJ:", " CPU Load / Total jobs running"),
    ("/GU:", " CPU Load / GPU in use"),
];

/// Of the two columns that grow with what they hold.
#[derive(Clone, Copy)]
struct Widths {
    name: usize,
    gpus: usize,
}

pub fn print(nodes: &[NodeSnapshot], limits: LoadLimits) -> Result<()> {
    let name_width = |node: &NodeSnapshot| node.node.chars().count();
    let gpus_width = |node: &NodeSnapshot| count(node.gpus_used).len() + count(node.gpus).len() + 1;
    let widths = Widths {
        name: nodes.iter().map(name_width).fold(11, usize::max),
        gpus: nodes.iter().map(gpus_width).fold(3, usize::max),
    };
    let (working, out_of_service): (Vec<_>, Vec<_>) = nodes
        .iter()
        .partition(|node| node.in_service && !node.powered_off);
    print_working(&working, limits, widths)?;
    print_out_of_service(&out_of_service, widths.name)
}

fn print_working(nodes: &[&NodeSnapshot], limits: LoadLimits, widths: Widths) -> Result<()> {
    let Widths { name: width, gpus } = widths;
    let rule = format!(
        "| {} | {} + ------------ + --- + --- + --- + ---------- |",
        "-".repeat(width),
        "-".repeat(gpus)
    );
    say!("{rule}")?;
    say!(
        "| {:>width$} | {:>gpus$} |  GJ + CJ = T | CPU | /TJ | /GU | {:>10} |",
        "Node",
        "G/T",
        "state"
    )?;
    say!("{rule}")?;
    for node in nodes {
        say!("| {} |", cells(node, limits, widths).join(" | "))?;
    }
    say!("{rule}")?;
    for (name, meaning) in LEGEND {
        say!("| {name:>width$}{meaning:<0$} |", 49 + gpus)?;
    }
    Ok(say!("{rule}")?)
}

fn cells(node: &NodeSnapshot, limits: LoadLimits, widths: Widths) -> [String; 7] {
    let state = printable(node.state.as_deref().unwrap_or("unknown"));
    let state_style = match &*state {
        "draining" | "failing" => colour(AnsiColor::Yellow),
        "idle" => colour(AnsiColor::Green),
        _ => Style::new(),
    };
    let passed = limits.passed(node);
    let is_overloaded = passed.load || passed.load_per_job || passed.load_per_gpu;
    let name_style = if is_overloaded {
        colour(AnsiColor::Red)
    } else {
        state_style
    };
    [
        paint(
            name_style,
            format_args!("{:>1$}", printable(&node.node), widths.name),
        ),
        gpus(node, widths.gpus),
        jobs(node),
        load(node.cpu_load, passed.load),
        load(node.load_per_job, passed.load_per_job),
        load(node.load_per_gpu, passed.load_per_gpu),
        paint(state_style, format_args!("{state:>10}")),
    ]
}

fn count(count: Option<i64>) -> String {
    count.map_or("?".into(), |count| count.to_string())
}

/// In colour where it is above zero.
fn busy(amount: Option<i64>, tint: AnsiColor, width: usize) -> String {
    let style = if amount > Some(0) {
        colour(tint)
    } else {
        Style::new()
    };
    paint(style, format_args!("{:>width$}", count(amount)))
}

fn gpus(node: &NodeSnapshot, width: usize) -> String {
    let all = count(node.gpus);
    let used = busy(node.gpus_used, AnsiColor::Magenta, width - 1 - all.len());
    format!("{used}/{all}")
}

fn jobs(node: &NodeSnapshot) -> String {
    let with_gpu = busy(node.gpu_jobs, AnsiColor::Magenta, 2);
    let without = busy(node.cpu_jobs, AnsiColor::Blue, 2);
    let all = count(node.gpu_jobs.zip(node.cpu_jobs).map(|(gpu, cpu)| gpu + cpu));
    format!("{with_gpu} + {without} = {all:>2}")
}

fn load(load: Option<f64>, is_too_high: bool) -> String {
    let style = if is_too_high {
        colour(AnsiColor::Red)
    } else {
        Style::new()
    };
    let text = load.map_or("N/A".into(), |load| (load as i64).to_string());
    paint(style, format_args!("{text:>3}"))
}

fn print_out_of_service(nodes: &[&NodeSnapshot], width: usize) -> Result<()> {
    let rule = format!("| {} | ---------- |", "-".repeat(width));
    say!("{rule}")?;
    for node in nodes {
        let state = if node.in_service {
            "off"
        } else {
            node.state.as_deref().unwrap_or("unknown")
        };
        let state = paint(
            colour(AnsiColor::Yellow),
            format_args!("{:>10}", printable(state)),
        );
        let reason = match &node.reason {
            Some(reason) => format!(" {}", printable(reason)),
            None => String::new(),
        };
        say!("| {:>width$} | {state} |{reason}", printable(&node.node))?;
    }
    Ok(say!("{rule}")?)
}
