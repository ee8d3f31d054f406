//! Finding the lake that a command means; and `sledger close`, `verify` and `forget`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use super::terminal;
use crate::config::{Config, Overrides, Site};
use crate::error::usage;
use crate::lake::Lake;
use crate::pipeline::{self, Closed};
use crate::text::counted;
use crate::time::{Day, Month, Span};

#[derive(clap::Args, Default)]
pub struct Place {
    /// The pipeline file whose lake is meant
    #[arg(long, value_name = "FILE")]
    pub pipeline: Option<PathBuf>,
    /// The output folder of an earlier run, in place of a pipeline file
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

pub fn is_pipeline(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "toml")
}

/// That of this folder, or else the one that a site has set for its users.
pub fn default_pipeline() -> Option<PathBuf> {
    let here = Some(PathBuf::from("pipeline.toml")).filter(|path| path.exists());
    here.or_else(|| {
        std::env::var_os("SLEDGER_PIPELINE")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    })
}

/// Of a command's own word and a pipeline file, either can come first.
pub fn word_and_pipeline<'a>(
    first: &'a str,
    second: Option<&'a str>,
) -> (&'a str, Option<&'a Path>) {
    match second {
        Some(second) if is_pipeline(first.as_ref()) => (second, Some(first.as_ref())),
        _ => (first, second.map(Path::new)),
    }
}

impl Place {
    /// The lake, with the pipeline file's settings or else those of its last run.
    pub fn open(&self, positional: Option<&Path>) -> Result<(Lake, Site)> {
        let pipeline = self.pipeline_file(positional);
        let site = self.load(pipeline.as_deref())?;
        let lake = Lake::open_existing(site.out())?;
        let remembered = Site::remembered(&lake.state().settings, site.out())?;
        if pipeline.is_some() && site.hash != remembered.hash {
            return Ok((lake, site));
        }
        Ok((lake, remembered))
    }

    /// The settings alone. With a pipeline file, the lake need not exist yet.
    pub fn site(&self) -> Result<Site> {
        match self.pipeline_file(None) {
            Some(pipeline) => self.load(Some(&pipeline)),
            None => self.open(None).map(|(_, site)| site),
        }
    }

    pub fn is_given(&self, positional: Option<&Path>) -> bool {
        positional.is_some() || self.pipeline.is_some() || self.out.is_some()
    }

    /// The pipeline file's settings, or else the defaults.
    pub fn site_without_lake(&self, positional: Option<&Path>) -> Result<Site> {
        self.load(self.pipeline_file(positional).as_deref())
    }

    fn pipeline_file(&self, positional: Option<&Path>) -> Option<PathBuf> {
        let named = positional.map(Path::to_owned).or(self.pipeline.clone());
        named.or_else(|| default_pipeline().filter(|_| self.out.is_none()))
    }

    fn load(&self, pipeline: Option<&Path>) -> Result<Site> {
        let overrides = Overrides {
            out: self.out.clone(),
            ..Overrides::default()
        };
        Site::load(pipeline, &overrides)
    }
}

pub fn month(text: &str) -> Result<Month, String> {
    Month::parse(text).ok_or_else(|| format!("`{text}` is not a month; write it like 2026-03"))
}

pub fn day(text: &str) -> Result<Day, String> {
    Day::parse(text).ok_or_else(|| format!("`{text}` is not a day; write it like 2026-03-01"))
}

/// Make a month's report final. Later changes then make numbered revisions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sledger close 2026-11 pipeline.toml")]
pub struct Close {
    /// The month, as YYYY-MM
    month: String,
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<String>,
    #[command(flatten)]
    place: Place,
    /// Wait this long for a run to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    lock_wait: u64,
}

pub fn close(args: &Close) -> Result<()> {
    let (word, file) = word_and_pipeline(&args.month, args.file.as_deref());
    let (month, (lake, site)) = (month(word).map_err(usage)?, args.place.open(file)?);
    let (revision, is_new) =
        match pipeline::close(&site, month, Duration::from_secs(args.lock_wait))? {
            Closed::JustNow => (1, true),
            Closed::Before { revision } => (revision, false),
        };
    for check in lake
        .read_period(&crate::tables::CHECKS, month)?
        .iter()
        .filter(|check| is_new && check.passed == Some(false))
    {
        terminal::warn(&format!(
            "the month is closed with a failed check: {}: {}",
            check.name, check.detail
        ));
    }
    let path = site.out().join(format!(
        "reports/{month}/revision-{revision}/sustainability.html"
    ));
    Ok(say!(
        "{} {} as revision {revision}: {}",
        month.name(),
        if is_new {
            "is final"
        } else {
            "was already closed, and stands"
        },
        path.display()
    )?)
}

/// Check every file of the lake, and the reports of closed months, against their hashes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sledger verify --out out")]
pub struct Verify {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
}

pub fn verify(args: &Verify) -> Result<()> {
    let (lake, site) = args.place.open(args.file.as_deref())?;
    let files = lake.manifest.tables.values().map(Vec::len).sum();
    let mut damage = lake.faults();
    damage.extend(pipeline::reports::faults(&lake, &site)?);
    if !damage.is_empty() {
        let help = "help: `sledger run --full` makes them again where it can. Restore the others from a backup";
        bail!("the lake is damaged:\n  {}\n{help}", damage.join("\n  "));
    }
    if terminal::is_watched() {
        say!(
            "Generation {} is whole: {} match the manifest.",
            lake.manifest.generation,
            counted(files, "file")
        )?;
    }
    Ok(())
}

/// Remove the rows of a user, a period or an input from the lake and the reports, for good
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sledger forget pipeline.toml --user ada\n  sledger forget pipeline.toml --before 2024-01-01\n  sledger forget pipeline.toml --input dumps/wrong.txt"
)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Forget {
    /// The pipeline file
    #[arg(value_name = "PIPELINE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// A user, with all their jobs
    #[arg(long, value_name = "NAME", group = "what", conflicts_with_all = ["month", "before"])]
    user: Vec<String>,
    /// All that began in this month
    #[arg(long, value_name = "YYYY-MM", value_parser = month, group = "what", conflicts_with = "before")]
    month: Option<Month>,
    /// All that began before this day
    #[arg(long, value_name = "DAY", value_parser = day, group = "what")]
    before: Option<Day>,
    /// What only this dump or archived job said, in the versions read so far. A folder names all inputs in it
    #[arg(long, value_name = "PATH", group = "what")]
    input: Vec<PathBuf>,
    /// With --before: only from this day on
    #[arg(long, value_name = "DAY", value_parser = day, requires = "before")]
    from: Option<Day>,
    /// Wait this long for a run to end
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    lock_wait: u64,
}

pub fn forget(args: Forget) -> Result<()> {
    super::start_threads(None)?;
    let (_, site) = args.place.open(args.file.as_deref())?;
    let until = args.before.map(|before| {
        Span::new(
            args.from.map_or(0, |from| from.start(&site.zone)),
            before.start(&site.zone),
        )
    });
    let period = args.month.map(|month| month.span(&site.zone)).or(until);
    if period.is_some_and(|period| period.seconds() <= 0) || args.user.iter().any(String::is_empty)
    {
        return Err(usage(
            "that names nothing to forget\nhelp: `--from` must lie before `--before`, and a user needs a name",
        ));
    }
    let here = std::env::current_dir()?;
    let inputs = args
        .input
        .iter()
        .map(|path| crate::files::absolute(&here, path))
        .collect();
    let jobs = pipeline::forget(
        &Config::new(site)?,
        &pipeline::Forget {
            users: args.user,
            period,
            inputs,
            lock_wait: Duration::from_secs(args.lock_wait),
        },
    )?;
    Ok(say!(
        "Removed {} and all that went with them. They will not be read again; the inputs themselves were not touched.",
        counted(jobs, "job")
    )?)
}
