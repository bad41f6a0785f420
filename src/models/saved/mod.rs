//! Saving and loading. The structs here are the file format, and are apart from the private fields that they fill.
//!
//! Each part starts with the field `logitron_KIND`, which holds its version. What a released version wrote must
//! still be read, also from a format that does not name its fields. docs/saved-format.md has the rules.

mod any;
mod family;
mod fields;
mod file;
mod model;
mod report;
mod tags;

pub use any::{AnyModel, AnyScorer};
pub(crate) use any::{ByScalar, ScorerKind};
pub(crate) use fields::{Since, Versioned, next};
pub use file::{load, save};
pub(crate) use tags::{Version, check_scalar, loss_name, scalar_name};
