//! A frame's rows for a fit: their labels and weights, and what the formula learns from any part of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arithmetic::Use;
use super::basis::{Basis, Seen};
use super::calendar::Moment;
use super::call::Call;
use super::encoder::Encoder;
use super::fitted::FittedFormula;
use super::levels::Fitted;
use super::plan::{Atom, Part, Plan};
use super::quantiles::{Sketch, median};
use super::response::{Response, Roles, WeightColumn, complete_rows, missing_values};
use super::rows::Rows;
use super::syntax::spelled;
use crate::inputs::{Class, Dataset};
use crate::io::Values;
use crate::kernel::{Buffer, parallel};
use crate::outcomes::{Result, ensure, fail};
use crate::tables::frame::Frame;
use crate::tuning::{Fold, Folds};

/// A row that is left out keeps its place, with a weight of 0. So folds and errors count the frame's own rows.
#[derive(Clone)]
pub(crate) struct Training<'a> {
    pub(super) plan: Plan,
    /// The variables whose flags the formula sees to itself.
    flagged: Vec<String>,
    pub frame: &'a Frame,
    pub response: Response,
    pub weights: Option<Buffer<'static, f64>>,
    event: Option<Class>,
    pub(super) dropped: usize,
    weight_column: Option<WeightColumn>,
    is_fold: bool,
}

impl<'a> Training<'a> {
    pub(super) fn new(
        (plan, flagged): (Plan, Vec<String>),
        event: Option<Class>,
        frame: &'a Frame,
        roles: Roles<'_>,
    ) -> Result<Self> {
        ensure!(
            plan.options.pool_rare.is_none_or(|rows| rows >= 2),
            InvalidSetting,
            "`pool_rare` pools no level below 2 cases: make it larger"
        );
        let (response, weights, dropped) = complete_rows(&plan, frame, &frame.coding, roles)?;
        let weight_column = WeightColumn::of(roles, &response);
        Ok(Self {
            plan,
            flagged,
            frame,
            response,
            weights: weights.map(Into::into),
            event,
            dropped,
            weight_column,
            is_fold: false,
        })
    }

    /// The first that has a penalty or a direction of its own.
    pub fn own_atom(&self) -> Option<&str> {
        self.plan.own_atom()
    }

    /// Whether no row has weight.
    pub(super) fn is_empty(&self) -> bool {
        self.weights
            .as_ref()
            .is_some_and(|weights| weights.iter().all(|&weight| weight == 0.0))
    }

    /// On all rows.
    pub fn fit(&self) -> Result<FittedFormula> {
        self.learn(self.weights.as_deref(), self.is_fold)
    }

    /// On the rows that have `weights`. The levels of the others are then scored as the average.
    pub fn fit_fold(&self, weights: &[f64]) -> Result<FittedFormula> {
        self.learn(Some(weights), true)
    }

    /// On the first rows of a stream. Later ones may have missing values, so each imputed variable gets its flag.
    pub(super) fn fit_first_rows(&self) -> Result<FittedFormula> {
        let expecting_missing = |known: Known| Median {
            has_missing_values: true,
            ..known.median()
        };
        let weights = self.weights.as_deref();
        self.learn_filled(
            weights,
            false,
            &self.imputed(weights, false, expecting_missing)?,
        )
    }

    fn learn(&self, weights: Option<&[f64]>, is_fold: bool) -> Result<FittedFormula> {
        self.learn_filled(
            weights,
            is_fold,
            &self.imputed(weights, is_fold, Known::median)?,
        )
    }

    fn learn_filled(
        &self,
        weights: Option<&[f64]>,
        is_fold: bool,
        medians: &[Option<Median>],
    ) -> Result<FittedFormula> {
        let (mut plan, fills) = self.with_fills(medians, is_fold)?;
        plan.options.average_unseen |= is_fold;
        let bases = self.see(&plan, &fills, weights, &|atom, seen| {
            Basis::fit(&plan, atom, seen, is_fold)
        })?;
        self.formula(plan, bases, fills, self.dropped)
    }

    fn rows(&self) -> Result<Rows<'_>> {
        let mut rows = Rows::of_plan(self.frame, &self.plan, &[], &self.frame.coding)?;
        rows.is_training = true;
        Ok(rows)
    }

    /// What `keep` makes of the values of each variable that is to be imputed. Without `impute`, a missing value is an error.
    ///
    /// A fold scores only this frame, so it passes over the variables that have no missing value there.
    pub(super) fn imputed<R: Send>(
        &self,
        weights: Option<&[f64]>,
        is_fold: bool,
        keep: fn(Known) -> R,
    ) -> Result<Vec<Option<R>>> {
        let (plan, rows, count) = (&self.plan, self.rows()?, self.frame.rows());
        let is_used = |row: &usize| weights.is_none_or(|weights| weights[*row] > 0.0);
        if !plan.options.impute {
            let first_missing_value = plan
                .needed()
                .filter_map(|j| Some((missing_values(&rows, j, count).find(is_used)?, j)))
                .min();
            first_missing_value.map_or(Ok(()), |(row, variable)| {
                Err(rows.missing_value(variable, row))
            })?;
        }
        let uses = imputed_uses(plan)?;
        parallel::try_map(uses.len(), &|variable| {
            let is_needed = !is_fold || missing_values(&rows, variable, count).next().is_some();
            let known = uses[variable]
                .filter(|_| is_needed)
                .map(|how| Known::of(&rows, variable, how, (0..count).filter(is_used)));
            Ok(known.transpose()?.map(keep))
        })
    }

    /// The plan with a flag for each imputed variable that has missing values, and the values that fill them.
    pub(super) fn with_fills(
        &self,
        medians: &[Option<Median>],
        is_fold: bool,
    ) -> Result<(Plan, Vec<Option<f64>>)> {
        let (mut plan, mut fills) = (self.plan.clone(), Vec::new());
        let uses = imputed_uses(&self.plan)?;
        for (variable, (name, median)) in self.plan.variables.iter().zip(medians).enumerate() {
            let Some(Median {
                value,
                has_missing_values,
            }) = *median
            else {
                fills.push(None);
                continue;
            };
            let has_fill = matches!(uses[variable], Some(Use::Number | Use::Date(_)));
            // A fold may lack all of a rare column's values.
            ensure!(
                is_fold || value.is_some() || !has_fill,
                InvalidValue,
                "column `{name}` has no value to impute from: leave it out"
            );
            fills.push(has_fill.then(|| value.unwrap_or(1.0)));
            if has_missing_values && !self.flagged.contains(name) {
                let place = plan.terms.partition_point(|parts| !plan.is_random(parts));
                plan.terms.insert(
                    place,
                    vec![Part {
                        atom: plan.atoms.len(),
                        has_base: false,
                    }],
                );
                plan.atoms.push(Atom::plain(
                    Call::IsMissing(variable),
                    format!("is.na({})", spelled(name)),
                ));
            }
        }
        Ok((plan, fills))
    }

    /// What `keep` makes of what each of a plan's atoms sees in the rows.
    pub(super) fn see<R: Send>(
        &self,
        plan: &Plan,
        fills: &[Option<f64>],
        weights: Option<&[f64]>,
        keep: &(dyn Fn(usize, Seen) -> Result<R> + Sync),
    ) -> Result<Vec<R>> {
        let (mut rows, count) = (self.rows()?, self.frame.rows());
        rows.fills = fills;
        let fitted = Fitted {
            count,
            weights,
            response: &self.response,
        };
        parallel::try_map(plan.atoms.len(), &|atom| {
            keep(atom, Seen::in_rows(plan, atom, &rows, fitted)?)
        })
    }

    pub(super) fn formula(
        &self,
        plan: Plan,
        bases: Vec<Basis>,
        fills: Vec<Option<f64>>,
        dropped: usize,
    ) -> Result<FittedFormula> {
        let rows = self.rows()?;
        let texts = (0..fills.len())
            .filter(|&variable| matches!(rows.values(variable), Some(Values::Words(_))));
        let coding = self
            .frame
            .coding
            .clone()
            .with_text(texts.map(|variable| plan.variables[variable].clone()));
        Ok(FittedFormula {
            encoder: Arc::new(Encoder::new(plan, bases, fills, coding)?),
            event: self.event.clone(),
            dropped,
            weight_column: self.weight_column.clone(),
        })
    }

    /// The features of the rows that have `weights`, with their labels.
    pub fn dataset(
        &self,
        formula: &FittedFormula,
        weights: Option<Buffer<'static, f64>>,
    ) -> Result<Dataset<'static, f64, Class>> {
        let mut data = formula.labelled(self.frame, &self.response, weights)?;
        data.dropped_rows = self.dropped;
        Ok(data)
    }

    /// Some folds, with the values of any column that they name.
    pub fn folds(&self, folds: &Folds) -> Result<Folds> {
        let is_fitted = |row: usize| {
            self.weights
                .as_ref()
                .is_none_or(|weights| weights[row] > 0.0)
        };
        folds.on_frame(self.frame, &self.plan.response, &is_fitted)
    }

    /// A fold's training part, as if the frame had no other rows. Their levels are scored as the average.
    pub fn within(&self, fold: &Fold) -> Result<Self> {
        ensure!(
            fold.tilts.is_none(),
            Unsupported,
            "trials that one fold has shared out cannot be shared out again: set the penalty, and use `cross_evaluate`"
        );
        Ok(Self {
            weights: Some(fold.weights.clone().into()),
            is_fold: true,
            ..self.clone()
        })
    }

    /// The features of a fold's training part.
    pub fn fold_dataset(
        &self,
        formula: &FittedFormula,
        fold: &Fold,
    ) -> Result<Dataset<'static, f64, Class>> {
        let data = self.dataset(formula, Some(fold.weights.clone().into()))?;
        Ok(fold
            .tilts
            .clone()
            .into_iter()
            .fold(data, Dataset::portioned))
    }
}

/// How each variable is read that gets a flag for its missing values. A number or a date also gets its median. A list is then all
/// zeros, and a text equals none.
fn imputed_uses(plan: &Plan) -> Result<Vec<Option<Use<'_>>>> {
    let mut uses = vec![None; plan.variables.len()];
    let needs = plan.atoms.iter().flat_map(|atom| atom.call.needs());
    for (variable, how) in needs.filter(|_| plan.options.impute) {
        uses[variable] = match (uses[variable], how) {
            (Some(Use::Number), Use::Date(_)) | (Some(Use::Date(_)), Use::Number) => {
                let name = &plan.variables[variable];
                return Err(fail!(
                    Unsupported,
                    "`{name}` is read as a number and as a date, so it has no one median to impute: choose one"
                ));
            }
            (Some(Use::Number | Use::Date(_)), _)
            | (_, Use::Level | Use::Words | Use::Presence) => continue,
            _ => Some(how),
        };
    }
    Ok(uses)
}

/// A variable's values in some rows, and whether it has missing values there.
#[derive(Serialize, Deserialize)]
pub(super) struct Known {
    pub values: Sketch,
    pub has_missing_values: bool,
}

impl Known {
    fn of(
        rows: &Rows<'_>,
        variable: usize,
        how: Use<'_>,
        used: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let (mut values, mut has_missing_values) = (Vec::new(), false);
        for row in used {
            let number = match how {
                Use::Number => rows.known_number(variable, row)?,
                Use::Date(format) => rows.known_moment(variable, format, row)?.map(Moment::days),
                _ => None,
            };
            has_missing_values |= rows.is_missing(variable, row);
            values.extend(number);
        }
        Ok(Self {
            values: Sketch::of(values),
            has_missing_values,
        })
    }

    pub fn median(self) -> Median {
        let mut values = self.values.into_values();
        Median {
            value: (!values.is_empty()).then(|| median(&mut values)),
            has_missing_values: self.has_missing_values,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Median {
    value: Option<f64>,
    has_missing_values: bool,
}
