//! Profile-likelihood intervals and tests.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::Inference;
use super::distribution::{chi_squared_tail, critical_value};
use super::fit::Fit;
use crate::learners::{Likelihood, LikelihoodPoint, Moves};
use crate::outcomes::{Error, Result, ensure, fail};

impl<L, S> Inference<'_, L, S> {
    /// The values of a coefficient that a likelihood-ratio test would not reject, with all others refitted.
    ///
    /// `term` is a place in [`terms`](Self::terms). Unlike Wald's, this interval follows a lopsided likelihood, so
    /// prefer it for small samples and for Firth's fit, whose penalised likelihood it uses.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let separated = Dataset::new(&[[0.0], [1.0]], &[0, 1])?.weights(&[6.0, 6.0]);
    /// let [low, high] = LogisticRegression::new().firth().infer(&separated)?.profile_interval(1)?;
    /// assert!(low > 1.0 && high < 12.0);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the term does not exist or is aliased, the errors are sandwich ones, or a limit is too far out to be found.
    pub fn profile_interval(&self, term: usize) -> Result<[f64; 2]> {
        let profile = self.fit.profile(term)?;
        Ok([profile.limit(-1.0)?, profile.limit(1.0)?])
    }
}

/// A refit holds its term if that has moved by less than this share of its size.
const ON_LEVEL: f64 = 1e-9;

/// The refits in a row that may be spent on holding it.
const TRIES: usize = 3;

/// The likelihood as a function of one term, with all the others at their best.
pub(super) struct Profile<'a> {
    fit: &'a Fit<'a>,
    likelihood: Likelihood<'a>,
    name: String,
    /// The term is `contrast·w + constant`. `level` is the contrast over the free unknowns.
    contrast: DVector<f64>,
    constant: f64,
    level: DVector<f64>,
    peak: LikelihoodPoint,
    /// Where a refit also starts from, to find another peak.
    other_starts: Vec<LikelihoodPoint>,
}

impl Fit<'_> {
    /// Firth's likelihood can have several peaks: where an outlying row is fitted or given up, and where the classes are
    /// all but separated. So refits also start from these multiples of the estimate.
    pub(super) fn other_multiples(&self) -> &'static [f64] {
        if self.firth { &[0.0, 3.0] } else { &[] }
    }

    pub(super) fn profile(&self, term: usize) -> Result<Profile<'_>> {
        self.trust_likelihood("a profile interval")?;
        let unknown = self.lines().nth(term).ok_or_else(|| {
            fail!(
                Shape,
                "there is no term {term}: the table has {}, counted from 0",
                self.lines().count()
            )
        })?;
        let name = self.name(self.risk.layout().column(unknown));
        ensure!(
            self.free.contains(&unknown),
            Unsupported,
            "`{name}` is aliased, so it has no interval"
        );
        let (likelihood, (contrast, constant)) = (self.likelihood(), self.contrast(unknown));
        let peak = likelihood
            .at(self.w.clone(), None)?
            .ok_or_else(|| self.no_digits(&name))?;
        let mut other_starts = Vec::new();
        for &multiple in self.other_multiples() {
            other_starts.extend(likelihood.at(multiple * &self.w, None)?);
        }
        Ok(Profile {
            fit: self,
            likelihood,
            name,
            level: contrast.select_rows(&self.free),
            contrast,
            constant,
            peak,
            other_starts,
        })
    }

    fn no_digits(&self, name: &str) -> Error {
        fail!(
            NotConverged,
            "a limit for `{name}` lies where the likelihood has no digits left: {}",
            if self.firth {
                "look for extreme values"
            } else {
                "the data is close to separated, so use `.firth()`"
            }
        )
    }
}

impl Profile<'_> {
    /// The best point that can be reached from another, once the term has a given value.
    fn refit(
        &self,
        from: &LikelihoodPoint,
        value: f64,
        tries: usize,
    ) -> Result<Option<LikelihoodPoint>> {
        let mut along = self.level.clone();
        from.information.solve(along.as_mut_slice());
        let start = self.likelihood.moved(
            &from.w,
            (value - self.contrast.dot(&from.w)) / self.level.dot(&along),
            &along,
        );
        let Some(start) = self.likelihood.at(start, None)? else {
            return Ok(None);
        };
        let (best, exact) =
            self.likelihood
                .maximize(start, Moves::Level(&self.level), &mut |_, _| {
                    ControlFlow::Continue(())
                })?;
        if !exact {
            return Ok(None);
        }
        // A step from saturated scores is solved so poorly that it can leave the level. The next start is then a better one.
        let drift = (self.contrast.dot(&best.w) - value).abs();
        if drift <= ON_LEVEL * self.contrast.abs().dot(&(best.w.abs() + self.fit.w.abs())) {
            Ok(Some(best))
        } else if tries > 1 {
            self.refit(&best, value, tries - 1)
        } else {
            Ok(None)
        }
    }

    /// The best refit from some starts, and then the others. It looks no further once its root is below `enough`.
    fn best_refit(
        &self,
        starts: &[&LikelihoodPoint],
        value: f64,
        enough: f64,
    ) -> Result<Option<LikelihoodPoint>> {
        let mut best: Option<LikelihoodPoint> = None;
        for start in starts.iter().copied().chain(&self.other_starts) {
            if best.as_ref().is_none_or(|best| self.root(best) > enough) {
                best = best
                    .into_iter()
                    .chain(self.refit(start, value, TRIES)?)
                    .min_by(|a, b| a.value.total_cmp(&b.value));
            }
        }
        Ok(best)
    }

    /// The root of twice the log-likelihood that is lost at a point.
    fn root(&self, point: &LikelihoodPoint) -> f64 {
        (2.0 * (point.value + self.fit.maximum)).max(0.0).sqrt()
    }

    /// Of the likelihood-ratio test that the term is 0.
    pub fn p_value(&self) -> Result<f64> {
        let best = self
            .best_refit(&[&self.peak], -self.constant, 0.0)?
            .ok_or_else(|| self.fit.no_digits(&self.name))?;
        Ok(chi_squared_tail(self.root(&best).powi(2), 1))
    }

    /// The limit on one side. The root is nearly linear in the distance, so Newton's method is quick on it.
    pub fn limit(&self, sign: f64) -> Result<f64> {
        let (fit, contrast, critical) = (self.fit, &self.contrast, critical_value(self.fit.level));
        let value = |distance: f64| contrast.dot(&fit.w) + sign * distance;
        let (mut inside, mut outside, mut bracket) = (None, None, [0.0, f64::INFINITY]);
        let mut next = critical * contrast.dot(&(&fit.covariance * contrast)).sqrt();
        for _ in 0..200 {
            let nearer = outside
                .as_ref()
                .filter(|_| bracket[1] - next < next - bracket[0]);
            let mut starts = Vec::from_iter(
                nearer
                    .into_iter()
                    .chain([inside.as_ref().unwrap_or(&self.peak)]),
            );
            // With several peaks, a value is rejected only if all starts agree.
            starts.truncate(if fit.firth { 2 } else { 1 });
            let Some(best) = self.best_refit(&starts, value(next), 0.99 * critical)? else {
                next = (bracket[0] + next) / 2.0;
                continue;
            };
            let (distance, root) = (next, self.root(&best));
            let slope = sign * self.likelihood.step(&best, Moves::Level(&self.level)).2;
            next += (critical - root) * root / slope;
            if (root - critical).abs() <= 1e-6 * critical + 1e-14 * fit.maximum.abs() + best.noise
                && slope > 0.0
            {
                return Ok(value(next) + self.constant);
            }
            if root > critical {
                (outside, bracket[1]) = (Some(best), distance);
            } else {
                (inside, bracket[0]) = (Some(best), distance);
            }
            // A bracket closes on no root if its far end was judged from a lower peak.
            if bracket[0] > (1.0 - 1e-9) * bracket[1] {
                (outside, bracket[1]) = (None, f64::INFINITY);
            }
            if !(bracket[0] < next && next < bracket[1].min(4.0 * distance)) {
                next = ((bracket[0] + bracket[1]) / 2.0).min(4.0 * distance);
            }
        }
        Err(fit.no_digits(&self.name))
    }
}
