use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use nalgebra::{DMatrix, DVector};

use super::optimizer::{Capability, Optimizer};
use super::stopping::{Monitor, Stopping};
use crate::base::{Error, Progress, Report, Result, Termination, ensure, fail};
use crate::kernel::{Precision, vector};
use crate::lasso::Workspace;
use crate::penalty::{Penalty, PenaltyTerm};
use crate::risk::{Layout, Objective, Risk, check_hessian_size, checked_hessian, sized};

#[derive(Clone, Copy)]
pub(crate) enum Function<'a> {
    Own(&'a dyn Objective),
    Risk(&'a dyn Risk),
}

/// A function to minimise, with its penalty and its stopping rule: `F(w) = f(w) + l1·‖w‖₁ + (l2/2)·‖w‖²`.
///
/// A learner builds one for its [`Optimizer`]. To minimise an [`Objective`] of your own, build one yourself.
/// Those two traits have the examples.
pub struct Problem<'a> {
    pub(crate) function: Function<'a>,
    pub(crate) penalty: Penalty,
    pub(crate) stopping: Stopping,
    pub(crate) monitor: Monitor,
    /// What coordinate descent keeps from one point of a path to the next.
    pub(crate) workspace: Option<Workspace<'a>>,
    /// Sees the point of each iteration.
    pub(crate) recorder: Option<Recorder<'a>>,
}

type Recorder<'a> = Box<dyn Fn(&[f64]) -> Result<()> + 'a>;

/// A point, with the objective and the gradient of its smooth part.
#[derive(Clone)]
pub(crate) struct Point {
    pub w: DVector<f64>,
    pub value: f64,
    pub gradient: DVector<f64>,
}

/// Posing and solving.
impl<'a> Problem<'a> {
    /// The problem of minimising an objective, with no penalty and a tolerance of `1e-10`.
    pub fn new(objective: &'a dyn Objective) -> Self {
        Self::of(Function::Own(objective), Penalty::default(), Stopping::default())
    }

    pub(crate) fn of_risk(risk: &'a dyn Risk, penalty: Penalty, stopping: Stopping) -> Self {
        Self::of(Function::Risk(risk), penalty, stopping)
    }

    pub(crate) fn of(function: Function<'a>, penalty: Penalty, stopping: Stopping) -> Self {
        Self { function, penalty, stopping, monitor: Monitor::new(0.0), workspace: None, recorder: None }
    }

    /// Adds `l1·‖w‖₁`.
    #[must_use]
    pub fn l1(mut self, l1: f64) -> Self {
        self.penalty.l1 = l1;
        self
    }

    /// Adds `(l2/2)·‖w‖²`.
    #[must_use]
    pub fn l2(mut self, l2: f64) -> Self {
        self.penalty.l2 = l2;
        self
    }

    /// Sets the relative gap `(F − F*)/|F|` at which to stop.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.stopping.tolerance = Some(tolerance);
        self
    }

    /// Sets the number of iterations after which to give up with an error. The default is 10,000.
    #[must_use]
    pub fn max_iterations(mut self, iterations: usize) -> Self {
        self.stopping.max_iterations = Some(iterations);
        self
    }

    /// Calls a function after each iteration. It can stop the minimisation by returning `Break`.
    #[must_use]
    pub fn observer(mut self, observer: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        self.stopping.observer = Some(Arc::new(observer));
        self
    }

    /// Moves `w` to the minimum.
    ///
    /// # Errors
    /// If a setting is invalid or unsupported, the objective fails, or the optimizer diverges or stops short of the
    /// tolerance. `w` is then the last point reached, and the error carries the report.
    pub fn solve(&mut self, optimizer: &dyn Optimizer, w: &mut DVector<f64>) -> Result<Report> {
        let clock = Instant::now();
        self.prepare(optimizer, w)?;
        let ending = optimizer.minimize(self, w).and_then(|end| self.confirm(end, w));
        let mut report = self.monitor.take_report(*ending.as_ref().unwrap_or(&Termination::Failed), self.passes());
        report.elapsed = clock.elapsed();
        if report.methods.is_empty() {
            report.list_method(optimizer.name().to_owned());
        }
        match ending {
            Ok(Termination::Stalled | Termination::IterationLimit) if !self.stopping.allow_unconverged => {
                Err(self.explain_unconverged(optimizer.name(), w, &report).with_report(report))
            }
            Ok(_) => Ok(report),
            Err(error) => Err(error.with_report(report)),
        }
    }

    fn prepare(&mut self, optimizer: &dyn Optimizer, w: &mut DVector<f64>) -> Result<()> {
        self.penalty.validate()?;
        self.stopping.validate()?;
        ensure!(
            !w.is_empty() && vector::all_finite(w.as_slice()),
            InvalidValue,
            "the starting point must have one or more values, all finite"
        );
        let needs = [
            (Capability::L1, self.penalty.l1 > 0.0, "an L1 penalty"),
            (Capability::Bounds, self.penalty.bounds.is_some(), "bounds"),
        ];
        for (capability, needed, what) in needs {
            ensure!(
                !needed || optimizer.supports(capability),
                Unsupported,
                "`{}` cannot handle {what}: use the default optimizer or `ProximalNewton`",
                optimizer.name()
            );
        }
        match self.function {
            Function::Own(_) => {
                Layout { features: self.penalty.features, outputs: self.penalty.outputs, .. } = Layout::plain(w.len())
            }
            Function::Risk(risk) => {
                let fast = self.goal() >= 1e-8 && risk.shape().pass_cost() > 2e4;
                risk.outline().set_precision(if fast { Precision::Fast } else { Precision::Full });
            }
        }
        self.monitor = Monitor::new(self.risk().map_or(0.0, |risk| risk.outline().passes()));
        self.penalty.clamp(w.as_mut_slice());
        self.penalty.centre_classes(w.as_mut_slice());
        Ok(())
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
        let value = match self.function {
            Function::Own(objective) => {
                self.monitor.evaluations += 1.0;
                let mut own = DVector::zeros(w.len());
                let value = objective.evaluate(w, &mut own)?;
                *gradient = sized(own, w.len())?;
                value
            }
            Function::Risk(risk) => {
                let (value, values) = risk.evaluate(w.as_slice())?;
                *gradient = values.into();
                value
            }
        };
        self.penalty.add_ridge(1.0, w.as_slice(), gradient.as_mut_slice());
        Ok(value + self.penalty.value(w.as_slice()))
    }

    /// The Hessian of all but the L1 penalty.
    ///
    /// # Errors
    /// As for [`evaluate`](Self::evaluate), or if it is past [`limits::HESSIAN`](crate::limits::HESSIAN) or not finite.
    pub fn hessian(&mut self, w: &DVector<f64>) -> Result<DMatrix<f64>> {
        let mut hessian = self.bare_hessian(w)?;
        (0..w.len()).for_each(|j| hessian[(j, j)] += self.penalty.term(j).l2);
        Ok(hessian)
    }

    /// The Hessian at `w` times `v`, without forming the matrix.
    ///
    /// # Errors
    /// As for [`evaluate`](Self::evaluate).
    pub fn hessian_product(&mut self, w: &DVector<f64>, v: &DVector<f64>) -> Result<DVector<f64>> {
        self.check_length(w).and(self.check_length(v))?;
        let mut product = match self.function {
            Function::Own(objective) => sized(objective.hessian_product(w, v)?, w.len())?,
            Function::Risk(risk) => risk.hessian_product(w.as_slice(), v.as_slice())?.into(),
        };
        self.penalty.add_ridge(1.0, v.as_slice(), product.as_mut_slice());
        Ok(product)
    }

    /// Applies the proximal map of the L1 penalty and the bounds, for a gradient step of the given rate.
    pub fn proximal(&self, w: &mut DVector<f64>, rate: f64) {
        for (unknown, w) in w.iter_mut().enumerate().take(self.penalty.coefficients()) {
            *w = PenaltyTerm { l2: 0.0, ..self.penalty.term(unknown) }.minimizer(*w, 0.0, rate.recip());
        }
    }

    fn check_length(&self, w: &DVector<f64>) -> Result<()> {
        let size = self.risk().map_or(self.penalty.features, |risk| risk.layout().unknowns());
        ensure!(
            w.len() == size,
            Shape,
            "a vector has {} values, but the problem being solved has {size} unknowns",
            w.len()
        );
        Ok(())
    }

    pub(crate) fn risk(&self) -> Option<&'a dyn Risk> {
        match self.function {
            Function::Risk(risk) => Some(risk),
            Function::Own(_) => None,
        }
    }

    pub(crate) fn passes(&self) -> f64 {
        self.risk().map_or(self.monitor.evaluations, |risk| risk.outline().passes() - self.monitor.earlier_passes)
    }

    /// The Hessian without the penalty.
    pub(crate) fn bare_hessian(&mut self, w: &DVector<f64>) -> Result<DMatrix<f64>> {
        self.check_length(w).and(check_hessian_size(w.len()))?;
        let hessian = match self.function {
            Function::Own(objective) => checked_hessian(objective, w)?,
            Function::Risk(risk) => risk.hessian(w.as_slice(), Precision::Full)?,
        };
        if vector::all_finite(hessian.as_slice()) {
            Ok(hessian)
        } else {
            Err(self.blame(hessian.diagonal().as_slice()))
        }
    }

    pub(crate) fn point(&mut self, w: DVector<f64>) -> Result<Point> {
        let mut gradient = DVector::zeros(0);
        let value = self.evaluate(&w, &mut gradient)?;
        Ok(Point { w, value, gradient })
    }

    /// A point that has to be finite, such as the first.
    pub(crate) fn finite_point(&mut self, w: DVector<f64>) -> Result<Point> {
        let mut point = self.point(w)?;
        if !point.is_finite() {
            self.sharpen(&mut point)?;
        }
        if point.is_finite() { Ok(point) } else { Err(self.blame(point.gradient.as_slice())) }
    }

    /// Makes all later passes multiply in `f64`.
    pub(crate) fn sharpen(&mut self, here: &mut Point) -> Result<()> {
        if let Some(risk) = self.risk().filter(|risk| risk.outline().precision() == Precision::Fast) {
            risk.outline().set_precision(Precision::Full);
            here.value = self.evaluate(&here.w, &mut here.gradient)?;
        }
        Ok(())
    }

    pub(crate) fn blame(&self, values: &[f64]) -> Error {
        let own = || {
            fail!(
                Numerical,
                "the objective or its derivatives are not finite: check their formulas, and the starting point"
            )
        };
        self.risk().map_or_else(own, |risk| risk.blame(values))
    }

    /// Runs a method that improves a [`Point`], and leaves its last point in `w` however it ends.
    pub(crate) fn descend(
        &mut self,
        w: &mut DVector<f64>,
        method: impl FnOnce(&mut Self, &mut Point) -> Result<Termination>,
    ) -> Result<Termination> {
        let mut here = self.finite_point(w.clone())?;
        // A start that is worse than no model at all has saturated scores, whose curvature is no guide.
        if self.risk().is_some()
            && here.value > 2.0 * (self.penalty.outputs as f64 + 1.0).ln()
            && w.iter().any(|&w| w != 0.0)
        {
            let mut zero = DVector::zeros(w.len());
            self.penalty.clamp(zero.as_mut_slice());
            let zero = self.point(zero)?;
            if zero.is_finite() && 2.0 * zero.value < here.value {
                here = zero;
            }
        }
        let end = method(self, &mut here);
        *w = here.w;
        end
    }
}

impl Point {
    pub fn is_finite(&self) -> bool {
        self.value.is_finite() && vector::all_finite(self.gradient.as_slice())
    }
}

impl fmt::Debug for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Problem")
            .field("l1", &self.penalty.l1)
            .field("l2", &self.penalty.l2)
            .field("stopping", &self.stopping)
            .finish_non_exhaustive()
    }
}
