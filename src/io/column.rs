//! A frame's column: its type, its missing values, and what speaks against using it.
//!
//! Most columns of a raw table are never used. So what would stop a table of features is only noted here.

use std::sync::Arc;

use hashbrown::HashMap;

use super::builder::{Builder, Declared};
use super::levels::{Matching, Place, Spelling};
use super::meaning::Words;
use super::notation::Notation;
use super::padding::{spelled, telling};
use crate::inputs::INEXACT;
use crate::kernel::{no_memory, reserve};
use crate::outcomes::{Error, Result, fail, limits};

/// The code of a missing word.
pub(crate) const MISSING_CODE: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// NaN is a missing value.
    Numbers(Arc<Vec<f64>>),
    Words(Coded),
    /// So many numbers to a row. They are all NaN for a missing value.
    Lists(Arc<Vec<f64>>, usize),
}

/// Each row's place among some distinct words, of which not all need be in use.
#[derive(Clone, Debug)]
pub(crate) struct Coded {
    pub codes: Arc<Vec<u32>>,
    pub words: Arc<Vec<Spelling>>,
}

impl Coded {
    /// The words that some row has.
    pub fn used_words(&self) -> impl Iterator<Item = &str> {
        let mut is_used = vec![false; self.words.len()];
        for &code in self.codes.iter().filter(|&&code| code != MISSING_CODE) {
            is_used[code as usize] = true;
        }
        let used = self
            .words
            .iter()
            .zip(is_used)
            .filter(|(_, is_used)| *is_used);
        used.map(|(word, _)| word.text.as_str())
    }
}

/// Why a column cannot be used in some ways.
#[derive(Clone, Debug, Default)]
pub(crate) struct Faults {
    pub in_any_way: Option<Error>,
    as_levels: Option<Error>,
    /// Its words may be meant as numbers, so it has to be told what they are.
    pub as_it_is: Option<Error>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub values: Values,
    pub faults: Faults,
    /// Its levels from low to high, if its source has ordered them.
    pub order: Vec<String>,
    /// Its words as they were written, for a reader with other words for a missing value.
    written: Option<Coded>,
    /// That of its numbers, up to the last that has any.
    padding: Arc<Vec<u8>>,
    is_declared_as_levels: bool,
    may_be_numbers: bool,
}

impl Builder {
    /// By the notation that its cells were read by.
    pub fn finish(mut self, matching: &Matching<'_>) -> Result<Column> {
        let mut numbers = std::mem::take(&mut self.numbers);
        let mut written = None;
        if self.has_words() || numbers.iter().all(|number| number.is_nan()) {
            let mut codes = Vec::new();
            if numbers.is_empty() {
                codes = std::mem::take(&mut self.codes);
            }
            reserve(&mut codes, numbers.len() + self.codes.len())?;
            for (row, number) in std::mem::take(&mut numbers).into_iter().enumerate() {
                let padding = self.padding.get(row).copied().unwrap_or(0);
                codes.push(self.respell(number, padding, row, matching.notation)?);
            }
            codes.append(&mut self.codes);
            self.padding = Vec::new();
            written = Some(Coded {
                codes: codes.into(),
                words: self.spellings.list.into(),
            });
        }
        let column = Column {
            name: self.name,
            values: Values::Numbers(numbers.into()),
            faults: Faults {
                in_any_way: self.fault,
                ..Faults::default()
            },
            order: Vec::new(),
            written,
            padding: self.padding.into(),
            is_declared_as_levels: matches!(self.declared, Declared::Levels(_)),
            may_be_numbers: self.may_be_numbers && self.stray.is_none(),
        };
        let mut column = column.settled(matching)?;
        column.faults.as_it_is = self.stray.or(column.faults.as_it_is);
        Ok(column)
    }
}

impl Column {
    pub fn of_lists(self, numbers: Vec<f64>, width: usize) -> Self {
        Self {
            values: Values::Lists(numbers.into(), width),
            written: None,
            ..self
        }
    }

    /// The column by a rule for missing values and spellings.
    pub fn settled(mut self, matching: &Matching<'_>) -> Result<Self> {
        let notation = matching.notation;
        let Some(Coded {
            codes,
            words: spellings,
        }) = &self.written
        else {
            if let Values::Numbers(numbers) = &self.values
                && has_sentinel(numbers, notation)
            {
                let known = |&number: &f64| {
                    if notation.is_sentinel(number) {
                        f64::NAN
                    } else {
                        number
                    }
                };
                self.values = Values::Numbers(mapped(numbers, known)?);
            }
            return Ok(self);
        };
        let words = Words::new(&self.name, spellings, notation);
        self.faults.as_levels = None;
        self.faults.as_it_is = None;

        let value = |spelling: &Spelling| {
            let value = notation.value(
                spelling.text.as_bytes(),
                notation.decimal_comma == Some(true),
            );
            value.filter(|value| self.may_be_numbers && value.abs() < INEXACT)
        };
        if !self.is_declared_as_levels {
            if words
                .spellings
                .iter()
                .all(|spelling| value(spelling).is_some())
            {
                let values = Vec::from_iter(
                    spellings
                        .iter()
                        .map(|spelling| value(spelling).unwrap_or(f64::NAN)),
                );
                self.values = Values::Numbers(mapped(codes, |&code| values[code as usize])?);
                return Ok(self);
            }
            self.faults.as_it_is = words.check_feature().err();
        }

        // Each spelling stands for itself, for no value, or for the spelling that names its level.
        let is_missing = |spelling: &Spelling| notation.is_missing(spelling.text.as_bytes());
        let mut meanings = Vec::from_iter(spellings.iter().zip(0..).map(|(spelling, code)| {
            if is_missing(spelling) {
                MISSING_CODE
            } else {
                code
            }
        }));
        if words.spellings.len() <= limits::CLASSES || matching.merge == Some(true) {
            match matching.names(&words.spellings) {
                Ok(names) => {
                    let code_of: HashMap<&str, u32> = spellings
                        .iter()
                        .map(|spelling| spelling.text.as_str())
                        .zip(0..)
                        .collect();
                    for (spelling, name) in words.spellings.iter().zip(names) {
                        meanings[code_of[spelling.text.as_str()] as usize] = code_of[name];
                    }
                }
                Err((error, place)) => self.faults.as_levels = Some(place.blame(&self.name, error)),
            }
        }
        let are_unchanged = meanings.iter().copied().eq(0..meanings.len() as u32);
        let codes = if are_unchanged {
            codes.clone()
        } else {
            mapped(codes, |&code| meanings[code as usize])?
        };
        self.values = Values::Words(Coded {
            codes,
            words: spellings.clone(),
        });
        Ok(self)
    }

    /// One of its numbers, with the zeros that it was written with.
    pub fn spelled(&self, number: f64, row: usize) -> String {
        spelled(number, self.padding.get(row).copied().unwrap_or(0), false)
    }

    /// Whether two notations disagree on which of its cells are missing.
    pub fn tells_apart(&self, own: &Notation, other: &Notation) -> bool {
        let differs = |spelling: &Spelling| {
            let cell = spelling.text.as_bytes();
            own.is_missing(cell) != other.is_missing(cell)
        };
        match (&self.written, &self.values) {
            _ if own.missing == other.missing => false,
            (Some(written), _) => written.words.iter().any(differs),
            (None, Values::Numbers(numbers)) => has_sentinel(numbers, other),
            _ => false,
        }
    }

    /// Fails if it has cells that may be one level or two, unless the user has said that they `merge`.
    pub fn check_as_levels(&self, merge: Option<bool>) -> Result<()> {
        let name = &self.name;
        let numbers = match &self.values {
            Values::Lists(..) => {
                return Err(fail!(
                    Unsupported,
                    "column `{name}` holds lists, which have no levels: use it as it is"
                ));
            }
            Values::Numbers(numbers) if merge != Some(true) && !self.padding.is_empty() => numbers,
            _ => return self.faults.as_levels.clone().map_or(Ok(()), Err),
        };
        let mut paddings = HashMap::new();
        for (row, &number) in numbers
            .iter()
            .enumerate()
            .filter(|(_, number)| !number.is_nan())
        {
            let padding = telling(number, self.padding.get(row).copied().unwrap_or(0));
            paddings.try_reserve(1).map_err(|_| no_memory())?;
            let first = *paddings.entry(number.to_bits()).or_insert(padding);
            if first != padding {
                let [first, later] =
                    [first, padding].map(|padding| spelled(number, padding, false));
                let error = fail!(
                    Ambiguous,
                    "{later} and {first} are one number, but may be two codes. If they are two, list the column in `categorical` and set `merge_spellings` to false; if they are one, set it to true"
                );
                return Err(Place::of_row(row).blame(name, error));
            }
        }
        Ok(())
    }

    /// A copy of some rows.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let of_words = |Coded { codes, words }: &Coded| {
            Ok::<_, Error>(Coded {
                codes: mapped(rows, |&row| codes[row])?,
                words: words.clone(),
            })
        };
        let values = match &self.values {
            Values::Numbers(numbers) => Values::Numbers(mapped(rows, |&row| numbers[row])?),
            Values::Words(coded) => Values::Words(of_words(coded)?),
            &Values::Lists(ref numbers, width) => {
                let mut picked = Vec::new();
                reserve(&mut picked, rows.len().saturating_mul(width))?;
                picked.extend(rows.iter().flat_map(|row| &numbers[row * width..][..width]));
                Values::Lists(picked.into(), width)
            }
        };
        let padded_rows = if self.padding.is_empty() { &[] } else { rows };
        Ok(Self {
            values,
            written: self.written.as_ref().map(of_words).transpose()?,
            padding: mapped(padded_rows, |&row| {
                self.padding.get(row).copied().unwrap_or(0)
            })?,
            ..self.clone()
        })
    }
}

fn has_sentinel(numbers: &[f64], notation: &Notation) -> bool {
    !notation.sentinels.is_empty() && numbers.iter().any(|&number| notation.is_sentinel(number))
}

fn mapped<A, B>(items: &[A], map: impl Fn(&A) -> B) -> Result<Arc<Vec<B>>> {
    let mut list = Vec::new();
    reserve(&mut list, items.len())?;
    list.extend(items.iter().map(map));
    Ok(list.into())
}
