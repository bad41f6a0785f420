//! When the slopes that the quadratic model predicts after a step, `a = ℓ′ + ℓ″·X·d`, are a dual point.
//!
//! The step is then *dual feasible*. That is shown with room to spare: it may take no row's slope more than halfway to the edge of those that the loss can have.
//! The loss's part of the gap is then at most `dᵀHd`: for a log-loss it is `KL(q‖p)` between the predicted and the present
//! probabilities, and `KL ≤ χ² = dᵀHd`. Separation and huge outliers both make `dᵀHd` tiny far from the optimum, and both
//! fail this test.

use std::ops::Range;

use nalgebra::DVector;

use crate::kernel::vector;
use crate::losses::{Derivatives, LinkFunction, Tail, logistic};
use crate::outcomes::Result;
use crate::solver::risk::{
    Gather, JointRisk, ProblemInfo, Risk, RowSum, Shard, Structure, Tile, is_cold,
};

/// The share of a probability, or of another loss's curvature, that a dual feasible step may take away. Leaving the rest means
/// that a residual of mere rounding could be cancelled as well.
const HALF: f64 = 0.5;

/// No probability loses a larger share than twice the largest change in a score.
const PLAINLY_FEASIBLE: f64 = HALF / 2.0;

/// For a loss whose edge is not known, the change in a score over which the curvature at both ends is trusted.
const SHORT: f64 = 0.5;

/// The places of the two sums that follow `H·d` in a pass's result.
const LOSS_GAP: usize = 0;
const INFEASIBLE_TILES: usize = 1;

/// What the model predicts of a dual feasible step `d`.
pub(crate) struct Prediction {
    /// `H·d`, for the loss alone.
    pub product: DVector<f64>,
    /// The bound on the loss's part of the gap.
    pub loss_gap: f64,
}

impl Prediction {
    /// Takes one pass. `None` if the step is not dual feasible.
    pub fn new(risk: &dyn Risk, w: &[f64], step: &[f64]) -> Result<Option<Self>> {
        match risk.structure() {
            Structure::Sum(rows) => Self::of_sum(rows, w, step),
            Structure::Joint(joint) => Ok(Self::of_joint(joint, w, step)),
        }
    }

    fn of_sum(rows: &dyn RowSum, w: &[f64], step: &[f64]) -> Result<Option<Self>> {
        let mut product = rows.sum(&|shard| shard.predict(w, step))?;
        let extras = product.split_off(w.len());
        if extras[INFEASIBLE_TILES] != 0.0 {
            return Ok(None);
        }
        Ok(Some(Self {
            product: product.into(),
            loss_gap: extras[LOSS_GAP].abs(),
        }))
    }

    fn of_joint(joint: &JointRisk<'_>, w: &[f64], step: &[f64]) -> Option<Self> {
        let at = joint.expansion(w);
        let changes = joint.changes(step);
        if !joint.loss().is_dual_feasible(&at, &changes) {
            return None;
        }
        let mut slope_changes = changes.clone();
        joint.loss().multiply(&at, &mut slope_changes);
        Some(Self {
            product: joint.correlate(&slope_changes).into(),
            loss_gap: vector::dot(&changes, &slope_changes).abs(),
        })
    }
}

/// About how many times a step's decrement the loss's part of the gap will be found to be.
pub(crate) fn looseness(info: &ProblemInfo<'_>) -> f64 {
    /// What `share_of_chi_square` comes to near the optimum.
    const SHARE: f64 = 0.53;
    let tightened = info.is_sample() && info.properties.has_closed_gap();
    info.mean_inflation * if tightened { SHARE } else { 1.0 }
}

impl Shard<'_> {
    /// `H·d`, the loss's part of the gap, and the number of tiles that are not dual feasible.
    fn predict(&self, w: &[f64], step: &[f64]) -> Vec<f64> {
        // A step of the intercepts alone takes no product.
        let (coefficients, intercepts) = step.split_at(self.layout().coefficients());
        let weights = if is_cold(coefficients) {
            &[w][..]
        } else {
            &[w, step]
        };
        self.pass(weights, Gather::Entries, 2, &|tile| {
            self.predict_tile(tile, intercepts)
        })
    }

    /// The tile holds the scores, and then their changes unless the step moves only the `intercepts`.
    fn predict_tile(&self, tile: Tile<'_>, intercepts: &[f64]) {
        let Tile {
            rows,
            scores,
            loss,
            extras,
        } = tile;
        let outputs = self.layout().outputs;
        let (scores, products) = scores.split_at_mut(outputs * rows.len());
        let mut changes = products.to_vec();
        if products.is_empty() {
            for k in 0..outputs {
                changes.resize(
                    (k + 1) * rows.len(),
                    intercepts.get(k).copied().unwrap_or(0.0),
                );
            }
        }
        self.add_offsets(rows.clone(), scores);
        self.loss_at(rows.clone(), scores, loss);
        self.weigh_hessians(rows.clone(), &mut loss.hessians);
        let mut slope_changes = changes.clone();
        loss.hessians.multiply(0..rows.len(), &mut slope_changes);
        let mut share = 1.0;
        if let Some(inflation) = &self.inflation {
            // A sampled row's slope has to make the whole change for all the rows that it stands for.
            for (change, times) in changes
                .iter_mut()
                .zip(inflation[rows.clone()].iter().cycle())
            {
                *change *= times;
            }
            // Only a sample's loose bound is worth tightening.
            share = self.share_of_chi_square(&changes);
        }
        extras[LOSS_GAP] += share * vector::dot(&changes, &slope_changes);
        extras[INFEASIBLE_TILES] += f64::from(!self.is_dual_feasible(rows, scores, &changes, loss));
        scores.copy_from_slice(&slope_changes);
    }

    /// If no probability loses more than a share `u`, then `KL ≤ χ²/(2·(1 − u))`, and a square's term is `χ²/2` anyway.
    pub(super) fn share_of_chi_square(&self, changes: &[f64]) -> f64 {
        if !self.info.properties.has_closed_gap() {
            return 1.0;
        }
        let largest = changes
            .iter()
            .fold(0.0, |largest, change| change.abs().max(largest));
        let lost = if self.layout().is_multinomial() {
            2.0 * largest
        } else {
            largest
        };
        0.5 / (1.0 - lost.min(HALF))
    }

    /// Whether the changes in some rows' scores are dual feasible. `loss` is scratch space.
    pub(crate) fn is_dual_feasible(
        &self,
        rows: Range<usize>,
        scores: &[f64],
        changes: &[f64],
        loss: &mut Derivatives,
    ) -> bool {
        let properties = self.info.properties;
        if properties.is_logistic() {
            let plainly = changes.iter().fold(true, |small, change| {
                small & (change.abs() <= PLAINLY_FEASIBLE)
            });
            return plainly || self.keeps_probabilities(rows, scores, changes, loss);
        }
        if let Some(link) = properties.link {
            return self.keeps_curvature(link, rows, scores, changes);
        }
        if properties.has_conjugate
            && !properties.is_quadratic
            && !self.conjugate_agrees(rows.clone(), scores, changes, loss)
        {
            return false;
        }
        self.keeps_curvature_at_both_ends(rows, scores, changes, loss)
    }

    /// The test for a loss of unknown form: a short change, after which half of the curvature is left.
    fn keeps_curvature_at_both_ends(
        &self,
        rows: Range<usize>,
        scores: &[f64],
        changes: &[f64],
        loss: &mut Derivatives,
    ) -> bool {
        let moved = Vec::from_iter(
            scores
                .iter()
                .zip(changes)
                .map(|(score, change)| score + change),
        );
        self.loss_at(rows.clone(), &moved, loss);
        let after = std::mem::take(&mut loss.hessians.diagonal);
        self.loss_at(rows, scores, loss);
        let before = &loss.hessians.diagonal;
        (0..changes.len()).all(|n| {
            before[n] <= 0.0 || (changes[n].abs() <= SHORT && after[n] >= HALF * before[n])
        })
    }

    /// The model multiplies each class's probability by `1 + δₖ − Σ p·δ`. Those that grow can do so without limit.
    fn keeps_probabilities(
        &self,
        rows: Range<usize>,
        scores: &[f64],
        changes: &[f64],
        loss: &mut Derivatives,
    ) -> bool {
        if !self.layout().is_multinomial() {
            let keeps = |(&score, &change): (&f64, &f64)| {
                let falling = logistic(-change.signum() * score);
                let rising = logistic(change.signum() * score);
                falling == 0.0 || rising * change.abs() <= HALF
            };
            return scores.iter().zip(changes).all(keeps);
        }
        self.loss_at(rows.clone(), scores, loss);
        (0..rows.len()).all(|row| {
            let classes = || {
                loss.hessians
                    .couplings
                    .iter()
                    .zip(changes)
                    .skip(row)
                    .step_by(rows.len())
            };
            // A loss in other units than nats has couplings that are in proportion to the probabilities.
            let total: f64 = classes().map(|(p, _)| p).sum();
            let mean = classes().map(|(p, change)| p * change).sum::<f64>() / total;
            classes().all(|(&p, change)| p == 0.0 || mean - change <= HALF)
        })
    }

    /// If half of a row's curvature lasts for twice its change, the predicted slope is reached within that, and the row's
    /// part of the gap is at most `ℓ″·δ²`. A soft target is a row of each class.
    fn keeps_curvature(
        &self,
        link: LinkFunction,
        rows: Range<usize>,
        scores: &[f64],
        changes: &[f64],
    ) -> bool {
        rows.zip(scores.iter().zip(changes))
            .all(|(row, (&score, &change))| {
                let keeps = |tail: fn(LinkFunction, f64) -> Tail| {
                    tail(link, score + 2.0 * change).curvature >= HALF * tail(link, score).curvature
                };
                let target = self.data.targets.get(row);
                (target == 0.0 || keeps(LinkFunction::below))
                    && (target == 1.0 || keeps(LinkFunction::above))
            })
    }

    /// Whether an outside loss's conjugate confirms each row's bound, `ℓ(s) + ℓ*(a) − a·s ≤ ℓ″·δ²`.
    fn conjugate_agrees(
        &self,
        rows: Range<usize>,
        scores: &[f64],
        changes: &[f64],
        loss: &mut Derivatives,
    ) -> bool {
        /// Relative to the terms of that sum.
        const ROUNDING: f64 = 1e-14;
        // A soft target is a row of each class.
        for class in [0.0, 1.0] {
            loss.targets = vec![class; scores.len()];
            loss.evaluate(self.info.loss, scores);
            for (n, row) in rows.clone().enumerate() {
                let shift = loss.hessians.diagonal[n].max(0.0) * changes[n];
                if shift == 0.0 || self.data.targets.get(row) == 1.0 - class {
                    continue;
                }
                let value = loss.values[n];
                let slope = loss.slopes[n] + shift;
                let conjugate = self
                    .info
                    .loss
                    .conjugate(slope, 2.0 * class - 1.0)
                    .unwrap_or(f64::INFINITY);
                let rounding = ROUNDING * (1.0 + value.abs() + (slope * scores[n]).abs());
                let agrees = value + conjugate - slope * scores[n] <= shift * changes[n] + rounding;
                if !agrees {
                    return false;
                }
            }
        }
        true
    }
}
