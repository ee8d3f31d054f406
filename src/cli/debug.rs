//! The prompt of `sledger rules debug`.

use std::io::{BufRead, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::terminal::{self, BOLD, paint};
use crate::expr::{Array, Form, Value};
use crate::report::{self, spreadsheet_text};
use crate::stages::judge::{Rule, RuleSet, Session};
use crate::text::{path_safe, printable};

const HELP: &str = "\
EXPR          evaluate, and print type and value
NAME = EXPR   the same, and bind the name
!nt           go on to the next term
!nr           no more prompts in this rule
!pr           print the rule
!pt           print the next term
!p EXPR       evaluate without printing
!w FILE EXPR  write the value as CSV into the dump folder
!h            this help
!q            quit";

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Term,
    Rule,
    /// The input has ended, so all rules run on without prompts.
    End,
    Quit,
}

pub fn print_lines(text: &str) -> Result<()> {
    Ok(text
        .lines()
        .try_for_each(|line| say!("{}", printable(line)))?)
}

pub fn run(session: &mut Session, rules: &RuleSet, dump: Option<&Path>, job_id: i64) -> Result<()> {
    let mut next = Next::Term;
    for rule in &rules.rules {
        say!(
            "{}",
            paint(
                BOLD,
                printable(&format!("Rule {}: {}", rule.tag, rule.name))
            )
        )?;
        if let Err(why) = session.enter(rule) {
            print_lines(&format!("not evaluated: {why}\n"))?;
            continue;
        }
        next = if next == Next::End { next } else { Next::Term };
        for (index, term) in rule.steps().map(Some).chain([None]).enumerate() {
            if next == Next::Term {
                next = prompt(session, rule, term, dump)?;
            }
            let Some((name, source)) = term.filter(|_| next != Next::Quit) else {
                break;
            };
            match session.eval(source) {
                Ok(value) => {
                    print_lines(&format!("{name} = {value}"))?;
                    // With the job's id in the name, several jobs can share a folder.
                    let file = format!(
                        "{}_{index}_{}_{job_id}.csv",
                        path_safe(&rule.tag),
                        path_safe(name)
                    );
                    dump.map(|folder| crate::files::replace(&folder.join(file), csv(&value)))
                        .transpose()?;
                    session.bind(name, value);
                }
                Err(error) => terminal::error(&format!("{error:#}")),
            }
        }
        if next == Next::Quit {
            break;
        }
        let finding = session.finding(rule);
        let verdict = finding
            .error
            .map(|error| format!("error: {error}"))
            .or(finding.message.map(|message| format!("match: {message}")));
        print_lines(&format!(
            "{}\n\n",
            verdict
                .as_deref()
                .unwrap_or(if finding.matched { "match" } else { "no match" })
        ))?;
    }
    Ok(())
}

fn prompt(
    session: &mut Session,
    rule: &Rule,
    term: Option<(&str, &str)>,
    dump: Option<&Path>,
) -> Result<Next> {
    let next_term = term.map_or("no term is left".into(), |(name, source)| {
        format!("next: {name} = {source}")
    });
    print_lines(&next_term)?;
    loop {
        write!(std::io::stdout(), "> ").and_then(|()| std::io::stdout().flush())?;
        let Some(line) = std::io::stdin().lock().lines().next().transpose()? else {
            return Ok(Next::End);
        };
        let (command, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let outcome = match command {
            "!nt" => return Ok(Next::Term),
            "!nr" => return Ok(Next::Rule),
            "!q" => return Ok(Next::Quit),
            "" => Ok(()),
            "!pr" => print_lines(&rule.json),
            "!pt" => print_lines(&next_term),
            "!p" => evaluate(session, rest).map(drop),
            "!w" => write_value(session, rest, dump.unwrap_or(Path::new("."))),
            _ if command.starts_with('!') => print_lines(HELP),
            _ => evaluate(session, line.trim()).and_then(|value| {
                print_lines(&format!("{}: {}", value.type_name(), shown(&value)))
            }),
        };
        outcome.unwrap_or_else(|error| terminal::error(&format!("{error:#}")));
    }
}

fn evaluate(session: &mut Session, line: &str) -> Result<Value> {
    let is_binding = |(name, rest): &(&str, &str)| {
        !rest.starts_with('=') && name.trim().chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let Some((name, source)) = line.split_once('=').filter(is_binding) else {
        return session.eval(line);
    };
    let value = session.eval(source.trim())?;
    session.bind(name.trim(), value.clone());
    Ok(value)
}

fn write_value(session: &Session, rest: &str, folder: &Path) -> Result<()> {
    let (file, source) = rest
        .trim()
        .split_once(' ')
        .context("write `!w FILE EXPR`")?;
    crate::files::replace(
        &folder.join(
            Path::new(file)
                .file_name()
                .context("FILE must be a file's name")?,
        ),
        csv(&session.eval(source)?),
    )
}

fn bare(array: &Array, value: f64) -> String {
    match array.element_value(value) {
        Value::Quantity(number, _) => Value::Float(number.float()).to_string(),
        plain => plain.to_string(),
    }
}

/// A value as a person wants to see it: Data with its first numbers, where the language prints only its shape.
pub fn shown(value: &Value) -> String {
    const MOST: usize = 8;
    let Some(array) = (if let Value::Array(array) = value {
        Some(array)
    } else {
        None
    })
    .filter(|array| array.form == Form::Data) else {
        return value.to_string();
    };
    let more = |count: usize| (count > MOST).then(|| "…".to_owned());
    let line = |row| {
        array
            .row(row)
            .take(MOST)
            .map(|value| bare(array, value))
            .chain(more(array.starts.len()))
            .collect::<Vec<_>>()
            .join("  ")
    };
    let title = format!(
        "{value}{}",
        array
            .unit
            .map(|unit| format!(" in {unit}"))
            .unwrap_or_default()
    );
    [title]
        .into_iter()
        .chain((0..array.rows.min(MOST)).map(line))
        .chain(more(array.rows))
        .collect::<Vec<_>>()
        .join("\n")
}

/// As prule: no header and no unit, and a row for each time, which comes first in nanoseconds.
fn csv(value: &Value) -> String {
    match value {
        Value::Array(array) => (0..array.rows)
            .map(|row| {
                let time = array
                    .clock
                    .as_ref()
                    .map(|clock| format!("{:.0}", (clock.start + row as f64 * clock.step) * 1e9));
                let time = time.or((array.form == Form::Data).then(String::new));
                time.into_iter()
                    .chain(array.row(row).map(|value| bare(array, value)))
                    .collect::<Vec<_>>()
                    .join(",")
                    + "\r\n"
            })
            .collect(),
        Value::Quantity(number, _) => format!("{}\r\n", number.float()),
        Value::Int(_) | Value::Float(_) => format!("{value}\r\n"),
        other => report::csv([vec![spreadsheet_text(&other.to_string())]]),
    }
}
