use nalgebra::DVector;

use super::lbfgs::Lbfgs;
use super::newton::Newton;
use super::proximal_newton::ProximalNewton;
use super::{newton, newton_cg};
use crate::auto::{Plan, sdca, subsampled_lbfgs};
use crate::base::{Result, Termination, limits};
use crate::problem::{Capability, Optimizer, Point, Problem};
use crate::risk::Risk;

/// The default optimizer. It picks and combines methods from the problem's shape and the progress that it sees.
///
/// | problem | method |
/// |---|---|
/// | L1 or bounds | [`ProximalNewton`] |
/// | few rows and features | [`Newton`] |
/// | many rows | a start from a sample, then L-BFGS preconditioned by a sampled Hessian |
/// | softmax with many unknowns | the same, with one matrix for all classes |
/// | very many features | dual coordinate ascent if the rows are sparse, then [`NewtonCg`](crate::NewtonCg) |
///
/// Whenever a quick method falters, exact Newton steps take over, if the Hessian fits in memory.
///
/// ```
/// use logitron::{Auto, LogisticRegression};
///
/// LogisticRegression::new().optimizer(Auto::new()).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Auto;

impl Auto {
    /// The default optimizer.
    pub fn new() -> Self {
        Self
    }
}

/// A line search that asks for a much flatter slope lengthens the early steps, which Newton's method keeps too short.
pub(crate) const EAGER: f64 = 0.3;

impl Optimizer for Auto {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        let risk = match problem.risk() {
            _ if !problem.penalty.is_smooth() => return ProximalNewton::new().minimize(problem, w),
            Some(risk) => risk,
            None if w.len() <= 50 => return Newton::new().minimize(problem, w),
            None => return Lbfgs::new().minimize(problem, w),
        };
        let Some(plan) = Plan::new(risk.outline()) else {
            return match sdca::ascend(problem, risk, w)? {
                Some(end) => Ok(end),
                None => problem.descend(w, |problem, here| matrix_free(problem, risk, here)),
            };
        };
        let sample = subsampled_lbfgs::warm_start(problem, risk, plan, w)?;
        problem.descend(w, |problem, here| match subsampled_lbfgs::descend(problem, risk, plan, sample, here)? {
            Some(end) => Ok(end),
            None if problem.affords_matrix(here.w.len()) => newton::iterate(problem, here, EAGER, newton::step),
            None => matrix_free(problem, risk, here),
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        matches!(capability, Capability::L1 | Capability::Bounds | Capability::Centering)
    }
}

/// Newton-CG, until it has cost as much as a few exact steps would.
fn matrix_free(problem: &mut Problem<'_>, risk: &dyn Risk, here: &mut Point) -> Result<Termination> {
    let (outline, fits) = (risk.outline(), here.w.len() <= limits::HESSIAN);
    let budget = problem.passes() + 4.0 * outline.shape.newton_cost() / outline.shape.pass_cost();
    newton::iterate(problem, here, 0.9, |problem, here| {
        if fits && (problem.passes() > budget || problem.is_stuck(3)) {
            return newton::step(problem, here);
        }
        let step = newton_cg::step(problem, here, None)?;
        // Only the matrix can tell which unpenalised columns are aliased, or nearly so.
        let unproved = step.excess.is_some_and(|excess| !excess.proved);
        if fits && unproved && problem.penalty.leaves_any_free() { newton::step(problem, here) } else { Ok(step) }
    })
}
