//! The last few solutions of a path, from which the next is predicted by polynomial extrapolation.
//!
//! The rows' slopes are extrapolated along with the coefficients, and so is their gradient, which is linear in them. The next
//! model is then known without a pass, and its minimum is so near the optimum that one pass mostly proves it.

use std::collections::VecDeque;

use crate::kernel::vector;
use crate::solver::penalty::{Penalty, Strengths};
use crate::solver::risk::Shape;
use crate::solver::step::{Composite, Point};

/// A parabola leaves a tenth of a line's gap. A higher degree would gain nothing, as the path has kinks.
const POINTS: usize = 3;

/// The vectors over all scores that the step under way holds: its slopes, its dual point and the rows' Hessians.
const VECTORS_OF_A_STEP: usize = 4;

/// A polynomial is no guide where the sum of its factors' sizes is beyond this. Even steps make it 7.
const MOST_AMPLIFICATION: f64 = 20.0;

pub(crate) struct PathPoint {
    strengths: Strengths,
    pub w: Vec<f64>,
    /// The loss's, and the rows' slopes that it is the sum of.
    pub gradient: Vec<f64>,
    pub slopes: Vec<f64>,
    pub loss: f64,
}

#[derive(Default)]
pub(crate) struct PathHistory {
    /// The latest comes first.
    pub points: VecDeque<PathPoint>,
}

pub(super) struct Forecast<'a> {
    pub w: Vec<f64>,
    pub gradient: Vec<f64>,
    /// The points' slopes, each with its factor.
    pub slopes: Vec<(f64, &'a [f64])>,
    pub last: &'a PathPoint,
}

impl PathHistory {
    /// Whether there is room for one.
    pub fn fits(shape: Shape) -> bool {
        let bytes = shape
            .score_bytes()
            .saturating_mul(POINTS + VECTORS_OF_A_STEP);
        shape.in_memory && bytes <= shape.budget.for_rows()
    }

    /// Takes in the solution `at` a function's penalty. Without its `slopes`, the history starts anew.
    pub fn push(&mut self, function: &Composite<'_>, at: &Point, slopes: Option<Vec<f64>>) {
        let Some(slopes) = slopes else {
            self.points.clear();
            return;
        };
        let strengths = function.penalty.strengths();
        self.points.retain(|point| point.strengths > strengths);
        self.points.truncate(POINTS - 1);
        self.points.push_front(PathPoint {
            strengths,
            w: at.w.as_slice().to_vec(),
            gradient: function.loss_gradient(at),
            slopes,
            loss: at.value - function.penalty.value(at.w.as_slice()),
        });
    }

    /// By Lagrange's polynomial in the logarithm of `l1`, or of `l2` if `l1` stays the same.
    pub(super) fn forecast(&self, penalty: &Penalty) -> Option<Forecast<'_>> {
        let next = penalty.strengths();
        let last = self.points.front().filter(|last| last.strengths > next)?;
        let abscissa = |at: Strengths| {
            if last.strengths.l1 > next.l1 {
                at.l1.ln()
            } else {
                at.l2.ln()
            }
        };
        let nodes: Vec<f64> = self
            .points
            .iter()
            .map(|point| abscissa(point.strengths))
            .collect();
        let amplification =
            |factors: &[f64]| factors.iter().map(|factor| factor.abs()).sum::<f64>();
        let factors = (1..=nodes.len())
            .rev()
            .map(|count| lagrange_factors(&nodes[..count], abscissa(next)))
            .find(|factors| amplification(factors) <= MOST_AMPLIFICATION)?;

        let mut forecast = Forecast {
            w: vec![0.0; last.w.len()],
            gradient: vec![0.0; last.w.len()],
            slopes: Vec::new(),
            last,
        };
        for (factor, point) in factors.into_iter().zip(&self.points) {
            vector::axpy(factor, &point.w, &mut forecast.w);
            vector::axpy(factor, &point.gradient, &mut forecast.gradient);
            forecast.slopes.push((factor, &point.slopes));
        }
        Some(forecast)
    }
}

/// The factors on a function's values at some nodes that give their polynomial's value `at` another place.
fn lagrange_factors(nodes: &[f64], at: f64) -> Vec<f64> {
    let mut factors = vec![1.0; nodes.len()];
    for (i, factor) in factors.iter_mut().enumerate() {
        for (j, other) in nodes.iter().enumerate() {
            if j != i {
                *factor *= (at - other) / (nodes[i] - other);
            }
        }
    }
    factors
}

impl Forecast<'_> {
    /// The nearest point that is within the bounds, and on the same side of every kink as the last solution.
    pub fn start(&self, penalty: &Penalty) -> Vec<f64> {
        let mut start = self.w.clone();
        for (unknown, (w, last)) in start.iter_mut().zip(&self.last.w).enumerate() {
            let term = penalty.term(unknown);
            if !term.is_smooth() && *w * last <= 0.0 {
                *w = 0.0;
            }
            *w = term.bounds().clamp(*w);
        }
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::assert_near;
    use crate::solver::risk::Layout;

    #[test]
    fn a_path_that_is_a_parabola_in_the_logarithm_is_forecast_exactly() {
        let parabola = |l1: f64| vec![2.0 - l1.ln() + 0.5 * l1.ln().powi(2)];
        let point = |l1: f64| PathPoint {
            strengths: Strengths { l1, l2: 0.0 },
            w: parabola(l1),
            gradient: parabola(l1),
            slopes: Vec::new(),
            loss: 0.0,
        };
        let history = PathHistory {
            points: [0.5, 0.7, 1.0].map(point).into(),
        };
        let at = |l1| Penalty::none(Layout::plain(1)).with_strengths(l1, 0.0);
        let forecast = history.forecast(&at(0.4)).unwrap();
        assert_near(&forecast.w, &parabola(0.4), 1e-13);
        assert_near(&forecast.gradient, &parabola(0.4), 1e-13);
        assert!(history.forecast(&at(0.5)).is_none());
        // So far away, only the last solution itself is a guide.
        assert_eq!(history.forecast(&at(1e-9)).unwrap().w, parabola(0.5));
    }
}
