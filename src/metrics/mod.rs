//! How good predictions are.

mod confusion;
mod measure;
mod platt;
mod ranking;
mod truth;

pub use confusion::Confusion;
pub use measure::{Measure, generalization_bound};
pub use platt::Platt;
pub use ranking::{Ranking, Threshold};
pub use truth::{CalibrationBin, Truth};
