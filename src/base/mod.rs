//! What every other layer shares: the scalar types, errors, reports, limits and random numbers.

mod clock;
mod error;
pub mod limits;
mod memory;
mod method;
#[cfg(feature = "io")]
mod number;
mod random;
mod real;
mod report;
pub(crate) mod sort;
mod stop;
#[cfg(feature = "io")]
mod tape;
mod text;

pub(crate) use clock::Stopwatch;
pub use error::{Error, ErrorKind, Result};
pub(crate) use error::{ensure, fail, non_negative, positive};
pub(crate) use memory::{check_memory, has_memory};
pub(crate) use method::Method;
#[cfg(feature = "io")]
pub(crate) use number::{digits, number, short_number};
pub use random::Order;
pub(crate) use random::{Random, Visits};
pub use real::Real;
pub(crate) use real::Slice;
pub use report::{Gap, Progress, Report, Termination};
pub(crate) use stop::StopFlag;
#[cfg(feature = "frames")]
pub(crate) use tape::At;
#[cfg(feature = "io")]
pub(crate) use tape::Tape;
pub(crate) use text::{listing, write_table};
