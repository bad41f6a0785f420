//! The cells of a formula's variables, in a frame or in one record.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::calendar::{Moment, When};
use super::plan::Plan;
use crate::io::{Coding, Column, MISSING, Notation, Values, is_missing, plain, quoted, truth};
use crate::kernel::number;
use crate::outcomes::{Error, Result, ensure, fail, listing};
use crate::tables::frame::{Cell, Directory, Frame};

/// A feature's column, and its value in a row.
pub(crate) type Entry = (u32, f64);

enum Cells<'a> {
    Frame(&'a Frame, Vec<Arc<Column>>),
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
    /// NaN is a missing value.
    Number(f64),
    Text(Range<usize>),
    List(Vec<f64>),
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

    pub fn set(&mut self, variable: usize, cell: &Cell<'_>, notation: &Notation) {
        let start = self.text.len();
        self.fields[variable] = Some(match cell {
            Cell::Text(text) => match plain(text) {
                text if notation.is_missing(text.as_bytes()) => Field::Number(f64::NAN),
                text => {
                    self.text.push_str(&text);
                    Field::Text(start..self.text.len())
                }
            },
            Cell::List(list) => Field::List(list.to_vec()),
            &Cell::Number(number) if !notation.is_sentinel(number) => Field::Number(number),
            _ => Field::Number(f64::NAN),
        });
    }

    #[inline]
    fn cell(&self, variable: usize) -> Cell<'_> {
        match &self.fields[variable] {
            Some(Field::Number(number)) => (*number).into(),
            Some(Field::Text(span)) => self.text[span.clone()].into(),
            Some(Field::List(list)) => list[..].into(),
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
    /// Whether a row with a missing value could be left out.
    pub is_training: bool,
    /// Whether a missing value is to be filled in.
    imputes: bool,
    /// A variable that has one value in all rows, in place of its own.
    pub set: Option<(usize, Cell<'a>)>,
}

/// The words for a missing value in a frame that is read for a model: those of its `training` rows, and any that the frame lists.
fn missing_words(frame: &Frame, training: &Coding) -> Option<Vec<String>> {
    match (training.missing(), frame.coding.missing()) {
        // In format 1, rows that came from no file had no such words, and a later file's own held.
        (Some(theirs), own)
            if theirs.is_empty() && training.style.is_none() && frame.coding.style.is_some() =>
        {
            own
        }
        (theirs, Some(own)) if theirs.as_ref() != Some(&own) => Some(
            [
                theirs.unwrap_or_else(|| MISSING.map(String::from).into()),
                own,
            ]
            .concat(),
        ),
        (theirs, _) => theirs,
    }
}

/// The same for free text. Unless the user has listed it, a lone `?` is something that someone has written.
pub(super) fn in_free_text(missing: Option<Vec<String>>) -> Option<Vec<String>> {
    let usual = MISSING
        .into_iter()
        .filter(|word| word.contains(char::is_alphabetic));
    missing.or_else(|| Some(usual.map(String::from).collect()))
}

impl<'a> Rows<'a> {
    /// The variables of a plan.
    pub fn of_plan(
        frame: &'a Frame,
        plan: &'a Plan,
        fills: &'a [Option<f64>],
        training: &Coding,
    ) -> Result<Self> {
        let rows = Self::of_columns(frame, &plan.variables, &plan.are_free_text(), training)?;
        Ok(Self {
            fills,
            imputes: plan.options.impute,
            ..rows
        })
    }

    pub fn of_frame(frame: &'a Frame, names: &'a [String], training: &Coding) -> Result<Self> {
        Self::of_columns(frame, names, &vec![false; names.len()], training)
    }

    fn of_columns(
        frame: &'a Frame,
        names: &'a [String],
        are_free_text: &[bool],
        training: &Coding,
    ) -> Result<Self> {
        let own = frame.notation();
        let notation = frame.notation_with(missing_words(frame, training));
        let of_free_text = frame.notation_with(in_free_text(notation.missing.clone()));
        let directory = Directory::new(frame.names());
        let mut is_taken = vec![false; frame.columns.len()];
        let mut columns = Vec::new();
        for (name, &is_free_text) in names.iter().zip(are_free_text) {
            let place = directory.find(name)?;
            ensure!(
                !is_taken[place],
                Shape,
                "the formula reads two columns that differ from `{name}` at most in letter case, but there is one"
            );
            is_taken[place] = true;
            let column = frame.usable(place)?;
            let wanted = if is_free_text {
                &of_free_text
            } else {
                &notation
            };
            columns.push(if column.tells_apart(&own, wanted) {
                Arc::new(Column::clone(column).settled(&frame.matching(wanted))?)
            } else {
                column.clone()
            });
        }
        Ok(Self {
            cells: Cells::Frame(frame, columns),
            names,
            fills: &[],
            notation: Cow::Owned(notation),
            is_training: false,
            imputes: false,
            set: None,
        })
    }

    pub(super) fn of_record(
        cells: Record,
        plan: &'a Plan,
        fills: &'a [Option<f64>],
        notation: &'a Notation,
    ) -> Self {
        Self {
            cells: Cells::Record(cells),
            names: &plan.variables,
            fills,
            notation: Cow::Borrowed(notation),
            is_training: false,
            imputes: plan.options.impute,
            set: None,
        }
    }

    /// The variable's column, unless this is a record.
    pub fn column(&self, variable: usize) -> Option<&Column> {
        match &self.cells {
            Cells::Frame(_, columns) => Some(&columns[variable]),
            Cells::Record(_) => None,
        }
    }

    pub fn values(&self, variable: usize) -> Option<&Values> {
        self.column(variable).map(|column| &column.values)
    }

    #[inline]
    pub fn cell(&self, variable: usize, row: usize) -> Cell<'_> {
        if let Some((_, cell)) = self.set.as_ref().filter(|(set, _)| *set == variable) {
            return cell.as_text().map_or_else(|| cell.clone(), Cell::from);
        }
        match &self.cells {
            Cells::Frame(_, columns) => Cell::of(&columns[variable], row),
            Cells::Record(record) => record.cell(variable),
        }
    }

    /// A single value, which is missing only if those are imputed.
    #[inline]
    pub fn present(&self, variable: usize, row: usize) -> Result<Cell<'_>> {
        match self.cell(variable, row) {
            Cell::Missing if !self.imputes => Err(self.missing_value(variable, row)),
            Cell::List(_) => Err(self.at(
                fail!(InvalidValue, "this is a list: give one value"),
                variable,
                row,
            )),
            cell => Ok(cell),
        }
    }

    pub fn is_missing(&self, variable: usize, row: usize) -> bool {
        let is_filled = self.fills.get(variable).is_some_and(Option::is_some);
        match self.cell(variable, row) {
            Cell::Text(text) => is_filled && self.stands_for_no_number(&text),
            cell => cell == Cell::Missing,
        }
    }

    /// In a row that is predicted, a word such as `NA` can mean nothing else, whichever words training had.
    fn stands_for_no_number(&self, text: &str) -> bool {
        !self.is_training && is_missing(text.as_bytes())
    }

    /// A date or a time, which may be the fill value.
    pub fn moment(&self, when: &When, row: usize) -> Result<Moment> {
        let (variable, format) = match when {
            When::Fixed(moment) => return Ok(*moment),
            When::Column { variable, format } => (*variable, format.as_deref()),
        };
        let fill = || Moment::of_days((*self.fills.get(variable)?)?);
        self.known_moment(variable, format, row)?
            .or_else(fill)
            .ok_or_else(|| self.missing_value(variable, row))
    }

    pub fn known_moment(
        &self,
        variable: usize,
        format: Option<&str>,
        row: usize,
    ) -> Result<Option<Moment>> {
        let moment = match self.cell(variable, row) {
            Cell::Missing => return Ok(None),
            Cell::Text(text) if self.stands_for_no_number(&text) => return Ok(None),
            Cell::Text(text) => Moment::read(&text, format),
            other => {
                // In `0130` or `2024.10`, the zeros count.
                let written = self
                    .column(variable)
                    .zip(other.as_number())
                    .map(|(column, number)| column.spelled(number, row));
                Moment::read(&written.unwrap_or_else(|| other.to_string()), format)
            }
        };
        moment
            .map(Some)
            .map_err(|error| self.at(error, variable, row))
    }

    /// Some finite numbers, or `None` for a missing value.
    pub fn known_list(&self, variable: usize, row: usize) -> Result<Option<Cow<'_, [f64]>>> {
        let list = match self.cell(variable, row) {
            Cell::Missing => return Ok(None),
            Cell::List(list) => Some(list),
            Cell::Text(text) => list_in(&text).map(Cow::from),
            Cell::Number(_) => None,
        };
        match list.filter(|list| list.iter().all(|number| number.is_finite())) {
            None => Err(self.at(
                fail!(
                    InvalidValue,
                    "this is no list of usable numbers: correct it, or make it a missing value"
                ),
                variable,
                row,
            )),
            list => Ok(list),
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
            .ok_or_else(|| self.missing_value(variable, row))
    }

    /// A finite number, or `None` for a missing value. Text is read as a file's would be.
    pub fn known_number(&self, variable: usize, row: usize) -> Result<Option<f64>> {
        let cell = self.cell(variable, row);
        let value = match &cell {
            Cell::Missing => return Ok(None),
            Cell::Number(number) => Some(*number),
            Cell::Text(text) if self.stands_for_no_number(text) => return Ok(None),
            Cell::List(_) => None,
            Cell::Text(text) => self
                .notation
                .value(text.as_bytes(), self.notation.decimal_comma == Some(true))
                .or_else(|| truth(text.as_bytes())),
        };
        let unusable = || {
            fail!(
                InvalidValue,
                "{} is not a usable number: correct it, or make it a missing value",
                shown(&cell)
            )
        };
        value
            .filter(|value| value.is_finite())
            .map(Some)
            .ok_or_else(|| self.at(unusable(), variable, row))
    }

    #[cold]
    pub fn missing_value(&self, variable: usize, row: usize) -> Error {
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
            Cells::Frame(frame, _) => frame.blame(error, row, Some(name)),
            Cells::Record(_) => error.within(format_args!("field `{name}`")),
        }
    }

    /// The same for a whole row.
    pub fn in_row(&self, error: Error, row: usize) -> Error {
        match self.cells {
            Cells::Frame(frame, _) => frame.blame(error, row, None),
            Cells::Record(_) => error,
        }
    }

    /// The error for an atom's `text` that has no finite value.
    #[cold]
    pub fn outside_domain(&self, text: &str, variables: &[usize], row: usize) -> Error {
        let value = |&j: &usize| format!("`{}` is {}", self.names[j], shown(&self.cell(j, row)));
        let values = listing(variables.iter().map(value));
        let error = fail!(
            InvalidValue,
            "`{text}` has no finite value where {values}: correct the row, or change the term"
        );
        self.in_row(error, row)
    }
}

/// The numbers of a list as a file spells it: `[0.5, 2]`, NumPy's `[0.5 2.]` or PostgreSQL's `{0.5,2}`.
pub(super) fn list_in(text: &str) -> Option<Vec<f64>> {
    let inner = text.strip_prefix(['[', '{'])?.strip_suffix([']', '}'])?;
    let items = inner.split(|letter: char| letter == ',' || letter.is_whitespace());
    items
        .filter(|item| !item.is_empty())
        .map(|item| number(item.as_bytes(), false))
        .collect()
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
