use std::fmt::{self, Display};
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::Report;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message gives the place, the cause and the way out.
///
/// Rows and columns count from 0; lines of a file count from 1.
///
/// ```
/// use logitron::{ErrorKind, LogisticRegression};
///
/// let error = LogisticRegression::new().fit(&[[1.0], [f64::NAN], [3.0]], &[0, 1, 0]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidValue);
/// assert_eq!((error.row(), error.column()), (Some(1), Some(0)));
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
    row: Option<usize>,
    column: Option<usize>,
    report: Option<Report>,
    source: Option<Cause>,
}

/// It is no error itself, so that `source` gives what it holds, which can be downcast.
#[derive(Clone, Debug)]
struct Cause(Arc<dyn std::error::Error + Send + Sync>);

impl Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;
    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

// A cause is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for Cause {}
impl RefUnwindSafe for Cause {}

/// The sort of an [`Error`], for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value is NaN, infinite or out of its range.
    InvalidValue,
    /// Lengths or widths disagree, there are no rows, or sparse indices are malformed.
    Shape,
    /// The labels have too few classes or too many for the task.
    Classes,
    /// A setting is out of its range.
    InvalidSetting,
    /// Settings or data that are each valid cannot be used together.
    Unsupported,
    /// A size is past one of the [`limits`](crate::limits).
    TooLarge,
    /// The classes can be separated, so the objective has no finite optimum.
    Separation,
    /// The optimizer stopped before it met the tolerance.
    NotConverged,
    /// The objective grew instead of shrinking.
    Diverged,
    /// The computation left the range or the precision of floating-point numbers.
    Numerical,
    /// A file does not follow its format.
    Format,
    /// Reading or writing failed.
    Io,
    /// A failure in code outside this crate, such as your own objective.
    Other,
    /// Your observer stopped a job of many fits, such as tuning, whose result needs them all.
    Stopped,
    /// The data can be read in two ways that give different answers. The message has a call for each.
    Ambiguous,
}

impl Error {
    /// An error of your own, for use in an implementation of one of the traits.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self::formatted(kind, format_args!("{message}"))
    }

    /// Hundreds of places make an error, so this is kept out of their code.
    #[cold]
    #[inline(never)]
    pub(crate) fn formatted(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Details {
            kind,
            message: super::readable(message),
            row: None,
            column: None,
            report: None,
            source: None,
        }))
    }

    /// Attaches the error that led to this one. [`source`](std::error::Error::source) gives it back, also after this
    /// error has passed through a fit.
    ///
    /// ```
    /// use std::error::Error as _;
    /// use logitron::{Error, ErrorKind};
    ///
    /// let error = Error::new(ErrorKind::Other, "shard 3 has a bad count").with_source("x".parse::<u32>().unwrap_err());
    /// assert!(error.source().is_some_and(|cause| cause.is::<std::num::ParseIntError>()));
    /// ```
    #[must_use]
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(Cause(source.into().into()));
        self
    }

    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The row at fault, if there is one.
    pub fn row(&self) -> Option<usize> {
        self.0.row
    }

    /// The column at fault, if there is one.
    pub fn column(&self) -> Option<usize> {
        self.0.column
    }

    /// How far the fit came, if it had started.
    pub fn report(&self) -> Option<&Report> {
        self.0.report.as_ref()
    }

    pub(crate) fn at(mut self, row: Option<usize>, column: Option<usize>) -> Self {
        (self.0.row, self.0.column) = (row, column);
        self
    }

    pub(crate) fn with_report(mut self, report: Report) -> Self {
        self.0.report = Some(report);
        self
    }

    /// Says which part of a larger job failed.
    pub(crate) fn within(mut self, part: impl Display) -> Self {
        self.0.message = format!("{part}: {}", self.0.message);
        self
    }
}

// `unwrap` and `main` print this form, so it has to be as readable as the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, &error).with_source(error)
    }
}

/// Builds an [`Error`] from a kind and a format string.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        $crate::outcomes::Error::formatted($crate::outcomes::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds. A comparison with NaN does not.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::outcomes::fail!($kind, $($message)+));
        }
    }};
}

pub(crate) use {ensure, fail};

pub(crate) fn non_negative(setting: &str, value: f64) -> Result<()> {
    ensure!(
        value >= 0.0 && value.is_finite(),
        InvalidSetting,
        "`{setting}` is {value}: give a finite number, 0 or more"
    );
    Ok(())
}

pub(crate) fn positive(setting: &str, value: f64) -> Result<()> {
    ensure!(
        value > 0.0 && value.is_finite(),
        InvalidSetting,
        "`{setting}` is {value}: give a finite number above 0"
    );
    Ok(())
}
