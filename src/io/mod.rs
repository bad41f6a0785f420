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

// It may use every module but `tables`. A new file format for data goes here, beside `libsvm`; one that has typed columns gives its
// cells to a `Builder`, as `tables::frame::arrow` does.
//
// A delimited table passes through these:
// - `source` and `lines` make whole lines of UTF-8, and `records`, `quotes` and `body` rows of cells.
// - `layout`, with `reading` and `header`, finds the delimiter, the titles and the names, and `schema` each column's role.
// - `scan` gives each cell to its column's `builder`. That, with `notation`, `levels` and `meaning`, decides what a cell means.
// - `whole` and `column` make a frame's columns. `complete` and `indicators` make a `Table` or a `Spool`.
// - `streaming` does all that for one `batch` at a time.

mod across;
mod agreement;
mod batch;
mod body;
mod builder;
mod cell;
mod coding;
#[cfg(feature = "frames")]
mod column;
mod complete;
mod delimited;
mod distinct;
mod formatted;
mod header;
mod indicators;
mod layout;
mod levels;
mod libsvm;
mod lines;
mod meaning;
mod notation;
mod options;
#[cfg(feature = "frames")]
mod origin;
mod padding;
mod quotes;
mod ranges;
mod reading;
mod records;
mod saved;
mod scan;
mod schema;
mod source;
mod spellings;
mod spool;
mod streaming;
mod table;
mod totals;
#[cfg(feature = "frames")]
mod whole;
mod width;

pub use crate::inputs::class::Class;
pub use crate::outcomes::text::csv_cell;
pub use batch::Batch;
pub use coding::Coding;
pub(crate) use coding::{Feature, Scheme, Style};
#[cfg(feature = "frames")]
pub(crate) use levels::are_spelled_alike;
pub use libsvm::{LibsvmReader, write_libsvm};
pub use options::TableReader;
#[cfg(feature = "parquet")]
pub(crate) use origin::Numbering;
pub use source::open;
#[cfg(feature = "parquet")]
pub(crate) use source::with_file;
pub use spool::Spool;
pub use table::Table;
#[cfg(feature = "frames")]
pub(crate) use {
    builder::{Builder, Declared},
    cell::{MISSING, fold, is_missing, plain, quoted, truth},
    column::{Coded, Column, MISSING_CODE, Values},
    complete::in_last_row,
    header::{heading_key, is_made_up},
    levels::{Likeness, Matching, Place},
    meaning::looks_like_identifier,
    notation::Notation,
    origin::Origin,
    source::from_path,
    totals::are_totals,
    whole::WholeTable,
};
