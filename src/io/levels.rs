//! The ways in which the cells of one column are spelled, and which of them are one level.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::cell::{fold, quoted, truth};
use super::notation::Notation;
use crate::inputs::Class;
use crate::outcomes::{Error, fail};

/// Where a cell is: on which line of its file, and in which of the rows that are kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// 0 if that is not known.
    pub line: u64,
    pub row: usize,
}

impl Place {
    pub fn of_row(row: usize) -> Self {
        Self { line: 0, row }
    }

    /// Puts it in front of an error.
    pub fn blame(self, column: &str, error: Error) -> Error {
        let Self { line, row } = self;
        let error = match line {
            0 => error.within(format_args!("row {row}, column `{column}`")),
            _ => error.within(format_args!("line {line}, column `{column}`")),
        };
        error.at(Some(row), None)
    }
}

#[derive(Debug)]
pub(crate) struct Spelling {
    /// Without its invisible characters, and with its accents composed.
    pub text: String,
    pub count: usize,
    pub first: Place,
}

/// Which spellings are one level: equal numbers, a Boolean and its 1 or 0, and words that differ only as [`fold`] allows.
pub(crate) struct Matching<'a> {
    pub notation: &'a Notation,
    pub decimal_comma: bool,
    /// The reader's `merge_spellings`.
    pub merge: Option<bool>,
}

/// What is the same for all spellings of a level.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Likeness {
    Number(Class),
    Word(String),
}

impl Likeness {
    /// Of a level's name, which spells a number plainly.
    #[cfg(feature = "frames")]
    pub fn of_name(name: &str) -> Self {
        Self::new(
            name,
            Class::from(name).as_number().and_then(Class::of_number),
        )
    }

    fn new(text: &str, number: Option<Class>) -> Self {
        if let Some(number) = number {
            return Self::Number(number);
        }
        let word = fold(text);
        truth(word.as_bytes())
            .and_then(Class::of_number)
            .map_or(Self::Word(word), Self::Number)
    }
}

/// A number without a plus sign, or the zeros that a program adds when it stores a whole number as a float. Other zeros
/// may tell codes apart, as in `01` and `1`, or `1.1` and `1.10`.
fn whole(number: &str) -> &str {
    let number = number.trim_start_matches('+');
    number
        .trim_end_matches('0')
        .strip_suffix(['.', ','])
        .unwrap_or(number)
}

/// Whether two spellings of a level are so close that nobody has to say that they are one.
#[cfg(feature = "frames")]
pub(crate) fn are_spelled_alike(a: &str, b: &str) -> bool {
    a == b || (Class::from(a).as_number().is_some() && whole(a) == whole(b))
}

impl Matching<'_> {
    /// The text as a number, if it is one that keeps all its digits.
    pub fn number(&self, text: &str) -> Option<Class> {
        let value = |comma| self.notation.value(text.as_bytes(), comma);
        value(self.decimal_comma)
            .or_else(|| value(false))
            .and_then(Class::of_number)
    }

    fn key(&self, text: &str) -> Likeness {
        match self.merge {
            Some(false) => Likeness::Word(text.to_owned()),
            _ => Likeness::new(text, self.number(text)),
        }
    }

    /// The name of each spelling's level, whatever their order: the shortest spelling, and of those the most common.
    /// An error comes with the spelling at fault.
    pub(super) fn names<'s>(
        &self,
        spellings: &[&'s Spelling],
    ) -> Result<Vec<&'s str>, (Error, Place)> {
        let mut levels: BTreeMap<Likeness, BTreeMap<&str, usize>> = BTreeMap::new();
        for Spelling { text, count, first } in spellings {
            let key = self.key(text);
            let is_number = self.merge.is_none() && self.number(text).is_some();
            let differs = |other: &str| {
                if is_number {
                    whole(other) != whole(text)
                } else {
                    other != text
                }
            };
            let level = levels.entry(key).or_default();
            if let Some(other) = level
                .keys()
                .take(1)
                .find(|other| self.merge.is_none() && differs(other))
            {
                let error = fail!(
                    Format,
                    "{} and {} differ only in letter case, width, spacing, zeros or a final point: set `merge_spellings` to say whether they are the same",
                    quoted(text.as_bytes()),
                    quoted(other.as_bytes())
                );
                return Err((error, *first));
            }
            *level.entry(text).or_default() += count;
        }
        let mut names = BTreeMap::new();
        for level in levels.values() {
            let best = level
                .iter()
                .max_by_key(|(text, count)| (Reverse(text.chars().count()), **count, **text));
            names.extend(
                best.into_iter()
                    .flat_map(|(name, _)| level.keys().map(|text| (*text, *name))),
            );
        }
        Ok(spellings
            .iter()
            .map(|spelling| names[spelling.text.as_str()])
            .collect())
    }

    /// The place of each spelling among a coding's levels: that of the same text, or else of the only one that matches.
    pub(super) fn among(&self, spellings: &[Spelling], levels: &[String]) -> Vec<Option<usize>> {
        let exact: HashMap<&String, usize> = levels.iter().zip(0..).collect();
        let mut alike = BTreeMap::new();
        for (place, level) in levels.iter().enumerate() {
            alike
                .entry(self.key(level))
                .and_modify(|only| *only = None)
                .or_insert(Some(place));
        }
        let place = |text: &String| {
            exact
                .get(text)
                .copied()
                .or_else(|| *alike.get(&self.key(text))?)
        };
        spellings
            .iter()
            .map(|spelling| place(&spelling.text))
            .collect()
    }
}
