//! *Stiff* columns, whose curvature dwarfs their ridge, and the columns that a proof solves exactly.
//!
//! A ridge bounds the gap along any direction among the columns that it holds, explored or not. It is of no use on a stiff
//! column, and an unpenalised one has none. Those two kinds are few, and make the *exact block*.

use crate::kernel::sort_by;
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
    if stiff.is_empty() {
        return stiff;
    }
    let mut sorted = curvatures.to_vec();
    let (_, &mut median, _) =
        sorted.select_nth_unstable_by((curvatures.len() - 1) / 2, f64::total_cmp);
    stiff.retain(|&j| curvatures[j] > STIFF * median);
    sort_by(&mut stiff, |&a, &b| curvatures[b].total_cmp(&curvatures[a]));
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
    let held = (budget.for_rows() / MemoryBudget::matrix(1)).isqrt();
    let most = STIFF_UNKNOWNS.min(held) / penalty.layout.outputs;
    stiffest(
        &curvatures[..penalty.layout.features],
        |j| penalty.column(j).l2,
        most,
    )
}

/// The exact block: some stiff features, and every column without a ridge, in rising order. `None` if no Hessian can hold it.
pub(crate) fn exact_columns(stiff: &[usize], penalty: &Penalty) -> Option<Vec<usize>> {
    let layout = penalty.layout;
    let all_features_have_a_ridge = penalty.factors.is_none() && penalty.l2 > 0.0;
    let first = if all_features_have_a_ridge {
        layout.features
    } else {
        0
    };
    let mut columns: Vec<usize> = (first..layout.columns())
        .filter(|&j| penalty.column(j).l2 == 0.0)
        .collect();
    columns.extend(stiff);
    columns.sort_unstable();
    columns.dedup();
    if columns.len() > 1 && columns.len() * layout.outputs > limits::HESSIAN {
        return None;
    }
    Some(columns)
}
