//! Sandwich standard errors, `I⁻¹·(Σ ggᵀ)·I⁻¹`, which stay valid when the model is wrong.

use nalgebra::DMatrix;

use super::{Fit, Inference};
use crate::base::{Result, ensure};
use crate::kernel::Precision;

/// A kind of sandwich standard error for independent rows. See [`Inference::robust`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Robust {
    /// White's estimator, with weights as frequencies.
    Hc0,
    /// The same times `N/(N − k)`, for `N` observations and `k` parameters.
    Hc1,
    /// For weights that are inverse chances of being sampled. Each row is one observation, the weights' scale does not
    /// matter, and the variance is multiplied by `n/(n − 1)` for `n` rows.
    SamplingWeights,
}

impl<L> Inference<'_, L> {
    /// Switches all standard errors, Wald tests and Wald intervals to a sandwich estimator.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Robust};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let fit = LogisticRegression::new().infer(&data)?;
    /// println!("{}", fit.clone().robust(Robust::Hc1)?);
    /// println!("{}", fit.clustered(&["a", "a", "b", "b", "c", "c"])?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For Firth's fit, or if there are no more observations than parameters.
    pub fn robust(mut self, kind: Robust) -> Result<Self> {
        let (fit, rows) = (&self.fit, self.fit.risk.shape().rows as f64);
        let meat = fit.risk.matrix(fit.w.len(), &|shard| {
            let (slopes, rows, outputs) =
                (shard.derivatives(fit.w.as_slice()).slopes, shard.rows(), shard.shape.outputs);
            let weight = |row: usize| shard.data.weight(row) * shard.data.weight_unit;
            let root = |row: usize| if kind == Robust::SamplingWeights { weight(row) } else { weight(row).sqrt() };
            let roots: Vec<f64> =
                (0..rows * outputs).map(|n| slopes[n % outputs * rows + n / outputs] * root(n / outputs)).collect();
            shard.design.gram(&roots, outputs, Precision::Full).data.into()
        })?;
        let (name, factor) = match kind {
            Robust::Hc0 => ("HC0", 1.0),
            Robust::Hc1 => ("HC1", self.observations() / (self.observations() - self.parameters() as f64)),
            Robust::SamplingWeights => ("sampling-weight", rows / (rows - 1.0)),
        };
        self.fit.sandwich(&meat, factor, name)?;
        Ok(self)
    }

    /// The same as [`robust`](Self::robust) for rows that are correlated within groups. Give a group for each row.
    ///
    /// The variance is multiplied by `G/(G − 1)·(N − 1)/(N − k)` for `G` groups, as in statsmodels. It needs some
    /// dozens of groups to be reliable.
    ///
    /// # Errors
    /// Also if the length is wrong or there are fewer than two groups.
    pub fn clustered<G: Ord>(mut self, groups: &[G]) -> Result<Self> {
        let (fit, shard) = (&self.fit, self.fit.in_memory("clustered errors")?);
        let (places, rows) = &fit.places;
        ensure!(
            groups.len() == *rows,
            Shape,
            "there are {rows} rows but {} groups: give one group for each row",
            groups.len()
        );
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_by_key(|&row| &groups[places[row]]);
        let (slopes, outputs) = (shard.derivatives(fit.w.as_slice()).slopes, shard.shape.outputs);
        let (mut meat, mut count) = (DMatrix::zeros(fit.w.len(), fit.w.len()), 0.0);
        for group in order.chunk_by(|&a, &b| groups[places[a]] == groups[places[b]]) {
            let mut score = nalgebra::DVector::zeros(fit.w.len());
            for &row in group {
                let weight = shard.data.weight(row) * shard.data.weight_unit;
                shard.design.for_each_with_intercept(row, |j, x| {
                    (0..outputs).for_each(|k| score[j * outputs + k] += weight * slopes[k * places.len() + row] * x)
                });
            }
            meat.ger(1.0, &score, &score, 1.0);
            count += 1.0;
        }
        ensure!(count > 1.0, InvalidValue, "all rows are in one group, but clustered errors need several");
        let factor =
            count / (count - 1.0) * (self.observations() - 1.0) / (self.observations() - self.parameters() as f64);
        self.fit.sandwich(&meat, factor, "clustered")?;
        Ok(self)
    }
}

impl Fit<'_> {
    fn sandwich(&mut self, meat: &DMatrix<f64>, factor: f64, name: &'static str) -> Result<()> {
        ensure!(
            !self.firth,
            Unsupported,
            "sandwich errors need a maximum-likelihood fit, not Firth's: use `profile_interval`"
        );
        ensure!(
            factor >= 1.0 && factor.is_finite(),
            InvalidValue,
            "{name} errors need more observations than parameters: check that the weights are frequencies"
        );
        let bread = self.whitener.transpose() * &self.whitener;
        (self.covariance, self.errors) = (&bread * meat * &bread * factor, name);
        Ok(())
    }
}
