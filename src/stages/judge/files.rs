//! The files that one entry in a list of rules stands for: a file, a folder, or the built-in pack.

use std::path::Path;

use anyhow::{Result, bail};

use super::file::{File, Spec};
use super::rule::Origin;
use crate::expr::Dialect;

/// The name that stands for the built-in pack in a list of rule files.
pub const BUILTIN: &str = "builtin";

pub const PACK: [(&str, &str); 4] = [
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

pub const PACK_PARAMETERS: &str = include_str!("../../../pipelines/rules/parameters.json");

/// So many of the pack's first files are as they were when lakes of format 1 were written.
const FORMAT_1_FILES: usize = 3;
/// The fingerprints that its other two files had then.
pub const FORMAT_1_REQUESTS_AND_PARAMETERS: [u64; 2] = [12291044264626432587, 6910898902355669619];

pub const PARAMETERS_NAME: &str = "parameters.json";

pub struct RuleFiles {
    pub origin: Origin,
    rules: Vec<File>,
    /// The parameters that come with the rules.
    pub parameters: Option<File>,
}

impl RuleFiles {
    pub fn read(source: &Path) -> Result<Self> {
        if source.as_os_str() == BUILTIN {
            Ok(Self::builtin())
        } else if source.is_dir() {
            Self::of_folder(source)
        } else {
            Self::of_file(source)
        }
    }

    fn builtin() -> Self {
        Self {
            origin: Origin::Builtin,
            rules: PACK.map(|(name, text)| File::new(name, text)).into(),
            parameters: Some(File::new("builtin/parameters.json", PACK_PARAMETERS)),
        }
    }

    fn of_file(path: &Path) -> Result<Self> {
        let file = File::read(path)?;
        // A tagger's rule is of no use without its folder's parameters.
        let beside = path.with_file_name(PARAMETERS_NAME);
        let needs_them = beside.exists()
            && file
                .rules()?
                .iter()
                .any(|spec| spec.dialect == Dialect::Tagger);
        let parameters = if needs_them {
            Some(File::read(&beside)?)
        } else {
            None
        };
        Ok(Self {
            origin: Origin::Site,
            rules: vec![file],
            parameters,
        })
    }

    fn of_folder(folder: &Path) -> Result<Self> {
        let mut files = Self {
            origin: Origin::Site,
            rules: Vec::new(),
            parameters: None,
        };
        for name in crate::files::names_in(folder)? {
            if name == PARAMETERS_NAME {
                files.parameters = Some(File::read(&folder.join(name))?);
            } else if name.to_lowercase().ends_with(".json") && !name.starts_with('.') {
                files.rules.push(File::read(&folder.join(name))?);
            }
        }
        if files.rules.is_empty() {
            bail!(
                "{} holds no rule\nhelp: a rule file's name ends in `.json`",
                folder.display()
            );
        }
        Ok(files)
    }

    pub fn specs(&self) -> Result<Vec<Spec>> {
        let mut specs = Vec::new();
        for file in &self.rules {
            specs.extend(file.rules()?);
        }
        Ok(specs)
    }

    pub fn fingerprints(&self) -> Vec<u64> {
        self.rules
            .iter()
            .chain(&self.parameters)
            .map(File::fingerprint)
            .collect()
    }

    /// As [`Self::fingerprints`], with the pack as lakes of format 1 knew it.
    pub fn format_1_fingerprints(&self) -> Vec<u64> {
        let mut fingerprints = self.fingerprints();
        if self.origin == Origin::Builtin {
            fingerprints.truncate(FORMAT_1_FILES);
            fingerprints.extend(FORMAT_1_REQUESTS_AND_PARAMETERS);
        }
        fingerprints
    }
}
