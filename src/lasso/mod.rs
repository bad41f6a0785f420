//! L1 penalties and bounds: working sets, screening, and the solvers on a set.

mod active_set;
mod centred_jacobi;
mod coordinate_descent;
mod free_factor;
mod group_newton;
mod kept_hessian;
mod matrix_model;
mod matrix_step;
mod model_step;
mod narrow;
mod owlqn;
mod predictor;
mod quadratic;
mod radial;
mod restricted;
mod screening;
mod set_newton;
mod set_solver;
mod slopes;
mod sweep;
mod working_set;

pub(crate) use kept_hessian::{KeptHessian, Proof};
pub(crate) use predictor::{extrapolate, pace};
pub(crate) use set_solver::SetSolver;
pub(crate) use working_set::WorkingSet;
