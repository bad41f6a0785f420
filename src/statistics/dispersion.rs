//! Whether successes out of trials spread more than a binomial does.

use std::fmt;

use super::fit::{Fit, Inference};
use super::table::ChiSquaredTest;
use crate::outcomes::{Result, ensure};

/// Pearson's test of grouped rows against the binomial. The example of [`Inference::overdispersion`] shows it in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overdispersion(ChiSquaredTest);

impl Overdispersion {
    /// Pearson's statistic over its degrees of freedom. It is about 1 if the model holds.
    pub fn ratio(self) -> f64 {
        self.0.statistic / self.0.degrees_of_freedom as f64
    }

    /// The test itself. It needs a few successes and a few failures to be expected in most rows.
    pub fn test(self) -> ChiSquaredTest {
        self.0
    }
}

impl fmt::Display for Overdispersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dispersion {:.4}: Pearson's {}", self.ratio(), self.0)
    }
}

impl<L, S> Inference<'_, L, S> {
    /// For successes out of trials, whether the rows spread more than the binomial allows. If they do, model-based errors are
    /// too small: use [`Robust::QuasiBinomial`](crate::Robust::QuasiBinomial), or a sandwich.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Robust};
    ///
    /// let data = Dataset::trials(&[[1.0], [2.0], [3.0], [4.0], [5.0]], &[5, 40, 10, 45, 25], &[50; 5])?;
    /// let fit = LogisticRegression::new().infer(&data)?;
    /// assert!(fit.overdispersion()?.ratio() > 20.0 && fit.overdispersion()?.test().p_value() < 1e-9);
    /// assert!(fit.robust(Robust::QuasiBinomial)?.terms().estimate("x0")?.p_value() > 0.05);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If each row is a single trial, which can show no spread; or if there are no more rows than parameters.
    pub fn overdispersion(&self) -> Result<Overdispersion> {
        self.fit.overdispersion()
    }
}

impl Fit<'_> {
    pub(super) fn overdispersion(&self) -> Result<Overdispersion> {
        self.require_no_shrinkage("tests of overdispersion")?;
        ensure!(
            !self.is_sampled,
            Unsupported,
            "sampling weights are no numbers of trials, and their sandwich errors allow for any spread already"
        );
        let (total, has_shares) = (self.total_weight(), self.saturated_log_likelihood < 0.0);
        let rows = self.origin.grouped.map_or(
            if has_shares {
                self.risk.shape().rows as f64
            } else {
                total
            },
            |grouped| grouped.rows,
        );
        ensure!(
            total > (1.0 + 1e-9) * rows,
            Unsupported,
            "single trials cannot show overdispersion: give successes out of trials, with `Dataset::trials`"
        );
        let spare = (rows - self.free.len() as f64).round();
        ensure!(
            spare >= 1.0,
            InvalidValue,
            "overdispersion shows only in more rows than there are parameters"
        );
        let pearson = self.risk.summed()?.sum(&|shard| {
            let loss = shard.expected_derivatives(&shard.scores(self.w.as_slice()));
            let squares = loss
                .slopes
                .iter()
                .zip(&loss.hessians.diagonal)
                .map(|(slope, h)| slope * slope / h.max(1e-250));
            vec![shard.mean(0..shard.rows(), &Vec::from_iter(squares))]
        })?;
        Ok(Overdispersion(ChiSquaredTest {
            statistic: total * pearson[0],
            degrees_of_freedom: spare as usize,
        }))
    }
}
