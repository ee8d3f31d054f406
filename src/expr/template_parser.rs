//! The text of a Jinja template to its nodes.

use std::ops::Range;

use super::parser::Parser;
use super::template::{Loop, Node, Template};
use super::{Dialect, Error, Result, Symbols, lexer};

const MOST_NESTING: usize = 64;
/// The bytes of a delimiter, such as `{%`.
const DELIMITER: usize = 2;

impl Template {
    pub fn jinja(source: &str, symbols: &mut Symbols) -> Result<Self> {
        let source = source.strip_suffix('\n').unwrap_or(source);
        let mut reader = Reader {
            source,
            at: 0,
            symbols,
            nesting: 0,
        };
        let (template, _) = reader.nodes_until(&[])?;
        Ok(template)
    }
}

struct Tag<'a> {
    /// A statement's first word. For a comment and for an expression, the opening delimiter.
    keyword: &'a str,
    /// What follows the keyword.
    rest: Range<usize>,
    span: Range<usize>,
}

struct Reader<'a, 's> {
    source: &'a str,
    at: usize,
    symbols: &'s mut Symbols,
    nesting: usize,
}

impl<'a> Reader<'a, '_> {
    fn parser(&mut self, tag: &Tag) -> Result<Parser<'_>> {
        Parser::new(self.source, tag.rest.clone(), Dialect::Jinja, self.symbols)
    }

    /// The text up to the next tag, and that tag. A `-` inside a delimiter strips the white space beside it.
    fn next(&mut self) -> Result<(&'a str, Option<Tag<'a>>)> {
        let rest = &self.source[self.at..];
        let mut braces = rest.match_indices('{').map(|(at, _)| at);
        let Some(text_length) = braces.find(|&at| rest[at + 1..].starts_with(['{', '%', '#']))
        else {
            self.at = self.source.len();
            return Ok((rest, None));
        };
        let open = self.at + text_length;
        let close = self.closing_delimiter(open)?;
        let inner = &self.source[open + DELIMITER..close];
        let mut text = &rest[..text_length];
        if inner.starts_with('-') {
            text = text.trim_end();
        }
        let mut after = &self.source[close + DELIMITER..];
        if inner.ends_with('-') {
            after = after.trim_start();
        }
        self.at = self.source.len() - after.len();
        Ok((text, Some(self.tag(open, close))))
    }

    /// Where the tag that opens at `open` is closed. A delimiter in quotes closes nothing.
    fn closing_delimiter(&self, open: usize) -> Result<usize> {
        let opener = &self.source[open..open + DELIMITER];
        let closer = match opener {
            "{{" => "}}",
            "{%" => "%}",
            _ => "#}",
        };
        let mut at = open + DELIMITER;
        while let Some(next) = self.source[at..].chars().next() {
            let rest = &self.source[at..];
            if rest.starts_with(closer) {
                return Ok(at);
            }
            at += match next {
                '"' | '\'' if opener != "{#" => lexer::string_length(rest).unwrap_or(1),
                _ => next.len_utf8(),
            };
        }
        let error = Error::new(format!("`{opener}` is not closed by `{closer}`"));
        Err(error.at(&(open..open + DELIMITER)))
    }

    fn tag(&self, open: usize, close: usize) -> Tag<'a> {
        let opener = &self.source[open..open + DELIMITER];
        let inner = &self.source[open + DELIMITER..close];
        let body = inner.strip_prefix(['-', '+']).unwrap_or(inner).trim_start();
        let mut keyword = opener;
        let mut start = close - body.len();
        if opener == "{%" {
            keyword = &body[..body.bytes().take_while(u8::is_ascii_alphabetic).count()];
            start += keyword.len();
        }
        let end = close - usize::from(inner.ends_with('-'));
        Tag {
            keyword,
            rest: start..end.max(start),
            span: open..close + DELIMITER,
        }
    }

    /// Nodes up to a tag with one of the keywords in `ends`, and that tag, unless the text ends first.
    fn nodes_until(&mut self, ends: &[&str]) -> Result<(Template, Option<Tag<'a>>)> {
        let mut nodes = Vec::new();
        loop {
            let (text, tag) = self.next()?;
            if !text.is_empty() {
                nodes.push(Node::Text(text.to_owned()));
            }
            match tag {
                Some(tag) if tag.keyword == "{#" => {}
                Some(tag) if !ends.contains(&tag.keyword) => nodes.push(self.statement(tag)?),
                end => return Ok((Template(nodes), end)),
            }
        }
    }

    /// The body of the tag `opened`, and the tag that ends it. The last of `ends` closes the whole statement.
    fn block(&mut self, opened: &Tag, ends: &[&str]) -> Result<(Template, Tag<'a>)> {
        if self.nesting == MOST_NESTING {
            let error = Error::new("this is nested deeper than the limit of 64 levels");
            return Err(error.at(&opened.span));
        }
        self.nesting += 1;
        let (body, end) = self.nodes_until(ends)?;
        self.nesting -= 1;
        let end = end.ok_or_else(|| not_closed(opened, ends.last().unwrap_or(&"")))?;
        Ok((body, end))
    }

    fn else_block(&mut self, tag: &Tag, end: &str) -> Result<Template> {
        if tag.keyword != "else" {
            return Ok(Template::default());
        }
        let (body, _) = self.block(tag, &[end])?;
        Ok(body)
    }

    fn statement(&mut self, tag: Tag<'a>) -> Result<Node> {
        match tag.keyword {
            "{{" => Ok(Node::Print(self.parser(&tag)?.whole()?)),
            "if" => self.if_statement(tag),
            "for" => self.for_statement(&tag),
            "set" => self.assignment(&tag),
            "with" => {
                let assignment = self.assignment(&tag)?;
                let (mut body, _) = self.block(&tag, &["endwith"])?;
                body.0.insert(0, assignment);
                Ok(Node::With(body))
            }
            "raw" => self.raw_text(&tag),
            other => {
                let message = format!(
                    "`{other}` cannot stand here; a message can use if, for, set, with and raw"
                );
                Err(Error::new(message).at(&tag.span))
            }
        }
    }

    fn if_statement(&mut self, mut tag: Tag<'a>) -> Result<Node> {
        let mut branches = Vec::new();
        while matches!(tag.keyword, "if" | "elif") {
            let condition = self.parser(&tag)?.whole()?;
            let (body, end) = self.block(&tag, &["elif", "else", "endif"])?;
            branches.push((condition, body));
            tag = end;
        }
        Ok(Node::If(branches, self.else_block(&tag, "endif")?))
    }

    fn for_statement(&mut self, tag: &Tag) -> Result<Node> {
        let mut parser = self.parser(tag)?;
        let targets = parser.targets()?;
        parser.expect("in")?;
        let items = parser.operation()?;
        let condition = if parser.eat("if") {
            Some(parser.expression()?)
        } else {
            None
        };
        parser.end()?;
        let (body, end) = self.block(tag, &["else", "endfor"])?;
        Ok(Node::For(Box::new(Loop {
            targets,
            items,
            condition,
            loop_slot: self.symbols.slot("loop"),
            body,
            otherwise: self.else_block(&end, "endfor")?,
        })))
    }

    fn assignment(&mut self, tag: &Tag) -> Result<Node> {
        let mut parser = self.parser(tag)?;
        let targets = parser.targets()?;
        parser.expect("=")?;
        Ok(Node::Set(targets, parser.whole()?))
    }

    fn raw_text(&mut self, tag: &Tag) -> Result<Node> {
        let rest = &self.source[self.at..];
        let is_end = |at: &usize| {
            rest[at + DELIMITER..]
                .trim_start_matches(['-', ' '])
                .starts_with("endraw")
        };
        let length = rest.match_indices("{%").map(|(at, _)| at).find(is_end);
        let length = length.ok_or_else(|| not_closed(tag, "endraw"))?;
        self.at += length;
        self.next()?;
        Ok(Node::Text(rest[..length].to_owned()))
    }
}

fn not_closed(opened: &Tag, end: &str) -> Error {
    Error::new(format!("this block is not closed by `{{% {end} %}}`")).at(&opened.span)
}
