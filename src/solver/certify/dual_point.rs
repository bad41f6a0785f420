//! A dual point that needs no solved step: the loss's slopes, after Newton's step on the intercepts alone.

use crate::kernel::{Cholesky, vector};
use crate::losses::Derivatives;
use crate::solver::risk::Shard;

pub(crate) struct DualPoint {
    /// Weighted, and one output after the other. They sum to zero wherever there is an intercept.
    pub slopes: Vec<f64>,
    /// The intercepts' step's `dᵀHd`, or infinite if it is not steady.
    pub curvature: f64,
    /// `Σ slope²/ℓ″`. Shrinking the slopes by a share `δ` adds at most `curvature + 2δ²` times this to the gap.
    pub pearson: f64,
    /// The mean loss at the point that it comes from.
    pub loss: f64,
}

impl DualPoint {
    pub fn new(shard: &Shard<'_>, w: &[f64]) -> Self {
        let (rows, layout, scores) = (shard.rows(), shard.layout(), shard.scores(w));
        let mut loss = Derivatives::default();
        shard.loss_at(0..rows, &scores, &mut loss);
        let Derivatives {
            values,
            mut slopes,
            mut hessians,
            ..
        } = loss;
        shard.weigh(0..rows, &mut slopes);
        shard.weigh_hessians(0..rows, &mut hessians);

        let mut curvature = 0.0;
        if layout.intercept {
            let factor = Cholesky::new(hessians.total(layout.outputs));
            let negative_gradient: Vec<f64> = slopes
                .chunks_exact(rows)
                .map(|plane| -vector::sum(plane))
                .collect();
            let mut step = negative_gradient.clone();
            factor.solve(&mut step);
            let mut changes = Vec::with_capacity(scores.len());
            step.iter()
                .for_each(|&step| changes.resize(changes.len() + rows, step));
            let steady = factor.weak().len() <= usize::from(layout.is_multinomial())
                && shard.is_steady(0..rows, &scores, &changes, &mut Derivatives::default());
            curvature = if steady {
                vector::dot(&negative_gradient, &step).abs()
            } else {
                f64::INFINITY
            };
            hessians.multiply(0..rows, &mut changes);
            vector::axpy(1.0, &changes, &mut slopes);
        }
        let mut ratios = hessians.diagonal;
        ratios
            .iter_mut()
            .zip(&slopes)
            .for_each(|(h, slope)| *h = slope / h.max(1e-300));
        Self {
            pearson: vector::dot(&ratios, &slopes),
            slopes,
            curvature,
            loss: shard.mean(0..rows, &values),
        }
    }
}
