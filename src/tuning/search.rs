//! Which points of an automatic grid are worth measuring: a coarse scan until the held-out curve has turned, and then successive
//! parabolic interpolation (Brent 1973) around its lowest point.

use std::collections::BTreeMap;

use super::settling::FLAT;
use super::{PathEnd, Validation};
use crate::outcomes::Result;

/// The grid's points to a coarse step: a tenth of the ridge, or a third of the lasso.
pub(super) const STRIDE: usize = 6;

/// Rows whose own loss is below this share of the least held-out one are all but separated, so a weaker penalty only stretches the
/// scores.
const SEPARATED: f64 = 0.1;

/// A fall in their own loss of this share is always worth testing the folds for.
const LARGE_FALL: f64 = 0.05;

/// A point between two others is measured if it should lower the held-out loss by this share, which is far below any standard error.
const WORTH_A_POINT: f64 = 4e-4;

/// After a single step that gained this share, the next is likely to be worth its point too.
const STEEP: f64 = 4.0 * WORTH_A_POINT;

/// A curve is no parabola, so its lowest point is in doubt by this share of the distance to the nearer neighbour.
const VERTEX_DOUBT: f64 = 0.3;

/// The held-out measure, by the number of the grid's point.
pub(super) type Curve = BTreeMap<usize, Validation>;

/// The fits that a search asks for.
pub(super) trait Trials {
    /// Fits all rows at a point, and returns their mean loss.
    fn fit(&mut self, point: usize) -> Result<f64>;

    /// Fits and tests the folds at a point that has been fitted, and adds it to the curve.
    fn measure(&mut self, point: usize) -> Result<()>;

    fn curve(&self) -> &Curve;
}

/// The points of a grid that a scan has to pass.
#[derive(Clone, Copy)]
pub(super) struct Landmarks {
    /// Where the largest column's coefficient begins to move.
    pub first_move: usize,
    /// Where the smallest column's has.
    pub last_move: usize,
    pub end: usize,
}

/// Scans from the first point on.
///
/// A curve that has turned or is level can fall again, once a small column or the difference of two like ones gets its say. But then
/// the loss of the fitted rows falls too. So the scan goes on with those alone, and tests the folds only where they have gained enough.
pub(super) fn scan(trials: &mut dyn Trials, landmarks: Landmarks) -> Result<PathEnd> {
    let mut point = 0;
    let mut measured_loss = f64::INFINITY;
    let mut is_falling = true;
    loop {
        let loss = trials.fit(point)?;
        let before = Standing::of(trials.curve());
        let telling_fall = before.rise().min(LARGE_FALL * loss).max(before.flat());
        if is_falling || measured_loss - loss > telling_fall {
            trials.measure(point)?;
            measured_loss = loss;
        }
        let now = Standing::of(trials.curve());
        is_falling = before.last - now.last > now.flat();

        let has_turned = now.rise() > 0.0;
        let is_separated = loss < SEPARATED * now.least && point >= landmarks.last_move;
        if !is_falling && has_turned && (is_separated || point >= landmarks.end) {
            return Ok(PathEnd::Turned);
        }
        if !is_falling && point >= landmarks.end {
            return Ok(PathEnd::Flat);
        }
        // The weaker a penalty, the dearer its fits, so the last step is a short one.
        let turns_soon = is_falling && turns_before(trials.curve(), point + STRIDE / 2);
        point += match point {
            0 => landmarks.first_move,
            _ if turns_soon => STRIDE / 2,
            _ => STRIDE,
        };
    }
}

/// Measures points beside the best, for as long as one promises to be better.
pub(super) fn refine_best(trials: &mut dyn Trials) -> Result<()> {
    while let Some(point) = promising_point(trials.curve()) {
        trials.fit(point)?;
        trials.measure(point)?;
    }
    Ok(())
}

/// Measures the point at which the curve should first come within one standard error of its least value, and if it is not yet
/// within there, the next such.
pub(super) fn refine_one_standard_error(trials: &mut dyn Trials) -> Result<()> {
    while let Some((point, limit)) = crossing(trials.curve()) {
        trials.fit(point)?;
        trials.measure(point)?;
        if trials.curve()[&point].mean() <= limit {
            break;
        }
    }
    Ok(())
}

/// Of several that tie, the first.
pub(super) fn best(curve: &Curve) -> Option<(usize, &Validation)> {
    let least = curve
        .iter()
        .min_by(|a, b| a.1.mean().total_cmp(&b.1.mean()));
    least.map(|(&point, value)| (point, value))
}

/// The means of a curve that a scan goes by.
struct Standing {
    least: f64,
    highest: f64,
    last: f64,
}

impl Standing {
    fn of(curve: &Curve) -> Self {
        let means = || curve.values().map(Validation::mean);
        Self {
            least: means().fold(f64::INFINITY, f64::min),
            highest: means().fold(0.0, f64::max),
            last: means().next_back().unwrap_or(f64::INFINITY),
        }
    }

    fn rise(&self) -> f64 {
        self.last - self.least
    }

    /// A change that counts as none.
    fn flat(&self) -> f64 {
        FLAT * self.highest
    }
}

/// A point's number and its mean.
type Knot = [f64; 2];

fn knot((&point, value): (&usize, &Validation)) -> Knot {
    [point as f64, value.mean()]
}

/// Of a parabola, `bend·(t − x)²` plus a constant.
struct Vertex {
    x: f64,
    bend: f64,
}

/// That of the parabola through three knots, if it is its lowest point.
fn vertex([[x0, y0], [x1, y1], [x2, y2]]: [Knot; 3]) -> Option<Vertex> {
    let left_slope = (y1 - y0) / (x1 - x0);
    let right_slope = (y2 - y1) / (x2 - x1);
    let bend = (right_slope - left_slope) / (x2 - x0);
    let x = x0.midpoint(x1) - 0.5 * left_slope / bend;
    (bend > 0.0).then_some(Vertex { x, bend })
}

fn turns_before(curve: &Curve, point: usize) -> bool {
    // A loss that falls by the same share in each step is not about to turn.
    let knots = Vec::from_iter(curve.iter().map(knot).map(|[x, y]| [x, y.ln()]));
    let lowest = knots.last_chunk().and_then(|&last| vertex(last));
    lowest.is_some_and(|vertex| vertex.x < point as f64)
}

fn promising_point(curve: &Curve) -> Option<usize> {
    let (point, value) = best(curve)?;
    let right = knot(curve.range(point + 1..).next()?);
    let middle = knot((&point, value));
    let Some(left) = curve.range(..point).next_back().map(knot) else {
        // A weak signal can make a dip that is narrower than a step.
        let halfway = middle[0].midpoint(right[0]) as usize;
        let may_dip = right[1] - middle[1] > WORTH_A_POINT * middle[1];
        return (may_dip && halfway > point).then_some(halfway);
    };
    // The slope from a next neighbour says more than a parabola through a far one.
    for ([x, y], step) in [(left, 1), (right, -1)] {
        let onward = point.saturating_add_signed(step);
        let is_steep = (x - middle[0]).abs() == 1.0 && y - middle[1] > STEEP * middle[1];
        if is_steep && !curve.contains_key(&onward) {
            return Some(onward);
        }
    }
    let Vertex { x, bend } = vertex([left, middle, right])?;

    let doubt = VERTEX_DOUBT * (middle[0] - left[0]).min(right[0] - middle[0]);
    let distance = x - middle[0];
    let gain = bend * (distance.abs() + doubt).powi(2);
    let nearest = (middle[0] + distance.abs().max(doubt).copysign(distance)).round() as usize;
    (gain > WORTH_A_POINT * middle[1] && !curve.contains_key(&nearest)).then_some(nearest)
}

/// The unmeasured point at which the curve should have come within one standard error, and that limit.
fn crossing(curve: &Curve) -> Option<(usize, f64)> {
    let (_, least) = best(curve)?;
    let limit = least.mean() + least.standard_error()?;
    let within = curve.iter().find(|(_, value)| value.mean() <= limit)?;
    let [x0, y0] = knot(curve.range(..within.0).next_back()?);
    let [x1, y1] = knot(within);
    // On a parabola, this is linear.
    let depth = |y: f64| (y - least.mean()).sqrt();
    let share = (depth(y0) - depth(limit)) / (depth(y0) - depth(y1));
    let point = (x0 + share * (x1 - x0)).ceil() as usize;
    (point as f64 > x0 && point < *within.0).then_some((point, limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The loss of the fitted rows and the held-out one, as functions of the point.
    struct Known(fn(f64) -> [f64; 2], Curve);

    impl Trials for Known {
        fn fit(&mut self, point: usize) -> Result<f64> {
            Ok(self.0(point as f64)[0])
        }

        fn measure(&mut self, point: usize) -> Result<()> {
            let [_, held_out] = self.0(point as f64);
            let folds = vec![held_out - 0.01, held_out + 0.01];
            self.1.insert(point, Validation::of_folds(folds, &[0.5; 2]));
            Ok(())
        }

        fn curve(&self) -> &Curve {
            &self.1
        }
    }

    fn searched(losses: fn(f64) -> [f64; 2]) -> (Curve, PathEnd) {
        let mut trials = Known(losses, Curve::new());
        let end = scan(
            &mut trials,
            Landmarks {
                first_move: STRIDE,
                last_move: STRIDE,
                end: 49,
            },
        )
        .unwrap();
        refine_best(&mut trials).unwrap();
        refine_one_standard_error(&mut trials).unwrap();
        (trials.1, end)
    }

    #[test]
    fn a_parabola_gives_its_vertex_and_its_crossing_in_a_few_points() {
        let (curve, end) = searched(|x| [0.5 * (-0.2 * x).exp(), 0.2 + 1e-3 * (x - 20.0).powi(2)]);
        assert_eq!((best(&curve).unwrap().0, end), (20, PathEnd::Turned));
        // It is within 0.01 from 20 − √10 on.
        assert!(
            curve.contains_key(&17) && curve.len() <= 10,
            "{:?}",
            curve.keys()
        );
    }

    #[test]
    fn a_second_fall_is_found_past_a_turn_and_a_level_stretch() {
        let (curve, _) = searched(|x| match x {
            ..10.0 => [0.6 - 0.01 * x; 2],
            ..40.0 => [0.5, 0.5 + 1e-4 * x],
            _ => [0.3, 0.31],
        });
        assert_eq!(best(&curve).unwrap().1.mean(), 0.31);
        assert!(!curve.contains_key(&30));
    }

    #[test]
    fn a_curve_that_still_falls_is_followed_past_the_grid() {
        let (curve, end) = searched(|x| [(-0.1 * x).exp(); 2]);
        assert_eq!(end, PathEnd::Flat);
        assert!(best(&curve).unwrap().1.mean() < 1e-3);
    }
}
