//! The built-in losses, and what you need to write your own. A loss maps a block of scores to their values, slopes and curvatures,
//! and never sees a feature.
//!
//! ```
//! use logitron::LinearClassifier;
//! use logitron::losses::SquaredHinge;
//!
//! let model = LinearClassifier::with_loss(SquaredHinge).l2(0.1).fit(&[[-1.0], [1.0]], &[false, true])?;
//! assert_eq!(model.predict(&[[3.0]])?, [true]);
//! # Ok::<(), logitron::Error>(())
//! ```

// It may use `outcomes` and `kernel`. A new built-in loss is one file here, like `squared.rs`, with a learner's name in
// `learners/named.rs` and a tag in `models/saved/tags.rs`. `band` serves the ordinal loss, `flips` the conditional one, and the other
// files that define no `Loss` serve all.

mod against_rest;
mod band;
mod block;
mod check;
mod conditional;
mod cross_entropy;
mod cumulative;
mod derivatives;
mod distribution;
mod flips;
mod hessians;
mod joint;
mod link;
mod properties;
mod softmax;
mod squared;
mod traits;

pub(crate) use against_rest::AgainstRest;
pub(crate) use band::{Band, BandLoss};
pub use block::Block;
pub(crate) use block::Needs;
pub use check::check_loss;
pub(crate) use check::{check_statements, compare_derivative};
pub(crate) use conditional::{ConditionalLoss, Stratum};
pub use cross_entropy::{CrossEntropy, ScaledCrossEntropy, logistic};
pub(crate) use cumulative::CumulativeLoss;
pub(crate) use derivatives::Derivatives;
pub use distribution::LinkFunction;
pub(crate) use distribution::Tail;
pub(crate) use hessians::RowHessians;
pub(crate) use joint::{Expansion, JointLoss};
pub use link::{Cloglog, Link, Probit};
pub(crate) use properties::LossProperties;
pub use softmax::Softmax;
pub(crate) use squared::is_least_squares;
pub use squared::{Squared, SquaredHinge};
pub use traits::{LogOdds, Loss};
