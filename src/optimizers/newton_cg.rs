use nalgebra::DVector;

use crate::optimizers::problem::{Capability, Optimizer, Problem, steps_setter};
use crate::outcomes::{Result, Termination};
use crate::solver::run_newton_cg;

/// Truncated Newton: `H·d = −∇F` is solved roughly by conjugate gradients, from products with the Hessian.
///
/// It suits problems with very many features. It forms the Hessian only of the columns that a ridge holds hardly or not at
/// all, which the proof of its gap needs.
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
        problem.run(self, self.steps, w, |problem, w| {
            let Problem {
                function, monitor, ..
            } = problem;

            function.descend(w, |here| run_newton_cg(function, monitor, here, false))
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}
