use std::borrow::Cow;
use std::fmt;

use crate::inputs::INEXACT;

/// One value of a [`Frame`](crate::Frame). Numbers, strings, Booleans and their options convert into it.
///
/// NaN, `None` and the empty string are missing. A Boolean is the word `true` or `false`. An integer of over 15 digits is
/// kept as text, so that identifiers stay distinct.
///
/// ```
/// use logitron::Cell;
///
/// assert_eq!(Cell::from(Some(3)).as_number(), Some(3.0));
/// assert_eq!(Cell::from(true).as_text(), Some("true"));
/// assert_eq!(Cell::from(f64::NAN), Cell::Missing);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// A gap.
    Missing,
    /// A number.
    Number(f64),
    /// A word, or any other text.
    Text(Cow<'a, str>),
}

impl Cell<'_> {
    /// The number, if it is one.
    pub fn as_number(&self) -> Option<f64> {
        if let Self::Number(number) = self {
            Some(*number)
        } else {
            None
        }
    }

    pub(crate) fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Text(text) => Cell::Text(text.into_owned().into()),
            other => other.as_number().into(),
        }
    }

    /// The text, if it is one.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(text)
        } else {
            None
        }
    }
}

/// A gap is shown as `NA`.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.pad("NA"),
            Self::Number(number) => (number + 0.0).fmt(f),
            Self::Text(text) => f.pad(text),
        }
    }
}

impl From<f64> for Cell<'_> {
    #[inline]
    fn from(number: f64) -> Self {
        if number.is_nan() {
            Self::Missing
        } else {
            Self::Number(number)
        }
    }
}

impl From<f32> for Cell<'_> {
    fn from(number: f32) -> Self {
        f64::from(number).into()
    }
}

macro_rules! from_integers {
    ($($type:ty),+) => {$(
        impl From<$type> for Cell<'_> {
            fn from(number: $type) -> Self {
                Self::of_integer(number as f64, &number)
            }
        }
    )+};
}
from_integers!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
);

impl Cell<'_> {
    fn of_integer(rounded: f64, exact: &dyn fmt::Display) -> Self {
        if rounded.abs() < INEXACT {
            Self::Number(rounded)
        } else {
            exact.to_string().into()
        }
    }
}

impl From<bool> for Cell<'_> {
    fn from(value: bool) -> Self {
        if value { "true" } else { "false" }.into()
    }
}

impl From<char> for Cell<'_> {
    fn from(letter: char) -> Self {
        letter.to_string().into()
    }
}

impl<'a> From<Cow<'a, str>> for Cell<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        if text.is_empty() {
            Self::Missing
        } else {
            Self::Text(text)
        }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Cow::from(text).into()
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Cow::from(text).into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl<T: Clone + Into<Self>> From<&T> for Cell<'_> {
    fn from(value: &T) -> Self {
        value.clone().into()
    }
}
