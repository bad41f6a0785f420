//! A table's complete rows, one after the other, for a [`Table`](super::Table) or a [`Spool`](super::Spool).

use std::io::Read;
use std::ops::Range;

use super::builder::{Builder, Declared, stored};
use super::cell::is_missing;
use super::layout::Layout;
use super::lines::Lines;
use super::meaning::Words;
use super::options::TableReader;
use super::records::Record;
use super::scan::Scan;
use super::schema::{Purpose, Schema};
use crate::kernel::{number, reserve};
use crate::outcomes::{Error, Result, ensure, fail, limits};

/// Some rows as they were read. Words stand as their spellings, because types and levels are known only at the end.
#[derive(Default)]
pub(super) struct StoredRows {
    pub cells: Vec<f64>,
    pub padding: Vec<u8>,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    /// The places of the incomplete rows among all the file's rows of data.
    pub dropped: Vec<usize>,
}

/// Takes each batch as it comes.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&StoredRows) -> Result<()>;

/// Gives back the features' cells in a range of rows, as they were stored.
pub(super) type Stored<'a> = &'a dyn Fn(Range<usize>) -> Result<Vec<f64>>;

pub(super) struct CompleteRows<'a> {
    pub scan: Scan<'a>,
    pub batch: StoredRows,
    pub dropped: usize,
    /// For each column, the sum of its numbers in the rows that were left out.
    pub dropped_sums: Vec<f64>,
    /// Whether each feature has had a number stored as one.
    has_numbers: Vec<bool>,
    /// The first row's line, and whether it has nothing but words.
    first: Option<(u64, bool)>,
}

impl TableReader {
    /// Reads every row, into one batch or else into `sink`.
    pub(super) fn complete_rows(
        &self,
        source: &mut dyn Read,
        sink: Option<Sink>,
    ) -> Result<CompleteRows<'_>> {
        let mut lines = Lines::new(source, self.named_encoding()?, 0);
        let layout = Layout::detect(&mut lines, self)?;
        let rows = self.complete_rows_in(&mut lines, layout, sink)?;
        let Scan { layout, schema, .. } = &rows.scan;
        if rows.scan.rows == 0 && rows.dropped > 0 && self.coding.is_none() {
            return Err(layout.explain(schema.all_dropped(layout, rows.dropped)));
        }
        Ok(rows)
    }

    /// The same for a part of a file. All its rows may be incomplete.
    pub(super) fn complete_rows_in(
        &self,
        lines: &mut Lines<'_>,
        layout: Layout,
        mut sink: Option<Sink>,
    ) -> Result<CompleteRows<'_>> {
        let purpose = if sink.is_some() {
            Purpose::Fitting
        } else {
            Purpose::Table
        };
        let mut rows = CompleteRows::new(Scan::new(self, layout, purpose)?);
        let read = Scan::for_each_batch(&mut rows, lines, |rows, records| {
            rows.read(records)?;
            match &mut sink {
                Some(sink) => sink(&std::mem::take(&mut rows.batch)),
                None => Ok(()),
            }
        });
        match read {
            Ok(()) => Ok(rows),
            Err(error) => Err(rows.explain(error)),
        }
    }
}

impl<'a> AsMut<Scan<'a>> for CompleteRows<'a> {
    fn as_mut(&mut self) -> &mut Scan<'a> {
        &mut self.scan
    }
}

impl<'a> CompleteRows<'a> {
    pub fn new(scan: Scan<'a>) -> Self {
        Self {
            batch: StoredRows::default(),
            dropped: 0,
            dropped_sums: vec![0.0; scan.schema.columns.len()],
            has_numbers: vec![false; scan.schema.width],
            first: None,
            scan,
        }
    }

    fn read(&mut self, records: &[Record<'_>]) -> Result<()> {
        if self.first.is_none()
            && let Some(first) = records.iter().find(|record| !record.marks.is_empty)
        {
            let is_word = |cell: &[u8]| {
                cell.first().is_some_and(u8::is_ascii_alphabetic)
                    && !is_missing(cell)
                    && number(cell, false).is_none()
            };
            self.first = Some((first.line, first.len() > 1 && first.cells().all(is_word)));
        }
        if self.scan.reader.drop_incomplete {
            self.require_what_has_come(records);
        }
        self.read_predicted(records)
    }

    /// Here a row is complete without a label or a weight that is optional, whatever the other rows have.
    pub fn read_predicted(&mut self, records: &[Record<'_>]) -> Result<()> {
        let reader = self.scan.reader;
        // An empty row has nothing to learn from, but a file that is predicted has to keep its rows in line.
        let is_predicted = reader.coding.is_some() && self.scan.purpose == Purpose::Table;
        let kept = if reader.drop_incomplete {
            self.without_incomplete(records)?
        } else {
            records
                .iter()
                .copied()
                .filter(|record| is_predicted || !record.marks.is_empty)
                .collect()
        };
        self.scan.read(&kept)?;
        self.check_cells()?;
        self.store(kept.len())
    }

    /// Once an optional column has a value, the rows without one are incomplete, and so were all the earlier ones.
    fn require_what_has_come(&mut self, records: &[Record<'_>]) {
        let Schema {
            notation, columns, ..
        } = &mut self.scan.schema;
        let mut has_come = false;
        for column in columns.iter_mut().filter(|column| column.is_optional) {
            column.is_optional = records
                .iter()
                .all(|record| notation.is_missing(record.cell(column.position)));
            has_come |= !column.is_optional;
        }
        if has_come {
            self.dropped += std::mem::take(&mut self.scan.rows);
            self.batch = StoredRows {
                dropped: (0..self.dropped).collect(),
                ..StoredRows::default()
            };
            columns.iter_mut().for_each(Builder::forget_cells);
        }
    }

    fn without_incomplete<'r>(&mut self, records: &[Record<'r>]) -> Result<Vec<Record<'r>>> {
        let Scan {
            schema: Schema {
                notation, columns, ..
            },
            other_marks,
            rows,
            ..
        } = &mut self.scan;
        let mut kept = Vec::with_capacity(records.len());
        reserve(&mut self.batch.dropped, records.len())?;
        for record in records {
            let is_lacking = |column: &Builder| {
                !column.is_optional && notation.is_missing(record.cell(column.position))
            };
            if !columns.iter().any(is_lacking) {
                kept.push(*record);
                continue;
            }
            for (column, sum) in columns.iter().zip(&mut self.dropped_sums) {
                *sum += other_marks
                    .read(record.cell(column.position), record.line, notation)
                    .unwrap_or(0.0);
            }
            self.batch.dropped.push(*rows + kept.len() + self.dropped);
            self.dropped += 1;
        }
        Ok(kept)
    }

    /// Fails for the first cell that is missing or is no text, and for a column with too many words.
    fn check_cells(&self) -> Result<()> {
        let schema = &self.scan.schema;
        let missing = schema
            .columns
            .iter()
            .filter(|column| !column.is_optional)
            .filter_map(|column| self.missing_value(column));
        let faults = schema
            .columns
            .iter()
            .filter_map(|column| column.fault.clone());
        if let Some(first) = faults.chain(missing).min_by_key(Error::row) {
            return Err(first);
        }
        for column in schema.features().iter().chain(schema.weight()) {
            check_size(column, schema)?;
        }
        if self.scan.purpose == Purpose::Fitting
            && let Some(label) = schema.label()
        {
            check_class_count(label, label.spellings.list.len())?;
        }
        Ok(())
    }

    /// The error for a column's first missing value.
    pub fn missing_value(&self, column: &Builder) -> Option<Error> {
        let spelling = &column.spellings.list[column.first_missing? as usize];
        let error = self.scan.schema.notation.refusal(spelling.text.as_bytes());
        Some(spelling.first.blame(&column.name, error))
    }

    /// Moves the columns' cells into the batch.
    fn store(&mut self, rows: usize) -> Result<()> {
        let Schema {
            columns,
            width,
            has_weight,
            ..
        } = &mut self.scan.schema;
        let batch = &mut self.batch;
        let start = batch.cells.len();
        reserve(&mut batch.cells, rows * *width)?;
        reserve(&mut batch.padding, rows * *width)?;
        batch.cells.resize(start + rows * *width, 0.0);
        batch.padding.resize(start + rows * *width, 0);
        for (j, column) in columns.iter_mut().enumerate() {
            let cells = column
                .numbers
                .iter()
                .copied()
                .chain(column.codes.iter().copied().map(stored));
            if j < *width {
                self.has_numbers[j] |= !column.numbers.is_empty();
                for (row, cell) in cells.enumerate() {
                    batch.cells[start + row * *width + j] = cell;
                }
                for (row, &padding) in column.padding.iter().enumerate() {
                    batch.padding[start + row * *width + j] = padding;
                }
            } else if j == *width && *has_weight {
                reserve(&mut batch.weights, rows)?;
                batch.weights.extend(cells);
            } else {
                reserve(&mut batch.labels, rows)?;
                batch.labels.extend_from_slice(&column.codes);
            }
            column.numbers.clear();
            column.padding.clear();
            column.codes.clear();
        }
        Ok(())
    }

    /// The columns of text whose first cells were stored as numbers.
    pub fn mixed_columns(&self) -> Vec<usize> {
        let features = self.scan.schema.features();
        (0..features.len())
            .filter(|&j| features[j].is_text && self.has_numbers[j])
            .collect()
    }

    /// Gives those numbers their spellings, in the stored `cells` from some row on.
    pub fn respell(&mut self, first_row: usize, cells: &mut [f64], padding: &[u8]) -> Result<()> {
        for j in self.mixed_columns() {
            let schema = &mut self.scan.schema;
            for at in (j..cells.len()).step_by(schema.width) {
                let row = first_row + at / schema.width;
                cells[at] = stored(schema.columns[j].respell(
                    cells[at],
                    padding[at],
                    row,
                    &schema.notation,
                )?);
                if let Err(error) = check_size(&schema.columns[j], schema) {
                    return Err(self.explain(error));
                }
            }
        }
        Ok(())
    }

    /// Visits the stored cells of each row.
    pub fn replay(&self, stored: Stored, mut visit: impl FnMut(usize, &[f64])) -> Result<()> {
        let width = self.scan.schema.width.max(1);
        for rows in self.blocks() {
            let cells = stored(rows.clone())?;
            for (row, cells) in rows.zip(cells.chunks(width)) {
                visit(row, cells);
            }
        }
        Ok(())
    }

    /// All rows, in ranges whose cells stay in cache.
    pub fn blocks(&self) -> Vec<Range<usize>> {
        const CELLS: usize = 1 << 16;
        let rows = self.scan.rows;
        let height = (CELLS / self.scan.schema.width.max(1)).max(1);
        (0..rows)
            .step_by(height)
            .map(|start| start..rows.min(start + height))
            .collect()
    }

    /// Gives the likelier cause of a fault in the first row or the last.
    pub fn explain(&self, error: Error) -> Error {
        let Scan {
            layout,
            reader,
            rows,
            ..
        } = &self.scan;
        match (error.row(), self.first) {
            (Some(0), Some((line, true)))
                if layout.skipped > 0 && reader.coding.is_none() && *rows > 1 =>
            {
                fail!(
                    Format,
                    "line {line} looks like the header, with a title above it: set `skip_rows`"
                )
            }
            (Some(row @ 1..), _) if row + 1 == *rows => layout.explain(in_last_row(&error)),
            _ => layout.explain(error),
        }
    }
}

/// Adds the way out for a fault in a file's last row.
pub(crate) fn in_last_row(error: &Error) -> Error {
    let message =
        format_args!("{error}. If this last row holds totals or a note, set `skip_last_rows`");
    Error::new(error.kind(), message).at(error.row(), None)
}

/// Refuses a column that has more words than it could have levels.
fn check_size(column: &Builder, schema: &Schema) -> Result<()> {
    if column.spellings.list.len() <= limits::CLASSES {
        return Ok(());
    }
    if let Some(stray) = &column.stray {
        return Err(stray.clone());
    }
    if column.declared == Declared::Nothing {
        Words::new(&column.name, &column.spellings.list, &schema.notation).check_feature()?;
    }
    let error = fail!(
        TooLarge,
        "it has more than {} distinct words, and looks like an identifier: leave it out with `exclude` or `columns`",
        limits::CLASSES
    );
    Err(column.spellings.list[limits::CLASSES]
        .first
        .blame(&column.name, error))
}

pub(super) fn check_class_count(label: &Builder, count: usize) -> Result<()> {
    ensure!(
        count <= limits::CLASSES,
        Classes,
        "the labels in `{}` have more than {} classes, the limit, and look continuous: name the column of classes as the `label`, or bin it",
        label.name,
        limits::CLASSES
    );
    Ok(())
}
