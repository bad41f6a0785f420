//! Arithmetic and logic on the cells of one row. It goes through `libm`, so that every platform gives the same bits.

use super::calendar::{DatePart, When};
use super::levels::Levels;
use super::rows::Rows;
use super::syntax::Operator;
use crate::outcomes::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Negative,
    Not,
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
    IsMissing(usize),
    /// Whether a variable is one of some texts, which match as a factor's levels do.
    IsLevel(usize, Box<Levels>),
    IsAmong(Box<Self>, Vec<f64>),
    /// A condition, and the values where it holds and where it does not. Only one of those is computed.
    Choice(Box<[Self; 3]>),
    /// Which interval a value is in. Each starts at one of these numbers, and ends just below the next.
    Interval(Box<Self>, Vec<f64>),
    Calendar(DatePart, When),
    /// From the first to the second.
    Days(Box<[When; 2]>),
}

/// How a variable is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use<'a> {
    Number,
    /// In any format.
    Date(Option<&'a str>),
    /// Compared with some texts.
    Text(&'a Levels),
    List,
    /// As a factor or a hash.
    Level,
    Words,
    /// Only whether it is missing.
    Presence,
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
                    // What is settled needs no more operands, so `!is.na(x) & x > 0` has a value for any `x`.
                    value = match operator {
                        Operator::And if value == 0.0 => 0.0,
                        Operator::Or if value.abs() > 0.0 => 1.0,
                        _ => finite(combine(value, *operator, operand.value(rows, row)?)),
                    };
                }
                value
            }
            Self::IsMissing(variable) => rows.is_missing(*variable, row).into(),
            Self::IsLevel(variable, levels) => {
                levels.find(&rows.present(*variable, row)?).is_some().into()
            }
            Self::IsAmong(inner, values) => match inner.value(rows, row)? {
                value if value.is_nan() => value,
                value => values.contains(&value).into(),
            },
            Self::Choice(parts) => match parts[0].value(rows, row)? {
                condition if condition.is_nan() => condition,
                0.0 => parts[2].value(rows, row)?,
                _ => parts[1].value(rows, row)?,
            },
            Self::Interval(inner, starts) => {
                let value = inner.value(rows, row)?;
                let passed = starts.partition_point(|&start| start <= value);
                if (1..starts.len()).contains(&passed) {
                    (passed - 1) as f64
                } else {
                    f64::NAN
                }
            }
            Self::Calendar(part, when) => {
                let part = rows.moment(when, row)?.part(*part);
                part.map_err(|error| rows.in_row(error, row))?
            }
            Self::Days(ends) => rows
                .moment(&ends[0], row)?
                .days_until(rows.moment(&ends[1], row)?),
        })
    }

    /// Whether it is true or false. Such a term is a factor of two levels, as in R.
    pub fn is_logical(&self) -> bool {
        match self {
            Self::Chain(_, rest) => rest[0].0.is_logical(),
            Self::Apply(function, _) => *function == Function::Not,
            _ => matches!(
                self,
                Self::IsMissing(_) | Self::IsLevel(..) | Self::IsAmong(..)
            ),
        }
    }

    /// Lists each mention of a variable.
    pub fn list_uses<'a>(&'a self, uses: &mut Vec<(usize, Use<'a>)>) {
        let date = |when: &'a When| match when {
            When::Column { variable, format } => Some((*variable, Use::Date(format.as_deref()))),
            When::Fixed(_) => None,
        };
        match self {
            Self::Variable(variable) => uses.push((*variable, Use::Number)),
            Self::Constant(_) => {}
            Self::IsMissing(variable) => uses.push((*variable, Use::Presence)),
            Self::IsLevel(variable, levels) => uses.push((*variable, Use::Text(levels))),
            Self::Calendar(_, when) => uses.extend(date(when)),
            Self::Days(ends) => uses.extend(ends.iter().filter_map(date)),
            Self::Apply(_, inner) | Self::IsAmong(inner, _) | Self::Interval(inner, _) => {
                inner.list_uses(uses)
            }
            Self::Choice(parts) => {
                for part in &**parts {
                    part.list_uses(uses);
                }
            }
            Self::Chain(first, rest) => {
                first.list_uses(uses);
                for (_, operand) in rest {
                    operand.list_uses(uses);
                }
            }
        }
    }
}

pub(crate) fn apply(function: Function, x: f64) -> f64 {
    match function {
        Function::Negative => -x,
        Function::Not if x.is_nan() => x,
        Function::Not => f64::from(x == 0.0),
        Function::Abs => x.abs(),
        Function::Exp => libm::exp(x),
        Function::Log => libm::log(x),
        Function::Log1p => libm::log1p(x),
        Function::Log2 => libm::log2(x),
        Function::Log10 => libm::log10(x),
        Function::Sqrt => x.sqrt(),
    }
}

pub(crate) fn combine(a: f64, operator: Operator, b: f64) -> f64 {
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
        Operator::And => f64::from(a != 0.0 && b != 0.0),
        Operator::Or => f64::from(a != 0.0 || b != 0.0),
        Operator::Least => a.min(b),
        Operator::Greatest => a.max(b),
        Operator::Tilde | Operator::Within | Operator::Colon => f64::NAN,
    }
}
