use std::borrow::Cow;
use std::fmt;
use std::io::Write;

use crate::inputs::INEXACT;
use crate::io::{Coded, Column, MISSING_CODE, Values};

/// One value of a [`Frame`](crate::Frame). Numbers, strings, Booleans, lists of floats and their options convert into it.
///
/// NaN, `None` and the empty string are missing. A Boolean is the word `true` or `false`. An integer of over 15 digits is
/// kept as text, so that identifiers stay distinct. An `f32` means the decimal that it prints as, as it does in a file or in JSON.
///
/// ```
/// use logitron::Cell;
///
/// assert_eq!(Cell::from(Some(3)).as_number(), Some(3.0));
/// assert_eq!(Cell::from(true).as_text(), Some("true"));
/// assert_eq!(Cell::from(f64::NAN), Cell::Missing);
/// assert_eq!(Cell::from(0.1_f32), Cell::Number(0.1));
/// assert_eq!(Cell::from(vec![0.5, 2.0]).as_list(), Some(&[0.5, 2.0][..]));
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// A missing value.
    Missing,
    /// A number.
    Number(f64),
    /// A word, or any other text.
    Text(Cow<'a, str>),
    /// Several numbers, such as an embedding.
    List(Cow<'a, [f64]>),
}

impl<'a> Cell<'a> {
    #[inline]
    pub(crate) fn of(column: &'a Column, row: usize) -> Self {
        match &column.values {
            Values::Numbers(numbers) => numbers[row].into(),
            Values::Words(Coded { codes, .. }) if codes[row] == MISSING_CODE => Self::Missing,
            Values::Words(Coded { codes, words }) => {
                Self::Text(words[codes[row] as usize].text.as_str().into())
            }
            Values::Lists(numbers, width) => numbers[row * width..][..*width].into(),
        }
    }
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
            Self::List(list) => Cell::List(list.into_owned().into()),
            other => other.as_number().into(),
        }
    }

    /// The list, if it is one.
    pub fn as_list(&self) -> Option<&[f64]> {
        if let Self::List(list) = self {
            Some(list)
        } else {
            None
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

/// A missing value is shown as `NA`.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.pad("NA"),
            Self::Number(number) => (number + 0.0).fmt(f),
            Self::Text(text) => f.pad(text),
            Self::List(list) => f.pad(&format!("{list:?}")),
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
        shortest(number).into()
    }
}

/// The shortest decimal that gives this `f32`.
pub(crate) fn shortest(number: f32) -> f64 {
    let mut buffer = [0; 24];
    let mut unused = &mut buffer[..];
    let length = write!(unused, "{number:e}").map_or(0, |()| 24 - unused.len());
    fast_float2::parse(&buffer[..length]).unwrap_or(number.into())
}

impl<'a> From<Cow<'a, [f64]>> for Cell<'a> {
    fn from(list: Cow<'a, [f64]>) -> Self {
        if list.iter().all(|number| number.is_nan()) {
            Self::Missing
        } else {
            Self::List(list)
        }
    }
}

impl<'a> From<&'a [f64]> for Cell<'a> {
    fn from(list: &'a [f64]) -> Self {
        Cow::from(list).into()
    }
}

impl From<Vec<f64>> for Cell<'_> {
    fn from(list: Vec<f64>) -> Self {
        Cow::from(list).into()
    }
}

impl From<&[f32]> for Cell<'_> {
    fn from(list: &[f32]) -> Self {
        Vec::from_iter(list.iter().copied().map(shortest)).into()
    }
}

impl From<Vec<f32>> for Cell<'_> {
    fn from(list: Vec<f32>) -> Self {
        list[..].into()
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
