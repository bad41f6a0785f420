//! Anderson's extrapolation of a sequence of sweeps (Bertrand and Massias 2021).

use nalgebra::DMatrix;

use crate::kernel::{Cholesky, vector};

/// The shares of some points whose mix of moves is shortest. The first point only begins a move, and has no share.
pub(crate) struct AndersonMix(Vec<f64>);

impl AndersonMix {
    /// Of two or more points, in the metric of a `diagonal`.
    pub fn new<P>(points: &[P], x: fn(&P) -> &[f64], diagonal: &[f64]) -> Self {
        let scaled_move = |pair: &[P]| {
            let entry = |(j, h): (usize, &f64)| (x(&pair[1])[j] - x(&pair[0])[j]) * h.sqrt();
            Vec::from_iter(diagonal.iter().enumerate().map(entry))
        };
        let moves = Vec::from_iter(points.windows(2).map(scaled_move));
        let gram = DMatrix::from_fn(moves.len(), moves.len(), |a, b| {
            vector::dot(&moves[a], &moves[b])
        });
        let mut shares = vec![1.0; moves.len()];
        Cholesky::new(gram).solve(&mut shares);
        let total: f64 = shares.iter().sum();
        Self(shares.iter().map(|share| share / total).collect())
    }

    /// The mix of a `part` of the same points, which is linear in them.
    pub fn of<P>(&self, points: &[P], part: fn(&P) -> &[f64]) -> Vec<f64> {
        // Mixing differences from the last point leaves exactly where it is an unknown that has not moved.
        let last = part(&points[points.len() - 1]);
        let mut mix = last.to_vec();
        for (point, share) in points[1..].iter().zip(&self.0) {
            for ((mix, own), last) in mix.iter_mut().zip(part(point)).zip(last) {
                *mix += share * (own - last);
            }
        }
        mix
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::assert_near;

    #[test]
    fn an_oscillation_cancels_and_a_still_unknown_stays() {
        let points = [0, 1, 2].map(|n| [1.0 + 0.9_f64.powi(n), 2.0 + (-0.9_f64).powi(n), 7.0]);
        let mix = AndersonMix::new(&points, |x| x, &[1.0; 3]).of(&points, |x| x);
        assert_near(&mix[1..2], &[2.0], 0.01);
        assert_eq!(mix[2], 7.0);
    }
}
