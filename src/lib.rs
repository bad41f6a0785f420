//! Linear classification that returns the optimum, or an error that names the cause. The solver needs no scaled columns.
//!
//! ```
//! use logitron::LogisticRegression;
//!
//! let hours = [[0.5], [1.5], [2.0], [2.5], [3.5], [5.0]];
//! let result = ["fail", "fail", "pass", "fail", "pass", "pass"];
//! let model = LogisticRegression::new().l2(1e-3).fit(&hours, &result)?;
//! assert_eq!(model.predict(&[[1.0], [4.0]])?, ["fail", "pass"]);
//! # Ok::<(), logitron::Error>(())
//! ```
//!
//! | to | see |
//! |---|---|
//! | fit two classes | [`LogisticRegression`], [`LinearSvm`], [`LeastSquares`], [`Perceptron`] |
//! | fit more | [`SoftmaxRegression`], [`OneVsAll`], [`OneVsOne`], [`OutputCodes`] |
//! | set penalties, bounds and the optimizer | [`LinearClassifier`], [`Auto`] |
//! | pass slices, sparse rows, weights or offsets | [`Features`], [`Dataset`] |
//! | predict, and see how a fit went | [`Model`], [`Report`], [`Error`] |
//! | choose a penalty, and measure a model | [`Tuned`], [`Path`], [`Folds`], [`Truth`] |
//! | get standard errors, tests and odds ratios | [`Inference`] |
//! | go beyond memory | [`Online`], [`Shards`], [`AllReduce`] |
//! | add your own parts | [`Loss`], [`Optimizer`], [`BinaryClassifier`], [`MulticlassStrategy`] |
//!
//! # Cargo features
//!
//! | feature | default | adds |
//! |---|---|---|
//! | `parallel` | yes | threads, on the current rayon pool |
//! | `sparse` | yes | nalgebra-sparse matrices as input |
//! | `io` | yes | the `io` module, which reads tables and LIBSVM text |
//! | `serde` | yes | `save`, `load`, and serde for models |
//! | `ndarray` | no | ndarray arrays as input |
//! | `onnx` | no | `Model::to_onnx` |
//! | `cluster` | no | `Cluster`, which fits across machines |

mod auto;
mod base;
mod certify;
#[cfg(feature = "cluster")]
mod cluster;
mod data;
mod export;
mod inference;
#[cfg(feature = "io")]
pub mod io;
mod kernel;
mod lasso;
mod learn;
mod loss;
mod metrics;
mod model;
mod monitor;
mod multiclass;
mod online;
mod optimize;
mod penalty;
#[cfg(feature = "serde")]
mod persist;
mod problem;
mod risk;
#[cfg(test)]
mod route_tests;
mod select;
mod step;
mod stream;

pub use nalgebra;

pub use base::{Error, ErrorKind, Gap, Order, Progress, Real, Report, Result, Termination, limits};
#[cfg(feature = "cluster")]
pub use cluster::Cluster;
pub use data::{AsFeatures, Dataset, Features, Label, Samples, SparseIndex};
pub use inference::{ChiSquaredTest, Estimate, Inference, Influence, ProbabilityIntervals, Robust, Term, Terms};
pub use learn::{
    BinaryClassifier, Certificate, LeastSquares, LinearClassifier, LinearSettings, LinearSvm, LogisticRegression,
    Perceptron, PerceptronSettings, SoftmaxRegression,
};
pub use loss::{
    Block, CrossEntropy, LogOdds, Loss, ScaledCrossEntropy, Softmax, Squared, SquaredHinge, check_loss, logistic,
};
pub use metrics::{CalibrationBin, Confusion, Measure, Platt, Ranking, Threshold, Truth, generalization_bound};
pub use model::{Ensemble, Linear, LogisticModel, Model, Scorer, SoftmaxModel};
pub use multiclass::{MulticlassStrategy, OneVsAll, OneVsOne, OutputCodes, Split, Trainer};
pub use online::{Online, UpdateRule};
pub use optimize::{Auto, GradientDescent, Lbfgs, Newton, NewtonCg, ProximalNewton, Sgd};
pub use penalty::PenaltyTerm;
#[cfg(feature = "serde")]
pub use persist::{AnyModel, AnyScorer, load, save};
pub use problem::{Capability, Optimizer, Problem};
pub use risk::{Objective, check_objective};
pub use select::{Criterion, Folds, Grid, Path, Tuned, Validation};
pub use stream::{AllReduce, Shards};

/// Runs the code of the README and the manual as tests.
#[cfg(all(doctest, feature = "io", feature = "serde"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/choosing.md")]
#[doc = include_str!("../docs/tuning.md")]
#[doc = include_str!("../docs/inference.md")]
#[doc = include_str!("../docs/formats.md")]
#[doc = include_str!("../docs/scale.md")]
#[doc = include_str!("../docs/extending.md")]
#[doc = include_str!("../docs/guarantees.md")]
struct Manual;
