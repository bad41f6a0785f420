//! Measuring predictions against true labels, and calibrating scores.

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
