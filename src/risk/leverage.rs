//! Values for each row: its scores, and its quadratic form in the inverse of a Hessian.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::Shard;
use crate::base::{Result, ensure, limits};
use crate::kernel::{Precision, Sweep, parallel};
use crate::loss::Derivatives;

/// What one Newton step does when a row is taken out of the fit, for each row in turn.
pub(crate) struct Deletions {
    /// The change in the row's own scores, one output after the other.
    pub shifts: Vec<f64>,
    pub leverages: Vec<f64>,
    /// The step's squared length, measured by the Hessian.
    pub distances: Vec<f64>,
}

impl Shard<'_> {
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

    /// Without a row, its scores move by `Q·(I − D·Q)⁻¹·g`, where `g` and `D` are its weighted derivatives and `Q` is
    /// its quadratic form. The Hessian behind the forms is that of a sum whose weights add up to `total`.
    pub fn deletions(&self, loss: &Derivatives, forms: &[f64], total: f64) -> Deletions {
        // A row that alone fixes a coefficient has a leverage of 1.
        const SLACK: f64 = 1e-12;
        let (rows, outputs) = (self.rows(), self.layout().outputs);
        let [mut shifts, mut leverages, mut distances] = [outputs, 1, 1].map(|count| vec![0.0; count * rows]);
        for (row, form) in forms.chunks_exact(outputs * outputs).enumerate() {
            let (weight, at) = (self.share(row) * total, |k: usize| k * rows + row);
            if let [form] = form {
                leverages[row] = (weight * loss.hessians.diagonal[row] * form).min(1.0);
                let pull = weight * loss.slopes[row] / (1.0 - leverages[row]).max(SLACK);
                (shifts[row], distances[row]) = (pull * form, pull * form * pull);
                continue;
            }
            let q = DMatrix::from_column_slice(outputs, outputs, form);
            let hat = DMatrix::from_fn(outputs, outputs, |a, b| weight * loss.hessians.entry(row, a, b)) * &q;
            leverages[row] = hat.trace();
            let slopes = DVector::from_fn(outputs, |k, _| weight * loss.slopes[at(k)]);
            let rest = DMatrix::identity(outputs, outputs) * (1.0 + SLACK) - hat;
            let pull = rest.lu().solve(&slopes).unwrap_or(slopes / SLACK);
            let shift = q * &pull;
            shift.iter().enumerate().for_each(|(k, &shift)| shifts[at(k)] = shift);
            distances[row] = shift.dot(&pull).max(0.0);
        }
        Deletions { shifts, leverages, distances }
    }

    /// All rows' scores with their offsets, one output after the other.
    pub fn scores(&self, w: &[f64]) -> Vec<f64> {
        let mut scores = self.design.scores(w, self.layout().outputs, Precision::Full);
        self.add_offsets(0..self.rows(), &mut scores);
        scores
    }

    /// The loss's derivatives for all rows, without their weights.
    pub fn derivatives(&self, w: &[f64]) -> Derivatives {
        let mut loss = Derivatives::default();
        self.loss_at(0..self.rows(), &self.scores(w), &mut loss);
        loss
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
        parallel::fill(&mut forms, classes * classes, self.design.parts(outputs, whitener.len()), &|part, forms| {
            let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                let (count, forms) = (rows.len(), &mut forms[(rows.start - part.start) * classes * classes..]);
                for (a, b) in (0..classes).flat_map(|a| (0..classes).map(move |b| (a, b))) {
                    let (mut sums, planes) =
                        (vec![0.0; count], |k: usize| scores[k * rank * count..][..rank * count].chunks_exact(count));
                    planes(a)
                        .zip(planes(b))
                        .for_each(|(u, v)| sums.iter_mut().zip(u).zip(v).for_each(|((sum, u), v)| *sum += u * v));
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
        });
        self.outline.rows_read.add(self.rows());
        forms
    }

    /// What Jeffreys' prior adds to a logistic gradient, and then roughly to the Hessian: it gives each row `h/2` more
    /// observations of each class, where `h` is its leverage. The whitener is that of the total information.
    pub fn prior_derivatives(&self, w: &[f64], whitener: &DMatrix<f64>) -> Vec<f64> {
        let (loss, mut shares) = (self.derivatives(w), self.quadratic_forms(whitener));
        shares.iter_mut().zip(&loss.hessians.diagonal).for_each(|(form, h)| *form *= h);
        self.weigh(0..self.rows(), &mut shares);
        let slopes: Vec<f64> =
            (0..self.rows()).map(|row| shares[row] * (loss.slopes[row] + loss.targets[row] - 0.5)).collect();
        let roots: Vec<f64> = shares.iter().zip(&loss.hessians.diagonal).map(|(share, h)| (share * h).sqrt()).collect();
        [self.correlate(&slopes), self.design.gram(&roots, 1, Precision::Full).data.into()].concat()
    }
}
