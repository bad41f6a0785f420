//! Running an optimizer on a problem, and making sure of what it claims.

use nalgebra::DVector;

use super::check::diverged;
use super::definition::Problem;
use super::optimizer::{Capability, Optimizer};
use crate::kernel::{Precision, Stopwatch, vector};
use crate::outcomes::{Error, Report, Result, Termination, ensure, fail};
use crate::solver::{Findings, LassoState, Layout};

/// Products in `f32` serve down to this tolerance, and repay their conversions above this cost of a pass in nanoseconds.
const F32_TOLERANCE: f64 = 1e-8;
const F32_PASS: f64 = 2e4;

/// Solving.
impl Problem<'_> {
    /// Moves `w` to the minimum.
    ///
    /// # Errors
    /// If a setting is invalid or unsupported, the objective fails, or the optimizer diverges or stops short of the
    /// tolerance. `w` is then the last point reached, and the error carries the report.
    pub fn solve(&mut self, optimizer: &dyn Optimizer, w: &mut DVector<f64>) -> Result<Report> {
        let clock = Stopwatch::start();
        if self.function.risk().is_none() {
            self.function.penalty.layout = Layout::plain(w.len());
            self.lasso = LassoState::Cold;
        }
        self.admit(optimizer, w)?;
        self.monitor.restart(&self.function);
        if let Some(risk) = self.function.risk() {
            let fast = self.monitor.goal(&self.function).tolerance >= F32_TOLERANCE
                && risk.shape().pass_cost() > F32_PASS;
            risk.info().set_precision(if fast {
                Precision::Fast
            } else {
                Precision::Full
            });
        }
        let ending = optimizer
            .minimize(self, w)
            .and_then(|end| self.confirm(end, w));
        let mut report = self.monitor.take_report(
            &self.function,
            *ending.as_ref().unwrap_or(&Termination::Failed),
        );
        report.elapsed = clock.elapsed();
        if report.methods.is_empty() {
            report.list_method(optimizer.name().to_owned());
        }
        match ending {
            Ok(Termination::Stalled | Termination::IterationLimit)
                if !self.monitor.stopping.allow_unconverged =>
            {
                Err(self
                    .explain_unconverged(optimizer, w, &report)
                    .with_report(report))
            }
            Ok(_) => Ok(report),
            Err(error) => Err(error.with_report(report)),
        }
    }

    /// Runs the body of an optimizer's [`minimize`](Optimizer::minimize), with a limit of some `steps` that lasts for this
    /// call alone. At the limit, [`check`](Self::check) returns [`Termination::StepsSpent`].
    ///
    /// ```
    /// use logitron::nalgebra::DVector;
    /// use logitron::{LogisticRegression, Optimizer, Problem, Result, Termination};
    ///
    /// struct ThreeSteps;
    ///
    /// impl Optimizer for ThreeSteps {
    ///     fn minimize(&self, problem: &mut Problem<'_>, w: &mut DVector<f64>) -> Result<Termination> {
    ///         problem.run(self, Some(3), w, |problem, w| {
    ///             let mut gradient = DVector::zeros(w.len());
    ///             loop {
    ///                 let value = problem.evaluate(w, &mut gradient)?;
    ///                 if let Some(end) = problem.check(w, value, &gradient)? {
    ///                     return Ok(end);
    ///                 }
    ///                 *w -= 0.1 * &gradient;
    ///             }
    ///         })
    ///     }
    /// }
    ///
    /// let model = LogisticRegression::new().optimizer(ThreeSteps).fit(&[[1.0], [2.0], [3.0], [4.0]], &[0, 1, 0, 1])?;
    /// assert_eq!(model.report().iterations(), 3);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a setting or `w` is invalid, the problem needs a [`Capability`] that the optimizer lacks, or the body fails.
    pub fn run(
        &mut self,
        optimizer: &dyn Optimizer,
        steps: Option<usize>,
        w: &mut DVector<f64>,
        body: impl FnOnce(&mut Self, &mut DVector<f64>) -> Result<Termination>,
    ) -> Result<Termination> {
        self.admit(optimizer, w)?;
        let outer_limit = self.monitor.begin_turn(steps);
        let end = body(self, w);
        self.monitor.step_limit = outer_limit;
        end
    }

    /// Refuses what the optimizer cannot solve, and brings the start within the bounds.
    fn admit(&mut self, optimizer: &dyn Optimizer, w: &mut DVector<f64>) -> Result<()> {
        self.function.penalty.validate()?;
        self.monitor.stopping.validate()?;
        ensure!(
            !w.is_empty() && vector::all_finite(w.as_slice()),
            InvalidValue,
            "the starting point must have one or more values, all finite"
        );
        let penalty = &self.function.penalty;
        let has_l1 = penalty.l1 > 0.0;
        let needs = [
            (Capability::L1, has_l1, "an L1 penalty"),
            (
                Capability::Groups,
                has_l1 && penalty.groups.is_some(),
                "groups",
            ),
            (Capability::Bounds, penalty.bounds.is_some(), "bounds"),
        ];
        for (capability, needed, what) in needs {
            ensure!(
                !needed || optimizer.supports(capability),
                Unsupported,
                "`{}` cannot handle {what}: use the default optimizer or `ProximalNewton`",
                optimizer.name()
            );
        }
        self.check_length(w)?;
        self.function.penalty.clamp(w.as_mut_slice());
        self.function.penalty.centre_classes(w.as_mut_slice());
        Ok(())
    }

    /// Makes sure that the report describes the point returned, and that a claim of convergence is true.
    fn confirm(&mut self, claim: Termination, w: &mut DVector<f64>) -> Result<Termination> {
        let judged =
            self.monitor.ended_at.take().is_some_and(|(at, end)| {
                end == claim && vector::equal(at.as_slice(), w.as_slice())
            });
        let end = if judged { claim } else { self.judge(claim, w)? };
        if let (Termination::StepsSpent | Termination::IterationLimit, [first, .., last]) =
            (end, self.monitor.history())
        {
            // Noise may lift a good start somewhat, but not to twice the loss of having no model.
            let no_model = self
                .function
                .shape()
                .map_or(f64::MIN, |shape| (shape.layout.outputs.max(2) as f64).ln());
            let reference = first.objective.max(no_model);
            if last.objective - reference > reference.abs() {
                return Err(diverged(last.objective));
            }
        }
        self.function.penalty.centre_classes(w.as_mut_slice());
        self.monitor.rule_out_separation(&self.function, w, end)
    }

    /// Records a last point that the monitor has not seen. An optimizer that went as far as it could has its gap measured.
    fn judge(&mut self, claim: Termination, w: &DVector<f64>) -> Result<Termination> {
        self.check_length(w)?;
        let here = self.function.point(w.clone())?;
        if !here.is_finite() {
            let bad_data = self
                .function
                .risk()
                .and_then(|risk| risk.given_rows()?.data.require_finite().err());
            return Err(bad_data.unwrap_or(diverged(here.value)));
        }
        let value = here.value;
        let audited = matches!(
            claim,
            Termination::Converged | Termination::Unproved | Termination::Stalled
        );
        let findings = if audited {
            self.audit(here)?
        } else {
            Findings::default()
        };
        let small = findings
            .excess
            .is_some_and(|excess| excess.value <= self.target(value));
        // An optimizer that stopped early counts as having had a step limit, so that separation is no error.
        self.monitor.step_limit = (!audited).then_some(usize::MAX);
        let end = self.monitor.record(&self.function, w, value, findings)?;
        Ok(if end == Some(Termination::Converged) {
            Termination::Converged
        } else if small {
            Termination::Unproved
        } else if audited {
            Termination::Stalled
        } else {
            claim
        })
    }

    fn explain_unconverged(
        &mut self,
        optimizer: &dyn Optimizer,
        w: &DVector<f64>,
        report: &Report,
    ) -> Error {
        let separation = match report.termination {
            Termination::Stalled => self.monitor.explain_stall(&self.function, w),
            _ => self.monitor.check_separation(&self.function, w),
        };
        if let Err(error) = separation {
            return error;
        }
        let iterations = report.iterations();
        let tolerance = self.target_gap();
        let advice = match report.termination {
            Termination::IterationLimit if optimizer.supports(Capability::WarmStart) => {
                "Raise `max_iterations`, or loosen `tolerance`"
            }
            Termination::IterationLimit => {
                "Raise `max_iterations`, loosen `tolerance`, or use the default optimizer"
            }
            _ if self.function.risk().is_none() => {
                "No step makes progress: run `check_objective`, or loosen `tolerance`"
            }
            _ if self.function.penalty.l2 > 0.0 => {
                "No step makes progress, as happens with extreme values or nearly equal columns: rescale or drop those, or loosen `tolerance`"
            }
            _ => {
                "No step makes progress, as happens with extreme values or nearly equal columns: rescale or drop those, add an `l2` penalty, or loosen `tolerance`"
            }
        };
        let opt_in = if self.function.risk().is_some() {
            ". `allow_unconverged()` returns the model as it is"
        } else {
            ""
        };
        fail!(
            NotConverged,
            "`{}` did not reach a gap of {tolerance:e} in {iterations} iterations. {advice}{opt_in}",
            optimizer.name()
        )
    }
}
