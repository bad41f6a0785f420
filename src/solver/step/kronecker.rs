//! A preconditioner for softmax whose cost is linear in the classes.
//!
//! One pooled matrix `G` stands for every class's block of the Hessian, as `G ⊗ I` (after Böhning 1992). That is poor where
//! the data outweighs the penalty, since classes differ there by orders of magnitude. So along `G`'s strongest directions
//! `V`, scaled to `VᵀGV = I`, each class has its own block: `Mₖ⁻¹ = G⁻¹ + V·((VᵀHₖV)⁻¹ − I)·Vᵀ`.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::output_blocks::ROWS_TO_A_COLUMN;
use super::preconditioner::Preconditioner;
use crate::kernel::{Cholesky, Design, Random, parallel, times_transposed};
use crate::outcomes::Result;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{MemoryBudget, RowSum, Shape, is_cold};

/// The factor of `G` is kept until the rows' mean curvature has changed this many times over.
const STALE: f64 = 2.0;

/// `G` and its strongest directions. These hardly change during a fit, but for a factor.
pub(crate) struct Pooled {
    /// Without the penalty, and for rows of a total curvature of 1.
    shape: Arc<DMatrix<f64>>,
    curvature: f64,
    pub cholesky: Cholesky,
    /// `Vᵀ`
    basis: DMatrix<f64>,
    /// The penalty's part of `VᵀHₖV`.
    ridge: DMatrix<f64>,
}

impl Pooled {
    /// Takes `G` without the penalty, and the rows' total curvature that went into it.
    pub fn new(g: DMatrix<f64>, curvature: f64, directions: usize, penalty: &Penalty) -> Self {
        let curvature = curvature.max(1e-300);
        let shape = Arc::new(g / curvature);
        let basis = strongest(&penalised(&shape, curvature, penalty), directions);
        Self::of(shape, curvature, basis, penalty)
    }

    /// The same for rows of another total curvature.
    pub fn rescaled(self: Arc<Self>, curvature: f64, penalty: &Penalty) -> Arc<Self> {
        if (1.0 / STALE..STALE).contains(&(curvature / self.curvature)) {
            return self;
        }
        Arc::new(Self::of(
            self.shape.clone(),
            curvature,
            self.basis.clone(),
            penalty,
        ))
    }

    fn of(
        shape: Arc<DMatrix<f64>>,
        curvature: f64,
        mut basis: DMatrix<f64>,
        penalty: &Penalty,
    ) -> Self {
        let g = penalised(&shape, curvature, penalty);
        orthonormalise(&mut basis, &g);
        let mut ridged = basis.clone();
        for (j, mut column) in ridged.column_iter_mut().enumerate() {
            column *= penalty.column(j).l2;
        }
        Self {
            shape,
            curvature,
            cholesky: Cholesky::new(g),
            ridge: times_transposed(&ridged, &basis),
            basis,
        }
    }
}

fn penalised(shape: &DMatrix<f64>, curvature: f64, penalty: &Penalty) -> DMatrix<f64> {
    let mut g = shape * curvature;
    for j in 0..g.nrows() {
        g[(j, j)] += penalty.column(j).l2;
    }
    g
}

pub(crate) struct Kronecker {
    pub pooled: Arc<Pooled>,
    /// Of each `VᵀHₖV`. There are none where all classes are still alike.
    blocks: Vec<Cholesky>,
    penalty: Penalty,
}

impl Kronecker {
    /// As many directions as let the classes' blocks cost a few passes.
    pub fn directions(shape: Shape) -> usize {
        /// Projecting the rows on this many directions to a class takes as long as three passes.
        const TO_A_CLASS: usize = 6;
        /// Fewer would save no time.
        const FEWEST: usize = 24;
        // A class's block takes the cube of its size, and its share of a pass takes the entries.
        let affordable = (0.75 * shape.rows as f64 * shape.row_length as f64).cbrt() as usize;
        let held = (shape.budget.for_method() / 2 / MemoryBudget::matrix(1) / shape.layout.outputs)
            .isqrt()
            .max(1);
        affordable
            .min(TO_A_CLASS * shape.layout.outputs)
            .max(FEWEST)
            .min(held)
            .min(shape.layout.columns())
    }

    pub fn new(
        pooled: Arc<Pooled>,
        rows: &dyn RowSum,
        w: &[f64],
        penalty: &Penalty,
    ) -> Result<Self> {
        /// A class with no penalty may have too few rows to span the directions. It is given this share of its mean.
        const FLOOR: f64 = 1e-3;
        let size = pooled.basis.nrows();
        let ridge = &pooled.ridge;
        // Where all classes are alike, the curvature that softmax sees is this much more than the diagonal.
        let seen = if penalty.separate {
            1.0
        } else {
            1.0 + 1.0 / (penalty.layout.outputs - 1) as f64
        };
        let basis = pooled.basis.as_slice();
        let project = |design: &Design<'_>| design.projected(basis, size, rows.info().precision());
        let wanted = ROWS_TO_A_COLUMN * size as f64;
        let bytes = size * size_of::<f32>();
        let hessians = if is_cold(w) {
            Vec::new()
        } else {
            rows.output_hessians(w, wanted, bytes, &project)?
        };
        let blocks = parallel::map(hessians.len() / (size * size), size * size * size, &|k| {
            let mut block =
                DMatrix::from_column_slice(size, size, &hessians[k * size * size..][..size * size]);
            block *= seen;
            let floor = FLOOR * (block.trace() / size as f64 + FLOOR);
            block += ridge;
            for j in 0..size {
                block[(j, j)] = block[(j, j)] * (1.0 + FLOOR * FLOOR) + FLOOR * floor;
            }
            Cholesky::new(block)
        });
        Ok(Self {
            pooled,
            blocks,
            penalty: penalty.clone(),
        })
    }
}

impl Preconditioner for Kronecker {
    fn solve(&self, v: DVector<f64>) -> DVector<f64> {
        let Pooled {
            cholesky, basis, ..
        } = &*self.pooled;
        let v = DMatrix::from_vec(self.penalty.layout.outputs, cholesky.size(), v.data.into());
        // Where `V` spans everything, `G⁻¹` is `VVᵀ`.
        let partial = self.blocks.is_empty() || !basis.is_square();
        let mut solution = DMatrix::zeros(v.nrows(), v.ncols());
        if partial {
            let mut by_class = v.transpose();
            cholesky.solve(by_class.as_mut_slice());
            by_class.transpose_to(&mut solution);
        }
        if !self.blocks.is_empty() {
            let size = basis.nrows();
            let along = times_transposed(basis, &v);
            let mut solved = along.clone();
            let parts = parallel::parts(8 * size * along.len(), 0);
            parallel::fill(solved.as_mut_slice(), size, parts, &|classes, own| {
                for (block, own) in self.blocks[classes].iter().zip(own.chunks_exact_mut(size)) {
                    block.solve(own);
                }
            });
            if partial {
                // `G⁻¹` has already counted these directions once.
                solved -= along;
            }
            solution += times_transposed(&solved.transpose(), &basis.transpose());
        }
        let mut solution = DVector::from_vec(solution.data.into());
        self.penalty.centre_classes(solution.as_mut_slice());
        solution
    }
}

/// Rows that nearly span the top eigenvectors of `G` with its diagonal scaled to 1, found by subspace iteration.
fn strongest(g: &DMatrix<f64>, count: usize) -> DMatrix<f64> {
    /// The directions need only be strong ones, and not the very strongest.
    const ITERATIONS: usize = 2;
    if count == g.nrows() {
        return DMatrix::identity(count, count);
    }
    let mut random = Random::new(0);
    let scales = g.diagonal().map(|entry| entry.max(1e-300).recip());
    let mut basis = DMatrix::from_fn(count, g.nrows(), |_, j| {
        (random.unit() - 0.5) * scales[j].sqrt()
    });
    for _ in 0..ITERATIONS {
        let mut image = times_transposed(&basis, g);
        let factor = Cholesky::new(times_transposed(&image, &basis));
        for (mut column, &scale) in image.column_iter_mut().zip(&scales) {
            column *= scale;
        }
        basis = image;
        factor.forward(basis.as_mut_slice());
    }
    basis
}

/// Makes `VᵀGV = I`, where the rows of `basis` are `V`'s columns.
fn orthonormalise(basis: &mut DMatrix<f64>, g: &DMatrix<f64>) {
    let products = times_transposed(&times_transposed(basis, g), basis);
    Cholesky::new(products).forward(basis.as_mut_slice());
}
