//! The normal, Student and chi-squared tails, with full relative precision far out.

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

/// `P(|T| > t)` for Student's distribution, which is the incomplete beta function `I(ν/(ν + t²); ν/2, 1/2)`.
pub(super) fn student_two_sided(t: f64, freedom: f64) -> f64 {
    let (a, b) = (freedom / 2.0, 0.5);
    let (x, rest) = (
        1.0 / (1.0 + t * t / freedom),
        1.0 / (1.0 + freedom / (t * t)),
    );
    let front =
        (libm::lgamma(a + b) - libm::lgamma(a) - libm::lgamma(b) + a * x.ln() + b * rest.ln())
            .exp();
    // The fraction converges quickly on the near side of the mean.
    if x < (a + 1.0) / (a + b + 2.0) {
        front * beta_fraction(x, a, b) / a
    } else {
        1.0 - front * beta_fraction(rest, b, a) / b
    }
}

/// The continued fraction of the incomplete beta function (Abramowitz and Stegun, 26.5.8), by Lentz's method.
fn beta_fraction(x: f64, a: f64, b: f64) -> f64 {
    const MOST_TERMS: u32 = 1000;
    let (mut value, mut c, mut d) = (1.0, 1.0, 0.0);
    for n in 1..MOST_TERMS {
        let (m, reach) = (f64::from(n / 2), a + f64::from(n));
        let top = if n % 2 == 0 {
            m * (b - m)
        } else {
            -(a + m) * (a + b + m)
        };
        let term = top * x / (reach * (reach - 1.0));
        d = 1.0 / (1.0 + term * d);
        c = 1.0 + term / c;
        value *= c * d;
        if (c * d - 1.0).abs() <= f64::EPSILON {
            break;
        }
    }
    1.0 / value
}

/// The `t` with `P(|T| ≤ t) = level`.
pub(super) fn student_critical_value(level: f64, freedom: f64) -> f64 {
    // By bisection of its logarithm, since with one degree of freedom it can be 1e16.
    let (mut low, mut high) = (-50.0_f64, 50.0);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        if student_two_sided(middle.exp(), freedom) > 1.0 - level {
            low = middle
        } else {
            high = middle
        }
    }
    high.exp()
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
    ((0..freedom / 2).map(term).sum::<f64>() + if odd { libm::erfc(x.sqrt()) } else { 0.0 })
        .min(1.0)
}
