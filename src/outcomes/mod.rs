//! What every other layer shares: the scalar types, errors, reports, limits and random numbers.

mod certificate;
mod error;
pub mod limits;
mod method;
mod report;
mod stop;
mod text;

pub use certificate::Certificate;
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{ensure, fail, non_negative, positive};
pub(crate) use method::Method;
pub use report::{Gap, Progress, Report, Termination};
pub(crate) use stop::StopFlag;
pub(crate) use text::{listing, write_table};
