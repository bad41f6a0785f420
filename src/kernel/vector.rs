//! Operations on whole vectors.

use fearless_simd::prelude::*;

use super::Slice;
use super::simd::{Scalar, Vector, vectorized};

#[inline(always)]
pub(super) fn dot_with<S: Simd, T: Scalar>(simd: S, a: &[T], b: &[T]) -> T {
    let lanes = Vector::<T, S>::LEN;
    let b = &b[..a.len()];
    let mut sums = [Vector::<T, S>::splat(simd, T::ZERO); 4];
    let a_wide = a.chunks_exact(4 * lanes);
    let b_wide = b.chunks_exact(4 * lanes);
    let a_rest = a_wide.remainder().chunks_exact(lanes);
    let b_rest = b_wide.remainder().chunks_exact(lanes);
    for (a, b) in a_wide.zip(b_wide) {
        for (i, sum) in sums.iter_mut().enumerate() {
            let at = i * lanes..(i + 1) * lanes;
            *sum = Vector::<T, S>::from_slice(simd, &a[at.clone()])
                .mul_add(Vector::<T, S>::from_slice(simd, &b[at]), *sum);
        }
    }
    let mut tail = T::ZERO;
    for (&a, &b) in a_rest.remainder().iter().zip(b_rest.remainder()) {
        tail += a * b;
    }
    for (a, b) in a_rest.zip(b_rest) {
        sums[0] = Vector::<T, S>::from_slice(simd, a)
            .mul_add(Vector::<T, S>::from_slice(simd, b), sums[0]);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum() + tail
}

#[inline(always)]
pub(super) fn axpy_with(factor: f64, x: &[f64], y: &mut [f64]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += factor * x;
    }
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    vectorized!(simd => dot_with(simd, a, b))
}

/// The dot product in the slices' own precision.
pub(crate) fn dot_of(a: Slice<'_>, b: Slice<'_>) -> f64 {
    match (a, b) {
        (Slice::Single(a), Slice::Single(b)) => vectorized!(simd => dot_with(simd, a, b)).wide(),
        (Slice::Double(a), Slice::Double(b)) => dot(a, b),
        _ => dot(&a.widen(), &b.widen()),
    }
}

/// `y ← y + factor·x`
pub(crate) fn axpy(factor: f64, x: &[f64], y: &mut [f64]) {
    vectorized!(_ => axpy_with(factor, x, y))
}

#[inline(always)]
pub(super) fn sum_with<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let chunks = values.chunks_exact(S::f64s::LEN);
    let mut sum = S::f64s::splat(simd, 0.0);
    let tail = chunks.remainder().iter().sum::<f64>();
    for chunk in chunks {
        sum += S::f64s::from_slice(simd, chunk);
    }
    sum.reduce_sum() + tail
}

pub(crate) fn sum(values: &[f64]) -> f64 {
    vectorized!(simd => sum_with(simd, values))
}

/// Whether no value is NaN or infinite.
pub(crate) fn all_finite(values: &[f64]) -> bool {
    all_within(values, f64::MAX)
}

/// Whether no value is NaN or larger in size than `bound`.
pub(crate) fn all_within(values: &[f64], bound: f64) -> bool {
    vectorized!(_ => values.iter().map(|value| u64::from(value.abs() <= bound)).sum::<u64>())
        == values.len() as u64
}

/// Compares all values, which is quicker than stopping at the first difference when there is none.
pub(crate) fn equal(a: &[f64], b: &[f64]) -> bool {
    a.len() == b.len()
        && vectorized!(_ => a.iter().zip(b).map(|(a, b)| u64::from(a != b)).sum::<u64>()) == 0
}

/// The sum of two vectors, in the storage of the first.
pub(crate) fn added(mut a: Vec<f64>, b: Vec<f64>) -> Vec<f64> {
    axpy(1.0, &b, &mut a);
    a
}

/// The positions of the values that are not zero, where most are.
pub(crate) fn non_zeros(values: &[f64]) -> Vec<usize> {
    beyond(values, 0.0, values, 0.0)
}

/// The positions at which `|values| + factor·margins` is above `floor`, or NaN, where few are.
pub(crate) fn beyond(values: &[f64], factor: f64, margins: &[f64], floor: f64) -> Vec<usize> {
    #[inline(always)]
    fn run<S: Simd>(
        simd: S,
        values: &[f64],
        factor: f64,
        margins: &[f64],
        floor: f64,
    ) -> Vec<usize> {
        let lanes = S::f64s::LEN;
        let mut found = Vec::new();
        let within = |at: usize| values[at].abs() + factor * margins[at] <= floor;
        for (block, (values, margins)) in values
            .chunks_exact(4 * lanes)
            .zip(margins.chunks_exact(4 * lanes))
            .enumerate()
        {
            let mut outside = 0_u64;
            for first in (0..4).map(|vector| vector * lanes) {
                let at = first..first + lanes;
                let values = S::f64s::from_slice(simd, &values[at.clone()]);
                let margins = S::f64s::from_slice(simd, &margins[at]);
                outside |=
                    (!(values.abs() + margins * factor).simd_le(floor)).to_bitmask() << first;
            }
            while outside != 0 {
                found.push(4 * lanes * block + outside.trailing_zeros() as usize);
                outside &= outside - 1;
            }
        }
        found.extend(
            (values.len() / (4 * lanes) * 4 * lanes..values.len()).filter(|&at| !within(at)),
        );
        found
    }
    vectorized!(simd => run(simd, values, factor, margins, floor))
}

/// The place of the first of the largest values.
#[inline]
pub(crate) fn first_largest(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, k| if values[k] > values[best] { k } else { best })
}
