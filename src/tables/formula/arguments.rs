//! A call's arguments, and the constants among them.

use std::ops::RangeInclusive;

use super::syntax::{Node, NodeKind, Operator, Source};
use crate::outcomes::Result;

/// The most numbers that `a:b` may stand for.
const LONGEST_RUN: f64 = 10_000.0;

#[derive(Clone)]
pub(super) enum Constant {
    Number(f64),
    Text(String),
}

impl Constant {
    pub fn number(&self) -> Option<f64> {
        if let Self::Number(number) = self {
            Some(*number)
        } else {
            None
        }
    }

    pub fn into_text(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text,
        }
    }
}

impl Source<'_> {
    /// A call's first argument, and its others by their names or else their order.
    pub fn arguments<'n, const N: usize>(
        self,
        node: &'n Node,
        names: [&str; N],
    ) -> Result<(&'n Node, [Option<&'n Node>; N])> {
        let NodeKind::Call(function, given) = &node.kind else {
            return Ok((node, [None; N]));
        };
        let takes = Vec::from_iter(["x"].into_iter().chain(names)).join(", ");
        let wrong = |at: &Node| {
            self.mistake(
                &at.span,
                format_args!("the arguments are `{function}({takes})`, each once"),
            )
        };
        let Some(((None, first), others)) = given.split_first() else {
            return Err(wrong(node));
        };
        let mut found = [None; N];
        for (name, argument) in others
            .iter()
            .filter(|own| own.0.is_some())
            .chain(others.iter().filter(|own| own.0.is_none()))
        {
            let is_its = |&place: &usize| {
                found[place].is_none() && name.as_ref().is_none_or(|name| name == names[place])
            };
            found[(0..N).find(is_its).ok_or_else(|| wrong(argument))?] = Some(argument);
        }
        Ok((first, found))
    }

    pub fn count(self, node: &Node, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
        match node.kind {
            NodeKind::Number(count)
                if count.fract() == 0.0 && range.contains(&(count as usize)) =>
            {
                Ok(count as usize)
            }
            _ => Err(self.mistake(
                &node.span,
                format_args!(
                    "`{name}` is a whole number from {} to {}",
                    range.start(),
                    range.end()
                ),
            )),
        }
    }

    pub fn switch(self, node: Option<&Node>, name: &str, default: bool) -> Result<bool> {
        let Some(node) = node else { return Ok(default) };
        let word = if let NodeKind::Name(word) = &node.kind {
            word.to_lowercase()
        } else {
            String::new()
        };
        match word.as_str() {
            "true" | "t" => Ok(true),
            "false" | "f" => Ok(false),
            _ => Err(self.mistake(&node.span, format_args!("`{name}` is TRUE or FALSE"))),
        }
    }

    /// A text, or a number as one.
    pub fn text(self, node: &Node, what: &str) -> Result<String> {
        let text = constant(node).map(Constant::into_text);
        text.ok_or_else(|| self.mistake(&node.span, format_args!("{what} belongs in quotes")))
    }

    /// One constant, several within `c(..)`, or the whole numbers of `a:b`.
    pub fn constants(self, node: &Node) -> Result<Vec<Constant>> {
        let wrong = || {
            self.mistake(
                &node.span,
                format_args!(
                    "only numbers or texts can stand here, as in `c(1, 2)` or `c(\"a\", \"b\")`"
                ),
            )
        };
        match &node.kind {
            NodeKind::Call(name, items) if name == "c" && !items.is_empty() => {
                let lists = items.iter().map(|(_, item)| self.constants(item));
                Ok(lists.collect::<Result<Vec<_>>>()?.concat())
            }
            NodeKind::Chain(first, rest) if rest.len() == 1 && rest[0].0 == Operator::Colon => {
                let whole = |end: &Node| {
                    constant(end)?
                        .number()
                        .filter(|number| number.fract() == 0.0)
                };
                let (first, last) = whole(first).zip(whole(&rest[0].1)).ok_or_else(wrong)?;
                let steps = Some(last - first)
                    .filter(|steps| (0.0..LONGEST_RUN).contains(steps))
                    .ok_or_else(wrong)?;
                Ok((0..=steps as u32)
                    .map(|step| Constant::Number(first + f64::from(step)))
                    .collect())
            }
            _ => Ok(vec![constant(node).ok_or_else(wrong)?]),
        }
    }

    /// Some distinct numbers, sorted.
    pub fn rising(self, node: &Node, name: &str, count: RangeInclusive<usize>) -> Result<Vec<f64>> {
        let numbers: Option<Vec<f64>> =
            self.constants(node)?.iter().map(Constant::number).collect();
        let mut numbers = numbers.unwrap_or_default();
        numbers.sort_unstable_by(f64::total_cmp);
        if !count.contains(&numbers.len()) || !numbers.is_sorted_by(|a, b| a < b) {
            let (least, most) = count.into_inner();
            return Err(self.mistake(
                &node.span,
                format_args!(
                    "`{name}` takes from {least} to {most} distinct numbers, as in `c(18, 65)`"
                ),
            ));
        }
        Ok(numbers)
    }
}

pub(super) fn constant(node: &Node) -> Option<Constant> {
    match &node.kind {
        NodeKind::Text(text) => Some(Constant::Text(text.clone())),
        NodeKind::Number(number) => Some(Constant::Number(*number)),
        NodeKind::Negative(size) => Some(Constant::Number(-constant(size)?.number()?)),
        NodeKind::Name(name) => match name.as_str() {
            "Inf" => Some(Constant::Number(f64::INFINITY)),
            "TRUE" => Some(Constant::Number(1.0)),
            "FALSE" => Some(Constant::Number(0.0)),
            _ => None,
        },
        _ => None,
    }
}
