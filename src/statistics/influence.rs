//! How each row fits, and how much it sways the fit.

use super::Inference;
use super::fit::entropy;
use crate::outcomes::Result;

/// How one row fits, and how much it sways the fit. See [`Inference::influence`].
///
/// A row counts with its whole weight `v`. Residuals have the sign of `y − p`; in a multinomial fit they have none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Influence {
    deviance_residual: f64,
    pearson_residual: f64,
    leverage: f64,
    cooks_distance: f64,
}

impl Influence {
    /// The root of twice the log-likelihood that the row loses against a perfect fit of its target.
    pub fn deviance_residual(self) -> f64 {
        self.deviance_residual
    }

    /// The root of `v·Σₖ (yₖ − pₖ)²/pₖ`. For two classes it is `(y − p)·√(v/(p·(1 − p)))`.
    pub fn pearson_residual(self) -> f64 {
        self.pearson_residual
    }

    /// The row's part of the trace of the hat matrix. These sum to the number of parameters.
    pub fn leverage(self) -> f64 {
        self.leverage
    }

    /// `ΔᵀIΔ/k` for the information `I` and `k` parameters, where `Δ` is one Newton step of the fit without the row.
    ///
    /// For two classes it is `r²·h/(k·(1 − h)²)`, with the Pearson residual `r` and the leverage `h`. It is infinite
    /// for a row of leverage 1, without which a coefficient would be unknown.
    pub fn cooks_distance(self) -> f64 {
        self.cooks_distance
    }
}

impl<L, S> Inference<'_, L, S> {
    /// Residuals, leverage and Cook's distance for each row of the dataset. A row of weight zero has zeros.
    ///
    /// ```
    /// use logitron::{Dataset, LogisticRegression};
    ///
    /// let data = Dataset::new(&[[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]], &[0, 1, 0, 0, 1, 1])?;
    /// let rows = LogisticRegression::new().infer(&data)?.influence()?;
    /// assert!((rows.iter().map(|row| row.leverage()).sum::<f64>() - 2.0).abs() < 1e-9);
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// For streamed rows, an ordinal or a conditional fit; or if rows times classes squared is past [`limits::ROW_BLOCKS`](crate::limits::ROW_BLOCKS).
    pub fn influence(&self) -> Result<Vec<Influence>> {
        let (fit, shard) = (&self.fit, self.fit.in_memory("residuals and leverages")?);
        shard.check_row_blocks()?;
        let loss = shard.expected_derivatives(&shard.scores(fit.w.as_slice()));
        let forms = shard.quadratic_forms(&fit.whitener);
        let without = shard.deletions(&loss, &forms, &|row| shard.share(row) * fit.total_weight());
        let mut all = vec![Influence::default(); fit.origin.rows];
        for (row, &place) in fit.origin.places.iter().enumerate() {
            let (weight, value) = (shard.share(row) * self.observations(), loss.values[row]);
            let (lost, pearson) = if !shard.layout().is_multinomial() {
                let least = entropy([loss.targets[row], 1.0 - loss.targets[row]]);
                (
                    value - least,
                    -loss.slopes[row] / loss.hessians.diagonal[row].max(1e-250).sqrt(),
                )
            } else {
                (value, value.min(575.0).exp_m1().sqrt())
            };
            let indispensable =
                without.leverages[row] > 1.0 - 1e-9 && !shard.layout().is_multinomial();
            let distance = if indispensable {
                f64::INFINITY
            } else {
                without.distances[row]
            };
            all[place] = Influence {
                deviance_residual: (2.0 * weight * lost).max(0.0).sqrt().copysign(pearson),
                pearson_residual: pearson * weight.sqrt(),
                leverage: without.leverages[row],
                cooks_distance: fit.weight_scale() * distance / self.parameters().max(1) as f64,
            };
        }
        Ok(all)
    }
}
