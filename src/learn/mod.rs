//! Learners: from labelled rows to a fitted model.

mod binary;
mod classifier;
mod firth;
mod fitting;
mod grouping;
mod jeffreys;
mod likelihood;
mod perceptron;
mod scoped;
mod settings;
mod shared;
mod values;

pub use binary::BinaryClassifier;
pub use classifier::{
    Certificate, CloglogRegression, LeastSquares, LinearClassifier, LinearSvm, LogisticRegression, ProbitRegression,
    SoftmaxRegression,
};
pub(crate) use fitting::Fitting;
pub(crate) use likelihood::{Alias, Likelihood, LikelihoodPoint, Moves};
pub use perceptron::Perceptron;
pub(crate) use settings::Settings;
pub use values::{LinearSettings, PerceptronSettings};
