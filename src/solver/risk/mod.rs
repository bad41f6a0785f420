//! A loss averaged over data: the smooth part of every linear model's objective.
//!
//! Every [`Risk`] gives its value and derivatives. Beyond that, each kind has services of its own:
//!
//! | kind | what it is | what it adds |
//! |---|---|---|
//! | [`RowSum`] | a loss for each row, wherever the rows are | sums of any function of a shard |
//! | [`Shard`] | such rows in memory | their scores, copies of them, and steps on single rows |
//! | [`JointRisk`] | rows that share thresholds or strata | the loss's expansion at all their scores |

mod budget;
mod centre;
mod curvature;
mod definition;
mod high_leverage;
mod info;
mod joint;
mod layout;
mod leverage;
mod margins;
mod meter;
mod objective;
mod ray;
mod reach;
mod sample;
mod shape;
mod shard;
mod spread;
mod sum;
#[cfg(test)]
mod tests;
mod thinned;
mod triangle;

pub(crate) use budget::MemoryBudget;
pub(crate) use centre::choose_centre;
pub(crate) use definition::{Risk, Structure};
pub(crate) use info::ProblemInfo;
pub(crate) use joint::{JointRisk, Tie};
pub(crate) use layout::Layout;
pub(crate) use margins::Margins;
pub use objective::{Objective, check_objective};
pub(crate) use objective::{check_hessian_size, checked_gradient, checked_hessian, sized};
pub(crate) use ray::Ray;
pub(crate) use reach::{DIRECTION_ERROR, ROUNDINGS};
pub(crate) use shape::{COPIED_ENTRY, Shape};
pub(crate) use shard::{Gather, Shard, Tile, is_cold};
pub(crate) use spread::Spread;
pub(crate) use sum::{RowSum, Summand};
pub(crate) use thinned::Thinned;
