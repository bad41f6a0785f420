//! The loop of preconditioned L-BFGS: its steps, its changes of preconditioner, and its attempts at a proof.

use nalgebra::DVector;

use super::plan::{Extras, Form, Plan};
use super::preconditioners::{Built, Preconditioners};
use super::proximal_lbfgs::run_proximal_lbfgs;
use crate::kernel::Precision;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{
    Evidence, ExactNewton, Excess, Findings, Step, looseness, preconditioned_newton, ridge_gap,
};
use crate::solver::monitor::Monitor;
use crate::solver::risk::{Ray, Risk, Shard, is_cold};
use crate::solver::step::{
    Composite, LOOSE, Point, STRICT, SecantPairs, exact_columns, exact_step, wolfe,
};

/// Newton's method takes over after this many preconditioners, failed attempts to stop, or iterations without a fall.
const PRECONDITIONERS: usize = 40;
const ATTEMPTS: usize = 5;
const STUCK: usize = 4;

/// Without rows of high leverage, few fits need more Hessians, more of the other preconditioners, or more passes in one line
/// search.
const USUAL_HESSIANS: usize = 4;
const USUAL_PRECONDITIONERS: usize = 2;
const USUAL_TRIALS: f64 = 3.5;

/// The intercepts' step in a proof disturbs the other columns' gradient, which needs this much room.
const RIDGE_MARGIN: f64 = 1.1;

/// What the descent is to reach.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// A point near the optimum, from which another fit starts.
    Start,
    Proof,
}

/// How the steps with one preconditioner ended.
enum Outcome {
    Ended(Termination),
    /// The same, after a last step whose end has not been evaluated.
    Estimated(Termination),
    /// The optimum is near, and Newton's steps are cheap.
    Near,
    /// This method has faltered, so Newton's should take over.
    HandOver,
    Rebuild,
    /// A line search has met a kink, as the loss of a row of high leverage has.
    Kink,
}

pub(super) struct Descent<'a> {
    function: &'a Composite<'a>,
    risk: &'a dyn Risk,
    goal: Goal,
    /// They hold the rows that the steps are taken on.
    preconditioners: Preconditioners<'a>,
    /// Whether those are a rounded copy, as they may be at first.
    on_copy: bool,
    /// As it was at first.
    plan: Plan,
    extras: Extras,
    pairs: SecantPairs,
    /// The scores at the present point, if the line searches are exact.
    ray: Option<Ray<'a>>,
    /// The rows, until they have been searched for any of high leverage.
    unsearched: Option<&'a Shard<'a>>,
    steps: usize,
    attempts: usize,
}

impl<'a> Descent<'a> {
    /// One that only looks for a start. Its first preconditioner is made from any `sample`.
    pub fn new(
        function: &'a Composite<'a>,
        risk: &'a dyn Risk,
        plan: Plan,
        extras: Extras,
        sample: Option<Box<dyn Risk + 'a>>,
    ) -> Self {
        Self {
            function,
            risk,
            goal: Goal::Start,
            preconditioners: Preconditioners::new(function, risk, plan, sample),
            on_copy: false,
            plan,
            extras,
            pairs: SecantPairs::default(),
            ray: None,
            unsearched: None,
            steps: 0,
            attempts: 0,
        }
    }

    /// Makes it go on to prove a problem, whose rounded copy it may have been made on.
    pub fn proving(self, function: &'a Composite<'a>, risk: &'a dyn Risk) -> Self {
        Self {
            function,
            risk,
            goal: Goal::Proof,
            on_copy: self.extras.copy,
            unsearched: risk.in_memory(),
            ..self
        }
    }

    /// Builds one preconditioner after another. Returns `None` to hand over.
    pub fn run(
        mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
    ) -> Result<Option<Termination>> {
        monitor.ran(self.plan.method());
        let has_hessian = self.plan.form == Form::Hessian;
        let usual = if has_hessian {
            USUAL_HESSIANS
        } else {
            USUAL_PRECONDITIONERS
        };
        // A sample that gave no start, or one that was worse than none, is the first sign of high leverage.
        let mut suspects_leverage =
            self.preconditioners.sample.is_some() && is_cold(here.w.as_slice());
        for count in 0..PRECONDITIONERS {
            if (suspects_leverage || count == usual)
                && let Some(end) = self.settle_high_leverage_rows(monitor, here)?
            {
                return Ok(Some(end));
            }
            let outcome = match self.next_preconditioner(monitor, here)? {
                Some(built) => self.steps_with(monitor, here, &built)?,
                None => Outcome::HandOver,
            };
            suspects_leverage = matches!(outcome, Outcome::Kink | Outcome::HandOver);
            match outcome {
                Outcome::Ended(end) => {
                    if self.on_copy {
                        self.refresh(monitor, here)?;
                    }
                    return Ok(Some(end));
                }
                Outcome::Estimated(end) => return Ok(Some(end)),
                Outcome::HandOver if self.on_copy => self.refresh(monitor, here)?,
                Outcome::HandOver if self.has_unsettled_rows() => {}
                Outcome::HandOver | Outcome::Near => break,
                Outcome::Rebuild | Outcome::Kink => {}
            }
            // The pairs know what a diagonal misses, and nothing that a new Hessian does not know better.
            if has_hessian {
                self.pairs = SecantPairs::default();
            }
        }
        self.refresh(monitor, here)?;
        Ok(None)
    }

    /// `None` if it overflows, or cannot serve these rows.
    fn next_preconditioner(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &Point,
    ) -> Result<Option<Built>> {
        if let Some(ray) = self.ray(here) {
            ray.note_hessians(here.w.as_slice());
        }
        let built =
            match self
                .preconditioners
                .build(here, self.steps, monitor.stopping.takes_estimates)
            {
                Ok(Some(built)) => built,
                // What overflows in a rounded copy may not in the data.
                Err(error) if !self.on_copy => return Err(error),
                Ok(None) | Err(_) => return Ok(None),
            };
        if built.stiff.len() > 1 {
            monitor.ran(Method::StiffBlock);
        }
        // Nearly equal columns need the data itself, and beside a diagonal they need Newton's exact block.
        let needs_data = self.on_copy && !built.pivots.bear_f32();
        let needs_newton = self.plan.form == Form::Jacobi && !built.pivots.full_rank;
        if needs_data || needs_newton {
            return Ok(None);
        }
        Ok(Some(built))
    }

    fn has_unsettled_rows(&self) -> bool {
        self.unsearched
            .is_some_and(|shard| !shard.high_leverage_rows().is_empty())
    }

    /// Looks for rows of high leverage, once. If there are any, the descent starts anew from where they have settled.
    fn settle_high_leverage_rows(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
    ) -> Result<Option<Termination>> {
        let Some(shard) = self.unsearched.take() else {
            return Ok(None);
        };
        if shard.high_leverage_rows().is_empty() {
            return Ok(None);
        }
        self.refresh(monitor, here)?;
        self.preconditioners = Preconditioners::new(self.function, shard, self.plan, None);
        self.pairs = SecantPairs::default();
        run_proximal_lbfgs(self.function, monitor, shard, self.plan, here)
    }

    /// Steps until the fit ends, or a new preconditioner promises to be quicker.
    fn steps_with(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
        built: &Built,
    ) -> Result<Outcome> {
        let function = self.function;
        let exact = match self.plan.form {
            Form::Hessian => None,
            Form::Kronecker | Form::Jacobi => exact_columns(&built.stiff, &function.penalty),
        };
        let mut distances = Vec::new();
        loop {
            let direction = self.pairs.direction(&here.gradient, &*built.preconditioner);
            let distance = self.distance(here, &direction, exact.as_deref());
            distances.push(distance);
            let target = monitor.goal(function).target(here.value) / self.proof_looseness();
            if let Some(end) = self.end_on_estimate(monitor, here, &direction, built)? {
                return Ok(Outcome::Estimated(end));
            }
            let mut step = Step::new(direction, Findings::default());
            if distance <= target {
                if self.goal == Goal::Start {
                    return Ok(Outcome::Ended(Termination::Converged));
                }
                if self.risk.shape().has_quick_newton() {
                    return Ok(Outcome::Near);
                }
                if !built.pivots.full_rank || self.attempts == ATTEMPTS {
                    return Ok(Outcome::HandOver);
                }
                self.attempts += 1;
                step = self.attempt_proof(monitor, here, built, step.direction)?;
            } else if self.preconditioners.is_due(&distances, target, here.value) {
                return Ok(Outcome::Rebuild);
            }
            match monitor.conclude(function, &here.w, here.value, step.findings)? {
                Some(Termination::Stalled) => return Ok(Outcome::HandOver),
                Some(end) => return Ok(Outcome::Ended(end)),
                None => {}
            }

            let passes_before = function.passes();
            let Some(next) = self.search(here, step.direction)? else {
                return Ok(Outcome::HandOver);
            };
            if monitor.is_stuck(STUCK) {
                return Ok(Outcome::HandOver);
            }
            let last = std::mem::replace(here, next);
            self.pairs.remember(last, here, self.extras.pairs);
            self.steps += 1;
            if self.unsearched.is_some() && function.passes() > passes_before + USUAL_TRIALS {
                return Ok(Outcome::Kink);
            }
        }
    }

    /// Ends a fit that needs no proof, if the decrement is within the goal. So short a step is taken on trust.
    fn end_on_estimate(
        &self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
        direction: &DVector<f64>,
        built: &Built,
    ) -> Result<Option<Termination>> {
        let function = self.function;
        let gain = 0.5 * here.decrement(direction);
        let is_near = (0.0..=monitor.goal(function).target(here.value)).contains(&gain);
        // Without a ridge on every column, a small step may be one toward separation.
        if !(monitor.goal(function).takes_estimates && is_near && built.pivots.full_rank)
            || function.penalty.leaves_any_free()
        {
            return Ok(None);
        }
        here.w += direction;
        here.value -= gain;
        let excess = Excess {
            value: gain,
            evidence: Evidence::SolvedStep,
        };
        monitor.conclude(function, &here.w, here.value, Findings::of(Some(excess)))
    }

    /// About the gap that a proof would find here.
    ///
    /// Without a Hessian, a proof has to wait until the ridge alone bounds the gap outside its `exact` columns.
    fn distance(&self, here: &Point, direction: &DVector<f64>, exact: Option<&[usize]>) -> f64 {
        let decrement = here.decrement(direction);
        let by_ridge = exact.map_or(0.0, |exact| {
            ridge_gap(&self.function.penalty, exact, &here.gradient)
        });
        if by_ridge > 0.0 {
            (0.5 * decrement).max(RIDGE_MARGIN * by_ridge)
        } else {
            decrement
        }
    }

    /// The scores at the present point, if the plan keeps them.
    fn ray(&mut self, here: &Point) -> Option<&mut Ray<'a>> {
        if self.extras.ray && self.ray.is_none() {
            let ray = Ray::new(self.preconditioners.risk.in_memory()?, here.w.as_slice());
            self.ray = Some(ray);
        }
        self.ray.as_mut()
    }

    fn search(&mut self, here: &Point, direction: DVector<f64>) -> Result<Option<Point>> {
        let function = self.preconditioners.function;
        let flatness = if self.pairs.is_empty() { STRICT } else { LOOSE };
        match self.ray(here) {
            Some(ray) => exact_step(function, ray, here, direction),
            None => wolfe(function, here, &direction, flatness),
        }
    }

    /// Leaves any copy, and works the point's value and gradient out anew if they come from one or from a ray.
    fn refresh(&mut self, monitor: &mut Monitor<'_>, here: &mut Point) -> Result<()> {
        if !self.on_copy && self.ray.is_none() {
            return Ok(());
        }
        if self.on_copy {
            self.preconditioners.move_to(self.function, self.risk);
        }
        self.on_copy = false;
        self.ray = None;
        (here.value, here.gradient) = match self.risk.in_memory() {
            // A proof also needs the rows' Hessians, which follow from the same scores.
            Some(shard) if shard.holds_hessians() => {
                let ray = Ray::new(shard, here.w.as_slice());
                ray.note_hessians(here.w.as_slice());
                self.function.with_penalty(&here.w, ray.evaluate())
            }
            _ => self.function.evaluate(&here.w)?,
        };
        monitor.correct(&here.w, here.value);
        Ok(())
    }

    /// The sample, if the proof is to come from it. The Kronecker form needs many products, and they must be of all rows.
    fn proof_sample(&self) -> Option<&dyn Risk> {
        if self.goal == Goal::Start
            || self.plan.form != Form::Hessian
            || self.risk.shape().has_quick_newton()
        {
            return None;
        }
        self.preconditioners.sample.as_deref()
    }

    /// A proof from a sample is looser than the decrement by about half the rows that each of its own stands for.
    fn proof_looseness(&self) -> f64 {
        self.proof_sample()
            .map_or(1.0, |sample| looseness(sample.info()))
    }

    /// Solves Newton's equation for the gradient of all rows and the Hessian of any sample, and sees what that proves. Returns
    /// the step to take if that is too little: Newton's if it is of all rows, or else along the `direction` of L-BFGS.
    ///
    /// It is a proof for all rows: each keeps its own slope in the dual point, and only those of the sample move.
    fn attempt_proof(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
        built: &Built,
        direction: DVector<f64>,
    ) -> Result<Step> {
        if self.extras.pairs == 1 {
            // Where memory is short, the proof needs theirs.
            self.pairs = SecantPairs::default();
        }
        self.refresh(monitor, here)?;
        let has_hessian = self.plan.form == Form::Hessian;
        if has_hessian {
            self.preconditioners.draw(here)?;
        }
        let any_free = self.function.penalty.leaves_any_free();
        // Each product with streamed rows is a whole pass, and without a ridge only the matrix gives a proof.
        let by_matrix = has_hessian && (self.risk.shape().is_streamed() || any_free);
        if by_matrix || any_free || self.preconditioners.plan.precision == Precision::Full {
            self.function.use_full_precision(here)?;
        }
        let goal = monitor.goal(self.function);
        let rows = self
            .function
            .on_sample(self.proof_sample().unwrap_or(self.risk));
        let mut newton = if by_matrix {
            ExactNewton::default().step(&rows, here, goal)?
        } else {
            preconditioned_newton(&rows, here, &*built.preconditioner, &built.stiff, goal)?
        };
        // Anything short of a proof is left for Newton's method to judge.
        if newton.findings.is_partial() {
            newton.findings.excess = None;
        }
        Ok(match self.proof_sample() {
            Some(_) => Step::new(direction, Findings::of(newton.findings.excess)),
            None => Step::new(newton.direction, newton.findings),
        })
    }
}
