//! Products with one row at a time, for sparse passes and for the methods that step row by row.

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::simd::{Scalar, prefetch, vectorized};
use super::sparse::{Ones, SparseRow};

/// The scattered loads keep the processor from running this far ahead by itself.
const ENTRIES_AHEAD: usize = 512;

/// The stored entries of a row.
///
/// # Safety
/// For `n < len()`, `get(n)` must give a column below the design's number of features.
pub(super) unsafe trait Entries {
    fn len(&self) -> usize;
    /// # Safety
    /// `n` must be below `len()`.
    unsafe fn get(&self, n: usize) -> (usize, f64);
    /// Asks for what is stored some way after an entry, which in a pass is the rows that follow.
    #[inline(always)]
    fn fetch_after(&self, _: usize) {}
}

// SAFETY: a pattern's indices are below its width.
unsafe impl<T: Scalar, I: Copy + Into<u32>> Entries for SparseRow<'_, T, I> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.parts().0.len()
    }
    #[inline(always)]
    unsafe fn get(&self, n: usize) -> (usize, f64) {
        // SAFETY: the caller's promise, and both slices have the length of one span.
        unsafe { ((*self.parts().0.get_unchecked(n)).into() as usize, self.parts().1.get_unchecked(n).wide()) }
    }
    #[inline(always)]
    fn fetch_after(&self, n: usize) {
        prefetch(self.parts().0.as_ptr().wrapping_add(n + ENTRIES_AHEAD));
        prefetch(self.parts().1.as_ptr().wrapping_add(n + ENTRIES_AHEAD));
    }
}

// SAFETY: likewise.
unsafe impl<I: Copy + Into<u32>> Entries for Ones<'_, I> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.indices().len()
    }
    #[inline(always)]
    unsafe fn get(&self, n: usize) -> (usize, f64) {
        // SAFETY: the caller's promise.
        (unsafe { *self.indices().get_unchecked(n) }.into() as usize, 1.0)
    }
    #[inline(always)]
    fn fetch_after(&self, n: usize) {
        prefetch(self.indices().as_ptr().wrapping_add(n + ENTRIES_AHEAD));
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

/// Runs `$block::<LANES, VECTORS>(…, at)` on as many outputs at a time as fit in the registers, until none is left.
macro_rules! by_blocks {
    ($outputs:expr, $block:ident($($argument:expr),*)) => {
        match $outputs {
            2 => $block::<2, 1>($($argument,)* 0),
            3 => $block::<2, 2>($($argument,)* 0),
            4 => $block::<4, 1>($($argument,)* 0),
            5..8 => $block::<4, 2>($($argument,)* 0),
            outputs => for at in (0..outputs).step_by(32) {
                match (outputs - at).div_ceil(8) {
                    1 => $block::<8, 1>($($argument,)* at),
                    2 => $block::<8, 2>($($argument,)* at),
                    3 => $block::<8, 3>($($argument,)* at),
                    _ => $block::<8, 4>($($argument,)* at),
                }
            },
        }
    };
}

/// Where each vector of a block starts. The last one may overlap the one before, so that it ends with the outputs.
#[inline(always)]
fn starts<const LANES: usize, const VECTORS: usize>(at: usize, outputs: usize) -> [usize; VECTORS] {
    std::array::from_fn(|v| (at + v * LANES).min(outputs - LANES))
}

/// `out[k] = Σⱼ xⱼ·w[j·K + k]`, where `K` is the length of `out`.
///
/// # Safety
/// `w` must hold `K` values for each feature.
#[inline(always)]
pub(super) unsafe fn dot(row: &impl Entries, w: &[f64], out: &mut [f64]) {
    let [out] = out else {
        // SAFETY: the caller's promise.
        return unsafe { by_blocks!(out.len(), dot_block(row, w, out)) };
    };
    // SAFETY: every `n` below is less than the length, and the caller vouches for `w`.
    let term = |n| unsafe {
        let (j, value) = row.get(n);
        value * w.get_unchecked(j)
    };
    let mut sums = [0.0; 4];
    let rest = by_fours(
        row,
        #[inline(always)]
        |first| sums.iter_mut().enumerate().for_each(|(lane, sum)| *sum += term(first + lane)),
    );
    *out = rest.fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, n| sum + term(n));
}

/// Calls `four` with the first of each four entries, and returns those that are left.
#[inline(always)]
fn by_fours(row: &impl Entries, mut four: impl FnMut(usize)) -> std::ops::Range<usize> {
    let (len, eights) = (row.len(), row.len() / 8);
    for first in (0..eights).map(|n| 8 * n) {
        row.fetch_after(first);
        four(first);
        four(first + 4);
    }
    if len % 8 >= 4 {
        four(8 * eights);
    }
    len / 4 * 4..len
}

#[inline(always)]
unsafe fn dot_block<const LANES: usize, const VECTORS: usize>(
    row: &impl Entries,
    w: &[f64],
    out: &mut [f64],
    at: usize,
) {
    let (outputs, starts, mut sums) = (out.len(), starts::<LANES, VECTORS>(at, out.len()), [[0.0; LANES]; VECTORS]);
    for n in 0..row.len() {
        // SAFETY: `n` is less than the length.
        let (j, value) = unsafe { row.get(n) };
        for v in 0..VECTORS {
            // SAFETY: each vector ends within the feature's `K` values.
            let w = unsafe { *w.as_ptr().add(j * outputs + starts[v]).cast::<[f64; LANES]>() };
            (0..LANES).for_each(|lane| sums[v][lane] += value * w[lane]);
        }
    }
    (0..VECTORS).for_each(|v| out[starts[v]..][..LANES].copy_from_slice(&sums[v]));
}

/// `w[j·K + k] += f(xⱼ)·factors[k]`, where `K` is the length of `factors`.
///
/// # Safety
/// `w` must hold `K` values for each feature.
#[inline(always)]
pub(super) unsafe fn add(row: &impl Entries, f: impl Fn(f64) -> f64, factors: &[f64], w: &mut [f64]) {
    let &[factor] = factors else {
        // SAFETY: the caller's promise.
        return unsafe { by_blocks!(factors.len(), add_block(row, &f, factors, w)) };
    };
    // SAFETY: every `n` below is less than the length, and the caller vouches for `w`.
    let sum = |w: &[f64], n| unsafe {
        let (j, value) = row.get(n);
        (j, w.get_unchecked(j) + f(value) * factor)
    };
    // SAFETY: `sum` has read this place.
    let put = |w: &mut [f64], (place, sum): (usize, f64)| *unsafe { w.get_unchecked_mut(place) } = sum;
    // A row has no column twice, so four sums can be read before any is written.
    let rest = by_fours(
        row,
        #[inline(always)]
        |n| {
            for sum in [sum(w, n), sum(w, n + 1), sum(w, n + 2), sum(w, n + 3)] {
                put(w, sum);
            }
        },
    );
    for n in rest {
        put(w, sum(w, n));
    }
}

#[inline(always)]
unsafe fn add_block<const LANES: usize, const VECTORS: usize>(
    row: &impl Entries,
    f: &impl Fn(f64) -> f64,
    factors: &[f64],
    w: &mut [f64],
    at: usize,
) {
    let (outputs, starts) = (factors.len(), starts::<LANES, VECTORS>(at, factors.len()));
    // An earlier block has added the outputs before `at`.
    let mut held = [[0.0; LANES]; VECTORS];
    (0..VECTORS).for_each(|v| held[v].copy_from_slice(&factors[starts[v]..][..LANES]));
    if starts[0] < at {
        held[0][..at - starts[0]].fill(0.0);
    }
    for n in 0..row.len() {
        // SAFETY: `n` is less than the length, and each vector ends within the feature's `K` values.
        unsafe {
            let (j, value) = row.get(n);
            let (column, value) = (w.as_mut_ptr().add(j * outputs), f(value));
            // All are read before any is written, so the lanes that two vectors share get the same sum.
            let mut sums = [[0.0; LANES]; VECTORS];
            for v in 0..VECTORS {
                let old = *column.add(starts[v]).cast::<[f64; LANES]>();
                (0..LANES).for_each(|lane| sums[v][lane] = old[lane] + value * held[v][lane]);
            }
            (0..VECTORS).for_each(|v| *column.add(starts[v]).cast() = sums[v]);
        }
    }
}

/// How many rows before its turn a row is asked for.
const AHEAD: usize = 2;

/// These leave out the intercept, and need a design whose centre is stored in its entries or absent.
impl Design<'_> {
    /// `out[k] = Σⱼ xⱼ·w[j·K + k]`
    pub fn row_dot(&self, row: usize, w: &[f64], out: &mut [f64]) {
        assert!(w.len() >= self.features() * out.len() && self.centre.is_none());
        // SAFETY: `w` was just checked.
        with_row!(self, row, row => unsafe {
            match out {
                [_] => vectorized!(_ => dot(&row, w, &mut out[..1])),
                _ => vectorized!(_ => dot(&row, w, out)),
            }
        })
    }

    /// `w[j·K + k] += xⱼ·factors[k]`
    pub fn row_add(&self, row: usize, factors: &[f64], w: &mut [f64]) {
        assert!(w.len() >= self.features() * factors.len() && self.centre.is_none());
        // SAFETY: `w` was just checked.
        with_row!(self, row, row => unsafe {
            match factors {
                [_] => vectorized!(_ => add(&row, |x| x, &factors[..1], w)),
                _ => vectorized!(_ => add(&row, |x| x, factors, w)),
            }
        })
    }

    /// For each of some rows in turn, adds to `w` the multiple of the row that `factor` asks for. That gets the row's turn, its
    /// product with `w`, and `w` itself.
    pub fn step_by_rows(&self, rows: &[usize], w: &mut [f64], factor: &mut dyn FnMut(usize, f64, &mut [f64]) -> f64) {
        assert!(w.len() >= self.features() && self.centre.is_none());
        for (n, &row) in rows.iter().enumerate() {
            let upcoming = rows.get(n + AHEAD).map(|&row| self.stored_row(row));
            with_row!(self, row, entries => {
                let mut product = [0.0];
                // SAFETY: the length of `w` was checked, and `factor` cannot change it.
                unsafe { dot(&entries, w, &mut product) };
                upcoming.into_iter().for_each(|row| self.fetch(row, 0));
                let factor = factor(n, product[0], w);
                if factor != 0.0 {
                    // SAFETY: likewise.
                    unsafe { add(&entries, |x| x, &[factor], w) };
                }
                upcoming.into_iter().for_each(|row| self.fetch(row, 1));
            });
        }
    }

    /// Asks for one half of a stored row.
    #[inline(always)]
    fn fetch(&self, row: usize, half: usize) {
        #[inline(always)]
        fn lines<T>(items: &[T], half: usize) {
            let count = (size_of_val(items).div_ceil(128) + 1).min(32);
            let first = items.as_ptr().wrapping_byte_add(64 * half * count);
            (0..count).for_each(|line| prefetch(first.wrapping_byte_add(64 * line)));
        }
        by_storage!(self, x => lines(x.row(row).unwrap_or_default(), half), x => {
            let (indices, values) = x.row(row);
            lines(indices, half);
            if !x.is_ones {
                lines(values, half);
            }
        })
    }

    /// Starts to fetch a row that will be wanted soon.
    pub fn prefetch_row(&self, row: usize) {
        (0..2).for_each(|half| self.fetch(self.stored_row(row), half));
    }
}
