//! `sledger init`

use std::path::PathBuf;

use anyhow::Result;

use super::{show, terminal};
use crate::error::usage;
use crate::files;
use crate::tools::archives;
use crate::tools::dumps::Dumps;
use crate::tools::starter::Starter;

/// Write a commented pipeline file from what an archive and dumps show
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  sledger init --dumps /var/lib/sledger/dumps && sledger run pipeline.toml"
)]
pub struct Args {
    /// The file to write; `-` prints it
    #[arg(default_value = "pipeline.toml")]
    file: PathBuf,
    /// A ClusterCockpit job archive
    #[arg(long, value_name = "DIR")]
    archive: Vec<PathBuf>,
    /// Slurm dumps: a file, a folder or a glob
    #[arg(long, value_name = "PATH")]
    dumps: Vec<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<()> {
    if args.file.exists() && !args.force {
        return Err(usage(format!(
            "{} exists already\nhelp: name another file, or replace it with `--force`",
            args.file.display()
        )));
    }
    let here = std::env::current_dir()?;
    let mut starter = Starter::default();
    for root in &args.archive {
        starter.add_archive(files::absolute(&here, root), &archives::list(root)?);
    }
    for path in &args.dumps {
        let dumps = Dumps::at(std::slice::from_ref(path))?;
        show::rejects::of_dumps(&dumps);
        starter.add_dumps(files::absolute(&here, path), dumps.into_rows());
    }
    let text = starter.text(files::absolute(&here, &args.file).parent().unwrap_or(&here));
    if args.file.as_os_str() == "-" {
        return Ok(say!("{}", text.trim_end())?);
    }
    files::replace(&args.file, text)?;
    terminal::note(&format!(
        "wrote {0}; check its factors, then: sledger run {0}",
        args.file.display()
    ));
    Ok(())
}
