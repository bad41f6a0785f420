//! From a raw table to a served prediction: frames, formulas and pipelines.

// It may use every other module. Its parts are `frame`, `formula`, `pipeline` and `analysis`, each of which uses those before it.

mod analysis;
mod formula;
mod frame;
mod pipeline;

pub use analysis::{Analysis, Curve, DoseResponse, TermTest, TermTests, Variable};
pub use formula::{FittedFormula, Formula, Guess, Predictor};
pub use frame::{Cell, Frame};
pub use pipeline::{
    LabelsModel, Learner, OnlinePipeline, Pipeline, PipelineModel, Prediction, Reason, Reasons,
    Streamable, Tunable,
};
