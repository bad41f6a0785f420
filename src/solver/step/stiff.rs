//! The *heavy* columns, which the penalty holds hardly or not at all. The others are *light*.
//!
//! A ridge bounds the gap along any direction among light columns, explored or not. The heavy ones are few, and are
//! solved exactly.

use crate::outcomes::limits;
use crate::solver::penalty::Penalty;
use crate::solver::risk::MemoryBudget;

/// A column is stiff if its curvature is this many times both its ridge and the median column's, as a Unix time's or a
/// price's is beside words. Below that, conjugate gradients still reach the residual that a proof needs.
const STIFF: f64 = 1e6;

/// The most unknowns of stiff columns that are solved exactly in every step.
const STIFF_UNKNOWNS: usize = 1024;

/// The places of the `most` stiffest of some entries of the Hessian's diagonal, in rising order.
pub(crate) fn stiffest(
    curvatures: &[f64],
    ridge: impl Fn(usize) -> f64,
    most: usize,
) -> Vec<usize> {
    let mut stiff: Vec<usize> = (0..curvatures.len())
        .filter(|&j| curvatures[j] > STIFF * ridge(j))
        .collect();
    if !stiff.is_empty() {
        let median = *curvatures
            .to_vec()
            .select_nth_unstable_by((curvatures.len() - 1) / 2, f64::total_cmp)
            .1;
        stiff.retain(|&j| curvatures[j] > STIFF * median);
    }
    stiff.sort_by(|&a, &b| curvatures[b].total_cmp(&curvatures[a]));
    stiff.truncate(most);
    stiff.sort_unstable();
    stiff
}

/// The stiff features, from each column's curvature.
pub(super) fn stiff_columns(
    curvatures: &[f64],
    penalty: &Penalty,
    budget: MemoryBudget,
) -> Vec<usize> {
    let unknowns = STIFF_UNKNOWNS.min((budget.for_rows() / MemoryBudget::matrix(1)).isqrt());
    stiffest(
        &curvatures[..penalty.layout.features],
        |j| penalty.column(j).l2,
        unknowns / penalty.layout.outputs,
    )
}

/// Some stiff features, and every column without a ridge, in rising order. `None` if no Hessian can hold them.
pub(crate) fn heavy_columns(stiff: &[usize], penalty: &Penalty) -> Option<Vec<usize>> {
    let layout = penalty.layout;
    let first_free = if penalty.factors.is_none() && penalty.l2 > 0.0 {
        layout.features
    } else {
        0
    };
    let mut heavy: Vec<usize> = (first_free..layout.columns())
        .filter(|&j| penalty.column(j).l2 == 0.0)
        .collect();
    heavy.extend(stiff);
    heavy.sort_unstable();
    heavy.dedup();
    (heavy.len() == 1 || heavy.len() * layout.outputs <= limits::HESSIAN).then_some(heavy)
}
