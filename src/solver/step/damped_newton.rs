//! The loop of every Newton-like method: smooth or proximal, exact or truncated (Nocedal and Wright 2006, chapter 3).

use std::ops::ControlFlow;

use crate::outcomes::Result;

/// Alternates two things. `step` minimises the quadratic model at a point, or ends the loop on what that shows.
/// `search` finds a lower point along the step. `None` means that it found none.
pub(crate) fn damped_newton<Point, Step, End>(
    here: &mut Point,
    mut step: impl FnMut(&mut Point) -> Result<ControlFlow<End, Step>>,
    search: impl Fn(&Point, Step) -> Result<Option<Point>>,
) -> Result<Option<End>> {
    loop {
        let step = match step(here)? {
            ControlFlow::Continue(step) => step,
            ControlFlow::Break(end) => return Ok(Some(end)),
        };
        let Some(lower) = search(here, step)? else {
            return Ok(None);
        };
        *here = lower;
    }
}
