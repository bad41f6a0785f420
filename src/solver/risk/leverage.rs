//! Values for each row: its scores, and its quadratic form in the inverse of a Hessian.

use std::ops::Range;

use nalgebra::DMatrix;

use super::Shard;
use crate::kernel::{Precision, Sweep, parallel};
use crate::losses::Derivatives;
use crate::outcomes::{Result, ensure, limits};

impl Shard<'_> {
    /// All rows' scores with their offsets, one output after the other.
    pub fn scores(&self, w: &[f64]) -> Vec<f64> {
        let mut scores = self
            .design
            .scores(w, self.layout().outputs, Precision::Full);
        self.add_offsets(0..self.rows(), &mut scores);
        scores
    }

    /// The loss's derivatives for all rows, without their weights.
    pub fn derivatives(&self, w: &[f64]) -> Derivatives {
        let mut loss = Derivatives::default();
        self.loss_at(0..self.rows(), &self.scores(w), &mut loss);
        loss
    }

    pub fn check_row_blocks(&self) -> Result<()> {
        let rows = self.rows();
        let outputs = self.layout().outputs;
        ensure!(
            rows.saturating_mul(outputs * outputs) <= limits::ROW_BLOCKS,
            TooLarge,
            "the leverages of {rows} rows with {outputs} scores each need more than the limit of {} numbers: use fewer rows or classes",
            limits::ROW_BLOCKS
        );
        Ok(())
    }

    /// For each row, the `K × K` matrix `(x ⊗ I)ᵀ·ZᵀZ·(x ⊗ I)`, where `Z` is the whitener.
    pub fn quadratic_forms(&self, whitener: &DMatrix<f64>) -> Vec<f64> {
        let classes = self.layout().outputs;
        let rank = whitener.nrows();
        let mut forms = vec![0.0; self.rows() * classes * classes];
        if rank == 0 {
            return forms;
        }
        // Read as coefficients, the whitener gives each row `rank` scores for each class.
        let outputs = classes * rank;
        let fill = |part: Range<usize>, forms: &mut [f64]| {
            let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                let forms = &mut forms[(rows.start - part.start) * classes * classes..];
                write_forms(scores, rows.len(), classes, forms);
            };
            self.design.sweep(
                part.clone(),
                Sweep::of_scores(outputs, &[whitener.as_slice()], Precision::Full, visit),
            );
        };
        let parts = self.design.parts(outputs, whitener.len());
        parallel::fill(&mut forms, classes * classes, parts, &fill);
        self.info.rows_read.add(self.rows());
        forms
    }
}

/// For each of some rows, the inner products of its classes' whitened scores, which lie class after class.
fn write_forms(scores: &[f64], rows: usize, classes: usize, forms: &mut [f64]) {
    let length = scores.len() / classes;
    let planes = |class: usize| scores[class * length..][..length].chunks_exact(rows);
    let mut sums = vec![0.0; rows];
    for a in 0..classes {
        for b in 0..classes {
            sums.fill(0.0);
            for (u, v) in planes(a).zip(planes(b)) {
                for ((sum, u), v) in sums.iter_mut().zip(u).zip(v) {
                    *sum += u * v;
                }
            }
            for (form, &sum) in forms.chunks_exact_mut(classes * classes).zip(&sums) {
                form[a * classes + b] = sum;
            }
        }
    }
}
