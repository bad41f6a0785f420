//! The second derivatives of a loss by each row's scores.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::kernel::{Dense, Design, Precision, vector, zeros};

/// For each row, the matrix with `hₖ` on its diagonal and `−uₐ·u_b` off it. For softmax, `u` is the probabilities.
///
/// The diagonal is stored by itself because `p − p²` would cancel where a class is nearly certain. Like every vector
/// over the scores, both hold one output after the other.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowHessians {
    rows: usize,
    /// `h`
    pub diagonal: Vec<f64>,
    /// `u`. It is empty where a row has one score.
    pub couplings: Vec<f64>,
}

impl RowHessians {
    pub fn zeros(rows: usize, outputs: usize) -> Self {
        Self {
            rows,
            diagonal: zeros(rows * outputs),
            couplings: zeros(if outputs > 1 { rows * outputs } else { 0 }),
        }
    }

    /// Zeros, with no room for couplings.
    pub fn of_diagonals(rows: usize, outputs: usize) -> Self {
        Self {
            rows,
            diagonal: zeros(rows * outputs),
            couplings: Vec::new(),
        }
    }

    /// Makes room for some rows, with unspecified values.
    pub fn resize(&mut self, rows: usize, outputs: usize) {
        self.rows = rows;
        self.diagonal.resize(rows * outputs, 0.0);
        self.couplings
            .resize(if outputs > 1 { rows * outputs } else { 0 }, 0.0);
    }

    pub fn is_coupled(&self) -> bool {
        !self.couplings.is_empty()
    }

    /// Where one output's values for some rows are.
    fn plane(&self, output: usize, rows: &Range<usize>) -> Range<usize> {
        output * self.rows + rows.start..output * self.rows + rows.end
    }

    /// The diagonal entries of one output for some rows.
    pub fn diagonal_of(&self, output: usize, rows: Range<usize>) -> &[f64] {
        &self.diagonal[self.plane(output, &rows)]
    }

    pub fn entry(&self, row: usize, a: usize, b: usize) -> f64 {
        let at = |output: usize| output * self.rows + row;
        if a == b {
            self.diagonal[at(a)]
        } else {
            -self.couplings[at(a)] * self.couplings[at(b)]
        }
    }

    /// `u`, row after row.
    pub fn couplings_by_rows(&self) -> Vec<f64> {
        let mut couplings = Vec::with_capacity(self.couplings.len());
        for row in 0..self.rows {
            couplings.extend(self.couplings[row..].iter().step_by(self.rows));
        }
        couplings
    }

    /// Each row's trace.
    pub fn traces(&self) -> Vec<f64> {
        let mut traces = self.diagonal[..self.rows].to_vec();
        for plane in self.diagonal.chunks_exact(self.rows.max(1)).skip(1) {
            vector::axpy(1.0, plane, &mut traces);
        }
        traces
    }

    /// The sum over all rows, which is the Hessian of the intercepts.
    pub fn total(&self, outputs: usize) -> DMatrix<f64> {
        let mut total = DMatrix::zeros(outputs, outputs);
        if self.is_coupled() {
            let couplings =
                Design::dense(Dense::row_major(&self.couplings, outputs, self.rows).transposed());
            total -= couplings.gram(&vec![1.0; self.rows], 1, Precision::Full);
        }
        for k in 0..outputs {
            total[(k, k)] = vector::sum(self.diagonal_of(k, 0..self.rows));
        }
        total
    }

    /// The inverse of [`multiply`](Self::multiply) for all rows. A change is infinite if its score has no curvature.
    pub fn divide(&self, slope_changes: &[f64]) -> Vec<f64> {
        let quotient = |change: f64, h: f64| if change == 0.0 { 0.0 } else { change / h };
        let own = slope_changes.iter().zip(&self.diagonal);
        if !self.is_coupled() {
            return own.map(|(&change, &h)| quotient(change, h)).collect();
        }
        // A row's slopes sum to zero, and so do their changes. That cancels the couplings.
        own.zip(&self.couplings)
            .map(|((&change, h), u)| quotient(change, h + u * u))
            .collect()
    }

    /// Multiplies the changes in some rows' scores by their Hessians, which gives the changes in their slopes.
    pub fn multiply(&self, rows: Range<usize>, changes: &mut [f64]) {
        if !self.is_coupled() {
            for (change, h) in changes.iter_mut().zip(&self.diagonal[rows]) {
                *change *= h;
            }
            return;
        }
        let count = rows.len();
        let couplings = |output: usize| &self.couplings[self.plane(output, &rows)];
        // Softmax ignores a common change. Taking out the likeliest class's keeps the rest from cancelling.
        let mut largest = couplings(0).to_vec();
        let mut common = changes[..count].to_vec();
        for (k, changes) in changes.chunks_exact(count).enumerate().skip(1) {
            for (((largest, common), &u), &change) in largest
                .iter_mut()
                .zip(&mut common)
                .zip(couplings(k))
                .zip(changes)
            {
                (*largest, *common) = if u > *largest {
                    (u, change)
                } else {
                    (*largest, *common)
                };
            }
        }
        let mut means = vec![0.0; count];
        for (k, changes) in changes.chunks_exact_mut(count).enumerate() {
            vector::axpy(-1.0, &common, changes);
            for ((mean, u), change) in means.iter_mut().zip(couplings(k)).zip(&*changes) {
                *mean += u * change;
            }
        }
        for (k, changes) in changes.chunks_exact_mut(count).enumerate() {
            let own = self.diagonal_of(k, rows.clone()).iter().zip(couplings(k));
            for ((change, (h, u)), mean) in changes.iter_mut().zip(own).zip(&means) {
                *change = (h + u * u) * *change - u * mean;
            }
        }
    }
}
