//! L1 penalties and bounds: working sets, screening, and the solvers on a set.

mod active_set;
mod centred_jacobi;
mod coordinate_descent;
mod model_step;
mod owlqn;
mod quadratic;
mod restricted;
mod screening;
mod set_solver;
mod sweep;
mod whole_hessian;
mod working_set;

pub(crate) use set_solver::SetSolver;
pub(crate) use whole_hessian::ProximalStep;
pub(crate) use working_set::WorkingSet;
