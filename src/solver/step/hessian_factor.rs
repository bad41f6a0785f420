//! The penalised Hessian in a form that solves Newton's equation.

use nalgebra::{DMatrix, DVector};

use super::preconditioner::Preconditioner;
use crate::kernel::Cholesky;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Layout;

pub(crate) struct HessianFactor {
    /// It has the intercepts first. Centred columns are dependent only up to a constant, so an intercept that came last
    /// would be the weak unknown, and leave the columns to make up for it with huge coefficients.
    pub cholesky: Cholesky,
    /// Softmax cannot tell a column's coefficients from the same plus a constant, so one of each is held still.
    /// They are in rising order.
    pub pinned: Vec<usize>,
    penalty: Penalty,
}

impl HessianFactor {
    /// Takes the Hessian of the loss alone.
    pub fn new(mut hessian: DMatrix<f64>, penalty: &Penalty) -> Self {
        let layout = penalty.layout;
        let outputs = penalty.layout.outputs;
        let mut pinned = Vec::new();
        for column in 0..layout.columns() {
            let l2 = penalty.column(column).l2;
            let first = layout.unknown(column, 0);
            for j in layout.span(column) {
                hessian[(j, j)] += l2;
            }
            if layout.is_multinomial() {
                // The penalty falls on the coefficients after their mean is taken out.
                hessian
                    .view_mut((first, first), (outputs, outputs))
                    .add_scalar_mut(-l2 / outputs as f64);
                let firmest = layout
                    .span(column)
                    .max_by(|&a, &b| hessian[(a, a)].total_cmp(&hessian[(b, b)]))
                    .unwrap_or(first);
                pin(&mut hessian, firmest);
                pinned.push(firmest);
            }
        }
        let cholesky = Cholesky::rank_revealing(intercepts_first(hessian, layout), &[]);
        Self {
            cholesky,
            pinned,
            penalty: penalty.clone(),
        }
    }

    /// The factor of the same Hessian of the loss by itself. What is pinned or weak here is so there too.
    pub fn without_ridge(&self, mut hessian: DMatrix<f64>) -> Self {
        for &unknown in &self.pinned {
            pin(&mut hessian, unknown);
        }
        let cholesky = Cholesky::rank_revealing(
            intercepts_first(hessian, self.penalty.layout),
            self.cholesky.weak(),
        );
        Self {
            cholesky,
            pinned: self.pinned.clone(),
            penalty: self.penalty.with_strengths(0.0, 0.0),
        }
    }

    /// The `Z` for which `ZᵀZ` is `H⁻¹`.
    pub fn whitener(&self) -> DMatrix<f64> {
        let size = self.cholesky.size();
        let mut whitener = DMatrix::identity(size, size);
        for column in whitener.as_mut_slice().chunks_exact_mut(size) {
            self.penalty.centre_classes(column);
            self.zero_pinned(column);
            column.rotate_right(self.intercepts());
        }
        self.cholesky.forward(whitener.as_mut_slice());
        whitener
    }

    /// `H⁻¹v`, with the pinned and the weak unknowns held at zero.
    pub fn solve_pinned(&self, mut v: DVector<f64>) -> DVector<f64> {
        self.zero_pinned(v.as_mut_slice());
        self.in_own_order(v, |v| self.cholesky.solve(v))
    }

    /// Each weak unknown, with its [null vector](Cholesky::null_vector) in another factor that has set it aside too.
    pub fn null_vectors<'f>(
        &'f self,
        other: &'f Self,
    ) -> impl Iterator<Item = (usize, DVector<f64>)> + 'f {
        let size = self.cholesky.size();
        self.cholesky.weak().iter().map(move |&weak| {
            let unknown = (weak + size - self.intercepts()) % size;
            let z = self.in_layout(other.cholesky.null_vector(weak));
            (unknown, z.into())
        })
    }

    /// See [`Cholesky::tidy`].
    pub fn tidy(&self, z: DVector<f64>) -> DVector<f64> {
        self.in_own_order(z, |z| self.cholesky.tidy(z))
    }

    pub fn diagonal(&self) -> Vec<f64> {
        self.in_layout(self.cholesky.diagonal().to_vec())
    }

    /// See [`Cholesky::roots`].
    pub fn roots(&self) -> Vec<f64> {
        self.in_layout(self.cholesky.roots().collect())
    }

    fn zero_pinned(&self, v: &mut [f64]) {
        for &unknown in &self.pinned {
            v[unknown] = 0.0;
        }
    }

    fn intercepts(&self) -> usize {
        self.penalty.layout.intercepts().len()
    }

    fn in_layout(&self, mut own: Vec<f64>) -> Vec<f64> {
        own.rotate_left(self.intercepts());
        own
    }

    fn in_own_order(&self, mut v: DVector<f64>, change: impl FnOnce(&mut [f64])) -> DVector<f64> {
        v.as_mut_slice().rotate_right(self.intercepts());
        change(v.as_mut_slice());
        self.in_layout(v.data.into()).into()
    }
}

fn intercepts_first(mut hessian: DMatrix<f64>, layout: Layout) -> DMatrix<f64> {
    let size = hessian.nrows();
    let count = layout.intercepts().len();
    hessian.as_mut_slice().rotate_right(count * size);
    for column in hessian.as_mut_slice().chunks_exact_mut(size.max(1)) {
        column.rotate_right(count);
    }
    hessian
}

fn pin(hessian: &mut DMatrix<f64>, unknown: usize) {
    hessian.row_mut(unknown).fill(0.0);
    hessian.column_mut(unknown).fill(0.0);
    hessian[(unknown, unknown)] = 1.0;
}

impl Preconditioner for HessianFactor {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        let mut solution = self.solve_pinned(v);
        self.penalty.centre_classes(solution.as_mut_slice());
        solution
    }
}
