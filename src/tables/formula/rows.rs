//! The cells of a formula's variables, in a frame or in one record.

use std::borrow::Cow;
use std::ops::Range;

use crate::io::{Coding, Notation, Values, is_missing, plain, quoted};
use crate::outcomes::{Error, Result, ensure, fail, listing};
use crate::tables::frame::{Cell, Column, Directory, Frame};

/// A feature's column, and its value in a row.
pub(crate) type Entry = (u32, f64);

enum Cells<'a> {
    Frame(Vec<&'a Column>),
    Record(Record),
}

/// Its texts lie in one string, since a string for each would take a fifth of its scoring.
pub(super) struct Record {
    /// For each variable, once the record has given it.
    fields: Vec<Option<Field>>,
    text: String,
}

#[derive(Clone)]
enum Field {
    /// NaN is a gap.
    Number(f64),
    Text(Range<usize>),
}

impl Record {
    pub fn new(variables: usize) -> Self {
        /// The bytes of a usual word.
        const WORD: usize = 16;
        Self {
            fields: vec![None; variables],
            text: String::with_capacity(WORD * variables),
        }
    }

    pub fn has(&self, variable: usize) -> bool {
        self.fields[variable].is_some()
    }

    pub fn set(&mut self, variable: usize, cell: &Cell<'_>) {
        let start = self.text.len();
        self.fields[variable] = Some(match cell {
            Cell::Text(text) => {
                self.text.push_str(&plain(text));
                Field::Text(start..self.text.len())
            }
            other => Field::Number(other.as_number().unwrap_or(f64::NAN)),
        });
    }

    #[inline]
    fn cell(&self, variable: usize) -> Cell<'_> {
        match &self.fields[variable] {
            Some(Field::Number(number)) => (*number).into(),
            Some(Field::Text(span)) => self.text[span.clone()].into(),
            None => Cell::Missing,
        }
    }
}

pub(crate) struct Rows<'a> {
    cells: Cells<'a>,
    names: &'a [String],
    /// What stands in for each variable's missing number.
    pub fills: &'a [Option<f64>],
    notation: Cow<'a, Notation>,
    /// Whether a row with a gap could be left out.
    pub is_training: bool,
    /// Whether a cell can be a gap that its frame does not take for one.
    pub has_other_gaps: bool,
    /// A variable that has one value in all rows, in place of its own.
    pub set: Option<(usize, Cell<'a>)>,
}

impl<'a> Rows<'a> {
    /// The `training` file's words for a gap hold here too.
    pub fn of_frame(
        frame: &'a Frame,
        names: &'a [String],
        fills: &'a [Option<f64>],
        training: &Coding,
    ) -> Result<Self> {
        let directory = Directory::new(frame.names());
        let mut is_taken = vec![false; frame.columns.len()];
        let column = |name: &String| {
            let place = directory.find(name)?;
            let is_shared = std::mem::replace(&mut is_taken[place], true);
            ensure!(
                !is_shared,
                Shape,
                "the formula reads two columns that differ from `{name}` at most in letter case, but there is one"
            );
            frame.usable(place)
        };
        let columns = names.iter().map(column).collect::<Result<_>>()?;
        let style = frame.coding.style.as_ref();
        let notation = Notation::new(
            style.and_then(|it| it.decimal_comma),
            style.and_then(|it| it.thousands),
            training.missing(),
        );
        Ok(Self {
            cells: Cells::Frame(columns),
            names,
            fills,
            notation: Cow::Owned(notation),
            is_training: false,
            has_other_gaps: training.missing() != frame.coding.missing(),
            set: None,
        })
    }

    pub(super) fn of_record(
        cells: Record,
        names: &'a [String],
        fills: &'a [Option<f64>],
        notation: &'a Notation,
    ) -> Self {
        Self {
            cells: Cells::Record(cells),
            names,
            fills,
            notation: Cow::Borrowed(notation),
            is_training: false,
            has_other_gaps: true,
            set: None,
        }
    }

    /// The variable's column, unless this is a record.
    pub fn values(&self, variable: usize) -> Option<&'a Values> {
        if let Cells::Frame(columns) = &self.cells {
            Some(&columns[variable].values)
        } else {
            None
        }
    }

    #[inline]
    pub fn cell(&self, variable: usize, row: usize) -> Cell<'_> {
        if let Some((_, cell)) = self.set.as_ref().filter(|(set, _)| *set == variable) {
            return cell.as_text().map_or_else(|| cell.clone(), Cell::from);
        }
        self.unless_missing(match &self.cells {
            Cells::Frame(columns) => columns[variable].cell(row),
            Cells::Record(record) => record.cell(variable),
        })
    }

    #[inline]
    pub fn unless_missing<'c>(&self, cell: Cell<'c>) -> Cell<'c> {
        match &cell {
            _ if !self.has_other_gaps => cell,
            Cell::Number(number) if self.notation.is_sentinel(*number) => Cell::Missing,
            Cell::Text(text) if self.notation.is_missing(text.as_bytes()) => Cell::Missing,
            _ => cell,
        }
    }

    /// A finite number, which may be the fill value.
    #[inline]
    pub fn number(&self, variable: usize, row: usize) -> Result<f64> {
        if let Cell::Number(number) = self.cell(variable, row)
            && number.is_finite()
        {
            return Ok(number);
        }
        let fill = self.fills.get(variable).copied().flatten();
        self.known_number(variable, row)?
            .or(fill)
            .ok_or_else(|| self.gap(variable, row))
    }

    /// A finite number, or `None` for a gap. Text is read as a file's would be.
    pub fn known_number(&self, variable: usize, row: usize) -> Result<Option<f64>> {
        let cell = self.cell(variable, row);
        let value = match &cell {
            Cell::Missing => return Ok(None),
            Cell::Number(number) => Some(*number),
            // Training rows that came from no file have no words for a gap, so the usual ones hold.
            Cell::Text(text)
                if self.notation.missing == Some(Vec::new()) && is_missing(text.as_bytes()) =>
            {
                return Ok(None);
            }
            Cell::Text(text) => self
                .notation
                .value(text.as_bytes(), self.notation.decimal_comma == Some(true))
                .or_else(|| truth(text)),
        };
        let unusable = || {
            fail!(
                InvalidValue,
                "{} is not a usable number: correct it, or make it a gap",
                shown(&cell)
            )
        };
        value
            .filter(|value| value.is_finite())
            .map(Some)
            .ok_or_else(|| self.at(unusable(), variable, row))
    }

    #[cold]
    pub fn gap(&self, variable: usize, row: usize) -> Error {
        let error = match self.is_training {
            true => fail!(
                InvalidValue,
                "the value is missing. Fill it in, or set `impute` or `drop_incomplete`"
            ),
            false => fail!(
                InvalidValue,
                "the value is missing. Fill it in, or for training set `impute`"
            ),
        };
        self.at(error, variable, row)
    }

    /// Puts a cell's place in front of an error.
    pub fn at(&self, error: Error, variable: usize, row: usize) -> Error {
        let name = &self.names[variable];
        match self.cells {
            Cells::Frame(_) => error
                .within(format_args!("row {row}, column `{name}`"))
                .at(Some(row), None),
            Cells::Record(_) => error.within(format_args!("field `{name}`")),
        }
    }

    /// The same for a whole row.
    pub fn in_row(&self, error: Error, row: usize) -> Error {
        match self.cells {
            Cells::Frame(_) => error.within(format_args!("row {row}")).at(Some(row), None),
            Cells::Record(_) => error,
        }
    }

    /// The error for an atom's `text` that has no finite value.
    #[cold]
    pub fn outside_domain(&self, text: &str, variables: &[usize], row: usize) -> Error {
        let value = |&j: &usize| {
            format!(
                "`{}` is {}",
                self.names[j],
                self.number(j, row).unwrap_or(f64::NAN)
            )
        };
        let values = listing(variables.iter().map(value));
        let error = fail!(
            InvalidValue,
            "`{text}` has no finite value where {values}: correct the row, or change the term"
        );
        self.in_row(error, row)
    }
}

/// 1 or 0, for a Boolean's word.
pub(super) fn truth(text: &str) -> Option<f64> {
    ["false", "true"]
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text))
        .map(|place| place as f64)
}

pub(super) fn shown(cell: &Cell<'_>) -> String {
    cell.as_text()
        .map_or_else(|| cell.to_string(), |text| quoted(text.as_bytes()))
}

pub(super) fn inexact(number: f64) -> Error {
    fail!(
        InvalidValue,
        "{number:e} has too many digits to be told from its neighbours: give it as text"
    )
}
