//! Epochs of SDCA, until its point is proved or Newton-CG would be quicker.

use nalgebra::DVector;

use crate::base::{Method, Result, Termination};
use crate::certify::prove_by_gradient;
use crate::monitor::Monitor;
use crate::risk::Risk;
use crate::step::{Composite, Sdca};

/// SDCA is too slow once this many epochs leave more than `SLOW` of its gap. The first such stretch is not judged.
const STRETCH: usize = 4;
const SLOW: f64 = 0.3;

/// A gap that has grown this many times over shows that the intercept's steps are unstable.
const UNSTABLE: f64 = 10.0;

/// After a failed proof, the next waits for a gap that is this many times smaller.
const BACKOFF: f64 = 4.0;

/// Improves a cold start, if the data suits the method. Returns an ending if there is no more to do.
pub(crate) fn run_sdca(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    w: &mut DVector<f64>,
) -> Result<Option<Termination>> {
    let shard = function.risk().and_then(Risk::in_memory);
    let Some(mut sdca) = shard.and_then(|shard| Sdca::new(shard, function.penalty.l2)) else { return Ok(None) };
    monitor.ran(Method::Sdca);
    // An iteration takes a pass to record, so that is done only for someone who counts or watches them.
    let watched = monitor.stopping.observer.is_some() || monitor.stopping.max_iterations.is_some();
    let (mut point, mut gaps, mut margin) = (w.clone(), Vec::new(), 1.0);
    loop {
        let (loss, gap) = sdca.epoch(point.as_mut_slice());
        let slow = gaps.len() >= 2 * STRETCH && gap > SLOW * gaps[gaps.len() - STRETCH];
        gaps.push(gap);
        if !gap.is_finite() || gap > UNSTABLE * gaps[0] {
            return Ok(None);
        }
        // The epoch's gap was summed while the point moved, so it only says when a proof is worth trying.
        let goal = monitor.goal(function);
        let near = gap * margin <= goal.target(loss + function.penalty.value(point.as_slice()));
        if near || slow || watched {
            let here = function.finite_point(point.clone())?;
            let proof = if near { prove_by_gradient(function, &here, goal)? } else { None };
            let end =
                monitor.conclude(function, &here.w, here.value, proof.map(|step| step.findings).unwrap_or_default())?;
            *w = here.w;
            if end.is_some() || slow {
                return Ok(end);
            }
            margin *= if near { BACKOFF } else { 1.0 };
        }
    }
}
