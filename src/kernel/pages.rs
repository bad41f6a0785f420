//! Large buffers. Touching fresh memory a small page at a time takes ten times as long as writing to it.

/// A vector of zeros, which asks for huge pages where the system gives them only on request.
pub(crate) fn zeros<T: Clone + Default>(length: usize) -> Vec<T> {
    let values = vec![T::default(); length];
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn madvise(start: *mut c_void, length: usize, advice: c_int) -> c_int;
        }
        const MADV_HUGEPAGE: c_int = 14;
        const HUGE_PAGE: usize = 2 << 20;
        let start = values.as_ptr().cast::<c_void>().cast_mut();
        let before = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let whole = size_of_val(&*values).saturating_sub(before) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the range lies within the vector, and this advice changes no contents. If it fails, pages stay small.
            unsafe { madvise(start.byte_add(before), whole, MADV_HUGEPAGE) };
        }
    }
    values
}
