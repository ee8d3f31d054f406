//! The tree of an expression.

use std::ops::Range;

use super::{Value, tagger};
use crate::text::Text;

#[derive(Debug)]
pub struct Expr {
    pub span: Range<usize>,
    pub(super) kind: Kind,
    /// Levels of the tree from here down, which evaluation needs as levels of the stack.
    pub(super) height: usize,
}

#[derive(Debug)]
pub enum Kind {
    Constant(Value),
    Name(usize),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    /// Keys and values in turn.
    Dict(Vec<Expr>),
    Attribute(Box<Expr>, Text),
    Index(Box<Expr>, Box<Expr>),
    /// Start, stop and step; `None` where one is left out.
    Slice(Box<[Expr; 3]>),
    Call(Box<Expr>, Vec<Argument>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Logic(Logic, Box<Expr>, Box<Expr>),
    /// The condition, and the values if it holds and if not.
    Choice(Box<[Expr; 3]>),
    Comprehension(Box<Expr>, Vec<Clause>),
    /// The parts of an f-string, or the operands of Jinja's `~`.
    Join(Vec<Expr>),
    /// One field of an f-string, with its format spec.
    Formatted(Box<Expr>, Text),
    Filter(Box<Expr>, Text, Vec<Argument>),
    Test(Box<Expr>, Text, Vec<Argument>),
    /// A whole expression in the tagger's language, which has a tree of its own.
    Tagger(Box<tagger::Node>),
}

#[derive(Debug)]
pub struct Argument {
    pub name: Option<Text>,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Clause {
    pub targets: Vec<usize>,
    pub items: Expr,
    pub conditions: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Minus,
    Plus,
    Invert,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    In,
    NotIn,
    Is,
    IsNot,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Logic {
    And,
    Or,
}

impl Expr {
    /// Its value, if it is a literal.
    pub(super) fn constant(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Its text, if it is a string in quotes.
    pub(super) fn literal_text(&self) -> Option<&str> {
        self.constant()?.text().ok()
    }

    /// Where a tagger's rule compares `job.jobState`, which in cc-backend never finds it equal.
    pub fn comparison_of_state(&self) -> Option<Range<usize>> {
        match &self.kind {
            Kind::Tagger(node) => node.comparison_of_state(),
            _ => None,
        }
    }
}

impl Kind {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Constant(_) | Self::Name(_) | Self::Tagger(_) => Vec::new(),
            Self::List(all) | Self::Tuple(all) | Self::Dict(all) | Self::Join(all) => {
                all.iter().collect()
            }
            Self::Attribute(one, _) | Self::Unary(_, one) | Self::Formatted(one, _) => vec![one],
            Self::Index(a, b) | Self::Binary(_, a, b) | Self::Logic(_, a, b) => vec![a, b],
            Self::Slice(three) | Self::Choice(three) => three.iter().collect(),
            Self::Call(first, rest) | Self::Filter(first, _, rest) | Self::Test(first, _, rest) => {
                std::iter::once(&**first)
                    .chain(rest.iter().map(|argument| &argument.value))
                    .collect()
            }
            Self::Compare(first, rest) => std::iter::once(&**first)
                .chain(rest.iter().map(|(_, next)| next))
                .collect(),
            Self::Comprehension(item, clauses) => {
                let parts = clauses
                    .iter()
                    .flat_map(|clause| std::iter::once(&clause.items).chain(&clause.conditions));
                parts.chain([&**item]).collect()
            }
        }
    }
}

impl Binary {
    pub fn is_bitwise(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Xor)
    }
}

impl Comparison {
    pub fn needs_order(self) -> bool {
        matches!(
            self,
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual
        )
    }
}
