//! Directions and step lengths for smooth functions. Each returns what it found, and decides nothing.

mod aliases;
mod backtracking;
mod block_jacobi;
mod column_block;
mod composite;
mod conjugate_gradients;
mod damped_newton;
mod exact_block;
mod frequent_columns;
mod hessian_factor;
mod jacobi;
mod kronecker;
mod lazy_sgd;
mod leverage_model;
mod line_search;
mod null_space;
mod output_blocks;
mod preconditioner;
mod row_space;
mod secant;
mod stiff;
#[cfg(test)]
mod tests;

pub(crate) use backtracking::{Cuts, HALVE, LAST_DIGITS, backtrack, level_step};
pub(crate) use block_jacobi::BlockJacobi;
pub(crate) use column_block::ColumnBlock;
pub(crate) use composite::{Composite, Point, Smooth, axpy, dot};
pub(crate) use conjugate_gradients::ConjugateGradients;
pub(crate) use damped_newton::damped_newton;
pub(crate) use exact_block::ExactBlock;
pub(crate) use hessian_factor::HessianFactor;
pub(crate) use jacobi::{CentredColumn, Jacobi};
pub(crate) use kronecker::{Kronecker, Pooled};
pub(crate) use lazy_sgd::LazyIterate;
pub(crate) use leverage_model::LeverageModel;
pub(crate) use line_search::{LOOSE, STRICT, exact_step, wolfe};
pub(crate) use preconditioner::Preconditioner;
pub(crate) use row_space::{RowBasis, RowSpace};
pub(crate) use secant::SecantPairs;
pub(crate) use stiff::{exact_columns, stiffest};
