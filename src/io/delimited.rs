//! Reading a delimited table into memory.

use std::io::Read;
use std::path::Path;

use super::complete::{CompleteRows, StoredRows};
use super::source::from_path;
use super::{Table, TableReader};
use crate::kernel::reserve;
use crate::outcomes::Result;

impl TableReader {
    /// Reads a table from any source. It needs no buffering.
    ///
    /// # Errors
    /// With the line and the column: a missing cell, a word among numbers, an unseen level, or a row of another width.
    /// Also for an ambiguous layout, a column that looks like an identifier, and labels that look continuous.
    pub fn read(&self, mut source: impl Read) -> Result<Table> {
        self.complete_rows(&mut source, None)?.into_table()
    }

    /// Reads a table from a file, which may be compressed as `.gz`.
    ///
    /// # Errors
    /// As for [`read`](Self::read), with the path in front.
    pub fn read_path(&self, path: impl AsRef<Path>) -> Result<Table> {
        from_path(path.as_ref(), |file| self.read(file))
    }
}

impl CompleteRows<'_> {
    pub fn into_table(mut self) -> Result<Table> {
        let StoredRows {
            mut cells,
            padding,
            labels: codes,
            weights,
            dropped,
        } = std::mem::take(&mut self.batch);
        self.respell(0, &mut cells, &padding)?;
        drop(padding);
        let rows = self.scan.rows;
        let width = self.scan.schema.width;
        let summary =
            self.settle(&|rows| Ok(cells[rows.start * width..rows.end * width].to_vec()))?;

        let mut labels = Vec::new();
        reserve(&mut labels, codes.len())?;
        labels.extend(
            codes
                .into_iter()
                .filter_map(|code| summary.classes.get(code as usize).cloned()),
        );
        Ok(Table {
            features: summary.expand(cells, rows)?,
            labels,
            weights: summary.weighted.then_some(weights),
            coding: summary.coding,
            dropped,
            unfit: summary.unfit,
        })
    }
}
