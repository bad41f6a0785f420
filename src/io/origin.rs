//! Where a frame's rows were in their file, for its errors.

use crate::kernel::reserve;
use crate::outcomes::Result;

#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// Each row that is not on the line after the row before it, with its line.
    jumps: Vec<(usize, u64)>,
    /// The rows of bare delimiters, rising.
    pub empty_rows: Vec<usize>,
    /// Whether the last row is the file's, and the reader was not told what that is.
    pub may_end_in_totals: bool,
    numbering: Numbering,
}

/// What tells a reader of an error which row is meant.
#[derive(Clone, Copy, Default)]
pub(crate) enum Numbering {
    /// Its place in the frame, and any line.
    #[default]
    Places,
    /// The frame is a batch, in which its place says nothing.
    Lines,
    /// The same for a file without lines, whose rows' numbers stand in for those.
    #[cfg(feature = "parquet")]
    Rows,
}

impl Origin {
    pub fn new(numbering: Numbering) -> Self {
        Self {
            numbering,
            ..Self::default()
        }
    }

    /// Such as `line 9, row 7`.
    pub fn place(&self, row: usize) -> String {
        match (self.line(row), self.numbering) {
            (None, _) => format!("row {row}"),
            (Some(line), Numbering::Places) => format!("line {line}, row {row}"),
            (Some(line), Numbering::Lines) => format!("line {line}"),
            #[cfg(feature = "parquet")]
            (Some(number), Numbering::Rows) => format!("row {number}"),
        }
    }

    /// `None` if the rows came from no file.
    pub fn line(&self, row: usize) -> Option<u64> {
        let after = self.jumps.partition_point(|&(first, _)| first <= row);
        let (first, line) = self.jumps[after.checked_sub(1)?];
        Some(line + (row - first) as u64)
    }

    /// Notes the row after those so far.
    pub fn push(&mut self, row: usize, line: u64, is_empty: bool) -> Result<()> {
        if self
            .jumps
            .last()
            .is_none_or(|&(first, start)| start + (row - first) as u64 != line)
        {
            reserve(&mut self.jumps, 1)?;
            self.jumps.push((row, line));
        }
        if is_empty {
            reserve(&mut self.empty_rows, 1)?;
            self.empty_rows.push(row);
        }
        Ok(())
    }

    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let mut selected = Self::new(self.numbering);
        for (place, row) in rows.iter().enumerate() {
            if let Some(line) = self.line(*row) {
                selected.push(place, line, self.empty_rows.binary_search(row).is_ok())?;
            }
        }
        Ok(selected)
    }
}
