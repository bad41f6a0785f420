//! Newton's step from the whole Hessian, and what it proves.

use nalgebra::DMatrix;

use super::findings::{Curvature, Excess, Findings, Goal, Step};
use crate::base::Result;
use crate::kernel::vector;
use crate::loss::Family;
use crate::penalty::Penalty;
use crate::step::{Aliases, Composite, HessianFactor, NullSpace, Point, Preconditioner};

/// What one exact step passes on to the next.
#[derive(Default)]
pub(crate) struct ExactNewton {
    aliases: Aliases,
    /// Whether the factor's null space has turned out to hold more than the tolerance, and so belongs in every step.
    null_space_matters: bool,
}

impl ExactNewton {
    /// The decrement `∇Fᵀ·H⁻¹·∇F` bounds `F − F*` if the curvature holds up along the step.
    pub fn step(&mut self, function: &Composite<'_>, here: &mut Point, goal: Goal) -> Result<Step> {
        function.use_full_precision(here)?;
        let hessian = function.smooth_hessian(&here.w)?;
        let Some(risk) = function.risk() else { return Ok(shifted_step(&function.penalty, here, &hessian)) };
        let factor = HessianFactor::new(hessian, &function.penalty);
        let mut direction = -factor.solve(here.gradient.clone());
        let (mut proved, mut faded) = (risk.outline().family != Family::Unknown, false);

        let without = here.decrement(&direction);
        if !factor.cholesky.weak().is_empty() && (self.null_space_matters || goal.is_near(without, here.value)) {
            let null_space = NullSpace::new(function, risk, here, &factor, &mut self.aliases)?;
            null_space.extend(&here.w, &here.gradient, &mut direction);
            self.null_space_matters |= here.decrement(&direction) - without > goal.target(here.value);
            (proved, faded) = (proved && !null_space.moves_scores(), null_space.faded);
            if !vector::all_finite(direction.as_slice()) {
                return Err(risk.blame(&[]));
            }
        }
        let (decrement, mut findings) = (here.decrement(&direction), Findings::default());
        if goal.is_near(decrement, here.value) {
            let steady = risk.is_steady(here.w.as_slice(), direction.as_slice())?;
            findings = Findings::of_small_step(steady.then_some(Excess { value: decrement, proved }));
        }
        findings.aliased = self.aliases.columns();
        if faded {
            findings.curvature = Curvature::Faded;
        }
        Ok(Step { direction, findings })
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
    let findings = Findings::of(convex.then(|| Excess { value: here.decrement(&direction), proved: false }));
    Step { direction, findings }
}
