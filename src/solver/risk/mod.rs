//! A loss averaged over data: the smooth part of every linear model's objective.
//!
//! Everything that an optimizer asks is a sum over rows. A [`Shard`] works out that sum for rows in memory, and a
//! [`Risk`] adds the sums of all its shards, wherever they are. Only a [`JointRisk`], whose rows share
//! thresholds or strata, is no such sum.

mod budget;
mod centre;
mod curvature;
mod info;
mod joint;
mod layout;
mod leverage;
mod margins;
mod meter;
mod objective;
mod ray;
mod sample;
mod shape;
mod shard;
mod spread;
mod sum;
mod thinned;
mod triangle;
mod wild;

pub(crate) use budget::MemoryBudget;
pub(crate) use centre::choose_centre;
pub(crate) use info::ProblemInfo;
pub(crate) use joint::{JointRisk, Tie};
pub(crate) use layout::Layout;
pub(crate) use margins::Margins;
pub use objective::{Objective, check_objective};
pub(crate) use objective::{check_hessian_size, checked_gradient, checked_hessian, sized};
pub(crate) use ray::Ray;
pub(crate) use shape::{COPIED_ENTRY, Shape};
pub(crate) use shard::{DIRECTION_ERROR, Gather, ROUNDINGS, Shard, Tile, is_cold};
pub(crate) use spread::Spread;
pub(crate) use sum::{Risk, Summand};
pub(crate) use thinned::Thinned;
