//! The choice of method, and the loops that run each method under a monitor.

mod descent;
mod joint;
mod lasso;
mod lbfgs;
mod newton;
mod plan;
mod preconditioners;
mod proximal_lbfgs;
mod route;
mod row_space;
mod subsampled_newton;
mod subsampled_start;

pub(crate) use joint::run_joint_newton;
pub(crate) use lasso::LassoState;
pub(crate) use lbfgs::{run_preconditioned_lbfgs, shared_start};
pub(crate) use newton::{run_newton, run_newton_cg};
#[cfg(test)]
pub(crate) use plan::{Form, Plan};
pub(crate) use route::Route;
pub(crate) use row_space::start_in_row_space;
