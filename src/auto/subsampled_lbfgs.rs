//! L-BFGS on all rows, preconditioned by the Hessian of a sample.
//!
//! With some hundred sampled rows to an unknown, each pass gains two digits, and the Hessian costs less than a pass.

use nalgebra::DVector;

use crate::base::{Method, Result, Termination, limits};
use crate::kernel::{Cholesky, Precision, vector};
use crate::optimize::{EAGER, Memory, newton_cg};
use crate::penalty::Penalty;
use crate::problem::{Excess, Point, Problem, Stopping};
use crate::risk::{Outline, Risk, Shape};
use crate::step::{Factor, Pooled, dot, wolfe};

/// What to build the preconditioner from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    /// Whether one matrix serves all classes.
    pooled: bool,
    /// The share of the rows. At 1, there is no sample.
    pub share: f64,
    precision: Precision,
    /// Whether only a rough start for another problem is wanted.
    preliminary: bool,
}

enum Preconditioner {
    Whole(Factor),
    Pooled(Pooled),
}

impl Preconditioner {
    fn cholesky(&self) -> &Cholesky {
        match self {
            Self::Whole(Factor { cholesky, .. }) | Self::Pooled(Pooled { cholesky, .. }) => cholesky,
        }
    }

    fn solve(&self, v: &DVector<f64>, penalty: &Penalty) -> DVector<f64> {
        match self {
            Self::Whole(factor) => factor.solve(v, penalty),
            Self::Pooled(pooled) => pooled.solve(v, penalty),
        }
    }
}

impl Plan {
    /// `None` if no matrix would repay its cost.
    pub fn new(outline: &Outline<'_>) -> Option<Self> {
        let small = outline.shape.newton_cost() <= 3e5;
        [false, true].into_iter().filter(|&pooled| !pooled || outline.layout().is_multinomial()).find_map(|pooled| {
            let precision = if small { Precision::Full } else { Precision::Fast };
            let mut plan = Self { pooled, share: 1.0, precision, preliminary: false };
            let size = plan.size(outline) as f64;
            let affordable = 0.6 * outline.shape.pass_cost() / plan.row_cost(outline);
            plan.resize(if small {
                1.0
            } else {
                affordable.clamp(8.0 * size, 400.0 * size).max(1000.0) / outline.shape.rows as f64
            });
            let worthwhile = plan.cost(outline) <= 40.0 || plan.cost(outline) * outline.shape.pass_cost() <= 2e6;
            (plan.size(outline) <= limits::HESSIAN && worthwhile).then_some(plan)
        })
    }

    fn resize(&mut self, share: f64) {
        self.share = if share > 0.6 { 1.0 } else { share };
    }

    fn size(&self, outline: &Outline<'_>) -> usize {
        if self.pooled { outline.layout().columns() } else { outline.layout().unknowns() }
    }

    fn row_cost(&self, outline: &Outline<'_>) -> f64 {
        match self.pooled {
            true => 1.4 * outline.shape.hessian_row_cost(1, self.precision),
            false => outline.shape.hessian_row_cost(outline.layout().outputs, self.precision),
        }
    }

    /// The price of a new preconditioner, in passes.
    fn cost(&self, outline: &Outline<'_>) -> f64 {
        (self.share * outline.shape.rows as f64 * self.row_cost(outline) + Shape::factor_cost(self.size(outline)))
            / outline.shape.pass_cost()
    }

    /// The factor of the Hessian of `rows`, or `None` if it overflows.
    fn factor(&mut self, problem: &Problem<'_>, rows: &dyn Risk, w: &[f64]) -> Result<Option<Preconditioner>> {
        loop {
            let hessian =
                if self.pooled { rows.pooled_hessian(w, self.precision)? } else { rows.hessian(w, self.precision)? };
            let factor = match vector::all_finite(hessian.as_slice()) {
                false => None,
                true if self.pooled => {
                    Some(Preconditioner::Pooled(Pooled::new(hessian, rows, w, &problem.penalty, self.precision)?))
                }
                true => Some(Preconditioner::Whole(Factor::new(hessian, &problem.penalty))),
            };
            // Single precision has seven digits, and small pivots are what is left after cancelling some.
            let trusted = factor.as_ref().is_some_and(|factor| factor.cholesky().least_pivot() > 2e-5);
            if trusted || self.precision == Precision::Full || rows.shape().sparse {
                return Ok(factor);
            }
            self.precision = Precision::Full;
        }
    }
}

/// Moves a cold start to the optimum of a sample, if that is much cheaper than the whole. Returns the sample.
pub(crate) fn warm_start<'r>(
    problem: &mut Problem<'_>,
    risk: &'r dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Option<Box<dyn Risk + 'r>>> {
    let rows = plan.share * risk.shape().rows as f64;
    if risk.in_memory().is_none() || plan.share > 0.26 || rows < 20.0 * w.len() as f64 || w.iter().any(|&w| w != 0.0) {
        return Ok(None);
    }
    let sample = risk.sample(plan.share, None)?;
    // Solving the sample more closely than it resembles the whole would be wasted.
    let tolerance = Some((0.5 * w.len() as f64 / rows).min(0.01));
    let stopping = Stopping { tolerance, max_iterations: Some(25), allow_unconverged: true, observer: None };
    let mut rough = Problem::of_risk(&*sample, problem.penalty.clone(), stopping);
    let plan = Plan { preliminary: true, ..Plan::new(sample.outline()).unwrap_or(plan) };
    // A sample may be separable, or hold a bad value. The full problem finds out what that means.
    if let Ok(mut here) = rough.finite_point(w.clone())
        && let Ok(Some(Termination::Converged)) = descend(&mut rough, &*sample, plan, None, &mut here)
    {
        problem.monitor.ran(Method::SubsampledStart);
        *w = here.w;
    }
    drop(rough);
    Ok(Some(sample))
}

/// Returns `None` when exact steps should take over: because they are cheap, or because this method has faltered.
pub(crate) fn descend<'r>(
    problem: &mut Problem<'_>,
    risk: &'r dyn Risk,
    mut plan: Plan,
    mut sample: Option<Box<dyn Risk + 'r>>,
    here: &mut Point,
) -> Result<Option<Termination>> {
    let (outline, mut memory) = (risk.outline(), Memory::new(30));
    problem.monitor.ran(if plan.pooled { Method::KroneckerLbfgs } else { Method::SubsampledLbfgs });
    let (mut redraw, mut doubts) = (sample.is_none(), 0);
    // Each round builds a preconditioner, and steps with it until a new one promises to be quicker.
    for _ in 0..40 {
        if redraw {
            sample = if plan.share < 1.0 { Some(risk.sample(plan.share, Some(here.w.as_slice()))?) } else { None };
        }
        let rows = sample.as_deref().unwrap_or(risk);
        let Some(factor) = plan.factor(problem, rows, here.w.as_slice())? else { break };
        // Streamed rows all have to be read, even for a sample.
        let (cost, built_at) = (plan.cost(outline) + f64::from(risk.in_memory().is_none()), here.value);
        let mut decrements = Vec::new();
        memory.clear();
        for age in 0_u32.. {
            let mut direction =
                memory.direction(&here.w, &here.gradient, factor.solve(&here.gradient, &problem.penalty));
            let (decrement, target) = (-dot(&here.gradient, &direction), problem.target(here.value));
            decrements.push(decrement);
            let mut excess = None;
            if decrement <= target {
                if plan.preliminary {
                    return Ok(Some(Termination::Converged));
                } else if outline.shape.newton_cost() <= 1e6 || !factor.cholesky().weak().is_empty() || doubts > 4 {
                    return Ok(None);
                } else if let Preconditioner::Pooled(pooled) = &factor {
                    let step = newton_cg::step(problem, here, Some(pooled))?;
                    (direction, excess) = (step.direction, step.excess);
                } else if age > 0 {
                    redraw = false;
                    break;
                } else if rows.is_steady(here.w.as_slice(), direction.as_slice())? {
                    excess = Some(Excess { value: decrement, proved: false });
                }
                doubts += 1;
            } else if age > 0 && f64::from(age) >= cost / 3.0 {
                // The first steps gain much with any preconditioner, so the pace is that of the later half.
                let pace = (decrements[age as usize / 2] / decrement).ln() / f64::from(age - age / 2);
                let remaining = (decrement / target).ln() / pace;
                if !(0.0..cost + 2.5).contains(&remaining) {
                    // Where the point has hardly moved, the fault is the sample's.
                    let unmoved = here.value > 0.99 * built_at;
                    if !(unmoved && plan.pooled && age < 200) {
                        plan.resize(plan.share * if unmoved { 2.0 } else { 1.0 });
                        redraw = unmoved || cost > 1.5;
                        break;
                    }
                }
            }
            if let Some(end) = problem.conclude(&here.w, here.value, excess)? {
                return Ok(Some(end).filter(|&end| end != Termination::Stalled));
            }
            match wolfe(problem, here, &direction, if age == 0 { EAGER } else { 0.9 })? {
                Some(next) if !problem.is_stuck(4) => *here = next,
                _ => return Ok(None),
            }
        }
    }
    Ok(None)
}
