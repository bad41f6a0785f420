//! L1 penalties and bounds: working sets, screening, and the solvers on a set.

mod active_set;
mod centred_jacobi;
mod coordinate_descent;
mod extrapolation;
mod free_factor;
mod group_newton;
mod kept_hessian;
mod matrix_model;
mod matrix_step;
mod model_step;
mod narrow;
mod norms;
mod orthant;
mod owlqn;
mod quadratic;
mod radial;
mod restricted;
mod screening;
mod set_newton;
mod set_owlqn;
mod set_solver;
mod slopes;
mod streamed_set;
mod sweep;
mod trail;
mod working_set;

pub(crate) use extrapolation::extrapolate;
pub(crate) use kept_hessian::{KeptHessian, Reached};
pub(crate) use set_solver::SetSolver;
pub(crate) use trail::Trail;
pub(crate) use working_set::WorkingSet;
