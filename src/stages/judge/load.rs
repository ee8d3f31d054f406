//! From a site's list of rule files to a [`RuleSet`].

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::file::{File, Spec};
use super::files::RuleFiles;
use super::parameters::{Parameters, Texts};
use super::review::review;
use super::rule::{Origin, Rule};
use super::rule_set::RuleSet;
use crate::error::as_usage;
use crate::expr::Dialect;
use crate::text;

/// The rules of one entry of the list, with the parameters that hold for them.
struct Group {
    specs: Vec<Spec>,
    parameters: Parameters,
    origin: Origin,
}

impl Group {
    fn new(files: &RuleFiles, site_parameters: Option<&File>) -> Result<Self> {
        let specs = files.specs()?;
        let is_all_tagger = specs.iter().all(|spec| spec.dialect == Dialect::Tagger);
        let texts = if is_all_tagger {
            Texts::Any
        } else {
            Texts::QuantitiesOnly
        };
        let parameters = Parameters::read(files.parameters.iter().chain(site_parameters), texts)?;
        Ok(Self {
            specs,
            parameters,
            origin: files.origin,
        })
    }
}

impl RuleSet {
    /// Each source is a file, a folder of them, or the word `builtin`.
    pub fn load(sources: &[PathBuf], parameters: Option<&Path>) -> Result<Self> {
        Self::read(sources, parameters).map_err(as_usage)
    }

    fn read(sources: &[PathBuf], parameters: Option<&Path>) -> Result<Self> {
        let site_file = parameters.map(File::read).transpose()?;
        let overrides = Parameters::read(site_file.iter(), Texts::Any)?;
        let files: Vec<RuleFiles> = sources
            .iter()
            .map(|source| RuleFiles::read(source))
            .collect::<Result<_>>()?;
        let groups: Vec<Group> = files
            .iter()
            .map(|files| Group::new(files, site_file.as_ref()))
            .collect::<Result<_>>()?;

        let mut set = Self {
            parameters: overrides.clone(),
            ..Self::default()
        };
        for group in &groups {
            set.declare(group);
        }
        for group in &groups {
            for spec in &group.specs {
                set.add(spec, group)?;
            }
        }
        set.warn_of_misspelt(&overrides);
        set.take_fingerprints(site_file.as_ref(), &files);
        Ok(set)
    }

    /// Every rule is reviewed with the parameters and metrics of all in view.
    fn declare(&mut self, group: &Group) {
        self.parameters = group.parameters.clone().overridden_by(&self.parameters);
        for spec in &group.specs {
            self.metrics.extend(spec.metrics.iter().flatten().cloned());
            self.metrics.extend(spec.optional_metrics.iter().cloned());
        }
    }

    fn add(&mut self, spec: &Spec, group: &Group) -> Result<()> {
        let mut rule = Rule::compile(spec, &group.parameters, group.origin, &mut self.diagnostics)?;
        rule.metrics = review(
            &rule,
            spec,
            &group.parameters,
            &self.metrics,
            &mut self.diagnostics,
        )?;
        if let Some(earlier) = self.rules.iter().position(|other| other.tag == rule.tag) {
            if spec.is_fallback {
                self.rules[earlier].fallback = Some(Box::new(rule));
                return Ok(());
            }
            let replaced = self.rules.remove(earlier);
            self.diagnostics.warnings.push(format!(
                "two rules have the tag `{}`: the one in {} replaces the one in {}",
                rule.tag, rule.path, replaced.path
            ));
        }
        self.metrics.extend(rule.metrics.iter().cloned());
        self.rules.push(rule);
        Ok(())
    }

    fn warn_of_misspelt(&mut self, overrides: &Parameters) {
        let used: Vec<&str> = self
            .rules
            .iter()
            .flat_map(|rule| rule.symbols.names())
            .collect();
        for name in overrides.names().filter(|name| !used.contains(name)) {
            let known = self.parameters.names().filter(|known| used.contains(known));
            if let Some(meant) = text::nearest(name, known)
                && text::is_likely_typo(name, meant)
            {
                self.diagnostics.warnings.push(format!(
                    "no rule uses the parameter `{name}`\nhelp: the nearest known name is `{meant}`"
                ));
            }
        }
    }

    fn take_fingerprints(&mut self, site_file: Option<&File>, files: &[RuleFiles]) {
        let mut today: Vec<u64> = site_file.map(File::fingerprint).into_iter().collect();
        let mut in_format_1 = today.clone();
        for files in files {
            today.extend(files.fingerprints());
            in_format_1.extend(files.format_1_fingerprints());
        }
        self.fingerprint = text::fingerprint_of(&today) as i64;
        self.format_1_fingerprint = text::fingerprint(format!("{in_format_1:?}")) as i64;
    }
}
