use nalgebra::DVector;

use super::definition::Problem;
use crate::outcomes::{Result, Termination};

/// A method that minimises a [`Problem`] from a starting point. It knows nothing of rows or labels.
///
/// The problem owns the penalty, the stopping rule and the report, so an optimizer is only its step.
/// Points are `f64` for data of either scalar type.
///
/// ```
/// use logitron::nalgebra::DVector;
/// use logitron::{LogisticRegression, Optimizer, Problem, Result, Termination};
///
/// /// Gradient descent with momentum.
/// struct HeavyBall;
///
/// impl Optimizer for HeavyBall {
///     fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
///         let (mut gradient, mut velocity) = (DVector::zeros(w.len()), DVector::zeros(w.len()));
///         loop {
///             let value = problem.evaluate(w, &mut gradient)?;
///             if let Some(end) = problem.check(w, value, &gradient)? {
///                 return Ok(end);
///             }
///             velocity = 0.8 * velocity - 0.3 * &gradient;
///             *w += &velocity;
///         }
///     }
/// }
///
/// let model = LogisticRegression::new().optimizer(HeavyBall).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
/// assert_eq!(model.report().termination(), Termination::Converged);
/// # Ok::<(), logitron::Error>(())
/// ```
pub trait Optimizer: Send + Sync {
    /// Moves `w` towards the minimum, and says why it stopped.
    ///
    /// A claim of [`Termination::Converged`] that did not come from [`Problem::check`] is verified afterwards.
    ///
    /// # Errors
    /// Any that the problem returns, or one of the optimizer's own, such as for a bad setting.
    fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination>;

    /// Whether the optimizer has a capability. It is never given a problem that needs one which it lacks.
    fn supports(&self, capability: Capability) -> bool {
        let _ = capability;
        false
    }

    /// What messages call the optimizer.
    fn name(&self) -> &str {
        let path = std::any::type_name::<Self>()
            .split('<')
            .next()
            .unwrap_or_default();
        path.rsplit("::").next().unwrap_or_default()
    }
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<O: Optimizer + ?Sized> Optimizer for $pointer {
            fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
                (**self).minimize(problem, w)
            }

            fn supports(&self, capability: Capability) -> bool {
                (**self).supports(capability)
            }

            fn name(&self) -> &str {
                (**self).name()
            }


        }
    )*};
}

forward!(Box<O>, std::sync::Arc<O>, &O);

/// Something that only some optimizers can do. See [`Optimizer::supports`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// An L1 penalty. [`Problem::proximal`] applies it.
    L1,
    /// Bounds on coefficients. [`Problem::proximal`] applies them.
    Bounds,
    /// Working on centred columns, which are better conditioned, in place of the user's own coordinates.
    Centering,
    /// An L1 penalty on [`groups`](crate::LinearClassifier::groups). [`Problem::proximal`] applies it.
    Groups,
    /// Running to the tolerance from any start. A learner then starts it at its best guess: along a path, that is
    /// extrapolated from the solutions before, and the solver may work ahead on the penalties to come.
    WarmStart,
    /// Working on the columns that have entries, in place of all the user's. In wide sparse data, those can be far fewer.
    Narrowing,
}

/// Gives an optimizer with a `steps` field its setter.
macro_rules! steps_setter {
    () => {
        /// Stops after this many steps at the latest. Stopping short of the tolerance is then no error.
        #[must_use]
        pub fn steps(mut self, steps: usize) -> Self {
            self.steps = Some(steps);
            self
        }
    };
}
pub(crate) use steps_setter;
