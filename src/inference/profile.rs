//! Profile-likelihood intervals.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::Inference;
use super::distribution::critical_value;
use crate::base::{Result, ensure, fail};
use crate::learn::Moves;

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
        let name = fit.name(unknown / fit.risk.shape().outputs);
        ensure!(fit.free.contains(&unknown), Unsupported, "`{name}` is aliased, so it has no interval");
        let (likelihood, contrast, critical) = (fit.likelihood(), fit.contrast(unknown), critical_value(fit.level));
        let a = DVector::from_iterator(fit.free.len(), fit.free.iter().map(|&unknown| contrast[unknown]));
        let lost = || {
            fail!(
                NotConverged,
                "a limit for `{name}` lies where the likelihood has no digits left: the data is close to separated, so use `.firth()`"
            )
        };

        // The root of twice the lost log-likelihood is nearly linear in the distance, so Newton's method is quick on it.
        let limit = |sign: f64| {
            let mut here = likelihood.at(fit.w.clone(), None)?.ok_or_else(lost)?;
            let (mut distance, mut bracket) = (0.0, [0.0, f64::INFINITY]);
            let mut next = critical * contrast.dot(&(&fit.covariance * &contrast)).sqrt();
            for _ in 0..200 {
                let mut along = a.clone();
                here.information.solve(along.as_mut_slice());
                let start =
                    likelihood.at(likelihood.moved(&here.w, sign * (next - distance) / a.dot(&along), &along), None)?;
                let best = start
                    .map(|start| likelihood.maximize(start, Moves::Level(&a), &mut |_, _| ControlFlow::Continue(())))
                    .transpose()?;
                let Some((best, true)) = best else {
                    next = (distance + next) / 2.0;
                    continue;
                };
                let (root, slope) = (
                    (2.0 * (best.value + fit.maximum)).max(0.0).sqrt(),
                    sign * likelihood.step(&best, Moves::Level(&a)).2,
                );
                (here, distance) = (best, next);
                bracket[usize::from(root > critical)] = distance;
                next += (critical - root) * root / slope;
                if (root - critical).abs() <= 1e-6 * critical + 1e-14 * fit.maximum.abs() + here.noise && slope > 0.0 {
                    return Ok(contrast.dot(&fit.w) + sign * next);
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
