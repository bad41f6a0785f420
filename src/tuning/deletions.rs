//! What leaving out one row would change, by one Newton step.

use nalgebra::{DMatrix, DVector};

use crate::losses::Derivatives;
use crate::solver::Shard;

/// What one Newton step does when a row is taken out of the fit, for each row in turn.
pub(crate) struct Deletions {
    /// The change in the row's own scores, one output after the other.
    pub shifts: Vec<f64>,
    pub leverages: Vec<f64>,
    /// The step's squared length, measured by the Hessian.
    pub distances: Vec<f64>,
}

impl Shard<'_> {
    /// Without a row, its scores move by `Q·(I − D·Q)⁻¹·g`, where `g` and `D` are its weighted derivatives and `Q` is
    /// its quadratic form. `weight` gives what is taken out, in the unit of the Hessian behind the forms.
    pub fn deletions(
        &self,
        loss: &Derivatives,
        forms: &[f64],
        weight: &dyn Fn(usize) -> f64,
    ) -> Deletions {
        // A row that alone fixes a coefficient has a leverage of 1.
        const SLACK: f64 = 1e-12;
        let rows = self.rows();
        let outputs = self.layout().outputs;
        let mut shifts = vec![0.0; outputs * rows];
        let mut leverages = vec![0.0; rows];
        let mut distances = vec![0.0; rows];
        for (row, form) in forms.chunks_exact(outputs * outputs).enumerate() {
            let weight = weight(row);
            let at = |output: usize| output * rows + row;
            if let [form] = form {
                leverages[row] = (weight * loss.hessians.diagonal[row] * form).min(1.0);
                let pull = weight * loss.slopes[row] / (1.0 - leverages[row]).max(SLACK);
                shifts[row] = pull * form;
                distances[row] = pull * form * pull;
                continue;
            }
            let q = DMatrix::from_column_slice(outputs, outputs, form);
            let hat = DMatrix::from_fn(outputs, outputs, |a, b| {
                weight * loss.hessians.entry(row, a, b)
            }) * &q;
            leverages[row] = hat.trace();
            let slopes = DVector::from_fn(outputs, |k, _| weight * loss.slopes[at(k)]);
            let rest = DMatrix::identity(outputs, outputs) * (1.0 + SLACK) - hat;
            let pull = rest.lu().solve(&slopes).unwrap_or(slopes / SLACK);
            let shift = q * &pull;
            for (output, &own) in shift.iter().enumerate() {
                shifts[at(output)] = own;
            }
            distances[row] = shift.dot(&pull).max(0.0);
        }
        Deletions {
            shifts,
            leverages,
            distances,
        }
    }
}
