//! A formula and a learner as one: fitting, tuning and serving.

mod by_term;
mod calibration;
mod coefficients;
mod encoded;
mod evaluation;
mod fitting;
mod learner;
mod model;
mod multilabel;
mod online;
#[cfg(feature = "onnx")]
mod onnx;
mod own_penalties;
mod prediction;
mod reasons;
mod saved;
mod scoring;
mod sharded;
mod tunable;
mod tuning;

pub use fitting::Pipeline;
pub use learner::Learner;
pub(crate) use learner::strata_of;
pub use model::PipelineModel;
pub use multilabel::LabelsModel;
pub use online::OnlinePipeline;
pub(crate) use own_penalties::{Purpose, fit_own_penalties};
pub use prediction::Prediction;
pub use reasons::{Reason, Reasons};
pub use tunable::{Streamable, Tunable};
