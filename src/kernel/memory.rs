//! Large buffers: huge pages for them, and an error in place of an abort where the system refuses one.
//!
//! What the system has free never chooses a method, so it cannot change a result.

use std::ops::{Deref, DerefMut};

#[cfg(feature = "io")]
use bytemuck::Zeroable;

use crate::outcomes::{Result, ensure};

/// A vector of zeros.
pub(crate) fn zeros<T: Clone + Default>(length: usize) -> Vec<T> {
    with_huge_pages(vec![T::default(); length])
}

/// Zeros that begin with a cache line, so that no vector of them lies across two.
pub(crate) struct Aligned {
    values: Vec<f32>,
    padding: usize,
}

impl Aligned {
    /// The values in a cache line.
    pub const LINE: usize = 16;

    pub fn zeros(length: usize) -> Self {
        let mut values = zeros::<f32>(length + Self::LINE);
        let padding = values
            .as_ptr()
            .align_offset(Self::LINE * size_of::<f32>())
            .min(Self::LINE);
        values.truncate(padding + length);
        Self { values, padding }
    }
}

impl Deref for Aligned {
    type Target = [f32];
    #[inline]
    fn deref(&self) -> &[f32] {
        &self.values[self.padding..]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.padding..]
    }
}

/// The same, or `None` if the system refuses the memory.
#[cfg(feature = "io")]
pub(crate) fn try_zeros<T: Zeroable>(length: usize) -> Option<Vec<T>> {
    bytemuck::try_zeroed_vec(length).ok().map(with_huge_pages)
}

/// Makes room for more items in a list that grows with a file.
#[cfg(feature = "io")]
#[inline]
pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    if list.capacity() - list.len() < more {
        list.try_reserve(more).map_err(|_| no_memory())?;
        *list = with_huge_pages(std::mem::take(list));
    }
    Ok(())
}

/// Fails unless there is room to spare for the many small things that come with more rows, such as their words.
#[cfg(feature = "frames")]
pub(crate) fn check_headroom() -> Result<()> {
    can_reserve(LARGE).then_some(()).ok_or_else(no_memory)
}

#[cfg(feature = "io")]
pub(crate) fn no_memory() -> crate::outcomes::Error {
    crate::outcomes::fail!(
        TooLarge,
        "the system refuses the memory for this table: take fewer rows or columns, or fit it in shards"
    )
}

/// Smaller requests are not worth a call to the system.
const LARGE: usize = 1 << 27;

/// Whether the system grants some bytes that are about to be taken in many pieces, such as the vectors of a fit. Those come
/// from `nalgebra` and from `clone`, which abort when they are refused. A refusal must end in an error.
pub(crate) fn can_reserve(bytes: usize) -> bool {
    if bytes < LARGE {
        return true;
    }
    let mut reserved = Vec::<u8>::new();
    let is_granted = reserved.try_reserve_exact(bytes).is_ok();
    // An allocation that is never used may be optimised away, and then always succeeds.
    std::hint::black_box(&reserved);
    is_granted
}

/// Fails unless the system [grants](can_reserve) the memory for some `f64`s.
pub(crate) fn check_memory(numbers: usize, purpose: &str) -> Result<()> {
    ensure!(
        can_reserve(numbers.saturating_mul(size_of::<f64>())),
        TooLarge,
        "{purpose} needs {:.1} GB, which the system refuses: take fewer rows, or renumber or hash the features into fewer columns",
        numbers as f64 * 8e-9
    );
    Ok(())
}

/// Touching fresh memory a small page at a time takes ten times as long as writing to it, and Linux may give huge pages only
/// on request.
#[cfg(all(target_os = "linux", not(miri)))]
fn with_huge_pages<T>(mut values: Vec<T>) -> Vec<T> {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<libc::c_void>();
    let before = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let whole = (values.capacity() * size_of::<T>()).saturating_sub(before) / HUGE_PAGE * HUGE_PAGE;
    if whole > 0 {
        // SAFETY: the range lies within the vector, and this advice changes no contents. If it fails, pages stay small.
        unsafe { libc::madvise(start.byte_add(before), whole, libc::MADV_HUGEPAGE) };
    }
    values
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn with_huge_pages<T>(values: Vec<T>) -> Vec<T> {
    values
}
