//! Damped Newton on a smooth function, with exact or truncated steps (Nocedal and Wright 2006, chapters 3 and 7).

use std::ops::ControlFlow;

use nalgebra::DVector;

use crate::outcomes::{Method, Result, Termination};
use crate::solver::certify::{ExactNewton, Step, VanishingCurvature, truncated_newton};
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
        let curvature_vanishes = findings.vanishing != VanishingCurvature::No;
        Ok(
            match monitor.conclude(function, &here.w, here.value, findings)? {
                Some(end) => ControlFlow::Break(end),
                None => ControlFlow::Continue(Move {
                    direction,
                    shift,
                    curvature_vanishes,
                }),
            },
        )
    };
    let end = damped_newton(here, judged, |here, next| {
        next.search(function, here, flatness)
    })?;
    Ok(end.unwrap_or(Termination::Stalled))
}

/// What is left of a [`Step`] once the monitor has its findings.
struct Move {
    direction: DVector<f64>,
    shift: Option<DVector<f64>>,
    /// Whether rows are losing their curvature.
    curvature_vanishes: bool,
}

impl Move {
    /// A lower point, if the shift or the line search gives one.
    fn search(
        self,
        function: &Composite<'_>,
        here: &Point,
        flatness: f64,
    ) -> Result<Option<Point>> {
        let shifted = match self.shift {
            Some(shift) => Some(function.point(&here.w + shift)?).filter(Point::is_finite),
            None => None,
        };
        let from = shifted.as_ref().unwrap_or(here);
        let lower = if self.curvature_vanishes
            && from.decrement(&self.direction) <= LAST_DIGITS * from.value.abs()
        {
            level_step(function, from, &self.direction)?
        } else {
            wolfe(function, from, &self.direction, flatness)?
        };
        Ok(lower.or(shifted))
    }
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
    let permits_hessian = function.permits_hessian();
    let passes_of_an_exact_step = match function.shape() {
        Some(shape) if shape.budget.holds_matrix(here.w.len()) => {
            shape.newton_cost() / shape.pass_cost()
        }
        _ => f64::INFINITY,
    };
    let most_passes = function.passes() + EXACT_STEPS * passes_of_an_exact_step;
    let mut exact = ExactNewton::default();
    iterate(function, monitor, here, LOOSE, |monitor, here| {
        let is_slow = function.passes() > most_passes || monitor.is_stuck(STUCK);
        let has_switched = may_switch && permits_hessian && is_slow;
        if !has_switched {
            monitor.ran(Method::NewtonCg);
            let step = truncated_newton(function, here, monitor.goal(function))?;
            if !permits_hessian || !step.findings.is_partial() {
                return Ok(step);
            }
        }
        monitor.ran(Method::Newton);
        exact.step(function, here, monitor.goal(function))
    })
}
