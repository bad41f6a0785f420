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
        let (rows, outputs) = (self.rows(), self.layout().outputs);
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
        let (classes, rank) = (self.layout().outputs, whitener.nrows());
        let mut forms = vec![0.0; self.rows() * classes * classes];
        if rank == 0 {
            return forms;
        }
        // Read as coefficients, the whitener gives each row `rank` scores for each class.
        let outputs = classes * rank;
        parallel::fill(
            &mut forms,
            classes * classes,
            self.design.parts(outputs, whitener.len()),
            &|part, forms| {
                let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                    let (count, forms) = (
                        rows.len(),
                        &mut forms[(rows.start - part.start) * classes * classes..],
                    );
                    for (a, b) in (0..classes).flat_map(|a| (0..classes).map(move |b| (a, b))) {
                        let (mut sums, planes) = (vec![0.0; count], |k: usize| {
                            scores[k * rank * count..][..rank * count].chunks_exact(count)
                        });
                        planes(a).zip(planes(b)).for_each(|(u, v)| {
                            sums.iter_mut()
                                .zip(u)
                                .zip(v)
                                .for_each(|((sum, u), v)| *sum += u * v)
                        });
                        forms
                            .chunks_exact_mut(classes * classes)
                            .zip(sums)
                            .for_each(|(form, sum)| form[a * classes + b] = sum);
                    }
                };
                self.design.sweep(
                    part.clone(),
                    Sweep {
                        outputs,
                        weights: &[whitener.as_slice()],
                        sum: &mut [],
                        squares: false,
                        precision: Precision::Full,
                        visit,
                    },
                );
            },
        );
        self.info.rows_read.add(self.rows());
        forms
    }
}
