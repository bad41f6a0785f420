//! The choice of method, and the loops that run each on a [`Problem`](crate::Problem).

pub(crate) mod sdca;
pub(crate) mod subsampled_lbfgs;

pub(crate) use subsampled_lbfgs::Plan;
