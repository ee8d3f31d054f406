//! The tree of an expr-lang expression.

use std::ops::Range;

use regex::Regex;

use super::value::Go;

#[derive(Debug)]
pub struct Node {
    pub span: Range<usize>,
    pub(super) form: Form,
    /// Levels of the tree from here down, which evaluation needs as levels of the stack.
    pub(super) height: usize,
}

#[derive(Debug)]
pub enum Form {
    Constant(Go),
    /// A metric, a parameter, one of the rule's variables, or `job`, by its slot.
    Input(usize),
    /// A name from `let`, or a predicate's `#`, by its place among those in scope.
    Local(usize),
    List(Vec<Node>),
    /// A value and the fields or items that are taken from it in turn.
    Path(Box<Node>, Vec<Step>),
    Not(Box<Node>),
    Negative(Box<Node>),
    Binary(Operator, Box<[Node; 2]>),
    /// `a < b <= c`.
    Chain(Box<Node>, Vec<(Order, Node)>),
    /// `matches` with a pattern in quotes.
    Matches(Box<Node>, Regex),
    /// The condition, and the values if it holds and if not.
    Choice(Box<[Node; 3]>),
    /// The value, and the expression that sees it.
    Let(Box<[Node; 2]>),
    Call(Function, Vec<Node>),
    /// The array, and the expression for each of its items.
    Each(Predicate, Box<[Node; 2]>),
}

#[derive(Debug)]
pub struct Step {
    pub key: Node,
    /// Written `?.`: nil ends the path, and is its value.
    pub is_optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Or,
    And,
    Fallback,
    Equal,
    NotEqual,
    Order(Order),
    In,
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    Range,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Form {
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Self::Constant(_) | Self::Input(_) | Self::Local(_) => Vec::new(),
            Self::List(all) | Self::Call(_, all) => all.iter().collect(),
            Self::Not(one) | Self::Negative(one) | Self::Matches(one, _) => vec![one],
            Self::Binary(_, two) | Self::Let(two) | Self::Each(_, two) => two.iter().collect(),
            Self::Choice(three) => three.iter().collect(),
            Self::Path(first, steps) => {
                let keys = steps.iter().map(|step| &step.key);
                std::iter::once(&**first).chain(keys).collect()
            }
            Self::Chain(first, rest) => {
                let operands = rest.iter().map(|(_, operand)| operand);
                std::iter::once(&**first).chain(operands).collect()
            }
        }
    }
}

impl Node {
    /// Each use of an input, by its slot.
    pub fn inputs(&self) -> Vec<(usize, Range<usize>)> {
        if let Form::Input(slot) = self.form {
            return vec![(slot, self.span.clone())];
        }
        let children = self.form.children();
        children.into_iter().flat_map(Self::inputs).collect()
    }

    /// Where `job.jobState` is compared, which in cc-backend never finds it equal.
    pub fn comparison_of_state(&self) -> Option<Range<usize>> {
        use Operator::{Equal, In, NotEqual};
        if let Form::Binary(Equal | NotEqual | In, sides) = &self.form
            && sides.iter().any(Self::is_state)
        {
            return Some(self.span.clone());
        }
        let children = self.form.children();
        children.into_iter().find_map(Self::comparison_of_state)
    }

    fn is_state(&self) -> bool {
        match &self.form {
            Form::Path(_, steps) => steps.last().and_then(Step::name) == Some("jobState"),
            _ => false,
        }
    }
}

impl Step {
    pub fn name(&self) -> Option<&str> {
        match &self.key.form {
            Form::Constant(Go::Str(name)) => Some(name),
            _ => None,
        }
    }
}

/// A function whose second argument is evaluated for each item of its first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predicate {
    All,
    Any,
    None,
    One,
    Count,
    Filter,
    Map,
}

impl Predicate {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "all" => Self::All,
            "any" => Self::Any,
            "none" => Self::None,
            "one" => Self::One,
            "count" => Self::Count,
            "filter" => Self::Filter,
            "map" => Self::Map,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Abs,
    Ceil,
    Floor,
    Round,
    Int,
    Float,
    String,
    Len,
    Upper,
    Lower,
    Sum,
    Min,
    Max,
    Mean,
    Median,
}
