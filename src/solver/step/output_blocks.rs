//! Each output's own block of the Hessian on some columns, estimated from a sample of the rows.

use nalgebra::{DMatrix, DVector};

use crate::kernel::{Cholesky, Design, parallel, vector};
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{COPIED_ENTRY, Layout, RowSum, Shape};

/// With this many rows to a column, a block's eigenvalues are within half of the true ones.
pub(super) const ROWS_TO_A_COLUMN: f64 = 24.0;

/// The rows that each output's block of some `size` is formed from.
pub(super) fn rows_wanted(shape: Shape, size: usize) -> f64 {
    /// A row has curvature in about this many classes.
    const CURVED_CLASSES: f64 = 2.0;
    let curved_rows = CURVED_CLASSES * shape.rows as f64 / shape.layout.outputs as f64;
    curved_rows.max(ROWS_TO_A_COLUMN * size as f64)
}

pub(super) struct OutputBlocks {
    /// In rising order, with the intercept.
    columns: Vec<usize>,
    /// One for each output.
    pub factors: Vec<Cholesky>,
    layout: Layout,
}

impl OutputBlocks {
    /// For some rising `features`, which have about `row_length` entries in a row, and the intercept. A share `blend` of the
    /// loss's curvature counts, as on the diagonal. `None` if a block overflows.
    pub fn new(
        rows: &dyn RowSum,
        penalty: &Penalty,
        w: &DVector<f64>,
        features: Vec<usize>,
        row_length: usize,
        blend: f64,
    ) -> Result<Option<Self>> {
        let shape = rows.shape();
        let layout = shape.layout;
        let size = features.len() + usize::from(layout.intercept);
        let bytes = COPIED_ENTRY * row_length.min(shape.row_length);
        let select = |design: &Design<'_>| design.select_columns(&features);
        let hessians =
            rows.output_hessians(w.as_slice(), rows_wanted(shape, size), bytes, &select)?;
        if !vector::all_finite(&hessians) {
            return Ok(None);
        }

        let mut columns = features;
        columns.extend(layout.features..layout.columns());
        let factorise = |output: usize| {
            let entries = &hessians[output * size * size..][..size * size];
            let mut block = DMatrix::from_column_slice(size, size, entries) * blend;
            for (n, &column) in columns.iter().enumerate() {
                block[(n, n)] += penalty.column(column).l2;
            }
            Cholesky::new(block)
        };
        let factors = parallel::map(layout.outputs, size.saturating_pow(3) / 8, &factorise);
        Ok(Some(Self {
            columns,
            factors,
            layout,
        }))
    }

    /// For each output, the inverse of its block times its part of `v`.
    pub fn solve(&self, v: &DVector<f64>) -> Vec<Vec<f64>> {
        let solve = |output: usize| {
            let mut own = Vec::from_iter(self.unknowns(output).map(|unknown| v[unknown]));
            self.factors[output].solve(&mut own);
            own
        };
        parallel::map(self.factors.len(), 4 * self.columns.len().pow(2), &solve)
    }

    /// Overwrites the blocks' part of a whole vector.
    pub fn place(&self, solutions: &[Vec<f64>], mut whole: DVector<f64>) -> DVector<f64> {
        for (output, own) in solutions.iter().enumerate() {
            for (unknown, &value) in self.unknowns(output).zip(own) {
                whole[unknown] = value;
            }
        }
        whole
    }

    fn unknowns(&self, output: usize) -> impl Iterator<Item = usize> {
        self.columns
            .iter()
            .map(move |&column| self.layout.unknown(column, output))
    }
}
