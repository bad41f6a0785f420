//! Newton's equation on a block of columns, solved exactly: by a Cholesky factor, and through the data where that is weak.

use nalgebra::{DMatrix, DVector};

use super::column_block::ColumnBlock;
use super::hessian_factor::HessianFactor;
use super::null_space::NullSpace;
use super::preconditioner::Preconditioner;
use crate::kernel::vector;
use crate::outcomes::Result;

pub(crate) struct ExactBlock<'a> {
    pub block: ColumnBlock<'a>,
    /// Empty until it has been examined.
    pub null_space: NullSpace,
    factor: HessianFactor,
    /// Of the loss's Hessian.
    pub diagonal: DVector<f64>,
    /// That Hessian, if the factor also holds a ridge and there is room for both. Examining the null space uses it up.
    unridged: Option<DMatrix<f64>>,
}

impl<'a> ExactBlock<'a> {
    pub fn new(block: ColumnBlock<'a>) -> Result<Self> {
        let hessian = block.hessian()?;
        Ok(Self::of(block, hessian))
    }

    /// The same, with its null space examined. `value` is the objective.
    pub fn examined(block: ColumnBlock<'a>, value: f64) -> Result<Self> {
        Self::new(block)?.examine_null_space(value)
    }

    /// The same where the block of the loss's Hessian is known.
    pub fn of(block: ColumnBlock<'a>, hessian: DMatrix<f64>) -> Self {
        let is_kept = block.has_ridge() && block.risk.shape().budget.holds_matrix(hessian.nrows());
        let diagonal = hessian.diagonal();
        let unridged = is_kept.then(|| hessian.clone());
        let factor = HessianFactor::new(hessian, &block.penalty);
        Self {
            block,
            null_space: NullSpace::default(),
            factor,
            diagonal,
            unridged,
        }
    }

    pub fn has_full_rank(&self) -> bool {
        self.factor.cholesky.weak().is_empty()
    }

    /// Takes a few passes for each weak pivot. A sample cannot tell what is aliased in all the rows, so it is left out.
    pub fn examine_null_space(mut self, value: f64) -> Result<Self> {
        let unridged = self.unridged.take();
        if self.has_full_rank() || self.block.risk.info().is_sample() {
            return Ok(self);
        }
        // A ridge shrinks the coefficients of a linear dependence, which then no longer cancel.
        let of_loss = match unridged {
            Some(hessian) => Some(self.factor.without_ridge(hessian)),
            None if self.block.has_ridge() => {
                Some(self.factor.without_ridge(self.block.hessian()?))
            }
            None => None,
        };
        self.null_space = NullSpace::new(
            &self.block,
            &self.factor,
            of_loss.as_ref().unwrap_or(&self.factor),
            value,
        )?;
        Ok(self)
    }

    /// The inverse of the block of `H`, times the block's part of `v`.
    pub fn solve(&self, v: &DVector<f64>) -> DVector<f64> {
        let v = self.block.restrict(v.as_slice());
        let mut solution = self.factor.solve(v.clone());
        self.null_space.add_solution(&v, &mut solution);
        solution
    }

    /// The move within the block that cancels a residual of Newton's equation, once its [`shift`](Self::shift) has followed.
    pub fn correction(&self, residual: &DVector<f64>) -> DVector<f64> {
        let mut correction = self.solve(residual);
        self.null_space
            .add_answers(&self.block.restrict(residual.as_slice()), &mut correction);
        correction
    }

    /// The move from `w` to the least ridge that changes no score. It is linear in `w`. `None` if the ridge sees no
    /// aliased direction.
    pub fn shift(&self, w: &DVector<f64>) -> Option<DVector<f64>> {
        self.null_space.aliased_step(&self.block, w)
    }

    /// Whether each of the block's residuals is within `allowance` times its column's size. That of a redundant column, or
    /// of a softmax's pinned class, follows from the others.
    pub fn is_balanced(&self, residual: &DVector<f64>, allowance: f64) -> bool {
        let residual = self.block.restrict(residual.as_slice());
        let layout = self.block.penalty.layout;
        let is_balanced = |column: usize| {
            let rounding = allowance * self.size(column);
            let is_pinned = |unknown: usize| self.factor.pinned.binary_search(&unknown).is_ok();
            layout
                .span(column)
                .all(|unknown| is_pinned(unknown) || residual[unknown].abs() <= rounding)
        };
        (0..layout.columns())
            .all(|column| self.null_space.redundant.contains(&column) || is_balanced(column))
    }

    /// See [`NullSpace::aliased_gap`]. In `f32` data, no slope along such a direction is more than the values' rounding.
    pub fn aliased_gap(&self, residual: &DVector<f64>, allowance: f64) -> f64 {
        /// The rounding of a stored value, which includes its centre, as a share of the allowance.
        const STORED: f64 = 0.01;
        let info = self.block.risk.info();
        let layout = self.block.penalty.layout;
        if info.single {
            return 0.0;
        }
        let rounding = DVector::from_fn(layout.unknowns(), |unknown, _| {
            let column = layout.column(unknown);
            let centre = info.centre_of(self.block.columns[column]);
            allowance * (self.size(column) + STORED * centre.abs())
        });
        self.null_space
            .aliased_gap(&self.block.restrict(residual.as_slice()), &rounding)
    }

    /// The root of a column's curvature.
    fn size(&self, column: usize) -> f64 {
        let penalty = &self.block.penalty;
        let of_loss = vector::sum(&self.diagonal.as_slice()[penalty.layout.span(column)]);
        (of_loss + penalty.column(column).l2).sqrt()
    }
}
