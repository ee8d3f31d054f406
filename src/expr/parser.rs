//! Tokens to a tree, by precedence climbing. From loosest to tightest:
//!
//! ```text
//! a if c else b      or      and      not      < <= > >= == != in is
//! |      ^      &      + -      ~ (Jinja)      * / // %      unary - + ~      **
//! x.a  x[i]  f(a)  x|filter (Jinja)  x is test (Jinja)
//! ```

use std::ops::Range;

use super::error::{Error, Result};
use super::format::{self, Piece};
use super::lexer::{self, Token, is_name};
use super::symbols::{Dialect, Symbols};
use super::syntax::{Argument, Binary, Clause, Comparison, Expr, Kind, Logic, Unary};
use super::{Value, tagger};
use crate::text::Text;

const MOST_NESTING: usize = 64;
/// A long chain such as `a + b + c` nests nothing, but is as deep in the tree as it is long.
const MOST_HEIGHT: usize = 256;
const KEYWORDS: &[&str] = &[
    "and", "or", "not", "if", "else", "for", "in", "is", "lambda", "import",
];

const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARE: u8 = 4;
const BIT_OR: u8 = 5;
const BIT_XOR: u8 = 6;
const BIT_AND: u8 = 7;
const SUM: u8 = 8;
const JOIN: u8 = 9;
const PRODUCT: u8 = 10;
const SIGN: u8 = 11;
const POWER: u8 = 12;

pub fn parse(source: &str, dialect: Dialect, symbols: &mut Symbols) -> Result<Expr> {
    if dialect == Dialect::Tagger {
        let node = tagger::parse(source, symbols)?;
        return Ok(Expr {
            span: node.span.clone(),
            kind: Kind::Tagger(Box::new(node)),
            height: 1,
        });
    }
    Parser::new(source, 0..source.len(), dialect, symbols)?.whole()
}

pub struct Parser<'a> {
    source: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    at: usize,
    dialect: Dialect,
    symbols: &'a mut Symbols,
    nesting: usize,
}

enum Infix {
    Logic(Logic),
    Binary(Binary),
    Join,
}

impl<'a> Parser<'a> {
    pub fn new(
        source: &'a str,
        range: Range<usize>,
        dialect: Dialect,
        symbols: &'a mut Symbols,
    ) -> Result<Self> {
        Ok(Self {
            source,
            tokens: lexer::tokens(source, range)?,
            at: 0,
            dialect,
            symbols,
            nesting: 0,
        })
    }

    pub fn whole(&mut self) -> Result<Expr> {
        let expr = self.tuple("", Self::expression)?;
        self.end()?;
        Ok(expr)
    }

    pub fn end(&self) -> Result<()> {
        if matches!(self.tokens[self.at].0, Token::End) {
            Ok(())
        } else {
            Err(self.unexpected("the end of the expression"))
        }
    }

    fn word_at(&self, offset: usize) -> &'a str {
        match self.tokens.get(self.at + offset) {
            Some((Token::Word(word), _)) => word,
            _ => "",
        }
    }

    fn start(&self) -> usize {
        self.tokens[self.at].1.start
    }

    pub fn eat(&mut self, word: &str) -> bool {
        let found = self.word_at(0) == word;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{word}`")))
        }
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let span = &self.tokens[self.at].1;
        let found = if span.is_empty() {
            "nothing".to_owned()
        } else {
            format!("`{}`", &self.source[span.clone()])
        };
        let help = match self.word_at(0) {
            "=" => "\nhelp: write `==` to compare",
            "&&" | "||" | "!" => "\nhelp: write `and`, `or` and `not`",
            _ => "",
        };
        Error::new(format!(
            "syntax error: expected {wanted}, found {found}{help}"
        ))
        .at(span)
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let word = self.word_at(0);
        if !is_name(word) {
            return Err(self.unexpected("a name"));
        }
        if word.starts_with("__") {
            return Err(Error::new(format!(
                "`{word}` is not available: a rule cannot reach Python's internals"
            ))
            .at(&self.tokens[self.at].1));
        }
        self.at += 1;
        Ok(word)
    }

    /// The names that a loop or an assignment binds.
    pub fn targets(&mut self) -> Result<Vec<usize>> {
        let bracketed = self.eat("(");
        let mut slots = Vec::new();
        while slots.is_empty() || self.eat(",") {
            let name = self.name()?;
            slots.push(self.symbols.slot(name));
        }
        if bracketed {
            self.expect(")")?;
        }
        Ok(slots)
    }

    fn node(&self, start: usize, kind: Kind) -> Result<Expr> {
        let span = start..self.tokens[self.at.saturating_sub(1)].1.end.max(start);
        let loops = if let Kind::Comprehension(_, clauses) = &kind {
            clauses.len()
        } else {
            0
        };
        let below = kind.children().iter().map(|child| child.height).max();
        let height = 1 + loops + below.unwrap_or(0);
        if height > MOST_HEIGHT {
            return Err(Error::new("this expression is too long; split it into terms").at(&span));
        }
        Ok(Expr { span, kind, height })
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        if self.nesting > MOST_NESTING {
            return Err(
                Error::new("this is nested deeper than the limit of 64 levels")
                    .at(&self.tokens[self.at].1),
            );
        }
        self.nesting += 1;
        let expr = parse(self);
        self.nesting -= 1;
        expr
    }

    pub fn expression(&mut self) -> Result<Expr> {
        self.nested(Self::conditional)
    }

    fn conditional(&mut self) -> Result<Expr> {
        let start = self.start();
        let if_true = self.operation()?;
        if !self.eat("if") {
            return Ok(if_true);
        }
        let condition = self.operation()?;
        let if_false = if self.dialect == Dialect::Jinja && self.word_at(0) != "else" {
            self.node(start, Kind::Constant(Value::Undefined))?
        } else {
            self.expect("else")?;
            self.expression()?
        };
        self.node(
            start,
            Kind::Choice(Box::new([condition, if_true, if_false])),
        )
    }

    /// An expression that does not take a following `if` for its own.
    pub fn operation(&mut self) -> Result<Expr> {
        self.binary(OR)
    }

    fn infix(&self) -> Option<(u8, Infix)> {
        use Dialect::*;
        Some(match (self.word_at(0), self.dialect) {
            ("or", _) => (OR, Infix::Logic(Logic::Or)),
            ("and", _) => (AND, Infix::Logic(Logic::And)),
            ("|", Python) => (BIT_OR, Infix::Binary(Binary::Or)),
            ("^", Python) => (BIT_XOR, Infix::Binary(Binary::Xor)),
            ("&", Python) => (BIT_AND, Infix::Binary(Binary::And)),
            ("+", _) => (SUM, Infix::Binary(Binary::Add)),
            ("-", _) => (SUM, Infix::Binary(Binary::Subtract)),
            ("~", Jinja) => (JOIN, Infix::Join),
            ("*", _) => (PRODUCT, Infix::Binary(Binary::Multiply)),
            ("/", _) => (PRODUCT, Infix::Binary(Binary::Divide)),
            ("//", _) => (PRODUCT, Infix::Binary(Binary::FloorDivide)),
            ("%", _) => (PRODUCT, Infix::Binary(Binary::Modulo)),
            ("**", _) => (POWER, Infix::Binary(Binary::Power)),

            _ => return None,
        })
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let (comparison, words) = match (self.word_at(0), self.word_at(1)) {
            ("<", _) => (Comparison::Less, 1),
            ("<=", _) => (Comparison::LessOrEqual, 1),
            (">", _) => (Comparison::Greater, 1),
            (">=", _) => (Comparison::GreaterOrEqual, 1),
            ("==", _) => (Comparison::Equal, 1),
            ("!=", _) => (Comparison::NotEqual, 1),
            ("in", _) => (Comparison::In, 1),
            ("not", "in") => (Comparison::NotIn, 2),
            ("is", "not") => (Comparison::IsNot, 2),
            ("is", _) => (Comparison::Is, 1),
            _ => return None,
        };
        self.at += words;
        Some(comparison)
    }

    fn binary(&mut self, loosest: u8) -> Result<Expr> {
        let start = self.start();
        let mut left = self.prefix(loosest)?;
        loop {
            let mut chain = Vec::new();
            while loosest <= COMPARE
                && let Some(comparison) = self.comparison()
            {
                chain.push((comparison, self.binary(COMPARE + 1)?));
            }
            if !chain.is_empty() {
                left = self.node(start, Kind::Compare(Box::new(left), chain))?;
            }
            let Some((level, infix)) = self.infix().filter(|(level, _)| *level >= loosest) else {
                return Ok(left);
            };
            self.at += 1;
            let right = if level == POWER {
                self.nested(|parser| parser.binary(SIGN))?
            } else {
                self.binary(level + 1)?
            };
            let kind = match infix {
                Infix::Logic(logic) => Kind::Logic(logic, Box::new(left), Box::new(right)),
                Infix::Binary(binary) => Kind::Binary(binary, Box::new(left), Box::new(right)),
                Infix::Join => Kind::Join(vec![left, right]),
            };
            left = self.node(start, kind)?;
        }
    }

    fn prefix(&mut self, loosest: u8) -> Result<Expr> {
        let start = self.start();
        let (unary, level) = match (self.word_at(0), self.dialect) {
            ("not", _) if loosest <= NOT => (Unary::Not, NOT),
            ("-" | "+", Dialect::Jinja) => return self.filtered(),
            ("-", _) => (Unary::Minus, SIGN),
            ("+", _) => (Unary::Plus, SIGN),
            ("~", Dialect::Python) => (Unary::Invert, SIGN),
            _ => return self.filtered(),
        };
        self.at += 1;
        let operand = self.nested(|parser| parser.binary(level))?;
        self.node(start, Kind::Unary(unary, Box::new(operand)))
    }

    /// In Jinja a sign binds tighter than a filter: `-x|abs` is `abs(-x)`.
    fn filtered(&mut self) -> Result<Expr> {
        let start = self.start();
        let sign = if self.eat("-") {
            Some(Unary::Minus)
        } else {
            self.eat("+").then_some(Unary::Plus)
        };
        let mut expr = self.postfix()?;
        if let Some(sign) = sign {
            expr = self.node(start, Kind::Unary(sign, Box::new(expr)))?;
        }
        while self.dialect == Dialect::Jinja {
            if self.eat("|") {
                let name = Text::from(self.name()?);
                let arguments = self.arguments_if_any()?;
                expr = self.node(start, Kind::Filter(Box::new(expr), name, arguments))?;
            } else if self.eat("is") {
                expr = self.test(start, expr)?;
            } else {
                break;
            }
        }
        Ok(expr)
    }

    /// What follows Jinja's `is`.
    fn test(&mut self, start: usize, subject: Expr) -> Result<Expr> {
        let is_negated = self.eat("not");
        let name = Text::from(self.name()?);
        let mut arguments = self.arguments_if_any()?;
        if matches!(self.tokens[self.at].0, Token::Literal(_)) {
            let value = self.atom()?;
            arguments.push(Argument { name: None, value });
        }
        let test = self.node(start, Kind::Test(Box::new(subject), name, arguments))?;
        if is_negated {
            return self.node(start, Kind::Unary(Unary::Not, Box::new(test)));
        }
        Ok(test)
    }

    fn arguments_if_any(&mut self) -> Result<Vec<Argument>> {
        if self.eat("(") {
            self.arguments()
        } else {
            Ok(Vec::new())
        }
    }

    fn postfix(&mut self) -> Result<Expr> {
        let start = self.start();
        let mut expr = self.atom()?;
        loop {
            let kind = if self.eat(".") {
                Kind::Attribute(Box::new(expr), self.name()?.into())
            } else if self.eat("[") {
                let key = self.tuple("]", Self::subscript)?;
                self.expect("]")?;
                Kind::Index(Box::new(expr), Box::new(key))
            } else if self.eat("(") {
                let arguments = self.arguments()?;
                self.literal_quantity(&expr, &arguments)
                    .unwrap_or_else(|| Kind::Call(Box::new(expr), arguments))
            } else {
                return Ok(expr);
            };
            expr = self.node(start, kind)?;
        }
    }

    /// `quantity('10 min')` is worked out here, and not again for each job.
    fn literal_quantity(&self, callee: &Expr, arguments: &[Argument]) -> Option<Kind> {
        let [Argument { name: None, value }] = arguments else {
            return None;
        };
        if !matches!(callee.kind, Kind::Name(slot) if self.symbols.name(slot) == "quantity") {
            return None;
        }
        let quantity = Value::parse_quantity(value.literal_text()?).ok()?;
        Some(Kind::Constant(quantity))
    }

    fn subscript(&mut self) -> Result<Expr> {
        let start = self.start();
        let part = |parser: &mut Self| match parser.word_at(0) {
            ":" | "," | "]" => parser.node(start, Kind::Constant(Value::None)),
            _ => parser.expression(),
        };
        let first = if self.word_at(0) == ":" {
            part(self)?
        } else {
            self.expression()?
        };
        if !self.eat(":") {
            return Ok(first);
        }
        let stop = part(self)?;
        let step = if self.eat(":") {
            part(self)?
        } else {
            self.node(start, Kind::Constant(Value::None))?
        };
        self.node(start, Kind::Slice(Box::new([first, stop, step])))
    }

    /// One item, or a tuple if there is a comma.
    fn tuple(&mut self, close: &str, item: fn(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let start = self.start();
        let first = item(self)?;
        if self.word_at(0) != "," {
            return Ok(first);
        }
        let items = self.more_items(first, close, item)?;
        let constants = items.iter().map(|item| item.constant().cloned()).collect();
        let kind = match constants {
            Some(constants) => Kind::Constant(Value::Tuple(constants)),
            None => Kind::Tuple(items),
        };
        self.node(start, kind)
    }

    fn more_items(
        &mut self,
        first: Expr,
        close: &str,
        item: fn(&mut Self) -> Result<Expr>,
    ) -> Result<Vec<Expr>> {
        let mut items = vec![first];
        while self.eat(",") && (close.is_empty() || self.word_at(0) != close) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Up to and with the closing bracket.
    fn arguments(&mut self) -> Result<Vec<Argument>> {
        let mut arguments = Vec::new();
        while !self.eat(")") {
            let mut name = None;
            if is_name(self.word_at(0)) && self.word_at(1) == "=" {
                name = Some(Text::from(self.word_at(0)));
                self.at += 2;
            }
            arguments.push(Argument {
                name,
                value: self.item_or_comprehension()?,
            });
            if self.word_at(0) != ")" && !self.eat(",") {
                return Err(self.unexpected("`,` or `)`"));
            }
        }
        Ok(arguments)
    }

    fn item_or_comprehension(&mut self) -> Result<Expr> {
        let start = self.start();
        let item = self.expression()?;
        let mut clauses = Vec::new();
        while self.eat("for") {
            let targets = self.targets()?;
            self.expect("in")?;
            let items = self.nested(Self::operation)?;
            let mut conditions = Vec::new();
            while self.eat("if") {
                conditions.push(self.nested(Self::operation)?);
            }
            clauses.push(Clause {
                targets,
                items,
                conditions,
            });
        }
        if clauses.is_empty() {
            Ok(item)
        } else {
            self.node(start, Kind::Comprehension(Box::new(item), clauses))
        }
    }

    fn atom(&mut self) -> Result<Expr> {
        let start = self.start();
        let token = self.tokens[self.at].0.clone();
        let lower_case = self.dialect != Dialect::Python;
        let kind = match token {
            Token::Word(word) if is_name(word) && !KEYWORDS.contains(&word) => match self.name()? {
                "True" => Kind::Constant(true.into()),
                "False" => Kind::Constant(false.into()),
                "None" => Kind::Constant(Value::None),
                "true" | "false" if lower_case => Kind::Constant((word == "true").into()),
                "none" | "nil" if lower_case => Kind::Constant(Value::None),
                name => Kind::Name(self.symbols.slot(name)),
            },
            Token::Literal(_) | Token::FString(_) | Token::Word("(" | "[" | "{") => {
                self.at += 1;
                match token {
                    Token::Literal(value) => Kind::Constant(value),
                    Token::FString(inner) => self.f_string(inner)?,
                    Token::Word("(") if self.eat(")") => Kind::Tuple(Vec::new()),
                    Token::Word("(") => {
                        let inner = self.tuple(")", Self::item_or_comprehension)?;
                        self.expect(")")?;
                        return Ok(inner);
                    }
                    Token::Word("[") => self.list()?,
                    _ => self.dict()?,
                }
            }
            _ => return Err(self.unexpected("a value")),
        };
        self.node(start, kind)
    }

    fn list(&mut self) -> Result<Kind> {
        if self.eat("]") {
            return Ok(Kind::List(Vec::new()));
        }
        let start = self.start();
        let first = self.item_or_comprehension()?;
        let is_comprehension = matches!(first.kind, Kind::Comprehension(..))
            && first.span == (start..self.tokens[self.at - 1].1.end);
        let kind = if is_comprehension && self.word_at(0) == "]" && !self.is_inner_list(&first) {
            first.kind
        } else {
            Kind::List(self.more_items(first, "]", Self::expression)?)
        };
        self.expect("]")?;
        Ok(kind)
    }

    /// Tells `[[x for x in y]]`, a list of one list, from `[[x] for x in y]`.
    fn is_inner_list(&self, comprehension: &Expr) -> bool {
        let Kind::Comprehension(item, _) = &comprehension.kind else {
            return false;
        };
        self.source[comprehension.span.start..item.span.start].contains('[')
    }

    fn dict(&mut self) -> Result<Kind> {
        let mut parts = Vec::new();
        while !self.eat("}") {
            parts.push(self.expression()?);
            self.expect(":")?;
            parts.push(self.expression()?);
            if self.word_at(0) != "}" {
                self.expect(",")?;
            }
        }
        Ok(Kind::Dict(parts))
    }

    fn f_string(&mut self, inner: Range<usize>) -> Result<Kind> {
        let mut parts = Vec::new();
        let pieces = format::pieces(&self.source[inner.clone()]);
        for piece in pieces.map_err(|error| error.at(&inner))? {
            let kind = match piece {
                Piece::Text(text) => Kind::Constant(lexer::unescape(text).as_str().into()),
                Piece::Field { at, field, spec } => {
                    let range = inner.start + at..inner.start + at + field.len();
                    let mut parser = Parser::new(self.source, range, self.dialect, self.symbols)?;
                    parser.nesting = self.nesting + 1;
                    Kind::Formatted(Box::new(parser.whole()?), spec.into())
                }
            };
            parts.push(self.node(inner.start, kind)?);
        }
        Ok(Kind::Join(parts))
    }
}
