//! Job types as data: ordered terms in the rule language, which end in `ncores`, `nodes` and `runtime`.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::System;
use super::request::Request;
use crate::config::key_and_value;
use crate::error::{as_usage, usage};
use crate::expr::{self, BUILTINS, Dialect, Env, Host, Symbols, Value};
use crate::text;

const EMBEDDED: [(&str, &str); 2] = [
    ("desi", include_str!("../../../pipelines/recipes/desi.toml")),
    (
        "sledger",
        include_str!("../../../pipelines/recipes/sledger.toml"),
    ),
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    default_system: Option<Spanned<String>>,
    before: Vec<Spanned<String>>,
    after: Vec<Spanned<String>>,
    inputs: IndexMap<String, serde_json::Value>,
    environment: IndexMap<String, String>,
    folders: IndexMap<String, String>,
    job: Vec<Recipe>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recipe {
    names: Vec<String>,
    require: Option<Spanned<String>>,
    terms: Vec<Spanned<String>>,
}

pub struct Recipes {
    name: String,
    source: String,
    file: File,
}

#[derive(Default)]
pub struct Question<'a> {
    pub job: &'a str,
    /// Each as `KEY=VALUE`.
    pub settings: &'a [String],
    pub runtime_min: Option<f64>,
    pub no_gpu: bool,
}

#[derive(Default)]
struct Names(IndexMap<String, Value>);

impl Names {
    fn set(&mut self, name: &str, value: Value) {
        self.0.insert(name.into(), value);
    }

    fn amount(&self, job: &str, name: &str) -> Result<Option<f64>> {
        let value = match self.0.get(name) {
            None | Some(Value::None) => return Ok(None),
            Some(value) => value,
        };
        match value.float() {
            Ok(amount @ 0.0..1e12) => Ok(Some(amount)),
            _ => bail!(
                "the recipe `{job}` gives {value} as `{name}`, which is no amount\nhelp: give a plain number; times are minutes"
            ),
        }
    }

    fn needed_amount(&self, job: &str, name: &str) -> Result<f64> {
        match self.amount(job, name)? {
            Some(amount) if amount > 0.0 => Ok(amount),
            _ => bail!(
                "the recipe `{job}` gives no `{name}` above 0\nhelp: check the values of `--set`"
            ),
        }
    }
}

impl Host for Names {
    fn lookup(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned().or_else(|| expr::builtin(name))
    }
}

impl Recipes {
    /// `name` is a file, or the name of a set that is built in.
    pub fn load(name: &str) -> Result<Self> {
        let source = match EMBEDDED
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
        {
            Some((_, source)) => (*source).to_owned(),
            None => text::read(Path::new(name)).map_err(|error| {
                usage(format!(
                    "{error:#}\nhelp: `--recipes` takes a file, or `desi`"
                ))
            })?,
        };
        Ok(Self {
            name: name.into(),
            file: text::parse_toml(name, &source).map_err(as_usage)?,
            source,
        })
    }

    fn names(&self, question: &Question) -> Result<Names> {
        let mut names = Names::default();
        for (name, usual) in &self.file.inputs {
            names.set(name, Value::from_json(usual));
        }
        for setting in question.settings {
            self.apply(setting, &mut names)?;
        }
        // Expressions cannot reach outside. They see only what the file asks for here.
        for (name, variable) in &self.file.environment {
            names.set(
                name,
                std::env::var(variable).map_or(Value::None, |value| value.as_str().into()),
            );
        }
        for (name, path) in &self.file.folders {
            names.set(name, Path::new(path).is_dir().into());
        }
        names.set("job", question.job.to_lowercase().as_str().into());
        names.set("no_gpu", question.no_gpu.into());
        names.set(
            "forced_runtime",
            question.runtime_min.map_or(Value::None, Value::Float),
        );
        Ok(names)
    }

    fn apply(&self, setting: &str, names: &mut Names) -> Result<()> {
        let (key, value) = key_and_value(setting)?;
        let inputs = &self.file.inputs;
        let Some((key, usual)) = inputs
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key.trim()))
        else {
            let help = text::suggestion(key, inputs.keys().map(String::as_str));
            return Err(usage(format!("the recipes have no input `{key}`{help}")));
        };
        let value = serde_json::from_str(value).unwrap_or_else(|_| serde_json::Value::from(value));
        if usual.is_number() && value.as_f64().is_none_or(|number| number < 0.0) {
            return Err(usage(format!(
                "`--set {setting}`: `{key}` must be a number of at least 0"
            )));
        }
        names.set(key, Value::from_json(&value));
        Ok(())
    }

    fn eval(&self, written: &Spanned<String>, source: &str, names: &Names) -> Result<Value> {
        let mut symbols = Symbols::default();
        let parsed = expr::parse(source, Dialect::Python, &mut symbols);
        parsed
            .and_then(|parsed| Env::new(&symbols, &[], names, Dialect::Python).eval(&parsed))
            .map_err(|error| {
                let help = error.missing().map(|(_, name)| {
                    text::suggestion(
                        name,
                        names
                            .0
                            .keys()
                            .map(String::as_str)
                            .chain(BUILTINS.iter().copied()),
                    )
                });
                let start = self.source[written.span()]
                    .find(source)
                    .map(|at| written.span().start + at);
                self.fault(
                    start.map_or(written.span(), |start| {
                        start + error.span().start..start + error.span().end
                    }),
                    &format!("{error}{}", help.unwrap_or_default()),
                )
            })
    }

    fn fault(&self, span: Range<usize>, message: &str) -> anyhow::Error {
        usage(text::diagnostic(&self.name, &self.source, span, message))
    }

    pub fn default_system(&self, question: &Question) -> Result<Option<String>> {
        let Some(written) = &self.file.default_system else {
            return Ok(None);
        };
        Ok(
            match self.eval(written, written.get_ref(), &self.names(question)?)? {
                Value::Str(name) => Some(name.to_string()),
                _ => None,
            },
        )
    }

    pub fn size(&self, question: &Question, system: &System) -> Result<Request> {
        let job = question.job.to_lowercase();
        let names = self.evaluate(question, system)?;
        let ncores = names.needed_amount(&job, "ncores")?.ceil();
        let nodes = names
            .amount(&job, "nodes")?
            .unwrap_or(ncores / f64::from(system.cores_per_node));
        let nodes = nodes.ceil().max(1.0) as i64;
        let runtime_min = match question.runtime_min {
            // Recipes that do not place `--runtime` among their own steps get it as it is.
            Some(forced) if !self.source.contains("forced_runtime") => forced,
            _ => names.needed_amount(&job, "runtime")?,
        };
        let memory_gb = names.amount(&job, "memory_gb")?;
        let request = Request {
            job,
            system: Some(system.name.clone()),
            ncores: ncores as i64,
            nodes,
            runtime_min,
            memory_mib: memory_gb.map(|gb| (gb * 1024.0).ceil() as i64),
            gpus: nodes * i64::from(system.gpus_per_node),
            options: system.batch_opts.clone(),
            ..Request::default()
        };
        check_fit(&request, memory_gb, system)?;
        Ok(request)
    }

    fn recipe(&self, job: &str) -> Result<&Recipe> {
        let lowercase = job.to_lowercase();
        let has_name = |recipe: &&Recipe| {
            recipe
                .names
                .iter()
                .any(|name| name.to_lowercase() == lowercase)
        };
        self.file.job.iter().find(has_name).ok_or_else(|| {
            let known = self
                .file
                .job
                .iter()
                .flat_map(|recipe| &recipe.names)
                .map(String::as_str);
            usage(format!(
                "the recipes have no job `{job}`{}",
                text::suggestion(&lowercase, known)
            ))
        })
    }

    /// All names once the job's terms have run on this system.
    fn evaluate(&self, question: &Question, system: &System) -> Result<Names> {
        let recipe = self.recipe(question.job)?;
        let mut names = self.names(question)?;
        if let serde_json::Value::Object(keys) = serde_json::to_value(system)? {
            for (key, value) in &keys {
                names.set(key, Value::from_json(value));
            }
        }
        names.set("system", system.name.to_lowercase().as_str().into());
        self.run(&self.file.before, &mut names)?;
        if let Some(need) = &recipe.require
            && !self.eval(need, need.get_ref(), &names)?.truth()?
        {
            bail!(
                "`{}` cannot run on `{}`: its recipe requires `{}`\nhelp: choose another `--system`",
                question.job.to_lowercase(),
                system.name,
                need.get_ref()
            );
        }
        self.run(&recipe.terms, &mut names)?;
        self.run(&self.file.after, &mut names)?;
        Ok(names)
    }

    fn run(&self, terms: &[Spanned<String>], names: &mut Names) -> Result<()> {
        for term in terms {
            let is_name = |(name, _): &(&str, &str)| {
                name.trim().chars().all(|c| c.is_alphanumeric() || c == '_')
            };
            let (name, source) = term
                .get_ref()
                .split_once('=')
                .filter(is_name)
                .ok_or_else(|| self.fault(term.span(), "a term is `NAME = EXPRESSION`"))?;
            let value = self.eval(term, source.trim(), names)?;
            names.set(name.trim(), value);
        }
        Ok(())
    }
}

fn check_fit(request: &Request, memory_gb: Option<f64>, system: &System) -> Result<()> {
    let Request {
        job,
        ncores,
        nodes,
        runtime_min,
        ..
    } = request;
    let name = &system.name;
    let help = "help: choose another `--system`";
    if let Some(most) = system.max_nodes
        && *nodes > most
    {
        bail!("`{job}` needs {nodes} nodes, and `{name}` has {most}\n{help}, or less work");
    }
    if let Some(most) = system.max_runtime
        && *runtime_min > most
    {
        bail!(
            "`{job}` needs {runtime_min} minutes, and `{name}` allows {most}\n{help}, or less work"
        );
    }
    let threads = *nodes as f64 * f64::from(system.cores_per_node) * system.threads_per_core;
    if *ncores as f64 > threads {
        bail!(
            "`{job}` needs {ncores} cores, and its {nodes} nodes of `{name}` have {threads}\nhelp: give it more `nodes`"
        );
    }
    if let Some((gb, most)) = memory_gb.zip(system.memory)
        && gb > most
    {
        bail!("`{job}` needs {gb} GB on a node, and `{name}` has {most}\n{help}");
    }
    Ok(())
}
