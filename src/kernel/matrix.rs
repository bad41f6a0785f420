//! Products of whole matrices, on all threads.

use nalgebra::DMatrix;

use super::dense::Dense;
use super::design::Design;
use super::sweep::Precision;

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
    DMatrix::from_vec(a.nrows(), b.nrows(), rows.scores(b.as_slice(), b.nrows(), Precision::Full))
}
