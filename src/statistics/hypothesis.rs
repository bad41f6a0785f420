//! Tests that several coefficients are all zero.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::Inference;
use super::errors::Errors;
use super::fit::{Fit, sum_given};
use super::restriction::{Conditioned, Restriction};
use super::table::ChiSquaredTest;
use crate::kernel::{Cholesky, Precision, vector};
use crate::learners::{Likelihood, Moves, Strata};
use crate::outcomes::{Error, Result, ensure, fail};

const RATIO: &str = "a likelihood-ratio test";

impl<L, S> Inference<'_, L, S> {
    /// The likelihood-ratio test against the model with only the intercepts and the offsets.
    ///
    /// For Firth's fit it compares penalised likelihoods, both with the full model's prior.
    ///
    /// # Errors
    /// If the standard errors are sandwich ones, which say that the likelihood is not to be trusted.
    pub fn null_test(&self) -> Result<ChiSquaredTest> {
        let fit = &self.fit;
        fit.trust_likelihood(RATIO)?;
        let gain = if fit.firth {
            fit.gain_over(&fit.without(&fit.within(0..fit.risk.info().columns()))?)?
        } else {
            fit.maximum - fit.null_log_likelihood
        };
        Ok(ChiSquaredTest::of_gain(
            gain,
            fit.free.iter().filter(|&&j| fit.is_slope(j)).count(),
        ))
    }

    /// The likelihood-ratio test that the named features, such as the levels of a factor, have no effect on any class.
    ///
    /// It refits with their coefficients held at zero. Firth's fit keeps the full model's prior in that refit, and under
    /// separation this test is far better than Wald's.
    ///
    /// What the other columns can stand in for is not tested, and has no degree of freedom.
    ///
    /// # Errors
    /// If a name is no feature's, or the standard errors are sandwich ones.
    pub fn likelihood_ratio_test(
        &self,
        features: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<ChiSquaredTest> {
        self.fit.ratio_test(&self.fit.named(features)?)
    }

    /// Wald's test of the same hypothesis. It needs no refit, and follows robust and clustered errors.
    ///
    /// # Errors
    /// If a name is no feature's, or their covariance is singular, as with too few clusters.
    pub fn wald_test(
        &self,
        features: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<ChiSquaredTest> {
        self.fit.wald_test(&self.fit.named(features)?)
    }

    /// The likelihood-ratio test against a smaller model of the same rows, which is nested in this one.
    ///
    /// # Errors
    /// If the other model has other rows, or is not smaller or not nested; or if either is Firth's or has sandwich errors.
    pub fn test_against(&self, smaller: &Inference<'_, L, S>) -> Result<ChiSquaredTest> {
        let totals = |fit: &Fit<'_>| {
            fit.trust_likelihood(RATIO)?;
            ensure!(
                !fit.firth,
                Unsupported,
                "Firth fits of two sizes have different priors, so their likelihoods do not compare: use `likelihood_ratio_test` on the larger"
            );
            let unit = fit.risk.info().observations;
            sum_given(&*fit.risk, &|shard| {
                let (totals, names) = (shard.data.class_weights(), &shard.info.names);
                (0..totals.len())
                    .map(|class| totals[names.sorted_place(class)] * shard.info.scale * unit)
                    .collect()
            })
        };
        let used = |fit: &Fit<'_>| fit.origin.strata.as_ref().map(Strata::used);
        let (own, other) = (totals(&self.fit)?, totals(&smaller.fit)?);
        ensure!(
            used(&self.fit) == used(&smaller.fit)
                && (self.fit.origin.rows != smaller.fit.origin.rows
                    || self.fit.origin.places == smaller.fit.origin.places)
                && own.len() == other.len()
                && own
                    .iter()
                    .zip(&other)
                    .all(|(a, b)| (a - b).abs() <= 1e-9 * a),
            Shape,
            "the two models were fitted to different rows, so their likelihoods do not compare: fit both to the rows that they share"
        );
        let gain = self.fit.log_likelihood - smaller.fit.log_likelihood;
        ensure!(
            self.parameters() > smaller.parameters()
                && gain >= 1e-9 * self.fit.log_likelihood
                && self.fit.can_match(&smaller.fit),
            Unsupported,
            "the other model is not nested in this one: it must have fewer parameters, and columns that are combinations of this one's, in the same order of rows"
        );
        Ok(ChiSquaredTest::of_gain(
            gain,
            self.parameters() - smaller.parameters(),
        ))
    }
}

impl Fit<'_> {
    /// Whether this fit's columns can give a smaller one's scores. Streamed rows cannot show that they do not.
    fn can_match(&self, smaller: &Self) -> bool {
        /// Of the scores' sum of squares, rounding leaves less than this share unexplained.
        const ROUNDING: f64 = 1e-8;
        let (Some(own), Some(other)) = (self.risk.given_rows(), smaller.risk.given_rows()) else {
            return true;
        };
        if own.rows() != other.rows() {
            return true;
        }
        let mut w = smaller.w.as_slice().to_vec();
        w.drain(smaller.risk.info().threshold_unknowns());
        w.resize(other.layout().unknowns(), 0.0);
        let mut wanted = other.scores(&w);
        vector::axpy(
            -1.0,
            &own.scores(&vec![0.0; own.layout().unknowns()]),
            &mut wanted,
        );
        let gram = Cholesky::new(own.design.gram(&vec![1.0; own.rows()], 1, Precision::Full));
        wanted.chunks_exact(own.rows()).all(|wanted| {
            let mut coefficients = own.design.correlations(&[wanted]);
            gram.solve(&mut coefficients);
            let mut residuals = own.design.scores(&coefficients, 1, Precision::Full);
            vector::axpy(-1.0, wanted, &mut residuals);
            vector::dot(&residuals, &residuals) <= ROUNDING * vector::dot(wanted, wanted)
        })
    }

    pub(crate) fn require_testable(&self, chosen: &[bool]) -> Result<()> {
        ensure!(
            !(0..chosen.len()).any(|column| chosen[column] && self.is_shrunk(column)),
            Unsupported,
            "a term that has found its own penalty has no test: look at its `edf` and its curve's band, or compare `aic()`"
        );
        Ok(())
    }

    /// Of the columns that are `chosen`.
    pub(crate) fn ratio_test(&self, chosen: &[bool]) -> Result<ChiSquaredTest> {
        self.trust_likelihood(RATIO)?;
        let smaller = self.without(chosen)?;
        let gain = if smaller.tested.is_empty() {
            0.0
        } else {
            self.gain_over(&smaller)?
        };
        Ok(ChiSquaredTest::of_gain(gain, smaller.tested.len()))
    }

    /// Likewise.
    pub(crate) fn wald_test(&self, chosen: &[bool]) -> Result<ChiSquaredTest> {
        self.require_testable(chosen)?;
        let smaller = self.without(chosen)?;
        let conditioned = Conditioned::new(&smaller);
        let tested = &smaller.tested;
        // The groups' scores sum to zero, so their covariance has a rank below their number, whatever rounding shows.
        let few_groups = matches!(self.errors, Errors::Clustered(groups) if groups <= tested.len());
        ensure!(
            !conditioned.is_singular() && !few_groups,
            Numerical,
            "the covariance of these {} coefficients is singular with {}: test fewer at once",
            tested.len(),
            self.errors
        );

        Ok(ChiSquaredTest {
            statistic: conditioned.distance(&smaller.w),
            degrees_of_freedom: tested.len(),
        })
    }

    /// The smaller model's greatest log-likelihood by the chord method, which is Newton's with the full model's Hessian
    /// throughout. `None` unless that converges quickly.
    fn peak_by_chords(
        &self,
        conditioned: &Conditioned<'_>,
        mut w: DVector<f64>,
    ) -> Result<Option<f64>> {
        /// Each step has to leave at most this share of the decrement.
        const CONTRACTION: f64 = 0.25;
        let observations = self.total_weight();
        let mut last = f64::INFINITY;
        loop {
            let (mean, gradient) = self.risk.evaluate(w.as_slice())?;
            let gradient = observations * DVector::from_vec(gradient);
            let step = conditioned.solve(&gradient);
            let decrement = gradient.dot(&step);
            if !(0.0..CONTRACTION * last).contains(&decrement) {
                return Ok(None);
            }
            // Only a fall has shown that the Hessian still holds.
            if last.is_finite() && decrement <= f64::EPSILON * mean * observations {
                return Ok(Some(-mean * observations));
            }
            last = decrement;
            w -= step;
        }
    }

    /// How far the greatest log-likelihood, with any prior, is above the smaller model's.
    fn gain_over(&self, smaller: &Restriction) -> Result<f64> {
        let Restriction {
            free,
            tested: held,
            w,
            ..
        } = smaller;
        let lost = || {
            fail!(
                NotConverged,
                "the smaller model's likelihood has no digits left: look for extreme values or offsets"
            )
        };
        let rest: Vec<usize> = (0..free.len())
            .filter(|&place| !held.contains(&free[place]))
            .collect();
        let likelihood = Likelihood {
            free: free.clone(),
            ..self.likelihood()
        };
        let climb = |start| {
            let (best, is_exact) =
                likelihood.maximize(start, Moves::Only(&rest), &mut |_, _| {
                    ControlFlow::Continue(())
                })?;
            Ok::<_, Error>(is_exact.then_some(-best.value))
        };
        // The smaller model's peak, if the likelihood were a parabola.
        let conditioned = Conditioned::new(smaller);
        let nearest = conditioned.projected(w.clone());
        let wald = conditioned.distance(w);
        if !self.firth
            && let Some(peak) = self.peak_by_chords(&conditioned, nearest.clone())?
        {
            return Ok(self.maximum - peak);
        }

        let mut starts = vec![DVector::zeros(w.len())];
        let mut maximum = self.maximum;
        if self.firth {
            // The prior's level depends on which of some aliased columns are estimated.
            maximum = -likelihood.at(w.clone(), None)?.ok_or_else(lost)?.value;
            // The likelihood can have several peaks, so several multiples of that one are tried.
            let multiples = self.other_multiples().iter().chain(&[1.0]);
            starts = multiples.map(|&multiple| multiple * &nearest).collect();
        } else if let Some(start) = likelihood.at(nearest, None)?
            // A parabola would have lost half of this. A start that has lost more may have saturated scores.
            && maximum + start.value <= wald
            && let Some(peak) = climb(start)?
        {
            return Ok(maximum - peak);
        }
        let mut peaks = Vec::new();
        for start in starts {
            if let Some(start) = likelihood.at(start, None)? {
                peaks.extend(climb(start)?);
            }
        }
        peaks
            .into_iter()
            .reduce(f64::max)
            .map(|peak| maximum - peak)
            .ok_or_else(lost)
    }
}
