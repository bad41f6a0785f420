use nalgebra::DVector;

use crate::optimizers::problem::{Capability, Optimizer, Problem, steps_setter};
use crate::outcomes::{Result, Termination};
use crate::solver::Route;

/// Proximal Newton (Lee, Sun and Saunders 2014): each step minimises the loss's quadratic model plus the exact penalty.
///
/// It handles L1 penalties, groups and bounds, gives exact zeros, and stops on a duality gap. With many features it works
/// on the columns that are in play: with their Hessian, or if they are too many, by coordinate descent or OWL-QN.
///
/// ```
/// use logitron::{LogisticRegression, ProximalNewton};
///
/// let x = [[1.0, 0.1], [2.0, -0.1], [3.0, 0.1], [4.0, -0.1]];
/// let model = LogisticRegression::new().l1(0.1).optimizer(ProximalNewton::new()).fit(&x, &[0, 0, 1, 1])?;
/// assert_eq!(model.coefficients()[1], 0.0);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ProximalNewton {
    steps: Option<usize>,
}

impl ProximalNewton {
    /// Proximal Newton, run to the tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    steps_setter!();
}

impl Optimizer for ProximalNewton {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        problem.run(self, self.steps, w, |problem, w| {
            problem.run_proximal(Route::proximal(problem.function.shape()), w)
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        matches!(
            capability,
            Capability::L1 | Capability::Groups | Capability::Bounds | Capability::Centering
        )
    }
}
