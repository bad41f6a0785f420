//! From the user's settings to the solver's penalty on one risk.

use std::sync::Arc;

use super::Settings;
use crate::inputs::Names;
use crate::outcomes::{Error, Result, ensure, fail, non_negative};
use crate::solver::{Penalty, Risk};

/// The error for a fit that cannot honour a term's own penalty or direction.
pub(crate) fn needs_a_likelihood(term: &str) -> Error {
    fail!(
        Unsupported,
        "`{term}` takes one whole fit of a logistic, probit, cloglog or softmax regression, in a pipeline: use that, with no grid of penalties, or write a plain term, such as `ns(x, 4)`"
    )
}

impl Settings {
    pub fn penalty(&self, risk: &dyn Risk) -> Result<Penalty> {
        if let Some(joint) = risk.joint() {
            return Ok(self.penalty(&joint.given)?.widened(risk.layout()));
        }
        let names = &risk.info().names;
        if let Some(term) = &names.kinds.own_term {
            return Err(needs_a_likelihood(term));
        }
        let columns = 0..risk.layout().features;
        self.check_lengths(columns.len())?;
        let mut penalty = Penalty {
            l1: self.values.l1,
            l2: self.values.l2,
            ..Penalty::none(risk.layout())
        };
        penalty.validate()?;

        let scales = self.units().scales(risk)?;
        if self.values.penalty_factors.is_some() || scales.is_some() {
            let factors = columns
                .clone()
                .map(|j| self.factors(j, entry(&scales, j, 1.0), names));
            penalty.factors = Some(Arc::new(factors.collect::<Result<_>>()?));
        }
        if self.is_bounded() {
            let bounds = columns.map(|j| self.bounds(j, names));
            penalty.bounds = Some(Arc::new(bounds.collect::<Result<_>>()?));
        }
        self.add_groups(&mut penalty, names)?;
        Ok(penalty)
    }

    fn check_lengths(&self, features: usize) -> Result<()> {
        for (setting, list) in [
            ("penalty_factors", &self.values.penalty_factors),
            ("lower_bounds", &self.values.lower_bounds),
            ("upper_bounds", &self.values.upper_bounds),
        ] {
            let count = list.as_ref().map_or(features, Vec::len);
            ensure!(
                count == features,
                InvalidSetting,
                "`{setting}` has {count} values for {features} features: give one for each"
            );
        }
        Ok(())
    }

    /// What multiplies a column's L1 term, and its L2 term.
    fn factors(&self, column: usize, scale: f64, names: &Names) -> Result<[f64; 2]> {
        /// Bounds keep a column out. This factor only makes its curvature say the same.
        const LEFT_OUT: f64 = 1e30;
        let factor = if self.leaves_out(column) {
            LEFT_OUT
        } else {
            entry(&self.values.penalty_factors, column, 1.0)
        };
        non_negative("penalty_factors", factor)
            .map_err(|error| error.within(names.column(column)).at(None, Some(column)))?;
        Ok([factor * scale, factor * scale * scale])
    }

    /// A column's least and greatest coefficient.
    fn bounds(&self, column: usize, names: &Names) -> Result<[f64; 2]> {
        let lower = entry(&self.values.lower_bounds, column, f64::NEG_INFINITY);
        let upper = entry(&self.values.upper_bounds, column, f64::INFINITY);
        ensure!(
            lower <= upper && lower < f64::INFINITY && upper > f64::NEG_INFINITY,
            InvalidSetting,
            "{}: no number lies between its bounds, {lower} and {upper}",
            names.column(column)
        );
        if !self.leaves_out(column) {
            return Ok([lower, upper]);
        }
        ensure!(
            (lower..=upper).contains(&0.0),
            InvalidSetting,
            "{}: a penalty factor of infinity holds it at 0, which its bounds forbid. Change one of them",
            names.column(column)
        );
        Ok([0.0; 2])
    }

    fn leaves_out(&self, column: usize) -> bool {
        entry(&self.values.penalty_factors, column, 1.0) == f64::INFINITY
    }
}

fn entry(list: &Option<Vec<f64>>, column: usize, default: f64) -> f64 {
    list.as_ref().map_or(default, |list| list[column])
}
