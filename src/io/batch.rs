//! A file of any length, some rows at a time.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::complete::CompleteRows;
use super::layout::Layout;
use super::records::Record;
use super::scan::Scan;
use super::schema::{Headings, Purpose};
use super::{LibsvmReader, Table, TableReader};
use crate::outcomes::{Error, Result, ensure};

/// Some consecutive rows of a file, whose cells have not yet been read as values. It comes from
/// [`TableReader::read_batches`] or [`LibsvmReader::read_batches`], whose examples show it in use.
///
/// Any [`slice`](Self::slice) of it can be read by itself, on any thread, so a bad row need not cost the others.
#[derive(Clone, Copy)]
pub struct Batch<'a>(pub(super) Content<'a>);

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Delimited(Delimited<'a>),
    /// Each line with its number.
    Libsvm(&'a LibsvmReader, &'a [(u64, &'a [u8])]),
}

#[derive(Clone, Copy)]
pub(super) struct Delimited<'a> {
    /// It has the decimal mark, once the file has shown that.
    pub reader: &'a TableReader,
    pub layout: &'a Layout,
    pub records: &'a [Record<'a>],
    /// The rows whose cells do not line up with the headings, by their rising lines.
    pub misshapen: &'a [(u64, Error)],
}

/// What the one column of LIBSVM text is called that is no feature.
const LIBSVM_LABEL: &str = "label";

impl<'a> Batch<'a> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self.0 {
            Content::Delimited(rows) => rows.records.len(),
            Content::Libsvm(_, lines) => lines.len(),
        }
    }

    /// Those of its rows that lie in a range.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let end = rows.end.min(self.rows());
        let rows = rows.start.min(end)..end;
        Self(match self.0 {
            Content::Delimited(all) => Content::Delimited(Delimited {
                records: &all.records[rows],
                ..all
            }),
            Content::Libsvm(reader, lines) => Content::Libsvm(reader, &lines[rows]),
        })
    }

    /// The line of the file on which each row starts.
    pub fn lines(&self) -> Vec<u64> {
        match self.0 {
            Content::Delimited(rows) => rows.records.iter().map(|record| record.line).collect(),
            Content::Libsvm(_, lines) => lines.iter().map(|(number, _)| *number).collect(),
        }
    }

    /// A column's cells as they were written, without their quotes and the spaces around them. So `007` and `NA` stay what they
    /// are. LIBSVM text has only the column `label`.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn texts(&self, column: &str) -> Result<Vec<Cow<'a, str>>> {
        let cells: Vec<&[u8]> = match self.0 {
            Content::Delimited(rows) => {
                let position = Headings::new(&rows.layout.names).find(column)?;
                rows.records
                    .iter()
                    .map(|record| record.cell(position))
                    .collect()
            }
            Content::Libsvm(_, lines) => {
                ensure!(
                    column.eq_ignore_ascii_case(LIBSVM_LABEL),
                    Format,
                    "there is no column `{column}`: LIBSVM text has only the column `{LIBSVM_LABEL}`"
                );
                lines
                    .iter()
                    .map(|(_, line)| super::libsvm::word(line))
                    .collect()
            }
        };
        Ok(cells.into_iter().map(String::from_utf8_lossy).collect())
    }

    /// The rows as features, by the reader's coding.
    ///
    /// # Errors
    /// As for the reader's `read`, or if it has no coding: each batch would then have features of its own.
    pub fn table(&self) -> Result<Table> {
        let rows = match self.0 {
            Content::Delimited(rows) => rows,
            Content::Libsvm(reader, lines) => return reader.table_of(lines),
        };
        ensure!(
            rows.reader.coding.is_some(),
            Unsupported,
            "each batch would have features of its own: give the reader the training table's `coding`"
        );
        let mut complete = CompleteRows::new(rows.scan(rows.reader, Purpose::Table)?);
        complete.read_predicted(rows.records)?;
        complete.into_table()
    }
}

impl Delimited<'_> {
    /// A scan that has read nothing yet. It fails for the first of the rows that is misshapen.
    pub fn scan<'r>(&self, reader: &'r TableReader, purpose: Purpose) -> Result<Scan<'r>> {
        let scan = Scan::new(reader, self.layout.clone(), purpose)?;
        let Some((first, last)) = self.records.first().zip(self.records.last()) else {
            return Ok(scan);
        };
        let earlier = self
            .misshapen
            .partition_point(|(line, _)| *line < first.line);
        match self.misshapen.get(earlier) {
            Some((line, error)) if *line <= last.line => Err(error.clone()),
            _ => Ok(scan),
        }
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("rows", &self.rows())
            .finish_non_exhaustive()
    }
}
