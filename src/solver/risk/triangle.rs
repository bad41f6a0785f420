//! A symmetric matrix as its lower triangle, which is all that a sum across workers has to send.

use nalgebra::DMatrix;

/// From all the entries of a square matrix.
pub(super) fn pack(entries: &[f64]) -> Vec<f64> {
    let size = entries.len().isqrt();
    Vec::from_iter((0..size).map(|j| &entries[j * size + j..(j + 1) * size])).concat()
}

pub(super) fn unpack(size: usize, mut triangle: &[f64]) -> DMatrix<f64> {
    let mut matrix = DMatrix::zeros(size, size);
    for (j, column) in matrix
        .as_mut_slice()
        .chunks_exact_mut(size.max(1))
        .enumerate()
    {
        column[j..].copy_from_slice(triangle.split_off(..size - j).unwrap_or_default());
    }
    matrix.fill_upper_triangle_with_lower_triangle();
    matrix
}
