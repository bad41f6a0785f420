//! Choosing a penalty: grids, paths, folds and cross-validation.

// It may use `learners`, `measures` and all that those use.

mod assigner;
mod assignment;
mod automatic;
mod cases;
mod criterion;
mod cross_validation;
mod dealing;
mod deletions;
mod folds;
mod grid;
mod leave_one_out;
mod path;
mod relaxed;
mod settling;
mod tuned;
mod validation;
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
    cases::check_heavy_rows,
    cross_validation::for_folds,
    grid::Points,
    settling::until_settled,
    walk::{check_size, walk},
};
#[cfg(feature = "frames")]
pub(crate) use {assignment::Fold, cross_validation::Recoded};
