//! Proximal Newton steps (Lee, Sun and Saunders 2014), in which the wild rows take the place of the penalty.

use super::plan::Plan;
use crate::base::{Method, Result, Termination};
use crate::certify::Findings;
use crate::kernel::Precision;
use crate::monitor::Monitor;
use crate::risk::{Risk, Shard};
use crate::step::{Composite, HALVE, Point, WildModel, backtrack};

/// No secant pairs correct this Hessian, so it gets so many rows to an unknown, up to a few times what L-BFGS gives it.
const ROWS_TO_AN_UNKNOWN: f64 = 100.0;
const MORE_ROWS: f64 = 3.0;

/// After a step that gains less than this share of the objective, the Hessian is kept.
const SETTLED: f64 = 1e-3;

/// By then the wild rows have found their places, and L-BFGS is quicker.
const STEPS: usize = 15;

/// Moves near the optimum. The `plan` is for a Hessian. Returns an ending if the monitor gives one.
pub(super) fn settle_wild_rows(
    function: &Composite<'_>,
    monitor: &mut Monitor<'_>,
    shard: &Shard<'_>,
    mut plan: Plan,
    here: &mut Point,
) -> Result<Option<Termination>> {
    monitor.ran(Method::WildRows);
    function.use_full_precision(here)?;
    let wanted = ROWS_TO_AN_UNKNOWN * here.w.len() as f64 / shard.rows() as f64;
    plan.resize(wanted.clamp(plan.share, MORE_ROWS * plan.share));
    let (rows, wild) = (shard.wild_rows(), shard.part(shard.wild_rows()));
    let mut left_out = rows.iter().peekable();
    let tame = shard.part(&Vec::from_iter((0..shard.rows()).filter(|row| left_out.next_if_eq(&row).is_none())));
    let sample: &dyn Risk = &if plan.share < 1.0 { tame.draw(plan.share, None) } else { tame };
    let hessian = |here: &Point| sample.hessian(here.w.as_slice(), Precision::Full);
    let mut model = WildModel { wild: function.on_sample(&wild), shard: &wild, hessian: hessian(here)? };
    for step in 0..STEPS {
        let Some((direction, gain)) = model.step(here, step == 0)?.filter(|(_, gain)| *gain > 0.0) else { break };
        let next = backtrack(here.value, gain, 0.0, HALVE, |length| {
            function.point(&here.w + length * &direction).map(|point| (point.height(), point))
        });
        let Some(next) = next? else { break };
        if let Some(end) = monitor.conclude(function, &here.w, here.value, Findings::default())? {
            return Ok(Some(end));
        }
        *here = next;
        if gain <= monitor.goal(function).target(here.value) {
            break;
        } else if gain > SETTLED * here.value.abs() {
            model.hessian = hessian(here)?;
        }
    }
    Ok(None)
}
