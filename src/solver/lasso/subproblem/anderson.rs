//! Anderson's extrapolation of a sequence of sweeps (Bertrand and Massias 2021).

use nalgebra::DMatrix;

use crate::kernel::{Cholesky, vector};

/// A point of coordinate descent, and the image of the move to it. A following intercept is left out of both.
#[derive(Clone)]
pub(crate) struct SweepPoint {
    pub x: Vec<f64>,
    /// With the digits that `x` has no room for.
    pub step: Vec<f64>,
    pub image: Vec<f64>,
}

/// The mix of two or more points whose mix of moves is shortest, in the metric of a `diagonal`.
pub(crate) fn extrapolate(points: &[SweepPoint], diagonal: &[f64]) -> SweepPoint {
    let scaled_move = |(from, to): (&SweepPoint, &SweepPoint)| {
        let entry = |(j, h): (usize, &f64)| (to.x[j] - from.x[j]) * h.sqrt();
        Vec::from_iter(diagonal.iter().enumerate().map(entry))
    };
    let ends = &points[1..];
    let moves: Vec<Vec<f64>> = points.iter().zip(ends).map(scaled_move).collect();
    let gram = DMatrix::from_fn(moves.len(), moves.len(), |a, b| {
        vector::dot(&moves[a], &moves[b])
    });
    let mut shares = vec![1.0; moves.len()];
    Cholesky::new(gram).solve(&mut shares);
    let total: f64 = shares.iter().sum();

    // Mixing differences from the last point leaves exactly where it is an unknown that has not moved.
    let last = &points[points.len() - 1];
    let mut mix = last.clone();
    for (point, share) in ends.iter().zip(shares) {
        let share = share / total;
        add_difference(share, &point.x, &last.x, &mut mix.x);
        add_difference(share, &point.step, &last.step, &mut mix.step);
        add_difference(share, &point.image, &last.image, &mut mix.image);
    }
    mix
}

/// `to += factor·(a − b)`
fn add_difference(factor: f64, a: &[f64], b: &[f64], to: &mut [f64]) {
    for ((to, a), b) in to.iter_mut().zip(a).zip(b) {
        *to += factor * (a - b);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::assert_near;

    #[test]
    fn an_oscillation_cancels_and_a_still_unknown_stays() {
        let point = |n: i32| {
            let x = vec![1.0 + 0.9_f64.powi(n), 2.0 + (-0.9_f64).powi(n), 7.0];
            SweepPoint {
                step: x.clone(),
                image: x.clone(),
                x,
            }
        };
        let mix = extrapolate(&[point(0), point(1), point(2)], &[1.0; 3]);
        assert_near(&mix.x[1..2], &[2.0], 0.01);
        assert_eq!(mix.x[2], 7.0);
        assert_eq!(mix.image, mix.x);
    }
}
