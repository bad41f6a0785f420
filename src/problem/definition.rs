use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use crate::base::{Progress, Result, ensure};
use crate::lasso::WorkingSet;
use crate::monitor::{Monitor, Stopping};
use crate::penalty::{Penalty, PenaltyTerm};
use crate::risk::{Layout, Objective, Risk};
use crate::step::{Composite, Smooth};

/// A function to minimise, with its penalty and its stopping rule: `F(w) = f(w) + l1·‖w‖₁ + (l2/2)·‖w‖²`.
///
/// A learner builds one for its [`Optimizer`]. To minimise an [`Objective`] of your own, build one yourself.
/// Those two traits have the examples.
pub struct Problem<'a> {
    pub(crate) function: Composite<'a>,
    pub(crate) monitor: Monitor<'a>,
    /// What a lasso keeps from one point of a path to the next.
    pub(crate) working_set: Option<WorkingSet<'a>>,
}

/// Posing.
impl<'a> Problem<'a> {
    /// The problem of minimising an objective, with no penalty and a tolerance of `1e-10`.
    pub fn new(objective: &'a dyn Objective) -> Self {
        Self::of(Smooth::Own(objective), Penalty::none(Layout::plain(0)), Stopping::default())
    }

    pub(crate) fn of_risk(risk: &'a dyn Risk, penalty: Penalty, stopping: Stopping) -> Self {
        Self::of(Smooth::Risk(risk), penalty, stopping)
    }

    pub(super) fn of(smooth: Smooth<'a>, penalty: Penalty, stopping: Stopping) -> Self {
        Self { function: Composite::new(smooth, penalty), monitor: Monitor::new(stopping), working_set: None }
    }

    /// Adds `l1·‖w‖₁`.
    #[must_use]
    pub fn l1(mut self, l1: f64) -> Self {
        self.function.penalty.l1 = l1;
        self
    }

    /// Adds `(l2/2)·‖w‖²`.
    #[must_use]
    pub fn l2(mut self, l2: f64) -> Self {
        self.function.penalty.l2 = l2;
        self
    }

    /// Sets the relative gap `(F − F*)/|F|` at which to stop.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.monitor.stopping.tolerance = Some(tolerance);
        self
    }

    /// Sets the number of iterations after which to give up with an error. The default is 10,000.
    #[must_use]
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.monitor.stopping.max_iterations = Some(iterations);
        self
    }

    /// Calls a function after each iteration. It can stop the minimisation by returning `Break`.
    #[must_use]
    pub fn observer(mut self, observer: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        self.monitor.stopping.observer = Some(Arc::new(observer));
        self
    }
}

/// What an optimizer calls. For a learner's problem, `w` holds the coefficients feature by feature, with a value for
/// each score, and then the intercepts.
impl<'a> Problem<'a> {
    /// Returns `F(w)`, and overwrites `gradient` with that of all but the L1 penalty. Far away, they may not be finite.
    ///
    /// # Errors
    /// If `w` has the wrong length, or the objective or its data fails.
    pub fn evaluate(&mut self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        self.check_length(w)?;
        let value;
        (value, *gradient) = self.function.evaluate(w)?;
        Ok(value)
    }

    /// The Hessian of all but the L1 penalty.
    ///
    /// # Errors
    /// As for [`evaluate`](Self::evaluate), or if it is past [`limits::HESSIAN`](crate::limits::HESSIAN) or not finite.
    pub fn hessian(&mut self, w: &DVector<f64>) -> Result<DMatrix<f64>> {
        self.check_length(w)?;
        let mut hessian = self.function.smooth_hessian(w)?;
        (0..w.len()).for_each(|j| hessian[(j, j)] += self.function.penalty.term(j).l2);
        Ok(hessian)
    }

    /// The Hessian at `w` times `v`, without forming the matrix.
    ///
    /// # Errors
    /// As for [`evaluate`](Self::evaluate).
    pub fn hessian_product(&mut self, w: &DVector<f64>, v: &DVector<f64>) -> Result<DVector<f64>> {
        self.check_length(w).and(self.check_length(v))?;
        self.function.hessian_product(w, v)
    }

    /// Applies the proximal map of the L1 penalty and the bounds, for a gradient step of the given rate.
    pub fn proximal(&self, w: &mut DVector<f64>, rate: f64) {
        for (unknown, w) in w.iter_mut().enumerate().take(self.function.penalty.layout.coefficients()) {
            *w = PenaltyTerm { l2: 0.0, ..self.function.penalty.term(unknown) }.minimizer(*w, 0.0, rate.recip());
        }
    }

    /// An objective does not say how many unknowns it has, so the first vector does.
    pub(super) fn check_length(&mut self, w: &DVector<f64>) -> Result<()> {
        if self.function.penalty.layout.unknowns() == 0 {
            ensure!(!w.is_empty(), Shape, "a point must have one or more values");
            self.function.penalty.layout = Layout::plain(w.len());
        }
        let size = self.function.penalty.layout.unknowns();
        ensure!(
            w.len() == size,
            Shape,
            "a vector has {} values, but the problem being solved has {size} unknowns",
            w.len()
        );
        Ok(())
    }
}

impl fmt::Debug for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Problem")
            .field("l1", &self.function.penalty.l1)
            .field("l2", &self.function.penalty.l2)
            .field("stopping", &self.monitor.stopping)
            .finish_non_exhaustive()
    }
}
