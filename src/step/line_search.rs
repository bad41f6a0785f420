//! How far to go along a direction.

use nalgebra::DVector;

use crate::base::Result;
use crate::kernel::vector;
use crate::problem::{Point, Problem};

/// The share of the predicted decrease that a step has to deliver.
const SUFFICIENT: f64 = 1e-4;

pub(crate) fn dot(a: &DVector<f64>, b: &DVector<f64>) -> f64 {
    vector::dot(a.as_slice(), b.as_slice())
}

#[derive(Clone, Copy)]
struct Trial {
    length: f64,
    value: f64,
    slope: f64,
}

/// A point that is lower than `here`, and where the slope has eased to `flatness` times what it was (Wolfe's
/// conditions). The full step is tried first.
pub(crate) fn wolfe(
    problem: &mut Problem<'_>,
    here: &Point,
    direction: &DVector<f64>,
    flatness: f64,
) -> Result<Option<Point>> {
    let start = Trial { length: 0.0, value: here.value, slope: dot(&here.gradient, direction) };
    if !(start.slope < 0.0 && start.slope.is_finite()) {
        return Ok(None);
    }
    let noise = 1e-6 * here.value.abs();
    let (mut short, mut long, mut best, mut length, mut refinements) = (start, None, None, 1.0, 0);
    for _ in 0..60 {
        let mut w = here.w.clone();
        vector::axpy(length, direction.as_slice(), w.as_mut_slice());
        let point = problem.point(w)?;
        let trial = Trial { length, value: point.value, slope: dot(&point.gradient, direction) };
        let predicted = -length * start.slope;
        // Once a decrease is lost in the rounding of the value, the slope is the better witness (Hager and Zhang 2005).
        let lower = trial.value <= start.value - SUFFICIENT * predicted && trial.value < start.value
            || predicted <= noise && trial.value <= start.value + noise && trial.slope <= -0.8 * start.slope;
        if !(lower && trial.slope.is_finite()) {
            long = Some(trial);
        } else if trial.slope >= flatness * start.slope || refinements >= if long.is_some() { 8 } else { 20 } {
            return Ok(Some(point));
        } else {
            (short, best, refinements) = (trial, Some(point), refinements + 1);
        }
        length = match long {
            Some(long) => between(short, long),
            None => length * (start.slope / (start.slope - trial.slope)).abs().clamp(2.0, 16.0),
        };
    }
    Ok(best)
}

fn between(short: Trial, long: Trial) -> f64 {
    let width = long.length - short.length;
    let rise = long.value - short.value - short.slope * width;
    let parabola = -0.5 * short.slope * width / rise;
    // A step that is far too long makes the loss look like two lines, and then the minimum is near where they cross.
    let crossing = 1.0 - rise / ((long.slope - short.slope) * width);
    let share = match rise > 0.0 && crossing.is_finite() {
        true => parabola.clamp(0.1, 0.7).min(crossing.max(if short.length > 0.0 { 0.1 } else { 1e-6 })),
        false if long.value.is_finite() => 0.5,
        false => 0.01,
    };
    short.length + share * width
}

/// Shortens a step until it delivers part of the `predicted` decrease, for objectives with kinks.
///
/// `attempt` returns the value at a length, and whatever else the caller wants of that point.
pub(crate) fn backtrack<P>(
    value: f64,
    predicted: f64,
    mut attempt: impl FnMut(f64) -> Result<(f64, P)>,
) -> Result<Option<P>> {
    let mut length = 1.0;
    for _ in 0..80 {
        let (reached, point) = attempt(length)?;
        if reached <= value - SUFFICIENT * length * predicted.max(0.0) + 1e-12 * value.abs() {
            return Ok(Some(point));
        }
        length *= if reached - value < 4.0 * value.abs() { 0.5 } else { 0.1 };
    }
    Ok(None)
}
