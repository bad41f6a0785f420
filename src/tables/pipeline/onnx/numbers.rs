//! A formula's arithmetic and logic in a graph. A value is NaN wherever the model has none.

use std::f64::consts::{LN_2, LN_10};

use super::builder::Builder;
use super::edges::{Edge, constant, is_exact, preimages};
use super::text::{MISSING, UNSEEN};
use crate::models::export::DOUBLE;
use crate::outcomes::{Error, Result, fail};
use crate::tables::formula::{Expression, Function, Operator};

/// Past this, runtimes differ on whether an exponential overflows.
const LARGEST_EXPONENT: f64 = 709.0;

pub(super) fn inexact() -> Error {
    fail!(
        Unsupported,
        "a runtime's rounding could put a row on the other side of an edge. Compute that number beforehand, as a column"
    )
}

impl Builder<'_> {
    /// A variable's numbers, with NaN for each that stands for a missing value.
    pub fn raw(&mut self, variable: usize) -> String {
        let input = self.inputs[variable].clone();
        if input.length.is_some() {
            return input.name;
        }
        let mut value = self.shaped(&input.name, &[0, 1]);
        for &sentinel in &self.encoder.notation.sentinels {
            let is_sentinel = self.with("Equal", &value, sentinel);
            value = self.unless(&is_sentinel, f64::NAN, &value);
        }
        value
    }

    /// 1 or 0.
    pub fn is_missing(&mut self, variable: usize) -> String {
        if self.inputs[variable].is_text {
            return self.is_missing_text(variable);
        }
        let raw = self.raw(variable);
        let are_known = self.is_known(&raw);
        let known = self.weighted_count(
            &are_known,
            &vec![1.0; self.inputs[variable].length.unwrap_or(1)],
        );
        self.flag("Equal", &known, 0.0)
    }

    /// 1 where a value compares so with a constant, and else 0.
    pub fn flag(&mut self, comparison: &str, value: &str, constant: f64) -> String {
        let holds = self.with(comparison, value, constant);
        let flag = self.cast(&holds, DOUBLE);
        self.spoiled_by(&flag, value)
    }

    pub fn expression(&mut self, x: &Expression) -> Result<String> {
        if let Some(value) = constant(x) {
            return Ok(self.constant(value));
        }
        let value = match x {
            Expression::Constant(value) => self.constant(*value),
            &Expression::Variable(variable) => {
                let raw = self.raw(variable);
                let is_known = self.is_known(&raw);
                let fill = self.constant(self.encoder.fills[variable].unwrap_or(f64::NAN));
                self.apply("Where", &[&is_known, &raw, &fill])
            }
            Expression::Apply(Function::Not, inner) => self.is_among(inner, &[0.0])?,
            Expression::Apply(function, inner) => {
                let inner = self.expression(inner)?;
                self.function(*function, &inner)
            }
            Expression::Chain(first, rest) => match rest[0].0 {
                Operator::And | Operator::Or => self.logic(first, rest)?,
                operator if operator.is_comparison() => {
                    self.comparison(first, operator, &rest[0].1)?
                }
                _ => self.arithmetic(first, rest)?,
            },
            &Expression::IsMissing(variable) => self.is_missing(variable),
            Expression::IsLevel(variable, levels) => {
                let mut level = self.level_of_text(*variable, levels);
                if !self.encoder.plan.options.impute {
                    let is_missing = self.with("Equal", &level, MISSING);
                    level = self.unless(&is_missing, f64::NAN, &level);
                }
                self.flag("Greater", &level, UNSEEN)
            }
            Expression::IsAmong(inner, values) => self.is_among(inner, values)?,
            Expression::Choice(parts) => {
                let fails = self.is_among(&parts[0], &[0.0])?;
                let holds = self.with("Equal", &fails, 0.0);
                let branches = [self.expression(&parts[1])?, self.expression(&parts[2])?];
                let chosen = self.apply("Where", &[&holds, &branches[0], &branches[1]]);
                self.spoiled_by(&chosen, &fails)
            }
            Expression::Interval(inner, starts) => {
                let passed = self
                    .count_holding(inner, starts.iter().copied().map(Edge::at_least).collect())?;
                let mut place = self.with("Sub", &passed, 1.0);
                for outside in [0.0, starts.len() as f64] {
                    let is_outside = self.with("Equal", &passed, outside);
                    place = self.unless(&is_outside, f64::NAN, &place);
                }
                place
            }
            Expression::Calendar(..) | Expression::Days(_) => {
                return Err(fail!(
                    Unsupported,
                    "no standard operator reads a date. Compute that number beforehand, as a column"
                ));
            }
        };
        Ok(self.spoiled_by(&value, &value))
    }

    fn function(&mut self, function: Function, x: &str) -> String {
        match function {
            Function::Negative => self.apply("Neg", &[x]),
            Function::Not => self.flag("Equal", x, 0.0),
            Function::Abs => self.apply("Abs", &[x]),
            Function::Sqrt => self.apply("Sqrt", &[x]),
            Function::Exp => {
                let overflows = self.with("Greater", x, LARGEST_EXPONENT);
                let value = self.apply("Exp", &[x]);
                let value = self.unless(&overflows, f64::NAN, &value);
                self.spoiled_by(&value, x)
            }
            Function::Log => self.logarithm(x, 1.0),
            Function::Log2 => self.logarithm(x, LN_2),
            Function::Log10 => self.logarithm(x, LN_10),
            // With u = 1 + x as it is rounded, x·ln(u)/(u − 1) keeps the digits of a small x (Goldberg 1991, theorem 4).
            Function::Log1p => {
                let u = self.with("Add", x, 1.0);
                let kept = self.with("Sub", &u, 1.0);
                let logarithm = self.logarithm(&u, 1.0);
                let ratio = self.apply("Div", &[&logarithm, &kept]);
                let is_lost = self.with("Equal", &u, 1.0);
                let ratio = self.unless(&is_lost, 1.0, &ratio);
                self.apply("Mul", &[x, &ratio])
            }
        }
    }

    /// Some runtimes take a subnormal number for the least normal one, so those fail.
    fn logarithm(&mut self, x: &str, of_base: f64) -> String {
        let is_too_small = self.with("Less", x, f64::MIN_POSITIVE);
        let value = self.apply("Log", &[x]);
        let value = self.unless(&is_too_small, f64::NAN, &value);
        let value = self.with("Div", &value, of_base);
        self.spoiled_by(&value, x)
    }

    fn arithmetic(
        &mut self,
        first: &Expression,
        rest: &[(Operator, Expression)],
    ) -> Result<String> {
        let mut left = self.expression(first)?;
        for (operator, operand) in rest {
            let right = self.expression(operand)?;
            let (name, other) = match operator {
                Operator::Plus => ("Add", &right),
                Operator::Minus => ("Sub", &right),
                Operator::Times => ("Mul", &right),
                Operator::Over => ("Div", &right),
                Operator::Least => ("Min", &right),
                Operator::Greatest => ("Max", &right),
                _ if constant(operand) == Some(2.0) => ("Mul", &left),
                _ => ("Pow", &right),
            };
            let value = self.apply(name, &[&left, other]);
            // A power or a minimum can lose a NaN.
            let value = self.spoiled_by(&value, &right);
            left = self.spoiled_by(&value, &left);
        }
        Ok(left)
    }

    /// An operand is not looked at once those before it have settled the value.
    fn logic(&mut self, first: &Expression, rest: &[(Operator, Expression)]) -> Result<String> {
        let mut fails = self.is_among(first, &[0.0])?;
        for (operator, operand) in rest {
            let settling = f64::from(*operator == Operator::And);
            let is_settled = self.with("Equal", &fails, settling);
            let next = self.is_among(operand, &[0.0])?;
            let next = self.unless(&is_settled, settling, &next);
            fails = self.spoiled_by(&next, &fails);
        }
        Ok(self.flag("Equal", &fails, 0.0))
    }

    fn comparison(
        &mut self,
        left: &Expression,
        operator: Operator,
        right: &Expression,
    ) -> Result<String> {
        let is_negated = matches!(
            operator,
            Operator::Unequal | Operator::AtMost | Operator::AtLeast
        );
        let name = match operator {
            Operator::Below | Operator::AtLeast => "Less",
            Operator::Above | Operator::AtMost => "Greater",
            _ => "Equal",
        };
        let holds = match (constant(left), constant(right), name) {
            (_, Some(value), "Equal") => self.is_among(left, &[value])?,
            (Some(value), _, "Equal") => self.is_among(right, &[value])?,
            (_, Some(value), "Greater") => self.count_holding(left, vec![Edge::above(value)])?,
            (Some(value), _, "Less") => self.count_holding(right, vec![Edge::above(value)])?,
            (_, Some(value), _) => {
                self.count_holding(left, vec![Edge::at_least(value).opposite()])?
            }
            (Some(value), ..) => {
                self.count_holding(right, vec![Edge::at_least(value).opposite()])?
            }
            _ if is_exact(left) && is_exact(right) => {
                let sides = [self.expression(left)?, self.expression(right)?];
                let holds = self.apply(name, &[&sides[0], &sides[1]]);
                let holds = self.cast(&holds, DOUBLE);
                sides
                    .iter()
                    .fold(holds, |holds, side| self.spoiled_by(&holds, side))
            }
            _ => return Err(inexact()),
        };
        Ok(if is_negated {
            self.flag("Equal", &holds, 0.0)
        } else {
            holds
        })
    }

    /// 1 or 0. Of the two edges around a value, one always holds, and both only at the value.
    fn is_among(&mut self, x: &Expression, values: &[f64]) -> Result<String> {
        let around = |&value: &f64| [Edge::at_least(value), Edge::above(value).opposite()];
        let holding = self.count_holding(x, values.iter().flat_map(around).collect())?;
        Ok(self.flag("Greater", &holding, values.len() as f64))
    }

    /// How many of some edges hold.
    pub fn count_holding(&mut self, x: &Expression, edges: Vec<Edge>) -> Result<String> {
        let (exact, mut edges) = preimages(x, edges).ok_or_else(inexact)?;
        // One that never holds keeps the list from being empty.
        edges.push(Edge::at_least(f64::NEG_INFINITY).opposite());
        let value = self.expression(x)?;
        let argument = if std::ptr::eq(exact, x) {
            value.clone()
        } else {
            self.expression(exact)?
        };

        let points = self.row(&Vec::from_iter(edges.iter().map(|edge| edge.at)));
        let is_below = self.apply("Less", &[&argument, &points]);
        let changes = Vec::from_iter(
            edges
                .iter()
                .map(|edge| if edge.is_above { -1.0 } else { 1.0 }),
        );
        let change = self.weighted_count(&is_below, &changes);
        let count = self.with(
            "Add",
            &change,
            edges.iter().filter(|edge| edge.is_above).count() as f64,
        );
        Ok(self.spoiled_by(&count, &value))
    }
}
