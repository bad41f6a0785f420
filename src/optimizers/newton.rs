use nalgebra::DVector;

use crate::optimizers::problem::{Capability, Optimizer, Problem, steps_setter};
use crate::outcomes::{Result, Termination};
use crate::solver::{LOOSE, check_hessian_size, run_newton};

/// Damped Newton: `w ← w − t·H⁻¹∇F`, with `t = 1` whenever that is good enough.
///
/// It is the most robust method, but each step forms and factorises the whole Hessian.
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
        problem.run(self, self.steps, w, |problem, w| {
            let Problem {
                function, monitor, ..
            } = problem;

            function.descend(w, |here| run_newton(function, monitor, here, LOOSE))
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}
