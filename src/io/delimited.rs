//! Reading a delimited table into memory.

use std::io::Read;
use std::path::Path;

use super::lines::from_path;
use super::scan::Batch;
use super::{Table, TableReader};
use crate::outcomes::Result;

impl TableReader {
    /// Reads a table from any source. It needs no buffering.
    ///
    /// # Errors
    /// With the line and the column: a missing cell, a word among numbers, an unseen level, or a row of another width.
    /// Also for an ambiguous layout, a column that looks like an identifier, and labels that look continuous.
    pub fn read(&self, mut source: impl Read) -> Result<Table> {
        let mut scan = self.scan(&mut source, None)?;
        let Batch {
            cells,
            labels,
            weights,
            dropped,
        } = std::mem::take(&mut scan.batch);
        let (rows, width) = (scan.rows, scan.schema.features.len());
        let summary =
            scan.settle(&|rows| Ok(cells[rows.start * width..rows.end * width].to_vec()))?;
        Ok(Table {
            features: summary.expand(cells, rows)?,
            labels: labels
                .into_iter()
                .map(|spelling| summary.classes[spelling].clone())
                .collect(),
            weights: summary.weighted.then_some(weights),
            coding: summary.coding,
            dropped,
        })
    }

    /// Reads a table from a file.
    ///
    /// # Errors
    /// As for [`read`](Self::read), with the path in front.
    pub fn read_path(&self, path: impl AsRef<Path>) -> Result<Table> {
        from_path(path.as_ref(), |file| self.read(file))
    }
}
