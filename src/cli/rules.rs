//! `sledger rules`: tools for rule authors.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::exit::Done;
use super::terminal::{self};
use super::{prompt, show};
use crate::config::{Overrides, Site};
use crate::error::usage;
use crate::expr;
use crate::stages::judge::{RuleSet, Session};
use crate::text::counted;
use crate::tools::archives::{Trial, explore};
use crate::tools::term_values::shown;

/// Check, try and debug rules
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sledger rules test --rules site.json --archive /var/lib/job-archive"
)]
pub struct Args {
    #[command(subcommand)]
    tool: Tool,
    /// Rule files or folders, in place of the built-in pack; `builtin` names that pack
    #[arg(long, value_name = "PATH", global = true)]
    rules: Vec<PathBuf>,
    /// Parameters for the rules
    #[arg(long, value_name = "FILE", global = true)]
    parameters: Option<PathBuf>,
    /// Take the rules and settings of this pipeline file
    #[arg(long, value_name = "FILE", global = true)]
    pipeline: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Tool {
    /// Find the mistakes that can be found without a job
    #[command(
        after_help = "Example:\n  sledger rules check --rules site.json --parameters parameters.json"
    )]
    Check {
        /// Rule files, like --rules
        files: Vec<PathBuf>,
    },
    /// Evaluate one expression on one job
    #[command(
        after_help = "Example:\n  sledger rules eval --job archive/alder/1/234/1700000000 'cpu_load.mean()'"
    )]
    Eval {
        /// The job's folder in an archive
        #[arg(long, value_name = "DIR")]
        job: PathBuf,
        /// The expression, or with --template the template
        #[arg(allow_hyphen_values = true)]
        expr: String,
        /// Render it as a message template
        #[arg(long)]
        template: bool,
        /// Print type, unit, shape and value as JSON
        #[arg(long)]
        json: bool,
    },
    /// Step through the rules on one job, with a prompt before each term
    #[command(
        after_help = "Example:\n  sledger rules debug --rules site.json --job archive/alder/1/234/1700000000"
    )]
    Debug {
        /// The job's folder in an archive
        #[arg(long, value_name = "DIR")]
        job: PathBuf,
        /// Write each term's value as CSV into this folder
        #[arg(long, value_name = "DIR", visible_alias = "debug-log-terms-dir")]
        dump: Option<PathBuf>,
    },
    /// Count the jobs of an archive that each rule evaluates and matches. Writes nothing
    #[command(
        after_help = "Example:\n  sledger rules test --rules site.json --archive /var/lib/job-archive"
    )]
    Test {
        /// A ClusterCockpit job archive
        #[arg(long, value_name = "DIR")]
        archive: PathBuf,
        /// Print the counts and examples as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(mut args: Args) -> Result<Done> {
    if let Tool::Check { files } = &mut args.tool {
        args.rules.append(files);
    }
    let overrides = Overrides {
        rules: args.rules,
        parameters: args.parameters,
        ..Overrides::default()
    };
    let site = Site::load(args.pipeline.as_deref(), &overrides)?;
    let rules = RuleSet::load(
        &site.settings.rules.files,
        site.settings.rules.parameters.as_deref(),
    )?;
    if matches!(args.tool, Tool::Check { .. }) && !rules.diagnostics.mistakes.is_empty() {
        return Err(usage(rules.diagnostics.mistakes.join("\n\n")));
    }
    terminal::warn_of_each(rules.all_warnings());
    match args.tool {
        Tool::Check { .. } => say!("No mistake in {}.", counted(rules.rules.len(), "rule"))?,
        Tool::Eval {
            job,
            expr,
            template,
            json,
        } => explore(&job, &rules, &site, |session, _| {
            let show = if template { render } else { eval };
            show(session, &expr, Format::of_flag(json))
        })?,
        Tool::Debug { job, dump } => explore(&job, &rules, &site, |session, id| {
            prompt::run(session, &rules, dump.as_deref(), id)
        })?,
        Tool::Test { archive, json } => {
            return test(&archive, &rules, &site, Format::of_flag(json));
        }
    }
    Ok(Done::Whole)
}

fn eval(session: &Session, source: &str, format: Format) -> Result<()> {
    let value = session.eval(source)?;
    match format {
        Format::Json => terminal::json(&expr::describe(&value)),
        Format::Text => terminal::lines(&shown(&value)),
    }
}

fn render(session: &Session, template: &str, format: Format) -> Result<()> {
    let text = session.render(template)?;
    match format {
        Format::Json => terminal::json(&serde_json::json!({ "text": text })),
        Format::Text => terminal::lines(&text),
    }
}

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
}

impl Format {
    fn of_flag(json: bool) -> Self {
        if json { Self::Json } else { Self::Text }
    }
}

fn test(root: &Path, rules: &RuleSet, site: &Site, format: Format) -> Result<Done> {
    crate::pipeline::start_threads(None)?;
    let Trial {
        jobs,
        tallies,
        rejects,
        warnings,
    } = Trial::run(root, rules, site)?;
    for (_, line) in warnings.lines() {
        terminal::warn(&line);
    }
    terminal::list_rejects(&rejects, "`sledger run` lists all");
    if jobs == 0 {
        bail!("{} holds no job that can be read", root.display());
    }
    match format {
        Format::Json => terminal::json(&serde_json::json!({ "jobs": jobs, "rules": tallies }))?,
        Format::Text => show::tallies::print(jobs, &tallies)?,
    }
    Ok(Done::with_rejects(&rejects))
}
