//! Products of whole matrices, on all threads.

use std::ops::Range;

use nalgebra::DMatrix;

use super::dense::Dense;
use super::design::Design;
use super::product::{Factors, Lines, combine};
use super::sweep::Precision;
use super::{parallel, vector};

/// `a·bᵀ`
pub(crate) fn times_transposed(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    assert_eq!(a.ncols(), b.ncols());
    // The threads share the rows of the first.
    if a.nrows() < b.nrows() {
        return times_transposed(b, a).transpose();
    }
    if b.is_empty() {
        return DMatrix::zeros(a.nrows(), b.nrows());
    }
    let rows = Design::dense(Dense::row_major(a.as_slice(), a.ncols(), a.nrows()).transposed());
    DMatrix::from_vec(
        a.nrows(),
        b.nrows(),
        rows.scores(b.as_slice(), b.nrows(), Precision::Full),
    )
}

/// `aᵀ·a`
pub(crate) fn cross_product(a: &DMatrix<f64>) -> DMatrix<f64> {
    let transposed = a.transpose();
    times_transposed(&transposed, &transposed)
}

/// `a·middle·aᵀ`, for a symmetric `middle`.
pub(crate) fn congruence(a: &DMatrix<f64>, middle: &DMatrix<f64>) -> DMatrix<f64> {
    times_transposed(&times_transposed(a, middle), a)
}

/// `Σ factors[n]·matrix[.., columns[n]]`
pub(crate) fn combination(matrix: &DMatrix<f64>, columns: &[usize], factors: &[f64]) -> Vec<f64> {
    /// As many streams as the processor's prefetcher follows.
    const TOGETHER: usize = 8;
    let height = matrix.nrows();
    let part = |part: Range<usize>| {
        let mut sum = vec![0.0; height];
        let mut starts = Vec::new();
        let lines = Lines::chosen(
            matrix.as_slice(),
            &columns[part.clone()],
            height,
            &mut starts,
        );
        for (first, values) in (0..).step_by(TOGETHER).zip(factors[part].chunks(TOGETHER)) {
            let a = Factors {
                values,
                rows: 1,
                row_stride: 0,
                line_stride: 1,
            };
            combine(
                a,
                &lines.part(first..first + values.len()),
                0..height,
                &mut sum,
                height,
            );
        }
        sum
    };
    parallel::reduce(
        0..columns.len(),
        parallel::parts(height * columns.len(), height),
        &part,
        vector::added,
    )
}
