//! The start for the next penalty of a path.

use nalgebra::DVector;

use crate::kernel::vector;

/// Continues the last move of the non-zero unknowns, which are nearly linear in the logarithm of the penalty. The first that
/// are `kinked` do not cross zero.
pub(crate) fn extrapolate(
    w: &mut DVector<f64>,
    previous: &mut DVector<f64>,
    [first, second, third]: [f64; 3],
    kinked: usize,
) {
    /// The most that a move is stretched.
    const LONGEST: f64 = 1.5;
    let pace = ((second / third).ln() / (first / second).ln()).min(LONGEST);
    let support = vector::non_zeros(w.as_slice());
    let moved: Vec<f64> = support
        .iter()
        .map(|&j| w[j] + pace * (w[j] - previous[j]))
        .collect();
    previous.copy_from(w);
    for (&j, moved) in support.iter().zip(moved) {
        w[j] = if j < kinked && moved * w[j] < 0.0 {
            0.0
        } else {
            moved
        };
    }
}
