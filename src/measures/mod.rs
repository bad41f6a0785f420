//! Measuring predictions against true labels, and calibrating scores.
//!
//! ```
//! use logitron::measures::Truth;
//!
//! let truth = Truth::new(&[0, 0, 1, 1]);
//! assert_eq!(truth.accuracy(&[0, 1, 1, 1])?, 0.75);
//! assert_eq!(truth.ranking(&[0.1, 0.6, 0.7, 0.9])?.auc(), 1.0);
//! # Ok::<(), logitron::Error>(())
//! ```

// It may use `learners`, to fit a calibration, and all that those use.

mod confusion;
mod measure;
mod multilabel;
mod platt;
mod ranking;
mod truth;

pub use confusion::Confusion;
pub use measure::{Measure, generalization_bound};
pub use multilabel::{LabelScores, Retrieval};
pub use platt::Platt;
pub use ranking::{Ranking, Threshold};
#[cfg(feature = "plot")]
pub(crate) use truth::check_probability;
pub use truth::{CalibrationBin, Truth};
