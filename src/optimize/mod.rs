//! The public optimizers, one to a file.

mod auto;
mod gradient_descent;
mod lbfgs;
mod newton;
mod newton_cg;
mod proximal_newton;
mod sgd;

pub use auto::Auto;
#[cfg(test)]
pub(crate) use auto::follow;
pub use gradient_descent::GradientDescent;
pub use lbfgs::Lbfgs;
pub use newton::Newton;
pub use newton_cg::NewtonCg;
pub use proximal_newton::ProximalNewton;
pub use sgd::Sgd;
