//! Newton's method for a loss that ties rows together. On tall data a sample takes its first steps.

use nalgebra::DVector;

use super::newton::run_newton;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::monitor::{Monitor, Stopping};
use crate::solver::risk::{Risk, is_cold};
use crate::solver::step::{Composite, LOOSE, Point};

/// From the optimum of so many rows, two steps reach the default tolerance.
const ROWS_TO_AN_UNKNOWN: f64 = 200.0;

/// The sample's own steps must cost less than the two or three that they save.
const LARGEST_SHARE: f64 = 0.2;

/// A sample that needs more iterations is nearly separable, and its optimum is no good start.
const ITERATIONS: usize = 8;

pub(crate) fn run_joint_newton(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    let Some(mut here) = start_from_sample(function, risk, w) else {
        return function.descend(w, |here| run_newton(function, monitor, here, LOOSE));
    };
    monitor.ran(Method::SubsampledStart);
    let end = run_newton(function, monitor, &mut here, LOOSE);
    *w = here.w;
    end
}

/// The optimum of a sample, if that repays its cost and is better than a cold start. A sample may be separable, or lack a wild
/// row, and the whole problem finds out what that means.
fn start_from_sample(function: &Composite<'_>, risk: &dyn Risk, w: &DVector<f64>) -> Option<Point> {
    let share = ROWS_TO_AN_UNKNOWN * w.len() as f64 / risk.shape().rows as f64;
    if share > LARGEST_SHARE || !is_cold(w.as_slice()) {
        return None;
    }
    let sample = risk
        .sample(share, None)
        .ok()
        .filter(|sample| sample.shape().rows > 0)?;
    let on_sample = function.on_sample(&*sample);
    let mut here = on_sample.finite_point(w.clone()).ok()?;
    // Solving the sample more closely than it resembles the whole would be wasted.
    let (cold, tolerance) = (here.value, Some(0.5 / ROWS_TO_AN_UNKNOWN));
    let stopping = Stopping {
        tolerance,
        max_iterations: Some(ITERATIONS),
        ..Stopping::default()
    };
    let end = run_newton(&on_sample, &mut Monitor::new(stopping), &mut here, LOOSE);
    end.ok().filter(|&end| end == Termination::Converged)?;
    function
        .finite_point(here.w)
        .ok()
        .filter(|start| start.value < cold)
}
