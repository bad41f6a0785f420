//! From a node of the grammar to the call that it means.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::arguments::{Constant, constant};
use super::arithmetic::{Expression, FUNCTIONS, Function};
use super::calendar::{DATE_PARTS, Moment, When};
use super::call::{Call, Direction, Knots, Recoding, Wrappers};
use super::levels::Levels;
use super::plan::Atom;
use super::random::Bar;
use super::syntax::{Node, NodeKind, Operator, Source};
use super::words::Tokenizing;
use crate::io::plain;
use crate::outcomes::{Error, Result};
use crate::tables::frame::nearest;

/// The usual size of a hash: a quarter of a million columns.
const BITS: usize = 18;
const MOST_BITS: usize = 26;

/// Beyond these, the columns follow the noise, and no longer a curve.
const HIGHEST_DEGREE: usize = 20;
const MOST_KNOTS: usize = 100;
const MOST_BINS: usize = 1000;

/// As in mgcv. A curve uses only as many of their degrees of freedom as its rows call for.
const KNOTS: usize = 10;

/// A longer run of characters is a word of its own.
const LONGEST_GRAM: usize = 8;

/// The functions that give a number, beside those of [`FUNCTIONS`] and [`DATE_PARTS`].
const OTHER_FUNCTIONS: [&str; 6] = ["I", "is.na", "ifelse", "pmin", "pmax", "days"];

/// Those that make a term.
const TERMS: [&str; 13] = [
    "s", "ridge", "rising", "falling", "factor", "cut", "scale", "poly", "ns", "bins", "offset",
    "hash", "words",
];

/// Gives a name's variable, and the name as its column spells it.
pub(super) type Resolve<'a> = &'a mut dyn FnMut(&str) -> Result<(usize, String)>;

/// The atom that a node is. Its text has the columns' own names.
pub(super) fn read_atom(source: Source<'_>, node: &Node, resolve: Resolve<'_>) -> Result<Atom> {
    let mut reader = Reader {
        source,
        resolve,
        names: BTreeMap::new(),
    };
    let (mut wrappers, mut text) = (Wrappers::default(), String::new());
    let call = reader.wrapped(node, &mut wrappers)?;
    node.write(&mut text, &|start| reader.names.get(&start).cloned());
    let is_bare = matches!(call, Call::Column(_)) && wrappers == Wrappers::default();
    Ok(Atom {
        call,
        wrappers,
        text,
        is_bare,
    })
}

struct Reader<'a, 'r> {
    source: Source<'a>,
    resolve: Resolve<'r>,
    /// By where they start.
    names: BTreeMap<usize, String>,
}

impl Reader<'_, '_> {
    /// The call within any `ridge`, `rising` and `falling`.
    fn wrapped(&mut self, node: &Node, wrappers: &mut Wrappers) -> Result<Call> {
        let function = match &node.kind {
            NodeKind::Call(function, _)
                if ["ridge", "rising", "falling"].contains(&function.as_str()) =>
            {
                function.as_str()
            }
            _ => return self.call(node),
        };
        let inner = self.source.arguments(node, [])?.0;
        if matches!(inner.kind, NodeKind::Chain(..)) {
            return Err(self.mistake(
                inner,
                "this takes one term: wrap each by itself, and put arithmetic inside `I(...)`",
            ));
        }
        let call = self.wrapped(inner, wrappers)?;
        if function == "ridge" {
            if std::mem::replace(&mut wrappers.is_ridge, true)
                || matches!(
                    call,
                    Call::Smooth {
                        is_monotone: true,
                        ..
                    } | Call::Group(_)
                        | Call::Offset(_)
                )
            {
                return Err(self.mistake(
                    inner,
                    "this has a penalty of its own already, or no coefficient: leave out `ridge`",
                ));
            }
            return Ok(call);
        }
        let direction = if function == "rising" {
            Direction::Rising
        } else {
            Direction::Falling
        };
        match (wrappers.direction.replace(direction), call) {
            (None, Call::Smooth { x, knots, .. }) => Ok(Call::Smooth {
                x,
                knots,
                is_monotone: true,
            }),
            (None, Call::Bins(x, count)) => Ok(Call::Steps(x, count)),
            (None, Call::Column(variable)) => Ok(Call::Number(Expression::Variable(variable))),
            (None, Call::Number(x)) if !x.is_logical() => Ok(Call::Number(x)),
            _ => Err(self.mistake(
                inner,
                "only `s(x)`, `bins(x, k)` or a number can have a direction, and only one",
            )),
        }
    }

    fn call(&mut self, node: &Node) -> Result<Call> {
        let source = self.source;
        if let Some(recoding) = self.recoding(node)? {
            return Ok(Call::Recoded(recoding));
        }
        if let Some(Bar {
            slopes:
                Node {
                    kind: NodeKind::Number(1.0),
                    ..
                },
            groups,
            ..
        }) = Bar::of(source, node)
        {
            return self.crossed(groups).map(Call::Group);
        }
        let NodeKind::Call(function, _) = &node.kind else {
            return match node.kind {
                NodeKind::Name(_) | NodeKind::Text(_) => self.variable(node).map(Call::Column),
                _ => self.expression(node).map(Call::Number),
            };
        };
        Ok(match function.as_str() {
            "factor" | "as.factor" => self.factor(node)?,
            "scale" => Call::Scaled(self.only_argument(node)?),
            "poly" => self.sized(node, "degree", 1..=HIGHEST_DEGREE, Call::Polynomial)?,
            "ns" => self.spline(node)?,
            "s" if has_second_variable(node) => {
                return Err(self.mistake(node, "a curve has one variable: for two, write `s(x) + s(z)`, and `s(x):s(z)` for their interaction"));
            }
            "s" => self.smooth(node)?,
            "bins" => self.sized(node, "k", 2..=MOST_BINS, Call::Bins)?,
            "offset" => Call::Offset(self.only_argument(node)?),
            "is.na" => Call::IsMissing(self.variable(source.arguments(node, [])?.0)?),
            "hash" => {
                let (x, [bits]) = source.arguments(node, ["bits"])?;
                let bits =
                    bits.map_or(Ok(BITS), |bits| source.count(bits, "bits", 1..=MOST_BITS))?;
                Call::Hash {
                    variables: self.crossed(x)?,
                    bits,
                }
            }
            "words" => self.words(node)?,
            _ => Call::Number(self.expression(node)?),
        })
    }

    fn mistake(&self, node: &Node, message: &str) -> Error {
        self.source.mistake(&node.span, format_args!("{message}"))
    }

    fn only_argument(&mut self, node: &Node) -> Result<Expression> {
        self.expression(self.source.arguments(node, [])?.0)
    }

    fn required<'n>(
        &self,
        call: &Node,
        argument: Option<&'n Node>,
        name: &str,
    ) -> Result<&'n Node> {
        argument.ok_or_else(|| {
            self.source
                .mistake(&call.span, format_args!("its argument `{name}` is missing"))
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
        let (x, [count]) = self.source.arguments(node, [name])?;
        let count = self
            .source
            .count(self.required(node, count, name)?, name, range)?;
        Ok(call(self.expression(x)?, count))
    }

    fn factor(&mut self, node: &Node) -> Result<Call> {
        let (x, [base]) = self.source.arguments(node, ["base"])?;
        let base = base
            .map(|base| self.source.text(base, "the base level"))
            .transpose()?;
        if matches!(x.kind, NodeKind::Name(_) | NodeKind::Text(_)) {
            return Ok(Call::Factor {
                variable: self.variable(x)?,
                base,
            });
        }
        Ok(Call::Recoded(match self.recoding(x)? {
            Some(recoding) => Recoding { base, ..recoding },
            None => Recoding {
                value: self.expression(x)?,
                labels: Vec::new(),
                is_ordered: false,
                base,
            },
        }))
    }

    fn spline(&mut self, node: &Node) -> Result<Call> {
        let source = self.source;
        let (x, [df, knots, ends]) = source.arguments(node, ["df", "knots", "Boundary.knots"])?;
        let knots = match (df, knots, ends) {
            (None, Some(knots), ends) => {
                let inner = source.rising(knots, "knots", 1..=MOST_KNOTS)?;
                let ends = ends
                    .map(|ends| source.rising(ends, "Boundary.knots", 2..=2))
                    .transpose()?;
                Knots::Given(inner, ends.map(|ends| [ends[0], ends[1]]))
            }
            (df, None, None) => {
                Knots::Count(source.count(self.required(node, df, "df")?, "df", 1..=MOST_KNOTS)?)
            }
            _ => {
                return Err(self.mistake(
                    node,
                    "give either `df`, or `knots` and perhaps `Boundary.knots`",
                ));
            }
        };
        Ok(Call::Spline(self.expression(x)?, knots))
    }

    fn smooth(&mut self, node: &Node) -> Result<Call> {
        let (x, [knots, by]) = self.source.arguments(node, ["k", "by"])?;
        if let Some(by) = by {
            return Err(self.mistake(by, "name this argument, as in `s(x, by = g)`"));
        }
        let knots = knots.map_or(Ok(KNOTS), |knots| {
            self.source.count(knots, "k", 3..=MOST_KNOTS)
        })?;
        Ok(Call::Smooth {
            x: self.expression(x)?,
            knots,
            is_monotone: false,
        })
    }

    fn words(&mut self, node: &Node) -> Result<Call> {
        let source = self.source;
        let (x, [pairs, bits, min_count, chars, sublinear]) =
            source.arguments(node, ["pairs", "bits", "min_count", "chars", "sublinear"])?;
        let lengths = |chars: &Node| {
            let lengths = source.rising(chars, "chars", 1..=LONGEST_GRAM)?;
            if !lengths
                .iter()
                .all(|length| length.fract() == 0.0 && (1.0..=LONGEST_GRAM as f64).contains(length))
            {
                return Err(source.mistake(
                    &chars.span,
                    format_args!("`chars` takes lengths from 1 to {LONGEST_GRAM}, as in `3:5`"),
                ));
            }
            Ok(lengths.into_iter().map(|length| length as usize).collect())
        };
        let tokenizing = Tokenizing {
            pairs: source.switch(pairs, "pairs", false)?,
            bits: bits
                .map(|bits| source.count(bits, "bits", 1..=MOST_BITS))
                .transpose()?,
            grams: chars.map(lengths).transpose()?.unwrap_or_default(),
            is_sublinear: source.switch(sublinear, "sublinear", false)?,
            keeps_emoji: true,
        };
        let min_count = min_count.map_or(Ok(1), |count| {
            source.count(count, "min_count", 1..=1_000_000_000)
        })?;
        Ok(Call::Words {
            variable: self.variable(x)?,
            tokenizing,
            min_count,
        })
    }

    /// A `cut`, or an `ifelse` that gives texts.
    fn recoding(&mut self, node: &Node) -> Result<Option<Recoding>> {
        let NodeKind::Call(function, _) = &node.kind else {
            return Ok(None);
        };
        match function.as_str() {
            "I" => self.recoding(self.source.arguments(node, [])?.0),
            "cut" => self.cut(node).map(Some),
            "ifelse" if gives_text(node) => {
                let mut labels = Vec::new();
                let value = self.choice_of_label(node, &mut labels)?;
                Ok(Some(Recoding {
                    value,
                    labels,
                    is_ordered: false,
                    base: None,
                }))
            }
            _ => Ok(None),
        }
    }

    fn cut(&mut self, node: &Node) -> Result<Recoding> {
        let source = self.source;
        let (x, [breaks, labels, has_lowest, right]) =
            source.arguments(node, ["breaks", "labels", "include.lowest", "right"])?;
        let breaks = self.required(node, breaks, "breaks")?;
        if matches!(breaks.kind, NodeKind::Number(_)) {
            return Err(self.mistake(
                breaks,
                "`cut` takes its breaks, as in `c(0, 18, Inf)`. For a number of bins, write `bins`",
            ));
        }
        let breaks = source.rising(breaks, "breaks", 2..=MOST_BINS + 1)?;
        let holds_right = source.switch(right, "right", true)?;
        let holds_both_ends = source.switch(has_lowest, "include.lowest", false)?;

        // Whether a break belongs to the interval below it.
        let last = breaks.len() - 1;
        let goes_below = |place: usize| {
            holds_right != (holds_both_ends && place == if holds_right { 0 } else { last })
        };
        let start = |place: usize| {
            if goes_below(place) {
                breaks[place].next_up()
            } else {
                breaks[place]
            }
        };
        let name = |place: usize| {
            let open = if goes_below(place) { '(' } else { '[' };
            let close = if goes_below(place + 1) { ']' } else { ')' };
            format!("{open}{}, {}{close}", breaks[place], breaks[place + 1])
        };
        let names = match labels {
            Some(labels) => Vec::from_iter(
                source
                    .constants(labels)?
                    .into_iter()
                    .map(|label| plain(&label.into_text()).into_owned()),
            ),
            None => (0..last).map(name).collect(),
        };
        if names.len() != last || names.contains(&String::new()) {
            return Err(source.mistake(
                &node.span,
                format_args!("its breaks make {last} intervals: give a label for each"),
            ));
        }
        let value = Expression::Interval(
            Box::new(self.expression(x)?),
            (0..=last).map(start).collect(),
        );
        Ok(Recoding {
            value,
            labels: names,
            is_ordered: true,
            base: None,
        })
    }

    /// An `ifelse`, with the place of a label for each of its texts.
    fn choice_of_label(&mut self, node: &Node, labels: &mut Vec<String>) -> Result<Expression> {
        match &node.kind {
            NodeKind::Text(label) if !plain(label).is_empty() => {
                labels.push(plain(label).into_owned());
                Ok(Expression::Constant((labels.len() - 1) as f64))
            }
            NodeKind::Call(name, _) if name == "ifelse" => {
                let [condition, yes, no] = self.branches(node)?;
                let parts = [
                    self.expression(condition)?,
                    self.choice_of_label(yes, labels)?,
                    self.choice_of_label(no, labels)?,
                ];
                Ok(Expression::Choice(Box::new(parts)))
            }
            _ => Err(self.mistake(
                node,
                "this `ifelse` gives texts, so each of its branches has to be one, in quotes",
            )),
        }
    }

    fn branches<'n>(&self, node: &'n Node) -> Result<[&'n Node; 3]> {
        let (condition, [yes, no]) = self.source.arguments(node, ["yes", "no"])?;
        Ok([
            condition,
            self.required(node, yes, "yes")?,
            self.required(node, no, "no")?,
        ])
    }

    fn variable(&mut self, node: &Node) -> Result<usize> {
        match &node.kind {
            NodeKind::Name(name) => {
                let (variable, own) = (self.resolve)(name).map_err(|error| self.source.locate(&node.span, error))?;
                self.names.insert(node.span.start, own);
                Ok(variable)
            }
            NodeKind::Text(_) => Err(self.mistake(node, "text has no place here. A column's name goes in backticks, and a level is compared by `I(x == \"level\")`")),
            _ => Err(self.mistake(node, "only a column's name can stand here")),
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
        if let Some(Constant::Number(value)) = constant(node)
            && value.is_finite()
        {
            return Ok(Expression::Constant(value));
        }
        Ok(match &node.kind {
            NodeKind::Number(value) => Expression::Constant(*value),
            NodeKind::Name(_) | NodeKind::Text(_) | NodeKind::Dot => {
                Expression::Variable(self.variable(node)?)
            }
            NodeKind::Brackets(inner) => self.expression(inner)?,
            NodeKind::Negative(inner) => {
                Expression::Apply(Function::Negative, Box::new(self.expression(inner)?))
            }
            NodeKind::Not(inner) => {
                Expression::Apply(Function::Not, Box::new(self.expression(inner)?))
            }
            NodeKind::Call(name, arguments) => self.function(node, name, arguments)?,
            NodeKind::Chain(first, rest) => match rest[..] {
                [(Operator::Within, ref set)] => self.membership(first, set)?,
                [(operator, ref second)] if operator.is_comparison() => {
                    self.comparison(first, operator, second)?
                }
                [(operator, _), ..] if operator.is_comparison() => {
                    return Err(self.mistake(
                        node,
                        "comparisons do not chain. A range is written `a < x & x < b`",
                    ));
                }
                [
                    (Operator::Colon | Operator::Within | Operator::Tilde, _),
                    ..,
                ] => {
                    return Err(self.mistake(
                        node,
                        "this is no arithmetic. A product is written with `*` here",
                    ));
                }
                _ => self.chain(
                    first,
                    rest.iter().map(|(operator, operand)| (*operator, operand)),
                )?,
            },
        })
    }

    fn chain<'n>(
        &mut self,
        first: &Node,
        rest: impl IntoIterator<Item = (Operator, &'n Node)>,
    ) -> Result<Expression> {
        let first = Box::new(self.expression(first)?);
        let rest = rest
            .into_iter()
            .map(|(operator, operand)| Ok((operator, self.expression(operand)?)));
        Ok(Expression::Chain(first, rest.collect::<Result<_>>()?))
    }

    fn comparison(&mut self, left: &Node, operator: Operator, right: &Node) -> Result<Expression> {
        let (column, text) = match (&left.kind, &right.kind) {
            (_, NodeKind::Text(_)) => (left, right),
            (NodeKind::Text(_), _) => (right, left),
            _ => return self.chain(left, [(operator, right)]),
        };
        match operator {
            Operator::Equal => self.membership(column, text),
            Operator::Unequal => Ok(Expression::Apply(
                Function::Not,
                Box::new(self.membership(column, text)?),
            )),
            // Of texts, only dates have an order.
            _ => {
                let lead =
                    Expression::Days(Box::new([self.when(right, None)?, self.when(left, None)?]));
                Ok(Expression::Chain(
                    Box::new(lead),
                    vec![(operator, Expression::Constant(0.0))],
                ))
            }
        }
    }

    fn membership(&mut self, x: &Node, set: &Node) -> Result<Expression> {
        let members = self.source.constants(set)?;
        if let Some(numbers) = members.iter().map(Constant::number).collect() {
            return Ok(Expression::IsAmong(Box::new(self.expression(x)?), numbers));
        }
        let texts = Vec::from_iter(members.into_iter().map(Constant::into_text));
        if let Some(days) = texts
            .iter()
            .map(|text| Moment::days_of_date(text))
            .collect()
        {
            let since =
                Expression::Days(Box::new([When::Fixed(Moment::EPOCH), self.when(x, None)?]));
            return Ok(Expression::IsAmong(Box::new(since), days));
        }
        Ok(Expression::IsLevel(
            self.variable(x)?,
            Box::new(Levels::of_texts(texts.into_iter())),
        ))
    }

    fn when(&mut self, node: &Node, format: Option<&Node>) -> Result<When> {
        let format = format
            .map(|format| self.source.text(format, "the format"))
            .transpose()?;
        if let NodeKind::Text(text) = &node.kind {
            let moment = Moment::read(text, format.as_deref());
            return moment
                .map(When::Fixed)
                .map_err(|error| self.source.locate(&node.span, error));
        }
        Ok(When::Column {
            variable: self.variable(node)?,
            format,
        })
    }

    fn function(
        &mut self,
        node: &Node,
        name: &str,
        arguments: &[(Option<String>, Node)],
    ) -> Result<Expression> {
        let source = self.source;
        if let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) {
            return Ok(Expression::Apply(
                function,
                Box::new(self.only_argument(node)?),
            ));
        }
        if let Some(&(_, part)) = DATE_PARTS.iter().find(|(known, _)| *known == name) {
            let (x, [format]) = source.arguments(node, ["format"])?;
            return Ok(Expression::Calendar(part, self.when(x, format)?));
        }
        Ok(match name {
            "I" => self.only_argument(node)?,
            "is.na" => Expression::IsMissing(self.variable(source.arguments(node, [])?.0)?),
            "ifelse" => {
                let [condition, yes, no] = self.branches(node)?;
                Expression::Choice(Box::new([
                    self.expression(condition)?,
                    self.expression(yes)?,
                    self.expression(no)?,
                ]))
            }
            "pmin" | "pmax" => {
                if arguments.len() < 2 || arguments.iter().any(|(name, _)| name.is_some()) {
                    return Err(source.mistake(
                        &node.span,
                        format_args!("`{name}` takes two or more numbers, without names"),
                    ));
                }
                let operator = if name == "pmin" {
                    Operator::Least
                } else {
                    Operator::Greatest
                };
                self.chain(
                    &arguments[0].1,
                    arguments[1..]
                        .iter()
                        .map(|(_, operand)| (operator, operand)),
                )?
            }
            "days" => {
                let (from, [to, format]) = source.arguments(node, ["to", "format"])?;
                let to = self.required(node, to, "to")?;
                Expression::Days(Box::new([self.when(from, format)?, self.when(to, format)?]))
            }
            _ => {
                let span = node.span.start..node.span.start + name.len();
                return Err(source.mistake(&span, format_args!("{}", unknown(name))));
            }
        })
    }
}

/// Whether a node is a text, or an `ifelse` with one in a branch.
fn gives_text(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Call(name, arguments) if name == "ifelse" => arguments
            .iter()
            .skip(1)
            .any(|(_, branch)| gives_text(branch)),
        kind => matches!(kind, NodeKind::Text(_)),
    }
}

/// Why a function cannot stand within arithmetic.
fn unknown(name: &str) -> String {
    let mut known = Vec::from_iter(FUNCTIONS.iter().map(|(name, _)| *name));
    known.extend(
        DATE_PARTS
            .iter()
            .map(|(name, _)| *name)
            .chain(OTHER_FUNCTIONS)
            .chain(TERMS),
    );
    // These are what R and patsy users type.
    let meant = match name {
        "C" | "relevel" => Some("factor"),
        "te" | "ti" | "pspline" => Some("s"),
        "bs" | "cr" | "rcs" | "spline" => Some("ns"),
        "min" => Some("pmin"),
        "max" => Some("pmax"),
        "wday" | "weekdays" => Some("weekday"),
        "difftime" => Some("days"),
        _ => nearest(name, known.iter().copied()),
    };
    match meant {
        _ if name == "cbind" => "a formula has no `cbind`: its response counts the successes, and `trials` names their column".to_owned(),
        _ if name == "strata" => "a formula has no `strata(..)`: a conditional fit's own `strata` names that column".to_owned(),
        _ if name == "c" => "`c(..)` lists constants, after `%in%` or as `breaks` or `knots`".to_owned(),
        _ if TERMS.contains(&name) => format!("`{name}` makes a term of its own, and no number to compute with"),
        Some(near) => format!("there is no function `{name}`. Did you mean `{near}`?"),
        None => format!("there is no function `{name}`, but only {}", known.join(", ")),
    }
}

/// Whether a call's second argument is a bare name, as in mgcv's `s(x, z)`.
fn has_second_variable(call: &Node) -> bool {
    matches!(&call.kind, NodeKind::Call(_, arguments) if matches!(arguments.get(1), Some((None, Node { kind: NodeKind::Name(_), .. }))))
}
