//! The start for the next penalty of a path: a secant predictor, as in numerical continuation.

use nalgebra::DVector;

use crate::kernel::vector;

/// The most that a move is stretched. The path has kinks, so a line says little of a point that is far beyond its own.
const LONGEST_STRETCH: f64 = 1.5;

/// How many times the move between the first two strengths is to be made for the third.
pub(super) fn stretch([first, second, third]: [f64; 3]) -> f64 {
    ((second / third).ln() / (first / second).ln()).min(LONGEST_STRETCH)
}

/// Continues the last move of the non-zero unknowns, which are nearly linear in the logarithm of the penalty.
///
/// `previous` and `w` are the solutions for the first two strengths, and become those for the last two. The first unknowns,
/// which are `kinked`, do not cross zero.
pub(crate) fn extrapolate(
    w: &mut DVector<f64>,
    previous: &mut DVector<f64>,
    strengths: [f64; 3],
    kinked: usize,
) {
    let stretch = stretch(strengths);
    let support = vector::non_zeros(w.as_slice());
    let predicted: Vec<f64> = support
        .iter()
        .map(|&j| w[j] + stretch * (w[j] - previous[j]))
        .collect();
    previous.copy_from(w);
    for (j, predicted) in support.into_iter().zip(predicted) {
        let crosses_a_kink = j < kinked && predicted * w[j] < 0.0;
        w[j] = if crosses_a_kink { 0.0 } else { predicted };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::solver::fixtures::assert_near;

    #[test]
    fn even_steps_repeat_the_last_move_but_stop_at_a_kink() {
        let mut previous = DVector::from_vec(vec![1.0, 3.0, 2.0, 3.0]);
        let mut w = DVector::from_vec(vec![1.5, 1.0, 0.0, 1.0]);
        extrapolate(&mut w, &mut previous, [4.0, 2.0, 1.0], 3);
        assert_near(w.as_slice(), &[2.0, 0.0, 0.0, -1.0], 1e-15);
        assert_eq!(previous.as_slice(), [1.5, 1.0, 0.0, 1.0]);
    }
}
