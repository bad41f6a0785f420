//! Saving and loading. The structs here are the file format, and are apart from the private fields that they fill.
//!
//! Each part starts with the field `logitron_KIND`, which holds its version. A released version's structs never change,
//! save for the report: a new layout gets new structs, and the old ones convert to it. docs/formats.md has the rules.

#[cfg(feature = "io")]
mod coding;
mod file;
mod model;
mod online;
mod report;
mod tags;

pub use file::{load, save};
