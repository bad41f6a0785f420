//! Vectorised exponential and logarithm, on the ranges that losses need.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::prelude::*;

/// Adding this to a small number leaves its nearest integer in the low bits.
const ROUND: f64 = (3_u64 << 51) as f64;

/// `ln 2` in two parts. The first has few enough bits for its multiples to be exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// `1/n!`
const EXP_SERIES: [f64; 14] = {
    let mut series = [1.0; 14];
    let mut n = 1;
    while n < 14 {
        series[n] = series[n - 1] / n as f64;
        n += 1;
    }
    series
};

/// `2/(2n + 1)`
const ATANH_SERIES: [f64; 10] = {
    let mut series = [0.0; 10];
    let mut n = 0;
    while n < 10 {
        series[n] = 2.0 / (2 * n + 1) as f64;
        n += 1;
    }
    series
};

/// Even and odd terms run as two chains, which halves the latency of Horner's rule.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, x: S::f64s, series: &[f64; N]) -> S::f64s {
    let square = x * x;
    let mut even = S::f64s::splat(simd, series[N - 2]);
    let mut odd = S::f64s::splat(simd, series[N - 1]);
    for pair in (0..N / 2 - 1).rev() {
        even = even.mul_add(square, series[2 * pair]);
        odd = odd.mul_add(square, series[2 * pair + 1]);
    }
    odd.mul_add(x, even)
}

/// `eˣ` for `x ≤ 0`, within 4 units in the last place.
///
/// Below `e⁻⁵⁰⁰` the result is 0, which keeps later products clear of slow subnormal numbers.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    let rounded = x.mul_add(LOG2_E, ROUND);
    let k = rounded - ROUND;
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    let two_to_k = S::f64s::from_bits((rounded.to_bits() + 1023) << 52);
    x.simd_lt(-500.0).select(
        S::f64s::splat(simd, 0.0),
        polynomial(simd, r, &EXP_SERIES) * two_to_k,
    )
}

/// `ln(1 + x)` for `0 ≤ x < 2⁵²`, within 4 units in the last place.
#[inline(always)]
pub(super) fn ln_1p<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    // With 2ᵏ the power of two nearest to 1 + x, the result is k·ln 2 + 2·atanh((1 + x − 2ᵏ)/(1 + x + 2ᵏ)).
    let exponent = x.mul_add(SQRT_2, SQRT_2).to_bits() >> 52;
    let two_to_k = S::f64s::from_bits(exponent << 52);
    let k = S::f64s::from_bits(exponent | ROUND.to_bits()) - (ROUND + 1023.0);
    let z = (x - (two_to_k - 1.0)) / (x + (two_to_k + 1.0));
    k.mul_add(LN_2, z * polynomial(simd, z * z, &ATANH_SERIES))
}
