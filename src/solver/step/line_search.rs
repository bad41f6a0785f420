//! How far to go along a direction (Nocedal and Wright 2006, chapter 3).

use nalgebra::DVector;

use super::composite::{Composite, Point, axpy, dot, scaled};
use crate::kernel::long;
use crate::outcomes::Result;
use crate::solver::risk::Ray;

/// The share of the predicted decrease that a step has to deliver: Armijo's condition.
const SUFFICIENT: f64 = 1e-4;

/// The usual bound on the slope that is left after a step, as a share of the first. Nearly any full step meets it.
pub(crate) const LOOSE: f64 = 0.9;

/// A bound that lengthens the first steps, which Newton's method keeps too short.
pub(crate) const STRICT: f64 = 0.3;

/// The relative change in a value that may be mere rounding, in the worst case of `f32` products.
const VALUE_NOISE: f64 = 1e-6;

#[derive(Clone, Copy)]
struct Trial {
    length: f64,
    value: f64,
    slope: f64,
}

/// A point that is lower than `here`, and where the slope has eased to `flatness` times what it was (Wolfe's
/// conditions). The full step is tried first.
pub(crate) fn wolfe(
    function: &Composite<'_>,
    here: &Point,
    direction: &DVector<f64>,
    flatness: f64,
) -> Result<Option<Point>> {
    search(here, direction, [flatness, f64::INFINITY], |length| {
        let mut w = scaled(1.0, &here.w);
        axpy(length, direction, &mut w);
        let point = function.point(w)?;
        Ok((
            Trial {
                length,
                value: point.value,
                slope: dot(&point.gradient, direction),
            },
            point,
        ))
    })
}

/// The lowest point along a direction, for the price of one pass. The `ray` must start at `here`, and moves with it.
///
/// With such steps, L-BFGS needs as few as conjugate gradients would on a quadratic (Nazareth 1979).
pub(crate) fn exact_step(
    function: &Composite<'_>,
    ray: &mut Ray<'_>,
    here: &Point,
    mut direction: DVector<f64>,
) -> Result<Option<Point>> {
    /// The share of the slope that may be left. A closer search saves no more steps.
    const EXACT: f64 = 0.03;
    let (penalty, w, d) = (&function.penalty, here.w.as_slice(), direction.as_slice());
    let [ww, wd, dd] = [(w, w), (w, d), (d, d)].map(|(a, b)| penalty.ridge_product(a, b));
    let ridge = |t: f64| 0.5 * ww + t * (wd + 0.5 * t * dd);
    ray.aim(d);
    let found = search(here, &direction, [EXACT; 2], |length| {
        let [value, slope] = ray.at(length);
        Ok((
            Trial {
                length,
                value: value + ridge(length),
                slope: slope + wd + length * dd,
            },
            length,
        ))
    })?;
    let Some(length) = found else { return Ok(None) };
    let (value, mut gradient) = ray.advance(length);
    long::mix(1.0, w, length, direction.as_mut_slice());
    penalty.add_ridge(1.0, direction.as_slice(), &mut gradient);
    Ok(Some(Point {
        w: direction,
        value: value + ridge(length),
        gradient: gradient.into(),
    })
    .filter(Point::is_finite))
}

/// Narrows a bracket until a trial is lower than `here`, and its slope falls and rises by no more than given shares of
/// the first. `attempt` also returns what the caller wants of that trial.
fn search<P>(
    here: &Point,
    direction: &DVector<f64>,
    [falling, rising]: [f64; 2],
    mut attempt: impl FnMut(f64) -> Result<(Trial, P)>,
) -> Result<Option<P>> {
    let start = Trial {
        length: 0.0,
        value: here.value,
        slope: dot(&here.gradient, direction),
    };
    if !(start.slope < 0.0 && start.slope.is_finite()) {
        return Ok(None);
    }
    let noise = VALUE_NOISE * here.value.abs();
    // The bracket: the longest trial that still goes down, and the shortest that does not.
    let (mut short, mut long) = (start, None);
    let (mut best, mut length, mut refinements) = (None, 1.0, 0);
    for _ in 0..60 {
        let (trial, point) = attempt(length)?;
        let predicted = -length * start.slope;
        // Once a decrease is lost in the rounding of the value, the slope is the better witness (Hager and Zhang 2005).
        let lower = trial.value <= start.value - SUFFICIENT * predicted
            && trial.value < start.value
            || predicted <= noise
                && trial.value <= start.value + noise
                && trial.slope <= -0.8 * start.slope;
        let flat = (falling * start.slope..=-rising * start.slope).contains(&trial.slope);
        if !(lower && trial.slope.is_finite()) {
            long = Some(trial);
        } else if flat || refinements >= if long.is_some() { 8 } else { 20 } {
            return Ok(Some(point));
        } else {
            (best, refinements) = (Some(point), refinements + 1);
            if trial.slope < 0.0 {
                short = trial
            } else {
                long = Some(trial)
            }
        }
        // Where the slope is linear, its zero is found at once. A rough search prefers steps that are sure to make progress.
        let secant =
            |a: Trial, b: Trial| a.length + (b.length - a.length) * a.slope / (a.slope - b.slope);
        let first_correction = rising.is_finite() && refinements == 1 && lower;
        length = match long {
            Some(long)
                if first_correction
                    && long.length == 1.0
                    && long.slope > 0.0
                    && long.slope.is_finite() =>
            {
                secant(short, long)
            }
            Some(long) => between(short, long),
            None => {
                length
                    * (secant(start, trial) / length)
                        .abs()
                        .clamp(if first_correction { 1.0 } else { 2.0 }, 16.0)
            }
        };
    }
    Ok(best)
}

/// The relative change in a value in `f64` that may be mere rounding.
pub(crate) const LAST_DIGITS: f64 = 1e-14;

/// As much of a step as raises the value by no more than its last digits.
///
/// A row with a huge value has to be taken on to its optimum before a step is steady, long after the value and even the
/// slope have stopped showing any gain.
pub(crate) fn level_step(
    function: &Composite<'_>,
    here: &Point,
    direction: &DVector<f64>,
) -> Result<Option<Point>> {
    backtrack(
        here.value,
        0.0,
        LAST_DIGITS * here.value.abs(),
        HALVE,
        |length| {
            let point = function.point(&here.w + length * direction)?;
            Ok((point.height(), point))
        },
    )
}

/// The next length within a bracket, kept away from its ends.
fn between(short: Trial, long: Trial) -> f64 {
    let width = long.length - short.length;
    let rise = long.value - short.value - short.slope * width;
    let parabola = -0.5 * short.slope * width / rise;
    // A step that is far too long makes the loss look like two lines, and then the minimum is near where they cross.
    let crossing = 1.0 - rise / ((long.slope - short.slope) * width);
    let share = match rise > 0.0 && crossing.is_finite() {
        true => parabola
            .clamp(0.1, 0.7)
            .min(crossing.max(if short.length > 0.0 { 0.1 } else { 1e-6 })),
        false if long.value.is_finite() => 0.5,
        false => 0.01,
    };
    short.length + share * width
}

/// How a step is shortened.
#[derive(Clone, Copy)]
pub(crate) struct Cuts {
    /// What is kept of a step that was too long, and of one that multiplied the objective.
    pub kept: [f64; 2],
    pub trials: usize,
}

/// Enough trials for a step that is too long by all the digits of `f64`, and more.
pub(crate) const HALVE: Cuts = Cuts {
    kept: [0.5, 0.1],
    trials: 80,
};

/// Shortens a step until it delivers part of the `predicted` decrease. It needs no slopes.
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
    let mut length = 1.0;
    for _ in 0..cuts.trials {
        let (reached, point) = attempt(length)?;
        if reached <= value - SUFFICIENT * length * predicted.max(0.0) + noise {
            return Ok(Some(point));
        }
        length *= if reached - value < 4.0 * value.abs() {
            cuts.kept[0]
        } else {
            cuts.kept[1]
        };
    }
    Ok(None)
}
