//! Choosing a penalty: grids, paths, folds and cross-validation.

// It may use `learners`, `measures` and all that those use.

mod assignment;
mod automatic;
mod cases;
mod criterion;
mod dealer;
mod dealing;
mod deletions;
mod folds;
mod grid;
mod leave_one_out;
mod path;
mod relaxed;
mod settling;
mod tuned;
mod tuning;
mod validation;
mod walk;

pub use criterion::Criterion;
pub use folds::Folds;
pub use grid::Grid;
pub use path::Path;
pub use tuned::Tuned;
pub use validation::Validation;
pub use walk::PathEnd;
#[cfg(feature = "frames")]
pub(crate) use {assignment::Fold, tuning::Recoded};
pub(crate) use {
    cases::check_heavy_rows,
    dealer::Dealer,
    grid::Points,
    settling::until_settled,
    tuning::for_folds,
    walk::{check_size, walk},
};
