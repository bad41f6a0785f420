//! The start for the next penalty of a path.

use crate::kernel::vector;

/// The most that a move is stretched.
const LONGEST: f64 = 1.5;

/// How the next move compares with the last, for three `l1`s in a row. `None` if that is no guide.
pub(crate) fn pace([first, second, third]: [f64; 3]) -> Option<f64> {
    (third > 0.0 && first > second).then(|| ((second / third).ln() / (first / second).ln()).min(LONGEST))
}

/// Continues the move from `previous` to `w`, and leaves `w` as it was in `previous`. The non-zero unknowns are nearly
/// linear in `ln l1`, but the first `coefficients` of them do not cross zero.
pub(crate) fn extrapolate(w: &mut [f64], previous: &mut [f64], pace: f64, coefficients: usize) {
    let support = vector::non_zeros(w);
    let moved: Vec<f64> = support.iter().map(|&j| w[j] + pace * (w[j] - previous[j])).collect();
    previous.copy_from_slice(w);
    for (&j, moved) in support.iter().zip(moved) {
        w[j] = if j < coefficients && moved * w[j] < 0.0 { 0.0 } else { moved };
    }
}
