//! Class probabilities from pairwise ones: the second method of Wu, Lin and Weng (2004).

use nalgebra::DMatrix;

use crate::kernel::Cholesky;
use crate::losses::logistic;

/// Writes the logarithms of the `p` that minimises `Σ (r_ba·p_a − r_ab·p_b)²` and sums to 1, where `r_ab` is the
/// probability of `a` given `a` or `b`.
pub(super) fn couple(log_odds: &[f64], out: &mut [f64]) {
    // The minimum has Q·p ∝ 1. Adding 1 to each entry keeps that, and makes Q definite even where the pairs agree exactly.
    let mut q = DMatrix::from_element(out.len(), out.len(), 1.0);
    for ((a, b), &score) in pairs(out.len()).zip(log_odds) {
        let (second, first) = (logistic(score), logistic(-score));
        q[(a, a)] += second * second;
        q[(b, b)] += first * first;
        q[(a, b)] -= first * second;
        q[(b, a)] -= first * second;
    }
    out.fill(1.0);
    Cholesky::new(q).solve(out);
    // Below this the solution is rounding.
    out.iter_mut().for_each(|p| *p = p.max(1e-16).ln());
}

/// `(0, 1), (0, 2), …, (1, 2), …`
pub(crate) fn pairs(classes: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..classes).flat_map(move |a| (a + 1..classes).map(move |b| (a, b)))
}
