//! Directions and step lengths for smooth functions. Each function here returns what it found, and decides nothing.

mod hessian_factor;
mod kronecker;
mod line_search;
pub(crate) mod null_space;

pub(crate) use hessian_factor::Factor;
pub(crate) use kronecker::Pooled;
pub(crate) use line_search::{backtrack, dot, wolfe};
