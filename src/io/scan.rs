//! Reading a table's rows, from the first to the last.

use std::io::Read;
use std::ops::Range;

use super::builder::Column;
use super::cell::is_missing;
use super::layout::Layout;
use super::levels::Place;
use super::notation::Marks;
use super::options::TableReader;
use super::records::{Record, Records};
use super::schema::{Purpose, Schema};
use super::width::Width;
use crate::kernel::number;
use crate::outcomes::{Error, Result, fail};

/// Some rows as they were read. Words stand as their spellings, because types and levels are known only at the end.
#[derive(Default)]
pub(super) struct Batch {
    pub cells: Vec<f64>,
    pub labels: Vec<usize>,
    pub weights: Vec<f64>,
    /// The places of the incomplete rows among all the file's rows of data.
    pub dropped: Vec<usize>,
}

/// Takes a batch whenever it has this many numbers.
pub(super) type Sink<'a> = (usize, &'a mut dyn FnMut(&Batch) -> Result<()>);

/// What the rows so far have shown.
pub(super) struct Scan<'a> {
    pub reader: &'a TableReader,
    pub layout: Layout,
    pub schema: Schema,
    width: Width,
    pub batch: Batch,
    pub rows: usize,
    pub dropped: usize,
    /// The decimal marks of the cells that are not read as numbers.
    pub other_marks: Marks,
    /// The first row's line, and whether it has nothing but words.
    first: Option<(u64, bool)>,
    is_streamed: bool,
}

/// Gives back the features' cells in a range of rows, as they were stored.
pub(super) type Stored<'a> = &'a dyn Fn(Range<usize>) -> Result<Vec<f64>>;

impl TableReader {
    /// Reads every row, into the scan's batch or else into `sink`.
    pub(super) fn scan(&self, source: &mut dyn Read, sink: Option<Sink>) -> Result<Scan<'_>> {
        self.validate()?;
        let (layout, head) = Layout::detect(source, self)?;
        let scan = self.scan_part(layout, &mut head.as_slice().chain(source), 0, sink)?;
        if scan.rows == 0 && scan.dropped > 0 && self.coding.is_none() {
            return Err(scan
                .layout
                .explain(scan.schema.all_dropped(&scan.layout, scan.dropped)));
        }
        Ok(scan)
    }

    /// The same for the part of a file that comes after some `lines`. All its rows may be incomplete.
    pub(super) fn scan_part(
        &self,
        layout: Layout,
        source: &mut dyn Read,
        lines: u64,
        sink: Option<Sink>,
    ) -> Result<Scan<'_>> {
        let mut records =
            Records::new(source, layout.delimiter, self.quotation_mark()).after_lines(lines);
        records
            .skip(if lines == 0 { layout.skipped } else { 0 })?
            .check_closed()?;
        records.width = layout.names.len();
        let purpose = if sink.is_some() {
            Purpose::Fitting
        } else {
            Purpose::Table
        };
        let schema = Schema::new(&layout, self, purpose).map_err(|error| layout.explain(error))?;
        let mut scan = Scan {
            reader: self,
            width: Width::new(&layout, &schema, self).after_lines(lines),
            layout,
            schema,
            batch: Batch::default(),
            rows: 0,
            dropped: 0,
            other_marks: Marks::default(),
            first: None,
            is_streamed: sink.is_some(),
        };
        scan.read_all(&mut records, sink)
            .map_err(|error| scan.layout.explain(error))?;
        Ok(scan)
    }
}

impl Scan<'_> {
    fn read_all(&mut self, records: &mut Records<impl Read>, mut sink: Option<Sink>) -> Result<()> {
        let skipped = records.for_each(self.reader.skip_last.unwrap_or(0), |record| {
            self.read(record)?;
            let Batch {
                cells,
                labels,
                dropped,
                ..
            } = &self.batch;
            match sink
                .as_mut()
                .filter(|(size, _)| cells.len() + labels.len() + dropped.len() >= *size)
            {
                Some((_, take)) => take(&std::mem::take(&mut self.batch)),
                None => Ok(()),
            }
        })?;
        self.reader.check_skipped(skipped, self.first.is_some())?;
        self.width.check_row_names()?;
        sink.map_or(Ok(()), |(_, take)| take(&std::mem::take(&mut self.batch)))
    }

    fn read(&mut self, record: &Record) -> Result<()> {
        self.width
            .check(record, self.first.is_none(), &self.schema.notation)?;
        let is_word = |cell: &[u8]| {
            cell.first().is_some_and(u8::is_ascii_alphabetic)
                && !is_missing(cell)
                && number(cell, false).is_none()
        };
        self.first
            .get_or_insert_with(|| (record.line, record.len() > 1 && record.cells().all(is_word)));
        if self.reader.drop_incomplete {
            (0..record.empty_above).for_each(|_| self.drop_row());
        }
        self.find_awaited(record)?;

        let Schema {
            notation, unread, ..
        } = &self.schema;
        if notation.decimal_comma.is_none() {
            unread.iter().for_each(|&j| {
                self.other_marks
                    .glance(record.cell(j), record.line, notation)
            });
        }
        let is_missing = |column: &Column| notation.is_missing(record.cell(column.position));
        if self.reader.drop_incomplete && self.schema.columns().any(is_missing) {
            let Schema {
                notation,
                features,
                label,
                ..
            } = &mut self.schema;
            for column in features.iter_mut().chain(label) {
                column.dropped_sum += self
                    .other_marks
                    .read(record.cell(column.position), record.line, notation)
                    .unwrap_or(0.0);
            }
            self.drop_row();
            return Ok(());
        }

        let (
            Schema {
                notation,
                features,
                label,
                weight,
                ..
            },
            batch,
        ) = (&mut self.schema, &mut self.batch);
        let place = Place {
            line: record.line,
            row: self.rows,
        };
        for column in features {
            batch
                .cells
                .push(column.read(record.cell(column.position), place, notation)?);
        }
        if let Some(column) = weight {
            batch
                .weights
                .push(column.read(record.cell(column.position), place, notation)?);
        }
        if let Some(column) = label {
            batch.labels.push(column.read_label(
                record.cell(column.position),
                place,
                notation,
                self.is_streamed,
            )?);
        }
        self.rows += 1;
        Ok(())
    }

    fn drop_row(&mut self) {
        self.batch.dropped.push(self.rows + self.dropped);
        self.dropped += 1;
    }

    /// A file that is only to be predicted may have its labels or weights all missing. Once it has one, the rows before
    /// that one are incomplete.
    fn find_awaited(&mut self, record: &Record) -> Result<()> {
        let Schema {
            notation,
            features,
            label,
            weight,
            awaited,
            ..
        } = &mut self.schema;
        let mut is_found = false;
        for (awaited, role) in awaited.iter_mut().zip([&mut *label, &mut *weight]) {
            let Some(column) =
                awaited.take_if(|column| !notation.is_missing(record.cell(column.position)))
            else {
                continue;
            };
            if let Some((line, _)) = self
                .first
                .filter(|_| self.rows > 0 && !self.reader.drop_incomplete)
            {
                return Err(column.at(notation.refusal(b""), Place { line, row: 0 }));
            }
            *role = Some(column);
            is_found = true;
        }
        if is_found {
            self.dropped += std::mem::take(&mut self.rows);
            self.batch = Batch {
                dropped: (0..self.dropped).collect(),
                ..Batch::default()
            };
            features
                .iter_mut()
                .chain(label)
                .chain(weight)
                .for_each(Column::restart);
        }
        Ok(())
    }

    /// Visits the stored cells of each row.
    pub fn replay(&self, stored: Stored, mut visit: impl FnMut(usize, &[f64])) -> Result<()> {
        /// Few enough cells to stay in cache.
        const CELLS: usize = 1 << 16;
        let width = self.schema.features.len();
        let height = (CELLS / width.max(1)).max(1);
        for start in (0..self.rows).step_by(height) {
            let cells = stored(start..self.rows.min(start + height))?;
            (start..)
                .zip(cells.chunks(width.max(1)))
                .for_each(|(row, cells)| visit(row, cells));
        }
        Ok(())
    }

    /// Gives the likelier cause of a fault in the first row or the last.
    pub fn explain(&self, error: Error) -> Error {
        match (error.row(), self.first) {
            (Some(0), Some((line, true)))
                if self.layout.skipped > 0 && self.reader.coding.is_none() && self.rows > 1 =>
            {
                fail!(
                    Format,
                    "line {line} looks like the header, with a title above it: set `skip_rows`"
                )
            }
            (Some(row @ 1..), _) if row + 1 == self.rows => self.layout.explain(
                Error::new(
                    error.kind(),
                    format_args!("{error}. If this last row is a note, set `skip_last_rows`"),
                )
                .at(Some(row), None),
            ),
            _ => self.layout.explain(error),
        }
    }
}
