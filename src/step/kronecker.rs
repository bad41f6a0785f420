//! A Kronecker preconditioner, `G ⊗ I` (after Böhning 1992), for a softmax whose Hessian is too large to form.
//!
//! One matrix `G` stands for every class's block. That is poor where the data outweighs the penalty, since classes
//! differ there by orders of magnitude. So along `G`'s strongest directions `V`, scaled to `VᵀGV = I`, the true
//! Hessian is used: `M⁻¹ = G⁻¹ + V·((VᵀHV)⁻¹ − I)·Vᵀ`.

use nalgebra::{DMatrix, DVector};

use super::preconditioner::Preconditioner;
use crate::base::{Random, Result};
use crate::kernel::{Cholesky, Precision};
use crate::penalty::Penalty;
use crate::risk::{Risk, Shape};

pub(crate) struct Kronecker {
    pub cholesky: Cholesky,
    /// `Vᵀ`
    basis: DMatrix<f64>,
    /// Of `VᵀHV`, with the classes of each direction together.
    strong: Cholesky,
    penalty: Penalty,
}

impl Kronecker {
    /// As many directions as cost less than `G` itself, or than a few passes, and as the rows can determine.
    fn directions(shape: Shape) -> usize {
        /// Beyond this, factorising `VᵀHV` takes longer than forming it.
        const LARGEST_BLOCK: usize = 800;
        let row_budget =
            (0.3 * shape.hessian_row_cost(1, Precision::Fast)).max(2.5 * shape.pass_cost() / shape.rows as f64);
        let affordable = Shape::dense_hessian_size(row_budget).min(LARGEST_BLOCK) / shape.layout.outputs;
        affordable.min(shape.layout.columns() / 2).min(shape.rows / 20)
    }

    /// Takes `G` without the penalty.
    pub fn new(
        mut g: DMatrix<f64>,
        rows: &dyn Risk,
        w: &[f64],
        penalty: &Penalty,
        precision: Precision,
    ) -> Result<Self> {
        let (outputs, ridge) = (penalty.layout.outputs, DVector::from_fn(g.nrows(), |j, _| penalty.column(j).l2));
        g.set_diagonal(&(g.diagonal() + &ridge));
        let basis = strongest(&g, Self::directions(rows.shape()));
        let mut strong = rows.projected_hessian(w, &basis, precision)?;
        let mut ridged = basis.transpose();
        ridged.column_iter_mut().for_each(|mut direction| direction.component_mul_assign(&ridge));
        // Softmax has no curvature along the sum of the classes, so an unpenalised direction is given a little.
        let penalties = &basis * ridged + DMatrix::identity(basis.nrows(), basis.nrows()) * 1e-3;
        for k in 0..outputs.min(strong.nrows()) {
            let mut block = strong.view_with_steps_mut((k, k), penalties.shape(), (outputs - 1, outputs - 1));
            block += &penalties;
        }
        Ok(Self { cholesky: Cholesky::new(g), basis, strong: Cholesky::new(strong), penalty: penalty.clone() })
    }
}

impl Preconditioner for Kronecker {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        let mut by_class = DMatrix::from_row_slice(self.cholesky.size(), self.penalty.layout.outputs, v.as_slice());
        let along = (&self.basis * &by_class).transpose();
        let mut solved = along.clone();
        self.strong.solve(solved.as_mut_slice());
        self.cholesky.solve(by_class.as_mut_slice());
        let mut solution = DVector::from_vec((by_class.transpose() + (solved - along) * &self.basis).data.into());
        self.penalty.centre_classes(solution.as_mut_slice());
        solution
    }
}

/// Rows that nearly span the top eigenvectors of `G` with its diagonal scaled to 1, found by subspace iteration.
fn strongest(g: &DMatrix<f64>, count: usize) -> DMatrix<f64> {
    let (mut random, scales) = (Random::new(0), g.diagonal().map(|entry| entry.max(1e-300).recip()));
    let mut basis = DMatrix::from_fn(count, g.nrows(), |_, j| (random.unit() - 0.5) * scales[j].sqrt());
    for remaining in (0..3).rev() {
        let mut image = &basis * g;
        let factor = Cholesky::new(&image * basis.transpose());
        if remaining > 0 {
            image.column_iter_mut().zip(&scales).for_each(|(mut column, &scale)| column *= scale);
            basis = image;
        }
        factor.forward(basis.as_mut_slice());
    }
    basis
}
