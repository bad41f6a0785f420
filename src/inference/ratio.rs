//! Likelihood-ratio tests.

use std::fmt;

use super::display::p_value;
use super::distribution::chi_squared_tail;
use super::{Fit, Inference};
use crate::base::{Result, ensure};

/// A likelihood-ratio test of a smaller model within a larger one.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// let x = [[1.0, 4.0], [2.0, 1.0], [3.0, 5.0], [4.0, 2.0], [5.0, 6.0], [6.0, 3.0], [7.0, 1.0], [8.0, 4.0]];
/// let (first_column, y) = (x.map(|row| [row[0]]), [0, 1, 1, 0, 0, 1, 0, 1]);
/// let larger = LogisticRegression::new().infer(&Dataset::new(&x, &y)?)?;
/// let test = larger.test_against(&LogisticRegression::new().infer(&Dataset::new(&first_column, &y)?)?)?;
/// assert!(test.degrees_of_freedom() == 1 && test.p_value() > 0.05);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LikelihoodRatio {
    statistic: f64,
    degrees_of_freedom: usize,
}

impl LikelihoodRatio {
    fn new(gain: f64, degrees_of_freedom: usize) -> Self {
        Self { statistic: if degrees_of_freedom == 0 { 0.0 } else { (2.0 * gain).max(0.0) }, degrees_of_freedom }
    }

    /// Twice the gain in log-likelihood.
    pub fn statistic(self) -> f64 {
        self.statistic
    }

    /// The number of added coefficients.
    pub fn degrees_of_freedom(self) -> usize {
        self.degrees_of_freedom
    }

    /// The chi-squared probability of so large a gain if they were all 0.
    pub fn p_value(self) -> f64 {
        chi_squared_tail(self.statistic, self.degrees_of_freedom)
    }
}

impl fmt::Display for LikelihoodRatio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chi-squared {:.4} on {} df, p {}", self.statistic, self.degrees_of_freedom, p_value(self.p_value()))
    }
}

impl<L> Inference<'_, L> {
    /// The test against the model with only the intercepts and the offsets.
    ///
    /// For Firth's fit it compares penalised likelihoods, both with the full model's prior.
    ///
    /// # Errors
    /// If the standard errors are sandwich ones, which say that the likelihood is not to be trusted.
    pub fn null_test(&self) -> Result<LikelihoodRatio> {
        let fit = &self.fit;
        fit.trust_likelihood("a likelihood-ratio test")?;
        let intercepts = if fit.risk.shape().intercept { self.classes.len() - 1 } else { 0 };
        Ok(LikelihoodRatio::new(fit.maximum - fit.null_maximum.clone()?, self.parameters().saturating_sub(intercepts)))
    }

    /// The test against a smaller model of the same rows. That it is nested is up to you.
    ///
    /// # Errors
    /// If the other model is not smaller, fits better or has other class totals, or if either is Firth's or has
    /// sandwich errors.
    pub fn test_against(&self, smaller: &Inference<'_, L>) -> Result<LikelihoodRatio> {
        let totals = |fit: &Fit<'_>| {
            fit.trust_likelihood("a likelihood-ratio test")?;
            ensure!(
                !fit.firth,
                Unsupported,
                "Firth fits of two sizes have different priors, so their likelihoods do not compare: use `profile_interval`"
            );
            let unit = fit.risk.shape().observations;
            fit.risk.sum(&|shard| shard.data.class_weights().iter().map(|v| v * shard.shape.scale * unit).collect())
        };
        let (own, other) = (totals(&self.fit)?, totals(&smaller.fit)?);
        ensure!(
            own.len() == other.len() && own.iter().zip(&other).all(|(a, b)| (a - b).abs() <= 1e-9 * a),
            Shape,
            "the two models were fitted to different rows, so their likelihoods do not compare: fit both to the rows that they share"
        );
        let gain = self.log_likelihood() - smaller.log_likelihood();
        ensure!(
            self.parameters() > smaller.parameters() && gain >= 1e-9 * self.log_likelihood(),
            Unsupported,
            "the other model is not nested in this one: it must have fewer parameters, and cannot fit better"
        );
        Ok(LikelihoodRatio::new(gain, self.parameters() - smaller.parameters()))
    }
}
