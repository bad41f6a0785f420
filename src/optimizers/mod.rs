//! The public optimizers, one to a file.

mod auto;
mod gradient_descent;
mod lbfgs;
mod newton;
mod newton_cg;
pub(crate) mod problem;
mod proximal_newton;
#[cfg(test)]
mod route_tests;
mod sgd;

pub use auto::Auto;
#[cfg(test)]
pub(crate) use auto::follow;
pub use gradient_descent::GradientDescent;
pub use lbfgs::Lbfgs;
pub use newton::Newton;
pub use newton_cg::NewtonCg;
pub use problem::{Capability, Optimizer, Problem};
pub use proximal_newton::ProximalNewton;
pub use sgd::Sgd;

pub use crate::kernel::Order;
pub use crate::solver::penalty::PenaltyTerm;
pub use crate::solver::risk::{Objective, check_objective};
