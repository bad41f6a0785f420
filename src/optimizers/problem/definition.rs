use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use crate::outcomes::{Progress, Result, ensure};
use crate::solver::{
    Composite, LassoState, Layout, Monitor, Objective, Parabola, Penalty, PenaltyTerm, Risk,
    RowSpace, Smooth, Stopping, group_minimizer, groups,
};

/// A function to minimise, with its penalty and its stopping rule: `F(w) = f(w) + l1·‖w‖₁ + (l2/2)·‖w‖²`.
///
/// A learner builds one for its [`Optimizer`](crate::Optimizer). To minimise an [`Objective`] of your own, build one
/// yourself. Those two traits have the examples.
pub struct Problem<'a> {
    pub(crate) function: Composite<'a>,
    pub(crate) monitor: Monitor<'a>,
    /// The `(l1, l2)` that a path will ask for next.
    pub(crate) upcoming: Vec<(f64, f64)>,
    /// What a lasso keeps from one point of a path to the next.
    pub(crate) lasso: LassoState<'a>,
    pub(crate) row_space: Option<RowSpace<'a>>,
}

/// Posing.
impl<'a> Problem<'a> {
    /// The problem of minimising an objective, with no penalty and a tolerance of `1e-10`.
    pub fn new(objective: &'a dyn Objective) -> Self {
        Self::of(
            Smooth::Own(objective),
            Penalty::none(Layout::plain(0)),
            Stopping::default(),
        )
    }

    pub(crate) fn of_risk(risk: &'a dyn Risk, penalty: Penalty, stopping: Stopping) -> Self {
        Self::of(Smooth::Risk(risk), penalty, stopping)
    }

    pub(super) fn of(smooth: Smooth<'a>, penalty: Penalty, stopping: Stopping) -> Self {
        Self {
            function: Composite::new(smooth, penalty),
            monitor: Monitor::new(stopping),

            upcoming: Vec::new(),
            lasso: LassoState::Cold,
            row_space: None,
        }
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
    pub fn observer(
        mut self,
        observer: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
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
        for j in 0..w.len() {
            hessian[(j, j)] += self.function.penalty.term(j).l2;
        }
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

    /// The number of terms of which `f` is the mean: a learner's rows, or an objective's
    /// [`term_count`](Objective::term_count).
    ///
    /// The example of [`batch_gradient`](Self::batch_gradient) shows it in use.
    pub fn term_count(&self) -> usize {
        match self.function.smooth {
            Smooth::Own(objective) => objective.term_count().max(1),
            Smooth::Risk(risk) => risk.shape().rows,
        }
    }

    /// Overwrites `gradient` with that of the mean of some terms, plus the L2 penalty's. A row's term carries its weight,
    /// so over terms that are drawn evenly this averages to the gradient of [`evaluate`](Self::evaluate).
    ///
    /// ```
    /// use logitron::nalgebra::DVector;
    /// use logitron::{LogisticRegression, Optimizer, Order, Problem, Result, Termination};
    ///
    /// /// One epoch of stochastic gradient descent.
    /// struct OneEpoch;
    ///
    /// impl Optimizer for OneEpoch {
    ///     fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
    ///         let (terms, mut gradient) = (problem.term_count(), DVector::zeros(w.len()));
    ///         for term in Order::Shuffled.sequence(terms, 7).take(terms) {
    ///             problem.batch_gradient(w, &[term], &mut gradient)?;
    ///             *w -= 0.5 * &gradient;
    ///         }
    ///         problem.count_steps(terms);
    ///         Ok(Termination::StepsSpent)
    ///     }
    /// }
    ///
    /// let model = LogisticRegression::new().optimizer(OneEpoch).fit(&[[-2.0], [-1.0], [1.0], [2.0]], &[0, 0, 1, 1])?;
    /// assert_eq!((model.predict(&[[3.0]])?, model.report().iterations()), (vec![1], 4));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `evaluate`; if there are no terms, or one is out of range; or if the rows are not in memory.
    pub fn batch_gradient(
        &mut self,
        w: &DVector<f64>,
        terms: &[usize],
        gradient: &mut DVector<f64>,
    ) -> Result<()> {
        self.check_length(w)?;
        let count = self.term_count();
        ensure!(
            !terms.is_empty() && terms.iter().all(|&term| term < count),
            InvalidValue,
            "a batch needs one or more terms, each from 0 to {}",
            count - 1
        );
        *gradient = self.function.batch_gradient(w, terms)?;
        Ok(())
    }

    /// The penalty and the bounds on one entry of `w`. An intercept has none, and a group's norm is left out.
    ///
    /// ```
    /// # use logitron::nalgebra::DVector;
    /// # use logitron::{Objective, Problem, Result};
    /// # struct Bowl;
    /// # impl Objective for Bowl {
    /// #     fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
    /// #         gradient.copy_from(w);
    /// #         Ok(w.norm_squared() / 2.0)
    /// #     }
    /// # }
    /// let problem = Problem::new(&Bowl).l1(0.1).tolerance(1e-4);
    /// let term = problem.penalty(0);
    /// assert_eq!([term.l1(), term.l2(), term.lower(), term.upper()], [0.1, 0.0, f64::NEG_INFINITY, f64::INFINITY]);
    /// assert_eq!(problem.target_gap(), 1e-4);
    /// ```
    pub fn penalty(&self, unknown: usize) -> PenaltyTerm {
        let penalty = &self.function.penalty;
        match self.function.smooth {
            Smooth::Own(_) => PenaltyTerm {
                l1: penalty.l1,
                l2: penalty.l2,
                ..PenaltyTerm::FREE
            },
            Smooth::Risk(_) => penalty.term(unknown),
        }
    }

    /// The tolerance in force: the relative gap at which [`check`](Self::check) ends the minimisation.
    ///
    /// The example of [`penalty`](Self::penalty) shows it in use.
    pub fn target_gap(&self) -> f64 {
        self.monitor.goal(&self.function).tolerance
    }

    /// Says how many steps were taken since the last [`check`](Self::check), which otherwise counts one. They go into
    /// the report, and towards the limit of [`run`](Self::run).
    ///
    /// The example of [`batch_gradient`](Self::batch_gradient) shows it in use.
    pub fn count_steps(&mut self, steps: usize) {
        self.monitor.pending_steps = steps;
    }

    /// Applies the proximal map of the L1 penalty, its groups and the bounds, for a gradient step of the given rate.
    pub fn proximal(&self, w: &mut DVector<f64>, rate: f64) {
        let parabola = |unknown: usize, w: f64| Parabola {
            term: PenaltyTerm {
                l2: 0.0,
                ..self.penalty(unknown)
            },
            w,
            slope: 0.0,
            curvature: rate.recip(),
        };
        for (unknown, w) in w.iter_mut().enumerate() {
            if !self.penalty(unknown).is_grouped() {
                *w = parabola(unknown, *w).term.minimizer(*w, 0.0, rate.recip());
            }
        }
        for group in groups((0..w.len()).map(|unknown| self.penalty(unknown))) {
            let members: Vec<_> = group
                .iter()
                .map(|&unknown| parabola(unknown, w[unknown]))
                .collect();
            for (&unknown, to) in group.iter().zip(group_minimizer(&members)) {
                w[unknown] = to;
            }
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
