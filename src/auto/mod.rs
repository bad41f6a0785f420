//! The choice of method, and the loops that run each method under a monitor.

mod lasso;
mod lbfgs;
mod newton;
mod plan;
mod route;
mod sdca;

pub(crate) use lasso::{run_proximal_newton, run_working_sets};
pub(crate) use lbfgs::run_subsampled_lbfgs;
pub(crate) use newton::{run_newton, run_newton_cg};
#[cfg(test)]
pub(crate) use plan::Plan;
pub(crate) use route::Route;
pub(crate) use sdca::run_sdca;
