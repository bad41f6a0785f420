//! Frames from delimited files.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::Frame;
use crate::io::{Batch, TableReader, WholeTable, from_path};
use crate::outcomes::Result;

impl TableReader {
    /// Reads a file as a [`Frame`], on all threads. It may be compressed as `.gz`.
    ///
    /// Missing values stay missing, and a column with a word in it is text. A row of bare delimiters is a row too.
    ///
    /// A fault in a column's cells, such as a mistyped number, is an error only once a formula uses that column.
    ///
    /// ```
    /// let customers = logitron::io::TableReader::new().read_frame("examples/data/customers.csv")?;
    /// println!("{customers}");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// With the path and the line: an ambiguous layout, or a row of another width. Also if `label`, `weight` or a table's
    /// `coding` is set.
    pub fn read_frame(&self, path: impl AsRef<Path>) -> Result<Frame> {
        let path = path.as_ref();
        let bytes = path.metadata().map_or(0, |facts| facts.len());
        from_path(path, |source| self.read_whole(source, bytes)).map(Frame::of_table)
    }

    /// The same as [`read_frame`](Self::read_frame), from any source.  
    ///
    /// ```
    /// let frame = logitron::io::TableReader::new().read_frame_from("dose;sex\n0,5;f\n;m\n".as_bytes())?;
    /// assert!(frame.column("dose")?.map(|cell| cell.as_number()).eq([Some(0.5), None]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`read_frame`](Self::read_frame).
    pub fn read_frame_from(&self, mut source: impl Read) -> Result<Frame> {
        self.read_whole(&mut source, 0).map(Frame::of_table)
    }
}

impl Batch<'_> {
    /// The rows as a [`Frame`]. Each batch has its own levels and types, so read them with a fitted formula's `reader`.
    ///
    /// ```
    /// use logitron::io::TableReader;
    /// use logitron::{Formula, LogisticRegression, Pipeline};
    ///
    /// let path = "examples/data/customers.csv";
    /// let pipeline = Pipeline::new(Formula::new("left ~ plan + months")?.impute(), LogisticRegression::new());
    /// let model = pipeline.fit(&TableReader::new().read_frame(path)?)?;
    /// model.formula().reader().read_batches(logitron::io::open(path)?, |batch| {
    ///     assert_eq!(model.predict(&batch.frame_of(model.formula().variables())?)?, model.predict(&batch.frame()?)?);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`TableReader::read_frame`], or if this is LIBSVM text.
    pub fn frame(&self) -> Result<Frame> {
        self.read_whole(None).map(Frame::of_table)
    }

    /// The same for some columns alone, which saves the time of reading the others.
    ///
    /// # Errors
    /// As for that, or if one of them is absent.
    pub fn frame_of(&self, columns: &[String]) -> Result<Frame> {
        self.read_whole(Some(columns)).map(Frame::of_table)
    }
}

impl Frame {
    fn of_table(table: WholeTable) -> Self {
        Self {
            columns: table.columns.into_iter().map(Arc::new).collect(),
            rows: table.rows,
            origin: table.origin.into(),
            coding: table.coding,
            merge_spellings: table.merge_spellings,
            drops_incomplete: table.drops_incomplete,
        }
    }
}
