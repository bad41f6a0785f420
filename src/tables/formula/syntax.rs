//! The grammar, which is that of R's expressions. What an operator means is decided later, by where it stands.

use std::fmt::{Arguments, Write as _};
use std::ops::Range;

use crate::outcomes::{Error, ErrorKind, Result, limits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Tilde,
    Or,
    And,
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Below,
    Above,
    Plus,
    Minus,
    Power,
    Times,
    Over,
    Within,
    Colon,
    /// These two are written as the calls `pmin` and `pmax`.
    Least,
    Greatest,
}

/// Each operator's spelling, and how tightly it binds. One that begins like another comes before it.
const OPERATORS: [(&str, Operator, u8); 18] = [
    ("~", Operator::Tilde, 0),
    ("||", Operator::Or, 1),
    ("|", Operator::Or, 1),
    ("&", Operator::And, 2),
    ("==", Operator::Equal, COMPARISON),
    ("!=", Operator::Unequal, COMPARISON),
    ("<=", Operator::AtMost, COMPARISON),
    (">=", Operator::AtLeast, COMPARISON),
    ("<", Operator::Below, COMPARISON),
    (">", Operator::Above, COMPARISON),
    ("+", Operator::Plus, 4),
    ("-", Operator::Minus, 4),
    ("^", Operator::Power, POWER),
    ("**", Operator::Power, POWER),
    ("*", Operator::Times, 5),
    ("/", Operator::Over, 5),
    ("%in%", Operator::Within, 6),
    (":", Operator::Colon, 7),
];

impl Operator {
    /// Whether it gives true or false.
    pub fn is_logical(self) -> bool {
        self.is_comparison() || matches!(self, Self::And | Self::Or)
    }

    pub fn is_comparison(self) -> bool {
        matches!(
            self,
            Self::Equal | Self::Unequal | Self::AtMost | Self::AtLeast | Self::Below | Self::Above
        )
    }
}

/// A sign binds less tightly than this, and more than all else.
const POWER: u8 = 8;

/// `!` binds less tightly than this.
const COMPARISON: u8 = 3;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kind: NodeKind,
    /// In the text's bytes.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum NodeKind {
    Name(String),
    Number(f64),
    Text(String),
    Dot,
    Brackets(Box<Node>),
    Negative(Box<Node>),
    Not(Box<Node>),
    /// A function and its arguments, each perhaps with a name.
    Call(String, Vec<(Option<String>, Node)>),
    /// From left to right. It is a list, so that a long sum nests no deeper than a short one.
    Chain(Box<Node>, Vec<(Operator, Node)>),
}

/// The text of a formula, in which a mistake has a place.
#[derive(Clone, Copy)]
pub(super) struct Source<'a>(pub &'a str);

impl Source<'_> {
    pub fn parse(self) -> Result<Node> {
        let mut parser = Parser {
            source: self,
            at: 0,
            depth: 0,
        };
        let node = parser.chain(0)?;
        match parser.rest().chars().next() {
            None => Ok(node),
            Some(')') => Err(parser.here(format_args!("this bracket closes none"))),
            Some(c) if c.is_alphanumeric() => Err(parser.here(format_args!(
                "an operator is missing here. If a name has spaces, put it in backticks"
            ))),
            Some(c) => Err(parser.here(format_args!(
                "{c:?} has no meaning here. If it is part of a name, put that in backticks"
            ))),
        }
    }

    pub fn mistake(self, span: &Range<usize>, message: Arguments<'_>) -> Error {
        self.locate(span, Error::new(ErrorKind::InvalidSetting, message))
    }

    /// Adds the place, and a line of the text with that marked.
    pub fn locate(self, span: &Range<usize>, error: Error) -> Error {
        /// The characters that are shown on either side.
        const AROUND: usize = 40;
        let (before, after) = self.0.split_at(span.start);
        let (place, length) = (
            before.chars().count(),
            self.0[span.clone()].chars().count().clamp(1, AROUND),
        );
        let shown = before
            .chars()
            .skip(place.saturating_sub(AROUND))
            .chain(after.chars().take(length + AROUND));
        let line: String = shown
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let marks = " ".repeat(place.min(AROUND)) + &"^".repeat(length);
        Error::new(
            error.kind(),
            format_args!(
                "formula, character {}: {error}\n  {line}\n  {marks}",
                place + 1
            ),
        )
    }
}

struct Parser<'a> {
    source: Source<'a>,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The text that is left, from its first character that is no space.
    fn rest(&mut self) -> &'a str {
        let rest = self.source.0[self.at..].trim_start();
        self.at = self.source.0.len() - rest.len();
        rest
    }

    fn eat(&mut self, sign: &str) -> bool {
        let is_next = self.rest().starts_with(sign);
        self.at += if is_next { sign.len() } else { 0 };
        is_next
    }

    fn here(&self, message: Arguments<'_>) -> Error {
        self.source.mistake(&(self.at..self.at), message)
    }

    fn operator(&mut self, strength: u8) -> Option<Operator> {
        let rest = self.rest();
        let &(sign, operator, own) = OPERATORS.iter().find(|(sign, ..)| rest.starts_with(sign))?;
        (own == strength && self.eat(sign)).then_some(operator)
    }

    fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.depth == limits::NESTING {
            let message = format_args!(
                "this is nested past the limit of {}: write it more simply",
                limits::NESTING
            );
            return Err(self.source.locate(
                &(self.at..self.at),
                Error::new(ErrorKind::TooLarge, message),
            ));
        }
        self.depth += 1;
        inner(self).inspect(|_| self.depth -= 1)
    }

    /// Operands joined by the operators of one strength.
    fn chain(&mut self, strength: u8) -> Result<Node> {
        if strength == POWER {
            return self.signed();
        }
        let (first, mut rest) = (self.chain(strength + 1)?, Vec::new());
        while let Some(operator) = self.operator(strength) {
            rest.push((operator, self.chain(strength + 1)?));
        }
        Ok(joined(first, rest))
    }

    fn signed(&mut self) -> Result<Node> {
        let start = self.source.0.len() - self.rest().len();
        if self.eat("+") {
            return self.nested(Self::signed);
        }
        if self.eat("-") {
            let operand = self.nested(Self::signed)?;
            return Ok(Node {
                span: start..operand.span.end,
                kind: NodeKind::Negative(Box::new(operand)),
            });
        }
        if self.eat("!") {
            let operand = self.nested(|parser| parser.chain(COMPARISON))?;
            return Ok(Node {
                span: start..operand.span.end,
                kind: NodeKind::Not(Box::new(operand)),
            });
        }
        let base = self.operand()?;
        let exponent = self
            .operator(POWER)
            .map(|power| Ok::<_, Error>((power, self.nested(Self::signed)?)))
            .transpose()?;
        Ok(joined(base, exponent.into_iter().collect()))
    }

    fn operand(&mut self) -> Result<Node> {
        let (rest, start) = (self.rest(), self.at);
        let word = &rest[..rest.find(|c| !is_in_name(c)).unwrap_or(rest.len())];
        let kind = match rest.chars().next() {
            Some('(') => {
                self.at += 1;
                let inner = self.nested(|parser| parser.chain(1))?;
                self.close(start)
                    .map(|()| NodeKind::Brackets(Box::new(inner)))?
            }
            Some('`') => NodeKind::Name(self.quoted('`')?),
            Some(quote @ ('"' | '\'')) => NodeKind::Text(self.quoted(quote)?),
            _ if word.is_empty() => {
                return Err(self.here(format_args!(
                    "a name, a number or a bracket is missing here"
                )));
            }
            _ if starts_number(word) => NodeKind::Number(self.number(word)?),
            _ => {
                self.at += word.len();
                let (end, is_call) = (self.at, self.eat("("));
                self.at = if is_call { self.at } else { end };
                match word {
                    _ if is_call => NodeKind::Call(word.to_owned(), self.arguments()?),
                    "." => NodeKind::Dot,
                    _ => NodeKind::Name(word.to_owned()),
                }
            }
        };
        Ok(Node {
            kind,
            span: start..self.at,
        })
    }

    fn number(&mut self, word: &str) -> Result<f64> {
        let start = self.at;
        let (value, length) =
            fast_float2::parse_partial::<f64, _>(self.rest()).unwrap_or((f64::NAN, 0));
        self.at += length;
        match length >= word.len() && value.is_finite() {
            true => Ok(value),
            false => Err(self.source.mistake(
                &(start..start + word.len()),
                format_args!("this is no finite number. If it is a name, put it in backticks"),
            )),
        }
    }

    /// The text between two quotes. A backslash takes the next character as it is.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let (mut characters, mut text) = (self.rest().char_indices().skip(1), String::new());
        while let Some((at, c)) = characters.next() {
            if c == quote {
                self.at += at + 1;
                return Ok(text);
            }
            text.extend(if c == '\\' {
                characters.next().map(|(_, c)| c)
            } else {
                Some(c)
            });
        }
        Err(self.here(format_args!("this quote is never closed")))
    }

    fn arguments(&mut self) -> Result<Vec<(Option<String>, Node)>> {
        let (open, mut arguments) = (self.at - 1, Vec::new());
        while !self.rest().starts_with(')') && (arguments.is_empty() || self.eat(",")) {
            let first = self.nested(|parser| parser.chain(1))?;
            arguments.push(match first.kind {
                NodeKind::Name(name) if self.eat("=") => {
                    (Some(name), self.nested(|parser| parser.chain(1))?)
                }
                _ => (None, first),
            });
        }
        self.close(open).map(|()| arguments)
    }

    fn close(&mut self, open: usize) -> Result<()> {
        match self.eat(")") {
            true => Ok(()),
            false if self.rest().is_empty() => {
                Err(self.source.mistake(&(open..open), format_args!("this bracket is never closed")))
            }
            false => Err(self.here(format_args!(
                "an operator or a closing bracket is missing here. If a name has spaces or signs, put it in backticks"
            ))),
        }
    }
}

fn joined(first: Node, rest: Vec<(Operator, Node)>) -> Node {
    match rest.last() {
        Some((_, last)) => Node {
            span: first.span.start..last.span.end,
            kind: NodeKind::Chain(Box::new(first), rest),
        },
        None => first,
    }
}

/// The marks that some scripts put on their letters are neither letters nor signs.
fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "._".contains(c) || unicode_normalization::char::is_combining_mark(c)
}

fn starts_number(word: &str) -> bool {
    word.strip_prefix('.')
        .unwrap_or(word)
        .starts_with(|c: char| c.is_ascii_digit())
}

/// A text between quotes, as the grammar reads it.
pub(super) fn in_quotes(text: &str, quote: char) -> String {
    format!(
        "{quote}{}{quote}",
        text.replace('\\', r"\\")
            .replace(quote, &format!(r"\{quote}"))
    )
}

/// A name as the grammar reads it.
pub(super) fn spelled(name: &str) -> String {
    let is_plain =
        name.chars().all(is_in_name) && !starts_number(name) && !["", "."].contains(&name);
    if is_plain {
        name.to_owned()
    } else {
        in_quotes(name, '`')
    }
}

impl Node {
    /// Writes it with regular spacing. `rename` gives the spelling of each name, by where it starts.
    pub fn write(&self, out: &mut String, rename: &dyn Fn(usize) -> Option<String>) {
        match &self.kind {
            NodeKind::Name(name) => out.push_str(&spelled(
                &rename(self.span.start).unwrap_or_else(|| name.clone()),
            )),
            NodeKind::Number(number @ (0.0 | 1e-6..1e15)) => _ = write!(out, "{number}"),
            NodeKind::Number(number) => _ = write!(out, "{number:e}"),
            NodeKind::Text(text) => out.push_str(&in_quotes(text, '"')),
            NodeKind::Dot => out.push('.'),
            NodeKind::Negative(inner) => {
                out.push('-');
                inner.write(out, rename);
            }
            NodeKind::Not(inner) => {
                out.push('!');
                inner.write(out, rename);
            }
            NodeKind::Brackets(inner) => {
                out.push('(');
                inner.write(out, rename);
                out.push(')');
            }
            NodeKind::Call(function, arguments) => {
                _ = write!(out, "{function}(");
                for (place, (name, argument)) in arguments.iter().enumerate() {
                    out.push_str(if place > 0 { ", " } else { "" });
                    out.extend(name.iter().map(|name| format!("{name} = ")));
                    argument.write(out, rename);
                }
                out.push(')');
            }
            NodeKind::Chain(first, rest) => {
                first.write(out, rename);
                for (operator, operand) in rest {
                    let spellings = OPERATORS.iter().filter(|(_, known, _)| known == operator);
                    let sign = spellings
                        .map(|known| known.0)
                        .min_by_key(|sign| sign.len())
                        .unwrap_or_default();
                    let space = if matches!(operator, Operator::Power | Operator::Colon) {
                        ""
                    } else {
                        " "
                    };
                    _ = write!(out, "{space}{sign}{space}");
                    operand.write(out, rename);
                }
            }
        }
    }
}
