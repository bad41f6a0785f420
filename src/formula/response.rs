//! Each row's label and weight, and which rows are complete.

use super::call::Call;
use super::levels::inexact;
use super::plan::{Plan, Variables};
use super::rows::Rows;
use crate::base::{Result, ensure, fail};
use crate::data::check_weight;
use crate::frame::{Cell, Directory, Frame};
use crate::io::{Class, Coding, GAP, Values, are_totals, check_discrete};

/// The labels, any weights, and the number of incomplete rows, which have a weight of 0.
pub(super) fn complete_rows(
    plan: &Plan,
    frame: &Frame,
    coding: &Coding,
    weight: Option<&str>,
) -> Result<(Vec<Class>, Option<Vec<f64>>, usize)> {
    let (options, count) = (plan.options, frame.rows());
    ensure!(count > 0, Shape, "there are no rows to fit");
    let mut weights = weight.map(|name| read_weights(frame, name, options.drop_incomplete)).transpose()?;
    // NaN marks an incomplete row for now.
    let mut leave_out = |row: usize| weights.get_or_insert_with(|| vec![1.0; count])[row] = f64::NAN;
    let rows = Rows::of_frame(frame, &plan.variables, &[], coding)?;
    if options.drop_incomplete && !options.impute {
        for variable in needed(plan) {
            gaps(&rows, variable, count).for_each(&mut leave_out);
        }
    }
    let (labels, unlabelled) =
        labels(&plan.response, frame, coding, &|row| weights.as_ref().is_none_or(|all| all[row] > 0.0))?;
    for row in unlabelled {
        if !options.drop_incomplete {
            let error = fail!(InvalidValue, "row {row}: the response is missing. Fill it in, or set `drop_incomplete`");
            return Err(error.at(Some(row), None));
        }
        weights.get_or_insert_with(|| vec![1.0; count])[row] = f64::NAN;
    }
    let dropped = weights.iter_mut().flatten().filter(|weight| weight.is_nan()).map(|weight| *weight = 0.0).count();
    if dropped == count {
        let worst =
            needed(plan).filter(|_| !options.impute).max_by_key(|&variable| gaps(&rows, variable, count).count());
        let name = worst
            .filter(|&worst| gaps(&rows, worst, count).next().is_some())
            .map_or(&plan.response, |worst| &plan.variables[worst]);
        return Err(fail!(
            InvalidValue,
            "all {count} rows have a gap, most often in `{name}`: fill it in, or leave it out"
        ));
    }
    ensure!(
        weights.iter().all(|all| all.iter().any(|&weight| weight > 0.0)),
        InvalidValue,
        "every weight is zero: give some rows a positive weight"
    );
    Ok((labels, weights, dropped))
}

/// The labels of the rows that are `wanted`, and those of them that have none. The other rows get any label.
pub(super) fn labels(
    response: &str,
    frame: &Frame,
    coding: &Coding,
    wanted: &dyn Fn(usize) -> bool,
) -> Result<(Vec<Class>, Vec<usize>)> {
    let mut variables = Variables::default();
    let mut atom = variables.atom(response)?;
    let (directory, names) = (Directory::new(frame.names()), &variables.names);
    atom.settle(frame, &names.iter().map(|name| directory.find(name)).collect::<Result<Vec<_>>>()?)?;
    let (rows, first) = (Rows::of_frame(frame, names, &[], coding)?, atom.call.variables()[0]);
    let words = match (&atom.call, rows.values(first)) {
        (Call::Factor { .. }, Some(Values::Words { codes, words })) => {
            Some((codes, Vec::from_iter(words.iter().map(|word| Class::from(word.as_str())))))
        }
        _ => None,
    };
    let (mut labels, mut gaps) = (Vec::with_capacity(frame.rows()), Vec::new());
    for row in 0..frame.rows() {
        let is_missing = |variable| rows.cell(variable, row) == Cell::Missing;
        labels.push(match (&words, atom.call.expression()) {
            _ if !wanted(row) => Class::from(0),
            _ if (0..names.len()).any(is_missing) => {
                gaps.push(row);
                Class::from(0)
            }
            (Some((codes, classes)), _) => classes[codes[row] as usize].clone(),
            (None, expression) => match expression.map_or_else(|| rows.number(first, row), |x| x.value(&rows, row))? {
                value if value.is_nan() => return Err(rows.outside_domain(response, &atom.call.variables(), row)),
                value => Class::of_number(value).ok_or_else(|| rows.at(inexact(value), first, row))?,
            },
        });
    }
    // Those that stand in must add no class.
    let is_real = |row: &usize| wanted(*row) && gaps.binary_search(row).is_err();
    if let Some(real) = (0..labels.len()).find(is_real).map(|row| labels[row].clone()) {
        (0..labels.len()).filter(|row| !is_real(row)).for_each(|row| labels[row] = real.clone());
    }
    check_discrete(&labels).map(|()| (labels, gaps))
}

/// Refuses a file whose last row is alone in its class, and holds the totals or the means of the others.
pub(super) fn check_totals(plan: &Plan, frame: &Frame, labels: &[Class]) -> Result<()> {
    let Some((label, others)) =
        labels.split_last().filter(|(label, others)| frame.may_have_totals && !others.contains(label))
    else {
        return Ok(());
    };
    let (rows, last) = (Rows::of_frame(frame, &plan.variables, &[], &frame.coding)?, others.len());
    let column = |variable: usize| match rows.values(variable)? {
        Values::Numbers(numbers) => {
            Some((numbers[last], numbers[..last].iter().filter(|number| !number.is_nan()).sum::<f64>()))
        }
        Values::Words { .. } => None,
    };
    let number = |class: &Class| class.as_number().unwrap_or(f64::NAN);
    let columns =
        (0..plan.variables.len()).filter_map(column).chain([(number(label), others.iter().map(number).sum())]);
    let (cells, sums): (Vec<f64>, Vec<f64>) = columns.unzip();
    if others.iter().any(|other| *other != others[0]) && are_totals(&cells, &sums, last) {
        let error = fail!(
            Format,
            "row {last} holds the totals or means of the other rows, and its label {label:?} is no class: remove it, or set `skip_last_rows`, to 0 if it is data"
        );
        return Err(error.at(Some(last), None));
    }
    Ok(())
}

/// The variables that must have a value, unless gaps are imputed.
pub(super) fn needed(plan: &Plan) -> impl Iterator<Item = usize> + use<> {
    let is_needed = plan.is_read_by(|call| !matches!(call, Call::IsMissing(_)));
    (0..is_needed.len()).filter(move |&variable| is_needed[variable])
}

/// The rows in which a variable is missing.
pub(super) fn gaps<'r>(rows: &'r Rows<'_>, variable: usize, count: usize) -> impl Iterator<Item = usize> + 'r {
    let has_any = match rows.values(variable) {
        Some(Values::Numbers(numbers)) => {
            rows.has_other_gaps || numbers.iter().fold(false, |any, number| any | number.is_nan())
        }
        Some(Values::Words { codes, .. }) => rows.has_other_gaps || codes.contains(&GAP),
        None => true,
    };
    (0..if has_any { count } else { 0 }).filter(move |&row| rows.cell(variable, row) == Cell::Missing)
}

/// NaN for a gap, if those may be `dropped`.
fn read_weights(frame: &Frame, name: &str, dropped: bool) -> Result<Vec<f64>> {
    let names = [name.to_owned()];
    let rows = Rows::of_frame(frame, &names, &[], &frame.coding)?;
    let weight = |row: usize| match rows.known_number(0, row)? {
        Some(weight) => check_weight(row, weight),
        None if dropped => Ok(f64::NAN),
        None => {
            Err(rows.at(fail!(InvalidValue, "the weight is missing. Fill it in, or set `drop_incomplete`"), 0, row))
        }
    };
    (0..frame.rows()).map(weight).collect()
}
