//! Frames from delimited files.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::{Column, Frame};
use crate::base::{Result, ensure, has_memory};
use crate::io::{TableReader, from_path};
use crate::kernel::zeros;

impl TableReader {
    /// Reads a file as a [`Frame`], on all threads. Gaps stay gaps, and a column with a word in it is text.
    ///
    /// A fault in a column's cells, such as a mistyped number, is an error only once a formula uses that column.
    ///
    /// ```no_run
    /// let passengers = logitron::io::TableReader::new().read_frame("titanic.csv")?;
    /// println!("{passengers}");
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// With the path and the line: an ambiguous layout, or a row of another width. Also if `label`, `weight` or a table's
    /// `coding` is set.
    pub fn read_frame(&self, path: impl AsRef<Path>) -> Result<Frame> {
        from_path(path.as_ref(), |file| {
            let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
            self.frame_of(file, size)
        })
    }

    /// The same as [`read_frame`](Self::read_frame), from any source. All its text is held until the frame is made.
    ///
    /// ```
    /// let frame = logitron::io::TableReader::new().read_frame_from("dose;sex\n0,5;f\n;m\n".as_bytes())?;
    /// assert!(frame.column("dose")?.map(|cell| cell.as_number()).eq([Some(0.5), None]));
    /// # Ok::<(), logitron::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`read_frame`](Self::read_frame).
    pub fn read_frame_from(&self, source: impl Read) -> Result<Frame> {
        self.frame_of(source, 0)
    }

    /// The `size` need not be right.
    fn frame_of(&self, mut source: impl Read, size: usize) -> Result<Frame> {
        ensure!(has_memory(size), TooLarge, "the system refuses the memory for its {size} bytes: take fewer rows");
        // Large pages halve the time that reading takes.
        let mut bytes = zeros(size);
        bytes.clear();
        source.read_to_end(&mut bytes)?;
        let read = self.read_columns(&bytes)?;
        let columns = read.columns.into_iter().map(|(name, values, faults)| Arc::new(Column { name, values, faults }));
        Ok(Frame {
            columns: columns.collect(),
            rows: read.rows,
            dropped: read.dropped,
            coding: read.coding,
            may_have_totals: !read.has_known_end,
        })
    }
}
