//! One option of sbatch, as a line of a job script or as words of a command line.

use anyhow::Result;

use crate::error::usage;

/// sbatch splits a directive at spaces and ends it at `#`, unless they stand in quotes.
pub fn directive(option: &str) -> Result<String> {
    if option.contains(char::is_control) {
        return Err(usage(format!(
            "{option:?} holds a control character, which a job script cannot carry"
        )));
    }
    let line = match name_and_value(option) {
        Some((name, value)) if !is_plain(value) => {
            let escaped = value.replace('\\', "\\\\").replace('"', "\\\"");
            format!("{name}=\"{escaped}\"")
        }
        _ => option.to_owned(),
    };
    Ok(format!("#SBATCH {line}\n"))
}

/// The words that sbatch would take from the option's directive.
pub fn arguments(option: &str) -> Result<Vec<String>> {
    if let Some((name, value)) = name_and_value(option) {
        return Ok(vec![format!("{name}={value}")]);
    }
    shlex::split(option).ok_or_else(|| {
        usage(format!(
            "the sbatch option `{option}` has an open quote; close it"
        ))
    })
}

/// The parts of `--name=value`, without the quotes that a user put round the value.
fn name_and_value(option: &str) -> Option<(&str, &str)> {
    let (name, value) = option.split_once('=').filter(|(name, _)| is_plain(name))?;
    // A job's name comes from accounting, where quotes are part of it.
    if name == "--job-name" {
        return Some((name, value));
    }
    Some((name, unquoted(value).unwrap_or(value)))
}

fn unquoted(value: &str) -> Option<&str> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    Some(inner).filter(|inner| !inner.contains(['"', '\\']))
}

fn is_plain(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.,:/%@+=[]".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_says_what_the_directive_says() {
        let cases = [
            ("--qos=low", "--qos=low", vec!["--qos=low"]),
            ("-p batch", "-p batch", vec!["-p", "batch"]),
            (
                "--comment=a #b",
                "--comment=\"a #b\"",
                vec!["--comment=a #b"],
            ),
            (
                "--comment=\"a b\"",
                "--comment=\"a b\"",
                vec!["--comment=a b"],
            ),
            (
                "--job-name=\"a\"",
                r#"--job-name="\"a\"""#,
                vec!["--job-name=\"a\""],
            ),
        ];
        for (option, line, words) in cases {
            assert_eq!(directive(option).unwrap(), format!("#SBATCH {line}\n"));
            assert_eq!(arguments(option).unwrap(), words);
        }
    }
}
