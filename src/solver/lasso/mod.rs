//! L1 penalties and bounds: working sets, screening, and the solvers on a set.

mod extrapolation;
mod newton;
mod owlqn;
mod sets;
mod subproblem;

pub(crate) use extrapolation::extrapolate;
pub(crate) use newton::kept_hessian::{KeptHessian, Reached};
pub(crate) use newton::path_history::Trail;
pub(crate) use sets::choice::SetSolver;
pub(crate) use sets::working_set::WorkingSet;
