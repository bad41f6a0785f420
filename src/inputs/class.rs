use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::kernel::number;
use crate::outcomes::{Result, ensure, fail, in_quotes};

/// A label from a file: a number or a word. Numbers sort as numbers and come first, so `1`, `+1` and `1.0` are one class.
///
/// It compares with text, in which letter case counts, and with numbers. It equals a Boolean that it spells, or that it is the 1 or 0 of.
///
/// ```
/// use logitron::io::Class;
///
/// assert!(Class::from("2") < Class::from("10") && Class::from("10") < Class::from("cat"));
/// assert_eq!(Class::from("+1.0").to_string(), "1");
/// assert!(Class::from("cat") == "cat" && Class::from("1") == 1 && Class::from("TRUE") == true);
/// ```
#[derive(Clone)]
pub struct Class {
    /// A number's bits, arranged to sort as it does. Labels are compared once for each row, so this has to be quick.
    key: u64,
    word: Option<Arc<String>>,
}

/// From here on, whole numbers are no longer distinct as `f64`.
pub(crate) const INEXACT: f64 = 9e15;

const SIGN: u64 = 1 << 63;

impl Class {
    /// `None` unless the number is finite and small enough for distinct integers to stay distinct.
    pub(crate) fn of_number(number: f64) -> Option<Self> {
        let bits = (number + 0.0).to_bits();
        (number.abs() < INEXACT).then_some(Self {
            key: if bits & SIGN == 0 { bits | SIGN } else { !bits },
            word: None,
        })
    }

    fn of_word(word: &str) -> Self {
        Self {
            key: u64::MAX,
            word: Some(Arc::new(word.to_owned())),
        }
    }

    /// The label as a number, if it is one.
    pub fn as_number(&self) -> Option<f64> {
        self.word.is_none().then(|| {
            f64::from_bits(if self.key & SIGN == 0 {
                !self.key
            } else {
                self.key ^ SIGN
            })
        })
    }
}

/// Refuses labels that are measurements.
pub(crate) fn check_discrete(labels: &[Class]) -> Result<()> {
    let mut fractions = BTreeSet::new();
    for label in labels.iter().filter(|label| {
        label
            .as_number()
            .is_some_and(|number| number.fract() != 0.0)
    }) {
        fractions.insert(label);
        ensure!(
            fractions.len() <= 20,
            Classes,
            "the labels, such as {label}, look continuous: name the column of classes as the label, or bin the target"
        );
    }
    Ok(())
}

/// Refuses labels that are shares of successes. `as_classes` says how to insist.
pub(crate) fn check_no_shares(labels: &[Class], as_classes: &str) -> Result<()> {
    let is_share = |label: &Class| {
        label
            .as_number()
            .is_some_and(|number| (0.0..=1.0).contains(&number))
    };
    let is_fraction = |label: &&Class| {
        label
            .as_number()
            .is_some_and(|number| number.fract() != 0.0)
    };
    match labels.iter().find(is_fraction) {
        Some(fraction) if labels.iter().all(is_share) => Err(fail!(
            Ambiguous,
            "the labels, such as {fraction}, look like shares of successes. If they are, count the successes, as `I(share * n) ~ x` does, and give `n` as the `trials`. {as_classes}"
        )),
        _ => Ok(()),
    }
}

impl From<&str> for Class {
    fn from(text: &str) -> Self {
        number(text.as_bytes(), false)
            .and_then(Self::of_number)
            .unwrap_or_else(|| Self::of_word(text))
    }
}

impl From<String> for Class {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<bool> for Class {
    fn from(value: bool) -> Self {
        value.to_string().into()
    }
}

impl From<&Self> for Class {
    fn from(class: &Self) -> Self {
        class.clone()
    }
}

impl From<i32> for Class {
    fn from(number: i32) -> Self {
        Self::of_number(number.into()).expect("every i32 is small enough")
    }
}

impl std::str::FromStr for Class {
    type Err = std::convert::Infallible;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(text.into())
    }
}

impl PartialEq for Class {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        if other.word.is_none() {
            self.key == other.key
        } else {
            self.word == other.word
        }
    }
}

impl Eq for Class {}

impl PartialEq<str> for Class {
    fn eq(&self, text: &str) -> bool {
        self.cmp(&Self::from(text)).is_eq()
    }
}

/// Compares a class, and a reference to one, with values of some types.
macro_rules! equal_to {
    ($($type:ty => $is_equal:expr;)+) => {$(
        impl PartialEq<$type> for Class {
            fn eq(&self, value: &$type) -> bool {
                let is_equal: fn(&Class, &$type) -> bool = $is_equal;
                is_equal(self, value)
            }
        }

        impl PartialEq<$type> for &Class {
            fn eq(&self, value: &$type) -> bool {
                **self == *value
            }
        }
    )+};
}
equal_to! {
    String => |class, text| class == text.as_str();
    f64 => |class, &number| class.as_number() == Some(number);
    i32 => |class, &number| *class == f64::from(number);
    bool => |class, &value| *class == i32::from(value) || class.to_string().eq_ignore_ascii_case(&value.to_string());
}

impl PartialEq<&str> for Class {
    fn eq(&self, text: &&str) -> bool {
        self == *text
    }
}

impl Ord for Class {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if other.word.is_none() {
            self.key.cmp(&other.key)
        } else {
            self.word.cmp(&other.word)
        }
    }
}

impl PartialOrd for Class {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Class {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.key, &self.word).hash(state);
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.word, self.as_number()) {
            (Some(word), _) => f.pad(word),
            (None, number) => number.unwrap_or_default().fmt(f),
        }
    }
}

impl fmt::Debug for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.word {
            Some(word) => f.write_str(&in_quotes(word)),
            None => fmt::Display::fmt(self, f),
        }
    }
}
