//! The few vector operations that matrix products need, on the widest registers that the processor has.

use fearless_simd::prelude::*;

use super::simd::{Scalar, Vector};

/// An instruction set. A value of the type proves that the processor has it.
pub(super) trait Lanes<T>: Copy {
    type Vector: Copy;
    const LEN: usize;
    const REGISTERS: usize;

    fn splat(self, value: T) -> Self::Vector;
    /// # Safety
    /// A whole vector must be readable at `from`.
    unsafe fn load(self, from: *const T) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a·b + c`
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Adds a vector to the start of a slice.
    fn add_to(self, vector: Self::Vector, to: &mut [T]);
    fn sum(self, vector: Self::Vector) -> T;
    /// Zeroes all lanes but the last `keep`. A ragged end is read as a whole vector that overlaps the one before it.
    fn last(self, vector: Self::Vector, keep: usize) -> Self::Vector;
}

#[derive(Clone, Copy)]
pub(super) struct Portable<S>(pub S);

impl<S: Simd, T: Scalar> Lanes<T> for Portable<S> {
    type Vector = Vector<T, S>;
    const LEN: usize = Vector::<T, S>::LEN;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") {
        32
    } else {
        16
    };

    #[inline(always)]
    fn splat(self, value: T) -> Self::Vector {
        Self::Vector::splat(self.0, value)
    }

    #[inline(always)]
    unsafe fn load(self, from: *const T) -> Self::Vector {
        // SAFETY: the caller's promise.
        unsafe { super::simd::load(self.0, from) }
    }

    #[inline(always)]
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        a - b
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector {
        a.mul_add(b, c)
    }

    #[inline(always)]
    fn add_to(self, vector: Self::Vector, to: &mut [T]) {
        let to = &mut to[..Self::Vector::LEN];
        (Self::Vector::from_slice(self.0, to) + vector).store_slice(to);
    }

    #[inline(always)]
    fn sum(self, vector: Self::Vector) -> T {
        vector.reduce_sum()
    }

    #[inline(always)]
    fn last(self, vector: Self::Vector, keep: usize) -> Self::Vector {
        let lanes = Self::Vector::from_fn(self.0, |lane| T::from(lane as u8));
        let first = T::from((Self::Vector::LEN - keep) as u8);
        lanes
            .simd_ge(self.splat(first))
            .select(vector, self.splat(T::ZERO))
    }
}

/// Compiles an expression once for each kind of [`Lanes`], and runs the widest. What it calls must be `#[inline(always)]`.
///
/// A profile shows it under the name of the function that holds it, followed by the `$name`.
macro_rules! widest {
    ($name:ident: $lanes:ident => $body:expr) => {{
        use $crate::kernel::lanes::Portable;
        #[cfg(target_arch = "x86_64")]
        {
            use $crate::kernel::simd::{level, run_at};
            mod $name {
                #[target_feature(enable = "avx512f")]
                pub(in crate::kernel) fn avx512<R>(job: impl FnOnce() -> R) -> R {
                    job()
                }
                $crate::kernel::simd::entry_point!(avx2: Avx2);
                $crate::kernel::simd::entry_point!(sse2: Sse2);
            }
            let level = level();
            if let Some($lanes) = level.products {
                // SAFETY: the token proves that the processor has the feature.
                unsafe { $name::avx512(#[inline(always)] || $body) }
            } else if let Some(token) = level.simd.as_avx2() {
                run_at!($name::avx2(token), simd => { let $lanes = Portable(simd); $body })
            } else {
                let token = level.simd.as_sse2().expect("SSE2 is part of x86-64");
                run_at!($name::sse2(token), simd => { let $lanes = Portable(simd); $body })
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            $crate::kernel::simd::vectorized!(simd => { let $lanes = Portable(simd); $body })
        }
    }};
}
pub(super) use widest;
