//! A rule's message: Jinja's statements around this language's expressions, or the tagger's Go template.
//!
//! MiniJinja renders the reports but cannot serve here: it has no way to give `/` or `>` a meaning for a quantity,
//! and prule's templates do arithmetic on them.

use std::fmt::Write;
use std::ops::Range;

use super::parser::Parser;
use super::syntax::{Dialect, Expr, Symbols};
use super::tagger::Hint;
use super::{Env, Error, Result, Value, lexer};

const MOST_NESTING: usize = 64;
const MOST_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Template(Vec<Node>);

#[derive(Debug)]
enum Node {
    Text(String),
    Print(Expr),
    /// The whole of a tagger's hint.
    Hint(Hint),
    If(Vec<(Expr, Template)>, Template),
    For {
        targets: Vec<usize>,
        items: Expr,
        condition: Option<Expr>,
        loop_slot: usize,
        body: Template,
        otherwise: Template,
    },
    Set(Vec<usize>, Expr),
    With(Template),
}

/// A tag, with its keyword and the place of what follows it.
struct Tag<'a> {
    keyword: &'a str,
    rest: Range<usize>,
    span: Range<usize>,
}

struct Reader<'a, 's> {
    source: &'a str,
    at: usize,
    symbols: &'s mut Symbols,
}

impl Template {
    pub fn jinja(source: &str, symbols: &mut Symbols) -> Result<Self> {
        let source = source.strip_suffix('\n').unwrap_or(source);
        Ok(Reader {
            source,
            at: 0,
            symbols,
        }
        .block(&[], 0..0, 0)?
        .0)
    }

    pub fn go(source: &str, symbols: &mut Symbols) -> Result<Self> {
        Ok(Self(vec![Node::Hint(Hint::parse(source, symbols)?)]))
    }

    pub fn render(&self, env: &mut Env) -> Result<String> {
        let mut text = String::with_capacity(256);
        self.run(env, Some(&mut text)).map(|()| text)
    }

    /// Evaluates without keeping any text, for the errors alone.
    pub fn rehearse(&self, env: &mut Env) -> Result<()> {
        self.run(env, None)
    }

    fn run(&self, env: &mut Env, out: Option<&mut String>) -> Result<()> {
        let outer = env.dialect;
        env.dialect = if outer == Dialect::Python {
            Dialect::Jinja
        } else {
            outer
        };
        let result = self.write(env, &mut { out });
        env.dialect = outer;
        result
    }

    fn write(&self, env: &mut Env, out: &mut Option<&mut String>) -> Result<()> {
        for node in &self.0 {
            env.spend_steps(1)?;
            match node {
                Node::Text(text) => out.iter_mut().for_each(|out| out.push_str(text)),
                Node::Print(expr) => env
                    .eval(expr)
                    .map(|value| out.iter_mut().for_each(|out| _ = write!(out, "{value}")))?,
                Node::Hint(hint) => {
                    let text = hint.render(env)?;
                    if let Some(out) = out {
                        out.push_str(&text);
                    }
                }
                Node::If(branches, otherwise) => {
                    let mut chosen = otherwise;
                    for (condition, body) in branches {
                        if env
                            .eval(condition)?
                            .truth()
                            .map_err(|error| error.at(&condition.span))?
                        {
                            chosen = body;
                            break;
                        }
                    }
                    chosen.write(env, out)?;
                }
                Node::For {
                    targets,
                    items,
                    condition,
                    loop_slot,
                    body,
                    otherwise,
                } => env.scoped(|env| {
                    let mut kept = Vec::new();
                    for item in env.eval(items).and_then(|items| env.items(&items))?.iter() {
                        env.bind(targets, item)?;
                        kept.extend(
                            condition
                                .as_ref()
                                .map_or(Ok(true), |condition| env.eval(condition)?.truth())?
                                .then(|| item.clone()),
                        );
                    }
                    for (at, item) in kept.iter().enumerate() {
                        env.bind(targets, item)?;
                        env.set(*loop_slot, Some(loop_value(at as i64, kept.len() as i64)));
                        env.scoped(|env| body.write(env, out))?;
                    }
                    if kept.is_empty() {
                        otherwise.write(env, out)
                    } else {
                        Ok(())
                    }
                })?,
                Node::Set(targets, value) => env
                    .eval(value)
                    .and_then(|value| env.bind(targets, &value))?,
                Node::With(body) => env.scoped(|env| body.write(env, out))?,
            }
            if out.as_ref().is_some_and(|out| out.len() > MOST_BYTES) {
                return Err(Error::over_budget("memory"));
            }
        }
        Ok(())
    }

    /// Every expression in the template, and every name that it binds.
    pub fn parts(&self) -> (Vec<&Expr>, Vec<usize>) {
        let (mut exprs, mut bound, mut pending) = (Vec::new(), Vec::new(), vec![self]);
        while let Some(template) = pending.pop() {
            for node in &template.0 {
                match node {
                    Node::Text(_) | Node::Hint(_) => {}
                    Node::Print(expr) => exprs.push(expr),
                    Node::If(branches, otherwise) => {
                        exprs.extend(branches.iter().map(|(condition, _)| condition));
                        pending.extend(branches.iter().map(|(_, body)| body).chain([otherwise]));
                    }
                    Node::For {
                        targets,
                        items,
                        condition,
                        loop_slot,
                        body,
                        otherwise,
                    } => {
                        bound.extend(targets.iter().chain([loop_slot]));
                        exprs.extend(condition.iter().chain([items]));
                        pending.extend([body, otherwise]);
                    }
                    Node::Set(targets, value) => {
                        bound.extend(targets);
                        exprs.push(value);
                    }
                    Node::With(body) => pending.push(body),
                }
            }
        }
        (exprs, bound)
    }
}

fn loop_value(at: i64, length: i64) -> Value {
    let counts = [
        ("index", at + 1),
        ("index0", at),
        ("revindex", length - at),
        ("revindex0", length - at - 1),
        ("length", length),
    ];
    Value::dict(
        counts
            .map(|(name, count)| (name, Value::Int(count)))
            .into_iter()
            .chain([
                ("first", (at == 0).into()),
                ("last", (at + 1 == length).into()),
            ]),
    )
}

impl<'a> Reader<'a, '_> {
    fn parser(&mut self, range: Range<usize>) -> Result<Parser<'_>> {
        Parser::new(self.source, range, Dialect::Jinja, self.symbols)
    }

    /// The text up to the next tag, and that tag. A `-` inside a delimiter strips the white space beside it.
    fn next(&mut self) -> Result<(&'a str, Option<Tag<'a>>)> {
        let (source, from) = (self.source, self.at);
        let Some(open) = source[from..]
            .match_indices('{')
            .map(|(at, _)| from + at)
            .find(|&at| source[at + 1..].starts_with(['{', '%', '#']))
        else {
            self.at = source.len();
            return Ok((&source[from..], None));
        };
        let opener = &source[open..open + 2];
        let closer = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")]
            .into_iter()
            .find(|(known, _)| *known == opener)
            .map_or("", |(_, closer)| closer);
        let mut close = open + 2;
        while !source[close..].starts_with(closer) {
            let next = source[close..].chars().next().ok_or_else(|| {
                Error::new(format!("`{opener}` is not closed by `{closer}`")).at(&(open..open + 2))
            })?;
            let string = if opener != "{#" && matches!(next, '"' | '\'') {
                lexer::string_length(&source[close..])
            } else {
                None
            };
            close += string.unwrap_or(next.len_utf8());
        }
        let inner = &source[open + 2..close];
        let text = if inner.starts_with('-') {
            source[from..open].trim_end()
        } else {
            &source[from..open]
        };
        let after = &source[close + 2..];
        self.at = source.len()
            - if inner.ends_with('-') {
                after.trim_start()
            } else {
                after
            }
            .len();
        let body = inner.strip_prefix(['-', '+']).unwrap_or(inner).trim_start();
        let keyword = if opener == "{%" {
            &body[..body
                .find(|c: char| !c.is_ascii_alphabetic())
                .unwrap_or(body.len())]
        } else {
            opener
        };
        let start = close - body.len() + if opener == "{%" { keyword.len() } else { 0 };
        Ok((
            text,
            Some(Tag {
                keyword,
                rest: start..(close - usize::from(inner.ends_with('-'))).max(start),
                span: open..close + 2,
            }),
        ))
    }

    /// Nodes up to one of the keywords in `ends`, and that tag.
    fn block(
        &mut self,
        ends: &[&str],
        opened: Range<usize>,
        depth: usize,
    ) -> Result<(Template, Tag<'a>)> {
        if depth > MOST_NESTING {
            return Err(
                Error::new("this is nested deeper than the limit of 64 levels").at(&opened),
            );
        }
        let mut nodes = Vec::new();
        loop {
            let (text, tag) = self.next()?;
            nodes.extend((!text.is_empty()).then(|| Node::Text(text.to_owned())));
            match (tag, ends.last()) {
                (None, None) => {
                    return Ok((
                        Template(nodes),
                        Tag {
                            keyword: "",
                            rest: 0..0,
                            span: 0..0,
                        },
                    ));
                }
                (None, Some(end)) => {
                    return Err(
                        Error::new(format!("this block is not closed by `{{% {end} %}}`"))
                            .at(&opened),
                    );
                }
                (Some(tag), _) if ends.contains(&tag.keyword) => return Ok((Template(nodes), tag)),
                (Some(tag), _) => nodes.extend(self.statement(tag, depth + 1)?),
            }
        }
    }

    fn otherwise(&mut self, tag: Tag, end: &str, depth: usize) -> Result<Template> {
        if tag.keyword == "else" {
            Ok(self.block(&[end], tag.span, depth)?.0)
        } else {
            Ok(Template::default())
        }
    }

    fn statement(&mut self, mut tag: Tag<'a>, depth: usize) -> Result<Option<Node>> {
        Ok(Some(match tag.keyword {
            "{#" => return Ok(None),
            "{{" => Node::Print(self.parser(tag.rest)?.whole()?),
            "if" => {
                let mut branches = Vec::new();
                while branches.is_empty() || tag.keyword == "elif" {
                    let condition = self.parser(tag.rest)?.whole()?;
                    let (body, end) = self.block(&["elif", "else", "endif"], tag.span, depth)?;
                    branches.push((condition, body));
                    tag = end;
                }
                Node::If(branches, self.otherwise(tag, "endif", depth)?)
            }
            "for" => {
                let mut parser = self.parser(tag.rest)?;
                let targets = parser.targets()?;
                let items = parser.expect("in").and_then(|()| parser.operation())?;
                let condition = parser.eat("if").then(|| parser.expression()).transpose()?;
                parser.end()?;
                let (body, end) = self.block(&["else", "endfor"], tag.span, depth)?;
                Node::For {
                    targets,
                    items,
                    condition,
                    loop_slot: self.symbols.slot("loop"),
                    body,
                    otherwise: self.otherwise(end, "endfor", depth)?,
                }
            }
            "set" | "with" => {
                let mut parser = self.parser(tag.rest)?;
                let set = Node::Set(
                    parser.targets()?,
                    parser.expect("=").and_then(|()| parser.whole())?,
                );
                if tag.keyword == "set" {
                    return Ok(Some(set));
                }
                let (mut body, _) = self.block(&["endwith"], tag.span, depth)?;
                body.0.insert(0, set);
                Node::With(body)
            }
            "raw" => {
                let from = self.at;
                let is_end = |at: &usize| {
                    self.source[at + 2..]
                        .trim_start_matches(['-', ' '])
                        .starts_with("endraw")
                };
                let end = self.source[from..]
                    .match_indices("{%")
                    .map(|(at, _)| from + at)
                    .find(is_end);
                self.at = end.ok_or_else(|| {
                    Error::new("this block is not closed by `{% endraw %}`").at(&tag.span)
                })?;
                let text = self.source[from..self.at].to_owned();
                self.next().map(|_| Node::Text(text))?
            }
            other => {
                return Err(Error::new(format!(
                    "`{other}` cannot stand here; a message can use if, for, set, with and raw"
                ))
                .at(&tag.span));
            }
        }))
    }
}
