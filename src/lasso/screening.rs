//! Slopes that need not be worked out, because they cannot have grown enough to matter.
//!
//! With `a = c·a₀ + e`, a column's slope `xᵀa` is within `‖x‖·‖e‖` of `c·xᵀa₀`. With few rows that bound is tight, so
//! most points of a path on wide data need no pass.

use crate::kernel::{Columns, vector};
use crate::penalty::Penalty;
use crate::risk::Shard;

/// With more rows than this, or fewer columns to a row, the bound is too loose to save a pass.
const MOST_ROWS: usize = 1000;
const COLUMNS_TO_A_ROW: usize = 8;

/// Reading one column by itself takes as long as this many do in a pass.
const COLUMN_COST: usize = 32;

#[derive(Default)]
pub(super) struct Screen {
    /// The dual point of the last pass, and its slopes.
    dual: Vec<f64>,
    slopes: Vec<f64>,
    /// The length of each unknown's column.
    norms: Vec<f64>,
}

impl Screen {
    /// `Xᵀ·dual`. A slope that is proved to be smaller than its `l1` may be only an estimate.
    pub fn correlate(&mut self, shard: &Shard<'_>, columns: &mut Columns, penalty: &Penalty, dual: &[f64]) -> Vec<f64> {
        let wide = !shard.shape().sparse
            && shard.rows() <= MOST_ROWS
            && COLUMNS_TO_A_ROW * shard.rows() <= shard.layout().features;
        if !(wide && penalty.l1 > 0.0) {
            return shard.correlate(dual);
        }
        self.estimate(shard, columns, penalty, dual).unwrap_or_else(|| {
            (self.dual, self.slopes) = (dual.to_vec(), shard.correlate(dual));
            self.slopes.clone()
        })
    }

    fn estimate(
        &mut self,
        shard: &Shard<'_>,
        columns: &mut Columns,
        penalty: &Penalty,
        dual: &[f64],
    ) -> Option<Vec<f64>> {
        if self.dual.is_empty() {
            return None;
        }
        if self.norms.is_empty() {
            let mut squares = vec![0.0; shard.design.columns()];
            (0..shard.rows()).for_each(|row| shard.design.for_each_with_intercept(row, |j, x| squares[j] += x * x));
            // The floor stands in for squares that underflow.
            let norms = squares.iter().map(|square| square.sqrt().max(1e-140));
            self.norms = norms.flat_map(|norm| std::iter::repeat_n(norm, penalty.layout.outputs)).collect();
        }
        let (share, mut rest) = (vector::dot(dual, &self.dual) / vector::dot(&self.dual, &self.dual), dual.to_vec());
        vector::axpy(-share, &self.dual, &mut rest);
        let distance = vector::dot(&rest, &rest).sqrt() + 1e-12 * vector::dot(dual, dual).sqrt() + 1e-140;

        let mut slopes: Vec<f64> = self.slopes.iter().map(|slope| share * slope).collect();
        let reach = |j: usize| slopes[j].abs() + distance * self.norms[j];
        let floor = if penalty.factors.is_none() { penalty.l1 } else { 0.0 };
        let mut open = vector::beyond(&slopes[..penalty.layout.coefficients()], distance, &self.norms, floor);
        open.retain(|&j| reach(j) >= penalty.term(j).l1);
        if !(distance.is_finite() && open.len() <= slopes.len() / COLUMN_COST) {
            return None;
        }
        let mut wanted: Vec<usize> = open.iter().map(|unknown| penalty.layout.column(*unknown)).collect();
        wanted.dedup();
        columns.fetch(&shard.design, &wanted);
        for unknown in open {
            slopes[unknown] =
                columns.get(penalty.layout.column(unknown)).dot(&dual[penalty.layout.output(unknown) * shard.rows()..]);
        }
        Some(slopes)
    }
}
