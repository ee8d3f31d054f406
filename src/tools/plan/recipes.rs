//! Job types as data: ordered terms in the rule language, which end in `ncores`, `nodes` and `runtime`.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::{Request, System};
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

struct Names(IndexMap<String, Value>);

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
        let mut names: IndexMap<String, Value> = self
            .file
            .inputs
            .iter()
            .map(|(name, value)| (name.clone(), Value::from_json(value)))
            .collect();
        for setting in question.settings {
            let (key, value) = setting.split_once('=').ok_or_else(|| {
                usage(format!(
                    "`--set {setting}` has no value\nhelp: write KEY=VALUE"
                ))
            })?;
            let known = self.file.inputs.keys().map(String::as_str);
            let Some((key, usual)) = self
                .file
                .inputs
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key.trim()))
            else {
                return Err(usage(format!(
                    "the recipes have no input `{key}`{}",
                    text::suggestion(key, known)
                )));
            };
            let value =
                serde_json::from_str(value).unwrap_or_else(|_| serde_json::Value::from(value));
            if usual.is_number() && value.as_f64().is_none_or(|number| number < 0.0) {
                return Err(usage(format!(
                    "`--set {setting}`: `{key}` must be a number of at least 0"
                )));
            }
            names.insert(key.clone(), Value::from_json(&value));
        }
        // Expressions cannot reach outside. They see only what the file asks for here.
        names.extend(self.file.environment.iter().map(|(name, variable)| {
            (
                name.clone(),
                std::env::var(variable).map_or(Value::None, |value| value.as_str().into()),
            )
        }));
        names.extend(
            self.file
                .folders
                .iter()
                .map(|(name, path)| (name.clone(), Path::new(path).is_dir().into())),
        );
        let own = [
            ("job", question.job.to_lowercase().as_str().into()),
            ("no_gpu", question.no_gpu.into()),
            (
                "forced_runtime",
                question.runtime_min.map_or(Value::None, Value::Float),
            ),
        ];
        names.extend(own.map(|(name, value)| (name.to_owned(), value)));
        Ok(Names(names))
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
        let Some(recipe) = self
            .file
            .job
            .iter()
            .find(|recipe| recipe.names.iter().any(|name| name.to_lowercase() == job))
        else {
            let known = self
                .file
                .job
                .iter()
                .flat_map(|recipe| &recipe.names)
                .map(String::as_str);
            return Err(usage(format!(
                "the recipes have no job `{}`{}",
                question.job,
                text::suggestion(&job, known)
            )));
        };
        let mut names = self.names(question)?;
        let keys = serde_json::to_value(system)?;
        names.0.extend(
            keys.as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (key.clone(), Value::from_json(value))),
        );
        names
            .0
            .insert("system".into(), system.name.to_lowercase().as_str().into());
        self.run(&self.file.before, &mut names)?;
        if let Some(need) = &recipe.require
            && !self.eval(need, need.get_ref(), &names)?.truth()?
        {
            bail!(
                "`{job}` cannot run on `{}`: its recipe requires `{}`\nhelp: choose another `--system`",
                system.name,
                need.get_ref()
            );
        }
        self.run(&recipe.terms, &mut names)?;
        self.run(&self.file.after, &mut names)?;
        let amount = |name: &str| {
            match names.0.get(name) {
            None | Some(Value::None) => Ok(None),
            Some(value) => value
                .float()
                .ok()
                .filter(|amount| (0.0..1e12).contains(amount))
                .map(Some)
                .ok_or_else(|| anyhow!("the recipe `{job}` gives {value} as `{name}`, which is no amount\nhelp: give a plain number; times are minutes")),
        }
        };
        let needed = |name: &str| {
            amount(name)?.filter(|&amount| amount > 0.0).ok_or_else(|| {
                anyhow!("the recipe `{job}` gives no `{name}` above 0\nhelp: check the values of `--set`")
            })
        };
        let ncores = needed("ncores")?.ceil();
        let nodes = amount("nodes")?
            .unwrap_or(ncores / f64::from(system.cores_per_node))
            .ceil()
            .max(1.0) as i64;
        // Recipes that do not place `--runtime` among their own steps get it as it is.
        let runtime_min = question
            .runtime_min
            .filter(|_| !self.source.contains("forced_runtime"))
            .map_or_else(|| needed("runtime"), Ok)?;
        if let Some(most) = system.max_nodes.filter(|&most| nodes > most) {
            bail!(
                "`{job}` needs {nodes} nodes, and `{}` has {most}\nhelp: choose another `--system`, or less work",
                system.name
            );
        }
        if let Some(most) = system.max_runtime.filter(|&most| runtime_min > most) {
            bail!(
                "`{job}` needs {runtime_min} minutes, and `{}` allows {most}\nhelp: choose another `--system`, or less work",
                system.name
            );
        }
        let threads = nodes as f64 * f64::from(system.cores_per_node) * system.threads_per_core;
        if ncores > threads {
            bail!(
                "`{job}` needs {ncores} cores, and its {nodes} nodes of `{}` have {threads}\nhelp: give it more `nodes`",
                system.name
            );
        }
        if let Some((gb, most)) = amount("memory_gb")?
            .zip(system.memory)
            .filter(|(gb, most)| gb > most)
        {
            bail!(
                "`{job}` needs {gb} GB on a node, and `{}` has {most}\nhelp: choose another `--system`",
                system.name
            );
        }
        let (memory_mib, gpus) = (
            amount("memory_gb")?.map(|gb| (gb * 1024.0).ceil() as i64),
            nodes * i64::from(system.gpus_per_node),
        );
        Ok(Request {
            job,
            system: Some(system.name.clone()),
            ncores: ncores as i64,
            nodes,
            runtime_min,
            memory_mib,
            gpus,
            options: system.batch_opts.clone(),
            ..Request::default()
        })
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
            names.0.insert(name.trim().into(), value);
        }
        Ok(())
    }
}
