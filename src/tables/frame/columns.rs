use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::Serialize;

use super::builder::TypedColumn;
use super::record::read_record;
use super::{Cell, Directory};
use crate::inputs::check_rows;
use crate::io::{Coding, Column, Declared, Matching, Notation, Origin, in_last_row, is_made_up};
use crate::outcomes::{Error, Result, ensure, limits, write_table};

/// Named columns of numbers, of text or of lists, with missing values. A [`Formula`](crate::Formula) makes features of it.
///
/// It comes from [`TableReader::read_frame`](crate::io::TableReader::read_frame), from columns, from serde records, or
/// with the features `arrow` and `parquet` from those. Names match in any letter case. It is cheap to clone.
///
/// A cell means the same from each of them: `NA` is a missing value, and `Yes` beside `yes` a question. The exception is a string
/// of digits, which only a file has to read as a number.
///
/// ```
/// use logitron::{Cell, Frame};
///
/// let frame = Frame::new().with("age", [Some(31), None, Some(45)])?.with("city", ["Oslo", "Rome", "Oslo"])?;
/// assert!(frame.rows() == 3 && frame.names().eq(["age", "city"]));
/// assert!(frame.column("Age")?.eq([Cell::Number(31.0), Cell::Missing, Cell::Number(45.0)]));
/// assert_eq!(frame.select_rows(&[1])?.to_string(), "row  age  city\n0     NA  Rome\n");
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # What a cell means
///
/// - `NA` and the reader's other words for a missing value are missing, as are null, NaN and `""`. To list your own, use
///   `missing` on the reader or the frame. A model keeps its training rows' list. In `words`, a lone `?` or `.` is text.
/// - `Yes` beside `yes` in a factor is an error until `merge_spellings` says whether they are one. So are the codes `250.1` and
///   `250.10`: to keep those apart, also list their column in the reader's `categorical`. `1` and `1.0` are one level.
/// - A Boolean is its 1 or 0, as a number, a level, a hash or a label.
/// - An `f32` or a decimal is the number that it prints as. Whole numbers of over 15 digits stay text, so that identifiers stay
///   distinct.
/// - A string of digits in a typed source may be a code, so the formula has to say `I(x)` or `factor(x)`.
/// - A list of numbers, such as an embedding, is one variable with a column for each number. In a delimited file it is written
///   `[0.5, 2, -1]`, with at least three numbers.
/// - An ordered categorical keeps its order: its first level is the base, and `Ordinal` needs no `order`. An index that pandas
///   has saved without a name is left out.
#[derive(Clone)]
pub struct Frame {
    pub(crate) columns: Vec<Arc<Column>>,
    pub(super) rows: usize,
    /// Whether its reader was asked to, which the formula then does.
    pub(crate) drops_incomplete: bool,
    /// How its file was written.
    pub(crate) coding: Coding,
    pub(crate) merge_spellings: Option<bool>,
    pub(crate) origin: Arc<Origin>,
}

impl Default for Frame {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            rows: 0,
            drops_incomplete: false,
            coding: Coding::of_frame(None, None),
            merge_spellings: None,
            origin: Arc::default(),
        }
    }
}

impl Frame {
    /// A frame without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column, or replaces the one of that name. It is one of text if any [`Cell`] is.
    ///
    /// # Errors
    /// If it is not as long as the others.
    pub fn with<'a>(
        mut self,
        name: impl Into<String>,
        cells: impl IntoIterator<Item = impl Into<Cell<'a>>>,
    ) -> Result<Self> {
        let name = name.into();
        let notation = self.notation();
        let mut builder = TypedColumn::new(name.clone(), Declared::Nothing);
        let most = if self.columns.is_empty() {
            limits::SCORES
        } else {
            self.rows
        };
        for cell in cells.into_iter().take(most + 1) {
            builder.push(cell.into(), &notation)?;
        }
        let rows = builder.rows;
        ensure!(
            rows <= limits::SCORES,
            TooLarge,
            "column `{name}` is past the limit of {} rows",
            limits::SCORES
        );
        ensure!(
            self.columns.is_empty() || rows == self.rows,
            Shape,
            "column `{name}` has {} cells than the frame's {} rows: give it one for each",
            if rows > self.rows { "more" } else { "fewer" },
            self.rows
        );
        let column = Arc::new(builder.finish(&self.matching(&notation))?);
        match self
            .columns
            .iter_mut()
            .find(|other| other.name == column.name)
        {
            Some(other) => *other = column,
            None => self.columns.push(column),
        }
        Ok(Self { rows, ..self })
    }

    /// A row for each record: a struct, a map, or pairs of a name and a value. A field that a record lacks is missing.
    ///
    /// ```
    /// #[derive(serde::Serialize)]
    /// struct Visit {
    ///     age: Option<u32>,
    ///     city: &'static str,
    /// }
    ///
    /// let frame = logitron::Frame::from_records([Visit { age: Some(31), city: "Oslo" }, Visit { age: None, city: "Rome" }])?;
    /// assert!(frame.rows() == 2 && frame.names().eq(["age", "city"]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an item is no record, or has a field twice. A field that holds a record, or a list of anything but numbers, is an
    /// error only once it is used.
    pub fn from_records(records: impl IntoIterator<Item: Serialize>) -> Result<Self> {
        let notation = Self::new().notation();
        let mut places = HashMap::<String, usize>::new();
        let mut builders = Vec::new();
        let mut rows = 0;
        for record in records {
            let mut add = |name: &str, cell: Result<Cell<'_>>| {
                let place = *places.entry_ref(name).or_insert_with(|| {
                    builders.push(TypedColumn::new(name.to_owned(), Declared::Nothing));
                    builders.len() - 1
                });
                let cells = builders.len().saturating_mul(rows + 1);
                ensure!(
                    cells <= limits::SCORES,
                    TooLarge,
                    "the records are past the limit of {} cells",
                    limits::SCORES
                );
                let builder = &mut builders[place];
                ensure!(
                    builder.rows <= rows,
                    Shape,
                    "it has the field `{name}` twice: keep one"
                );
                builder.pad(rows, &notation)?;
                let cell = cell.unwrap_or_else(|error| {
                    builder.refuse(error);
                    Cell::Missing
                });
                builder.push(cell, &notation)
            };
            read_record(&record, &mut add).map_err(|error| {
                error
                    .within(format_args!("row {rows}"))
                    .at(Some(rows), None)
            })?;
            rows += 1;
        }
        Self::of_typed(builders, rows)
    }

    /// Without the columns whose names pandas has made up, as from a file.
    pub(super) fn of_typed(builders: Vec<TypedColumn>, rows: usize) -> Result<Self> {
        let mut frame = Self {
            rows,
            ..Self::default()
        };
        let notation = frame.notation();
        for mut builder in builders
            .into_iter()
            .filter(|builder| !is_made_up(&builder.cells.name))
        {
            builder.pad(rows, &notation)?;
            let column = builder.finish(&frame.matching(&notation))?;
            frame.columns.push(Arc::new(column));
        }
        Ok(frame)
    }

    /// Lists the words or numbers that mean a missing value, as [`TableReader::missing`](crate::io::TableReader::missing) does
    /// for a file. A model that is fitted to the frame keeps them.
    ///
    /// ```
    /// use logitron::{Cell, Frame};
    ///
    /// let frame = Frame::new().with("country", ["NA", "ZA"])?.with("age", [31, -999])?.missing(["-999"])?;
    /// assert!(frame.column("country")?.eq([Cell::from("NA"), Cell::from("ZA")]));
    /// assert!(frame.column("age")?.eq([Cell::from(31), Cell::Missing]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the system refuses the memory.
    pub fn missing(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        // The empty word tells this list from that of a frame in format 1, which had no words for a missing value.
        let words = words
            .into_iter()
            .map(Into::into)
            .chain([String::new()])
            .collect();
        self.coding = Coding::of_frame(Some(words), self.coding.style);
        self.settled()
    }

    /// Says whether spellings such as `Yes` and `yes` are one, as
    /// [`TableReader::merge_spellings`](crate::io::TableReader::merge_spellings) does for a file.
    ///
    /// ```
    /// let frame = logitron::Frame::new().with("member", ["Yes", "yes", "Yes"])?.merge_spellings(true)?;
    /// assert!(frame.column("member")?.all(|cell| cell.as_text() == Some("Yes")));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the system refuses the memory.
    pub fn merge_spellings(mut self, merge: bool) -> Result<Self> {
        self.merge_spellings = Some(merge);
        self.settled()
    }

    fn settled(self) -> Result<Self> {
        let notation = self.notation();
        let matching = self.matching(&notation);
        let settled = |column: &Arc<Column>| Column::clone(column).settled(&matching).map(Arc::new);
        let columns = self.columns.iter().map(settled).collect::<Result<_>>()?;
        Ok(Self { columns, ..self })
    }

    /// How its cells are written.
    pub(crate) fn notation(&self) -> Notation {
        self.notation_with(self.coding.missing())
    }

    pub(crate) fn notation_with(&self, missing: Option<Vec<String>>) -> Notation {
        match &self.coding.style {
            Some(style) => Notation::new(style.decimal_comma, style.thousands, missing),
            None => Notation::new(None, None, missing),
        }
    }

    pub(crate) fn matching<'a>(&self, notation: &'a Notation) -> Matching<'a> {
        Matching {
            notation,
            decimal_comma: notation.decimal_comma == Some(true),
            merge: self.merge_spellings,
        }
    }

    /// Puts a row, with its line in any file, and perhaps a column in front of an error.
    pub(crate) fn blame(&self, error: Error, row: usize, column: Option<&str>) -> Error {
        let place = self.origin.place(row);
        let column = column
            .map(|name| format!(", column `{name}`"))
            .unwrap_or_default();
        self.explain(
            error
                .within(format_args!("{place}{column}"))
                .at(Some(row), None),
        )
    }

    /// Adds the likeliest way out of a fault in a file's last row.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let is_last = error
            .row()
            .is_some_and(|row| row > 0 && row + 1 == self.rows);
        if is_last && self.origin.may_end_in_totals {
            in_last_row(&error)
        } else {
            error
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns' names, in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// A column's cells.
    ///
    /// # Errors
    /// If there is none of that name, with the nearest; or if its cells could not be read for certain.
    pub fn column<'a>(
        &'a self,
        name: &str,
    ) -> Result<impl ExactSizeIterator<Item = Cell<'a>> + use<'a>> {
        let column = self.usable(Directory::new(self.names()).find(name)?)?;
        Ok((0..self.rows).map(|row| Cell::of(column, row)))
    }

    pub(crate) fn usable(&self, place: usize) -> Result<&Arc<Column>> {
        let column = &self.columns[place];
        column.faults.in_any_way.clone().map_or(Ok(column), Err)
    }

    /// A copy of some rows, in the given order and with any repeats.
    ///
    /// # Errors
    /// If a row does not exist.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        check_rows(rows, self.rows)?;
        let columns = self
            .columns
            .iter()
            .map(|column| column.select(rows).map(Arc::new));
        Ok(Self {
            columns: columns.collect::<Result<_>>()?,
            rows: rows.len(),
            origin: self.origin.select(rows)?.into(),
            ..self.clone()
        })
    }
}

/// The first rows of the first columns.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: [usize; 2] = [10, 20];
        const LETTERS: usize = 30;
        let line = |first: String, cell: &dyn Fn(&Column) -> String| {
            let cells = self
                .columns
                .iter()
                .take(SHOWN[1])
                .map(|column| cell(column).chars().take(LETTERS).collect());
            [first].into_iter().chain(cells).collect()
        };
        let mut lines = vec![line("row".into(), &|column| column.name.clone())];
        lines.extend(
            (0..self.rows.min(SHOWN[0]))
                .map(|row| line(row.to_string(), &|column| Cell::of(column, row).to_string())),
        );
        write_table(f, &lines)?;
        match self.rows > SHOWN[0] || self.columns.len() > SHOWN[1] {
            true => writeln!(
                f,
                "of {} rows and {} columns",
                self.rows,
                self.columns.len()
            ),
            false => Ok(()),
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("rows", &self.rows)
            .field("names", &Vec::from_iter(self.names()))
            .finish()
    }
}
