//! The built-in optimizers, and what you need to write your own or to minimise your own function.
//!
//! ```
//! use logitron::optimizers::Newton;
//!
//! let (x, y) = ([[1.0], [2.0], [3.0], [4.0]], [0, 1, 0, 1]);
//! let model = logitron::LogisticRegression::new().optimizer(Newton::new()).fit(&x, &y)?;
//! assert!(model.report().iterations() < 10);
//! # Ok::<(), logitron::Error>(())
//! ```

// Each optimizer is one file. They may use `solver` and what that uses, and know nothing of labels or models.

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
pub use crate::solver::PenaltyTerm;
pub use crate::solver::{Objective, check_objective};
