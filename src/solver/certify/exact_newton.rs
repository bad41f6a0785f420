//! Newton's step from the whole Hessian, and what it proves.

use nalgebra::{DMatrix, DVector};

use super::findings::{Evidence, Excess, Findings, Goal, Step};
use super::smooth::prove;
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::step::{
    ColumnBlock, Composite, ExactBlock, HessianFactor, Point, Preconditioner,
};

/// What one exact step passes on to the next.
#[derive(Default)]
pub(crate) struct ExactNewton {
    /// Whether the factor's null space has turned out to hold more than the tolerance, and so belongs in every step.
    null_space_matters: bool,
}

impl ExactNewton {
    /// Every column is heavy here, so the gap is about the squared decrement `∇Fᵀ·H⁻¹·∇F`.
    pub fn step(
        &mut self,
        function: &Composite<'_>,
        here: &mut Point,
        goal: Goal<'_>,
    ) -> Result<Step> {
        function.use_full_precision(here)?;
        let penalty = &function.penalty;
        let Some(risk) = function.risk() else {
            return Ok(shifted_step(
                penalty,
                here,
                &function.smooth_hessian(&here.w)?,
            ));
        };
        let whole = ExactBlock::new(ColumnBlock::new(
            risk,
            penalty,
            &here.w,
            (0..penalty.layout.columns()).collect(),
        ))?;
        let residual = -&here.gradient;
        let direction = whole.solve(&residual);
        let strong_part = here.decrement(&direction);
        if !(self.null_space_matters || goal.is_near(strong_part, here.value)) {
            return Ok(Step::new(direction, Findings::default()));
        }
        let whole = whole.examine_null_space(here.value)?;
        let step = prove(
            function,
            here,
            &whole,
            DVector::zeros(here.w.len()),
            residual,
            goal,
        )?;
        self.null_space_matters |=
            here.decrement(&step.direction) - strong_part > goal.target(here.value);
        Ok(step)
    }
}

/// The step for a function that need not be convex: the diagonal is raised until the Hessian is positive definite
/// (Nocedal and Wright 2006, algorithm 3.3).
fn shifted_step(penalty: &Penalty, here: &Point, hessian: &DMatrix<f64>) -> Step {
    /// A relative pivot down to this may be the error of finite differences.
    const STILL_CONVEX: f64 = -1e-6;
    let mut factor = HessianFactor::new(hessian.clone(), penalty);
    let convex = factor.cholesky.least_pivot() > STILL_CONVEX;
    let mut shift = if convex { 1e-9 } else { 1e-4 } * hessian.amax().max(1e-200);
    for _ in 0..30 {
        if factor.cholesky.weak().is_empty() {
            break;
        }
        let mut shifted = hessian.clone();
        shifted.set_diagonal(&hessian.diagonal().add_scalar(shift));
        (factor, shift) = (HessianFactor::new(shifted, penalty), 10.0 * shift);
    }
    let direction = -factor.solve(here.gradient.clone());
    let findings = Findings::of(convex.then(|| Excess {
        value: here.decrement(&direction),
        evidence: Evidence::SolvedStep,
    }));
    Step::new(direction, findings)
}
