//! Named, typed columns with missing values, and the sources that they come from.

#[cfg(feature = "arrow")]
mod arrow;
mod builder;
mod cell;
mod columns;
mod directory;
mod file;
#[cfg(feature = "parquet")]
mod parquet;
mod record;

pub use cell::Cell;
pub(crate) use cell::shortest;
pub use columns::Frame;
pub(crate) use directory::{Directory, nearest};
pub(crate) use record::read_record;
