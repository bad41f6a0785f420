//! Cutting any source into numbered lines.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use crate::outcomes::{Result, ensure, limits};

/// The lines of a file, without a byte-order mark. LF, CRLF and a lone CR each end one.
pub(super) struct Lines<R> {
    source: BufReader<R>,
    after_return: bool,
    /// The current line, without its end.
    pub text: Vec<u8>,
    /// Counted from 1.
    pub number: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self {
            source: BufReader::with_capacity(1 << 16, source),
            after_return: false,
            text: Vec::new(),
            number: 0,
        }
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        self.text.clear();
        self.number += 1;
        let found = loop {
            let buffer = match self.source.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok([]) => break !self.text.is_empty(),
                other => other?,
            };
            let start = usize::from(std::mem::take(&mut self.after_return) && buffer[0] == b'\n');
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|length| start + length);
            self.text
                .extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            ensure!(
                self.text.len() <= limits::LINE,
                TooLarge,
                "line {} is longer than the limit of {} bytes: check that this is a text file with a line for each row",
                self.number,
                limits::LINE
            );
            self.after_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.source.consume(used);
            if end.is_some() {
                break true;
            }
        };
        if self.number == 1 && self.text.starts_with("\u{feff}".as_bytes()) {
            self.text.drain(..3);
        }
        Ok(found)
    }
}

/// Opens a file for a reader, and puts its path in front of any error.
pub(crate) fn from_path<R>(
    path: &std::path::Path,
    read: impl FnOnce(std::fs::File) -> Result<R>,
) -> Result<R> {
    std::fs::File::open(path)
        .map_err(Into::into)
        .and_then(read)
        .map_err(|error| error.within(path.display()))
}
