//! The start for the next penalty of a path: a secant predictor, as in numerical continuation.

use nalgebra::DVector;

use crate::kernel::vector;

/// The most that a move is stretched. The path has kinks, so a line says little of a point that is far beyond its own.
const LONGEST_STRETCH: f64 = 1.5;

/// Continues the last move of the non-zero unknowns, which are nearly linear in the logarithm of the penalty.
///
/// `previous` and `w` are the solutions for the first two strengths, and become those for the last two. The first unknowns,
/// which are `kinked`, do not cross zero.
pub(crate) fn extrapolate(
    w: &mut DVector<f64>,
    previous: &mut DVector<f64>,
    [first, second, third]: [f64; 3],
    kinked: usize,
) {
    let stretch = ((second / third).ln() / (first / second).ln()).min(LONGEST_STRETCH);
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
