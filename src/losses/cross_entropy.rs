use std::f64::consts::LOG2_E;

use super::{Block, LinkFunction, LogOdds, Loss};
use crate::kernel::{Real, cross_entropy};

/// The logistic function `θ(s) = 1/(1 + e⁻ˢ)`, which turns log-odds into a probability.
///
/// ```
/// assert_eq!(logitron::logistic(0.0), 0.5);
/// assert_eq!(logitron::logistic(-1e9), 0.0);
/// ```
pub fn logistic<T: Real>(score: T) -> T {
    let e = (-score.abs()).exp();
    (if score >= T::zero() { T::one() } else { e }) / (T::one() + e)
}

/// `ln(1 + e^(−y·s))`, the loss of [`LogisticRegression`](crate::LogisticRegression).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CrossEntropy;

impl Loss for CrossEntropy {
    fn evaluate(&self, block: &mut Block<'_>) {
        if let ([score], [target], false) = (block.scores, block.targets, block.needs_values()) {
            // A step of SGD has one row, which would leave the vector lanes empty. This form keeps the digits of both tails.
            let nearer = f64::from(*target > 0.5);
            let sign = 1.0 - 2.0 * nearer;
            block.out.slopes[0] = sign / (1.0 + (-sign * score).exp()) + (nearer - target);
        } else {
            cross_entropy(block.scores, block.targets, &mut block.out);
        }
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        // The probability of the wrong class.
        let p = -y * slope;
        if !(p > 0.0 && p < 1.0) {
            return Some(if p == 0.0 || p == 1.0 {
                0.0
            } else {
                f64::INFINITY
            });
        }
        Some(p * p.ln() + (1.0 - p) * (-p).ln_1p())
    }

    fn link(&self) -> Option<LinkFunction> {
        Some(LinkFunction::Logit)
    }
}

impl LogOdds for CrossEntropy {}

/// `log₂(1 + e^(−y·s))`: the cross-entropy in bits, which bounds the 0/1 error from above.
///
/// ```
/// use logitron::{LinearClassifier, ScaledCrossEntropy};
///
/// let model = LinearClassifier::with_loss(ScaledCrossEntropy).fit(&[[1.0_f64], [1.0]], &[0, 1])?;
/// assert!((model.report().objective() - 1.0).abs() < 1e-12);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScaledCrossEntropy;

impl Loss for ScaledCrossEntropy {
    fn evaluate(&self, block: &mut Block<'_>) {
        CrossEntropy.evaluate(block);
        for output in block.outputs() {
            for output in output.iter_mut() {
                *output *= LOG2_E;
            }
        }
    }

    fn conjugate(&self, slope: f64, y: f64) -> Option<f64> {
        CrossEntropy
            .conjugate(slope / LOG2_E, y)
            .map(|nats| LOG2_E * nats)
    }

    fn link(&self) -> Option<LinkFunction> {
        Some(LinkFunction::Logit)
    }
}

impl LogOdds for ScaledCrossEntropy {}
