//! Newton's method for a loss that ties rows together. On tall data a sample takes its first steps.

use nalgebra::DVector;

use super::newton::run_newton;
use super::subsampled_start;
use crate::outcomes::{Method, Result, Termination};
use crate::solver::monitor::Monitor;
use crate::solver::risk::{Risk, is_cold};
use crate::solver::step::{Composite, LOOSE, Point};

/// The most of Newton's steps on a sample that is not nearly separable.
const START_ITERATIONS: usize = 8;

pub(crate) fn run_joint_newton(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    risk: &dyn Risk,
    w: &mut DVector<f64>,
) -> Result<Termination> {
    if is_cold(w.as_slice())
        && let Some(mut here) = start_from_sample(function, risk)?
    {
        monitor.ran(Method::SubsampledStart);
        let end = run_newton(function, monitor, &mut here, LOOSE);
        *w = here.w;
        return end;
    }
    function.descend(w, |here| run_newton(function, monitor, here, LOOSE))
}

/// The optimum of a sample, unless it is worse on all rows than zero is, as where the sample lacks a row of high leverage.
fn start_from_sample(function: &Composite<'_>, risk: &dyn Risk) -> Result<Option<Point>> {
    let Some(sample) = subsampled_start::draw_tied_rows(risk)? else {
        return Ok(None);
    };
    let mut at_zero = f64::INFINITY;
    let optimum = subsampled_start::optimum(
        function,
        &*sample,
        START_ITERATIONS,
        |function, monitor, w| {
            function.descend(w, |here| {
                at_zero = here.value;
                run_newton(function, monitor, here, LOOSE).map(Some)
            })
        },
    )?;
    let Some(w) = optimum else {
        return Ok(None);
    };
    let start = function.point(w)?;
    Ok(Some(start).filter(|start| start.height() < at_zero))
}
