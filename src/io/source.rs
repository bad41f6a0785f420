//! Opening a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use crate::outcomes::{Error, Result};

/// Opens a file for a reader or a [`Spool`](super::Spool). One whose name ends in `.gz` is decompressed as it is read.
///
/// ```
/// use logitron::io::{Spool, TableReader, open};
///
/// let spool = Spool::table(&TableReader::new(), open("examples/data/iris.csv")?)?;
/// assert_eq!(spool.rows(), 150);
/// # Ok::<(), logitron::Error>(())
/// ```
///
/// # Errors
/// With the path, if the file cannot be opened.
pub fn open(path: impl AsRef<Path>) -> Result<Box<dyn Read + Send>> {
    let path = path.as_ref();
    with_file(path, |file| Ok(decompressed(path, file)))
}

pub(super) fn is_compressed(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("gz"))
}

pub(super) fn decompressed<'a>(
    path: &Path,
    file: impl Read + Send + 'a,
) -> Box<dyn Read + Send + 'a> {
    if is_compressed(path) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    }
}

/// Runs a job on a file, and puts the path in front of any error.
pub(crate) fn with_file<R>(path: &Path, job: impl FnOnce(File) -> Result<R>) -> Result<R> {
    let file = File::open(path).map_err(Error::from);
    file.and_then(job)
        .map_err(|error| error.within(path.display()))
}

/// The same for a reader of text.
pub(crate) fn from_path<R>(
    path: &Path,
    read: impl FnOnce(&mut dyn Read) -> Result<R>,
) -> Result<R> {
    with_file(path, |file| read(&mut decompressed(path, file)))
}
