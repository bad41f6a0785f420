//! A ridge on few rows: solved in the rows' space, and proved on the data itself.

use nalgebra::DVector;

use super::lbfgs::run_preconditioned_lbfgs;
use super::route::Route;
use crate::base::Method;
use crate::monitor::{Monitor, Stopping};
use crate::risk::Shard;
use crate::step::{Composite, LAST_DIGITS, RowSpace, Smooth};

/// The proof by the gradient may be this many times looser than the stand-in's own. A few steps there make up for it.
const CLOSER: f64 = 1e4;

/// A stand-in that needs more iterations has a fault, such as separation, which the data itself has to explain.
const ITERATIONS: usize = 1000;

/// Moves `w` to the stand-in's optimum. The route that follows proves it, or goes on from there.
pub(crate) fn start_in_row_space(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    whole: &Shard<'_>,
    space: &RowSpace<'_>,
    w: &mut DVector<f64>,
) {
    // A start can bear a few wild rows.
    if !space.resolves(function.penalty.l2, 0.5) {
        return;
    }
    let tolerance = Some((monitor.goal(function).tolerance / CLOSER).max(LAST_DIGITS));
    let stopping = Stopping {
        tolerance,
        max_iterations: Some(ITERATIONS),
        job: monitor.stopping.job.clone(),
        ..Stopping::default()
    };
    let narrow = Composite::new(Smooth::Risk(&space.shard), space.penalty(&function.penalty));
    let Route::PreconditionedLbfgs(plan) = Route::on_all_columns(space.shard.shape(), &narrow.penalty) else {
        return;
    };
    let mut v = DVector::from(space.narrow(whole, w.as_slice()));
    if run_preconditioned_lbfgs(&narrow, &mut Monitor::new(stopping), &space.shard, plan, &mut v).is_err() {
        return;
    }
    monitor.ran(Method::RowSpace);
    *w = space.widen(whole, v.as_slice()).into();
}
