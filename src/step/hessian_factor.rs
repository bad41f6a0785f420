//! The penalised Hessian in a form that solves Newton's equation.

use nalgebra::{DMatrix, DVector};

use crate::kernel::Cholesky;
use crate::penalty::Penalty;

pub(crate) struct Factor {
    pub cholesky: Cholesky,
    /// Softmax cannot tell a column's coefficients from the same plus a constant, so one of each is held still.
    pinned: Vec<usize>,
}

impl Factor {
    /// Takes the Hessian of the loss alone.
    pub fn new(mut hessian: DMatrix<f64>, penalty: &Penalty) -> Self {
        let outputs = penalty.outputs;
        let mut pinned = Vec::new();
        for first in (0..hessian.nrows()).step_by(outputs) {
            let l2 = penalty.term(first).l2;
            (first..first + outputs).for_each(|j| hessian[(j, j)] += l2);
            if outputs > 1 {
                // The penalty falls on the coefficients after their mean is taken out.
                hessian.view_mut((first, first), (outputs, outputs)).add_scalar_mut(-l2 / outputs as f64);
                let firmest = (first..first + outputs)
                    .max_by(|&a, &b| hessian[(a, a)].total_cmp(&hessian[(b, b)]))
                    .unwrap_or(first);
                hessian.row_mut(firmest).fill(0.0);
                hessian.column_mut(firmest).fill(0.0);
                hessian[(firmest, firmest)] = 1.0;
                pinned.push(firmest);
            }
        }
        Self { cholesky: Cholesky::new(hessian), pinned }
    }

    /// `H⁻¹v`, with the weak unknowns held at zero.
    pub fn solve(&self, v: &DVector<f64>, penalty: &Penalty) -> DVector<f64> {
        let mut solution = self.solve_pinned(v);
        penalty.centre_classes(solution.as_mut_slice());
        solution
    }

    /// The `Z` for which `ZᵀZ` is `H⁻¹`.
    pub fn whitener(&self, penalty: &Penalty) -> DMatrix<f64> {
        let mut whitener = DMatrix::identity(self.cholesky.size(), self.cholesky.size());
        whitener
            .as_mut_slice()
            .chunks_exact_mut(self.cholesky.size())
            .for_each(|column| penalty.centre_classes(column));
        self.pinned.iter().for_each(|&j| whitener.row_mut(j).fill(0.0));
        self.cholesky.forward(whitener.as_mut_slice());
        whitener
    }

    pub fn solve_pinned(&self, v: &DVector<f64>) -> DVector<f64> {
        let mut solution = v.clone();
        self.pinned.iter().for_each(|&j| solution[j] = 0.0);
        self.cholesky.solve(solution.as_mut_slice());
        solution
    }
}
