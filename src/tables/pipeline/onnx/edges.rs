//! Comparing a computed number with a constant, exactly as the model does.
//!
//! A runtime's logarithm may differ from ours in its last bit, and so put `log10(1000)` below 3. But such a function is monotone.
//! The comparison is therefore moved inside it, to the first argument at which our own function passes the constant.

use crate::tables::formula::{Expression, Function, Operator, apply, combine};

/// It holds on one side of a number: at and above it, or else below it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub at: f64,
    pub is_above: bool,
}

impl Edge {
    pub fn at_least(at: f64) -> Self {
        Self { at, is_above: true }
    }

    pub fn above(value: f64) -> Self {
        Self::at_least(value.next_up())
    }

    pub fn opposite(self) -> Self {
        Self {
            is_above: !self.is_above,
            ..self
        }
    }
}

/// Its value, if it is made of numbers alone.
pub(super) fn constant(x: &Expression) -> Option<f64> {
    let value = match x {
        Expression::Constant(value) => *value,
        Expression::Apply(function, inner) => apply(*function, constant(inner)?),
        Expression::Chain(first, rest) => {
            let next = |value: f64, (operator, operand): &(Operator, Expression)| {
                Some(combine(value, *operator, constant(operand)?))
                    .filter(|value| value.is_finite())
            };
            rest.iter().try_fold(constant(first)?, next)?
        }
        _ => return None,
    };
    value.is_finite().then_some(value)
}

/// Whether IEEE 754 fixes every bit of its value.
pub(super) fn is_exact(x: &Expression) -> bool {
    match x {
        _ if x.is_logical() || constant(x).is_some() => true,
        Expression::Apply(function, inner) => {
            matches!(
                function,
                Function::Negative | Function::Abs | Function::Sqrt
            ) && is_exact(inner)
        }
        Expression::Chain(first, rest) => {
            let is_exact_step = |(operator, operand): &(Operator, Expression)| match operator {
                Operator::Power => constant(operand) == Some(2.0),
                _ => is_exact(operand),
            };
            is_exact(first) && rest.iter().all(is_exact_step)
        }
        Expression::Choice(parts) => parts[1..].iter().all(is_exact),
        _ => true,
    }
}

/// An exact part of `x`, and the edges of that which hold just where some edges of `x` do. `None` if there is no such part.
pub(super) fn preimages(x: &Expression, edges: Vec<Edge>) -> Option<(&Expression, Vec<Edge>)> {
    if is_exact(x) {
        return Some((x, edges));
    }
    let step = Step::outermost(x)?;
    let edges = edges.into_iter().map(|edge| step.preimage(edge));
    preimages(step.argument, edges.collect::<Option<_>>()?)
}

/// A function of one argument that is monotone from some least value on, and has no value below it.
struct Step<'a> {
    argument: &'a Expression,
    function: Box<dyn Fn(f64) -> f64>,
    least: f64,
}

impl<'a> Step<'a> {
    fn outermost(x: &'a Expression) -> Option<Self> {
        match *x {
            Expression::Apply(function, ref argument) => {
                let least = match function {
                    Function::Abs | Function::Not => return None,
                    Function::Negative | Function::Exp => f64::MIN,
                    Function::Log1p => -1.0,
                    Function::Log | Function::Log2 | Function::Log10 | Function::Sqrt => 0.0,
                };
                Some(Self {
                    argument,
                    function: Box::new(move |value| apply(function, value)),
                    least,
                })
            }
            Expression::Chain(ref first, ref rest) => Self::of_chain(first, rest),
            _ => None,
        }
    }

    /// All its operands but one have to be constants.
    fn of_chain(first: &'a Expression, rest: &'a [(Operator, Expression)]) -> Option<Self> {
        let operands = Vec::from_iter(
            [first]
                .into_iter()
                .chain(rest.iter().map(|(_, operand)| operand)),
        );
        let constants = Vec::from_iter(operands.iter().map(|operand| constant(operand)));
        let place = constants.iter().position(Option::is_none)?;
        let operators = Vec::from_iter(rest.iter().map(|(operator, _)| *operator));
        let least = match (operators[place.saturating_sub(1)], place) {
            _ if constants[place + 1..].contains(&None) => return None,
            (Operator::Power, 0) if constants[1]?.fract() != 0.0 => 0.0,
            (Operator::Power, 1) if constants[0]? > 0.0 => f64::MIN,
            (Operator::Power, _) | (Operator::Over, 1..) => return None,
            _ => f64::MIN,
        };
        let function = move |value: f64| {
            let mut values = constants.iter().map(|constant| constant.unwrap_or(value));
            let first = values.next().unwrap_or(value);
            operators
                .iter()
                .zip(values)
                .fold(first, |left, (&operator, right)| {
                    combine(left, operator, right)
                })
        };
        Some(Self {
            argument: operands[place],
            function: Box::new(function),
            least,
        })
    }

    fn preimage(&self, edge: Edge) -> Option<Edge> {
        /// Rounding can break a function's order only among this many neighbours.
        const NEIGHBOURS: i64 = 32;
        let holds = |rank: i64| ((self.function)(of_rank(rank)) >= edge.at) == edge.is_above;
        let ends = [self.least, f64::MAX].map(rank);
        let is_above = holds(ends[1]);
        if holds(ends[0]) == is_above {
            return Some(Edge {
                at: f64::NEG_INFINITY,
                is_above,
            });
        }
        let [mut low, mut high] = ends;
        while low + 1 < high {
            let middle = low.midpoint(high);
            if holds(middle) == is_above {
                high = middle
            } else {
                low = middle
            }
        }
        let mut around = (high - NEIGHBOURS).max(ends[0])..=(high + NEIGHBOURS).min(ends[1]);
        around
            .all(|rank| (holds(rank) == is_above) == (rank >= high))
            .then(|| Edge {
                at: of_rank(high),
                is_above,
            })
    }
}

/// A number's place among all doubles, counted from zero.
fn rank(value: f64) -> i64 {
    let size = value.abs().to_bits() as i64;
    if value < 0.0 { -size } else { size }
}

fn of_rank(rank: i64) -> f64 {
    f64::from_bits(rank.unsigned_abs()).copysign(rank as f64)
}
