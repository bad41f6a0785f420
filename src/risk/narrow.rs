//! What a sparse fit needs of a shard: a copy of the columns in play, and a dual point to test on all the others.

use nalgebra::DMatrix;

use super::Shard;
use crate::kernel::{Cholesky, Precision, vector};
use crate::loss::Derivatives;

/// Weighted slopes, one output after the other, that sum to zero wherever there is an intercept.
pub(crate) struct DualPoint {
    pub slopes: Vec<f64>,
    /// A bound on what balancing the slopes adds to the duality gap.
    pub bend: f64,
    /// `Σ slope²/curvature`. Shrinking the slopes by a share `δ` adds at most `bend + 2δ²` times this.
    pub pearson: f64,
}

impl<'a> Shard<'a> {
    /// The risk on some columns of sparse rows, given in rising order. Also returns where each row came from.
    pub fn narrowed(&self, columns: &[usize]) -> Option<(Shard<'a>, Vec<usize>)> {
        let (design, order) = self.design.narrowed(columns)?;
        let (outline, data) = (self.outline.narrowed(&design), self.data.select(&order));
        Some((Shard::of(design, outline, data), order))
    }

    /// The slopes after Newton's step on the intercepts alone. If that step is not steady, `bend` is infinite.
    pub fn dual_point(&self, w: &[f64]) -> DualPoint {
        let (rows, outputs, mut loss) = (self.rows(), self.layout().outputs, Derivatives::default());
        let mut scores = self.design.scores(w, outputs, Precision::Full);
        self.add_offsets(0..rows, &mut scores);
        self.loss_at(0..rows, &scores, &mut loss);
        let (p, mut shares) = (loss.hessians.couplings.clone(), loss.hessians.couplings);
        let (mut slopes, mut curvatures) = (loss.slopes, loss.hessians.diagonal);
        [&mut slopes, &mut curvatures, &mut shares].into_iter().for_each(|values| self.weigh(0..rows, values));
        let plane = |k: usize| k * rows..(k + 1) * rows;

        let mut bend = 0.0;
        if self.layout().intercept {
            let factor = Cholesky::new(DMatrix::from_fn(outputs, outputs, |a, b| match a == b {
                true => vector::sum(&curvatures[plane(a)]),
                false => -vector::dot(&shares[plane(a)], &p[plane(b)]),
            }));
            let pulls: Vec<f64> = slopes.chunks_exact(rows).map(|plane| -vector::sum(plane)).collect();
            let mut step = pulls.clone();
            factor.solve(&mut step);
            let mut means = vec![0.0; p.len().min(rows)];
            p.chunks_exact(rows).zip(&step).for_each(|(p, &step)| vector::axpy(step, p, &mut means));
            for (k, (slopes, &step)) in slopes.chunks_exact_mut(rows).zip(&step).enumerate() {
                if outputs == 1 {
                    vector::axpy(step, &curvatures, slopes);
                } else {
                    let rows = slopes.iter_mut().zip(&shares[plane(k)]).zip(&means);
                    rows.for_each(|((slope, share), mean)| *slope += share * (step - mean));
                }
            }
            let mut changes = Vec::with_capacity(scores.len());
            step.iter().for_each(|&step| changes.resize(changes.len() + rows, step));
            let steady = factor.weak().len() <= usize::from(outputs > 1)
                && self.keeps_curvature(0..rows, &scores, &changes, &mut Derivatives::default());
            bend = if steady { vector::dot(&pulls, &step).abs() } else { f64::INFINITY };
        }
        curvatures.iter_mut().zip(&slopes).for_each(|(h, slope)| *h = slope / h.max(1e-300));
        DualPoint { pearson: vector::dot(&curvatures, &slopes), slopes, bend }
    }
}
