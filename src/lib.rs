//! Linear classification that returns the optimum, or an error that names the cause. The solver needs no scaled columns.
//!
//! ```
//! use logitron::LogisticRegression;
//!
//! let hours = [[0.5], [1.5], [2.0], [2.5], [3.5], [5.0]];
//! let result = ["fail", "fail", "pass", "fail", "pass", "pass"];
//! let model = LogisticRegression::new().fit_tuned(&hours, &result)?;
//! assert_eq!(model.predict(&[[1.0], [4.0]])?, ["fail", "pass"]);
//! # Ok::<(), logitron::Error>(())
//! ```
//!
//! # Where to start
//!
//! Most programs need only these ten names. For a raw table, with its missing values, categories and text, start at `Pipeline`.
//!
//! | to | use |
//! |---|---|
//! | fit two classes, or more | [`LogisticRegression`], [`SoftmaxRegression`] |
//! | set penalties, bounds and the optimizer | [`LinearClassifier`] |
//! | name the event, or add weights, offsets or names | [`Dataset`] |
//! | predict | [`Model`] |
//! | choose a penalty in your own way | [`Grid`], [`Folds`] |
//! | measure a model, or choose its threshold | [`Evaluation`] |
//! | get standard errors, tests and odds ratios | [`Inference`] |
//! | learn what went wrong | [`Error`] |
//!
//! The [modules](#modules) group all names by topic. Each name, but for those in `io`, can also be imported from the root.
//!
//! The manual, in the repository's `docs`, goes by task. Its page of guarantees lists the limits and the Cargo features.

pub mod inputs;
#[cfg(feature = "io")]
pub mod io;
#[allow(
    unsafe_code,
    reason = "vector loads and stores, and threads that lend to each other"
)]
mod kernel;
pub mod learners;
pub mod losses;
pub mod measures;
pub mod models;
pub mod optimizers;
pub mod outcomes;
pub mod scale;
mod solver;
pub mod statistics;
#[cfg(feature = "frames")]
pub mod tables;
pub mod tuning;

#[cfg(feature = "arrow")]
pub use arrow_array;
#[cfg(feature = "mpi")]
pub use mpi;
pub use nalgebra;
#[cfg(feature = "cluster")]
pub use timely;

pub use outcomes::limits;
#[cfg(feature = "frames")]
#[doc(no_inline)]
pub use tables::*;
#[doc(inline)]
pub use {
    inputs::Dataset,
    learners::{LinearClassifier, LogisticRegression, SoftmaxRegression},
    models::Model,
    outcomes::Error,
    statistics::{Evaluation, Inference},
    tuning::{Folds, Grid},
};
#[doc(no_inline)]
pub use {
    inputs::*, learners::*, losses::*, measures::*, models::*, optimizers::*, outcomes::*,
    scale::*, statistics::*, tuning::*,
};

/// Runs the code of the README and the manual as tests.
#[cfg(all(doctest, feature = "frames", feature = "plot"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/tables.md")]
#[doc = include_str!("../docs/curves.md")]
#[doc = include_str!("../docs/tuning.md")]
#[doc = include_str!("../docs/judging.md")]
#[doc = include_str!("../docs/inference.md")]
#[doc = include_str!("../docs/models.md")]
#[doc = include_str!("../docs/files.md")]
#[doc = include_str!("../docs/scale.md")]
#[doc = include_str!("../docs/extending.md")]
#[doc = include_str!("../docs/guarantees.md")]
struct Manual;
