//! The normal and chi-squared tails, with full relative precision far out.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

/// `P(|Z| > z)`
pub(super) fn two_sided(z: f64) -> f64 {
    libm::erfc(z.abs() * FRAC_1_SQRT_2)
}

/// The `z` with `P(|Z| ≤ z) = level`.
pub(super) fn critical_value(level: f64) -> f64 {
    // The tail's logarithm is concave, so Newton's method comes down to the root from any start beyond it.
    (0..40).fold(9.0, |z: f64, _| {
        let (tail, density) = (two_sided(z), (2.0 / PI).sqrt() * (-0.5 * z * z).exp());
        z + (tail.ln() - (-level).ln_1p()) * tail / density
    })
}

/// `P(χ² > statistic)`, which is a finite sum for whole degrees of freedom.
pub(super) fn chi_squared_tail(statistic: f64, freedom: usize) -> f64 {
    if statistic <= 0.0 || freedom == 0 {
        return 1.0;
    }
    let (x, odd) = (statistic / 2.0, freedom % 2 == 1);
    let term = |n: usize| {
        let power = n as f64 + if odd { 0.5 } else { 0.0 };
        (power * x.ln() - x - libm::lgamma(power + 1.0)).exp()
    };
    ((0..freedom / 2).map(term).sum::<f64>() + if odd { libm::erfc(x.sqrt()) } else { 0.0 }).min(1.0)
}
