use nalgebra::DVector;

use super::newton;
use crate::base::{Method, Result, Termination};
use crate::certify::duality;
use crate::kernel::vector;
use crate::problem::{Capability, Excess, Optimizer, Point, Problem, Step, steps_setter};
use crate::step::{Pooled, dot};

/// Truncated Newton: `H·d = −∇F` is solved roughly by conjugate gradients, from products with the Hessian.
///
/// It needs memory for a few vectors only, so it suits problems with very many features.
///
/// ```
/// use logitron::{LogisticRegression, NewtonCg};
///
/// LogisticRegression::new().optimizer(NewtonCg::new()).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct NewtonCg {
    steps: Option<usize>,
}

impl NewtonCg {
    /// Newton-CG, run to the tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    steps_setter!();
}

impl Optimizer for NewtonCg {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        problem.monitor.steps = self.steps;
        problem.descend(w, |problem, here| {
            newton::iterate(problem, here, 0.9, |problem, here| {
                let rough = step(problem, here, None)?;
                // Conjugate gradients can overlook a very flat direction, so a small Hessian has the last word.
                let finished = -dot(&here.gradient, &rough.direction) <= problem.target(here.value);
                let proved = rough.excess.is_some_and(|excess| excess.proved);
                if finished && !proved && problem.affords_matrix(here.w.len()) {
                    newton::step(problem, here)
                } else {
                    Ok(rough)
                }
            })
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}

/// The inverse of a diagonal preconditioner.
///
/// Under a ridge most eigenvalues sit at `l2`, and the plain diagonal would scatter them, so it is blended in lightly
/// (Hsia, Chiang and Lin 2018).
pub(crate) fn scaling(problem: &Problem<'_>, w: &DVector<f64>) -> Result<DVector<f64>> {
    let Some(risk) = problem.risk() else { return Ok(DVector::from_element(w.len(), 1.0)) };
    let mut diagonal = risk.hessian_diagonal(w.as_slice())?;
    if !vector::all_finite(&diagonal) {
        return Err(risk.blame(&diagonal));
    }
    let blend = if risk.shape().rows < risk.layout().features { 0.01 } else { 1.0 };
    for (j, column) in diagonal.chunks_exact_mut(problem.penalty.outputs).enumerate() {
        // One value for all classes keeps a column's sum at zero.
        let curvature = blend * column.iter().sum::<f64>() / column.len() as f64 + problem.penalty.column(j).l2;
        column.fill(if curvature > 1e-290 { curvature.recip() } else { 1.0 });
    }
    Ok(diagonal.into())
}

/// An inexact Newton step, preconditioned by `factor` or else by the diagonal.
pub(crate) fn step(problem: &mut Problem<'_>, here: &Point, factor: Option<&Pooled>) -> Result<Step> {
    if factor.is_none() {
        problem.monitor.ran(Method::NewtonCg);
    }
    let (target, size) = (problem.target(here.value), here.w.len());
    let (mut direction, mut residual, mut decrement) = (DVector::zeros(size), -&here.gradient, 0.0);
    if let Some(excess) = duality::ridge_gap(problem, here, &direction, &residual)? {
        return Ok(Step { direction, excess: Some(excess) });
    }
    let scaling = if factor.is_none() { scaling(problem, &here.w)? } else { DVector::zeros(0) };
    let precondition = |problem: &Problem<'_>, residual: &DVector<f64>| match factor {
        Some(factor) => factor.solve(residual, &problem.penalty),
        None => {
            let mut scaled = residual.component_mul(&scaling);
            problem.penalty.centre_classes(scaled.as_mut_slice());
            scaled
        }
    };
    // What the residual still hides is judged as if it all lay in directions this much flatter than the first one.
    let flatness = if factor.is_some() { 100.0 } else { 1e6 };

    let mut search = precondition(problem, &residual);
    let (mut size_now, mut first) = (dot(&residual, &search), None);
    for _ in 0..(2 * size + 20).min(2000) {
        let mut hidden = 0.0;
        if size_now > 0.0 {
            let product = problem.hessian_product(&here.w, &search)?;
            let length = size_now / dot(&search, &product);
            if !(length > 0.0 && length.is_finite()) {
                return Ok(Step { direction: if decrement > 0.0 { direction } else { search }, excess: None });
            }
            let (first_size, first_length) = *first.get_or_insert((size_now, length));
            vector::axpy(length, search.as_slice(), direction.as_mut_slice());
            vector::axpy(-length, product.as_slice(), residual.as_mut_slice());
            decrement += length * size_now;
            let preconditioned = precondition(problem, &residual);
            let size_next = dot(&residual, &preconditioned);
            search.axpy(1.0, &preconditioned, size_next / size_now);
            (size_now, hidden) = (size_next, flatness * first_length * size_next);

            let forcing = (decrement / here.value.abs()).sqrt().max(0.01 * target / decrement).min(0.05);
            if decrement > target && size_now <= forcing * first_size {
                break;
            }
        }
        if decrement <= target {
            if let Some(excess) = duality::ridge_gap(problem, here, &direction, &residual)? {
                return Ok(Step { direction, excess: Some(excess) });
            }
            if decrement + hidden <= target {
                let steady =
                    problem.risk().map_or(Ok(true), |risk| risk.is_steady(here.w.as_slice(), direction.as_slice()))?;
                if !steady {
                    problem.suspect(&here.w)?;
                }
                return Ok(Step {
                    direction,
                    excess: steady.then_some(Excess { value: decrement + hidden, proved: false }),
                });
            }
        }
    }
    Ok(Step { direction, excess: None })
}
