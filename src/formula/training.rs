//! A frame's rows for a fit: their labels and weights, and what the formula learns from any part of them.

use std::sync::Arc;

use super::basis::Basis;
use super::call::Call;
use super::encoder::Encoder;
use super::fitted::FittedFormula;
use super::plan::{Atom, Part, Plan};
use super::quantiles::median;
use super::response::{Response, Roles, complete_rows, gaps, needed};
use super::rows::Rows;
use super::syntax::spelled;
use crate::base::{Result, ensure};
use crate::data::{Dataset, Features};
use crate::frame::Frame;
use crate::io::{Class, Values};
use crate::kernel::{Buffer, parallel};

/// A row that is left out keeps its place, with a weight of 0. So folds and errors count the frame's own rows.
pub(crate) struct Training<'a> {
    plan: Plan,
    /// The variables whose flags the formula sees to itself.
    flagged: Vec<String>,
    pub frame: &'a Frame,
    pub response: Response,
    pub weights: Option<Buffer<'static, f64>>,
    dropped: usize,
}

impl<'a> Training<'a> {
    pub(super) fn new((plan, flagged): (Plan, Vec<String>), frame: &'a Frame, roles: Roles<'_>) -> Result<Self> {
        ensure!(
            plan.options.pool_rare.is_none_or(|rows| rows >= 2),
            InvalidSetting,
            "`pool_rare` pools no level below 2 rows: make it larger"
        );
        let (response, weights, dropped) = complete_rows(&plan, frame, &frame.coding, roles)?;
        Ok(Self { plan, flagged, frame, response, weights: weights.map(Into::into), dropped })
    }

    /// On all rows.
    pub fn fit(&self) -> Result<FittedFormula> {
        self.learn(self.weights.as_deref(), false)
    }

    /// On the rows that have `weights`. The levels of the others are then scored as the average.
    pub fn fit_fold(&self, weights: &[f64]) -> Result<FittedFormula> {
        self.learn(Some(weights), true)
    }

    fn learn(&self, weights: Option<&[f64]>, is_fold: bool) -> Result<FittedFormula> {
        let (mut plan, count, coding) = (self.plan.clone(), self.frame.rows(), &self.frame.coding);
        plan.options.average_unseen |= is_fold;
        let each_row = |visit: &mut dyn FnMut(usize, f64)| match weights {
            Some(weights) => (0..count).filter(|&row| weights[row] > 0.0).for_each(|row| visit(row, weights[row])),
            None => (0..count).for_each(|row| visit(row, 1.0)),
        };
        let mut rows = Rows::of_frame(self.frame, &self.plan.variables, &[], coding)?;
        rows.is_training = true;
        let is_used = |row: &usize| weights.is_none_or(|weights| weights[*row] > 0.0);
        let mut fills = vec![None; plan.variables.len()];
        if plan.options.impute {
            let is_numeric = plan.is_read_by(|call| call.expression().is_some());
            let learnt = parallel::try_map(fills.len(), &|variable| {
                is_numeric[variable]
                    .then(|| fill(&rows, variable, &plan.variables[variable], (0..count).filter(is_used), is_fold))
                    .transpose()
            })?;
            for (variable, (value, has_gaps)) in learnt.into_iter().enumerate().filter_map(|(j, own)| Some((j, own?))) {
                fills[variable] = Some(value);
                if has_gaps && !self.flagged.contains(&plan.variables[variable]) {
                    let text = format!("is.na({})", spelled(&plan.variables[variable]));
                    plan.terms.push(vec![Part { atom: plan.atoms.len(), has_base: false }]);
                    plan.atoms.push(Atom { call: Call::IsMissing(variable), text, is_bare: false });
                }
            }
        } else if let Some((row, variable)) =
            needed(&plan).filter_map(|j| Some((gaps(&rows, j, count).find(is_used)?, j))).min()
        {
            return Err(rows.gap(variable, row));
        }
        rows.fills = &fills;
        let bases = parallel::try_map(plan.atoms.len(), &|atom| Basis::fit(&plan, atom, &rows, &each_row, is_fold))?;
        let texts = (0..fills.len()).filter(|&variable| matches!(rows.values(variable), Some(Values::Words { .. })));
        let coding = coding.clone().with_text(texts.map(|variable| plan.variables[variable].clone()));
        let encoder = Encoder::new(plan, bases, fills, coding)?;
        Ok(FittedFormula { encoder: Arc::new(encoder), dropped: self.dropped })
    }

    /// The features of the rows that have `weights`, with their labels.
    pub fn dataset(
        &self,
        formula: &FittedFormula,
        weights: Option<Buffer<'static, f64>>,
    ) -> Result<Dataset<'static, f64, Class>> {
        formula.labelled(self.frame, &self.response, weights)
    }

    /// The rows without any features, which is all that folds need.
    pub fn bare_dataset(&self) -> Result<Dataset<'static, f64, Class>> {
        let x = Features::owned_csr(0, vec![0; self.frame.rows() + 1], Vec::new(), Vec::new())?;
        Ok(self.response.dataset(x)?.owning(self.weights.clone(), None))
    }
}

/// A variable's median in some rows, and whether it has gaps there. A fold may lack all of a rare column's values.
fn fill(
    rows: &Rows<'_>,
    variable: usize,
    name: &str,
    used: impl Iterator<Item = usize>,
    is_fold: bool,
) -> Result<(f64, bool)> {
    let (mut values, mut has_gaps) = (Vec::new(), false);
    for row in used {
        let number = rows.known_number(variable, row)?;
        has_gaps |= number.is_none();
        values.extend(number);
    }
    ensure!(is_fold || !values.is_empty(), InvalidValue, "column `{name}` has no value to impute from: leave it out");
    Ok((if values.is_empty() { 1.0 } else { median(&mut values) }, has_gaps))
}
