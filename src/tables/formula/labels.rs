//! The labels that a formula's response gives to a frame's rows.

use std::sync::Arc;

use super::call::{Call, Recoding};
use super::levels::labelled;
use super::plan::{Plan, Variables};
use super::rows::{Rows, inexact};
use crate::inputs::{Class, check_discrete};
use crate::io::{Coded, Coding, Values};
use crate::kernel::reserve;
use crate::outcomes::{ErrorKind, Result, ensure};
use crate::tables::frame::{Cell, Directory, Frame};

pub(super) struct Labels {
    /// A row that is not wanted, or has no label, has that of another row.
    pub classes: Vec<Class>,
    /// The rows that are wanted, and have none.
    pub missing: Vec<usize>,
    /// The classes from low to high, if the response has an order of its own.
    pub order: Option<Arc<[Class]>>,
    /// Whether they are numbers that the formula has not called a factor.
    pub are_numbers: bool,
}

impl Labels {
    pub fn read(
        plan: &Plan,
        frame: &Frame,
        coding: &Coding,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Self> {
        let (call, names) = settled_response(plan, frame)?;
        let rows = Rows::of_frame(frame, &names, coding)?;
        let first = call.variables()[0];
        let needed = Vec::from_iter(call.needs().into_iter().map(|(variable, _)| variable));
        let class_of = |text: &String| Class::from(text.as_str());
        let words = match (&call, rows.values(first)) {
            (Call::Factor { .. }, Some(Values::Words(Coded { codes, words }))) => Some((
                codes,
                Vec::from_iter(words.iter().map(|word| class_of(&word.text))),
            )),
            _ => None,
        };
        let label = |row: usize| {
            if let Some((codes, classes)) = &words {
                return Ok(classes[codes[row] as usize].clone());
            }
            let value = match call.expression() {
                Some(x) => x.value(&rows, row)?,
                None => rows.number(first, row)?,
            };
            match &call {
                _ if value.is_nan() => {
                    Err(rows.outside_domain(&plan.response, &call.variables(), row))
                }
                Call::Recoded(Recoding { labels, .. }) if !labels.is_empty() => {
                    Ok(labelled(value, labels).to_string().into())
                }
                _ => {
                    let value = if plan.trials.is_some() {
                        as_count(value)
                    } else {
                        value
                    };
                    Class::of_number(value).ok_or_else(|| rows.at(inexact(value), first, row))
                }
            }
        };

        let mut classes = Vec::new();
        reserve(&mut classes, frame.rows())?;
        let mut missing = Vec::new();
        for row in (0..frame.rows()).filter(|&row| wanted(row)) {
            if needed
                .iter()
                .any(|&variable| rows.cell(variable, row) == Cell::Missing)
            {
                missing.push(row);
            } else {
                classes.resize(row + 1, label(row)?);
            }
        }
        let last = classes.last().cloned().unwrap_or(0.into());
        classes.resize(frame.rows(), last);
        check_discrete(&classes)?;

        let order = match &call {
            Call::Recoded(Recoding {
                labels,
                is_ordered: true,
                ..
            }) => &labels[..],
            Call::Factor { .. } => rows.column(first).map_or(&[][..], |column| &column.order),
            _ => &[],
        };
        Ok(Self {
            classes,
            missing,
            order: (!order.is_empty()).then(|| order.iter().map(class_of).collect()),
            are_numbers: matches!(call, Call::Number(_)),
        })
    }
}

/// The response's call, and the names of its variables.
fn settled_response(plan: &Plan, frame: &Frame) -> Result<(Call, Vec<String>)> {
    let mut variables = Variables::default();
    let mut atom = variables.atom(&plan.response)?;
    let directory = Directory::new(frame.names());
    let places = variables
        .names
        .iter()
        .map(|name| directory.find(name))
        .collect::<Result<Vec<_>>>()?;
    // Strings of digits are the same classes whether they are meant as numbers or as levels.
    if let Call::Column(variable) = atom.call
        && let Some(doubt) = &frame.usable(places[variable])?.faults.as_it_is
        && doubt.kind() == ErrorKind::Ambiguous
    {
        atom.call = Call::Factor {
            variable,
            base: None,
        };
    }
    atom.settle(frame, &places)?;
    ensure!(
        !matches!(atom.call, Call::List(_)),
        Shape,
        "the response `{}` holds lists of numbers: give each row one label",
        atom.text
    );
    Ok((atom.call, variables.names))
}

/// A share times its trials is a whole number only up to rounding.
fn as_count(value: f64) -> f64 {
    /// That of a share that was kept as an `f32`.
    const ROUNDING: f64 = 1e-6;
    let error = (value - value.round()).abs();
    if error <= (ROUNDING * value.abs()).min(0.01) {
        value.round()
    } else {
        value
    }
}
