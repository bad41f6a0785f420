//! A formula and a learner as one: fitting, tuning and serving.

mod calibration;
mod encoded;
mod fitting;
mod learner;
mod model;
#[cfg(feature = "onnx")]
mod onnx;
#[cfg(feature = "plot")]
mod path_plot;
mod prediction;
mod reasons;
mod saved;
mod scoring;
mod sharded;
mod tuning;

pub use fitting::Pipeline;
pub use learner::Learner;
pub(crate) use learner::{check_thresholds, strata_of};
pub use model::PipelineModel;
pub use prediction::Prediction;
pub use reasons::{Reason, Reasons};
