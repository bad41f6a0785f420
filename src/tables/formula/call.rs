//! The parts that terms are made of: a column, or a function of columns.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::arithmetic::{Expression, FUNCTIONS, Function};
use super::syntax::{Node, NodeKind, Operator, Source};
use crate::outcomes::Result;
use crate::tables::frame::nearest;

/// The usual size of a hash: a quarter of a million columns.
const BITS: usize = 18;
const MOST_BITS: usize = 26;

/// Beyond these, the columns follow the noise, and no longer a curve.
const HIGHEST_DEGREE: usize = 20;
const MOST_KNOTS: usize = 100;
const MOST_BINS: usize = 1000;

const OTHER_FUNCTIONS: [&str; 9] = [
    "I", "factor", "poly", "ns", "bins", "offset", "hash", "words", "is.na",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Call {
    /// A bare name, until its column's type makes it one of the next two.
    Column(usize),
    Number(Expression),
    Factor {
        variable: usize,
        base: Option<String>,
    },
    Polynomial(Expression, usize),
    Spline(Expression, usize),
    Bins(Expression, usize),
    Offset(Expression),
    Hash {
        variables: Vec<usize>,
        bits: usize,
    },
    Words {
        variable: usize,
        pairs: bool,
        bits: Option<usize>,
        min_count: usize,
    },
    IsMissing(usize),
}

impl Call {
    pub fn expression(&self) -> Option<&Expression> {
        match self {
            Self::Number(x)
            | Self::Offset(x)
            | Self::Polynomial(x, _)
            | Self::Spline(x, _)
            | Self::Bins(x, _) => Some(x),
            _ => None,
        }
    }

    pub fn is_factor(&self) -> bool {
        matches!(self, Self::Factor { .. } | Self::Bins(..))
            || matches!(self, Self::Number(x) if x.is_comparison())
    }

    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Hash { variables, .. } => variables.clone(),
            Self::Column(variable) | Self::IsMissing(variable) => vec![*variable],
            Self::Factor { variable, .. } | Self::Words { variable, .. } => vec![*variable],
            _ => {
                let mut all = Vec::new();
                self.expression()
                    .inspect(|x| x.variables(&mut |variable| all.push(variable)));
                all
            }
        }
    }
}

/// Gives a name's variable, and the name as its column spells it.
pub(super) type Resolve<'a> = &'a mut dyn FnMut(&str) -> Result<(usize, String)>;

/// The call that a node is, and its text with the columns' own names.
pub(super) fn read_call(
    source: Source<'_>,
    node: &Node,
    resolve: Resolve<'_>,
) -> Result<(Call, String)> {
    let mut reader = Reader {
        source,
        resolve,
        names: BTreeMap::new(),
    };
    let (call, mut text) = (reader.call(node)?, String::new());
    node.write(&mut text, &|start| reader.names.get(&start).cloned());
    Ok((call, text))
}

struct Reader<'a, 'r> {
    source: Source<'a>,
    resolve: Resolve<'r>,
    /// By where they start.
    names: BTreeMap<usize, String>,
}

impl Reader<'_, '_> {
    fn call(&mut self, node: &Node) -> Result<Call> {
        let NodeKind::Call(function, _) = &node.kind else {
            return match node.kind {
                NodeKind::Name(_) | NodeKind::Text(_) => self.variable(node).map(Call::Column),
                _ => self.expression(node).map(Call::Number),
            };
        };
        Ok(match function.as_str() {
            "factor" | "as.factor" => {
                let (x, [base]) = self.arguments(node, ["base"])?;
                Call::Factor {
                    variable: self.variable(x)?,
                    base: base.map(|base| self.level(base)).transpose()?,
                }
            }
            "poly" => self.sized(node, "degree", 1..=HIGHEST_DEGREE, Call::Polynomial)?,
            "ns" => self.sized(node, "df", 1..=MOST_KNOTS, Call::Spline)?,
            "bins" => self.sized(node, "k", 2..=MOST_BINS, Call::Bins)?,
            "offset" => Call::Offset(self.expression(self.arguments(node, [])?.0)?),
            "is.na" => Call::IsMissing(self.variable(self.arguments(node, [])?.0)?),
            "hash" => {
                let (x, [bits]) = self.arguments(node, ["bits"])?;
                let bits = bits.map_or(Ok(BITS), |bits| self.count(bits, "bits", 1..=MOST_BITS))?;
                Call::Hash {
                    variables: self.crossed(x)?,
                    bits,
                }
            }
            "words" => {
                let (x, [pairs, bits, min_count]) =
                    self.arguments(node, ["pairs", "bits", "min_count"])?;
                Call::Words {
                    variable: self.variable(x)?,
                    pairs: pairs.map_or(Ok(false), |pairs| self.switch(pairs))?,
                    bits: bits
                        .map(|bits| self.count(bits, "bits", 1..=MOST_BITS))
                        .transpose()?,
                    min_count: min_count.map_or(Ok(1), |count| {
                        self.count(count, "min_count", 1..=1_000_000_000)
                    })?,
                }
            }
            _ => Call::Number(self.expression(node)?),
        })
    }

    /// A function of some numbers and a count.
    fn sized(
        &mut self,
        node: &Node,
        name: &str,
        range: RangeInclusive<usize>,
        call: fn(Expression, usize) -> Call,
    ) -> Result<Call> {
        let (x, [count]) = self.arguments(node, [name])?;
        let absent = || {
            self.source.mistake(
                &node.span,
                format_args!("its second argument, `{name}`, is missing"),
            )
        };
        let count = self.count(count.ok_or_else(absent)?, name, range)?;
        Ok(call(self.expression(x)?, count))
    }

    /// A call's first argument, and its others by their names or else their order.
    fn arguments<'n, const N: usize>(
        &self,
        node: &'n Node,
        names: [&str; N],
    ) -> Result<(&'n Node, [Option<&'n Node>; N])> {
        let NodeKind::Call(function, given) = &node.kind else {
            return Ok((node, [None; N]));
        };
        let takes = Vec::from_iter(["x"].into_iter().chain(names)).join(", ");
        let wrong = |at: &Node| {
            self.source.mistake(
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

    fn count(&self, node: &Node, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
        match node.kind {
            NodeKind::Number(count)
                if count.fract() == 0.0 && range.contains(&(count as usize)) =>
            {
                Ok(count as usize)
            }
            _ => Err(self.source.mistake(
                &node.span,
                format_args!(
                    "`{name}` is a whole number from {} to {}",
                    range.start(),
                    range.end()
                ),
            )),
        }
    }

    fn switch(&self, node: &Node) -> Result<bool> {
        let word = if let NodeKind::Name(word) = &node.kind {
            word.to_lowercase()
        } else {
            String::new()
        };
        word.parse().map_err(|_| {
            self.source
                .mistake(&node.span, format_args!("`pairs` is TRUE or FALSE"))
        })
    }

    fn level(&self, node: &Node) -> Result<String> {
        match &node.kind {
            NodeKind::Text(level) => Ok(level.clone()),
            NodeKind::Number(level) => Ok(level.to_string()),
            _ => Err(self
                .source
                .mistake(&node.span, format_args!("the base level belongs in quotes"))),
        }
    }

    fn variable(&mut self, node: &Node) -> Result<usize> {
        match &node.kind {
            NodeKind::Name(name) => {
                let (variable, own) = (self.resolve)(name).map_err(|error| self.source.locate(&node.span, error))?;
                self.names.insert(node.span.start, own);
                Ok(variable)
            }
            NodeKind::Text(_) => Err(self
                .source
                .mistake(&node.span, format_args!("text has no place here. A column's name goes in backticks, and levels are compared by `factor(x, \"base\")`"))),
            _ => Err(self.source.mistake(&node.span, format_args!("only a column's name can stand here"))),
        }
    }

    fn crossed(&mut self, node: &Node) -> Result<Vec<usize>> {
        match &node.kind {
            NodeKind::Chain(first, rest) if rest[0].0 == Operator::Colon => [&**first]
                .into_iter()
                .chain(rest.iter().map(|(_, next)| next))
                .map(|name| self.variable(name))
                .collect(),
            _ => Ok(vec![self.variable(node)?]),
        }
    }

    fn expression(&mut self, node: &Node) -> Result<Expression> {
        let source = self.source;
        Ok(match &node.kind {
            NodeKind::Name(_) | NodeKind::Text(_) | NodeKind::Dot => {
                Expression::Variable(self.variable(node)?)
            }
            NodeKind::Number(value) => Expression::Constant(*value),
            NodeKind::Brackets(inner) => self.expression(inner)?,
            NodeKind::Negative(inner) => {
                Expression::Apply(Function::Negative, Box::new(self.expression(inner)?))
            }
            NodeKind::Chain(_, rest)
                if matches!(
                    rest[0].0,
                    Operator::Colon | Operator::Within | Operator::Tilde
                ) =>
            {
                return Err(source.mistake(
                    &node.span,
                    format_args!("this is no arithmetic. A product is written with `*` here"),
                ));
            }
            NodeKind::Chain(_, rest) if rest.len() > 1 && rest[0].0.is_comparison() => {
                return Err(source.mistake(
                    &node.span,
                    format_args!(
                        "comparisons do not chain. A range is written `(a < x) * (x < b)`"
                    ),
                ));
            }
            NodeKind::Chain(first, rest) => {
                let first = Box::new(self.expression(first)?);
                let rest = rest
                    .iter()
                    .map(|(operator, operand)| Ok((*operator, self.expression(operand)?)));
                Expression::Chain(first, rest.collect::<Result<_>>()?)
            }
            NodeKind::Call(name, _) if name == "I" => {
                self.expression(self.arguments(node, [])?.0)?
            }
            NodeKind::Call(name, _) => {
                let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| known == name) else {
                    return Err(source.mistake(
                        &(node.span.start..node.span.start + name.len()),
                        format_args!("{}", unknown(name)),
                    ));
                };
                Expression::Apply(
                    function,
                    Box::new(self.expression(self.arguments(node, [])?.0)?),
                )
            }
        })
    }
}

/// Why a function cannot stand within arithmetic.
fn unknown(name: &str) -> String {
    let known = || {
        FUNCTIONS
            .iter()
            .map(|(name, _)| *name)
            .chain(OTHER_FUNCTIONS)
    };
    // These are what R and patsy users type.
    let meant = match name {
        "C" | "relevel" => Some("factor"),
        "bs" | "s" | "cr" | "rcs" | "spline" => Some("ns"),
        "cut" => Some("bins"),
        _ => nearest(name, known()),
    };
    match meant {
        _ if name == "cbind" => {
            "a formula has no `cbind`: its response counts the successes, and `trials` names their column".to_owned()
        }
        _ if name == "strata" => {
            "a formula has no `strata(..)`: a conditional fit's own `strata` names that column".to_owned()
        }
        _ if OTHER_FUNCTIONS.contains(&name) => {
            format!("`{name}` makes a term of its own, and no number to compute with")
        }
        Some(near) => format!("there is no function `{name}`. Did you mean `{near}`?"),
        None => format!("there is no function `{name}`, but only {}", Vec::from_iter(known()).join(", ")),
    }
}
