//! Finds the mistakes in an expression that show before any job is read.

use std::ops::Range;

use super::error::Error;
use super::filters::{FILTERS, TESTS};
use super::members::{ATTRIBUTES, METHODS};
use super::reduce::{Reduction, SCOPES};
use super::syntax::{Argument, Binary, Comparison, Expr, Kind};
use super::unit_rules::{Comparable, Side, comparable, plan};
use super::{Symbols, Unit, Value};
use crate::text::suggestion;

/// What is known of the inputs without a job.
pub trait Known {
    fn constant(&self, slot: usize) -> Option<&Value>;
    fn is_metric(&self, name: &str) -> bool;
    /// The unit of a field such as `job.duration`.
    fn field_unit(&self, object: &str, field: &str) -> Option<Unit>;
    /// The field that this one is most likely a typo of.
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

/// Where the last word of an expression stands, such as the `b` of `a.b`.
fn span_of_last(name: &str, expr: &Expr) -> Range<usize> {
    expr.span.end.saturating_sub(name.len())..expr.span.end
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
            let help = suggestion(name, known.iter().copied());
            self.report(Error::new(format!("unknown {what} `{name}`{help}")), span);
        }
    }

    fn report(&mut self, error: Error, span: &Range<usize>) {
        self.found.push(error.at(span));
    }

    /// Gives the expression's unit, if that is certain.
    fn walk(&mut self, expr: &Expr) -> Option<Side> {
        match &expr.kind {
            Kind::Constant(value) => return Side::of_scalar(value),
            Kind::Name(slot) => return Side::of_scalar(self.known.constant(*slot)?),
            Kind::Call(callee, arguments) => return self.call(callee, arguments),
            Kind::Attribute(owner, name) if self.known.is_metric(self.name_of(owner)) => {
                self.one_of("attribute", name, ATTRIBUTES, &span_of_last(name, expr));
            }
            Kind::Attribute(owner, name) if let Kind::Name(slot) = owner.kind => {
                return self.field(self.symbols.name(slot), name, &span_of_last(name, expr));
            }
            Kind::Filter(_, name, _) => self.one_of("filter", name, FILTERS, &expr.span),
            Kind::Test(_, name, _) => self.one_of("test", name, TESTS, &expr.span),
            Kind::Binary(op, left, right) => return self.arithmetic(*op, left, right, &expr.span),
            Kind::Compare(first, chain) => {
                self.comparisons(first, chain, &expr.span);
                return None;
            }
            _ => {}
        }
        for child in expr.kind.children() {
            self.walk(child);
        }
        None
    }

    fn field(&mut self, object: &str, name: &str, span: &Range<usize>) -> Option<Side> {
        if let Some(meant) = self.known.meant_field(object, name) {
            let help = suggestion(name, [meant]);
            self.report(
                Error::new(format!("`{object}` has no `{name}`{help}")),
                span,
            );
        }
        let unit = self.known.field_unit(object, name)?;
        Some(Side::in_unit(Some(unit)))
    }

    fn arithmetic(
        &mut self,
        op: Binary,
        left: &Expr,
        right: &Expr,
        span: &Range<usize>,
    ) -> Option<Side> {
        let left = self.walk(left);
        let right = self.walk(right);
        if op == Binary::Power {
            return None;
        }
        match plan(op, left?, right?, None) {
            Ok(plan) => Some(Side::in_unit(plan.unit)),
            Err(error) => {
                self.report(error, span);
                None
            }
        }
    }

    fn comparisons(&mut self, first: &Expr, chain: &[(Comparison, Expr)], span: &Range<usize>) {
        let mut left = self.walk(first);
        for (comparison, next) in chain {
            let right = self.walk(next);
            if comparison.needs_order()
                && let Some((left, right)) = left.zip(right)
                && let Comparable::No(error) = comparable(left, right)
            {
                self.report(error, span);
            }
            left = right;
        }
    }

    fn call(&mut self, callee: &Expr, arguments: &[Argument]) -> Option<Side> {
        for argument in arguments {
            self.walk(&argument.value);
        }
        let name = match &callee.kind {
            Kind::Attribute(owner, name) => {
                self.walk(owner);
                self.one_of("method", name, METHODS, &span_of_last(name, callee));
                name.to_string()
            }
            _ => self.name_of(callee).to_owned(),
        };
        let last = &arguments.last()?.value;
        let text = last.literal_text()?;
        let is_method = matches!(callee.kind, Kind::Attribute(..));
        let is_statistic = matches!(name.as_str(), "mean" | "median" | "std");
        if is_statistic || (is_method && Reduction::named(&name).is_some()) {
            self.one_of("scope", text, SCOPES, &last.span);
            return None;
        }
        let unit = match name.as_str() {
            "quantity" if arguments.len() == 1 => {
                Value::parse_quantity(text).map(|_| Unit::DIMENSIONLESS)
            }
            "quantity" | "to" => Unit::parse(text),
            _ => return None,
        };
        match unit {
            Ok(unit) => Some(Side::in_unit(Some(unit))),
            Err(error) => {
                self.report(error, &last.span);
                None
            }
        }
    }
}
