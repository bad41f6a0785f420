use nalgebra::DVector;

use crate::optimizers::problem::{Capability, Optimizer, Problem, steps_setter};
use crate::outcomes::{Method, Result, Termination, ensure};
use crate::solver::{Findings, Jacobi, LOOSE, Point, SecantPairs, wolfe};

/// Limited-memory BFGS (Nocedal 1980): Newton's step, with the curvature inferred from the last few gradients.
///
/// ```
/// use logitron::{Lbfgs, LogisticRegression};
///
/// LogisticRegression::new().optimizer(Lbfgs::new().memory(20)).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lbfgs {
    memory: usize,
    steps: Option<usize>,
}

impl Default for Lbfgs {
    fn default() -> Self {
        Self {
            memory: 10,
            steps: None,
        }
    }
}

impl Lbfgs {
    /// L-BFGS with a memory of 10 steps, run to the tolerance.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many past steps are kept. Each takes three vectors.
    #[must_use]
    pub fn memory(self, steps: usize) -> Self {
        Self {
            memory: steps,
            ..self
        }
    }

    steps_setter!();

    fn descend(&self, problem: &mut Problem<'_>, here: &mut Point) -> Result<Termination> {
        /// A new diagonal takes two passes and forgets the pairs, which fewer steps would not repay.
        const FIRST_STEPS: usize = 16;
        loop {
            let diagonal = Jacobi::new(&problem.function, &here.w)?;
            // The diagonal changes most in the first steps, so each one is kept longer than the last.
            let steps = FIRST_STEPS + 3 * problem.monitor.iterations();
            let mut pairs = SecantPairs::default();
            for _ in 0..steps {
                let direction = pairs.direction(&here.gradient, &diagonal);
                let near = here.decrement(&direction) <= problem.target(here.value);
                let findings = if near && problem.claim_audit() {
                    problem.audit(here.clone())?
                } else {
                    Findings::default()
                };
                if let Some(end) =
                    problem
                        .monitor
                        .conclude(&problem.function, &here.w, here.value, findings)?
                {
                    return Ok(end);
                }
                match wolfe(&problem.function, here, &direction, LOOSE)? {
                    Some(next) => {
                        let last = std::mem::replace(here, next);
                        pairs.remember(last, here, self.memory);
                    }
                    None if pairs.is_empty() => return Ok(Termination::Stalled),
                    None => break,
                }
            }
        }
    }
}

impl Optimizer for Lbfgs {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        ensure!(
            self.memory > 0,
            InvalidSetting,
            "`memory` is 0: L-BFGS needs to keep at least one step"
        );
        problem.run(self, self.steps, w, |problem, w| {
            problem.monitor.ran(Method::Lbfgs);
            let mut here = problem.function.start(w)?;
            let end = self.descend(problem, &mut here);
            *w = here.w;
            end
        })
    }

    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::Centering
    }
}
