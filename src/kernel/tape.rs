//! Lists of numbers that are kept on disk.

use std::fs::File;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::outcomes::{Error, Result, fail};

/// A list of numbers in a temporary file.
#[derive(Debug)]
pub(crate) struct Tape<T> {
    file: File,
    pub length: usize,
    item: PhantomData<T>,
}

impl<T: Pod> Tape<T> {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: tempfile::tempfile().map_err(disk)?,
            length: 0,
            item: PhantomData,
        })
    }

    /// Returns where they lie.
    pub fn append(&mut self, items: &[T]) -> Result<Range<usize>> {
        self.file
            .write_all(bytemuck::cast_slice(items))
            .map_err(disk)?;
        self.length += items.len();
        Ok(self.length - items.len()..self.length)
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); range.len()];
        let start = range.start as u64 * size_of::<T>() as u64;
        At(&self.file, start)
            .read_exact(bytemuck::cast_slice_mut(&mut items))
            .map_err(disk)?;
        Ok(items)
    }
}

fn disk(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    fail!(
        Io,
        "the temporary spool in {} failed: {error}. Free some space there, or point TMPDIR elsewhere",
        folder.display()
    )
    .with_source(error)
}

/// Reads at a position of its own, so that threads can share the file.
struct At<'a>(&'a File, u64);

impl Read for At<'_> {
    #[cfg(any(unix, windows))]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.0, buffer, self.1)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.0, buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }

    #[cfg(not(any(unix, windows)))]
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        let _ = (self.0, self.1);
        Err(io::ErrorKind::Unsupported.into())
    }
}
