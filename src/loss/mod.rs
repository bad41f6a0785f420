//! Losses: from a block of scores to their values, slopes and curvatures.

mod against_rest;
mod block;
mod check;
mod cross_entropy;
mod derivatives;
mod distribution;
mod family;
mod hessians;
mod link;
mod softmax;
mod squared;
mod traits;

pub(crate) use against_rest::AgainstRest;
pub use block::Block;
pub use check::check_loss;
pub(crate) use check::{compare_derivative, has_conjugate};
pub use cross_entropy::{CrossEntropy, ScaledCrossEntropy, logistic};
pub(crate) use derivatives::Derivatives;
pub(crate) use distribution::{Distribution, Tail};
pub(crate) use family::Family;
pub(crate) use hessians::RowHessians;
pub use link::{Cloglog, Link, Probit};
pub use softmax::Softmax;
pub use squared::{Squared, SquaredHinge};
pub use traits::{LogOdds, Loss};
