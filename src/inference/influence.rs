use super::Inference;
use crate::base::{Result, ensure};

/// How one row fits, and how much it sways the fit. A row counts with its whole weight. See [`Inference::influence`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Influence {
    /// The signed root of its part of the deviance.
    pub deviance_residual: f64,
    /// `(y − p)·√(v/(p·(1 − p)))`
    pub pearson_residual: f64,
    /// Its entry on the diagonal of the hat matrix. These sum to the number of parameters.
    pub leverage: f64,
    /// `r²·h/(k·(1 − h)²)`, for the Pearson residual `r`, the leverage `h` and `k` parameters.
    pub cooks_distance: f64,
}

impl<L> Inference<'_, L> {
    /// Residuals, leverage and Cook's distance for each row of the dataset. A row of weight zero has zeros.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let rows = LogisticRegression::new().infer(&data)?.influence()?;
    /// assert!((rows.iter().map(|row| row.leverage).sum::<f64>() - 2.0).abs() < 1e-9);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For a multinomial fit, or streamed rows.
    pub fn influence(&self) -> Result<Vec<Influence>> {
        let (fit, shard) = (&self.fit, self.fit.in_memory("residuals and leverages")?);
        ensure!(
            shard.shape.outputs == 1,
            Unsupported,
            "residuals and leverages are defined here for `LogisticRegression` only"
        );
        let (loss, forms) = (shard.derivatives(fit.w.as_slice()), shard.quadratic_forms(&fit.whitener));
        let mut all = vec![Influence::default(); fit.places.1];
        for (row, &place) in fit.places.0.iter().enumerate() {
            let (weight, residual, variance) =
                (shard.data.weight(row) * shard.data.weight_unit, -loss.slopes[row], loss.curvatures[row]);
            let entropy: f64 =
                [loss.targets[row], 1.0 - loss.targets[row]].iter().filter(|&&t| t > 0.0).map(|t| -t * t.ln()).sum();
            let (pearson_residual, leverage) =
                (residual * (weight / variance.max(1e-250)).sqrt(), (weight * variance * forms[row]).min(1.0));
            all[place] = Influence {
                deviance_residual: (2.0 * weight * (loss.values[row] - entropy)).max(0.0).sqrt().copysign(residual),
                pearson_residual,
                leverage,
                cooks_distance: residual * residual * weight * weight * forms[row]
                    / (self.parameters().max(1) as f64 * (1.0 - leverage).max(1e-12).powi(2)),
            };
        }
        Ok(all)
    }
}
