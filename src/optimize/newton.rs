use nalgebra::DVector;

use crate::base::{Method, Result, Termination};
use crate::loss::Family;
use crate::problem::{Capability, Excess, Optimizer, Point, Problem, Step, steps_setter};
use crate::risk::check_hessian_size;
use crate::step::{Factor, dot, null_space, wolfe};

/// Damped Newton: `w ← w − t·H⁻¹∇F`, with `t = 1` whenever that is good enough.
///
/// It is the most robust method and proves its gap, but each step forms and factorises the whole Hessian.
///
/// ```
/// use logitron::{LogisticRegression, Newton};
///
/// let model = LogisticRegression::new().optimizer(Newton::new()).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// assert!(model.report().iterations() < 10);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Newton {
    steps: Option<usize>,
}

impl Newton {
    /// Newton's method, run to the tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    steps_setter!();
}

impl Optimizer for Newton {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        check_hessian_size(w.len())?;
        problem.monitor.steps = self.steps;
        problem.descend(w, |problem, here| iterate(problem, here, 0.9, step))
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}

/// The loop of every Newton-like method: find a step, see if it shows convergence, and search along it.
pub(crate) fn iterate(
    problem: &mut Problem<'_>,
    here: &mut Point,
    flatness: f64,
    mut step: impl FnMut(&mut Problem<'_>, &mut Point) -> Result<Step>,
) -> Result<Termination> {
    loop {
        let Step { direction, excess } = step(problem, here)?;
        if let Some(end) = problem.conclude(&here.w, here.value, excess)? {
            return Ok(end);
        }
        match wolfe(problem, here, &direction, flatness)? {
            Some(next) => *here = next,
            None => return Ok(Termination::Stalled),
        }
    }
}

/// The exact Newton step. Its decrement `∇Fᵀ·H⁻¹·∇F` bounds `F − F*` if the curvature holds up along it.
pub(crate) fn step(problem: &mut Problem<'_>, here: &mut Point) -> Result<Step> {
    problem.monitor.ran(Method::Newton);
    problem.sharpen(here)?;
    let hessian = problem.bare_hessian(&here.w)?;
    let Some(risk) = problem.risk() else { return Ok(shifted_step(problem, here, &hessian)) };
    let factor = Factor::new(hessian, &problem.penalty);
    let mut direction = -factor.solve(&here.gradient, &problem.penalty);
    let mut proved = risk.outline().family != Family::Unknown;

    let close = problem.target(here.value).max(1e-6 * here.value.abs());
    if !factor.cholesky.weak().is_empty() && (problem.monitor.weak_matters || -dot(&here.gradient, &direction) <= close)
    {
        proved &= !null_space::extend(problem, risk, here, &factor, &mut direction)?;
    }
    let decrement = -dot(&here.gradient, &direction);
    let mut excess = None;
    if decrement <= close {
        match risk.is_steady(here.w.as_slice(), direction.as_slice())? {
            true => excess = Some(Excess { value: decrement, proved }),
            false => problem.suspect(&here.w)?,
        }
    }
    Ok(Step { direction, excess })
}

/// The step for a function that need not be convex: the diagonal is raised until the Hessian is positive definite.
fn shifted_step(problem: &Problem<'_>, here: &Point, hessian: &nalgebra::DMatrix<f64>) -> Step {
    let mut factor = Factor::new(hessian.clone(), &problem.penalty);
    let convex = factor.cholesky.least_pivot() > -1e-6;
    let mut shift = if convex { 1e-9 } else { 1e-4 } * hessian.amax().max(1e-200);
    for _ in 0..30 {
        if factor.cholesky.weak().is_empty() {
            break;
        }
        let mut shifted = hessian.clone();
        shifted.set_diagonal(&hessian.diagonal().add_scalar(shift));
        (factor, shift) = (Factor::new(shifted, &problem.penalty), 10.0 * shift);
    }
    let direction = -factor.solve(&here.gradient, &problem.penalty);
    let excess = convex.then(|| Excess { value: -dot(&here.gradient, &direction), proved: false });
    Step { direction, excess }
}
