//! Judging the points of an optimizer that does not measure its own gap.

use nalgebra::DVector;

use super::definition::Problem;
use crate::kernel::{Precision, vector};
use crate::outcomes::{Error, Progress, Result, Termination, fail};
use crate::solver::{
    Evidence, ExactNewton, Excess, Findings, Point, Route, Stopping, truncated_newton,
};

/// An objective that has grown this many times over will not come back.
const EXPLOSION: f64 = 1e12;

impl Problem<'_> {
    /// Records an iteration, and says whether to stop. Call it once for each step, with the results of
    /// [`evaluate`](Self::evaluate).
    ///
    /// When progress has become small, it measures the gap, which costs about one Newton step.
    ///
    /// # Errors
    /// If the objective has diverged, the data is bad, or no finite optimum exists.
    pub fn check(
        &mut self,
        w: &DVector<f64>,
        value: f64,
        gradient: &DVector<f64>,
    ) -> Result<Option<Termination>> {
        self.check_length(w)?;
        self.check_length(gradient)?;
        let history = self.monitor.history();
        if !(value.is_finite() && vector::all_finite(gradient.as_slice())) {
            return Err(if history.is_empty() {
                self.function.blame(gradient.as_slice())
            } else {
                diverged(value)
            });
        }
        if history
            .first()
            .is_some_and(|first| value > EXPLOSION * first.objective.abs().max(1.0))
        {
            return Err(diverged(value));
        }
        let slow = history
            .last()
            .is_some_and(|last| (last.objective - value).abs() <= self.target(value));
        if !(slow && self.claim_audit()) {
            return self
                .monitor
                .record(&self.function, w, value, Findings::default());
        }
        // A proof must not rest on the caller's word: the gradient may be that of a look-ahead point.
        let here = self.function.finite_point(w.clone())?;
        let value = here.value;
        let findings = self.audit(here)?;
        self.monitor.record(&self.function, w, value, findings)
    }

    /// The `F − F*` that is small enough.
    pub(crate) fn target(&self, value: f64) -> f64 {
        self.monitor.goal(&self.function).target(value)
    }

    /// Whether an audit is due, which then counts as done. They come ever more seldom, so that a slow method spends its
    /// time on steps, and overshoots by an eighth at most.
    pub(crate) fn claim_audit(&mut self) -> bool {
        let iterations = self.monitor.iterations();
        let due = iterations >= self.monitor.next_audit;
        if due {
            self.monitor.next_audit = iterations + 1 + iterations / 8;
        }
        due
    }

    /// Measures how far a point is from the optimum, by a Newton step or, with kinks, by solving from there.
    pub(crate) fn audit(&self, mut here: Point) -> Result<Findings> {
        let function = &self.function;
        let goal = self.monitor.goal(&self.function);
        if function.penalty.is_smooth() {
            return self.audit_smooth(here);
        }
        let stopping = Stopping {
            tolerance: Some(goal.tolerance / 2.0),
            ..Stopping::default()
        };
        let mut inner = Problem::of(function.smooth, function.penalty.clone(), stopping);
        let end = inner.run_proximal(Route::proximal(function.shape()), &mut here.w)?;
        let Some(&Progress {
            objective,
            gap: Some(gap),
            ..
        }) = inner.monitor.history().last()
        else {
            return Ok(Findings::default());
        };
        let sound = gap.proved || end == Termination::Converged;
        let evidence = if sound {
            Evidence::best_for(function.risk())
        } else {
            Evidence::PartialStep
        };
        Ok(Findings::of(Some(Excess {
            value: here.value - objective + gap.value * objective.abs(),
            evidence,
        })))
    }

    fn audit_smooth(&self, mut here: Point) -> Result<Findings> {
        let function = &self.function;
        let given = here.value;
        // The steps take a softmax's columns to sum to zero, as they do in the model that is returned.
        if function.penalty.layout.is_multinomial() {
            function.penalty.centre_classes(here.w.as_mut_slice());
            here = function.point(here.w)?;
        }
        let gain_of_centring = (given - here.value).max(0.0);
        let mut findings = self.newton_findings(&mut here)?;
        if let Some(excess) = &mut findings.excess {
            excess.value += gain_of_centring;
        }
        Ok(findings)
    }

    /// What Newton's step shows: by conjugate gradients if the Hessian is dear, and exactly if those find no proof.
    fn newton_findings(&self, here: &mut Point) -> Result<Findings> {
        let function = &self.function;
        let goal = self.monitor.goal(function);
        if !function.affords_hessian() {
            let findings = truncated_newton(function, here, goal)?.findings;
            if !findings.is_partial() || !function.permits_hessian() {
                return Ok(findings);
            }
        }
        let findings = ExactNewton::default().step(function, here, goal)?.findings;
        Ok(findings)
    }

    /// Minimises by one of the two routes for an L1 penalty or bounds.
    pub(crate) fn run_proximal(
        &mut self,
        route: Route,
        w: &mut DVector<f64>,
    ) -> Result<Termination> {
        let Self {
            function,
            monitor,
            lasso,
            upcoming,
            ..
        } = self;
        if let Some(risk) = function.risk() {
            risk.info().set_precision(Precision::Full);
        }
        lasso.minimize(route, function, monitor, upcoming, w)
    }
}

pub(crate) fn diverged(value: f64) -> Error {
    fail!(
        Diverged,
        "the objective rose to {value:.3e} instead of falling: use a smaller rate, scale the columns, or use the default optimizer"
    )
}
