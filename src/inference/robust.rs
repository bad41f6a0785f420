//! Sandwich standard errors, `I⁻¹·(Σ ggᵀ)·I⁻¹`, which stay valid when the model is wrong.

use nalgebra::{DMatrix, DVector};

use super::Inference;
use super::errors::{Errors, Robust};
use super::fit::Fit;
use crate::base::{Error, Result, ensure, fail};
use crate::kernel::{Cholesky, Precision, vector};

/// A sandwich variance below this share of the model's own is rounding: no data has so little spread by chance.
const NO_SPREAD: f64 = 1e-12;

impl<L> Inference<'_, L> {
    /// Switches all standard errors, Wald tests and Wald intervals to a sandwich estimator.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression, Robust};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let fit = LogisticRegression::new().infer(&data)?;
    /// println!("{}", fit.clone().robust(Robust::Hc1)?);
    /// println!("{}", fit.clone().robust(Robust::Hc0ByRow)?);
    /// println!("{}", fit.clone().robust(Robust::Hc1ByRow)?);
    /// println!("{}", fit.clustered(&["a", "a", "b", "b", "c", "c"])?);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For Firth's fit; if there are no more observations than parameters; or if the sandwich has lost rank, because some
    /// coefficient rests on a single unit.
    pub fn robust(mut self, kind: Robust) -> Result<Self> {
        let (fit, rows, count) = (&self.fit, self.fit.risk.shape().rows as f64, self.fit.total_weight());
        let factor = match kind {
            Robust::Hc0 | Robust::Hc0ByRow => 1.0,
            Robust::Hc1ByRow => rows / (rows - self.parameters() as f64),
            Robust::Hc1 => count / (count - self.parameters() as f64),
            Robust::SamplingWeights => rows / (rows - 1.0),
        };
        fit.check_sandwich(factor, Errors::Robust(kind))?;
        let meat = fit.risk.matrix(fit.w.len(), &|shard| {
            let (loss, rows, outputs) = (shard.derivatives(fit.w.as_slice()), shard.rows(), shard.layout().outputs);
            let root = |row: usize, k: usize| {
                let (weight, slope, t) = (shard.share(row) * count, loss.slopes[k * rows + row], loss.targets[row]);
                match kind {
                    Robust::SamplingWeights | Robust::Hc0ByRow | Robust::Hc1ByRow => weight * slope,
                    // The squared slopes of a soft target's two rows add up to more than its own.
                    _ if !shard.layout().is_multinomial() => (weight * (slope * slope + t * (1.0 - t))).sqrt(),
                    _ => weight.sqrt() * slope,
                }
            };
            let roots: Vec<f64> = (0..rows * outputs).map(|n| root(n / outputs, n % outputs)).collect();
            shard.design.gram(&roots, outputs, Precision::Full).data.into()
        })?;
        self.fit.sandwich(&(meat * factor), Errors::Robust(kind))?;
        Ok(self)
    }

    /// The same as [`robust`](Self::robust) for rows that are correlated within groups. Give a group for each row.
    ///
    /// The variance is multiplied by `G/(G − 1)·(N − 1)/(N − k)` for `G` groups, as in statsmodels. It needs some
    /// dozens of groups to be reliable. `N` is the sum of the weights, so scale sampling weights to a mean of 1.
    ///
    /// # Errors
    /// As for `robust`; or if the length is wrong, there are fewer than two groups, or the rows are streamed.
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
        let members = || order.chunk_by(|&a, &b| groups[places[a]] == groups[places[b]]);
        let (count, total) = (members().count(), fit.total_weight());
        ensure!(count > 1, InvalidValue, "all rows are in one group, but clustered errors need several");
        let factor = count as f64 / (count - 1) as f64 * (total - 1.0) / (total - self.parameters() as f64);
        fit.check_sandwich(factor, Errors::Clustered(count))?;
        let (slopes, layout, size) = (shard.derivatives(fit.w.as_slice()).slopes, shard.layout(), fit.w.len());
        // So few groups leave the meat singular in any case. One that has a coefficient to itself is then known by its
        // residuals, which sum to zero.
        let is_fitted_exactly = |group: &[usize]| {
            slopes.chunks_exact(places.len()).all(|slopes| {
                let residuals = || group.iter().map(|&row| shard.share(row) * slopes[row]);
                residuals().sum::<f64>().abs() <= NO_SPREAD.sqrt() * residuals().map(f64::abs).sum::<f64>()
            })
        };
        if count <= self.parameters() && members().any(is_fitted_exactly) {
            return Err(lost_rank(Errors::Clustered(count)));
        }
        let (mut meat, mut score) = (DMatrix::zeros(size, size), DVector::zeros(size));
        for group in members() {
            score.fill(0.0);
            for &row in group {
                let weight = shard.share(row) * total;
                shard.design.for_each_with_intercept(row, |j, x| {
                    layout
                        .span(j)
                        .enumerate()
                        .for_each(|(k, unknown)| score[unknown] += weight * slopes[k * places.len() + row] * x)
                });
            }
            for (column, &own) in meat.as_mut_slice().chunks_exact_mut(size).zip(&score).filter(|(_, own)| **own != 0.0)
            {
                vector::axpy(factor * own, score.as_slice(), column);
            }
        }
        self.fit.sandwich(&meat, Errors::Clustered(count))?;
        Ok(self)
    }
}

fn lost_rank(errors: Errors) -> Error {
    let unit = if matches!(errors, Errors::Clustered(_)) { "group" } else { "row" };
    fail!(
        Numerical,
        "{errors} would be 0 in some direction: the sandwich has lost rank, because a coefficient rests on a single {unit}, which shows no spread. Drop any column that marks one {unit}, use more {unit}s, or keep the model-based errors"
    )
}

impl Fit<'_> {
    fn check_sandwich(&self, factor: f64, errors: Errors) -> Result<()> {
        ensure!(
            !self.firth,
            Unsupported,
            "sandwich errors need a maximum-likelihood fit, not Firth's: use `profile_interval`"
        );
        let corrected = matches!(errors, Errors::Robust(Robust::Hc1) | Errors::Clustered(_));
        let spare = self.risk.outline().observations - self.free.len() as f64;
        ensure!(
            factor >= 1.0 && factor.is_finite() && (spare > 0.0 || !corrected),
            InvalidValue,
            "{errors} need more observations than parameters: check that the weights are frequencies"
        );
        Ok(())
    }

    fn sandwich(&mut self, meat: &DMatrix<f64>, errors: Errors) -> Result<()> {
        if !matches!(errors, Errors::Clustered(groups) if groups <= self.free.len()) {
            // Where the model holds, this is about the identity times a row's weight.
            let mut whitened = &self.whitener * meat * self.whitener.transpose();
            let least = NO_SPREAD * (self.total_weight() / self.risk.shape().rows as f64).min(1.0);
            whitened.set_diagonal(&whitened.diagonal().add_scalar(-least));
            if vector::all_finite(whitened.as_slice()) && !Cholesky::new(whitened).weak().is_empty() {
                return Err(lost_rank(errors));
            }
        }
        let bread = self.whitener.transpose() * &self.whitener;
        (self.covariance, self.errors) = (&bread * meat * &bread, errors);
        self.check_covariance()
    }
}
