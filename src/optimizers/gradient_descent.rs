use nalgebra::DVector;

use crate::optimizers::problem::{Optimizer, Problem, diverged, steps_setter};
use crate::outcomes::{Method, Result, Termination, positive};

/// Steepest descent at a fixed learning rate, `w ← w − η·∇F`, in your own coordinates.
///
/// It is slow on unscaled columns, and a rate that is too large ends in an error.
///
/// ```
/// use logitron::{GradientDescent, LogisticRegression, Termination};
///
/// let learner = LogisticRegression::new().optimizer(GradientDescent::new(0.01).steps(2000));
/// let model = learner.fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// assert_eq!(model.report().termination(), Termination::StepsSpent);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GradientDescent {
    rate: f64,
    normalized: bool,
    steps: Option<usize>,
}

impl GradientDescent {
    /// Descent at the learning rate `η`.
    pub fn new(rate: f64) -> Self {
        Self {
            rate,
            normalized: false,
            steps: None,
        }
    }

    /// Makes every step the same length: `w ← w − η·∇F/‖∇F‖`.
    #[must_use]
    pub fn normalized(self) -> Self {
        Self {
            normalized: true,
            ..self
        }
    }

    steps_setter!();
}

impl Optimizer for GradientDescent {
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
        positive("rate", self.rate)?;
        problem.run(self, self.steps, w, |problem, w| {
            problem.monitor.ran(Method::GradientDescent);
            let mut gradient = DVector::zeros(w.len());
            let mut start = None;
            loop {
                let value = problem.evaluate(w, &mut gradient)?;
                let start = *start.get_or_insert(value);
                if let Some(end) = problem.check(w, value, &gradient)? {
                    // At a rate that is small enough, every plain step goes down.
                    let rose = !self.normalized && value - start > 1e-6 * start.abs();
                    return if rose { Err(diverged(value)) } else { Ok(end) };
                }
                let length = if self.normalized {
                    gradient.norm().max(1e-300)
                } else {
                    1.0
                };
                w.axpy(-self.rate / length, &gradient, 1.0);
            }
        })
    }
}
