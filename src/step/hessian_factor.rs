//! The penalised Hessian in a form that solves Newton's equation.

use nalgebra::{DMatrix, DVector};

use super::preconditioner::Preconditioner;
use crate::kernel::Cholesky;
use crate::penalty::Penalty;

pub(crate) struct HessianFactor {
    pub cholesky: Cholesky,
    /// Softmax cannot tell a column's coefficients from the same plus a constant, so one of each is held still.
    /// They are in rising order.
    pub pinned: Vec<usize>,
    penalty: Penalty,
}

impl HessianFactor {
    /// Takes the Hessian of the loss alone.
    pub fn new(mut hessian: DMatrix<f64>, penalty: &Penalty) -> Self {
        let (layout, outputs) = (penalty.layout, penalty.layout.outputs);
        let mut pinned = Vec::new();
        for column in 0..layout.columns() {
            let (l2, first) = (penalty.column(column).l2, layout.unknown(column, 0));
            layout.span(column).for_each(|j| hessian[(j, j)] += l2);
            if layout.is_multinomial() {
                // The penalty falls on the coefficients after their mean is taken out.
                hessian.view_mut((first, first), (outputs, outputs)).add_scalar_mut(-l2 / outputs as f64);
                let firmest =
                    layout.span(column).max_by(|&a, &b| hessian[(a, a)].total_cmp(&hessian[(b, b)])).unwrap_or(first);
                hessian.row_mut(firmest).fill(0.0);
                hessian.column_mut(firmest).fill(0.0);
                hessian[(firmest, firmest)] = 1.0;
                pinned.push(firmest);
            }
        }
        Self { cholesky: Cholesky::new(hessian), pinned, penalty: penalty.clone() }
    }

    /// The `Z` for which `ZᵀZ` is `H⁻¹`.
    pub fn whitener(&self) -> DMatrix<f64> {
        let mut whitener = DMatrix::identity(self.cholesky.size(), self.cholesky.size());
        whitener
            .as_mut_slice()
            .chunks_exact_mut(self.cholesky.size())
            .for_each(|column| self.penalty.centre_classes(column));
        self.pinned.iter().for_each(|&j| whitener.row_mut(j).fill(0.0));
        self.cholesky.forward(whitener.as_mut_slice());
        whitener
    }

    /// `H⁻¹v`, with the pinned and the weak unknowns held at zero.
    pub fn solve_pinned(&self, mut v: DVector<f64>) -> DVector<f64> {
        self.pinned.iter().for_each(|&j| v[j] = 0.0);
        self.cholesky.solve(v.as_mut_slice());
        v
    }
}

impl Preconditioner for HessianFactor {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        let mut solution = self.solve_pinned(v);
        self.penalty.centre_classes(solution.as_mut_slice());
        solution
    }
}
