//! The solver's problem at some strengths: a ridge with a factor for each column.

use std::sync::Arc;

use super::columns::Columns;
use crate::inputs::Observations;
use crate::kernel::{Design, Precision, vector};
use crate::learners::{Fitting, Settings};
use crate::losses::Loss;
use crate::outcomes::{Report, Result, StopFlag, Termination, fail};
use crate::solver::Penalty;

/// It fits some of the columns. A vector `w` has the coefficients of all, and then the intercepts.
pub(super) struct RidgeFit<'a> {
    settings: Settings,
    loss: &'a dyn Loss,
    chosen: Vec<usize>,
    pub data: Observations<'a>,
    /// Where its own unknowns are in `w`.
    places: Vec<usize>,
    outputs: usize,
}

/// A column's ridge on the mean loss, and its bounds.
pub(super) type PenaltyOf<'f> = &'f dyn Fn(usize) -> (f64, [f64; 2]);

pub(super) const NO_BOUNDS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

impl<'a> RidgeFit<'a> {
    /// `design` is a centred copy of the `chosen` columns.
    pub fn new(
        settings: &Settings,
        loss: &'a dyn Loss,
        data: &Observations<'a>,
        columns: &Columns<'_>,
        (chosen, design): (Vec<usize>, Design<'static>),
        has_intercept: bool,
    ) -> Self {
        let layout = columns.layout;
        let with_intercept = chosen
            .iter()
            .copied()
            .chain(has_intercept.then_some(layout.features));
        Self {
            settings: Settings {
                start: None,
                ..settings
                    .with(|values| (values.intercept, values.balanced) = (has_intercept, false))
            },
            loss,
            places: with_intercept
                .flat_map(|column| layout.span(column))
                .collect(),
            data: Observations {
                design,
                names: data.names.on_columns(&chosen, layout.features),
                ..data.clone()
            },
            chosen,
            outputs: layout.outputs,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    fn own(&self, w: &[f64]) -> Vec<f64> {
        self.places.iter().map(|&place| w[place]).collect()
    }

    /// The rows' own offsets, with any that the `held` columns add.
    fn offsets(&self, held: Option<Vec<f64>>) -> Option<Arc<Vec<f64>>> {
        match (held, &self.data.offsets) {
            (Some(held), Some(own)) => Some(Arc::new(vector::added(held, own.to_vec()))),
            (held, own) => held.map(Arc::new).or(own.clone()),
        }
    }

    /// One output after the other.
    pub fn scores(&self, w: &[f64], held: Option<Vec<f64>>) -> Vec<f64> {
        let design = self
            .data
            .design
            .clone()
            .with_intercept(self.settings.values.intercept);
        let mut scores = design.scores(&self.own(w), self.outputs, Precision::Full);
        if let Some(offsets) = self.offsets(held) {
            vector::axpy(1.0, &offsets, &mut scores);
        }
        scores
    }

    /// Moves its own part of `w` to the optimum. Without a `tolerance`, it has the learner's.
    pub fn solve(
        &self,
        w: &mut [f64],
        held: Option<Vec<f64>>,
        penalty_of: PenaltyOf<'_>,
        tolerance: Option<f64>,
    ) -> Result<Report> {
        let settings = self
            .settings
            .with(|values| values.tolerance = tolerance.or(values.tolerance));
        let risk = settings.unchecked_shard(
            self.loss,
            Observations {
                offsets: self.offsets(held),
                ..self.data.clone()
            },
        )?;
        let (ridges, bounds): (Vec<_>, Vec<_>) =
            self.chosen.iter().map(|&column| penalty_of(column)).unzip();
        let has_ridge = ridges.iter().any(|&ridge| ridge > 0.0);
        let penalty = Penalty {
            l2: f64::from(has_ridge),
            factors: has_ridge.then(|| Arc::new(ridges.iter().map(|&ridge| [ridge; 2]).collect())),
            bounds: bounds
                .iter()
                .any(|&own| own != NO_BOUNDS)
                .then(|| Arc::new(bounds)),
            ..Penalty::none(risk.info.layout())
        };
        let mut own = self.own(w);
        penalty.clamp(&mut own);
        risk.info.shift_intercepts(&mut own, 1.0);
        let (mut report, mut own) =
            Fitting::with_penalty(&settings, &risk, Some(&penalty), |mut fitting| {
                fitting.w.copy_from_slice(&own);
                Ok((fitting.solve()?, fitting.w))
            })?;
        match report.termination {
            Termination::Converged | Termination::Unproved => {}
            Termination::Stopped => return Err(StopFlag::error()),
            ending => {
                let error = fail!(
                    NotConverged,
                    "the terms' own penalties are chosen at an optimum, but a fit ended with \"{ending}\": let it converge, with the default optimizer"
                );
                return Err(error.with_report(report));
            }
        }
        risk.info.shift_intercepts(own.as_mut_slice(), -1.0);
        self.places
            .iter()
            .zip(&own)
            .for_each(|(&place, &value)| w[place] = value);
        report
            .aliased
            .iter_mut()
            .for_each(|column| *column = self.chosen[*column]);
        Ok(report)
    }
}
