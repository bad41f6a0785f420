//! Profile-likelihood intervals.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::Inference;
use super::distribution::critical_value;
use crate::base::{Result, ensure, fail};
use crate::learn::{LikelihoodPoint, Moves};

impl<L> Inference<'_, L> {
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
        let fit = &self.fit;
        fit.trust_likelihood("a profile interval")?;
        let unknown = fit.lines().nth(term).ok_or_else(|| {
            fail!(Shape, "there is no term {term}: the table has {}, counted from 0", fit.lines().count())
        })?;
        let name = fit.name(fit.risk.layout().column(unknown));
        ensure!(fit.free.contains(&unknown), Unsupported, "`{name}` is aliased, so it has no interval");
        let (likelihood, contrast, critical) = (fit.likelihood(), fit.contrast(unknown), critical_value(fit.level));
        let a = DVector::from_iterator(fit.free.len(), fit.free.iter().map(|&unknown| contrast[unknown]));
        let lost = || {
            fail!(
                NotConverged,
                "a limit for `{name}` lies where the likelihood has no digits left: {}",
                if fit.firth { "look for extreme values" } else { "the data is close to separated, so use `.firth()`" }
            )
        };

        // The best point that can be reached from another, once the coefficient has a given value.
        let refit = |from: &LikelihoodPoint, value: f64| -> Result<Option<LikelihoodPoint>> {
            let mut along = a.clone();
            from.information.solve(along.as_mut_slice());
            let start = likelihood.moved(&from.w, (value - contrast.dot(&from.w)) / a.dot(&along), &along);
            let Some(start) = likelihood.at(start, None)? else { return Ok(None) };
            let (best, exact) = likelihood.maximize(start, Moves::Level(&a), &mut |_, _| ControlFlow::Continue(()))?;
            Ok(exact.then_some(best))
        };
        let origin = if fit.firth { likelihood.at(DVector::zeros(fit.w.len()), None)? } else { None };

        // The root of twice the lost log-likelihood is nearly linear in the distance, so Newton's method is quick on it.
        let limit = |sign: f64| {
            let value = |distance: f64| contrast.dot(&fit.w) + sign * distance;
            let root_of = |point: &LikelihoodPoint| (2.0 * (point.value + fit.maximum)).max(0.0).sqrt();
            let (mut inside, mut bracket) =
                (likelihood.at(fit.w.clone(), None)?.ok_or_else(lost)?, [0.0, f64::INFINITY]);
            let (mut outside, mut next) = (None, critical * contrast.dot(&(&fit.covariance * &contrast)).sqrt());
            for _ in 0..200 {
                let nearer = outside.as_ref().filter(|_| bracket[1] - next < next - bracket[0]);
                let mut best = refit(nearer.unwrap_or(&inside), value(next))?;
                // Firth's likelihood can have several peaks, so a value is rejected only if other starts agree.
                for start in origin.iter().chain(nearer.filter(|_| fit.firth).map(|_| &inside)) {
                    if best.as_ref().is_none_or(|best| root_of(best) > 0.99 * critical) {
                        best = best
                            .into_iter()
                            .chain(refit(start, value(next))?)
                            .min_by(|a, b| a.value.total_cmp(&b.value));
                    }
                }
                let Some(best) = best else {
                    next = (bracket[0] + next) / 2.0;
                    continue;
                };
                let (distance, root, slope) = (next, root_of(&best), sign * likelihood.step(&best, Moves::Level(&a)).2);
                next += (critical - root) * root / slope;
                if (root - critical).abs() <= 1e-6 * critical + 1e-14 * fit.maximum.abs() + best.noise && slope > 0.0 {
                    return Ok(value(next));
                }
                if root > critical {
                    (outside, bracket[1]) = (Some(best), distance);
                } else {
                    (inside, bracket[0]) = (best, distance);
                }
                // A bracket closes on no root if its far end was judged from a lower peak.
                if bracket[0] > (1.0 - 1e-9) * bracket[1] {
                    (outside, bracket[1]) = (None, f64::INFINITY);
                }
                if !(bracket[0] < next && next < bracket[1].min(4.0 * distance)) {
                    next = ((bracket[0] + bracket[1]) / 2.0).min(4.0 * distance);
                }
            }
            Err(lost())
        };
        Ok([limit(-1.0)?, limit(1.0)?])
    }
}
