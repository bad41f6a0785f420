//! What is added to a risk: the L1 and L2 penalties, groups and bounds.
//!
//! A new penalty needs its value, proximal map and conjugate here, and its setting in `learners/penalty.rs`. The methods of `lasso` and
//! the proofs of `certify` ask for those.

mod group;
mod separable;
mod term;

pub(crate) use group::{Parabola, dual_norm, group_minimizer, group_norm, groups, norm, total};
pub(crate) use separable::{Penalty, Strengths};
pub use term::PenaltyTerm;
pub(crate) use term::{Interval, TINY};
