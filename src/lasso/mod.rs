//! L1 penalties and bounds: working sets, screening, and the solvers on a set.

pub(crate) mod active_set;
mod centred_jacobi;
mod coordinate_descent;
mod owlqn;
mod restricted;
mod screening;
pub(crate) mod working_set;

pub(crate) use working_set::Workspace;
