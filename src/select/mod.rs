//! Choosing a penalty: paths, splits, cross-validation and approximate leave-one-out.

mod assignment;
mod dealing;
mod deletions;
mod folds;
mod grid;
mod leave_one_out;
mod path;
mod relaxed;
mod tuning;
mod validation;
mod walk;

pub use folds::Folds;
pub use grid::Grid;
pub use path::Path;
pub use tuning::{Criterion, Tuned};
pub use validation::Validation;
pub use walk::PathEnd;
#[cfg(feature = "frames")]
pub(crate) use {assignment::Fold, tuning::Recoded};
