//! The loop of preconditioned L-BFGS: its steps, its changes of preconditioner, and its attempts at a proof.

use nalgebra::DVector;

use super::plan::{Extras, Form, Plan};
use super::preconditioners::{Built, Preconditioners};
use super::proximal_lbfgs::settle_wild_rows;
use crate::kernel::Precision;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{
    Evidence, ExactNewton, Findings, Step, looseness, preconditioned_newton, ridge_gap,
};
use crate::solver::monitor::Monitor;
use crate::solver::risk::{Ray, Risk, is_cold};
use crate::solver::step::{
    Composite, LOOSE, Point, STRICT, SecantPairs, exact_columns, exact_step, wolfe,
};

/// Exact steps take over after this many preconditioners, failed attempts to stop, or iterations without a fall.
const PRECONDITIONERS: usize = 40;
const ATTEMPTS: usize = 5;
const STUCK: usize = 4;

/// Few fits without wild rows need more preconditioners (diagonals, or Hessians), or more passes in one line search.
const USUAL_PRECONDITIONERS: [usize; 2] = [2, 4];
const USUAL_TRIALS: f64 = 3.5;

/// The intercepts' step in a proof disturbs the other columns' gradient, which needs this much room.
const LIGHT_MARGIN: f64 = 1.1;

/// How the steps with one preconditioner ended.
enum Outcome {
    Ended(Termination),
    /// The optimum is near, and exact steps are cheap.
    Near,
    /// This method has faltered, so exact steps should take over.
    HandOver,
    Rebuild,
    /// A line search has met an edge, as wild rows make.
    Edge,
}

pub(super) struct Descent<'a> {
    function: &'a Composite<'a>,
    risk: &'a dyn Risk,
    /// They hold the rows that the steps are taken on, which at first may be a rounded copy.
    preconditioners: Preconditioners<'a>,
    on_copy: bool,
    /// As it was at first.
    plan: Plan,
    extras: Extras,
    pairs: SecantPairs,
    /// The scores at the present point, if the steps are exact ones.
    ray: Option<Ray<'a>>,
    /// Whether only a start for another problem is wanted, and so no proof.
    rough: bool,
    /// Whether wild rows are yet to be looked for.
    may_be_wild: bool,
    steps: usize,
    attempts: usize,
}

impl<'a> Descent<'a> {
    pub fn new(
        function: &'a Composite<'a>,
        risk: &'a dyn Risk,
        plan: Plan,
        extras: Extras,
        sample: Option<Box<dyn Risk + 'a>>,
    ) -> Self {
        let (preconditioners, pairs) = (
            Preconditioners::new(function, risk, plan, sample),
            SecantPairs::default(),
        );
        let may_be_wild = risk.in_memory().is_some();
        Self {
            function,
            risk,
            preconditioners,
            on_copy: false,
            plan,
            extras,
            pairs,
            ray: None,
            rough: false,
            may_be_wild,
            steps: 0,
            attempts: 0,
        }
    }

    /// Sets the problem to prove, whose rounded copy this descent may have been made on.
    pub fn proving(self, function: &'a Composite<'a>, risk: &'a dyn Risk) -> Self {
        Self {
            function,
            risk,
            on_copy: self.extras.copy,
            ..self
        }
    }

    /// It then only looks for a start.
    pub fn rough(self) -> Self {
        Self {
            rough: true,
            may_be_wild: false,
            ..self
        }
    }

    fn form(&self) -> Form {
        self.plan.form
    }

    /// Builds one preconditioner after another. Returns `None` to hand over.
    pub fn run(
        mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
    ) -> Result<Option<Termination>> {
        monitor.ran(self.plan.method());
        // A sample that gave no start, or one that was worse than none, is the first sign of wild rows.
        let mut suspect = self.preconditioners.sample.is_some() && is_cold(here.w.as_slice());
        let usual = USUAL_PRECONDITIONERS[usize::from(self.form() == Form::Hessian)];
        for count in 0..PRECONDITIONERS {
            if (suspect || count == usual)
                && let Some(end) = self.settle_wild_rows(monitor, here)?
            {
                return Ok(Some(end));
            }
            self.ray(here)
                .inspect(|ray| ray.note_hessians(here.w.as_slice()));
            // What overflows in a rounded copy may not in the data.
            let built = self
                .preconditioners
                .build(here, self.steps)
                .or_else(|error| if self.on_copy { Ok(None) } else { Err(error) })?;
            built
                .iter()
                .filter(|built| built.stiff.len() > 1)
                .for_each(|_| monitor.ran(Method::StiffBlock));
            let outcome = match built {
                Some(built) if self.suits(&built) => self.steps_with(monitor, here, &built)?,
                _ => Outcome::HandOver,
            };
            suspect = matches!(outcome, Outcome::Edge | Outcome::HandOver);
            match outcome {
                Outcome::Ended(end) if self.on_copy => {
                    return self.refresh(monitor, here).map(|()| Some(end));
                }
                Outcome::Ended(end) => return Ok(Some(end)),
                Outcome::HandOver if self.on_copy => self.refresh(monitor, here)?,
                Outcome::HandOver if self.may_be_wild && self.has_wild_rows() => {}
                Outcome::HandOver | Outcome::Near => break,
                Outcome::Rebuild | Outcome::Edge => {}
            }
            // The pairs know what a diagonal misses, and nothing that a new Hessian does not know better.
            if self.form() == Form::Hessian {
                self.pairs = SecantPairs::default();
            }
        }
        self.refresh(monitor, here).map(|()| None)
    }

    fn has_wild_rows(&self) -> bool {
        self.risk
            .in_memory()
            .is_some_and(|shard| !shard.high_leverage_rows().is_empty())
    }

    /// Looks for wild rows, once. If there are any, the descent starts anew from where they have settled.
    fn settle_wild_rows(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
    ) -> Result<Option<Termination>> {
        let found = std::mem::take(&mut self.may_be_wild) && self.has_wild_rows();
        let Some(shard) = self.risk.in_memory().filter(|_| found) else {
            return Ok(None);
        };
        let plan = self.plan;
        self.refresh(monitor, here)?;
        (self.preconditioners, self.pairs) = (
            Preconditioners::new(self.function, shard, plan, None),
            SecantPairs::default(),
        );
        settle_wild_rows(self.function, monitor, shard, plan, here)
    }

    /// Nearly equal columns need the data itself, and beside a diagonal they need Newton's exact block.
    fn suits(&self, built: &Built) -> bool {
        (built.pivots.bear_f32() || !self.on_copy)
            && (built.pivots.full_rank || self.form() != Form::Jacobi)
    }

    /// Steps until the fit ends, or a new preconditioner promises to be quicker.
    fn steps_with(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
        built: &Built,
    ) -> Result<Outcome> {
        let (function, mut distances) = (self.function, Vec::new());
        let heavy =
            exact_columns(&built.stiff, &function.penalty).filter(|_| self.form() != Form::Hessian);
        loop {
            let direction = self.pairs.direction(&here.gradient, &*built.preconditioner);
            let mut step = Step::new(direction, Findings::default());
            // Without a Hessian, a proof has to wait until the ridge alone bounds the gap along the light columns.
            let light_gap = heavy.as_ref().map_or(0.0, |heavy| {
                ridge_gap(&function.penalty, heavy, &here.gradient)
            });
            let distance = match here.decrement(&step.direction) {
                decrement if light_gap > 0.0 => (0.5 * decrement).max(LIGHT_MARGIN * light_gap),
                decrement => decrement,
            };
            let target = monitor.goal(function).target(here.value) / self.proof_looseness();
            distances.push(distance);
            if distance <= target {
                if self.rough {
                    return Ok(Outcome::Ended(Termination::Converged));
                } else if self.risk.shape().has_quick_newton() {
                    return Ok(Outcome::Near);
                } else if !built.pivots.full_rank || self.attempts == ATTEMPTS {
                    return Ok(Outcome::HandOver);
                }
                self.attempts += 1;
                self.attempt_proof(monitor, here, built, &mut step)?;
            } else if self.preconditioners.is_due(&distances, target, here.value) {
                return Ok(Outcome::Rebuild);
            }
            match monitor.conclude(function, &here.w, here.value, step.findings)? {
                Some(Termination::Stalled) => return Ok(Outcome::HandOver),
                Some(end) => return Ok(Outcome::Ended(end)),
                None => {}
            }
            let passes = function.passes();
            match self.search(here, step.direction)? {
                Some(next) if !monitor.is_stuck(STUCK) => {
                    self.pairs
                        .remember(std::mem::replace(here, next), here, self.extras.pairs);
                }
                _ => return Ok(Outcome::HandOver),
            }
            self.steps += 1;
            if self.may_be_wild && function.passes() > passes + USUAL_TRIALS {
                return Ok(Outcome::Edge);
            }
        }
    }

    fn ray(&mut self, here: &Point) -> Option<&mut Ray<'a>> {
        let shard = self
            .preconditioners
            .risk
            .in_memory()
            .filter(|_| self.extras.ray)?;
        let new = || Ray::new(shard, here.w.as_slice());
        Some(self.ray.get_or_insert_with(|| {
            if self.extras.columns {
                new().by_columns()
            } else {
                new()
            }
        }))
    }

    fn search(&mut self, here: &Point, direction: DVector<f64>) -> Result<Option<Point>> {
        let (function, flatness) = (
            self.preconditioners.function,
            if self.pairs.is_empty() { STRICT } else { LOOSE },
        );
        match self.ray(here) {
            Some(ray) => exact_step(function, ray, here, direction),
            None => wolfe(function, here, &direction, flatness),
        }
    }

    /// Leaves any copy, and works the point's value and gradient out anew if they come from one or from a ray.
    fn refresh(&mut self, monitor: &mut Monitor<'_>, here: &mut Point) -> Result<()> {
        let on_copy = std::mem::take(&mut self.on_copy);
        if on_copy {
            self.preconditioners.move_to(self.function, self.risk);
        }
        if self.ray.take().is_some() || on_copy {
            (here.value, here.gradient) =
                match self.risk.in_memory().filter(|shard| shard.holds_hessians()) {
                    // A proof also needs the rows' Hessians, which follow from the same scores.
                    Some(shard) => {
                        let ray = Ray::new(shard, here.w.as_slice());
                        ray.note_hessians(here.w.as_slice());
                        self.function.with_penalty(&here.w, ray.evaluate())
                    }
                    None => self.function.evaluate(&here.w)?,
                };
            monitor.correct(&here.w, here.value);
        }
        Ok(())
    }

    /// The sample, if the proof is to come from it. The Kronecker form needs many products, and they must be of all rows.
    fn proof_sample(&self) -> Option<&dyn Risk> {
        let serves =
            !self.rough && self.form() == Form::Hessian && !self.risk.shape().has_quick_newton();
        self.preconditioners.sample.as_deref().filter(|_| serves)
    }

    /// A proof from a sample is looser than the decrement by about half the rows that each of its own stands for.
    fn proof_looseness(&self) -> f64 {
        self.proof_sample()
            .map_or(1.0, |sample| looseness(sample.info()))
    }

    /// Solves Newton's equation for the gradient of all rows and the Hessian of the sample, and sees what that proves.
    ///
    /// It is a proof for all rows: each keeps its own slope in the dual point, and only those of the sample move.
    fn attempt_proof(
        &mut self,
        monitor: &mut Monitor<'_>,
        here: &mut Point,
        built: &Built,
        step: &mut Step,
    ) -> Result<()> {
        if self.extras.pairs == 1 {
            // Where memory is short, the proof needs theirs.
            self.pairs = SecantPairs::default();
        }
        self.refresh(monitor, here)?;
        if self.form() == Form::Hessian {
            self.preconditioners.draw(here)?;
        }
        let (goal, any_free) = (
            monitor.goal(self.function),
            self.function.penalty.leaves_any_free(),
        );
        // Each product with streamed rows is a whole pass, and without a ridge only the matrix gives a proof.
        let by_matrix = self.form() == Form::Hessian && (!self.risk.shape().in_memory || any_free);
        if by_matrix || self.preconditioners.plan.precision == Precision::Full || any_free {
            self.function.use_full_precision(here)?;
        }
        let rows = self
            .function
            .on_sample(self.proof_sample().unwrap_or(self.risk));
        let newton = if by_matrix {
            ExactNewton::default().step(&rows, here, goal)?
        } else {
            preconditioned_newton(&rows, here, &*built.preconditioner, &built.stiff, goal)?
        };
        // Anything short of a proof is left for the exact steps to judge.
        let excess = newton
            .findings
            .excess
            .filter(|excess| excess.evidence != Evidence::PartialStep);
        match self.proof_sample() {
            Some(_) => step.findings = Findings::of(excess),
            None => {
                *step = Step::new(
                    newton.direction,
                    Findings {
                        excess,
                        ..newton.findings
                    },
                )
            }
        }
        Ok(())
    }
}
