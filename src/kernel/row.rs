//! Products with one row at a time, for sparse passes and for the methods that step row by row.

use fearless_simd::prelude::*;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::parallel;
use super::simd::{Cache, Scalar, load, prefetch, vectorized};
use super::sparse::{Ones, SparseRow};
use super::vector::dot_with;

/// The stored entries of a row.
///
/// # Safety
/// For `n < len()`, `get(n)` must give a column below the design's number of features.
pub(super) unsafe trait Entries {
    fn len(&self) -> usize;
    /// # Safety
    /// `n` must be below `len()`.
    unsafe fn get(&self, n: usize) -> (usize, f64);
}

// SAFETY: a pattern's indices are below its width.
unsafe impl<T: Scalar> Entries for SparseRow<'_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.parts().0.len()
    }
    #[inline(always)]
    unsafe fn get(&self, n: usize) -> (usize, f64) {
        // SAFETY: the caller's promise, and both slices have the length of one span.
        unsafe { (*self.parts().0.get_unchecked(n) as usize, self.parts().1.get_unchecked(n).wide()) }
    }
}

// SAFETY: likewise.
unsafe impl Entries for Ones<'_> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.indices().len()
    }
    #[inline(always)]
    unsafe fn get(&self, n: usize) -> (usize, f64) {
        // SAFETY: the caller's promise.
        (*unsafe { self.indices().get_unchecked(n) } as usize, 1.0)
    }
}

/// Runs an expression on a row's [`Entries`], compiled for each kind of storage.
macro_rules! with_row {
    ($design:expr, $row:expr, $entries:ident => $body:expr) => {{
        let row = $design.stored_row($row);
        by_storage!(
            $design,
            x => {
                let $entries = DenseRow::new(x, row);
                $body
            },
            x => {
                let $entries = x.rows().get(row);
                if x.is_ones {
                    let $entries = Ones::of($entries);
                    $body
                } else {
                    $body
                }
            }
        )
    }};
}

struct DenseRow<'a, T> {
    x: &'a Dense<'a, T>,
    row: usize,
}

impl<'a, T> DenseRow<'a, T> {
    #[inline(always)]
    fn new(x: &'a Dense<'a, T>, row: usize) -> Self {
        assert!(row < x.rows);
        Self { x, row }
    }
}

// SAFETY: the column is `n`, and the length is the number of features.
unsafe impl<T: Scalar> Entries for DenseRow<'_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.x.columns
    }
    #[inline(always)]
    unsafe fn get(&self, n: usize) -> (usize, f64) {
        // SAFETY: `new` checked the row, and the caller the column.
        (n, unsafe { *self.x.address(self.row, n) }.wide())
    }
}

/// `out[k] = Σⱼ xⱼ·w[j·K + k]`, where `K` is the length of `out`.
///
/// # Safety
/// `w` must hold `K` values for each feature.
#[inline(always)]
pub(super) unsafe fn dot<S: Simd>(simd: S, row: &impl Entries, w: &[f64], out: &mut [f64]) {
    let (outputs, lanes, len) = (out.len(), S::f64s::LEN, row.len());
    if outputs < lanes {
        for (k, out) in out.iter_mut().enumerate() {
            // SAFETY: every `n` below is less than `len`, and the caller vouches for `w`.
            let term = |n| unsafe {
                let (j, value) = row.get(n);
                value * w.get_unchecked(j * outputs + k)
            };
            let mut sums = [0.0; 4];
            for n in 0..len / 4 {
                sums.iter_mut().enumerate().for_each(|(lane, sum)| *sum += term(4 * n + lane));
            }
            *out = (len / 4 * 4..len).fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, n| sum + term(n));
        }
        return;
    }
    let mut at = 0;
    macro_rules! blocks {
        ($($n:literal),+) => {$(
            while at + ($n - 1) * lanes < outputs {
                let starts: [usize; $n] = std::array::from_fn(|v| (at + v * lanes).min(outputs - lanes));
                let mut sums = [S::f64s::splat(simd, 0.0); $n];
                for n in 0..len {
                    // SAFETY: `n` is less than `len`, and each vector ends within the feature's `K` values.
                    unsafe {
                        let (j, value) = row.get(n);
                        for v in 0..$n {
                            sums[v] = load::<S, f64>(simd, w.as_ptr().add(j * outputs + starts[v])).mul_add(value, sums[v]);
                        }
                    }
                }
                for v in 0..$n {
                    sums[v].store_slice(&mut out[starts[v]..][..lanes]);
                }
                at += $n * lanes;
            }
        )+};
    }
    blocks!(6, 5, 4, 3, 2, 1);
}

/// `w[j·K + k] += f(xⱼ)·factors[k]`, where `K` is the length of `factors`.
///
/// # Safety
/// `w` must hold `K` values for each feature.
#[inline(always)]
pub(super) unsafe fn add<S: Simd>(simd: S, row: &impl Entries, f: impl Fn(f64) -> f64, factors: &[f64], w: &mut [f64]) {
    let (outputs, lanes) = (factors.len(), S::f64s::LEN);
    let mut at = 0;
    macro_rules! blocks {
        ($($n:literal),+) => {$(
            while at + $n * lanes <= outputs {
                let mut held = [S::f64s::splat(simd, 0.0); $n];
                for v in 0..$n {
                    held[v] = S::f64s::from_slice(simd, &factors[at + v * lanes..][..lanes]);
                }
                for n in 0..row.len() {
                    // SAFETY: `n` is less than the length, and each vector ends within the feature's `K` values.
                    unsafe {
                        let (j, value) = row.get(n);
                        for v in 0..$n {
                            let from = j * outputs + at + v * lanes;
                            let w = w.get_unchecked_mut(from..from + lanes);
                            held[v].mul_add(f(value), S::f64s::from_slice(simd, w)).store_slice(w);
                        }
                    }
                }
                at += $n * lanes;
            }
        )+};
    }
    if outputs >= lanes {
        blocks!(6, 5, 4, 3, 2, 1);
    }
    for (k, &factor) in factors.iter().enumerate().skip(at) {
        // SAFETY: every `n` below is less than the length, and the caller vouches for `w`.
        let sum = |w: &[f64], n| unsafe {
            let (j, value) = row.get(n);
            (j * outputs + k, w.get_unchecked(j * outputs + k) + f(value) * factor)
        };
        // SAFETY: `sum` has read this place.
        let put = |w: &mut [f64], (place, sum): (usize, f64)| *unsafe { w.get_unchecked_mut(place) } = sum;
        // A row has no column twice, so four sums can be read before any is written.
        for n in 0..row.len() / 4 {
            for sum in [sum(w, 4 * n), sum(w, 4 * n + 1), sum(w, 4 * n + 2), sum(w, 4 * n + 3)] {
                put(w, sum);
            }
        }
        for n in row.len() / 4 * 4..row.len() {
            put(w, sum(w, n));
        }
    }
}

/// These leave out the intercept, and need a design whose centre is stored in its entries or absent.
impl Design<'_> {
    /// `out[k] = Σⱼ xⱼ·w[j·K + k]`
    pub fn row_dot(&self, row: usize, w: &[f64], out: &mut [f64]) {
        assert!(w.len() >= self.features() * out.len() && self.centre.is_none());
        // SAFETY: `w` was just checked.
        with_row!(self, row, row => unsafe {
            match out {
                [_] => vectorized!(simd => dot(simd, &row, w, &mut out[..1])),
                _ => vectorized!(simd => dot(simd, &row, w, out)),
            }
        })
    }

    /// `w[j·K + k] += xⱼ·factors[k]`
    pub fn row_add(&self, row: usize, factors: &[f64], w: &mut [f64]) {
        assert!(w.len() >= self.features() * factors.len() && self.centre.is_none());
        // SAFETY: `w` was just checked.
        with_row!(self, row, row => unsafe {
            match factors {
                [_] => vectorized!(simd => add(simd, &row, |x| x, &factors[..1], w)),
                _ => vectorized!(simd => add(simd, &row, |x| x, factors, w)),
            }
        })
    }

    /// Each row's `Σⱼ xⱼ²`.
    pub fn row_norms(&self) -> Vec<f64> {
        let mut norms = vec![0.0; self.rows()];
        parallel::fill(&mut norms, 1, self.parts(1, 0), &|rows, norms| {
            for (row, norm) in rows.zip(norms) {
                *norm = by_storage!(self, _ => self.dense_row(row).iter().map(|x| x * x).sum(), x => {
                    let values = x.row(self.stored_row(row)).1;
                    vectorized!(simd => dot_with(simd, values, values)).wide()
                });
            }
        });
        norms
    }

    /// Starts to fetch a row that will be wanted soon.
    pub fn prefetch_row(&self, row: usize) {
        fn fetch<T>(items: &[T]) {
            items.iter().step_by(64 / size_of::<T>()).take(32).for_each(|item| prefetch(item, Cache::First));
        }
        let row = self.stored_row(row);
        by_storage!(self, x => x.row(row).map_or((), fetch), x => {
            let (indices, values) = x.row(row);
            fetch(indices);
            if !x.is_ones {
                fetch(values);
            }
        })
    }
}
