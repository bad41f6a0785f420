//! What fits a model: binary learners, softmax, ordinal and conditional regression, and strategies for many classes around any
//! binary learner.

// A learner poses problems on a source of rows, and makes a model of their solutions. It may use `optimizers`, `models` and all
// that those use.

mod binary;
mod classifier;
mod conditional;
mod firth;
mod fitting;
mod grouping;
mod jeffreys;
mod likelihood;
pub(crate) mod multiclass;
mod named;
mod ordinal;
mod penalty;
mod perceptron;
mod samples;
mod scoped;
mod settings;
mod shard;
mod shared;
mod strata;
mod units;
mod values;

pub use binary::BinaryClassifier;
pub use classifier::LinearClassifier;
pub use conditional::Conditional;
pub(crate) use conditional::Posed;
pub(crate) use fitting::Fitting;
pub(crate) use likelihood::{Alias, Likelihood, LikelihoodPoint, Moves};
pub use multiclass::{
    MulticlassStrategy, Multilabel, OneVsAll, OneVsOne, OutputCodes, Split, Trainer,
};
pub use named::{
    CloglogRegression, LeastSquares, LinearSvm, LogisticRegression, ProbitRegression,
    SoftmaxRegression,
};
pub use ordinal::Ordinal;
pub use perceptron::Perceptron;
pub use samples::Samples;
pub(crate) use settings::Settings;
pub use strata::Strata;
pub(crate) use units::Units;
pub use values::{LinearSettings, PerceptronSettings};
