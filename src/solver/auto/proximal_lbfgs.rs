//! Proximal L-BFGS (Lee, Sun and Saunders 2014), in which the loss of the rows of high leverage takes the place of the penalty.
//!
//! The objective is split in two. The *smooth* part is the other rows and the ridge, and L-BFGS models it. The rest is kept
//! exact in each step's subproblem (`step/leverage_model.rs`).

use nalgebra::DVector;

use super::plan::{Form, Plan};
use super::preconditioners::Preconditioners;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{Findings, prove_by_gradient, ridge_gap};
use crate::solver::monitor::Monitor;
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::{
    Composite, HALVE, LAST_DIGITS, LeverageModel, Point, SecantPairs, backtrack,
};

/// The most secant pairs. Each takes a solve in every step.
const MOST_PAIRS: usize = 8;

/// The method gives up after this many iterations without a fall.
const STUCK: usize = 10;

/// Moves to the optimum, or near it. Returns an ending if the monitor gives one, and `None` to hand over.
pub(super) fn run_proximal_lbfgs(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    shard: &Shard<'_>,
    plan: Plan,
    here: &mut Point,
) -> Result<Option<Termination>> {
    monitor.ran(Method::HighLeverageRows);
    function.use_full_precision(here)?;
    let far_rows = shard.high_leverage_rows();
    let other_rows =
        Vec::from_iter((0..shard.rows()).filter(|row| far_rows.binary_search(row).is_err()));
    let others = shard.part(&other_rows);
    drop(other_rows);
    let far = shard.part(far_rows);
    let far_risk: &dyn Risk = &far;
    let smooth = function.on_sample(&others);

    let mut preconditioners = Preconditioners::new(&smooth, &others, plan, None);
    let mut pairs = SecantPairs::default();
    let capacity = plan.extras(shard.shape(), 0)?.pairs.min(MOST_PAIRS);
    let mut smooth_here = smooth.point(here.w.clone())?;
    let mut steps = 0;
    while let Some(built) = preconditioners.build(&smooth_here, steps, false)? {
        let model = LeverageModel::new(&far, &*built.preconditioner, &function.penalty);
        let mut gains = Vec::new();
        loop {
            let direction = model.step(&smooth_here, &pairs, steps == 0, here.value);
            let (far_after, _) = far_risk.evaluate((&here.w + &direction).as_slice())?;
            let far_change = far_after - (here.value - smooth_here.value);
            let gain = smooth_here.decrement(&direction) - far_change;

            let goal = monitor.goal(function);
            let target = goal.target(here.value);
            let noise = LAST_DIGITS * here.value.abs();
            let has_faltered = gain.is_nan() || gain < -noise || monitor.is_stuck(STUCK);
            let findings = match prove_by_gradient(function, here, goal)? {
                Some(proof) => proof.findings,
                None if has_faltered => return Ok(None),
                None if gain <= target && needs_hessian(function, plan, here, target) => {
                    return Ok(None);
                }
                None => Findings::default(),
            };
            if let Some(end) = monitor.conclude(function, &here.w, here.value, findings)? {
                return Ok(Some(end));
            }

            let lower = backtrack(here.value, gain, noise, HALVE, |length| {
                let part = smooth.point(&here.w + length * &direction)?;
                let whole = with_rows(&part, far_risk)?;
                Ok((whole.height(), (part, whole)))
            })?;
            let Some((part, whole)) = lower else {
                return Ok(None);
            };
            *here = whole;
            let last = std::mem::replace(&mut smooth_here, part);
            pairs.remember(last, &smooth_here, capacity);
            steps += 1;
            gains.push(gain);
            if gain > target && preconditioners.is_due(&gains, target, smooth_here.value) {
                break;
            }
        }
    }
    Ok(None)
}

/// A point of the smooth part, with the loss of some more rows added.
fn with_rows(part: &Point, rows: &dyn Risk) -> Result<Point> {
    let (value, gradient) = rows.evaluate(part.w.as_slice())?;
    Ok(Point {
        w: part.w.clone(),
        value: part.value + value,
        gradient: &part.gradient + DVector::from(gradient),
    })
}

/// Whether a point near the optimum is better proved by a Hessian of all rows than by more steps and its gradient.
fn needs_hessian(function: &Composite<'_>, plan: Plan, here: &Point, target: f64) -> bool {
    /// What the steps would gain in the time of that Hessian.
    const MORE_DIGITS: f64 = 1e5;
    let penalty = &function.penalty;
    if penalty.leaves_any_free() {
        return true;
    }
    let intercept = Vec::from_iter(penalty.layout.features..penalty.layout.columns());
    plan.form == Form::Hessian
        && ridge_gap(penalty, &intercept, &here.gradient) > MORE_DIGITS * target
}
