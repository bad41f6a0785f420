//! The derivatives of Jeffreys' prior, which Firth's fit adds to the likelihood.

use nalgebra::DMatrix;

use crate::kernel::{Precision, vector};
use crate::losses::Derivatives;
use crate::solver::Shard;

impl Shard<'_> {
    /// What Jeffreys' prior adds to the gradient, and then roughly to the Hessian. The whitener is that of the total information.
    ///
    /// It is as if each row had more observations of each class: of two, half its leverage (Kosmidis and Firth 2011).
    pub fn prior_derivatives(&self, w: &[f64], whitener: &DMatrix<f64>) -> Vec<f64> {
        let (mut loss, forms) = (self.derivatives(w), self.quadratic_forms(whitener));
        let classes = self.layout().outputs;
        for (row, form) in forms.chunks_exact(classes * classes).enumerate() {
            if let [form] = form {
                let leverage = self.share(row) * form * loss.hessians.diagonal[row];
                loss.slopes[row] = leverage * (loss.slopes[row] + loss.targets[row] - 0.5);
                loss.hessians.diagonal[row] *= leverage;
            } else {
                softmax_prior(&mut loss, row, form, self.share(row));
            }
        }
        [
            self.correlate(&loss.slopes),
            self.hessian(&loss.hessians, &self.design, Precision::Full)
                .data
                .into(),
        ]
        .concat()
    }
}

/// Replaces a row's derivatives by the prior's. Class `k` adds `pₖ·(eₖ − p)ᵀQ(eₖ − p)` to its leverage, for its quadratic form `Q`.
fn softmax_prior(loss: &mut Derivatives, row: usize, form: &[f64], share: f64) {
    let rows = loss.targets.len();
    let p: Vec<f64> = loss.hessians.couplings[row..]
        .iter()
        .step_by(rows)
        .copied()
        .collect();
    let means: Vec<f64> = form
        .chunks_exact(p.len())
        .map(|column| vector::dot(column, &p))
        .collect();
    let (classes, mean) = (p.len(), vector::dot(&means, &p));
    let parts: Vec<f64> = (0..classes)
        .map(|k| share * p[k] * (form[k * classes + k] - 2.0 * means[k] + mean).max(0.0))
        .collect();
    let leverage = vector::sum(&parts);
    // This makes the curvature exact where each cell of a table has parameters of its own.
    let added = leverage * classes as f64 / (2 * classes - 2) as f64;
    for (k, place) in (row..).step_by(rows).take(classes).enumerate() {
        loss.slopes[place] = 0.5 * (p[k] * leverage - parts[k]);
        loss.hessians.diagonal[place] *= added;
        loss.hessians.couplings[place] *= added.sqrt();
    }
}
