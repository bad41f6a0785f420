//! Each row's second derivatives at one point, and the forms of the Hessian that are made from them.

use std::ops::Range;
use std::sync::{Arc, PoisonError};

use nalgebra::DMatrix;

use super::shard::{Gather, Shard, Tile};
use crate::kernel::{Design, Precision, Sweep, parallel, vector};
use crate::loss::Derivatives;

/// A row's Hessian by its scores, times its share of the mean: `hₖ` on the diagonal, and `−uₐ·u_b` off it.
pub(crate) struct Curvature {
    outputs: usize,
    /// Row after row: its `h`, and then its `u` if there are several outputs.
    values: Vec<f64>,
}

impl Shard<'_> {
    pub fn curvature(&self, w: &[f64]) -> Arc<Curvature> {
        let cache = || self.curvature.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = cache().as_ref().filter(|(at, _)| at == w) {
            return known.clone();
        }
        *cache() = None;
        let curvature = Arc::new(self.curvature_by(w, |rows, scores, loss| {
            self.loss_at(rows.clone(), scores, loss);
            // A loss that is not convex is modelled as flat where it bends down.
            loss.curvatures.iter_mut().for_each(|h| *h = if *h < 0.0 { 0.0 } else { *h });
            self.weigh(rows.clone(), &mut loss.curvatures);
            if !loss.couplings.is_empty() {
                let roots: Vec<f64> = rows.map(|row| (self.data.weight(row) * self.shape.scale).sqrt()).collect();
                loss.couplings
                    .chunks_exact_mut(roots.len())
                    .for_each(|plane| plane.iter_mut().zip(&roots).for_each(|(u, root)| *u *= root));
            }
        }));
        *cache() = Some((w.to_vec(), curvature.clone()));
        curvature
    }

    /// Collects the curvatures and couplings that `rule` gives for the scores at `w`.
    pub(super) fn curvature_by(
        &self,
        w: &[f64],
        rule: impl Fn(Range<usize>, &[f64], &mut Derivatives) + Sync,
    ) -> Curvature {
        let (outputs, precision) = (self.shape.outputs, self.shape.precision());
        let width = if outputs == 1 { 1 } else { 2 * outputs };
        let mut values = vec![0.0; self.rows() * width];
        parallel::fill(&mut values, width, self.design.parts(outputs, self.shape.unknowns() / 8), &|part, values| {
            let mut loss = Derivatives::default();
            let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                self.add_offsets(rows.clone(), scores);
                rule(rows.clone(), scores, &mut loss);
                let planes = loss.curvatures.chunks_exact(rows.len()).chain(loss.couplings.chunks_exact(rows.len()));
                for (k, plane) in planes.enumerate() {
                    values[(rows.start - part.start) * width..]
                        .chunks_exact_mut(width)
                        .zip(plane)
                        .for_each(|(row, &value)| row[k] = value);
                }
            };
            self.design
                .sweep(part.clone(), Sweep { outputs, weights: &[w], sum: &mut [], squares: false, precision, visit });
        });
        self.shape.count_rows(self.rows());
        Curvature { outputs, values }
    }
}

impl Curvature {
    /// Each row's `h` and `u`.
    pub fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = (&[f64], &[f64])> {
        let width = if self.outputs == 1 { 1 } else { 2 * self.outputs };
        self.values[rows.start * width..rows.end * width].chunks_exact(width).map(|row| row.split_at(self.outputs))
    }

    fn all(&self) -> impl Iterator<Item = (&[f64], &[f64])> {
        self.rows(0..self.values.len() / if self.outputs == 1 { 1 } else { 2 * self.outputs })
    }

    /// Each row's trace.
    pub fn traces(&self) -> Vec<f64> {
        if self.outputs == 1 { self.values.clone() } else { self.all().map(|(h, _)| h.iter().sum()).collect() }
    }

    pub fn matrix(&self, design: &Design<'_>, precision: Precision) -> DMatrix<f64> {
        // Single precision is slow on subnormal numbers, and rows that faint change nothing in it.
        let floor = if precision == Precision::Fast { 1e-13 } else { 0.0 };
        let kept = |root: f64| if root < floor { 0.0 } else { root };
        if self.outputs == 1 {
            return design.gram(&self.values.iter().map(|h| kept(h.sqrt())).collect::<Vec<_>>(), 1, precision);
        }
        let mut couplings = Vec::with_capacity(self.values.len() / 2);
        self.all().for_each(|(_, u)| couplings.extend(u.iter().map(|&u| kept(u))));
        let mut matrix = design.gram(&couplings, self.outputs, precision);
        matrix.neg_mut();
        // Each class's own block is formed from p·(1 − p) directly, since p − p² cancels where p is nearly 1.
        let block = |k: usize| {
            Ok::<_, ()>(design.gram(&self.all().map(|(h, _)| kept(h[k].sqrt())).collect::<Vec<_>>(), 1, precision))
        };
        let blocks = match design.parts(self.outputs, 0) {
            1 => (0..self.outputs).map(block).collect(),
            _ => parallel::try_map(self.outputs, &block),
        };
        for (k, block) in blocks.iter().flatten().enumerate() {
            matrix.view_with_steps_mut((k, k), block.shape(), (self.outputs - 1, self.outputs - 1)).copy_from(block);
        }
        matrix
    }

    /// The Hessian for one class, as if every direction that softmax can see had a row's mean curvature.
    pub fn pooled(&self, design: &Design<'_>, precision: Precision) -> DMatrix<f64> {
        let directions = (self.outputs - 1).max(1) as f64;
        Self { outputs: 1, values: self.traces().iter().map(|trace| trace / directions).collect() }
            .matrix(design, precision)
    }

    pub fn intercepts(&self) -> Vec<f64> {
        let (mut block, mut diagonal) = (vec![0.0; self.outputs.pow(2)], vec![0.0; self.outputs]);
        for (h, u) in self.all() {
            diagonal.iter_mut().zip(h).for_each(|(sum, h)| *sum += h);
            u.iter().zip(block.chunks_exact_mut(self.outputs)).for_each(|(&own, row)| vector::axpy(-own, u, row));
        }
        diagonal.iter().enumerate().for_each(|(k, &sum)| block[k * (self.outputs + 1)] = sum);
        block
    }

    pub fn product(&self, shard: &Shard<'_>, v: &[f64]) -> Vec<f64> {
        shard.pass(&[v], Gather::Entries, 0, &|Tile { rows, scores, .. }| {
            if self.outputs == 1 {
                return scores.iter_mut().zip(&self.values[rows]).for_each(|(change, h)| *change *= h);
            }
            let count = rows.len();
            for (i, (h, u)) in self.rows(rows).enumerate() {
                // Softmax ignores a common change. Taking out the likeliest class's keeps the rest from cancelling.
                let top = (0..self.outputs).fold(0, |top, k| if u[k] > u[top] { k } else { top });
                let base = scores[top * count + i];
                let mean: f64 = u.iter().enumerate().map(|(k, u)| u * (scores[k * count + i] - base)).sum();
                for (k, (h, u)) in h.iter().zip(u).enumerate() {
                    let change = &mut scores[k * count + i];
                    *change = (h + u * u) * (*change - base) - u * mean;
                }
            }
        })
    }

    /// Each unknown's `Σ h·x` or `Σ h·x²`.
    pub fn gather(&self, shard: &Shard<'_>, gather: Gather) -> Vec<f64> {
        shard.pass(&[], gather, 0, &|Tile { rows, scores, .. }| {
            let count = rows.len();
            self.rows(rows)
                .enumerate()
                .for_each(|(i, (h, _))| h.iter().enumerate().for_each(|(k, &h)| scores[k * count + i] = h));
        })
    }
}
