//! Losses: from a block of scores to their values, slopes and curvatures.

mod against_rest;
mod band;
mod block;
mod check;
mod conditional;
mod cross_entropy;
mod cumulative;
mod derivatives;
mod distribution;
mod family;
mod flips;
mod hessians;
mod joint;
mod link;
mod softmax;
mod squared;
mod traits;

pub(crate) use against_rest::AgainstRest;
pub(crate) use band::{Band, BandLoss};
pub use block::Block;
pub use check::check_loss;
pub(crate) use check::{compare_derivative, has_conjugate};
pub(crate) use conditional::{ConditionalLoss, Stratum};
pub use cross_entropy::{CrossEntropy, ScaledCrossEntropy, logistic};
pub(crate) use cumulative::CumulativeLoss;
pub(crate) use derivatives::Derivatives;
pub(crate) use distribution::{Distribution, Tail};
pub(crate) use family::Family;
pub(crate) use hessians::RowHessians;
pub(crate) use joint::{Expansion, JointLoss};
pub use link::{Cloglog, Link, Probit};
pub use softmax::Softmax;
pub use squared::{Squared, SquaredHinge};
pub use traits::{LogOdds, Loss};
