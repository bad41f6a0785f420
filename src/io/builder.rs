//! One column as it is read, from any source. Here each cell becomes a number, or else one of the column's spellings.
//!
//! What those mean is [settled](super::meaning) once all have been seen.

use super::cell::{plain, quoted, text, truth};
use super::formatted::{Amount, is_currency};
use super::levels::Place;
use super::notation::{Marks, Notation};
use super::padding::{padding_of, spelled};
use super::records::Record;
use super::spellings::Spellings;
use crate::inputs::INEXACT;
use crate::kernel::reserve;
use crate::outcomes::{Error, Result, ensure, fail};

/// What the options or the coding say that a column holds.
#[derive(Clone, PartialEq)]
pub(crate) enum Declared {
    Nothing,
    Numbers,
    /// Numbers with one unit, which is known once a cell or the coding has had one.
    Amounts(Option<String>),
    /// Levels, which are known if there is a coding.
    Levels(Option<Vec<String>>),
}

pub(crate) struct Builder {
    pub name: String,
    pub declared: Declared,
    /// Among a file's columns.
    pub(super) position: usize,
    /// Whether a whole number of over 15 digits is a measurement, and not an identifier.
    pub(super) rounds_long_numbers: bool,
    /// Whether its cells may all be missing, as the labels of a file that is only to be predicted.
    pub(super) is_optional: bool,

    /// The cells up to the first word, where one that is no number is [`stored`] as a NaN.
    pub(super) numbers: Vec<f64>,
    /// Theirs, up to the last that has any.
    pub(super) padding: Vec<u8>,
    /// The cells from there on.
    pub(super) codes: Vec<u32>,
    pub(super) is_text: bool,
    pub(super) spellings: Spellings,

    pub(super) marks: Marks,
    /// Whether the numbers before the first word had a decimal comma.
    had_comma: bool,
    /// Whether its source could give numbers, as opposed to strings of digits.
    pub(super) may_be_numbers: bool,
    /// The first amount that had no unit, other than 0.
    bare: Option<Place>,
    /// The spelling of the first missing value.
    pub(super) first_missing: Option<u32>,
    /// For the first cell that is not the number that was declared.
    pub(super) stray: Option<Error>,
    /// Why the column cannot be used in any way.
    pub fault: Option<Error>,
}

/// A spelling among numbers: a NaN whose low bits are its code.
#[inline]
pub(super) fn stored(code: u32) -> f64 {
    f64::from_bits(0x7ff8 << 48 | u64::from(code))
}

/// The spelling that a stored cell stands for, unless it is a number.
#[inline]
pub(super) fn code_of(cell: f64) -> Option<u32> {
    cell.is_nan().then(|| cell.to_bits() as u32)
}

/// Whether a cell is a measurement, or a whole number that its value tells from all others.
#[inline(always)]
pub(super) fn keeps_digits(value: f64, cell: &[u8]) -> bool {
    value.abs() < INEXACT || cell.iter().any(|byte| b".,".contains(byte))
}

impl Builder {
    pub fn new(name: String, position: usize, declared: Declared) -> Self {
        Self {
            name,
            position,
            is_text: matches!(declared, Declared::Levels(_)),
            declared,
            rounds_long_numbers: false,
            is_optional: false,
            numbers: Vec::new(),
            padding: Vec::new(),
            codes: Vec::new(),
            spellings: Spellings::default(),
            marks: Marks::default(),
            had_comma: false,
            may_be_numbers: false,
            bare: None,
            first_missing: None,
            stray: None,
            fault: None,
        }
    }

    /// Forgets the words and the faults so far, whose rows have turned out to be incomplete.
    pub(super) fn forget_cells(&mut self) {
        self.spellings = Spellings::default();
        self.first_missing = None;
        self.stray = None;
    }

    /// Makes room for so many more cells.
    #[inline]
    pub fn reserve(&mut self, cells: usize) -> Result<()> {
        if self.is_text {
            reserve(&mut self.codes, cells)
        } else {
            reserve(&mut self.numbers, cells)
        }
    }

    /// Adds its cells of some rows. Numbers and words each have a loop of their own.
    #[inline(never)]
    pub(super) fn push_column(
        &mut self,
        records: &[Record<'_>],
        first_row: usize,
        notation: &Notation,
    ) -> Result<()> {
        let position = self.position;
        let mut cells = records.iter().zip(first_row..).map(|(record, row)| {
            (
                record.cell(position),
                Place {
                    line: record.line,
                    row,
                },
            )
        });
        self.reserve(records.len())?;
        while !self.is_text
            && let Some((cell, place)) = cells.next()
        {
            self.push_among_numbers(cell, place, notation)?;
        }
        self.reserve(if self.is_text { records.len() } else { 0 })?;
        for (cell, place) in cells {
            let code = self.spell(cell, place, notation)?;
            self.codes.push(code);
        }
        Ok(())
    }

    /// Adds a cell of a file, which may spell a number.
    #[cfg(feature = "parquet")]
    pub fn push_text(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<()> {
        if self.is_text {
            self.push_word(cell, place, notation)
        } else {
            self.push_among_numbers(cell, place, notation)
        }
    }

    #[inline(always)]
    fn push_among_numbers(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<()> {
        if !matches!(self.declared, Declared::Amounts(_))
            && let Some(value) = self.marks.read(cell, place.line, notation)
            && (keeps_digits(value, cell) || self.rounds_long_numbers)
        {
            let padding = padding_of(cell);
            if padding != 0 {
                self.note_padding(padding)?;
            }
            self.numbers.push(value);
            return Ok(());
        }
        self.push_unusual(cell, place, notation)
    }

    fn note_padding(&mut self, padding: u8) -> Result<()> {
        let lacking = self.numbers.len() + 1 - self.padding.len();
        reserve(&mut self.padding, lacking)?;
        self.padding.resize(self.numbers.len(), 0);
        self.padding.push(padding);
        Ok(())
    }

    #[inline(never)]
    fn push_unusual(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<()> {
        let value = match self.declared {
            Declared::Nothing | Declared::Levels(_) => {
                return self.push_word(cell, place, notation);
            }
            _ if notation.is_missing(cell) => Ok(None),
            Declared::Numbers => truth(cell).ok_or_else(|| notation.refusal(cell)).map(Some),
            Declared::Amounts(_) => text(cell)
                .and_then(|text| self.amount(&text, place, notation))
                .and_then(|amount| amount.ok_or_else(|| notation.refusal(cell)))
                .map(Some),
        };
        let value = value.unwrap_or_else(|error| {
            self.stray
                .get_or_insert_with(|| place.blame(&self.name, error));
            None
        });
        let value = match value {
            Some(value) => value,
            None => stored(self.spell(cell, place, notation)?),
        };
        self.numbers.push(value);
        Ok(())
    }

    /// Adds a cell that is no number, whatever it looks like. Unless it is a missing value, the column is then one of text.
    pub fn push_word(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<()> {
        let had_comma = self.marks.has(true);
        let code = self.spell(cell, place, notation)?;
        if !self.is_text && notation.is_missing(self.spellings.list[code as usize].text.as_bytes())
        {
            self.numbers.push(stored(code));
            return Ok(());
        }
        if !self.is_text {
            self.is_text = true;
            self.had_comma = had_comma;
        }
        self.codes.push(code);
        Ok(())
    }

    /// Adds a number from a source that has types.
    #[cfg(feature = "frames")]
    pub fn push_number(&mut self, value: f64, place: Place, notation: &Notation) -> Result<()> {
        self.may_be_numbers = true;
        if self.is_text || notation.is_sentinel(value) {
            return self.push_word(spelled(value, 0, false).as_bytes(), place, notation);
        }
        self.numbers.push(value);
        Ok(())
    }

    #[inline(always)]
    fn spell(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<u32> {
        match self.spellings.count(cell) {
            Some(code) => Ok(code),
            None => self.add_spelling(cell, place, notation),
        }
    }

    #[inline(never)]
    fn add_spelling(&mut self, cell: &[u8], place: Place, notation: &Notation) -> Result<u32> {
        let text = text(cell).unwrap_or_else(|error| {
            self.fault
                .get_or_insert_with(|| place.blame(&self.name, error));
            plain(&String::from_utf8_lossy(cell)).into_owned()
        });
        let is_missing = notation.is_missing(text.as_bytes());
        self.marks.glance(cell, place.line, notation);
        let code = self.spellings.add(cell, text, place)?;
        if is_missing {
            self.first_missing.get_or_insert(code);
        }
        Ok(code)
    }

    /// Whether it has a cell that is neither a number nor a missing value, or was declared as levels.
    pub fn has_words(&self) -> bool {
        self.is_text || self.stray.is_some()
    }

    /// The spelling of a cell that was stored before the column turned out to be text.
    pub(super) fn respell(
        &mut self,
        cell: f64,
        padding: u8,
        row: usize,
        notation: &Notation,
    ) -> Result<u32> {
        if let Some(code) = code_of(cell) {
            return Ok(code);
        }
        let has_comma = self.had_comma || !self.is_text && self.marks.has(true);
        self.spell(
            spelled(cell, padding, has_comma).as_bytes(),
            Place::of_row(row),
            notation,
        )
    }

    fn amount(&mut self, text: &str, place: Place, notation: &Notation) -> Result<Option<f64>> {
        // A ledger writes nothing as a dash.
        if text
            .split_once('-')
            .is_some_and(|(before, after)| is_currency([before, after].concat().trim()))
        {
            return Ok(Some(0.0));
        }
        let (Some(amount), Declared::Amounts(unit)) = (Amount::new(text), &mut self.declared)
        else {
            return Ok(None);
        };
        let figure = amount.figure.as_bytes();
        let size = self
            .marks
            .read(figure, place.line, notation)
            .ok_or_else(|| notation.refusal(figure))?;
        if amount.unit.is_empty() {
            self.bare = self.bare.or((size != 0.0).then_some(place));
        } else {
            let unit = unit.get_or_insert_with(|| amount.unit.clone());
            ensure!(
                *unit == amount.unit,
                Format,
                "{} is not in the unit of the other amounts, {unit:?}: convert them to one",
                quoted(text.as_bytes())
            );
        }
        let size = if amount.unit == "%" {
            size / 100.0
        } else {
            size
        };
        Ok(Some(if amount.is_negative { -size } else { size }))
    }

    /// The unit of a column of amounts. A price may lack it, but a bare 12 beside `12%` or `5k` could mean two things.
    pub(super) fn unit(&self) -> Result<Option<&str>> {
        let Declared::Amounts(unit) = &self.declared else {
            return Ok(None);
        };
        match (unit.as_deref(), self.bare) {
            (Some(unit), Some(place)) if !unit.is_empty() && !is_currency(unit) => Err(place
                .blame(
                    &self.name,
                    fail!(
                        Format,
                        "this number lacks the unit of the others, {unit:?}: add it"
                    ),
                )),
            (unit, _) => Ok(Some(unit.unwrap_or_default())),
        }
    }
}
