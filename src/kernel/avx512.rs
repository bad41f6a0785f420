//! [`Lanes`] on the foundation of AVX-512, which Skylake has too. `fearless_simd` has AVX-512 only from Ice Lake on.

use std::arch::x86_64::*;

use super::lanes::Lanes;
use super::simd::{Avx512F, Scalar};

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
        unsafe {
            to.write_unaligned(by_scalar!(
                _mm512_add_ps,
                _mm512_add_pd,
                to.read_unaligned(),
                vector
            ))
        }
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
