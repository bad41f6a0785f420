//! A ridge on few rows: solved in the rows' space, and proved on the data itself.

use std::cell::Cell;

use nalgebra::DVector;

use super::lbfgs::run_preconditioned_lbfgs;
use super::route::Route;
use crate::outcomes::{Method, Result};
use crate::solver::monitor::Monitor;
use crate::solver::risk::Shard;
use crate::solver::step::{Composite, LAST_DIGITS, RowSpace, Smooth};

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
) -> Result<()> {
    // A start can bear a few rows of high leverage.
    if !space.resolves(function.penalty.l2, 0.5) {
        return Ok(());
    }
    let narrow = Composite::new(Smooth::Risk(&space.shard), space.penalty(&function.penalty));
    let Route::PreconditionedLbfgs(plan) =
        Route::on_all_columns(space.shard.shape(), &narrow.penalty)
    else {
        return Ok(());
    };
    let mut v = DVector::from(space.narrow(whole, w.as_slice()));
    let tolerance = (monitor.goal(function).tolerance / CLOSER).max(LAST_DIGITS);
    let failure = Cell::new(None);
    let mut nested = monitor.nested(function, tolerance, ITERATIONS);
    if let Some(record) = &monitor.recorder {
        let record = |v: &[f64]| {
            let recorded = record(&space.widen(whole, v));
            if let Err(error) = &recorded {
                failure.set(Some(error.clone()));
            }
            recorded
        };
        nested.recorder = Some(Box::new(record));
    }
    // An error that is not the recorder's own is left for the data itself to explain.
    let end = run_preconditioned_lbfgs(&narrow, &mut nested, &space.shard, plan, &mut v);
    let history = nested.history().to_vec();
    drop(nested);
    if end.is_ok() {
        monitor.ran(Method::RowSpace);
        monitor.absorb(function, &history);
        *w = space.widen(whole, v.as_slice()).into();
    }
    failure.take().map_or(Ok(()), Err)
}
