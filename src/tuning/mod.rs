//! Choosing a penalty: grids, paths, folds and cross-validation.
//!
//! ```
//! use logitron::tuning::{Folds, Grid};
//! use logitron::{Dataset, LogisticRegression};
//!
//! let x = Vec::from_iter((0..100).map(|i| [f64::from(i)]));
//! let y = Vec::from_iter((0..100).map(|i| i + i * i % 61 > 80));
//! let tuned = LogisticRegression::new().tune(&Dataset::new(&x, &y)?, &Grid::lasso(), &Folds::stratified(5))?;
//! assert!(tuned.best().coefficients()[0] > 0.0);
//! # Ok::<(), logitron::Error>(())
//! ```

// `verbs.rs` has `path` and `tune` for every learner, and `doors.rs` the calls that lead to them. `walk.rs` fits a grid whole, and
// `search.rs` with `trials.rs` only some of its points. `marginal` chooses a penalty for each term, without folds. It may
// use `learners`, `measures` and all that those use.

mod assigner;
mod assignment;
mod cases;
mod criterion;
mod cross_validation;
mod dealing;
mod deletions;
mod division;
mod doors;
mod extent;
mod folds;
mod grid;
mod held_out;
mod leave_one_out;
#[cfg(feature = "frames")]
pub(crate) mod marginal;
mod path;
mod points;
mod relaxed;
mod resume;
mod search;
mod settling;
mod strata;
mod table;
mod trials;
mod tuned;
mod validation;
mod verbs;
mod walk;

pub use criterion::Criterion;
pub use folds::Folds;
pub use grid::Grid;
pub use path::Path;
pub use tuned::Tuned;
pub use validation::Validation;
pub use walk::PathEnd;
pub(crate) use {
    assigner::FoldAssigner,
    points::Points,
    verbs::{FoldJob, HeldOut, PathSource},
    walk::{Walk, Walked, check_size},
};
#[cfg(feature = "frames")]
pub(crate) use {
    assignment::Fold,
    cross_validation::Recoded,
    division::{Divisible, Division},
    verbs::Solutions,
};
