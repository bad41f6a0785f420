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
use super::subsampled_start;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::prove_by_gradient;
use crate::solver::monitor::{Monitor, Stopping};
use crate::solver::risk::{Risk, Shard, is_cold};
use crate::solver::step::{Composite, Point, STRICT};

/// The most steps on a sample that is not nearly separable.
const START_ITERATIONS: usize = 25;

/// Runs the method, and finishes with Newton's if it hands over.
pub(crate) fn run_preconditioned_lbfgs(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    let is_given = !is_cold(w.as_slice());
    let sample = if is_given {
        None
    } else {
        start_from_sample(function, monitor, risk, plan, w)?
    };
    if suits_subsampled_newton(risk.shape(), plan)
        && let Some(end) = run_subsampled_newton(function, monitor, risk, plan, w)?
    {
        return Ok(end);
    }
    function.descend(w, |here| {
        // A start that was worked out for this very problem needs no preconditioner and no copy.
        if is_given
            && !monitor.stopping.takes_estimates
            && let Some(step) = prove_by_gradient(function, here, monitor.goal(function))?
            && let Some(end) = monitor.conclude(function, &here.w, here.value, step.findings)?
        {
            monitor.ran_if_first(plan.method());
            return Ok(end);
        }
        if let Some(end) = descend(function, monitor, risk, plan, sample, here)? {
            return Ok(end);
        }
        if function.affords_hessian() {
            run_newton(function, monitor, here, STRICT)
        } else {
            run_newton_cg(function, monitor, here, true)
        }
    })
}

/// Takes the steps, at first on a rounded copy of the rows if the plan grants one. Returns `None` to hand over.
fn descend(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    plan: Plan,
    sample: Option<Box<dyn Risk + '_>>,
    here: &mut Point,
) -> Result<Option<Termination>> {
    let shard = risk.in_memory();
    // After a sample's start, too few passes are left to repay a copy.
    let copy_bytes = match (shard, &sample) {
        (Some(shard), None) => shard.design.rounded_bytes(),
        _ => 0,
    };
    let extras = plan.extras(risk.shape(), copy_bytes)?;
    let copy = shard.filter(|_| extras.copy).map(Shard::rounded);
    let rows = copy.as_ref().map_or(risk, |copy| copy);
    let on_rows = function.on_sample(rows);
    let descent = Descent::new(&on_rows, rows, plan, extras, sample).proving(function, risk);
    let end = descent.run(monitor, here)?;
    if end.is_none()
        && let Some(shard) = shard
    {
        // Newton's method may need the copy's memory.
        shard.keep_rounded(None);
    }
    Ok(end)
}

/// Moves a cold start to the optimum of a sample, if that is much cheaper than the whole. Returns the sample, if it can
/// also serve the preconditioner.
fn start_from_sample<'a>(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &'a dyn Risk,
    plan: Plan,
    w: &mut DVector<f64>,
) -> Result<Option<Box<dyn Risk + 'a>>> {
    let Some(sample) = subsampled_start::draw(risk.summed()?, plan.share)? else {
        return Ok(None);
    };
    let shape = sample.shape();
    let plan = Plan::choose(shape).unwrap_or(plan);
    let optimum = subsampled_start::optimum(
        function,
        &*sample,
        START_ITERATIONS,
        |function, monitor, w| {
            if suits_subsampled_newton(shape, plan) {
                return run_subsampled_newton(function, monitor, &*sample, plan, w);
            }
            let descent = Descent::new(function, &*sample, plan, plan.extras(shape, 0)?, None);
            function.descend(w, |here| descent.run(monitor, here))
        },
    )?;
    if let Some(optimum) = optimum {
        monitor.ran(Method::SubsampledStart);
        *w = optimum;
    }
    // Some shards are a risk of their own, and no weighted sample of this one.
    Ok(Some(sample).filter(|_| !shape.is_streamed()))
}

/// The optimum of separate problems on the same rows, whose passes they share, if that is quicker than each alone.
///
/// Each is near enough for its own gradient to prove it, unless the method falters.
pub(crate) fn shared_start(
    function: &Composite<'_>,
    shard: &Shard<'_>,
    stopping: Stopping,
) -> Option<DVector<f64>> {
    let shape = shard.shape();
    let plan = Route::for_separate_problems(shape, &function.penalty)?;
    if !shard.high_leverage_rows().is_empty() {
        return None;
    }
    // Whatever fails here is left for each problem's own fit to explain.
    let extras = plan.extras(shape, shard.design.rounded_bytes()).ok()?;
    let copy = extras.copy.then(|| shard.rounded());
    let rows = copy.as_ref().unwrap_or(shard);
    let on_rows = function.on_sample(rows);
    let mut here = on_rows
        .finite_point(DVector::zeros(shape.layout.unknowns()))
        .ok()?;
    let descent = Descent::new(&on_rows, rows, plan, extras, None);
    descent.run(&mut Monitor::new(stopping), &mut here).ok()?;
    Some(here.w)
}
