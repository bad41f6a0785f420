//! Damped Newton on a smooth function, with exact or truncated steps.

use std::ops::ControlFlow;

use nalgebra::DVector;

use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{ExactNewton, Fading, Step, truncated_newton};
use crate::solver::monitor::Monitor;
use crate::solver::step::{Composite, LAST_DIGITS, LOOSE, Point, damped_newton, level_step, wolfe};

/// Newton-CG gives way to exact steps once it has cost as much as this many of them.
const EXACT_STEPS: f64 = 4.0;

/// Or once it has not lowered the objective for this many iterations.
const STUCK: usize = 3;

/// Takes the steps that `step` gives, with a line search of some `flatness`, until the monitor ends the fit.
fn iterate(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    here: &mut Point,
    flatness: f64,
    mut step: impl FnMut(&mut Monitor<'_>, &mut Point) -> Result<Step>,
) -> Result<Termination> {
    let judged = |here: &mut Point| {
        let Step {
            direction,
            findings,
            shift,
        } = step(monitor, here)?;
        let fading = findings.fading != Fading::No;
        let end = monitor.conclude(function, &here.w, here.value, findings)?;
        Ok(end.map_or(
            ControlFlow::Continue((direction, shift, fading)),
            ControlFlow::Break,
        ))
    };
    let search = |here: &Point, (direction, shift, fading): (_, Option<DVector<f64>>, _)| {
        let shifted = shift
            .map(|shift| function.point(&here.w + shift))
            .transpose()?
            .filter(Point::is_finite);
        let from = shifted.as_ref().unwrap_or(here);
        let lower = if fading && from.decrement(&direction) <= LAST_DIGITS * from.value.abs() {
            level_step(function, from, &direction)?
        } else {
            wolfe(function, from, &direction, flatness)?
        };
        Ok(lower.or(shifted))
    };
    Ok(damped_newton(here, judged, search)?.unwrap_or(Termination::Stalled))
}

pub(crate) fn run_newton(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    here: &mut Point,
    flatness: f64,
) -> Result<Termination> {
    monitor.ran(Method::Newton);
    let mut exact = ExactNewton::default();
    iterate(function, monitor, here, flatness, |monitor, here| {
        exact.step(function, here, monitor.goal(function))
    })
}

/// Newton-CG. An exact step stands in where that finds no proof, and, if it `may_switch`, where it is slow.
pub(crate) fn run_newton_cg(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    here: &mut Point,
    may_switch: bool,
) -> Result<Termination> {
    let (mut exact, fits) = (ExactNewton::default(), function.permits_hessian());
    let roomy = function
        .shape()
        .filter(|shape| shape.budget.holds_matrix(here.w.len()));
    let exact_passes = roomy.map_or(f64::INFINITY, |shape| {
        shape.newton_cost() / shape.pass_cost()
    });
    let budget = function.passes() + EXACT_STEPS * exact_passes;
    iterate(function, monitor, here, LOOSE, |monitor, here| {
        if !(may_switch && fits && (function.passes() > budget || monitor.is_stuck(STUCK))) {
            monitor.ran(Method::NewtonCg);
            let step = truncated_newton(function, here, monitor.goal(function))?;
            if !(fits && step.findings.is_partial()) {
                return Ok(step);
            }
        }
        monitor.ran(Method::Newton);
        exact.step(function, here, monitor.goal(function))
    })
}
