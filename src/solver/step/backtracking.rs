//! Armijo's backtracking line search, which needs no slopes (Nocedal and Wright 2006, algorithm 3.1).

use nalgebra::DVector;

use super::composite::{Composite, Point};
use super::line_search::SUFFICIENT;
use crate::outcomes::Result;

/// The relative change in a value in `f64` that may be mere rounding.
pub(crate) const LAST_DIGITS: f64 = 1e-14;

/// How a step is shortened.
#[derive(Clone, Copy)]
pub(crate) struct Cuts {
    /// The share that is kept of a step that was too long.
    pub kept: f64,
    /// The same for one that multiplied the objective.
    pub kept_if_far: f64,
    pub trials: usize,
}

/// Enough trials for a step that is too long by all the digits of `f64`, and more.
pub(crate) const HALVE: Cuts = Cuts {
    kept: 0.5,
    kept_if_far: 0.1,
    trials: 80,
};

/// Shortens a step until it delivers part of the `predicted` decrease.
///
/// `attempt` returns the value at a length, and whatever else the caller wants of that point. A rise within `noise`
/// counts as none.
pub(crate) fn backtrack<P>(
    value: f64,
    predicted: f64,
    noise: f64,
    cuts: Cuts,
    mut attempt: impl FnMut(f64) -> Result<(f64, P)>,
) -> Result<Option<P>> {
    /// A step that raises the value by this many times itself is too long by more than one halving mends.
    const FAR: f64 = 4.0;
    let mut length = 1.0;
    for _ in 0..cuts.trials {
        let (reached, point) = attempt(length)?;
        if reached <= value - SUFFICIENT * length * predicted.max(0.0) + noise {
            return Ok(Some(point));
        }
        length *= if reached - value < FAR * value.abs() {
            cuts.kept
        } else {
            cuts.kept_if_far
        };
    }
    Ok(None)
}

/// As much of a step as raises the value by no more than its last digits.
///
/// A row with a huge value has to be taken on to its optimum before a step is dual feasible, long after the value and even
/// the slope have stopped showing any gain.
pub(crate) fn level_step(
    function: &Composite<'_>,
    here: &Point,
    direction: &DVector<f64>,
) -> Result<Option<Point>> {
    let noise = LAST_DIGITS * here.value.abs();
    backtrack(here.value, 0.0, noise, HALVE, |length| {
        let point = function.point(&here.w + length * direction)?;
        Ok((point.height(), point))
    })
}
