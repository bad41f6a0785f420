//! Reading delimited tables and LIBSVM text, as people really save them.
//!
//! ```
//! use logitron::LogisticRegression;
//! use logitron::io::TableReader;
//!
//! let train = TableReader::new().read("dose;sex;cured\n0,5;f;no\n1,5;m;no\n2,5;m;yes\n3,5;f;yes\n".as_bytes())?;
//! assert_eq!(train.feature_names().unwrap(), ["dose", "sex=m"]);
//! let model = LogisticRegression::new().l2(0.1).fit_with(&train.dataset()?)?;
//!
//! // The coding reads another file alike, whatever the order of its columns.
//! let new = TableReader::new().coding(train.coding()).read("sex,dose\nm,4\n".as_bytes())?;
//! assert_eq!(model.predict(&new)?[0].to_string(), "yes");
//! # Ok::<(), logitron::Error>(())
//! ```

// It may use every module but `tables`. A new file format for data goes here.

mod across;
mod agreement;
#[cfg(feature = "frames")]
mod batches;
mod builder;
mod cell;
mod coding;
#[cfg(feature = "frames")]
mod column;
mod delimited;
mod distinct;
mod formatted;
mod header;
mod indicators;
mod layout;
mod levels;
mod libsvm;
mod lines;
mod notation;
mod options;
mod ranges;
mod reading;
mod records;
mod saved;
mod scan;
mod schema;
mod spool;
mod table;
mod totals;
mod width;

pub use crate::inputs::class::Class;
pub use coding::Coding;
pub(crate) use coding::{Feature, Scheme, Style};
pub use libsvm::{LibsvmReader, write_libsvm};
pub use options::TableReader;
pub use spool::Spool;
pub use table::Table;
#[cfg(feature = "frames")]
pub(crate) use {
    builder::looks_like_identifier,
    cell::{fold, is_missing, plain, quoted},
    column::{Faults, GAP, Values},
    header::heading_key,
    lines::from_path,
    notation::Notation,
    totals::are_totals,
};
