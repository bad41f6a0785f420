//! Each row's label and weight, and which rows are complete.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::plan::Plan;
use super::rows::{Rows, inexact};
use crate::inputs::{
    Class, Dataset, Features, INEXACT, Weights, check_counts, check_no_shares, check_weight,
};
use crate::io::{Coded, Coding, Likeness, MISSING_CODE, Values, are_totals};
use crate::kernel::{Buffer, can_reserve, no_memory, sort_by_key};
use crate::outcomes::{Result, ensure, fail};
use crate::tables::frame::{Cell, Directory, Frame};

/// What a pipeline adds to its formula: the columns that have another part, and what its learner needs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Roles<'a> {
    pub weight: Option<&'a str>,
    pub declared_weights: Option<Weights>,
    pub strata: Option<&'a str>,
    /// Whether the learner has a penalty, and so needs no base levels.
    pub is_penalized: bool,
    /// Whether the frame is one of many, and so may have no row to fit.
    pub is_shard: bool,
    /// Whether the response lists each row's labels, so that an empty cell has none.
    pub has_lists: bool,
}

/// The weights that a formula was fitted with, which its model is then measured with. This is also how it is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WeightColumn {
    pub name: String,
    pub declared: Option<Weights>,
}

impl WeightColumn {
    pub(super) fn of(roles: Roles<'_>, response: &Response) -> Option<Self> {
        roles.weight.map(|name| Self {
            name: name.to_owned(),
            declared: response.settled_weights(),
        })
    }
}

/// All that a fit needs of each row but its features and its weight.
#[derive(Clone)]
pub(crate) struct Response {
    /// With trials, the more frequent outcome.
    labels: Buffer<'static, Class>,
    /// The successes and the trials.
    counts: Option<Vec<[f64; 2]>>,
    strata: Option<Arc<Vec<Option<u64>>>>,
    order: Option<Arc<[Class]>>,
    declared_weights: Option<Weights>,
    /// What the weights stand for, if there is a column of them.
    pub weight_kind: Option<Weights>,
}

impl Response {
    pub(super) fn classes(&self) -> BTreeSet<&Class> {
        self.labels.iter().collect()
    }

    /// Spells its labels as some `known` classes do.
    pub fn respell(&mut self, known: &[Class]) {
        let own = self
            .classes()
            .into_iter()
            .filter(|label| known.binary_search(label).is_err());
        let changed =
            BTreeMap::from_iter(own.map(|label| (label.clone(), as_spelled_in(known, label))));
        if changed.iter().any(|(old, new)| old != new) {
            let respelled = self
                .labels
                .iter()
                .map(|label| changed.get(label).unwrap_or(label).clone());
            self.labels = Vec::from_iter(respelled).into();
        }
    }

    /// What the weights stand for in any part of the rows, whose own may happen to be whole.
    fn settled_weights(&self) -> Option<Weights> {
        self.declared_weights
            .or(self.weight_kind.filter(|&kind| kind == Weights::Sampling))
    }

    pub fn dataset(&self, x: Features<'static, f64>) -> Result<Dataset<'static, f64, Class>> {
        let mut data = Dataset::of(x, self.labels.clone())?;
        data.strata = self.strata.clone();
        data.order = self.order.clone();
        data.declared_weights = self.settled_weights();
        Ok(self.counts.iter().fold(data, |data, counts| {
            data.with_counts(counts, [0, 1].map(Class::from))
        }))
    }

    pub fn trials(&self, row: usize) -> f64 {
        self.counts.as_ref().map_or(1.0, |counts| counts[row][1])
    }

    /// A row's label, or its failures and successes, each with how often it occurs.
    pub fn outcomes(&self, row: usize) -> Vec<(Class, f64)> {
        match self.counts.as_ref().map(|counts| counts[row]) {
            Some([successes, trials]) => {
                vec![(0.into(), trials - successes), (1.into(), successes)]
            }
            None => vec![(self.labels[row].clone(), 1.0)],
        }
    }
}

/// The one class that a label is in any letter case, or as a Boolean is its 1 or 0; and without one, the label itself.
pub(crate) fn as_spelled_in(classes: &[Class], label: &Class) -> Class {
    let key = Likeness::of_name(&label.to_string());
    let mut alike = classes
        .iter()
        .filter(|class| Likeness::of_name(&class.to_string()) == key);
    alike
        .next()
        .filter(|_| alike.next().is_none())
        .unwrap_or(label)
        .clone()
}

/// The response, any weights, and the number of incomplete rows, which have a weight of 0.
pub(super) fn complete_rows(
    plan: &Plan,
    frame: &Frame,
    coding: &Coding,
    Roles {
        weight,
        declared_weights,
        strata,
        is_shard,
        has_lists,
        ..
    }: Roles<'_>,
) -> Result<(Response, Option<Vec<f64>>, usize)> {
    let (options, count) = (plan.options, frame.rows());
    ensure!(count > 0, Shape, "there are no rows to fit");
    /// About what a fit holds for each row beside its features: its label, its weight, its class and their copies.
    const ROW_BYTES: usize = 64;
    if !can_reserve(count.saturating_mul(ROW_BYTES)) {
        return Err(no_memory());
    }
    ensure!(
        weight.is_some() || plan.trials.is_some() || declared_weights.is_none(),
        InvalidSetting,
        "`weights_are` describes the weights, but there are none: name their column with `weight`, or leave it out"
    );
    let mut weights = weight
        .map(|name| read_weights(frame, name, options.drop_incomplete))
        .transpose()?;
    // NaN marks an incomplete row for now.
    let mut leave_out =
        |row: usize| weights.get_or_insert_with(|| vec![1.0; count])[row] = f64::NAN;
    let rows = Rows::of_plan(frame, plan, &[], coding)?;
    if options.drop_incomplete && !options.impute {
        for variable in plan.needed() {
            missing_values(&rows, variable, count).for_each(&mut leave_out);
        }
    }
    if !options.drop_incomplete {
        for &row in &frame.origin.empty_rows {
            weights.get_or_insert_with(|| vec![1.0; count])[row] = 0.0;
        }
    }
    let trials = plan
        .trials
        .as_deref()
        .map(|name| read_numbers(frame, name))
        .transpose()?;
    let codes = strata.map(|name| group_codes(frame, name)).transpose()?;
    let mut lacking = missing_in(plan.trials.as_deref(), trials.as_deref());
    lacking.extend(missing_in(strata, codes.as_deref()));
    sort_by_key(&mut lacking, |&(row, _)| row);
    for (row, name) in lacking {
        let weight = &mut weights.get_or_insert_with(|| vec![1.0; count])[row];
        if *weight > 0.0 {
            if !options.drop_incomplete {
                let error = fail!(
                    InvalidValue,
                    "a fit needs this cell. Fill it in, or set `drop_incomplete`"
                );
                return Err(frame.blame(error, row, Some(name)));
            }
            *weight = f64::NAN;
        }
    }
    let is_wanted = |row: usize| weights.as_ref().is_none_or(|all| all[row] > 0.0);
    let Labels {
        classes: mut labels,
        missing: unlabelled,
        order,
        are_numbers,
    } = Labels::read(plan, frame, coding, &is_wanted)?;
    for row in unlabelled {
        if has_lists && frame.origin.empty_rows.binary_search(&row).is_err() {
            labels[row] = Class::from("");
            continue;
        }
        if !options.drop_incomplete {
            let error = fail!(
                InvalidValue,
                "the response is missing. Fill it in, or set `drop_incomplete`"
            );
            return Err(frame.blame(error, row, None));
        }
        weights.get_or_insert_with(|| vec![1.0; count])[row] = f64::NAN;
    }
    let dropped = weights
        .iter_mut()
        .flatten()
        .filter(|weight| weight.is_nan())
        .map(|weight| *weight = 0.0)
        .count();
    if dropped == count && !is_shard {
        let worst = plan
            .needed()
            .filter(|_| !options.impute)
            .max_by_key(|&variable| missing_values(&rows, variable, count).count());
        let name = worst
            .filter(|&worst| missing_values(&rows, worst, count).next().is_some())
            .map_or(&plan.response, |worst| &plan.variables[worst]);
        return Err(fail!(
            InvalidValue,
            "all {count} rows have a missing value, most often in `{name}`: fill it in, or leave it out"
        ));
    }
    ensure!(
        is_shard
            || weights
                .iter()
                .all(|all| all.iter().any(|&weight| weight > 0.0)),
        InvalidValue,
        "every weight is zero: give some rows a positive weight"
    );
    check_totals(plan, frame, &labels)?;
    if are_numbers && trials.is_none() {
        check_no_shares(
            &labels,
            "If they are classes, write `factor(..)` around the response",
        )?;
    }
    let counts = trials
        .map(|trials| count_successes(&mut labels, &trials, weights.as_deref()))
        .transpose()?;
    let guessed = weight
        .and(weights.as_ref())
        .map(|weights| Weights::guess(weights.iter().copied()));
    let (strata, weight_kind) = (
        codes.map(Arc::new),
        guessed.map(|guessed| declared_weights.unwrap_or(guessed)),
    );
    Ok((
        Response {
            labels: labels.into(),
            counts,
            strata,
            order,
            declared_weights,
            weight_kind,
        },
        weights,
        dropped,
    ))
}

/// The rows in which a column has a missing value, each with that column's name, if there is such a column.
fn missing_in<'n, V>(name: Option<&'n str>, cells: Option<&[Option<V>]>) -> Vec<(usize, &'n str)> {
    let Some((name, cells)) = name.zip(cells) else {
        return Vec::new();
    };
    (0..cells.len())
        .filter(|&row| cells[row].is_none())
        .map(|row| (row, name))
        .collect()
}

/// Reads the `labels` as counts, and leaves each row's more frequent outcome in their place.
fn count_successes(
    labels: &mut [Class],
    trials: &[Option<f64>],
    weights: Option<&[f64]>,
) -> Result<Vec<[f64; 2]>> {
    let counts = |(row, label): (usize, &mut Class)| {
        let is_used = weights.is_none_or(|weights| weights[row] > 0.0);
        let word = || {
            fail!(
                InvalidValue,
                "row {row}: with trials the response counts successes, but it is {label:?}"
            )
            .at(Some(row), None)
        };
        let counts = if is_used {
            [
                label.as_number().ok_or_else(word)?,
                trials[row].unwrap_or(0.0),
            ]
        } else {
            [0.0; 2]
        };
        *label = Class::from(i32::from(2.0 * counts[0] > counts[1]));
        check_counts(row, counts).map(|()| counts)
    };
    labels.iter_mut().enumerate().map(counts).collect()
}

/// A column's numbers and missing values.
fn read_numbers(frame: &Frame, name: &str) -> Result<Vec<Option<f64>>> {
    let names = [name.to_owned()];
    let rows = Rows::of_frame(frame, &names, &frame.coding)?;
    (0..frame.rows())
        .map(|row| rows.known_number(0, row))
        .collect()
}

/// The same as [`group_codes`], where a row that `is_fitted` may have no missing value.
pub(crate) fn complete_groups(
    frame: &Frame,
    name: &str,
    is_fitted: impl Fn(usize) -> bool,
) -> Result<Vec<Option<u64>>> {
    let groups = group_codes(frame, name)?;
    if let Some(row) = (0..groups.len()).find(|&row| groups[row].is_none() && is_fitted(row)) {
        let error = fail!(
            InvalidValue,
            "its group is missing. Fill it in, or drop the row"
        );
        return Err(frame.blame(error, row, Some(name)));
    }
    Ok(groups)
}

/// A number for each row that is the same within a group, as a column's levels are; or `None` for a missing value.
fn group_codes(frame: &Frame, name: &str) -> Result<Vec<Option<u64>>> {
    let names = [name.to_owned()];
    let rows = Rows::of_frame(frame, &names, &frame.coding)?;
    frame
        .usable(Directory::new(frame.names()).find(name)?)?
        .check_as_levels(frame.merge_spellings)?;
    let code = |row: usize| match (rows.cell(0, row), rows.values(0)) {
        (Cell::Number(number), _) if number.abs() >= INEXACT => {
            Err(rows.at(inexact(number), 0, row))
        }
        (Cell::Number(number), _) => Ok(Some((number + 0.0).to_bits())),
        (Cell::Text(_), Some(Values::Words(Coded { codes, .. }))) => Ok(Some(codes[row].into())),
        _ => Ok(None),
    };
    (0..frame.rows()).map(code).collect()
}

/// Refuses a file whose last row is alone in its class, and holds the totals or the means of the others.
fn check_totals(plan: &Plan, frame: &Frame, labels: &[Class]) -> Result<()> {
    let Some((label, others)) = labels
        .split_last()
        .filter(|(label, others)| frame.origin.may_end_in_totals && !others.contains(label))
    else {
        return Ok(());
    };
    let (rows, last) = (
        Rows::of_frame(frame, &plan.variables, &frame.coding)?,
        others.len(),
    );
    let column = |variable: usize| match rows.values(variable)? {
        Values::Numbers(numbers) => Some((
            numbers[last],
            numbers[..last]
                .iter()
                .filter(|number| !number.is_nan())
                .sum::<f64>(),
        )),
        _ => None,
    };
    let number = |class: &Class| class.as_number().unwrap_or(f64::NAN);
    let columns = (0..plan.variables.len())
        .filter_map(column)
        .chain([(number(label), others.iter().map(number).sum())]);
    let (cells, sums): (Vec<f64>, Vec<f64>) = columns.unzip();
    if others.iter().any(|other| *other != others[0]) && are_totals(&cells, &sums, last) {
        let error = fail!(
            Format,
            "line {}, row {last} holds the totals or means of the other rows, and its label {label:?} is no class: remove it, or set `skip_last_rows`, to 0 if it is data",
            frame.origin.line(last).unwrap_or_default()
        );
        return Err(error.at(Some(last), None));
    }
    Ok(())
}

/// The rows in which a variable is missing.
pub(super) fn missing_values<'r>(
    rows: &'r Rows<'_>,
    variable: usize,
    count: usize,
) -> impl Iterator<Item = usize> + 'r {
    let has_any = match rows.values(variable) {
        Some(Values::Numbers(numbers)) => numbers
            .iter()
            .fold(false, |any, number| any | number.is_nan()),
        Some(Values::Words(Coded { codes, .. })) => codes.contains(&MISSING_CODE),
        _ => true,
    };
    (0..if has_any { count } else { 0 })
        .filter(move |&row| rows.cell(variable, row) == Cell::Missing)
}

/// NaN for a missing value, if those may be `dropped`.
fn read_weights(frame: &Frame, name: &str, dropped: bool) -> Result<Vec<f64>> {
    let names = [name.to_owned()];
    let rows = Rows::of_frame(frame, &names, &frame.coding)?;
    let weight = |row: usize| match rows.known_number(0, row)? {
        Some(weight) => check_weight(row, weight),
        None if dropped || frame.origin.empty_rows.binary_search(&row).is_ok() => Ok(f64::NAN),
        None => Err(rows.at(
            fail!(
                InvalidValue,
                "the weight is missing. Fill it in, or set `drop_incomplete`"
            ),
            0,
            row,
        )),
    };
    (0..frame.rows()).map(weight).collect()
}
