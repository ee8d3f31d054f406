//! `sledger rules`: tools for rule authors.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::terminal::{self, BOLD, paint};
use super::{Done, debug};
use crate::config::{Overrides, Site};
use crate::error::usage;
use crate::expr;
use crate::stages::judge::{RuleSet, Session};
use crate::text::{counted, printable};
use crate::tools::archives::{Tally, Trial, explore};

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
    let site = Site::load(
        args.pipeline.as_deref(),
        &Overrides {
            rules: args.rules,
            parameters: args.parameters,
            ..Overrides::default()
        },
    )?;
    let rules = RuleSet::load(
        &site.settings.rules.files,
        site.settings.rules.parameters.as_deref(),
    )?;
    if matches!(args.tool, Tool::Check { .. }) && !rules.mistakes.is_empty() {
        return Err(usage(rules.mistakes.join("\n\n")));
    }
    rules
        .all_warnings()
        .for_each(|warning| terminal::warn(warning));
    match args.tool {
        Tool::Check { .. } => say!("No mistake in {}.", counted(rules.rules.len(), "rule"))?,
        Tool::Eval {
            job,
            expr,
            template,
            json,
        } => explore(&job, &rules, &site, |session, _| {
            eval(session, &expr, template, json)
        })?,
        Tool::Debug { job, dump } => explore(&job, &rules, &site, |session, id| {
            debug::run(session, &rules, dump.as_deref(), id)
        })?,
        Tool::Test { archive, json } => return test(&archive, &rules, &site, json),
    }
    Ok(Done::Whole)
}

fn eval(session: &Session, source: &str, template: bool, json: bool) -> Result<()> {
    match (template, json) {
        (true, true) => terminal::json(&serde_json::json!({ "text": session.render(source)? })),
        (true, false) => debug::print_lines(&session.render(source)?),
        (false, true) => terminal::json(&expr::describe(&session.eval(source)?)),
        (false, false) => debug::print_lines(&debug::shown(&session.eval(source)?)),
    }
}

fn test(root: &Path, rules: &RuleSet, site: &Site, json: bool) -> Result<Done> {
    crate::pipeline::thread_pool(None).build_global()?;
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
    if json {
        terminal::json(&serde_json::json!({ "jobs": jobs, "rules": tallies }))?;
    } else {
        print_tallies(jobs, &tallies)?;
    }
    Ok(if rejects.is_empty() {
        Done::Whole
    } else {
        Done::Partly
    })
}

fn print_tallies(jobs: usize, tallies: &[Tally]) -> Result<()> {
    say!("{}\n", counted(jobs, "job"))?;
    let rows = tallies.iter().map(|tally| {
        vec![
            tally.tag.clone(),
            tally.evaluated.to_string(),
            tally.matched.to_string(),
            tally.errors.to_string(),
        ]
    });
    terminal::table(
        &[["Rule", "Evaluated", "Matched", "Errors"]
            .map(String::from)
            .to_vec()]
        .into_iter()
        .chain(rows)
        .collect::<Vec<_>>(),
    )?;
    for tally in tallies {
        let skipped = tally
            .first_reason
            .iter()
            .filter(|_| tally.evaluated == 0)
            .map(|reason| format!("skipped {reason}"));
        let lines: Vec<String> = tally
            .examples
            .iter()
            .cloned()
            .chain(
                tally
                    .first_error
                    .iter()
                    .map(|error| format!("error in {error}")),
            )
            .chain(skipped)
            .collect();
        if !lines.is_empty() {
            say!("\n{}", paint(BOLD, printable(&tally.tag)))?;
            lines
                .iter()
                .try_for_each(|line| say!("  {}", printable(line)))?;
        }
    }
    Ok(())
}
