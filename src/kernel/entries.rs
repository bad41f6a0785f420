//! One view of a row's stored entries, for each kind of storage.

use super::dense::Dense;
use super::simd::{Scalar, prefetch};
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
        unsafe {
            (
                (*self.parts().0.get_unchecked(n)).into() as usize,
                self.parts().1.get_unchecked(n).wide(),
            )
        }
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
        (
            unsafe { *self.indices().get_unchecked(n) }.into() as usize,
            1.0,
        )
    }
    #[inline(always)]
    fn fetch_after(&self, n: usize) {
        prefetch(self.indices().as_ptr().wrapping_add(n + ENTRIES_AHEAD));
    }
}

pub(super) struct DenseRow<'a, T> {
    x: &'a Dense<'a, T>,
    row: usize,
}

impl<'a, T> DenseRow<'a, T> {
    #[inline(always)]
    pub fn new(x: &'a Dense<'a, T>, row: usize) -> Self {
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
