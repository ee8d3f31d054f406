//! Running Slurm's commands so that their output can be read without loss.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use wait_timeout::ChildExt;

use super::{Options, Rows, Source, Summary};

const SEPARATOR: char = '\x1f';
const QUEUE_FIELDS: &str = "JobArrayID JobID HetJobID HetJobOffset UserName Account Partition QOS State SubmitTime \
                            StartTime TimeUsed TimeLimit NumNodes NumCPUs NodeList tres-alloc Reason WorkDir Name";
const NODE_FIELDS: &str = "NodeList NodeHost Partition StateComplete Sockets Cores Threads CPUsState CPUsLoad Memory \
                           AllocMem FreeMem Features Gres GresUsed TimeStamp Reason";
/// Free text comes last.
const ACCOUNTING_FIELDS: &str = "JobID JobIDRaw Cluster User UID Account Partition QOS State ExitCode Submit Eligible \
    Start End ElapsedRaw Suspended TimelimitRaw NNodes AllocCPUS NTasks NodeList ReqMem ReqTRES AllocTRES TotalCPU \
    MaxRSS TRESUsageInTot ConsumedEnergyRaw WorkDir JobName";

/// The Slurm that this host's commands talk to.
pub struct Slurm {
    /// How long one command may take.
    pub timeout: Duration,
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// A colon with no width after it turns cutting off.
fn format(fields: &str) -> String {
    fields
        .split_whitespace()
        .map(|field| format!("{field}:{SEPARATOR}"))
        .collect::<Vec<_>>()
        .join(",")
}

impl Slurm {
    /// The command's output, in a file that has no name.
    pub fn run_to_file(&self, words: &[String]) -> Result<std::fs::File> {
        let (program, arguments) = words.split_first().context("no command")?;
        let (mut output, mut errors) = (scratch_file()?, scratch_file()?);
        let mut command = Command::new(program);
        // These change columns and filter rows.
        for (name, _) in std::env::vars_os() {
            if ["SACCT_", "SQUEUE_", "SINFO_", "SREPORT_"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                command.env_remove(name);
            }
        }
        // sbatch hands its environment to the job, which must see the user's own.
        if program != "sbatch" {
            command.envs([
                ("TZ", "UTC"),
                ("SLURM_TIME_FORMAT", "%s"),
                ("SLURM_BITSTR_LEN", "0"),
            ]);
        }
        command
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(errors.try_clone()?);
        let mut child = (command.process_group(0).spawn()).with_context(|| {
            format!("cannot run `{program}`: Slurm's commands must be on PATH, under cron too")
        })?;
        let Some(status) = child.wait_timeout(self.timeout)? else {
            // The whole group, since sites wrap these commands in scripts.
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&child),
                rustix::process::Signal::KILL,
            );
            child.wait()?;
            bail!(
                "`{program}` timed out after {} s and was stopped; check Slurm, or raise `--timeout`",
                self.timeout.as_secs()
            );
        };
        if !status.success() {
            let mut said = Vec::new();
            errors
                .rewind()
                .and_then(|()| errors.take(2000).read_to_end(&mut said))?;
            bail!(
                "`{program}` failed ({status}): {}",
                String::from_utf8_lossy(&said).trim()
            );
        }
        output.flush().and_then(|()| output.rewind())?;
        Ok(output)
    }

    fn run(&self, words: &[String]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.run_to_file(words)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn text(&self, words: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(&strings(words))?)
            .trim()
            .to_owned())
    }

    pub fn read(&self, words: &[String]) -> Result<(Rows, Summary)> {
        super::read_all(
            &Source::Bytes(words[0].clone(), self.run(words)?),
            &Options::default(),
        )
    }

    /// A value of `scontrol show config`.
    pub fn setting(&self, name: &str) -> Result<String> {
        let config = self.text(&["scontrol", "show", "config"])?;
        let value = config
            .lines()
            .filter_map(|line| line.split_once('='))
            .find(|(key, _)| key.trim() == name);
        value
            .map(|(_, value)| value.trim().to_owned())
            .with_context(|| format!("`scontrol show config` has no {name}"))
    }

    /// As in `22.05.8`.
    pub fn version(&self) -> Result<String> {
        Ok(self
            .text(&["sinfo", "--version"])?
            .split_whitespace()
            .last()
            .unwrap_or_default()
            .to_owned())
    }

    pub fn queue_command(user: Option<&str>) -> Vec<String> {
        let mut words = strings(&["squeue", "-a", "-O", &format(QUEUE_FIELDS)]);
        words.extend(user.map(|user| format!("--user={user}")));
        words
    }

    pub fn nodes_command(version: &str) -> Vec<String> {
        let major: u32 = version
            .split('.')
            .next()
            .and_then(|major| major.parse().ok())
            .unwrap_or(0);
        let fields = if major >= 21 {
            NODE_FIELDS.to_owned()
        } else {
            NODE_FIELDS.replace("StateComplete", "StateLong")
        };
        strings(&["sinfo", "-a", "-N", "-O", &format(&fields)])
    }

    pub fn hardware_commands() -> [Vec<String>; 2] {
        [
            strings(&["scontrol", "-a", "show", "node", "-d"]),
            strings(&["scontrol", "-a", "-o", "show", "partition"]),
        ]
    }

    /// An unknown field is a fatal error in sacct, so only those that it lists are asked for.
    pub fn accounting_command(&self, from: &str, until: &str) -> Result<Vec<String>> {
        let offered = self.text(&["sacct", "--helpformat"])?.to_lowercase();
        let is_offered = |field: &&str| {
            offered
                .split_whitespace()
                .any(|known| known == field.to_lowercase())
        };
        let fields: Vec<&str> = ACCOUNTING_FIELDS
            .split_whitespace()
            .filter(is_offered)
            .collect();
        let delimiter = format!("--delimiter={SEPARATOR}");
        Ok(strings(&[
            "sacct",
            "-a",
            "-D",
            // With a separator after the last cell too, a line break in a name cannot pass for the row's end.
            "-p",
            "--noconvert",
            &delimiter,
            "-S",
            from,
            "-E",
            until,
            "-o",
            &fields.join(","),
        ]))
    }

    pub fn report_command(report: &[&str], options: &[String]) -> Vec<String> {
        [
            strings(&["sreport", "-P", "-t", "seconds"]),
            strings(report),
            options.to_vec(),
        ]
        .concat()
    }
}

fn scratch_file() -> Result<std::fs::File> {
    use std::os::unix::fs::OpenOptionsExt;
    let path = std::env::temp_dir().join(format!("sledger-{:016x}", fastrand::u64(..)));
    let file = std::fs::OpenOptions::new()
        .read(true)
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&path);
    let file = file.with_context(|| format!("cannot write {}; set TMPDIR", path.display()))?;
    std::fs::remove_file(&path)?;
    Ok(file)
}
