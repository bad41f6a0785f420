//! A prior that draws the variances of `ridge(..)` terms toward each other.
//!
//! One or two coefficients say little about their variance, so a small table would drop some weak terms and leave others almost free.
//! Each variance `τ` therefore has a scaled inverse chi-squared prior, as if its term had a few more coefficients of the common size
//! `τ₀`. Minus its logarithm is `½·ν·(ln(τ/τ₀) + τ₀/τ − 1)`, which is least where `τ₀` is the harmonic mean of all.

use nalgebra::DMatrix;

/// `ν`. On seventeen public tables, 4 and 10 predicted about equally well, and better than 0.
const PRIOR_COEFFICIENTS: f64 = 4.0;

/// Each pooled block, with what makes its variance comparable: a number's own variance, or 1 for indicators.
pub(super) struct Pooling(pub Vec<(usize, f64)>);

impl Pooling {
    /// Each pooled block's `τ₀/τ`.
    fn ratios(&self, variances: &[f64]) -> Vec<(usize, f64)> {
        let precision = |&(block, unit): &(usize, f64)| (block, (variances[block] * unit).recip());
        let mean = self.0.iter().map(|own| precision(own).1).sum::<f64>() / self.0.len() as f64;
        self.0
            .iter()
            .map(precision)
            .map(|(block, own)| (block, own / mean))
            .collect()
    }

    pub fn penalty(&self, variances: &[f64]) -> f64 {
        -0.5 * PRIOR_COEFFICIENTS
            * self
                .ratios(variances)
                .iter()
                .map(|(_, ratio)| ratio.ln())
                .sum::<f64>()
    }

    /// Adds its slopes and its expected Hessian by the variances' logarithms.
    pub fn add_derivatives(
        &self,
        variances: &[f64],
        slopes: &mut [f64],
        hessian: &mut DMatrix<f64>,
    ) {
        for (block, ratio) in self.ratios(variances) {
            slopes[block] += 0.5 * PRIOR_COEFFICIENTS * (1.0 - ratio);
            for &(other, _) in &self.0 {
                hessian[(block, other)] += 0.5
                    * PRIOR_COEFFICIENTS
                    * (f64::from(block == other) - 1.0 / self.0.len() as f64);
            }
        }
    }

    /// Whether others hold a block's variance back from zero.
    pub fn holds(&self, block: usize) -> bool {
        self.0.len() > 1 && self.0.iter().any(|own| own.0 == block)
    }
}
