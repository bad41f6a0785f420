//! Borrowed matrices, and the labels, weights and names that go with their rows.

mod adapters;
#[cfg(feature = "io")]
mod class;
mod dataset;
mod features;
mod labels;
mod observations;
mod samples;
#[cfg(test)]
mod tests;
mod trials;

pub use adapters::AsFeatures;
#[cfg(feature = "io")]
pub use class::Class;
#[cfg(feature = "frames")]
pub(crate) use class::INEXACT;
#[cfg(feature = "io")]
pub(crate) use class::check_discrete;
pub use dataset::Dataset;
#[cfg(feature = "io")]
pub(crate) use dataset::check_label_count;
pub(crate) use dataset::{check_crowding, check_weight};
pub(crate) use features::check_rows;
pub use features::{Features, SparseIndex};
pub use labels::Label;
pub(crate) use labels::spell;
pub(crate) use observations::{Names, Observations, Targets, feature_name};
pub use samples::Samples;
pub(crate) use trials::Grouped;
#[cfg(feature = "frames")]
pub(crate) use trials::check_counts;
