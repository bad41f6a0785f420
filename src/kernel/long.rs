//! Operations on vectors over all the unknowns, which may be long enough to share between threads.

use std::ops::Range;

use super::memory::zeros;
use super::simd::vectorized;
use super::{parallel, vector};

/// How many parts to cut an operation into. Each number is read from memory, which takes as long as four multiply-adds.
pub(crate) fn parts(length: usize) -> usize {
    parallel::parts(4 * length, 0)
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    parallel::reduce(
        0..a.len(),
        parts(a.len()),
        &|part| vector::dot(&a[part.clone()], &b[part]),
        |a, b| a + b,
    )
}

pub(crate) fn sum(values: &[f64]) -> f64 {
    parallel::reduce(
        0..values.len(),
        parts(values.len()),
        &|part| vector::sum(&values[part]),
        |a, b| a + b,
    )
}

/// `y ← y + factor·x`, as far as `x` goes.
pub(crate) fn axpy(factor: f64, x: &[f64], y: &mut [f64]) {
    parallel::fill(&mut y[..x.len()], 1, parts(x.len()), &|part, y| {
        vector::axpy(factor, &x[part], y)
    });
}

/// `y ← y + factor·x`, and then `yᵀz`, while each piece of `y` is in the cache.
pub(crate) fn axpy_and_dot(factor: f64, x: &[f64], y: &mut [f64], z: &[f64]) -> f64 {
    const PIECE: usize = 1024;
    let part = |part: Range<usize>, y: &mut [f64]| {
        let pieces = y
            .chunks_mut(PIECE)
            .zip(x[part.clone()].chunks(PIECE).zip(z[part].chunks(PIECE)));
        vectorized!(simd => {
            let mut sum = 0.0;
            for (y, (x, z)) in pieces {
                vector::axpy_with(factor, x, y);
                sum += vector::dot_with(simd, y, z);
            }
            sum
        })
    };
    parallel::fill_and_reduce(y, 1, parts(x.len()), &part, |a, b| a + b)
}

/// `y ← kept·y + factor·x`
pub(crate) fn mix(factor: f64, x: &[f64], kept: f64, y: &mut [f64]) {
    parallel::fill(y, 1, parts(x.len()), &|part, y| {
        for (y, x) in y.iter_mut().zip(&x[part]) {
            *y = kept * *y + factor * x;
        }
    });
}

/// `factor·x`
pub(crate) fn scaled(factor: f64, x: &[f64]) -> Vec<f64> {
    let mut y = zeros(x.len());
    parallel::fill(&mut y, 1, parts(x.len()), &|part, y| {
        for (y, x) in y.iter_mut().zip(&x[part]) {
            *y = factor * x;
        }
    });
    y
}

/// The sum of two vectors, in the storage of the first.
pub(crate) fn added(mut a: Vec<f64>, b: Vec<f64>) -> Vec<f64> {
    axpy(1.0, &b, &mut a);
    a
}
