//! Products with one row at a time, for sparse passes and for the methods that step row by row.

use super::design::{Design, by_storage};
use super::entries::{DenseRow, Entries};
use super::outputs;
use super::simd::{prefetch, vectorized};
use super::sparse::Ones;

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

/// `Σⱼ xⱼ·wⱼ`
///
/// # Safety
/// `w` must hold a value for each feature.
#[inline(always)]
pub(super) unsafe fn dot(row: &impl Entries, w: &[f64]) -> f64 {
    // SAFETY: every `n` below is less than the length, and the caller vouches for `w`.
    let term = |n| unsafe {
        let (j, value) = row.get(n);
        value * w.get_unchecked(j)
    };
    let mut sums = [0.0; 4];
    let rest = by_fours(
        row,
        #[inline(always)]
        |first| {
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum += term(first + lane);
            }
        },
    );
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for n in rest {
        sum += term(n);
    }
    sum
}

/// Calls `four` with the first of each four entries, and returns those that are left.
#[inline(always)]
fn by_fours(row: &impl Entries, mut four: impl FnMut(usize)) -> std::ops::Range<usize> {
    let len = row.len();
    let eights = row.len() / 8;
    for eight in 0..eights {
        row.fetch_after(8 * eight);
        four(8 * eight);
        four(8 * eight + 4);
    }
    if len % 8 >= 4 {
        four(8 * eights);
    }
    len / 4 * 4..len
}

/// `wⱼ += xⱼ·factor`, or with `SQUARES`, `wⱼ += xⱼ²·factor`.
///
/// # Safety
/// `w` must hold a value for each feature.
#[inline(always)]
pub(super) unsafe fn add<const SQUARES: bool>(row: &impl Entries, factor: f64, w: &mut [f64]) {
    // SAFETY: every `n` below is less than the length, and the caller vouches for `w`.
    let sum = |w: &[f64], n| unsafe {
        let (j, value) = row.get(n);
        (
            j,
            w.get_unchecked(j) + if SQUARES { value * value } else { value } * factor,
        )
    };
    let put = |w: &mut [f64], (place, sum): (usize, f64)| {
        // SAFETY: `sum` has read this place.
        *unsafe { w.get_unchecked_mut(place) } = sum;
    };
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
                [out] => *out = vectorized!(_ => dot(&row, w)),
                _ => outputs::dots(&[row], w, out.len(), out),
            }
        })
    }

    /// `w[j·K + k] += xⱼ·factors[k]`
    pub fn row_add(&self, row: usize, factors: &[f64], w: &mut [f64]) {
        assert!(w.len() >= self.features() * factors.len() && self.centre.is_none());
        // SAFETY: `w` was just checked.
        with_row!(self, row, row => unsafe {
            match factors {
                &[factor] => vectorized!(_ => add::<false>(&row, factor, w)),
                _ => outputs::add(&[row], factors, factors.len(), false, w),
            }
        })
    }

    /// For each of some rows in turn, adds to `w` the multiple of the row that `factor` asks for. That gets the row's turn, its
    /// product with `w`, and `w` itself.
    pub fn step_by_rows(
        &self,
        rows: &[usize],
        w: &mut [f64],
        factor: &mut dyn FnMut(usize, f64, &mut [f64]) -> f64,
    ) {
        assert!(w.len() >= self.features() && self.centre.is_none());
        for (n, &row) in rows.iter().enumerate() {
            let upcoming = rows.get(n + AHEAD).map(|&row| self.stored_row(row));
            with_row!(self, row, entries => {
                // SAFETY: the length of `w` was checked, and `factor` cannot change it.
                let product = unsafe { dot(&entries, w) };
                upcoming.into_iter().for_each(|row| self.fetch(row, 0));
                let factor = factor(n, product, w);
                if factor != 0.0 {
                    // SAFETY: likewise.
                    unsafe { add::<false>(&entries, factor, w) };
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
            for line in 0..count {
                prefetch(first.wrapping_byte_add(64 * line));
            }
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
        for half in 0..2 {
            self.fetch(self.stored_row(row), half);
        }
    }
}
