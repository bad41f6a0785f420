//! L-BFGS on all rows, preconditioned by a stand-in for the Hessian (after Byrd, Chin, Neveitt and Nocedal 2011).
//!
//! With the Hessian of some hundred sampled rows to an unknown, each pass gains two digits, and the matrix costs less
//! than a pass. Where no matrix is that cheap, the diagonal and exact steps gain a digit in three to ten.

use nalgebra::DVector;

use super::descent::Descent;
use super::newton::{run_newton, run_newton_cg};
use super::plan::Plan;
use super::route::Route;
use super::subsampled_newton::{run_subsampled_newton, suits_subsampled_newton};
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::prove_by_gradient;
use crate::solver::monitor::{Monitor, Stopping};
use crate::solver::risk::{Risk, Shard, is_cold};
use crate::solver::step::{Composite, STRICT};

/// A sample gives the start if it is at most this share of the rows, and has this many rows to an unknown.
const START_SHARE: f64 = 0.26;
const START_ROWS_TO_AN_UNKNOWN: f64 = 20.0;

/// Runs the method, and finishes with Newton's if it hands over.
pub(crate) fn run_preconditioned_lbfgs(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    if suits_subsampled_newton(risk.shape(), plan)
        && let Some(end) = run_subsampled_newton(function, monitor, risk, plan, w)?
    {
        return Ok(end);
    }
    let cold = is_cold(w.as_slice());
    let sample = if cold {
        start_from_sample(function, monitor, risk, plan, w)?
    } else {
        None
    };
    function.descend(w, |here| {
        // A start that was worked out for this very problem needs no preconditioner and no copy.
        if !cold
            && let Some(step) = prove_by_gradient(function, here, monitor.goal(function))?
            && let Some(end) = monitor.conclude(function, &here.w, here.value, step.findings)?
        {
            monitor.ran_if_first(plan.method());
            return Ok(end);
        }
        let copy_bytes = risk
            .in_memory()
            .filter(|_| sample.is_none())
            .map_or(0, |shard| shard.design.rounded_bytes());
        let extras = plan.extras(risk.shape(), copy_bytes)?;
        let copy = risk.in_memory().filter(|_| extras.copy).map(Shard::rounded);
        let rows = copy.as_ref().map_or(risk, |copy| copy);
        let steering = function.on_sample(rows);
        let descent = Descent::new(&steering, rows, plan, extras, sample).proving(function, risk);
        if let Some(end) = descent.run(monitor, here)? {
            return Ok(end);
        }
        // Newton's method may need the copy's memory.
        drop(copy);
        risk.in_memory().inspect(|shard| shard.keep_rounded(None));
        if function.affords_hessian() {
            run_newton(function, monitor, here, STRICT)
        } else {
            run_newton_cg(function, monitor, here, true)
        }
    })
}

/// The optimum of separate problems on the same rows, whose passes they share, if that is quicker than each alone.
///
/// Each is near enough for its own gradient to prove it, unless the method falters.
pub(crate) fn shared_start(
    function: &Composite<'_>,
    shard: &Shard<'_>,
    stopping: Stopping,
) -> Option<DVector<f64>> {
    let (shape, penalty) = (shard.shape(), &function.penalty);
    let plan = Route::for_separate_problems(shape, penalty)
        .filter(|_| shard.high_leverage_rows().is_empty())?;
    let extras = plan.extras(shape, shard.design.rounded_bytes()).ok()?;
    let copy = extras.copy.then(|| shard.rounded());
    let rows = copy.as_ref().unwrap_or(shard);
    let steering = function.on_sample(rows);
    let mut here = steering
        .finite_point(DVector::zeros(shape.layout.unknowns()))
        .ok()?;
    let descent = Descent::new(&steering, rows, plan, extras, None).rough();
    descent
        .run(&mut Monitor::new(stopping), &mut here)
        .ok()
        .map(|_| here.w)
}

/// Moves a cold start to the optimum of a sample, if that is much cheaper than the whole. Returns the sample.
fn start_from_sample<'a>(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &'a dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Option<Box<dyn Risk + 'a>>> {
    let (shape, unknowns) = (risk.shape(), w.len() as f64);
    let rows = plan.share * shape.rows as f64;
    let repays =
        shape.in_memory && plan.share <= START_SHARE && rows >= START_ROWS_TO_AN_UNKNOWN * unknowns;
    if !repays {
        return Ok(None);
    }
    let sample = risk.sample(plan.share, None)?;
    let stopping = Stopping::for_a_start(unknowns, rows);
    let (function, plan) = (
        &function.on_sample(&*sample),
        Plan::choose(sample.shape()).unwrap_or(plan),
    );
    let descent = Descent::new(
        function,
        &*sample,
        plan,
        plan.extras(sample.shape(), 0)?,
        None,
    )
    .rough();
    // A sample may be separable, or hold a bad value. The full problem finds out what that means.
    let start = function.finite_point(w.clone());
    if let Ok((Some(Termination::Converged), reached)) = start
        .and_then(|mut here| Ok((descent.run(&mut Monitor::new(stopping), &mut here)?, here.w)))
    {
        monitor.ran(Method::SubsampledStart);
        *w = reached;
    }
    Ok(Some(sample))
}
