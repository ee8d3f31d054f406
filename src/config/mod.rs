//! The pipeline file and the files that it names, checked once into types.
//!
//! [`Site`] is what every command needs, and reads no further file. [`Config`] adds what a run needs.
//! Invariant: a mistake here is found before any data is touched.
//!
//! Must not know: dumps, archived jobs, the lake, or how a named file is laid out. Those are read by `sources`.

mod checks;
mod factors;
mod overrides;
mod site;

mod settings;

use anyhow::Result;

pub use self::overrides::{Overrides, key_and_value};
pub use self::settings::{Contacts, Gpu, Notify, Settings};
pub use self::site::{DumpSource, Site};
use crate::error::as_usage;
use crate::sources::applications::Applications;
pub use crate::sources::lists::hierarchy::Parents;
use crate::stages::account::Factors;
use crate::stages::judge::RuleSet;

pub struct Config {
    pub site: Site,
    pub dumps: Vec<DumpSource>,
    pub rules: RuleSet,
    pub applications: Applications,
    pub factors: Factors,
    /// The site's own tree of accounts, which takes the place of sacctmgr's.
    pub hierarchy: Option<Parents>,
}

impl Config {
    pub fn new(site: Site) -> Result<Self> {
        let rules = RuleSet::load(
            &site.settings.rules.files,
            site.settings.rules.parameters.as_deref(),
        )?;
        let patterns = &site.settings.applications;
        let applications =
            Applications::load(&patterns.patterns, &patterns.files).map_err(as_usage)?;
        Ok(Self {
            dumps: site.dump_sources()?,
            factors: site.factors()?,
            hierarchy: site.hierarchy()?,
            applications,
            rules,
            site,
        })
    }
}
