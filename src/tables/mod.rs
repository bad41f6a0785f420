//! From a raw table to a served prediction: frames, formulas and pipelines.
//!
//! ```
//! use logitron::LogisticRegression;
//! use logitron::tables::{Formula, Frame, Pipeline};
//!
//! let frame = Frame::new().with("note", ["too slow", "works well"])?.with("left", ["yes", "no"])?;
//! let model = Pipeline::new(Formula::new("left ~ words(note)")?, LogisticRegression::new().l2(0.1)).fit(&frame)?;
//! assert!(model.score_record(&[("note", "Slow!")])?.label() == "yes");
//! # Ok::<(), logitron::Error>(())
//! ```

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
