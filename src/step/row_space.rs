//! A narrow stand-in for a matrix with more features than rows.
//!
//! Under an L2 penalty, a row's `xᵀH⁻¹x` depends on the penalised columns only through their inner products
//! `K = X·Λ⁻¹·Xᵀ`. So any `R` with `R·Rᵀ = K` can take their place, and Cholesky's has one column for each row.

use std::sync::Arc;

use nalgebra::DMatrix;

use crate::data::Observations;
use crate::kernel::{Cholesky, Dense, Design, Precision};
use crate::penalty::Penalty;
use crate::risk::{Layout, Outline, Shard};

/// The rows whose inner products with all others are formed in one pass.
const BATCH: usize = 16;

/// The stand-in, and the factors of its penalty.
pub(crate) struct RowSpace<'a> {
    pub shard: Shard<'a>,
    pub factors: Arc<Vec<[f64; 2]>>,
}

impl<'a> RowSpace<'a> {
    /// The number of features that the stand-in has at most.
    pub fn width(shard: &Shard<'_>, penalty: &Penalty) -> usize {
        shard.rows() + (0..shard.layout().features).filter(|&j| factor(penalty, j) == 0.0).count()
    }

    /// `None` if rounding `K` could matter at the least `l2`, as it does beside a column far larger than the rest.
    pub fn new(shard: &Shard<'a>, penalty: &Penalty, least_l2: f64) -> Option<Self> {
        let rows = shard.rows();
        let mut root = inner_products(shard, penalty);
        let curvature = (0..rows).map(|row| root[(row, row)] * shard.share(row)).fold(0.0, f64::max);
        let cholesky = Cholesky::new(root.clone());
        let lost = if cholesky.weak().is_empty() { f64::EPSILON } else { Cholesky::WEAK };
        if !(root.iter().all(|k| k.is_finite()) && lost * curvature < 1e-2 * least_l2) {
            return None;
        }
        cholesky.forward(root.as_mut_slice());

        let (width, mut values) = (Self::width(shard, penalty), Vec::<f64>::new());
        let free: Vec<usize> = (0..shard.layout().features).filter(|&j| factor(penalty, j) == 0.0).collect();
        for (row, root) in root.as_slice().chunks_exact(rows).enumerate() {
            let mut own = vec![0.0; free.len()];
            shard.design.for_each(row, |j, x| free.binary_search(&j).map_or((), |place| own[place] = x));
            values.extend(root.iter().chain(&own));
        }
        let data = Observations { design: Design::dense(Dense::owned(values, rows, width)), ..shard.data.clone() };
        let outline = Outline::new(&data, shard.outline.loss, shard.layout().intercept).ok()?;
        let factors = (0..width).map(|j| [f64::from(j < rows); 2]).collect();
        Some(Self { shard: Shard::new(outline, data), factors: Arc::new(factors) })
    }
}

fn factor(penalty: &Penalty, column: usize) -> f64 {
    penalty.factors.as_ref().map_or(1.0, |factors| factors[column][1])
}

fn inner_products(shard: &Shard<'_>, penalty: &Penalty) -> DMatrix<f64> {
    let (rows, mut products) = (shard.rows(), Vec::new());
    for first in (0..rows).step_by(BATCH) {
        let count = BATCH.min(rows - first);
        let batch = Layout { outputs: count, ..shard.layout() };
        let mut w = vec![0.0; batch.unknowns()];
        for k in 0..count {
            shard.design.for_each(first + k, |j, x| {
                w[batch.unknown(j, k)] = Some(factor(penalty, j)).filter(|&factor| factor > 0.0).map_or(0.0, |f| x / f);
            });
        }
        products.extend(shard.design.scores(&w, count, Precision::Full));
    }
    DMatrix::from_vec(rows, rows, products)
}
