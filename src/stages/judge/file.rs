//! Rule files in prule's forms, old and new, and in the form of cc-backend's tagger.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::expr::Dialect;
use crate::text::{self, Text};

const KEYS: [&str; 9] = [
    "name",
    "tag",
    "parameters",
    "metrics",
    "requirements",
    "terms",
    "output",
    "output_scalar",
    "template",
];
/// The key, and its older spellings.
const TERMS: [&str; 3] = ["terms", "rule_terms", "tagRule"];

#[derive(Clone, Debug)]
pub struct File {
    pub path: Arc<str>,
    text: Arc<str>,
}

/// A JSON string that remembers where it stands, so that a mistake in it can be shown in place.
#[derive(Clone, Debug)]
pub struct Quoted {
    pub text: String,
    file: File,
    start: usize,
}

pub struct Requirement {
    pub source: Quoted,
    /// What to say when it is false, in place of the expression.
    pub reason: Option<String>,
}

/// A rule as it is written.
pub struct Spec {
    pub name: String,
    pub tag: Text,
    pub path: Arc<str>,
    pub json: String,
    pub dialect: Dialect,
    /// True if it stands in for the earlier rule of its tag, on the jobs that have no series for that one.
    pub is_fallback: bool,
    pub parameters: Vec<Quoted>,
    /// `None` if they must be found in the expressions.
    pub metrics: Option<Vec<Text>>,
    pub optional_metrics: Vec<Text>,
    /// Terms that come before the requirements.
    pub prepare: Vec<(Text, Quoted)>,
    pub requirements: Vec<Requirement>,
    pub terms: Vec<(Text, Quoted)>,
    pub output: Quoted,
    pub scalar: Option<Quoted>,
    pub template: Option<Quoted>,
    pub warnings: Vec<String>,
}

pub type Object<'a> = IndexMap<String, &'a RawValue>;

impl Quoted {
    /// Shows `message` under these bytes of the unescaped text.
    pub fn diagnostic(&self, span: Range<usize>, message: &str) -> String {
        text::diagnostic(
            &self.file.path,
            &self.file.text,
            self.in_file(span.start)..self.in_file(span.end),
            message,
        )
    }

    pub fn whole_diagnostic(&self, message: &str) -> String {
        self.diagnostic(0..self.text.len(), message)
    }

    fn in_file(&self, offset: usize) -> usize {
        let bytes = self.file.text.as_bytes();
        self.text
            .char_indices()
            .take_while(|&(at, _)| at < offset)
            .fold(self.start + 1, |at, (_, c)| match bytes.get(at..at + 2) {
                Some(b"\\u") => at + 6 * c.len_utf16(),
                Some([b'\\', _]) => at + 2,
                _ => at + c.len_utf8(),
            })
    }
}

impl File {
    pub fn new(path: &str, text: &str) -> Self {
        Self {
            path: path.into(),
            text: text.into(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        crate::json::check_depth(text.as_bytes())
            .map_err(|why| anyhow!("cannot read {}: {why}", path.display()))?;
        Ok(Self::new(&path.to_string_lossy(), &text))
    }

    pub fn fingerprint(&self) -> u64 {
        text::fingerprint(self.text.as_bytes())
    }

    pub fn root(&self) -> Result<&RawValue> {
        text::parse_json(&self.path, &self.text)
    }

    fn start(&self, raw: &RawValue) -> usize {
        raw.get().as_ptr() as usize - self.text.as_ptr() as usize
    }

    pub fn diagnostic(&self, raw: &RawValue, message: &str) -> String {
        let start = self.start(raw);
        let first_line = raw.get().lines().next().unwrap_or_default();
        text::diagnostic(
            &self.path,
            &self.text,
            start..start + first_line.len(),
            message,
        )
    }

    pub fn expect<'a, T: Deserialize<'a>>(&self, raw: &'a RawValue, what: &str) -> Result<T> {
        serde_json::from_str(raw.get())
            .map_err(|_| anyhow!(self.diagnostic(raw, &format!("expected {what} here"))))
    }

    pub fn quoted(&self, raw: &RawValue) -> Result<Quoted> {
        Ok(Quoted {
            text: self.expect(raw, "text in double quotes")?,
            file: self.clone(),
            start: self.start(raw),
        })
    }

    pub fn list<T>(
        &self,
        raw: Option<&RawValue>,
        item: impl Fn(&RawValue) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items: Vec<&RawValue> = raw.map_or(Ok(Vec::new()), |raw| {
            self.expect(raw, "a list in square brackets")
        })?;
        items.into_iter().map(item).collect()
    }

    pub fn rules(&self) -> Result<Vec<Spec>> {
        let root = self.root()?;
        if root.get().starts_with('[') {
            self.list(Some(root), |raw| self.rule(raw))
        } else {
            Ok(vec![self.rule(root)?])
        }
    }

    fn rule(&self, raw: &RawValue) -> Result<Spec> {
        let keys = RuleKeys {
            file: self,
            raw,
            object: self.expect(raw, "a rule in curly brackets")?,
        };
        let dialect = keys.dialect();
        let terms = keys.terms(dialect)?;
        let output = keys.output(dialect)?;
        let tag = keys
            .quoted(&["tag"])?
            .map_or_else(|| output.text.clone(), |tag| tag.text);
        Ok(Spec {
            name: keys
                .quoted(&["name"])?
                .map_or_else(|| tag.clone(), |name| name.text),
            tag: tag.into(),
            path: Arc::clone(&self.path),
            json: raw.get().to_owned(),
            dialect,
            is_fallback: keys
                .get(&["fallback"])
                .map_or(Ok(false), |raw| self.expect(raw, "true or false"))?,
            parameters: self.list(keys.get(&["parameters", "parameter"]), |raw| {
                self.quoted(raw)
            })?,
            metrics: keys.metrics(dialect)?,
            optional_metrics: keys.names("optional_metrics")?,
            prepare: self.list(keys.get(&["prepare"]), |raw| self.term(raw))?,
            requirements: self.list(keys.get(&["requirements"]), |raw| self.requirement(raw))?,
            terms,
            output,
            scalar: keys.quoted(&["output_scalar"])?,
            template: keys.quoted(&["template", "hint"])?,
            warnings: keys.likely_typos(),
        })
    }

    /// As in prule, only the first key counts.
    fn term(&self, raw: &RawValue) -> Result<(Text, Quoted)> {
        let what = r#"a term, as in {"name": "expression"},"#;
        let object: Object = self.expect(raw, what)?;
        let (name, source) = object
            .first()
            .ok_or_else(|| anyhow!(self.diagnostic(raw, &format!("expected {what} here"))))?;
        Ok((name.into(), self.quoted(source)?))
    }

    fn variable(&self, raw: &RawValue) -> Result<(Text, Quoted)> {
        #[derive(Deserialize)]
        struct Variable<'a> {
            name: Text,
            #[serde(borrow)]
            expr: &'a RawValue,
        }
        let Variable { name, expr } = self.expect(raw, "a variable with `name` and `expr`")?;
        Ok((name, self.quoted(expr)?))
    }

    pub fn requirement(&self, raw: &RawValue) -> Result<Requirement> {
        #[derive(Deserialize)]
        struct Explained<'a> {
            #[serde(borrow)]
            need: &'a RawValue,
            reason: String,
        }
        if !raw.get().starts_with('{') {
            return Ok(Requirement {
                source: self.quoted(raw)?,
                reason: None,
            });
        }
        let Explained { need, reason } =
            self.expect(raw, "an expression, or an object with `need` and `reason`,")?;
        Ok(Requirement {
            source: self.quoted(need)?,
            reason: Some(reason),
        })
    }
}

impl Spec {
    pub fn declares(&self, parameter: &str) -> bool {
        self.parameters
            .iter()
            .any(|declared| declared.text == parameter)
    }
}

/// The keys of one rule's JSON object.
struct RuleKeys<'a> {
    file: &'a File,
    raw: &'a RawValue,
    object: Object<'a>,
}

impl<'a> RuleKeys<'a> {
    /// The value of the first of these spellings that is there, and not null.
    fn get(&self, spellings: &[&str]) -> Option<&'a RawValue> {
        let mut values = spellings
            .iter()
            .filter_map(|&key| self.object.get(key).copied());
        values.find(|raw| raw.get() != "null")
    }

    fn quoted(&self, spellings: &[&str]) -> Result<Option<Quoted>> {
        self.get(spellings)
            .map(|raw| self.file.quoted(raw))
            .transpose()
    }

    fn names(&self, key: &str) -> Result<Vec<Text>> {
        self.file.list(self.get(&[key]), |raw| {
            self.file.expect(raw, "a name in double quotes")
        })
    }

    fn dialect(&self) -> Dialect {
        if self.get(&["rule"]).is_some() && self.get(&TERMS).is_none() {
            Dialect::Tagger
        } else {
            Dialect::Python
        }
    }

    fn terms(&self, dialect: Dialect) -> Result<Vec<(Text, Quoted)>> {
        if dialect == Dialect::Tagger {
            return self
                .file
                .list(self.get(&["variables"]), |raw| self.file.variable(raw));
        }
        let terms = self.get(&TERMS).ok_or_else(|| self.missing("terms"))?;
        self.file.list(Some(terms), |raw| self.file.term(raw))
    }

    fn output(&self, dialect: Dialect) -> Result<Quoted> {
        let key = if dialect == Dialect::Tagger {
            "rule"
        } else {
            "output"
        };
        self.quoted(&[key])?.ok_or_else(|| self.missing("output"))
    }

    /// The tagger shows a rule only the metrics that it lists.
    fn metrics(&self, dialect: Dialect) -> Result<Option<Vec<Text>>> {
        if dialect == Dialect::Python && self.get(&["metrics"]).is_none() {
            return Ok(None);
        }
        self.names("metrics").map(Some)
    }

    fn missing(&self, key: &str) -> anyhow::Error {
        let help = match text::nearest(key, self.object.keys().map(String::as_str)) {
            Some(near) if text::is_likely_typo(near, key) => {
                format!("\nhelp: it has `{near}`; write `{key}`")
            }
            _ => String::new(),
        };
        anyhow!(
            self.file
                .diagnostic(self.raw, &format!("this rule has no `{key}`{help}"))
        )
    }

    fn likely_typos(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (key, raw) in &self.object {
            if KEYS.contains(&key.as_str()) || key == "parameter" {
                continue;
            }
            let is_meant =
                |known: &&str| text::is_likely_typo(key, known) && self.get(&[known]).is_none();
            if let Some(meant) = KEYS.into_iter().find(is_meant) {
                let message = format!(
                    "the key `{key}` is ignored\nhelp: the nearest known name is `{meant}`"
                );
                warnings.push(self.file.diagnostic(raw, &message));
            }
        }
        warnings
    }
}
