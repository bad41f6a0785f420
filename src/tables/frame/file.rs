//! Frames from delimited files.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{Column, Frame};
use crate::io::{TableReader, from_path};
use crate::kernel::{At, parallel, try_zeros};
use crate::outcomes::{Result, fail};

impl TableReader {
    /// Reads a file as a [`Frame`], on all threads. Gaps stay gaps, and a column with a word in it is text.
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
        from_path(path.as_ref(), |file| self.frame_of(&contents(file)?))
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
    pub fn read_frame_from(&self, mut source: impl Read) -> Result<Frame> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        self.frame_of(&bytes)
    }

    fn frame_of(&self, bytes: &[u8]) -> Result<Frame> {
        let read = self.read_columns(bytes)?;
        let columns = read.columns.into_iter().map(|(name, values, faults)| {
            Arc::new(Column {
                name,
                values,
                faults,
            })
        });
        Ok(Frame {
            columns: columns.collect(),
            rows: read.rows,
            drops_incomplete: read.drops_incomplete,
            coding: read.coding,
            may_have_totals: !read.has_known_end,
        })
    }
}

/// All of a file. Copying a large one into fresh memory would take a third of the reading time, were it not shared out.
fn contents(mut file: File) -> Result<Vec<u8>> {
    const LARGE: u64 = 1 << 22;
    let size = file.metadata()?.len();
    let known = if size >= LARGE && cfg!(any(unix, windows)) {
        usize::try_from(size).unwrap_or(usize::MAX)
    } else {
        0
    };
    let mut bytes = try_zeros(known).ok_or_else(|| {
        fail!(
            TooLarge,
            "the system refuses the memory for its {size} bytes: take fewer rows"
        )
    })?;
    if known == 0 {
        file.read_to_end(&mut bytes)?;
        return Ok(bytes);
    }
    let read =
        |part: Range<usize>, bytes: &mut [u8]| At(&file, part.start as u64).read_exact(bytes);
    parallel::fill_and_reduce(&mut bytes, 1, 8, &read, std::io::Result::and)?;
    Ok(bytes)
}
