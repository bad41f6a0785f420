use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::Serialize;

use super::builder::Builder;
use super::record::read_record;
use super::{Cell, Directory};
use crate::inputs::check_rows;
use crate::io::{Coding, Faults, GAP, Values};
use crate::outcomes::{Result, ensure, limits, write_table};

/// Named columns of numbers or of text, with missing values. A [`Formula`](crate::Formula) makes features of it.
///
/// It comes from [`TableReader::read_frame`](crate::io::TableReader::read_frame), from columns, from serde records, or
/// with the features `arrow` and `parquet` from those. Names match in any letter case. It is cheap to clone.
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
#[derive(Clone)]
pub struct Frame {
    pub(crate) columns: Vec<Arc<Column>>,
    pub(super) rows: usize,
    /// Whether its reader was asked to, which the formula then does.
    pub(crate) drops_incomplete: bool,
    /// How its file was written.
    pub(crate) coding: Coding,
    /// Whether its last row is a file's, and the reader was not told what that is.
    pub(crate) may_have_totals: bool,
}

pub(crate) struct Column {
    pub name: String,
    pub values: Values,
    pub faults: Faults,
}

impl Column {
    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match &self.values {
            Values::Numbers(numbers) => numbers[row].into(),
            Values::Words { codes, .. } if codes[row] == GAP => Cell::Missing,
            Values::Words { codes, words } => {
                Cell::Text(words[codes[row] as usize].as_str().into())
            }
        }
    }

    pub(super) fn built(name: String, builder: Builder) -> Arc<Self> {
        let (values, faults) = builder.finish(&name);
        Arc::new(Self {
            name,
            values,
            faults,
        })
    }
}

impl Default for Frame {
    fn default() -> Self {
        // Only a file spells its gaps.
        Self {
            columns: Vec::new(),
            rows: 0,
            drops_incomplete: false,
            coding: Coding::of_frame(Some(Vec::new()), None),
            may_have_totals: false,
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
        let (name, mut builder) = (name.into(), Builder::default());
        let most = if self.columns.is_empty() {
            limits::SCORES
        } else {
            self.rows
        };
        cells
            .into_iter()
            .take(most + 1)
            .for_each(|cell| builder.push(cell.into()));
        let rows = builder.len();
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
        let column = Column::built(name, builder);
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
    /// If an item is no record, or has a field twice. A field that holds a list or a record is an error only once it is used.
    pub fn from_records(records: impl IntoIterator<Item: Serialize>) -> Result<Self> {
        let (mut places, mut builders, mut rows) = (HashMap::<String, usize>::new(), Vec::new(), 0);
        for record in records {
            let mut add = |name: &str, cell: Result<Cell<'_>>| {
                let place = *places.entry_ref(name).or_insert_with(|| {
                    builders.push((name.to_owned(), Builder::default()));
                    builders.len() - 1
                });
                let cells = builders.len().saturating_mul(rows + 1);
                ensure!(
                    cells <= limits::SCORES,
                    TooLarge,
                    "the records are past the limit of {} cells",
                    limits::SCORES
                );
                let builder = &mut builders[place].1;
                ensure!(
                    builder.len() <= rows,
                    Shape,
                    "it has the field `{name}` twice: keep one"
                );
                builder.pad(rows);
                let at_row = |error: crate::outcomes::Error| {
                    error
                        .within(format_args!("row {rows}"))
                        .at(Some(rows), None)
                };
                let cell = cell.unwrap_or_else(|error| {
                    builder.fault.get_or_insert_with(|| at_row(error));
                    Cell::Missing
                });
                builder.push(cell);
                Ok(())
            };
            read_record(&record, &mut add).map_err(|error| {
                error
                    .within(format_args!("row {rows}"))
                    .at(Some(rows), None)
            })?;
            rows += 1;
        }
        Ok(Self::of_builders(builders, rows))
    }

    pub(super) fn of_builders(builders: Vec<(String, Builder)>, rows: usize) -> Self {
        let column = |(name, mut builder): (String, Builder)| {
            builder.pad(rows);
            Column::built(name, builder)
        };
        Self {
            columns: builders.into_iter().map(column).collect(),
            rows,
            ..Self::default()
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
        Ok((0..self.rows).map(|row| column.cell(row)))
    }

    pub(crate) fn usable(&self, place: usize) -> Result<&Column> {
        let column = &self.columns[place];
        column.faults.in_any_way.clone().map_or(Ok(column), Err)
    }

    /// A copy of some rows, in the given order and with any repeats.
    ///
    /// # Errors
    /// If a row does not exist.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        fn pick<T: Copy>(all: &[T], rows: &[usize]) -> Arc<Vec<T>> {
            Arc::new(rows.iter().map(|&row| all[row]).collect())
        }
        check_rows(rows, self.rows)?;
        let column = |column: &Arc<Column>| {
            let values = match &column.values {
                Values::Numbers(numbers) => Values::Numbers(pick(numbers, rows)),
                Values::Words { codes, words } => Values::Words {
                    codes: pick(codes, rows),
                    words: words.clone(),
                },
            };
            Arc::new(Column {
                name: column.name.clone(),
                values,
                faults: column.faults.clone(),
            })
        };
        let columns = self.columns.iter().map(column).collect();
        let (coding, drops_incomplete) = (self.coding.clone(), self.drops_incomplete);
        Ok(Self {
            columns,
            rows: rows.len(),
            coding,
            drops_incomplete,
            ..Self::default()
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
                .map(|row| line(row.to_string(), &|column| column.cell(row).to_string())),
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
