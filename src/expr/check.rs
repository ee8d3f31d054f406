//! Finds the mistakes in an expression that show before any job is read.

use std::ops::Range;

use super::filters::{FILTERS, TESTS};
use super::methods::{ATTRIBUTES, METHODS};
use super::operators::{Comparable, Side, comparable, plan};
use super::reduce::{Reduction, SCOPES};
use super::syntax::{Argument, Binary, Comparison, Expr, Kind};
use super::{Error, Symbols, Unit, Value, parse_quantity};
use crate::text::suggestion;

/// What is known of the inputs without a job.
pub trait Known {
    fn constant(&self, slot: usize) -> Option<&Value>;
    fn is_metric(&self, name: &str) -> bool;
    /// The unit of a field such as `job.duration`.
    fn field_unit(&self, object: &str, field: &str) -> Option<Unit>;
    /// The field that this one must be a slip for.
    fn meant_field(&self, object: &str, field: &str) -> Option<&'static str>;
}

/// Each use of a name that the expression does not bind itself.
pub fn free_names(expr: &Expr) -> Vec<(usize, Range<usize>)> {
    let mut names: Vec<_> = expr
        .kind
        .children()
        .into_iter()
        .flat_map(free_names)
        .collect();
    match &expr.kind {
        Kind::Name(slot) => names.push((*slot, expr.span.clone())),
        Kind::Tagger(node) => names.extend(node.inputs()),
        Kind::Comprehension(_, clauses) => {
            names.retain(|(slot, _)| clauses.iter().all(|clause| !clause.targets.contains(slot)))
        }
        _ => {}
    }
    names
}

/// Members, scopes, units and filters that do not exist, and units that cannot meet.
pub fn check(expr: &Expr, symbols: &Symbols, known: &dyn Known) -> Vec<Error> {
    let mut checker = Checker {
        symbols,
        known,
        found: Vec::new(),
    };
    checker.walk(expr);
    checker.found
}

struct Checker<'a> {
    symbols: &'a Symbols,
    known: &'a dyn Known,
    found: Vec<Error>,
}

fn literal(argument: Option<&Argument>) -> Option<(&str, &Range<usize>)> {
    let Expr {
        kind: Kind::Constant(Value::Str(text)),
        span,
        ..
    } = &argument?.value
    else {
        return None;
    };
    Some((text, span))
}

fn side_of(value: &Value) -> Option<Side> {
    value.scalar().map(|(number, unit)| Side {
        unit,
        is_zero: number.float() == 0.0,
    })
}

impl Checker<'_> {
    fn name_of(&self, expr: &Expr) -> &str {
        if let Kind::Name(slot) = expr.kind {
            self.symbols.name(slot)
        } else {
            ""
        }
    }

    fn one_of(&mut self, what: &str, name: &str, known: &[&str], span: &Range<usize>) {
        if !known.contains(&name) {
            self.found.push(
                Error::new(format!(
                    "unknown {what} `{name}`{}",
                    suggestion(name, known.iter().copied())
                ))
                .at(span),
            );
        }
    }

    /// Gives the expression's unit, if that is certain.
    fn walk(&mut self, expr: &Expr) -> Option<Side> {
        let tail = |name: &str| expr.span.end.saturating_sub(name.len())..expr.span.end;
        match &expr.kind {
            Kind::Constant(value) => return side_of(value),
            Kind::Name(slot) => return side_of(self.known.constant(*slot)?),
            Kind::Call(callee, arguments) => return self.call(callee, arguments),
            Kind::Attribute(owner, name) if self.known.is_metric(self.name_of(owner)) => {
                self.one_of("attribute", name, ATTRIBUTES, &tail(name))
            }
            Kind::Attribute(owner, name) if !self.name_of(owner).is_empty() => {
                let object = self.name_of(owner).to_owned();
                if let Some(meant) = self.known.meant_field(&object, name) {
                    self.found.push(
                        Error::new(format!(
                            "`{object}` has no `{name}`{}",
                            suggestion(name, [meant])
                        ))
                        .at(&tail(name)),
                    );
                }
                return self.known.field_unit(&object, name).map(|unit| Side {
                    unit: Some(unit),
                    is_zero: false,
                });
            }
            Kind::Filter(_, name, _) => self.one_of("filter", name, FILTERS, &expr.span),
            Kind::Test(_, name, _) => self.one_of("test", name, TESTS, &expr.span),
            Kind::Binary(op, left, right) => {
                let (left, right) = (self.walk(left), self.walk(right));
                let planned = plan(*op, left?, right.filter(|_| *op != Binary::Power)?, None);
                return planned
                    .map(|plan| Side {
                        unit: plan.1,
                        is_zero: false,
                    })
                    .map_err(|error| self.found.push(error.at(&expr.span)))
                    .ok();
            }
            Kind::Compare(first, chain) => {
                let mut left = self.walk(first);
                for (comparison, next) in chain {
                    let right = self.walk(next);
                    let orders = matches!(
                        comparison,
                        Comparison::Less
                            | Comparison::LessOrEqual
                            | Comparison::Greater
                            | Comparison::GreaterOrEqual
                    );
                    if let Some(Comparable::No(error)) = left
                        .zip(right)
                        .filter(|_| orders)
                        .map(|(left, right)| comparable(left, right))
                    {
                        self.found.push(error.at(&expr.span));
                    }
                    left = right;
                }
                return None;
            }
            _ => {}
        }
        for child in expr.kind.children() {
            self.walk(child);
        }
        None
    }

    fn call(&mut self, callee: &Expr, arguments: &[Argument]) -> Option<Side> {
        for argument in arguments {
            self.walk(&argument.value);
        }
        let name = match &callee.kind {
            Kind::Attribute(owner, name) => {
                self.walk(owner);
                self.one_of(
                    "method",
                    name,
                    METHODS,
                    &(callee.span.end.saturating_sub(name.len())..callee.span.end),
                );
                name.to_string()
            }
            _ => self.name_of(callee).to_owned(),
        };
        let (text, span) = literal(arguments.last())?;
        let is_method = matches!(callee.kind, Kind::Attribute(..));
        let unit = match name.as_str() {
            "quantity" if arguments.len() == 1 => parse_quantity(text).map(|_| Unit::DIMENSIONLESS),
            "quantity" | "to" => Unit::parse(text),
            "mean" | "median" | "std" => return self.scope(text, span),
            _ if is_method && Reduction::named(&name).is_some() => return self.scope(text, span),
            _ => return None,
        };
        unit.map(|unit| Side {
            unit: Some(unit),
            is_zero: false,
        })
        .map_err(|error| self.found.push(error.at(span)))
        .ok()
    }

    fn scope(&mut self, name: &str, span: &Range<usize>) -> Option<Side> {
        self.one_of("scope", name, SCOPES, span);
        None
    }
}
