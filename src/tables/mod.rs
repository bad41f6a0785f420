//! Tables.

mod analysis;
mod formula;
mod frame;
mod pipeline;

pub use analysis::{Analysis, Curve, TermTest, TermTests};
pub use formula::{FittedFormula, Formula, Guess, Predictor};
pub use frame::{Cell, Frame};
pub use pipeline::{Learner, Pipeline, PipelineModel, Prediction, Reason, Reasons};
