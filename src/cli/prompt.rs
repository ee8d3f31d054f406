//! The prompt of `sledger rules debug`.

use std::io::{BufRead, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::terminal::{self, BOLD, paint};
use crate::expr::Value;
use crate::files;
use crate::stages::judge::{Rule, RuleSet, Session};
use crate::text::{path_safe, printable};
use crate::tools::term_values::{csv, shown};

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

struct Stepper<'s, 'a> {
    session: &'s mut Session<'a>,
    /// Where each term's value is written.
    dump: Option<&'s Path>,
    job_id: i64,
    next: Next,
}

pub fn run(session: &mut Session, rules: &RuleSet, dump: Option<&Path>, job_id: i64) -> Result<()> {
    let mut stepper = Stepper {
        session,
        dump,
        job_id,
        next: Next::Term,
    };
    for rule in &rules.rules {
        stepper.step_through(rule)?;
        if stepper.next == Next::Quit {
            break;
        }
    }
    Ok(())
}

impl Stepper<'_, '_> {
    fn step_through(&mut self, rule: &Rule) -> Result<()> {
        let title = format!("Rule {}: {}", rule.tag, rule.name);
        say!("{}", paint(BOLD, printable(&title)))?;
        if let Err(why) = self.session.enter(rule) {
            return terminal::lines(&format!("not evaluated: {why}\n"));
        }
        if self.next == Next::Rule {
            self.next = Next::Term;
        }
        for (index, (name, source)) in rule.steps().enumerate() {
            self.pause(rule, &format!("next: {name} = {source}"))?;
            if self.next == Next::Quit {
                return Ok(());
            }
            match self.session.eval(source) {
                Ok(value) => self.take(rule, index, name, value)?,
                Err(error) => terminal::error(&format!("{error:#}")),
            }
        }
        self.pause(rule, "no term is left")?;
        if self.next == Next::Quit {
            return Ok(());
        }
        terminal::lines(&format!("{}\n\n", self.verdict(rule)))
    }

    fn pause(&mut self, rule: &Rule, next_term: &str) -> Result<()> {
        if self.next == Next::Term {
            self.next = prompt(self.session, rule, next_term, self.dump)?;
        }
        Ok(())
    }

    fn take(&mut self, rule: &Rule, index: usize, name: &str, value: Value) -> Result<()> {
        terminal::lines(&format!("{name} = {value}"))?;
        if let Some(folder) = self.dump {
            // With the job's id in the name, several jobs can share a folder.
            let file = format!(
                "{}_{index}_{}_{}.csv",
                path_safe(&rule.tag),
                path_safe(name),
                self.job_id
            );
            files::replace(&folder.join(file), csv(&value))?;
        }
        self.session.bind(name, value);
        Ok(())
    }

    fn verdict(&self, rule: &Rule) -> String {
        let finding = self.session.finding(rule);
        match (finding.error, finding.message) {
            (Some(error), _) => format!("error: {error}"),
            (None, Some(message)) => format!("match: {message}"),
            (None, None) if finding.matched => "match".into(),
            (None, None) => "no match".into(),
        }
    }
}

fn prompt(
    session: &mut Session,
    rule: &Rule,
    next_term: &str,
    dump: Option<&Path>,
) -> Result<Next> {
    terminal::lines(next_term)?;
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
            "!pr" => terminal::lines(&rule.json),
            "!pt" => terminal::lines(next_term),
            "!p" => evaluate(session, rest).map(drop),
            "!w" => write_value(session, rest, dump.unwrap_or(Path::new("."))),
            _ if command.starts_with('!') => terminal::lines(HELP),
            _ => evaluate(session, line.trim()).and_then(|value| {
                terminal::lines(&format!("{}: {}", value.type_name(), shown(&value)))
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
    let name = Path::new(file)
        .file_name()
        .context("FILE must be a file's name")?;
    files::replace(&folder.join(name), csv(&session.eval(source)?))
}
