//! The public optimizers, one to a file.

mod auto;
mod gradient_descent;
mod lbfgs;
pub(crate) mod newton;
pub(crate) mod newton_cg;
mod proximal_newton;
mod sgd;

pub use auto::Auto;
pub(crate) use auto::EAGER;
pub use gradient_descent::GradientDescent;
pub use lbfgs::Lbfgs;
pub(crate) use lbfgs::Memory;
pub use newton::Newton;
pub use newton_cg::NewtonCg;
pub use proximal_newton::ProximalNewton;
pub(crate) use proximal_newton::predicted_decrease;
pub use sgd::Sgd;
