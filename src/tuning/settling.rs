//! Lengthening an automatic grid until its held-out curve has turned or is flat.

use super::points::{GridExtension, Points};
use super::{PathEnd, Tuned};
use crate::outcomes::{Error, Result, fail};

/// A curve is flat once a tenfold weaker penalty gains less than this share of its highest value.
pub(super) const FLAT: f64 = 1e-4;

/// After this many extensions the penalty is below rounding, so a curve that still falls has another cause.
const MOST_EXTENSIONS: usize = 12;

/// What `tune` makes of the points, with as many more as the choice needs.
pub(super) fn until_settled<M>(
    mut points: Points,
    tune: impl Fn(&Points) -> Result<Tuned<M>>,
) -> Result<Tuned<M>> {
    let mut extensions = 0;
    loop {
        let mut tuned = tune(&points)?;
        let (Some(extension), PathEnd::Complete) = (points.extension, tuned.path.end) else {
            return Ok(tuned);
        };
        let curve = Vec::from_iter(tuned.curve.iter().map(|point| point.mean()));
        if curve[curve.len() - 1] > curve[tuned.best_index()] {
            return Ok(tuned);
        }
        if is_flat(&curve, &points, extension) {
            tuned.path.end = PathEnd::Flat;
            return Ok(tuned);
        }
        if extensions == MOST_EXTENSIONS {
            return Err(still_falling(
                extension.strength(points.penalties[curve.len() - 1]),
            ));
        }
        points.extend(extension);
        extensions += 1;
    }
}

pub(super) fn still_falling(strength: f64) -> Error {
    fail!(
        NotConverged,
        "the held-out measure still falls at a penalty of {strength:.1e}: look for a column that gives the label away"
    )
}

/// A curve is level too before a column's coefficient begins to move, so that counts only once all have.
fn is_flat(curve: &[f64], points: &Points, extension: GridExtension) -> bool {
    /// Slack for comparing the last strength with `reach`, which it equals but for rounding.
    const ROUNDING: f64 = 1.0 + 1e-9;
    let strength = |point: usize| extension.strength(points.penalties[point]);
    let last = curve.len() - 1;
    let Some(earlier) = (0..last).rfind(|&point| strength(point) >= 10.0 * strength(last)) else {
        return false;
    };
    let highest = curve.iter().copied().fold(0.0, f64::max);
    strength(last) <= ROUNDING * extension.reach && curve[earlier] - curve[last] <= FLAT * highest
}
