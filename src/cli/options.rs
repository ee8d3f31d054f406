//! The flags and values that several commands share.

use std::path::{Path, PathBuf};

use crate::query::Filter;
use crate::time::{Day, Month};
use crate::tools::place::{Place, is_pipeline};

#[derive(clap::Args)]
pub struct WhichLake {
    /// The pipeline file whose lake is meant
    #[arg(long, value_name = "FILE")]
    pub pipeline: Option<PathBuf>,
    /// The output folder of an earlier run, in place of a pipeline file
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

impl WhichLake {
    /// `positional` is a pipeline file that was given without a flag.
    pub fn place(&self, positional: Option<&Path>) -> Place {
        let pipeline = positional.or(self.pipeline.as_deref());
        Place {
            pipeline: pipeline.map(Path::to_owned),
            out: self.out.clone(),
        }
    }
}

#[derive(clap::Args)]
pub struct WhichRuns {
    #[command(flatten)]
    pub lake: WhichLake,
    /// Dumps of sacct, in place of the lake; `-` is standard input
    #[arg(long, value_name = "PATH")]
    pub dumps: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Whose {
    /// Only this cluster
    #[arg(long, value_name = "C")]
    cluster: Option<String>,
    /// Only this account, and those below it
    #[arg(long, value_name = "A")]
    account: Option<String>,
    /// Only this user
    #[arg(long, value_name = "U")]
    user: Option<String>,
    /// Only this partition
    #[arg(long, value_name = "P")]
    partition: Option<String>,
}

impl Whose {
    pub fn filter(&self) -> Filter {
        Filter {
            cluster: self.cluster.clone(),
            account: self.account.clone(),
            user: self.user.clone(),
            partition: self.partition.clone(),
        }
    }
}

/// A command's own word and a pipeline file, of which either can come first.
pub struct Words<'a> {
    pub word: &'a str,
    pub pipeline: Option<&'a Path>,
}

impl<'a> Words<'a> {
    pub fn new(first: &'a str, second: Option<&'a str>) -> Self {
        match second {
            Some(second) if is_pipeline(first.as_ref()) => Self {
                word: second,
                pipeline: Some(first.as_ref()),
            },
            _ => Self {
                word: first,
                pipeline: second.map(Path::new),
            },
        }
    }
}

pub fn month(text: &str) -> Result<Month, String> {
    Month::parse(text).ok_or_else(|| format!("`{text}` is not a month; write it like 2026-03"))
}

pub fn day(text: &str) -> Result<Day, String> {
    Day::parse(text).ok_or_else(|| format!("`{text}` is not a day; write it like 2026-03-01"))
}
