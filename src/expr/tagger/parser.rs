//! expr-lang's tokens to a tree, by precedence climbing. From loosest to tightest:
//!
//! ```text
//! let x = a; b      c ? a : b      if c { a } else { b }      x | f()      or ||      and &&
//! == != < <= > >= in contains startsWith endsWith matches      ..      + -      not !      * / %
//! unary - +      ** ^      ??      x.a  x?.a  x[i]  f(a)
//! ```

use std::ops::Range;

use super::functions::BUILTIN_NAMES;
use super::lexer::{self, Token};
use super::operators::regex;
use super::refusals::{MOST_NESTING, too_deep, unsupported};
use super::syntax::{Form, Function, Node, Operator, Order, Predicate, Step};
use super::value::Go;
use crate::expr::Symbols;
use crate::expr::error::{Error, Result};
use crate::expr::lexer::is_name;

/// A long chain such as `a + b + c` nests nothing, but is as deep in the tree as it is long.
const MOST_HEIGHT: usize = 256;
const LIMITS: [&str; 4] = ["peak", "normal", "caution", "alert"];
/// The item that a predicate is asked about.
const ITEM: &str = "#";

const LOOSEST: u16 = 0;
const COMPARISON: u16 = 20;
const NOT: u16 = 50;
const SIGN: u16 = 90;

pub fn parse(source: &str, symbols: &mut Symbols) -> Result<Node> {
    let mut parser = Parser {
        source,
        tokens: lexer::tokens(source)?,
        at: 0,
        symbols,
        locals: Vec::new(),
        nesting: 0,
    };
    let node = parser.expression(LOOSEST)?;
    match parser.tokens[parser.at].0 {
        Token::End => Ok(node),
        Token::Word(";") => Err(unsupported("`;` outside `let`").at(parser.span())),
        _ => Err(parser.unexpected("the end of the expression")),
    }
}

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    at: usize,
    symbols: &'a mut Symbols,
    /// The names in scope from `let` and from predicates, the innermost last.
    locals: Vec<&'a str>,
    nesting: usize,
}

struct Infix {
    operator: Operator,
    precedence: u16,
    /// Written with `not` before it.
    is_negated: bool,
}

fn operator(word: &str) -> Option<(Operator, u16)> {
    Some(match word {
        "or" | "||" => (Operator::Or, 10),
        "and" | "&&" => (Operator::And, 15),
        "==" => (Operator::Equal, COMPARISON),
        "!=" => (Operator::NotEqual, COMPARISON),
        "<" => (Operator::Order(Order::Less), COMPARISON),
        "<=" => (Operator::Order(Order::LessOrEqual), COMPARISON),
        ">" => (Operator::Order(Order::Greater), COMPARISON),
        ">=" => (Operator::Order(Order::GreaterOrEqual), COMPARISON),
        "in" => (Operator::In, COMPARISON),
        "contains" => (Operator::Contains, COMPARISON),
        "startsWith" => (Operator::StartsWith, COMPARISON),
        "endsWith" => (Operator::EndsWith, COMPARISON),
        "matches" => (Operator::Matches, COMPARISON),
        ".." => (Operator::Range, 25),
        "+" => (Operator::Add, 30),
        "-" => (Operator::Subtract, 30),
        "*" => (Operator::Multiply, 60),
        "/" => (Operator::Divide, 60),
        "%" => (Operator::Remainder, 60),
        "**" | "^" => (Operator::Power, 100),
        "??" => (Operator::Fallback, 500),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    fn word_at(&self, offset: usize) -> &'a str {
        match self.tokens.get(self.at + offset) {
            Some((Token::Word(word), _)) => word,
            _ => "",
        }
    }

    fn span(&self) -> &Range<usize> {
        &self.tokens[self.at].1
    }

    fn eat(&mut self, word: &str) -> bool {
        let is_there = self.word_at(0) == word;
        self.at += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, word: &str) -> Result<()> {
        if self.eat(word) {
            return Ok(());
        }
        Err(self.unexpected(&format!("`{word}`")))
    }

    fn unexpected(&self, wanted: &str) -> Error {
        let found = match &self.source[self.span().clone()] {
            "" => "nothing".to_owned(),
            "=" => "`=`\nhelp: write `==` to compare".to_owned(),
            text => format!("`{text}`"),
        };
        Error::new(format!("syntax error: expected {wanted}, found {found}")).at(self.span())
    }

    fn name(&mut self) -> Result<&'a str> {
        let word = self.word_at(0);
        if !is_name(word) {
            return Err(self.unexpected("a name"));
        }
        self.at += 1;
        Ok(word)
    }

    /// From `start` to the last token taken.
    fn span_from(&self, start: usize) -> Range<usize> {
        start..self.tokens[self.at.saturating_sub(1)].1.end.max(start)
    }

    fn node(&self, start: usize, form: Form) -> Result<Node> {
        let span = self.span_from(start);
        let below = form.children().iter().map(|child| child.height).max();
        let height = 1 + below.unwrap_or(0);
        if height > MOST_HEIGHT {
            return Err(
                Error::new("this expression is too long; split it into variables").at(&span),
            );
        }
        Ok(Node { span, form, height })
    }

    fn expression(&mut self, loosest: u16) -> Result<Node> {
        if self.nesting > MOST_NESTING {
            return Err(too_deep().at(self.span()));
        }
        self.nesting += 1;
        let node = match self.word_at(0) {
            "let" if loosest == LOOSEST => self.declaration(),
            "if" if loosest == LOOSEST => self.if_else(),
            _ if loosest == LOOSEST => self.conditional(),
            _ => self.operations(loosest),
        };
        self.nesting -= 1;
        node
    }

    fn with_local(&mut self, name: &'a str) -> Result<Node> {
        self.locals.push(name);
        let body = self.expression(LOOSEST);
        self.locals.pop();
        body
    }

    fn declaration(&mut self) -> Result<Node> {
        let start = self.span().start;
        self.expect("let")?;
        let name = self.name()?;
        if self.locals.contains(&name) || BUILTIN_NAMES.contains(&name) {
            let message = format!("cc-backend refuses to declare `{name}` again\nhelp: rename it");
            return Err(Error::new(message).at(&self.span_from(start)));
        }
        self.expect("=")?;
        let value = self.expression(LOOSEST)?;
        self.expect(";")?;
        let body = self.with_local(name)?;
        self.node(start, Form::Let(Box::new([value, body])))
    }

    fn if_else(&mut self) -> Result<Node> {
        let start = self.span().start;
        self.expect("if")?;
        let condition = self.expression(LOOSEST)?;
        let then = self.block()?;
        self.expect("else")?;
        let otherwise = match self.word_at(0) {
            "if" => self.expression(LOOSEST)?,
            _ => self.block()?,
        };
        self.node(start, Form::Choice(Box::new([condition, then, otherwise])))
    }

    fn block(&mut self) -> Result<Node> {
        self.expect("{")?;
        let inner = self.expression(LOOSEST)?;
        self.expect("}")?;
        Ok(inner)
    }

    fn conditional(&mut self) -> Result<Node> {
        let start = self.span().start;
        let condition = self.operations(LOOSEST)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        if self.word_at(0) == ":" {
            return Err(unsupported("`?:`").at(self.span()));
        }
        let then = self.expression(LOOSEST)?;
        self.expect(":")?;
        let otherwise = self.expression(LOOSEST)?;
        self.node(start, Form::Choice(Box::new([condition, then, otherwise])))
    }

    fn next_infix(&self) -> Option<Infix> {
        use Operator::{Contains, EndsWith, In, Matches, StartsWith};
        let is_negated = self.word_at(0) == "not";
        let (operator, precedence) = operator(self.word_at(usize::from(is_negated)))?;
        let can_be_negated = matches!(operator, In | Contains | StartsWith | EndsWith | Matches);
        (can_be_negated || !is_negated).then_some(Infix {
            operator,
            precedence,
            is_negated,
        })
    }

    fn operations(&mut self, loosest: u16) -> Result<Node> {
        let start = self.span().start;
        let mut left = self.unary()?;
        let mut follows_fallback = false;
        loop {
            if loosest == LOOSEST && self.eat("|") {
                left = self.call(start, Some(left))?;
                follows_fallback = false;
                continue;
            }
            let Some(infix) = self.next_infix().filter(|next| next.precedence >= loosest) else {
                return Ok(left);
            };
            if follows_fallback && infix.operator != Operator::Fallback {
                let message = "cc-backend refuses another operator after `??`\nhelp: put brackets round `a ?? b`";
                return Err(Error::new(message).at(self.span()));
            }
            follows_fallback = infix.operator == Operator::Fallback;
            left = match infix.operator {
                Operator::Order(_) => self.chain(start, left)?,
                _ => self.binary(start, left, &infix)?,
            };
        }
    }

    fn chain(&mut self, start: usize, first: Node) -> Result<Node> {
        let mut rest = Vec::new();
        while let Some((Operator::Order(order), _)) = operator(self.word_at(0)) {
            self.at += 1;
            rest.push((order, self.expression(COMPARISON + 1)?));
        }
        self.node(start, Form::Chain(Box::new(first), rest))
    }

    fn binary(&mut self, start: usize, left: Node, infix: &Infix) -> Result<Node> {
        self.at += 1 + usize::from(infix.is_negated);
        let right = match infix.operator {
            Operator::Power => self.expression(infix.precedence)?,
            _ => self.expression(infix.precedence + 1)?,
        };
        let form = match (infix.operator, &right.form) {
            (Operator::Matches, Form::Constant(Go::Str(pattern))) => {
                let pattern = regex(pattern).map_err(|error| error.at(&right.span))?;
                Form::Matches(Box::new(left), pattern)
            }
            _ => Form::Binary(infix.operator, Box::new([left, right])),
        };
        let node = self.node(start, form)?;
        if infix.is_negated {
            return self.node(start, Form::Not(Box::new(node)));
        }
        Ok(node)
    }

    fn unary(&mut self) -> Result<Node> {
        let start = self.span().start;
        if self.eat("not") || self.eat("!") {
            let operand = self.expression(NOT)?;
            return self.node(start, Form::Not(Box::new(operand)));
        }
        if self.eat("-") {
            let operand = self.expression(SIGN)?;
            return self.node(start, Form::Negative(Box::new(operand)));
        }
        if self.eat("+") {
            return self.expression(SIGN);
        }
        self.path()
    }

    fn path(&mut self) -> Result<Node> {
        let start = self.span().start;
        let first = self.atom()?;
        let mut steps: Vec<Step> = Vec::new();
        while let Some(step) = self.step()? {
            // In Go this map has a type whose missing key is 0, and not nil.
            let is_of_limits = steps.last().and_then(Step::name) == Some("limits");
            if let Some(name) = step
                .name()
                .filter(|name| is_of_limits && !LIMITS.contains(name))
            {
                let help = crate::text::suggestion(name, LIMITS);
                return Err(
                    Error::new(format!("there is no limit `{name}`{help}")).at(&step.key.span)
                );
            }
            steps.push(step);
        }
        if self.word_at(0) == "(" {
            return Err(unsupported("calling a method").at(&self.span_from(start)));
        }
        if steps.is_empty() {
            return Ok(first);
        }
        self.node(start, Form::Path(Box::new(first), steps))
    }

    fn step(&mut self) -> Result<Option<Step>> {
        let is_optional = self.eat("?.");
        let key = if self.eat("[") {
            self.index()?
        } else if is_optional || self.eat(".") {
            let start = self.span().start;
            let name = self.name()?;
            self.node(start, Form::Constant(Go::Str(name.into())))?
        } else {
            return Ok(None);
        };
        Ok(Some(Step { key, is_optional }))
    }

    fn index(&mut self) -> Result<Node> {
        let refuse_slice = |parser: &Self| match parser.word_at(0) {
            ":" => Err(unsupported("a slice such as `[1:3]`").at(parser.span())),
            _ => Ok(()),
        };
        refuse_slice(self)?;
        let key = self.expression(LOOSEST)?;
        refuse_slice(self)?;
        self.expect("]")?;
        Ok(key)
    }

    fn atom(&mut self) -> Result<Node> {
        let start = self.span().start;
        let form = match self.tokens[self.at].0.clone() {
            Token::Literal(value) => Form::Constant(value),
            Token::Word("true") => Form::Constant(Go::Bool(true)),
            Token::Word("false") => Form::Constant(Go::Bool(false)),
            Token::Word("nil") => Form::Constant(Go::Nil),
            Token::Word("(") => return self.bracketed(),
            Token::Word("[") => return self.list(),
            Token::Word("{") => return Err(unsupported("a map such as `{a: 1}`").at(self.span())),
            Token::Word(word) if self.word_at(1) == "(" && is_name(word) => {
                return self.call(start, None);
            }
            Token::Word(word) => self.named(word)?,
            Token::End => return Err(self.unexpected("a value")),
        };
        self.at += 1;
        self.node(start, form)
    }

    fn named(&mut self, word: &str) -> Result<Form> {
        if let Some(place) = self.locals.iter().rposition(|local| *local == word) {
            return Ok(Form::Local(place));
        }
        if word.starts_with(['#', '$']) && word != ITEM {
            return Err(unsupported(&format!("`{word}`")).at(self.span()));
        }
        let is_keyword = operator(word).is_some() || matches!(word, "let" | "if" | "else");
        if is_keyword || !is_name(word) {
            return Err(self.unexpected("a value"));
        }
        Ok(Form::Input(self.symbols.slot(word)))
    }

    fn bracketed(&mut self) -> Result<Node> {
        self.expect("(")?;
        let inner = self.expression(LOOSEST)?;
        self.expect(")")?;
        Ok(inner)
    }

    fn list(&mut self) -> Result<Node> {
        let start = self.span().start;
        self.expect("[")?;
        let items = self.items_until("]")?;
        self.node(start, Form::List(items))
    }

    fn items_until(&mut self, close: &str) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.expression(LOOSEST)?);
            if self.word_at(0) != close {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    /// `piped` is what stands before a `|`, and is the first argument.
    fn call(&mut self, start: usize, piped: Option<Node>) -> Result<Node> {
        let name_span = self.span().clone();
        let name = self.name()?;
        self.expect("(")?;
        if let Some(predicate) = Predicate::named(name) {
            return self.each(start, predicate, piped);
        }
        let Some(function) = Function::named(name) else {
            return Err(unsupported(&format!("the function `{name}`")).at(&name_span));
        };
        let mut arguments = Vec::from_iter(piped);
        arguments.extend(self.items_until(")")?);
        if !function.arguments().contains(&arguments.len()) {
            let given = crate::text::counted(arguments.len(), "argument");
            return Err(unsupported(&format!("`{name}` with {given}")).at(&name_span));
        }
        self.node(start, Form::Call(function, arguments))
    }

    fn each(&mut self, start: usize, predicate: Predicate, piped: Option<Node>) -> Result<Node> {
        let array = match piped {
            Some(array) => array,
            None => self.array_of_predicate()?,
        };
        let has_braces = self.eat("{");
        let body = self.with_local(ITEM)?;
        if has_braces {
            self.expect("}")?;
        }
        self.expect(")")?;
        self.node(start, Form::Each(predicate, Box::new([array, body])))
    }

    fn array_of_predicate(&mut self) -> Result<Node> {
        let array = self.expression(LOOSEST)?;
        if self.word_at(0) == ")" {
            return Err(unsupported("this function without a predicate").at(self.span()));
        }
        self.expect(",")?;
        Ok(array)
    }
}
