//! Saving and loading. The structs here are the file format, and are apart from the private fields that they fill.
//!
//! Each part starts with the field `logitron_KIND`, which holds its version. What a released version wrote must
//! still be read, also from a format that does not name its fields. docs/saved-format.md has the rules.

mod any;
#[cfg(feature = "io")]
mod coding;
mod family;
mod fields;
mod file;
mod model;
mod online;
mod report;
mod tags;

pub use any::{AnyModel, AnyScorer};
pub use file::{load, save};
#[cfg(feature = "frames")]
pub(crate) use {
    fields::{Since, Versioned, next},
    tags::Version,
};
