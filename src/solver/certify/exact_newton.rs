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
    /// Every column is in the exact block here, so the gap is about the squared decrement `∇Fᵀ·H⁻¹·∇F`.
    pub fn step(
        &mut self,
        function: &Composite<'_>,
        here: &mut Point,
        goal: Goal<'_>,
    ) -> Result<Step> {
        function.use_full_precision(here)?;
        let penalty = &function.penalty;
        let Some(risk) = function.risk() else {
            let hessian = function.smooth_hessian(&here.w)?;
            return Ok(shifted_step(penalty, here, &hessian));
        };
        let whole = ExactBlock::new(ColumnBlock::whole(risk, penalty, &here.w))?;
        let residual = -&here.gradient;
        let direction = whole.solve(&residual);
        let strong_part = here.decrement(&direction);
        if !(self.null_space_matters || goal.is_near(strong_part, here.value)) {
            return Ok(Step::new(direction, Findings::default()));
        }
        let whole = whole.examine_null_space(here.value)?;
        let no_step = DVector::zeros(here.w.len());
        let step = prove(function, here, &whole, no_step, residual, goal)?;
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
    /// The first shift, against the largest entry: of a matrix that is only singular, and of one that bends down.
    const SINGULAR_SHIFT: f64 = 1e-9;
    const INDEFINITE_SHIFT: f64 = 1e-4;
    /// Each is ten times the last, so these end far beyond any entry.
    const SHIFTS: usize = 30;
    let mut factor = HessianFactor::new(hessian.clone(), penalty);
    let convex = factor.cholesky.least_pivot() > STILL_CONVEX;
    let first_shift = if convex {
        SINGULAR_SHIFT
    } else {
        INDEFINITE_SHIFT
    };
    let mut shift = first_shift * hessian.amax().max(1e-200);
    for _ in 0..SHIFTS {
        if factor.cholesky.weak().is_empty() {
            break;
        }
        let mut shifted = hessian.clone();
        shifted.set_diagonal(&hessian.diagonal().add_scalar(shift));
        factor = HessianFactor::new(shifted, penalty);
        shift *= 10.0;
    }
    let direction = -factor.solve(here.gradient.clone());
    let findings = Findings::of(convex.then(|| Excess {
        value: here.decrement(&direction),
        evidence: Evidence::SolvedStep,
    }));
    Step::new(direction, findings)
}
