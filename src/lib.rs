//! Linear classification.

mod base;
mod data;
mod export;
mod inference;
#[cfg(feature = "io")]
pub mod io;
mod kernel;
mod learn;
mod loss;
mod metrics;
mod model;
mod multiclass;
mod optimize;
#[cfg(feature = "serde")]
mod persist;
mod risk;
mod scale;
mod select;

pub use nalgebra;

pub use base::{Error, ErrorKind, Gap, Order, Progress, Real, Report, Result, Termination, limits};
pub use data::{AsFeatures, Dataset, Features, Label, Samples, SparseIndex};
pub use inference::{ChiSquaredTest, Estimate, Inference, Influence, ProbabilityIntervals, Robust, Term, Terms};
pub use learn::{
    BinaryClassifier, Certificate, LeastSquares, LinearClassifier, LinearSvm, LogisticRegression, Perceptron,
    SoftmaxRegression,
};
pub use loss::{
    Block, CrossEntropy, LogOdds, Loss, ScaledCrossEntropy, Softmax, Squared, SquaredHinge, check_loss, logistic,
};
pub use metrics::{CalibrationBin, Confusion, Measure, Platt, Ranking, Threshold, Truth, generalization_bound};
pub use model::{Ensemble, Linear, Model, Scorer};
pub use multiclass::{MulticlassStrategy, OneVsAll, OneVsOne, OutputCodes, Split, Trainer};
pub use optimize::{
    Auto, Capability, GradientDescent, Lbfgs, Newton, NewtonCg, Objective, Optimizer, Problem, ProximalNewton, Sgd,
    check_objective,
};
#[cfg(feature = "serde")]
pub use persist::{load, save};
#[cfg(feature = "cluster")]
pub use scale::Cluster;
pub use scale::{AllReduce, Online, Shards, UpdateRule};
pub use select::{Criterion, Folds, Grid, Path, Tuned, Validation};
