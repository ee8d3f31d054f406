//! Lines that a shell, ssh or Slurm printed around a dump, and that are no part of it.

const PROGRAMS: &[&str] = &[
    "sacct", "sacctmgr", "squeue", "sinfo", "sreport", "scontrol", "bash", "-bash", "sh", "zsh",
    "tcsh", "ssh", "stty", "tput", "mesg",
];
const OPENINGS: &[&str] = &[
    "Connection to ",
    "Shared connection to ",
    "Last login: ",
    "Warning: Permanently added ",
    "Pseudo-terminal ",
    "Script started ",
    "Script done",
    "real\t",
    "user\t0m",
    "sys\t0m",
    "```",
];
const LONGEST_PROMPT: usize = 160;

pub fn is_chatter(line: &str) -> bool {
    let line = line.trim();
    let is_message = line
        .split_once(": ")
        .is_some_and(|(program, _)| PROGRAMS.contains(&program));
    let is_command = line
        .split_once(" -")
        .is_some_and(|(program, _)| PROGRAMS.contains(&program));
    is_message
        || is_command
        || is_slurm_error(line)
        || is_prompt(line)
        || matches!(line, "logout" | "exit")
        || OPENINGS.iter().any(|opening| line.starts_with(opening))
}

/// After one of these, the command may have printed only a part of its rows.
pub fn is_slurm_error(line: &str) -> bool {
    let Some((speaker, message)) = line.trim().split_once(": ") else {
        return false;
    };
    let is_failure = message.starts_with("error") || message.starts_with("fatal");
    (PROGRAMS.contains(&speaker) && is_failure)
        || (speaker.starts_with("slurm_") && speaker.ends_with("error"))
}

/// As in `[ada@login1 ~]$ exit`, `ada@login1:~> `, `bash-5.1# ` or `$ sacct`.
fn is_prompt(line: &str) -> bool {
    let ends_prompt = |(at, sign): &(usize, &str)| {
        line[at + sign.len()..]
            .chars()
            .next()
            .is_none_or(|next| next == ' ')
    };
    let Some((at, sign)) = line
        .match_indices(['$', '#', '%', '>', '❯'])
        .find(ends_prompt)
    else {
        return false;
    };
    let prompt = line[..at].trim_end();
    if prompt.is_empty() {
        return sign != ">";
    }
    let could_be_row = prompt.starts_with(|c: char| c.is_ascii_digit())
        || prompt.contains(['|', '\x1f', '=', '\t', ';', ','])
        || prompt.contains("  ");
    let names_a_place = prompt.contains(['@', '~'])
        || prompt.ends_with(']')
        || prompt.contains("sh-")
        || prompt.starts_with("PS ");
    names_a_place && !could_be_row && prompt.len() <= LONGEST_PROMPT
}
