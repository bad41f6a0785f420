//! Proximal Newton's step on all the unknowns at once, with the Hessian as a matrix.

use std::sync::OnceLock;

use super::active_set::solve_active_set;
use super::model_step::ModelStep;
use crate::base::Result;
use crate::certify::{Evidence, Excess, Fading, Findings, Goal, Prediction, duality_gap};
use crate::kernel::{Precision, vector};
use crate::risk::Risk;
use crate::step::{Composite, HALVE, Point, backtrack};

pub(crate) struct ProximalStep {
    step: ModelStep,
    /// What it would gain if the loss were linear.
    pub predicted: f64,
}

impl ProximalStep {
    /// The step and what it shows, from the Hessian of a `sample` or else of all rows.
    pub fn new(
        function: &Composite<'_>,
        sample: Option<&dyn Risk>,
        here: &Point,
        goal: Goal<'_>,
    ) -> Result<(Self, Findings)> {
        let w = here.w.as_slice();
        let sampled = sample.map(|sample| sample.hessian(w, Precision::Full)).transpose()?;
        let (hessian, rows) = match sampled {
            Some(hessian) if vector::all_finite(hessian.as_slice()) => (hessian, sample),
            _ => (function.smooth_hessian(&here.w)?, function.risk()),
        };
        let terms: Vec<_> = (0..w.len()).map(|unknown| function.penalty.term(unknown)).collect();
        let mut gradient = here.gradient.as_slice().to_vec();
        function.penalty.add_ridge(-1.0, w, &mut gradient);
        let failure = OnceLock::new();
        let product = |z: &[f64]| {
            let rows = rows.filter(|_| failure.get().is_none())?;
            rows.hessian_product(w, z).map_err(|error| failure.set(error)).ok()
        };
        let whole_columns = function.penalty.layout.whole_columns(0..w.len());
        let step = solve_active_set(hessian, &product, &gradient, w, &terms, &whole_columns, here.value);
        failure.into_inner().map_or(Ok(()), Err)?;

        let mut findings = Findings::default();
        if goal.is_near(step.curvature, here.value) {
            let loss_gap = match rows {
                Some(rows) => Prediction::new(rows, w, &step.direction())?.map(|prediction| prediction.loss_gap),
                None => Some(0.0),
            };
            if let Some(loss_gap) = loss_gap {
                let excess = duality_gap(here.value, loss_gap.max(step.curvature), f64::INFINITY, &step.coordinates);
                findings.excess = Some(Excess { evidence: excess.evidence.min(Evidence::best_for(rows)), ..excess });
            } else if sample.is_none() {
                findings.fading = Fading::Suspected;
            }
        }
        Ok((Self { predicted: step.predicted_decrease(&gradient), step }, findings))
    }

    /// A lower point along the step.
    pub fn search(&self, function: &Composite<'_>, here: &Point) -> Result<Option<Point>> {
        backtrack(here.value, self.predicted, self.step.rounding(here.value), HALVE, |length| {
            let point = function.point(self.step.point(length).into())?;
            Ok((point.height(), point))
        })
    }
}
