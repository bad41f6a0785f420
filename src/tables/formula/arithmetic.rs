//! Arithmetic on the numbers of one row. It goes through `libm`, so that every platform gives the same bits.

use super::rows::Rows;
use super::syntax::Operator;
use crate::outcomes::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Negative,
    Abs,
    Exp,
    Log,
    Log1p,
    Log2,
    Log10,
    Sqrt,
}

pub(super) const FUNCTIONS: [(&str, Function); 7] = [
    ("abs", Function::Abs),
    ("exp", Function::Exp),
    ("log", Function::Log),
    ("log1p", Function::Log1p),
    ("log2", Function::Log2),
    ("log10", Function::Log10),
    ("sqrt", Function::Sqrt),
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expression {
    Variable(usize),
    Constant(f64),
    Apply(Function, Box<Self>),
    /// From left to right. A comparison gives 1 or 0.
    Chain(Box<Self>, Vec<(Operator, Self)>),
}

impl Expression {
    /// NaN if any part of it has no finite value.
    #[inline]
    pub fn value(&self, rows: &Rows<'_>, row: usize) -> Result<f64> {
        match self {
            Self::Variable(variable) => rows.number(*variable, row),
            _ => self.compound_value(rows, row),
        }
    }

    fn compound_value(&self, rows: &Rows<'_>, row: usize) -> Result<f64> {
        let finite = |value: f64| if value.is_finite() { value } else { f64::NAN };
        Ok(match self {
            Self::Variable(_) => self.value(rows, row)?,
            Self::Constant(value) => *value,
            Self::Apply(function, inner) => finite(apply(*function, inner.value(rows, row)?)),
            Self::Chain(first, rest) => {
                let mut value = first.value(rows, row)?;
                for (operator, operand) in rest {
                    value = finite(combine(value, *operator, operand.value(rows, row)?));
                }
                value
            }
        })
    }

    /// Such a term is a factor of two levels, as in R.
    pub fn is_comparison(&self) -> bool {
        matches!(self, Self::Chain(_, rest) if rest[0].0.is_comparison())
    }

    pub fn variables(&self, visit: &mut dyn FnMut(usize)) {
        match self {
            Self::Variable(variable) => visit(*variable),
            Self::Constant(_) => {}
            Self::Apply(_, inner) => inner.variables(visit),
            Self::Chain(first, rest) => {
                first.variables(visit);
                rest.iter()
                    .for_each(|(_, operand)| operand.variables(visit));
            }
        }
    }
}

fn apply(function: Function, x: f64) -> f64 {
    match function {
        Function::Negative => -x,
        Function::Abs => x.abs(),
        Function::Exp => libm::exp(x),
        Function::Log => libm::log(x),
        Function::Log1p => libm::log1p(x),
        Function::Log2 => libm::log2(x),
        Function::Log10 => libm::log10(x),
        Function::Sqrt => x.sqrt(),
    }
}

fn combine(a: f64, operator: Operator, b: f64) -> f64 {
    match operator {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        Operator::Plus => a + b,
        Operator::Minus => a - b,
        Operator::Times => a * b,
        Operator::Over => a / b,
        Operator::Power if b == 2.0 => a * a,
        Operator::Power => libm::pow(a, b),
        Operator::Equal => f64::from(a == b),
        Operator::Unequal => f64::from(a != b),
        Operator::Below => f64::from(a < b),
        Operator::AtMost => f64::from(a <= b),
        Operator::Above => f64::from(a > b),
        Operator::AtLeast => f64::from(a >= b),
        Operator::Tilde | Operator::Within | Operator::Colon => f64::NAN,
    }
}
