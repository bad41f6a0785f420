//! Matrices, dense or sparse, and the labels, weights and names that go with their rows.
//!
//! ```
//! use logitron::inputs::{Dataset, Features};
//!
//! let x = Features::csr(3, &[0, 1, 3], &[0, 1, 2], &[1.0, 0.5, 2.0])?;
//! let data = Dataset::new(&x, &["ham", "spam"])?.event("spam").weights(&[9.0, 1.0]);
//! assert_eq!((data.rows(), data.features().columns()), (2, 3));
//! # Ok::<(), logitron::Error>(())
//! ```

// It may use `outcomes` and `kernel`.

#[allow(unsafe_code, reason = "views of strided matrices")]
mod adapters;
#[cfg(feature = "io")]
pub(crate) mod class;
mod column_kinds;
mod dataset;
mod event;
mod features;
#[allow(unsafe_code, reason = "the cast that prints a label")]
mod labels;
mod observations;
#[cfg(test)]
mod tests;
mod trials;
mod weights;

#[cfg(feature = "io")]
pub(crate) use class::Class;
#[cfg(feature = "frames")]
pub(crate) use class::INEXACT;
#[cfg(feature = "io")]
pub(crate) use class::{check_discrete, check_no_shares};
pub(crate) use column_kinds::{ColumnKind, ColumnKinds};
pub use dataset::Dataset;
pub(crate) use dataset::check_crowding;
#[cfg(feature = "io")]
pub(crate) use dataset::check_label_count;
pub(crate) use event::{find_class, implied_event, place_of, settle_event, which_event};
pub(crate) use features::check_rows;
pub use features::{AsFeatures, Features, SparseIndex};
pub use labels::Label;
pub(crate) use labels::spell;
pub(crate) use observations::{Names, Observations, Targets, feature_name};
pub(crate) use trials::Grouped;
#[cfg(feature = "frames")]
pub(crate) use trials::check_counts;
pub use weights::Weights;
pub(crate) use weights::{RowWeights, check_weight};

pub use crate::kernel::Real;
