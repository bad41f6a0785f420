//! Tests that several coefficients are all zero.

use std::fmt;
use std::ops::ControlFlow;

use nalgebra::DVector;

use super::Inference;
use super::display::p_value;
use super::distribution::chi_squared_tail;
use super::errors::Errors;
use super::fit::Fit;
use crate::base::{Result, ensure, fail, listing};
use crate::kernel::Cholesky;
use crate::learn::Moves;

const RATIO: &str = "a likelihood-ratio test";

/// A likelihood-ratio or Wald test that some coefficients are all zero.
///
/// ```
/// use logitron::{Dataset, LogisticRegression};
///
/// let x = [[1.0, 4.0], [2.0, 1.0], [3.0, 5.0], [4.0, 2.0], [5.0, 6.0], [6.0, 3.0], [7.0, 1.0], [8.0, 4.0]];
/// let data = Dataset::new(&x, &[0, 1, 1, 0, 0, 1, 0, 1])?.feature_names(["dose", "age"]);
/// let test = LogisticRegression::new().infer(&data)?.likelihood_ratio_test(["age"])?;
/// assert!(test.degrees_of_freedom() == 1 && test.p_value() > 0.05);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChiSquaredTest {
    statistic: f64,
    degrees_of_freedom: usize,
}

impl ChiSquaredTest {
    fn of_gain(gain: f64, degrees_of_freedom: usize) -> Self {
        Self { statistic: if degrees_of_freedom == 0 { 0.0 } else { (2.0 * gain).max(0.0) }, degrees_of_freedom }
    }

    /// Twice the gain in log-likelihood, or Wald's `wᵀV⁻¹w` for the tested coefficients and their covariance.
    pub fn statistic(self) -> f64 {
        self.statistic
    }

    /// The number of tested coefficients.
    pub fn degrees_of_freedom(self) -> usize {
        self.degrees_of_freedom
    }

    /// The chi-squared probability of so large a statistic if they were all 0.
    pub fn p_value(self) -> f64 {
        chi_squared_tail(self.statistic, self.degrees_of_freedom)
    }
}

impl fmt::Display for ChiSquaredTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chi-squared {:.4} on {} df, p {}", self.statistic, self.degrees_of_freedom, p_value(self.p_value()))
    }
}

impl<L> Inference<'_, L> {
    /// The likelihood-ratio test against the model with only the intercepts and the offsets.
    ///
    /// For Firth's fit it compares penalised likelihoods, both with the full model's prior.
    ///
    /// # Errors
    /// If the standard errors are sandwich ones, which say that the likelihood is not to be trusted.
    pub fn null_test(&self) -> Result<ChiSquaredTest> {
        let (fit, layout) = (&self.fit, self.fit.risk.layout());
        fit.trust_likelihood(RATIO)?;
        let tested: Vec<usize> = fit.free.iter().copied().filter(|&j| layout.feature(j).is_some()).collect();
        let null = if fit.firth { fit.maximum_without(&tested)? } else { fit.null_log_likelihood };
        Ok(ChiSquaredTest::of_gain(fit.maximum - null, tested.len()))
    }

    /// The likelihood-ratio test that the named features, such as the levels of a factor, have no effect on any class.
    ///
    /// It refits with their coefficients held at zero. Firth's fit keeps the full model's prior in that refit, and under
    /// separation this test is far better than the table's.
    ///
    /// # Errors
    /// If a name is no feature's, all are aliased, or the standard errors are sandwich ones.
    pub fn likelihood_ratio_test(&self, features: impl IntoIterator<Item = impl AsRef<str>>) -> Result<ChiSquaredTest> {
        self.fit.trust_likelihood(RATIO)?;
        let tested = self.fit.unknowns_of(features)?;
        Ok(ChiSquaredTest::of_gain(self.fit.maximum - self.fit.maximum_without(&tested)?, tested.len()))
    }

    /// Wald's test of the same hypothesis. It needs no refit, and follows robust and clustered errors.
    ///
    /// # Errors
    /// If a name is no feature's, all are aliased, or their covariance is singular, as with too few clusters.
    pub fn wald_test(&self, features: impl IntoIterator<Item = impl AsRef<str>>) -> Result<ChiSquaredTest> {
        let (fit, tested) = (&self.fit, self.fit.unknowns_of(features)?);
        let factor = Cholesky::new(fit.covariance.select_rows(&tested).select_columns(&tested));
        // The groups' scores sum to zero, so their covariance has a rank below their number, whatever rounding shows.
        let few_groups = matches!(fit.errors, Errors::Clustered(groups) if groups <= tested.len());
        ensure!(
            factor.weak().is_empty() && !few_groups,
            Numerical,
            "the covariance of these {} coefficients is singular with {}: test fewer at once",
            tested.len(),
            fit.errors
        );
        let mut w = fit.w.select_rows(&tested);
        factor.forward(w.as_mut_slice());
        Ok(ChiSquaredTest { statistic: w.norm_squared(), degrees_of_freedom: tested.len() })
    }

    /// The likelihood-ratio test against a smaller model of the same rows. That it is nested is up to you.
    ///
    /// # Errors
    /// If the other model is not smaller, fits better or has other class totals, or if either is Firth's or has
    /// sandwich errors.
    pub fn test_against(&self, smaller: &Inference<'_, L>) -> Result<ChiSquaredTest> {
        let totals = |fit: &Fit<'_>| {
            fit.trust_likelihood(RATIO)?;
            ensure!(
                !fit.firth,
                Unsupported,
                "Firth fits of two sizes have different priors, so their likelihoods do not compare: use `likelihood_ratio_test` on the larger"
            );
            let unit = fit.risk.outline().observations;
            fit.risk.sum(&|shard| shard.data.class_weights().iter().map(|v| v * shard.outline.scale * unit).collect())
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
        Ok(ChiSquaredTest::of_gain(gain, self.parameters() - smaller.parameters()))
    }
}

impl Fit<'_> {
    /// The estimated coefficients of some features, for all classes.
    fn unknowns_of(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<usize>> {
        let layout = self.risk.layout();
        let known: Vec<String> = (0..layout.features).map(|column| self.name(column)).collect();
        let mut chosen = vec![false; layout.columns()];
        for name in names {
            let name = name.as_ref();
            ensure!(
                known.iter().any(|known| known == name),
                InvalidSetting,
                "there is no feature `{name}`: the fit has {}",
                listing(&known)
            );
            chosen.iter_mut().zip(&known).for_each(|(chosen, known)| *chosen |= known == name);
        }
        let unknowns: Vec<usize> =
            self.free.iter().copied().filter(|&unknown| chosen[layout.column(unknown)]).collect();
        ensure!(!unknowns.is_empty(), InvalidSetting, "there is nothing to test: name a feature that is not aliased");
        Ok(unknowns)
    }

    /// The greatest log-likelihood, with any prior, among the points at which some coefficients are zero.
    fn maximum_without(&self, held: &[usize]) -> Result<f64> {
        let lost = || {
            fail!(NotConverged, "the smaller model's likelihood has no digits left: look for extreme values or offsets")
        };
        let rest: Vec<usize> = (0..self.free.len()).filter(|&place| !held.contains(&self.free[place])).collect();
        let likelihood = self.likelihood();
        let mut starts = vec![DVector::zeros(self.w.len())];
        if self.firth {
            // Its likelihood can have several peaks, so the one nearest to the full fit is tried too.
            let mut pull = self.w.select_rows(held);
            Cholesky::new(self.covariance.select_rows(held).select_columns(held)).solve(pull.as_mut_slice());
            let mut nearest = &self.w - self.covariance.select_columns(held) * pull;
            held.iter().for_each(|&unknown| nearest[unknown] = 0.0);
            starts.push(nearest);
        }
        let mut peaks = Vec::new();
        for start in starts {
            let Some(start) = likelihood.at(start, None)? else { continue };
            let (best, exact) =
                likelihood.maximize(start, Moves::Only(&rest), &mut |_, _| ControlFlow::Continue(()))?;
            peaks.extend(exact.then_some(-best.value));
        }
        peaks.into_iter().reduce(f64::max).ok_or_else(lost)
    }
}
