//! The scores of units that are more than a row of one loss: clusters, strata, and the rows of an ordinal fit.

use nalgebra::{DMatrix, DVector};

use super::fit::Fit;
use crate::kernel::vector;
use crate::outcomes::{Result, fail};
use crate::solver::{Shard, Tie};

/// Each row's part of the gradient of the total loss.
pub(super) struct RowScores<'f> {
    fit: &'f Fit<'f>,
    shard: &'f Shard<'f>,
    /// With the rows' weights, one output after the other.
    slopes: Vec<f64>,
}

impl<'f> RowScores<'f> {
    pub fn new(fit: &'f Fit<'f>) -> Result<Self> {
        let (shard, mut slopes) = match (fit.risk.joint(), fit.risk.in_memory()) {
            (Some(joint), _) => (
                &joint.own,
                joint.expansion(fit.w.as_slice()).slopes[..joint.own.rows()].to_vec(),
            ),
            (_, Some(shard)) => {
                let mut slopes = shard.derivatives(fit.w.as_slice()).slopes;
                shard.weigh(0..shard.rows(), &mut slopes);
                (shard, slopes)
            }
            _ => {
                return Err(fail!(
                    Unsupported,
                    "clustered errors need the rows in memory: use `infer` on a `Dataset`"
                ));
            }
        };
        slopes
            .iter_mut()
            .for_each(|slope| *slope *= fit.total_weight());
        Ok(Self { fit, shard, slopes })
    }

    /// The rows of each smallest unit that is independent of the others.
    pub fn units(&self) -> Vec<Vec<usize>> {
        match self.fit.risk.joint().map(|joint| &joint.tie) {
            Some(Tie::Strata(loss)) => loss
                .strata
                .iter()
                .map(|stratum| stratum.rows.clone().collect())
                .collect(),
            _ => (0..self.shard.rows()).map(|row| vec![row]).collect(),
        }
    }

    /// The weight of a unit, as it was given.
    pub fn weight(&self, unit: &[usize]) -> f64 {
        self.shard.share(unit[0]) * self.fit.total_weight()
    }

    /// Whether some rows' residuals sum to less than a `share` of their sizes.
    pub fn cancel(&self, rows: &[usize], share: f64) -> bool {
        self.slopes.chunks_exact(self.shard.rows()).all(|slopes| {
            let residuals = || rows.iter().map(|&row| slopes[row]);
            residuals().sum::<f64>().abs() <= share * residuals().map(f64::abs).sum::<f64>()
        })
    }

    /// `Σ factor·ggᵀ`, where `g` is the sum over a unit's rows.
    pub fn meat<'u>(&self, units: impl Iterator<Item = (&'u [usize], f64)>) -> DMatrix<f64> {
        let (fit, layout, rows) = (self.fit, self.fit.risk.layout(), self.shard.rows());
        let (size, columns) = (layout.unknowns(), fit.risk.info().columns());
        let ordinal = fit
            .ordinal()
            .map(|(joint, loss)| (loss, joint.expansion(fit.w.as_slice())));
        let (mut meat, mut score) = (DMatrix::zeros(size, size), DVector::zeros(size));
        for (unit, factor) in units {
            score.fill(0.0);
            for &row in unit {
                self.shard.design.for_each_with_intercept(row, |j, x| {
                    let unknowns = layout.span(if j < columns { j } else { layout.features });
                    unknowns
                        .enumerate()
                        .for_each(|(k, unknown)| score[unknown] += self.slopes[k * rows + row] * x);
                });
                let Some((loss, at)) = &ordinal else { continue };
                for (end, slope) in loss
                    .ends(loss.ranks[row].into())
                    .into_iter()
                    .zip([at.rows[row][0], -at.rows[row][1]])
                {
                    end.into_iter()
                        .for_each(|end| score[columns + end] += fit.total_weight() * slope);
                }
            }
            for (column, &own) in meat
                .as_mut_slice()
                .chunks_exact_mut(size)
                .zip(&score)
                .filter(|(_, own)| **own != 0.0)
            {
                vector::axpy(factor * own, score.as_slice(), column);
            }
        }
        meat
    }
}
