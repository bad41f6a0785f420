//! How a fit went: its report and its gap, or its error. Also the limits that every part keeps to.
//!
//! ```
//! use logitron::LogisticRegression;
//! use logitron::outcomes::{ErrorKind, Termination};
//!
//! let (x, y) = ([[1.0], [2.0], [3.0], [4.0]], [0, 1, 0, 1]);
//! assert_eq!(LogisticRegression::new().fit(&x, &y)?.report().termination(), Termination::Converged);
//! assert_eq!(LogisticRegression::new().fit(&x, &[0, 0, 1, 1]).unwrap_err().kind(), ErrorKind::Separation);
//! # Ok::<(), logitron::Error>(())
//! ```

// It uses no other module.

mod certificate;
mod error;
pub mod limits;
mod method;
mod own_penalty;
mod report;
mod stop;
pub(crate) mod text;

pub use certificate::Certificate;
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{ensure, fail, non_negative, positive};
pub(crate) use method::Method;
pub use own_penalty::OwnPenalty;
pub use report::{Gap, Progress, Report, Termination};
pub(crate) use stop::StopFlag;
pub(crate) use text::{csv_cell, escape_controls, in_quotes, listing, readable, write_table};
