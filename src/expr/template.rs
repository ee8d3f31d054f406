//! A rule's message: Jinja's statements around this language's expressions, or the tagger's Go template.
//!
//! MiniJinja renders the reports but cannot serve here: it has no way to give `/` or `>` a meaning for a quantity,
//! and prule's templates do arithmetic on them.

use std::fmt::{Display, Write};

use super::syntax::Expr;
use super::tagger::Hint;
use super::{Dialect, Env, Error, Result, Symbols, Value};

const MOST_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Template(pub(super) Vec<Node>);

#[derive(Debug)]
pub enum Node {
    Text(String),
    Print(Expr),
    /// The whole of a tagger's hint.
    Hint(Hint),
    If(Vec<(Expr, Template)>, Template),
    For(Box<Loop>),
    Set(Vec<usize>, Expr),
    With(Template),
}

#[derive(Debug)]
pub struct Loop {
    pub targets: Vec<usize>,
    pub items: Expr,
    pub condition: Option<Expr>,
    /// The slot of the name `loop`.
    pub loop_slot: usize,
    pub body: Template,
    /// Written if there is no item.
    pub otherwise: Template,
}

/// What a template is made of, for the checker.
#[derive(Default)]
pub struct Parts<'a> {
    pub expressions: Vec<&'a Expr>,
    /// The names that it binds itself.
    pub bound_slots: Vec<usize>,
}

enum Output {
    Kept(String),
    Dropped,
}

impl Output {
    fn push(&mut self, shown: impl Display) -> Result<()> {
        let Self::Kept(text) = self else {
            return Ok(());
        };
        if write!(text, "{shown}").is_err() || text.len() > MOST_BYTES {
            return Err(Error::over_budget("memory"));
        }
        Ok(())
    }
}

impl Template {
    pub fn go(source: &str, symbols: &mut Symbols) -> Result<Self> {
        Ok(Self(vec![Node::Hint(Hint::parse(source, symbols)?)]))
    }

    pub fn render(&self, env: &mut Env) -> Result<String> {
        match self.run(env, Output::Kept(String::with_capacity(256)))? {
            Output::Kept(text) => Ok(text),
            Output::Dropped => Ok(String::new()),
        }
    }

    /// Evaluates without keeping any text, for the errors alone.
    pub fn dry_run(&self, env: &mut Env) -> Result<()> {
        self.run(env, Output::Dropped)?;
        Ok(())
    }

    fn run(&self, env: &mut Env, mut out: Output) -> Result<Output> {
        let outer_dialect = env.dialect;
        if outer_dialect == Dialect::Python {
            env.dialect = Dialect::Jinja;
        }
        let written = self.write(env, &mut out);
        env.dialect = outer_dialect;
        written?;
        Ok(out)
    }

    fn write(&self, env: &mut Env, out: &mut Output) -> Result<()> {
        for node in &self.0 {
            env.spend_steps(1)?;
            match node {
                Node::Text(text) => out.push(text)?,
                Node::Print(expr) => out.push(env.eval(expr)?)?,
                Node::Hint(hint) => out.push(hint.render(env)?)?,
                Node::If(branches, otherwise) => {
                    let chosen = first_that_holds(branches, env)?;
                    chosen.unwrap_or(otherwise).write(env, out)?;
                }
                Node::For(each) => env.scoped(|env| each.write(env, out))?,
                Node::Set(targets, value) => {
                    let value = env.eval(value)?;
                    env.bind(targets, &value)?;
                }
                Node::With(body) => env.scoped(|env| body.write(env, out))?,
            }
        }
        Ok(())
    }

    pub fn parts(&self) -> Parts<'_> {
        let mut parts = Parts::default();
        let mut pending = vec![self];
        while let Some(template) = pending.pop() {
            for node in &template.0 {
                match node {
                    Node::Text(_) | Node::Hint(_) => {}
                    Node::Print(expr) => parts.expressions.push(expr),
                    Node::If(branches, otherwise) => {
                        for (condition, body) in branches {
                            parts.expressions.push(condition);
                            pending.push(body);
                        }
                        pending.push(otherwise);
                    }
                    Node::For(each) => {
                        parts.bound_slots.extend(&each.targets);
                        parts.bound_slots.push(each.loop_slot);
                        parts.expressions.extend(&each.condition);
                        parts.expressions.push(&each.items);
                        pending.extend([&each.body, &each.otherwise]);
                    }
                    Node::Set(targets, value) => {
                        parts.bound_slots.extend(targets);
                        parts.expressions.push(value);
                    }
                    Node::With(body) => pending.push(body),
                }
            }
        }
        parts
    }
}

fn first_that_holds<'a>(
    branches: &'a [(Expr, Template)],
    env: &mut Env,
) -> Result<Option<&'a Template>> {
    for (condition, body) in branches {
        let value = env.eval(condition)?;
        if value.truth().map_err(|error| error.at(&condition.span))? {
            return Ok(Some(body));
        }
    }
    Ok(None)
}

impl Loop {
    fn write(&self, env: &mut Env, out: &mut Output) -> Result<()> {
        let items = self.wanted_items(env)?;
        if items.is_empty() {
            return self.otherwise.write(env, out);
        }
        for (at, item) in items.iter().enumerate() {
            env.bind(&self.targets, item)?;
            env.set(
                self.loop_slot,
                Some(loop_value(at as i64, items.len() as i64)),
            );
            env.scoped(|env| self.body.write(env, out))?;
        }
        Ok(())
    }

    fn wanted_items(&self, env: &mut Env) -> Result<Vec<Value>> {
        let items = env.eval(&self.items)?;
        let mut wanted = Vec::new();
        for item in env.items(&items)?.iter() {
            env.bind(&self.targets, item)?;
            if env.all_hold(self.condition.as_slice())? {
                wanted.push(item.clone());
            }
        }
        Ok(wanted)
    }
}

fn loop_value(at: i64, length: i64) -> Value {
    Value::dict([
        ("index", Value::Int(at + 1)),
        ("index0", Value::Int(at)),
        ("revindex", Value::Int(length - at)),
        ("revindex0", Value::Int(length - at - 1)),
        ("length", Value::Int(length)),
        ("first", Value::Bool(at == 0)),
        ("last", Value::Bool(at + 1 == length)),
    ])
}
