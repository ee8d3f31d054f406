//! `sledger plan`

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lake::{Place, is_pipeline};
use super::terminal;
use crate::config::{Overrides, Site};
use crate::error::usage;
use crate::report::Numbers;
use crate::stages::account::{self, Hardware};
use crate::tables::{JOBS, Job, NODES, PARTITIONS};
use crate::text::{counted, printable};
use crate::tools::plan::{self, Evidence, Question, Recipes, Request, Systems};

/// Size a Slurm request from a recipe, or from a job's earlier runs
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger plan arc --recipes desi --systems batch_config.yaml --system perlmutter-cpu --set ncameras=30\n  sledger plan --from-history relax --pipeline pipeline.toml --sbatch"
)]
pub struct Args {
    /// The job type, as the recipes name it
    #[arg(required_unless_present = "from_history")]
    job: Option<String>,
    /// A pipeline file, for its lake's partitions and runs and for its carbon factors
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    /// A recipe file, or `desi`
    #[arg(
        long,
        value_name = "NAME_OR_FILE",
        required_unless_present = "from_history"
    )]
    recipes: Option<String>,
    /// Systems in desispec's YAML form [default: the lake's partitions]
    #[arg(long, value_name = "FILE")]
    systems: Option<PathBuf>,
    /// The system or partition [default: as the recipes choose]
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// An input of the recipes
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// This run time in place of the recipe's
    #[arg(long, value_name = "MIN", value_parser = at_least_zero)]
    runtime: Option<f64>,
    /// Choose a default system without GPUs
    #[arg(long)]
    no_gpu: bool,
    /// A reservation, or one for CPU systems and one for GPU systems; either can be `none`
    #[arg(long, value_name = "CPU,GPU")]
    reservation: Option<String>,
    /// Size from the earlier runs of this job name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["recipes", "systems", "set", "runtime", "reservation"])]
    from_history: Option<String>,
    /// With --from-history: only this user's runs
    #[arg(long, value_name = "U", requires = "from_history")]
    user: Option<String>,
    /// With --from-history: the room above what was used [default: enough to be safe, at least 100]
    #[arg(long, value_name = "PERCENT", value_parser = at_least_zero)]
    margin: Option<f64>,
    #[command(flatten)]
    place: Place,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print a job script's #SBATCH header
    #[arg(long, visible_alias = "header", conflicts_with = "json")]
    sbatch: bool,
}

fn at_least_zero(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number| (0.0..1e9).contains(number))
        .ok_or_else(|| "expected a number of at least 0".into())
}

pub fn run(args: &Args) -> Result<()> {
    let Some(name) = &args.from_history else {
        return from_recipe(args, args.file.as_deref());
    };
    // Without a job type, the pipeline file is the first word.
    let first_word = args
        .job
        .as_deref()
        .map(Path::new)
        .filter(|path| is_pipeline(path));
    from_history(args, name, args.file.as_deref().or(first_word))
}

fn from_history(args: &Args, name: &str, file: Option<&Path>) -> Result<()> {
    let (lake, site) = args.place.open(file)?;
    let is_meant = |job: Job<&str>| {
        let is_in = |system: &str| {
            job.partition
                .is_some_and(|name| name.eq_ignore_ascii_case(system))
        };
        job.name == Some(name)
            && args
                .user
                .as_deref()
                .is_none_or(|user| job.user_name == Some(user))
            && args.system.as_deref().is_none_or(is_in)
    };
    let mut runs = Vec::new();
    for file in lake.files(JOBS.name) {
        runs.extend(
            lake.columns(&JOBS, file, plan::COLUMNS)?
                .filter(is_meant)?
                .owned_rows(),
        );
    }
    let mut plan = plan::from_history(name, runs, args.margin.map(|percent| percent / 100.0))?;
    let systems = Systems::of_partitions(&lake.read_all(&NODES)?, &lake.read_all(&PARTITIONS)?);
    if let Ok(system) = systems.get(plan.request.system.as_deref()) {
        plan.fit_into(system);
    }
    let evidence = &plan.evidence;
    let footprint = footprint(
        &plan.request,
        &site,
        &evidence.cluster,
        evidence.partition.as_deref(),
        None,
    )?;
    show(args, &plan.request, footprint, Some(evidence))?;
    for note in &plan.notes {
        if args.json {
            terminal::note(note);
        } else {
            say!("{} {note}", if args.sbatch { "#" } else { "Note:" })?;
        }
    }
    Ok(())
}

fn from_recipe(args: &Args, file: Option<&Path>) -> Result<()> {
    let recipes = Recipes::load(args.recipes.as_deref().unwrap_or_default())?;
    let (systems, site) = match &args.systems {
        Some(path) => (
            Systems::read(path)?,
            Site::load(
                file.or(args.place.pipeline.as_deref()),
                &Overrides::default(),
            )?,
        ),
        None => {
            let (lake, site) = args
                .place
                .open(file)
                .map_err(|error| usage(format!("{error:#}, or give `--systems FILE`")))?;
            (
                Systems::of_partitions(&lake.read_all(&NODES)?, &lake.read_all(&PARTITIONS)?),
                site,
            )
        }
    };
    let question = Question {
        job: args.job.as_deref().unwrap_or_default(),
        settings: &args.set,
        runtime_min: args.runtime,
        no_gpu: args.no_gpu,
    };
    let name = if args.system.is_some() || args.systems.is_none() {
        args.system.clone()
    } else {
        recipes.default_system(&question)?
    };
    let system = systems.get(name.as_deref())?;
    let reservation = args
        .reservation
        .as_deref()
        .map(|given| plan::reservation(given, system))
        .transpose()?
        .flatten();
    let request = Request {
        reservation,
        ..recipes.size(&question, system)?
    };
    let own = system.watts_per_cpu.map(|watts| Hardware {
        watts_per_cpu: Some(watts),
        watts_per_gpu: system.watts_per_gpu,
        memory_gb_per_cpu: system
            .memory
            .map(|gb| gb / f64::from(system.cores_per_node)),
        ..Hardware::default()
    });
    let cluster = system
        .cluster
        .as_deref()
        .or(site
            .settings
            .cluster
            .first()
            .and_then(|cluster| cluster.name.as_deref()))
        .unwrap_or_default();
    show(
        args,
        &request,
        footprint(
            &request,
            &site,
            cluster,
            system.partition.as_deref().or(Some(&system.name)),
            own,
        )?,
        None,
    )
}

/// IT energy and emissions if the request ran to its limit at full use, where its hardware is known.
fn footprint(
    request: &Request,
    site: &Site,
    cluster: &str,
    partition: Option<&str>,
    own: Option<Hardware>,
) -> Result<Option<(f64, f64)>> {
    let factors = site.factors()?;
    let serves = |hardware: &&Hardware| {
        hardware.watts_per_cpu.is_some()
            && (hardware.partitions.is_empty()
                || hardware
                    .partitions
                    .iter()
                    .any(|name| Some(name.as_str()) == partition))
    };
    let Some(hardware) = own.or_else(|| factors.of(cluster).hardware.iter().find(serves).cloned())
    else {
        return Ok(None);
    };
    let memory = request
        .memory_mib
        .map(|mib| (mib * request.nodes) as f64 / 1024.0);
    let kwh = account::request_kwh(
        &hardware,
        request.runtime_min / 60.0,
        request.ncores as f64,
        request.gpus as f64,
        memory,
    );
    Ok(Some((kwh, kwh * factors.latest_kg_per_kwh(cluster))))
}

fn show(
    args: &Args,
    request: &Request,
    footprint: Option<(f64, f64)>,
    evidence: Option<&Evidence>,
) -> Result<()> {
    if args.json {
        let mut all = serde_json::to_value(request)?;
        (all["it_kwh"], all["co2e_kg"]) = (
            footprint.map(|(kwh, _)| kwh).into(),
            footprint.map(|(_, kg)| kg).into(),
        );
        evidence
            .map(serde_json::to_value)
            .transpose()?
            .into_iter()
            .for_each(|evidence| all["evidence"] = evidence);
        return terminal::json(&all);
    }
    let numbers = Numbers::default();
    let cost = footprint.map(|(kwh, kg)| {
        format!(
            "about {} and {} at full use",
            numbers.energy(kwh),
            numbers.mass(kg)
        )
    });
    if args.sbatch {
        return Ok(say!(
            "{}{}",
            request.header()?,
            cost.map(|cost| format!("# {cost}")).unwrap_or_default()
        )?);
    }
    let optional = [
        request.memory_mib.map(|mib| format!("{mib} MiB a node")),
        (request.gpus > 0).then(|| counted(request.gpus as usize, "GPU")),
        request
            .reservation
            .as_ref()
            .map(|name| format!("reservation {name}")),
        cost,
    ];
    let sizes = [
        counted(request.ncores as usize, "core"),
        counted(request.nodes as usize, "node"),
        format!("{} min", numbers.exact(request.runtime_min)),
    ];
    let place = request
        .system
        .as_ref()
        .map(|system| format!(" on {system}"))
        .unwrap_or_default();
    say!(
        "{}",
        printable(&format!(
            "{}{place}: {}",
            request.job,
            sizes
                .into_iter()
                .chain(optional.into_iter().flatten())
                .collect::<Vec<_>>()
                .join(", ")
        ))
    )?;
    let Some(evidence) = evidence else {
        return Ok(());
    };
    let Evidence {
        runs,
        timeouts,
        out_of_memory,
        ..
    } = *evidence;
    say!(
        "\nFrom {}, of which {timeouts} timed out and {out_of_memory} ran out of memory:\n",
        counted(runs, "run")
    )?;
    let row = |name: &str, values: [Option<f64>; 3], saved: f64, unit: &str| {
        let change = format!(
            "{} {unit}{}",
            numbers.plain(saved.abs()),
            if saved < 0.0 { " more" } else { "" }
        );
        [name.to_owned()]
            .into_iter()
            .chain(values.map(|value| numbers.count(value.map(f64::ceil))))
            .chain([change])
            .collect()
    };
    terminal::table(&[
        [
            "",
            "Last asked for",
            "Most used",
            "Now ask for",
            "Would have saved",
        ]
        .map(String::from)
        .into(),
        row(
            "Minutes",
            [
                evidence.requested_min,
                evidence.longest_min,
                Some(request.runtime_min),
            ],
            evidence.saved_limit_hours,
            "hours of limit",
        ),
        row(
            "MiB a node",
            [
                evidence.requested_memory_mib,
                evidence.peak_memory_mib,
                request.memory_mib.map(|mib| mib as f64),
            ],
            evidence.saved_gib_hours,
            "GiB-hours",
        ),
        row(
            "CPUs",
            [
                evidence.requested_cpus.map(|cpus| cpus as f64),
                evidence.most_cpus_used,
                Some(request.ncores as f64),
            ],
            evidence.saved_cpu_hours,
            "CPU-hours",
        ),
    ])
}
