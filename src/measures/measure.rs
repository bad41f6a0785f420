use std::f64::consts::{LN_2, LOG2_E};

use crate::models::softplus;
use crate::outcomes::{Result, ensure};

/// A pointwise error of a score `s` for a label `y = ±1`.
///
/// ```
/// use logitron::Measure;
///
/// assert_eq!(Measure::ZeroOne.error(-0.5, true), 1.0);
/// assert_eq!(Measure::Squared.error(-0.5, true), 2.25);
/// assert_eq!(Measure::ScaledCrossEntropy.error(0.0, true), 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Measure {
    /// 1 for a wrong prediction, where a score of 0 predicts the negative class.
    ZeroOne,
    /// `(y·s − 1)²`, which bounds the 0/1 error from above.
    Squared,
    /// `ln(1 + e^(−y·s))`
    CrossEntropy,
    /// `log₂(1 + e^(−y·s))`, which bounds the 0/1 error from above.
    ScaledCrossEntropy,
}

impl Measure {
    /// The error of one score. [`Truth::mean_error`](crate::Truth::mean_error) averages it.
    pub fn error(self, score: f64, positive: bool) -> f64 {
        let margin = if positive { score } else { -score };
        match self {
            Self::ZeroOne => f64::from((score > 0.0) != positive),
            Self::Squared => (margin - 1.0).powi(2),
            Self::CrossEntropy => softplus(-margin),
            Self::ScaledCrossEntropy => softplus(-margin) * LOG2_E,
        }
    }
}

/// The Vapnik–Chervonenkis bound on the 0/1 error of new rows, which holds with probability `1 − δ`:
///
/// `E_out ≤ E_in + √((8/N)·ln(4·((2N)^d + 1)/δ))`
///
/// `training_error` is the mean 0/1 error, or a bound of it such as the scaled cross-entropy. A binary linear model has
/// `d` = features + 1. The bound is loose, and often above 1: held-out rows give a far better estimate.
///
/// ```
/// assert!(logitron::generalization_bound(0.1, 1_000_000, 21, 0.05)? < 0.15);
/// assert!(logitron::generalization_bound(0.1, 1000, 21, 0.05)? > 1.0);
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Errors
/// If there are no rows, the error is negative or not finite, or `delta` is not between 0 and 1.
pub fn generalization_bound(
    training_error: f64,
    rows: usize,
    vc_dimension: usize,
    delta: f64,
) -> Result<f64> {
    crate::outcomes::non_negative("training_error", training_error)?;
    ensure!(
        rows > 0 && delta > 0.0 && delta < 1.0,
        InvalidSetting,
        "the bound needs one or more rows and a `delta` between 0 and 1, not {rows} and {delta}"
    );
    let growth = softplus(vc_dimension as f64 * (2.0 * rows as f64).ln());
    Ok(training_error + (8.0 / rows as f64 * (2.0 * LN_2 + growth - delta.ln())).sqrt())
}
