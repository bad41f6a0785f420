//! What fits a model: binary learners, softmax, ordinal and conditional regression, and strategies for many classes around any
//! binary learner.
//!
//! ```
//! use logitron::learners::{LinearSvm, OneVsOne};
//!
//! let (x, y) = ([[0.0], [1.0], [2.0]], ['a', 'b', 'c']);
//! assert_eq!(OneVsOne::new(LinearSvm::new().l2(1e-3)).fit(&x, &y)?.predict(&x)?, y);
//! # Ok::<(), logitron::Error>(())
//! ```

// A learner poses a `Family` of problems on a `Source` of rows, and makes a model of their `Solution`s: `source.rs` is the place to
// start. A new learner is a file here that builds a `Posed`. It may use `optimizers`, `models` and all that those use.

mod additive;
mod binary;
mod classifier;
mod conditional;
mod family;
mod firth;
mod fitting;
mod grouping;
mod in_memory;
mod jeffreys;
mod likelihood;
mod matching;
mod minimum_norm;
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
mod solution;
mod source;
mod strata;
mod units;
mod values;

pub(crate) use additive::Additive;
pub use binary::BinaryClassifier;
pub use classifier::LinearClassifier;
pub use conditional::Conditional;
pub(crate) use family::Family;
pub(crate) use fitting::Fitting;
pub(crate) use in_memory::{InMemory, PosedInMemory};
pub(crate) use likelihood::{Alias, Likelihood, LikelihoodPoint, Moves};
pub(crate) use matching::{MatchedRisk, Matching};
pub use multiclass::{
    MulticlassStrategy, Multilabel, OneVsAll, OneVsOne, OutputCodes, Split, Trainer,
};
pub use named::{
    CloglogRegression, LeastSquares, LinearSvm, LogisticRegression, ProbitRegression,
    SoftmaxRegression,
};
pub(crate) use ordinal::Ordering;
pub use ordinal::Ordinal;
#[cfg(feature = "frames")]
pub(crate) use penalty::needs_a_likelihood;
pub use perceptron::Perceptron;
pub use samples::Samples;
pub(crate) use settings::Settings;
pub(crate) use shard::{no_soft_targets, oriented};
pub(crate) use solution::Solution;
pub(crate) use source::{Job, Posed, Source};
pub(crate) use strata::Arrangement;
pub use strata::Strata;
pub(crate) use units::Units;
pub use values::{LinearSettings, PerceptronSettings};
