//! Line searches that end on Wolfe's conditions (Nocedal and Wright 2006, chapter 3).

use nalgebra::DVector;

use super::composite::{Composite, Point, axpy, dot, scaled};
use crate::kernel::long;
use crate::outcomes::Result;
use crate::solver::risk::Ray;

/// The share of the predicted decrease that a step has to deliver: Armijo's condition.
pub(super) const SUFFICIENT: f64 = 1e-4;

/// The usual bound on the slope that is left after a step, as a share of the first. Nearly any full step meets it.
pub(crate) const LOOSE: f64 = 0.9;

/// A bound that lengthens the first steps, which Newton's method keeps too short.
pub(crate) const STRICT: f64 = 0.3;

/// The bound for an exact step. A closer search saves no more steps.
const EXACT: f64 = 0.03;

/// A point that is lower than `here`, and where the slope has eased to `flatness` times what it was. The full step is tried
/// first.
pub(crate) fn wolfe(
    function: &Composite<'_>,
    here: &Point,
    direction: &DVector<f64>,
    flatness: f64,
) -> Result<Option<Point>> {
    let start = Trial::of(here, 0.0, direction);
    search(start, CurvatureCondition::Weak(flatness), |length| {
        let mut w = scaled(1.0, &here.w);
        axpy(length, direction, &mut w);
        let point = function.point(w)?;
        Ok((Trial::of(&point, length, direction), point))
    })
}

/// The lowest point along a direction, for the price of one pass. The `ray` must start at `here`, and moves with it.
///
/// With such steps, L-BFGS needs as few as conjugate gradients would on a quadratic (Nazareth 1979).
pub(crate) fn exact_step(
    function: &Composite<'_>,
    ray: &mut Ray<'_>,
    here: &Point,
    direction: DVector<f64>,
) -> Result<Option<Point>> {
    let penalty = &function.penalty;
    let w = here.w.as_slice();
    let d = direction.as_slice();
    // Along the line, the ridge is a parabola.
    let ww = penalty.ridge_product(w, w);
    let wd = penalty.ridge_product(w, d);
    let dd = penalty.ridge_product(d, d);
    let ridge = |length: f64| 0.5 * ww + length * (wd + 0.5 * length * dd);

    ray.aim(d);
    let start = Trial::of(here, 0.0, &direction);
    let found = search(start, CurvatureCondition::Strong(EXACT), |length| {
        let (value, slope) = ray.at(length);
        let trial = Trial {
            length,
            value: value + ridge(length),
            slope: slope + wd + length * dd,
        };
        Ok((trial, length))
    })?;
    let Some(length) = found else { return Ok(None) };

    let (value, mut gradient) = ray.advance(length);
    // The new point takes the direction's storage.
    let mut next = direction;
    long::mix(1.0, w, length, next.as_mut_slice());
    penalty.add_ridge(1.0, next.as_slice(), &mut gradient);
    let point = Point {
        w: next,
        value: value + ridge(length),
        gradient: gradient.into(),
    };
    Ok(Some(point).filter(Point::is_finite))
}

/// The objective and its slope at some length along the direction.
#[derive(Clone, Copy)]
struct Trial {
    length: f64,
    value: f64,
    slope: f64,
}

impl Trial {
    fn of(point: &Point, length: f64, direction: &DVector<f64>) -> Self {
        Self {
            length,
            value: point.value,
            slope: dot(&point.gradient, direction),
        }
    }

    /// Armijo's condition. Once a decrease is lost in the rounding of the value, the slope is the better witness (Hager and
    /// Zhang 2005).
    fn is_below(self, start: Self) -> bool {
        /// The relative change in a value that may be mere rounding, in the worst case of `f32` products.
        const VALUE_NOISE: f64 = 1e-6;
        /// On a parabola, a slope that has turned by no more than this share of the first means a fall.
        const TURNED: f64 = 0.8;
        let noise = VALUE_NOISE * start.value.abs();
        let predicted = -self.length * start.slope;
        let by_value =
            self.value <= start.value - SUFFICIENT * predicted && self.value < start.value;
        let by_slope = predicted <= noise
            && self.value <= start.value + noise
            && self.slope <= -TURNED * start.slope;
        by_value || by_slope
    }
}

/// The share of the first slope that may be left.
#[derive(Clone, Copy)]
enum CurvatureCondition {
    /// A slope that has turned upwards may be of any size.
    Weak(f64),
    Strong(f64),
}

impl CurvatureCondition {
    fn holds(self, start: Trial, trial: Trial) -> bool {
        match self {
            Self::Weak(share) => trial.slope >= share * start.slope,
            Self::Strong(share) => trial.slope.abs() <= -share * start.slope,
        }
    }
}

/// Narrows a bracket until a trial meets both conditions. `attempt` also returns what the caller wants of that trial.
fn search<P>(
    start: Trial,
    condition: CurvatureCondition,
    mut attempt: impl FnMut(f64) -> Result<(Trial, P)>,
) -> Result<Option<P>> {
    /// Enough to shorten a step by all the digits of `f64`.
    const TRIALS: usize = 60;
    /// After so many lower points, the next is taken whatever its slope: within a bracket, and while the step still grows.
    const REFINEMENTS: usize = 8;
    const EXTENSIONS: usize = 20;
    if !(start.slope < 0.0 && start.slope.is_finite()) {
        return Ok(None);
    }
    // The bracket: the longest trial that still goes down, and the shortest that does not.
    let mut short = start;
    let mut long = None;
    let mut last_lower = None;
    let mut lower_points = 0;
    let mut length = 1.0;
    for _ in 0..TRIALS {
        let (trial, point) = attempt(length)?;
        let is_lower = trial.is_below(start);
        if is_lower && trial.slope.is_finite() {
            let patience = if long.is_some() {
                REFINEMENTS
            } else {
                EXTENSIONS
            };
            if condition.holds(start, trial) || lower_points >= patience {
                return Ok(Some(point));
            }
            last_lower = Some(point);
            lower_points += 1;
            if trial.slope < 0.0 {
                short = trial;
            } else {
                long = Some(trial);
            }
        } else {
            long = Some(trial);
        }
        // Where the slope is linear, its zero is found at once. A rough search prefers steps that are sure to make progress.
        let trusts_secant =
            matches!(condition, CurvatureCondition::Strong(_)) && is_lower && lower_points == 1;
        length = match long {
            Some(long)
                if trusts_secant
                    && long.length == 1.0
                    && long.slope > 0.0
                    && long.slope.is_finite() =>
            {
                secant(short, long)
            }
            Some(long) => interpolate(short, long),
            None => extrapolate(start, trial, trusts_secant),
        };
    }
    Ok(last_lower)
}

/// Where the line through two trials' slopes is zero.
fn secant(a: Trial, b: Trial) -> f64 {
    a.length + (b.length - a.length) * a.slope / (a.slope - b.slope)
}

/// The next length after a trial that was too short.
fn extrapolate(start: Trial, trial: Trial, trusts_secant: bool) -> f64 {
    /// A slope that has hardly changed says little of where its zero is.
    const MOST_GROWTH: f64 = 16.0;
    let least_growth = if trusts_secant { 1.0 } else { 2.0 };
    let growth = (secant(start, trial) / trial.length).abs();
    trial.length * growth.clamp(least_growth, MOST_GROWTH)
}

/// The next length within a bracket, kept away from its ends.
fn interpolate(short: Trial, long: Trial) -> f64 {
    /// The shares of the bracket between which a parabola's minimum is believed.
    const NEAREST: f64 = 0.1;
    const FARTHEST: f64 = 0.7;
    /// The nearest while no step has succeeded, since the first may be too long by many digits.
    const NEAREST_TO_THE_START: f64 = 1e-6;
    /// The share that is kept of a step whose value has overflowed.
    const AFTER_OVERFLOW: f64 = 0.01;
    let width = long.length - short.length;
    let rise = long.value - short.value - short.slope * width;
    let parabola = -0.5 * short.slope * width / rise;
    // A step that is far too long makes the loss look like two lines, and then the minimum is near where they cross.
    let crossing = 1.0 - rise / ((long.slope - short.slope) * width);
    let share = if rise > 0.0 && crossing.is_finite() {
        let nearest = if short.length > 0.0 {
            NEAREST
        } else {
            NEAREST_TO_THE_START
        };
        parabola.clamp(NEAREST, FARTHEST).min(crossing.max(nearest))
    } else if long.value.is_finite() {
        0.5
    } else {
        AFTER_OVERFLOW
    };
    short.length + share * width
}
