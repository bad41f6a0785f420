//! The few vector operations that matrix products need, on the widest registers that the processor has.
//!
//! `fearless_simd` has AVX-512 only from Ice Lake on. Products need just its foundation, which Skylake has too.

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
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };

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
        lanes.simd_ge(self.splat(first)).select(vector, self.splat(T::ZERO))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::super::simd::{Avx512F, Scalar};
    use super::Lanes;

    /// Runs the first intrinsic for `f32`, and the second for `f64`.
    macro_rules! by_scalar {
        ($single:ident, $double:ident, $($vector:expr),+) => {
            if size_of::<T>() == 4 { $single($($vector),+) } else { _mm512_castpd_ps($double($(_mm512_castps_pd($vector)),+)) }
        };
    }

    impl<T: Scalar> Lanes<T> for Avx512F {
        type Vector = __m512;
        const LEN: usize = 64 / size_of::<T>();
        const REGISTERS: usize = 32;

        #[inline(always)]
        fn splat(self, value: T) -> __m512 {
            // SAFETY: `self` proves that the instructions exist.
            unsafe {
                match size_of::<T>() {
                    4 => _mm512_set1_ps(value.single()),
                    _ => _mm512_castpd_ps(_mm512_set1_pd(value.wide())),
                }
            }
        }

        #[inline(always)]
        unsafe fn load(self, from: *const T) -> __m512 {
            // SAFETY: the caller's promise.
            unsafe { from.cast::<__m512>().read_unaligned() }
        }

        #[inline(always)]
        fn sub(self, a: __m512, b: __m512) -> __m512 {
            // SAFETY: `self` proves that the instructions exist.
            unsafe { by_scalar!(_mm512_sub_ps, _mm512_sub_pd, a, b) }
        }

        #[inline(always)]
        fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
            // SAFETY: likewise.
            unsafe { by_scalar!(_mm512_fmadd_ps, _mm512_fmadd_pd, a, b, c) }
        }

        #[inline(always)]
        fn add_to(self, vector: __m512, to: &mut [T]) {
            let to = to[..64 / size_of::<T>()].as_mut_ptr().cast::<__m512>();
            // SAFETY: likewise, and the slice holds a whole vector.
            unsafe { to.write_unaligned(by_scalar!(_mm512_add_ps, _mm512_add_pd, to.read_unaligned(), vector)) }
        }

        #[inline(always)]
        fn sum(self, vector: __m512) -> T {
            // SAFETY: `self` proves that the instructions exist.
            T::of(unsafe {
                match size_of::<T>() {
                    4 => _mm512_reduce_add_ps(vector).into(),
                    _ => _mm512_reduce_add_pd(_mm512_castps_pd(vector)),
                }
            })
        }

        #[inline(always)]
        fn last(self, vector: __m512, keep: usize) -> __m512 {
            let dropped = 16 - keep * size_of::<T>() / 4;
            // SAFETY: likewise.
            unsafe { _mm512_maskz_mov_ps((0xffff_u32 << dropped) as u16, vector) }
        }
    }
}

/// Compiles an expression once for each kind of [`Lanes`], and runs the widest. What it calls must be `#[inline(always)]`.
macro_rules! widest {
    ($lanes:ident => $body:expr) => {{
        use $crate::kernel::lanes::Portable;
        #[cfg(target_arch = "x86_64")]
        {
            use $crate::kernel::simd::{level, vectorized};
            // Declared here, it has the caller's name in a profile.
            #[target_feature(enable = "avx512f")]
            fn avx512<R>(job: impl FnOnce() -> R) -> R {
                job()
            }
            let level = level();
            if let Some($lanes) = level.products {
                // SAFETY: the token proves that the processor has the feature.
                unsafe {
                    avx512(
                        #[inline(always)]
                        || $body,
                    )
                }
            } else if let Some(token) = level.simd.as_avx2() {
                vectorized!(@with token, simd => { let $lanes = Portable(simd); $body })
            } else {
                let token = level.simd.as_sse2().expect("SSE2 is part of x86-64");
                vectorized!(@with token, simd => { let $lanes = Portable(simd); $body })
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        {
            $crate::kernel::simd::vectorized!(simd => { let $lanes = Portable(simd); $body })
        }
    }};
}
pub(super) use widest;
