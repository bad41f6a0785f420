//! L-BFGS on all rows, preconditioned by the Hessian of a sample (after Byrd, Chin, Neveitt and Nocedal 2011).
//!
//! With some hundred sampled rows to an unknown, each pass gains two digits, and the Hessian costs less than a pass.

use nalgebra::DVector;

use super::newton::{run_newton, run_newton_cg};
use super::plan::Plan;
use crate::base::{Method, Result, Termination};
use crate::certify::{Evidence, ExactNewton, Findings, Goal, Step, looseness, preconditioned_newton};
use crate::kernel::{Cholesky, Precision, vector};
use crate::monitor::{Monitor, Stopping};
use crate::risk::Risk;
use crate::step::{
    Composite, HessianFactor, Kronecker, LOOSE, Point, PreconditionedLbfgs, Preconditioner, STRICT, wolfe,
};

/// A sample gives the start if it is at most this share of the rows, and has this many rows to an unknown.
const START_SHARE: f64 = 0.26;
const START_ROWS_TO_AN_UNKNOWN: f64 = 20.0;

/// A sample that needs more iterations is nearly separable, and its optimum is no good start.
const START_ITERATIONS: usize = 25;

/// Secant pairs are cheap beside a pass over many rows.
const MEMORY: usize = 30;

/// Exact steps take over after this many preconditioners, failed attempts to stop, or iterations without a fall.
const PRECONDITIONERS: usize = 40;
const ATTEMPTS: usize = 5;
const STUCK: usize = 4;

/// An exact Newton step that takes less than this, in nanoseconds, ends the fit.
const QUICK_NEWTON: f64 = 1e6;

/// The passes that a fresh preconditioner still needs, on top of its own price.
const PASSES_WHEN_FRESH: f64 = 2.5;

/// A new Kronecker form at the same point is no better than the old one, so that is kept for this many steps.
const KRONECKER_STEPS: usize = 200;

/// The point has hardly moved if this share of the objective is left since the preconditioner was built.
const UNMOVED: f64 = 0.99;

/// A preconditioner is not judged before its steps have cost this share of its price.
const TRIAL_SHARE: f64 = 1.0 / 3.0;

/// A new draw takes a pass, so a sample whose Hessian costs less than this many is kept.
const PASSES_WORTH_A_DRAW: f64 = 1.5;

/// Single precision has seven digits, and small pivots are what is left after cancelling some.
const LEAST_PIVOT_IN_F32: f64 = 2e-5;

/// How the steps with one preconditioner ended.
enum Outcome {
    Ended(Termination),
    /// Exact steps should take over: because they are cheap, or because this method has faltered.
    HandOver,
    Rebuild {
        redraw: bool,
    },
}

struct Subsampled<'a> {
    function: &'a Composite<'a>,
    risk: &'a dyn Risk,
    plan: Plan,
    sample: Option<Box<dyn Risk + 'a>>,
    /// Whether only a start for another problem is wanted, and so no proof.
    rough: bool,
    attempts: usize,
}

/// Runs the method, and finishes with Newton's if it hands over.
pub(crate) fn run_subsampled_lbfgs(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    let mut method = Subsampled { function, risk, plan, sample: None, rough: false, attempts: 0 };
    method.start_from_sample(monitor, w)?;
    function.descend(w, |here| match method.descend(monitor, here)? {
        Some(end) => Ok(end),
        None if function.affords_hessian() => run_newton(function, monitor, here, STRICT),
        None => run_newton_cg(function, monitor, here, true),
    })
}

impl Subsampled<'_> {
    /// Moves a cold start to the optimum of a sample, if that is much cheaper than the whole.
    fn start_from_sample(&mut self, monitor: &mut Monitor<'_>, w: &mut DVector<f64>) -> Result<()> {
        let (shape, unknowns) = (self.risk.shape(), w.len() as f64);
        let rows = self.plan.share * shape.rows as f64;
        let repays = shape.in_memory && self.plan.share <= START_SHARE && rows >= START_ROWS_TO_AN_UNKNOWN * unknowns;
        if !repays || w.iter().any(|&w| w != 0.0) {
            return Ok(());
        }
        let risk = &**self.sample.insert(self.risk.sample(self.plan.share, None)?);
        // Solving the sample more closely than it resembles the whole would be wasted.
        let tolerance = Some((0.5 * unknowns / rows).min(0.01));
        let stopping = Stopping {
            tolerance,
            max_iterations: Some(START_ITERATIONS),
            allow_unconverged: true,
            ..Stopping::default()
        };
        let (function, plan) = (&self.function.on_sample(risk), Plan::choose(risk.shape()).unwrap_or(self.plan));
        let method = Subsampled { function, risk, plan, sample: None, rough: true, attempts: 0 };
        // A sample may be separable, or hold a bad value. The full problem finds out what that means.
        if let Ok(mut here) = function.finite_point(w.clone())
            && let Ok(Some(Termination::Converged)) = method.descend(&mut Monitor::new(stopping), &mut here)
        {
            monitor.ran(Method::SubsampledStart);
            *w = here.w;
        }
        Ok(())
    }

    /// Builds one preconditioner after another. Returns `None` to hand over.
    fn descend(mut self, monitor: &mut Monitor<'_>, here: &mut Point) -> Result<Option<Termination>> {
        monitor.ran(if self.plan.kronecker { Method::KroneckerLbfgs } else { Method::SubsampledLbfgs });
        let mut redraw = self.sample.is_none();
        for _ in 0..PRECONDITIONERS {
            if redraw {
                let share = self.plan.share;
                self.sample = (share < 1.0).then(|| self.risk.sample(share, Some(here.w.as_slice()))).transpose()?;
            }
            let Some((preconditioner, full_rank)) = self.preconditioner(here.w.as_slice())? else { break };
            match self.steps_with(monitor, here, &*preconditioner, full_rank)? {
                Outcome::Ended(end) => return Ok(Some(end)),
                Outcome::HandOver => break,
                Outcome::Rebuild { redraw: wanted } => redraw = wanted,
            }
        }
        Ok(None)
    }

    /// The factor of the sample's Hessian, and whether it has no weak pivot. `None` if it overflows.
    fn preconditioner(&mut self, w: &[f64]) -> Result<Option<(Box<dyn Preconditioner>, bool)>> {
        let (rows, penalty) = (self.sample.as_deref().unwrap_or(self.risk), &self.function.penalty);
        let Plan { kronecker, precision, .. } = self.plan;
        let hessian = if kronecker { rows.pooled_hessian(w, precision)? } else { rows.hessian(w, precision)? };
        let pivots = |cholesky: &Cholesky| (cholesky.least_pivot(), cholesky.weak().is_empty());
        let built: Option<(_, Box<dyn Preconditioner>)> = if !vector::all_finite(hessian.as_slice()) {
            None
        } else if kronecker {
            let factor = Kronecker::new(hessian, rows, w, penalty, precision)?;
            Some((pivots(&factor.cholesky), Box::new(factor)))
        } else {
            let factor = HessianFactor::new(hessian, penalty);
            Some((pivots(&factor.cholesky), Box::new(factor)))
        };
        let in_f32 = precision == Precision::Fast && !rows.shape().sparse;
        if in_f32 && built.as_ref().is_none_or(|((least, _), _)| *least <= LEAST_PIVOT_IN_F32) {
            self.plan.precision = Precision::Full;
            return self.preconditioner(w);
        }
        Ok(built.map(|((_, full_rank), preconditioner)| (preconditioner, full_rank)))
    }

    /// Steps until the fit ends, or a new preconditioner promises to be quicker.
    fn steps_with(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
        preconditioner: &dyn Preconditioner,
        full_rank: bool,
    ) -> Result<Outcome> {
        let (function, built_at) = (self.function, here.value);
        let (mut lbfgs, mut decrements) = (PreconditionedLbfgs::new(preconditioner, MEMORY), Vec::new());
        loop {
            let mut step = Step { direction: lbfgs.direction(here), findings: Findings::default() };
            let (decrement, goal) = (here.decrement(&step.direction), monitor.goal(function));
            let (target, fresh) = (goal.target(here.value) / self.proof_looseness(), decrements.is_empty());
            decrements.push(decrement);
            if decrement <= target {
                if self.rough {
                    return Ok(Outcome::Ended(Termination::Converged));
                } else if self.risk.shape().newton_cost() <= QUICK_NEWTON || !full_rank || self.attempts == ATTEMPTS {
                    return Ok(Outcome::HandOver);
                }
                self.attempts += 1;
                self.attempt_proof(here, preconditioner, goal, &mut step)?;
            } else if let Some(rebuild) = self.judge_pace(&decrements, target, here.value > UNMOVED * built_at) {
                return Ok(rebuild);
            }
            match monitor.conclude(function, &here.w, here.value, step.findings)? {
                Some(Termination::Stalled) => return Ok(Outcome::HandOver),
                Some(end) => return Ok(Outcome::Ended(end)),
                None => {}
            }
            match wolfe(function, here, &step.direction, if fresh { STRICT } else { LOOSE })? {
                Some(next) if !monitor.is_stuck(STUCK) => *here = next,
                _ => return Ok(Outcome::HandOver),
            }
        }
    }

    /// The sample, if the proof is to come from it. The Kronecker form needs many products, and they must be of all rows.
    fn proof_sample(&self) -> Option<&dyn Risk> {
        self.sample
            .as_deref()
            .filter(|_| !self.rough && !self.plan.kronecker && self.risk.shape().newton_cost() > QUICK_NEWTON)
    }

    /// A proof from a sample is looser than the decrement by about half the rows that each of its own stands for.
    fn proof_looseness(&self) -> f64 {
        self.proof_sample().map_or(1.0, |sample| looseness(sample.outline()))
    }

    /// Solves Newton's equation for the gradient of all rows and the Hessian of the sample, and sees what that proves.
    ///
    /// It is a proof for all rows: each keeps its own slope in the dual point, and only those of the sample move.
    fn attempt_proof(
        &self,
        here: &mut Point,
        preconditioner: &dyn Preconditioner,
        goal: Goal<'_>,
        step: &mut Step,
    ) -> Result<()> {
        // Each product with streamed rows is a whole pass, and without a ridge only the matrix gives a proof.
        let by_matrix =
            !self.plan.kronecker && (!self.risk.shape().in_memory || self.function.penalty.leaves_any_free());
        if by_matrix || self.plan.precision == Precision::Full || self.function.penalty.leaves_any_free() {
            self.function.use_full_precision(here)?;
        }
        let rows = self.function.on_sample(self.proof_sample().unwrap_or(self.risk));
        let newton = if by_matrix {
            ExactNewton::default().step(&rows, here, goal)?
        } else {
            preconditioned_newton(&rows, here, preconditioner, goal)?
        };
        // Anything short of a proof is left for the exact steps to judge.
        let excess = newton.findings.excess.filter(|excess| excess.evidence != Evidence::PartialStep);
        match self.proof_sample() {
            Some(_) => step.findings = Findings::of(excess),
            None => *step = Step { direction: newton.direction, findings: Findings { excess, ..newton.findings } },
        }
        Ok(())
    }

    /// Asks for a new preconditioner if, at the pace so far, that would reach the target sooner.
    fn judge_pace(&mut self, decrements: &[f64], target: f64, unmoved: bool) -> Option<Outcome> {
        let (age, shape) = (decrements.len() - 1, self.risk.shape());
        // Streamed rows all have to be read, even for a sample.
        let price = self.plan.passes(shape) + f64::from(!shape.in_memory);
        if age == 0 || (age as f64) < TRIAL_SHARE * price || (unmoved && self.plan.kronecker && age < KRONECKER_STEPS) {
            return None;
        }
        // The first steps gain much with any preconditioner, so the pace is that of the later half.
        let pace = (decrements[age / 2] / decrements[age]).ln() / (age - age / 2) as f64;
        let remaining = (decrements[age] / target).ln() / pace;
        // Without progress, this is negative or NaN, and out of the range too.
        if (0.0..price + PASSES_WHEN_FRESH).contains(&remaining) {
            return None;
        }
        // Where the point has hardly moved, the fault is the sample's.
        self.plan.resize(self.plan.share * if unmoved { 2.0 } else { 1.0 });
        Some(Outcome::Rebuild { redraw: unmoved || price > PASSES_WORTH_A_DRAW })
    }
}
