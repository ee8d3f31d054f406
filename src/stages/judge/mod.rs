//! Rule files, a job's inputs, and verdicts.
//!
//! Rules are parsed and resolved once, at load. Invariant: a rule that fails on one job costs only that verdict.
//! Start at [`RuleSet::load`], and then [`RuleSet::judge_archived`] or [`RuleSet::verdicts`].

mod accounting;
mod advice;
mod columns;
mod compile;
mod evaluate;
mod file;
mod inputs;
mod parameters;
mod series;
mod session;
mod verdict;
mod verdicts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use self::advice::{FAILED, OUT_OF_MEMORY, Saving};
pub use self::compile::Rule;
use self::file::File;
use self::inputs::Archived;
use self::parameters::Parameters;
pub use self::session::Session;
pub use self::verdicts::{Circumstances, Judged, Match, Record};
use crate::error::{Warnings, as_usage};
use crate::metrics::Edges;
use crate::sources::archive;
use crate::tables::{Finding, Job};
use crate::text::{self, Text};

/// The name that stands for the built-in pack in a list of rule files.
pub const BUILTIN: &str = "builtin";
const PACK: [(&str, &str); 4] = [
    (
        "builtin/processors.json",
        include_str!("../../../pipelines/rules/processors.json"),
    ),
    (
        "builtin/activity.json",
        include_str!("../../../pipelines/rules/activity.json"),
    ),
    (
        "builtin/memory.json",
        include_str!("../../../pipelines/rules/memory.json"),
    ),
    (
        "builtin/requests.json",
        include_str!("../../../pipelines/rules/requests.json"),
    ),
];
const PACK_PARAMETERS: &str = include_str!("../../../pipelines/rules/parameters.json");
/// The fingerprints that the pack's last two files had when lakes of format 1 were written.
const FORMAT_1_REQUESTS_AND_PARAMETERS: [u64; 2] = [12291044264626432587, 6910898902355669619];
const NUMBER_AS_SECONDS: &str =
    "a rule compares a time with a plain number, which is read as seconds; write it as \"600 s\"";
const PARAMETERS_NAME: &str = "parameters.json";

#[derive(Default)]
pub struct RuleSet {
    pub rules: Vec<Rule>,
    /// Changes with the text of any rule or parameter.
    pub fingerprint: i64,
    /// What a lake of format 1 holds with the verdicts that today's rules on series would give again.
    format_1_fingerprint: i64,
    /// What is odd and does no harm.
    pub warnings: Vec<String>,
    /// Mistakes that will fail one rule on every job, and leave the others alone.
    pub mistakes: Vec<String>,
    parameters: Parameters,
    /// As in prule, a rule sees every metric that some rule declares.
    metrics: BTreeSet<Text>,
}

impl RuleSet {
    /// Each source is a file, a folder of them, or [`BUILTIN`].
    pub fn load(sources: &[PathBuf], parameters: Option<&Path>) -> Result<Self> {
        Self::read(sources, parameters).map_err(as_usage)
    }

    fn read(sources: &[PathBuf], parameters: Option<&Path>) -> Result<Self> {
        let site = parameters.map(File::read).transpose()?;
        let mut texts: Vec<u64> = site.iter().map(File::fingerprint).collect();
        let mut format_1_texts = texts.clone();
        let overrides = Parameters::read(site.iter(), true)?;
        let mut set = Self {
            parameters: overrides.clone(),
            ..Self::default()
        };
        let mut specs = Vec::new();
        for source in sources {
            let (files, own) = files_of(source)?;
            texts.extend(files.iter().chain(&own).map(File::fingerprint));
            format_1_texts.extend(files.iter().chain(&own).map(File::fingerprint));
            if source.as_os_str() == BUILTIN {
                format_1_texts.truncate(texts.len() - FORMAT_1_REQUESTS_AND_PARAMETERS.len());
                format_1_texts.extend(FORMAT_1_REQUESTS_AND_PARAMETERS);
            }
            let rules: Vec<_> = files
                .iter()
                .map(File::rules)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect();
            let parameters = Parameters::read(
                own.iter().chain(&site),
                rules.iter().all(|spec| spec.is_tagger),
            )?;
            set.parameters = parameters.clone().overridden_by(&set.parameters);
            specs.extend(
                rules
                    .into_iter()
                    .map(|spec| (spec, parameters.clone(), source.as_os_str() == BUILTIN)),
            );
        }
        set.metrics = specs
            .iter()
            .flat_map(|(spec, ..)| spec.metrics.iter().flatten().chain(&spec.optional_metrics))
            .cloned()
            .collect();
        for (spec, parameters, is_builtin) in specs {
            let is_fallback = spec.is_fallback;
            let rule = Rule::compile(spec, &parameters, is_builtin, &mut set)?;
            if is_fallback
                && let Some(earlier) = set.rules.iter_mut().find(|other| other.tag == rule.tag)
            {
                earlier.fallback = Some(Box::new(rule));
                continue;
            }
            if let Some(earlier) = set.rules.iter().position(|other| other.tag == rule.tag) {
                let earlier = set.rules.remove(earlier);
                set.warnings.push(format!(
                    "two rules have the tag `{}`: the one in {} replaces the one in {}",
                    rule.tag, rule.path, earlier.path
                ));
            }
            set.metrics.extend(rule.metrics.iter().cloned());
            set.rules.push(rule);
        }
        let used: Vec<&str> = set
            .rules
            .iter()
            .flat_map(|rule| rule.symbols.names())
            .collect();
        for name in overrides.names().filter(|name| !used.contains(name)) {
            let known = set.parameters.names().filter(|known| used.contains(known));
            let meant = text::nearest(name, known).filter(|meant| text::is_slip(name, meant));
            set.warnings.extend(meant.map(|meant| {
                format!(
                    "no rule uses the parameter `{name}`\nhelp: the nearest known name is `{meant}`"
                )
            }));
        }
        set.fingerprint = text::fingerprint_of(&texts) as i64;
        set.format_1_fingerprint = text::fingerprint(format!("{format_1_texts:?}")) as i64;
        Ok(set)
    }

    /// Fills the gaps in the job's series, so call it after all that needs them as measured.
    pub fn judge_archived(&self, job: &mut archive::Job, run: &Job, edges: Edges) -> Vec<Finding> {
        let mut warnings = Warnings::default();
        let mut findings: Vec<Finding> = Archived::with(
            job,
            edges,
            |name| self.metrics.contains(name),
            |inputs| {
                self.rules
                    .iter()
                    .map(|rule| self.judge(rule, inputs, &mut warnings))
                    .collect()
            },
        );
        for finding in &mut findings {
            finding.run_id.clone_from(&run.run_id);
            finding.cluster.clone_from(&run.cluster);
            finding.job_id = run.job_id;
        }
        job.warnings.absorb(warnings);
        findings
    }

    /// The verdict, without the run that it is of.
    fn judge(
        &self,
        rule: &Rule,
        inputs: &dyn evaluate::Inputs,
        warnings: &mut Warnings,
    ) -> Finding {
        let mut finding = Finding {
            tag: rule.tag.clone(),
            rule_set: self.fingerprint,
            rule_hash: Some(rule.fingerprint),
            needs_series: Some(!rule.needs_no_metric()),
            ..Finding::default()
        };
        let read_number_as_seconds = rule.evaluate(inputs, &mut finding);
        if read_number_as_seconds {
            warnings.add(NUMBER_AS_SECONDS, &rule.tag);
        }
        finding
    }

    /// What loading the rules warned of.
    pub fn all_warnings(&self) -> impl Iterator<Item = &String> {
        self.mistakes.iter().chain(&self.warnings)
    }
}

/// A source's rule files, and the parameters that come with them.
fn files_of(source: &Path) -> Result<(Vec<File>, Option<File>)> {
    if source.as_os_str() == BUILTIN {
        let files = PACK.map(|(name, text)| File::new(name, text));
        return Ok((
            files.into(),
            Some(File::new("builtin/parameters.json", PACK_PARAMETERS)),
        ));
    }
    if !source.is_dir() {
        let file = File::read(source)?;
        // A tagger's rule is of no use without its folder's parameters.
        let beside = source.with_file_name(PARAMETERS_NAME);
        let needs_them = beside.exists() && file.rules()?.iter().any(|spec| spec.is_tagger);
        return Ok((
            vec![file],
            needs_them.then(|| File::read(&beside)).transpose()?,
        ));
    }
    let entries = std::fs::read_dir(source).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| format!("cannot list {}", source.display()))?;
    let mut names: Vec<String> = entries
        .iter()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.retain(|name| name.to_lowercase().ends_with(".json") && !name.starts_with('.'));
    names.sort();
    let (own, rules): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| name == PARAMETERS_NAME);
    if rules.is_empty() {
        bail!(
            "{} holds no rule\nhelp: a rule file's name ends in `.json`",
            source.display()
        );
    }
    let read = |name: &String| File::read(&source.join(name));
    Ok((
        rules.iter().map(read).collect::<Result<_>>()?,
        own.first().map(read).transpose()?,
    ))
}
