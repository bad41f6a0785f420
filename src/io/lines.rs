//! Any source as whole lines of UTF-8, a block at a time.

use std::io::{ErrorKind, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::kernel::reserve;
use crate::outcomes::{Result, ensure, limits};

/// Each line ends in LF, whether the file has LF, CRLF or a lone CR.
pub(super) struct Lines<'a> {
    source: Box<dyn Read + 'a>,
    /// The whole lines that are at hand, then the start of the next, and then unused bytes.
    bytes: Vec<u8>,
    whole: usize,
    used: usize,
    after_return: bool,
    pub is_exhausted: bool,
    /// The file's lines before those at hand.
    pub before: u64,
    /// The bytes that the source has given.
    pub received: usize,
}

impl<'a> Lines<'a> {
    /// A byte-order mark decides the encoding. Without one it is the given one, or else UTF-8, which is checked cell by cell.
    pub fn new(source: impl Read + 'a, encoding: Option<&'static Encoding>, before: u64) -> Self {
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source);
        Self {
            source: Box::new(decoder),
            bytes: Vec::new(),
            whole: 0,
            used: 0,
            after_return: false,
            is_exhausted: false,
            before,
            received: 0,
        }
    }

    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.whole]
    }

    /// Lets go of the first `bytes`, which are some `lines`.
    pub fn consume(&mut self, bytes: usize, lines: u64) {
        self.bytes.copy_within(bytes..self.used, 0);
        self.used -= bytes;
        self.whole -= bytes;
        self.before += lines;
    }

    /// Reads about so many `bytes`, and at least one more line if there is one.
    pub fn read_more(&mut self, bytes: usize) -> Result<()> {
        let known = self.whole;
        while !self.is_exhausted && self.whole == known {
            let start = self.used;
            // A reader looks again at what it has not consumed, so that has to grow by doubling.
            self.receive(bytes.max(start.min(limits::LINE / 4)))?;
            self.unify_line_ends(start);
            if self.is_exhausted
                && self.bytes[..self.used]
                    .last()
                    .is_some_and(|&last| last != b'\n')
            {
                self.bytes[self.used] = b'\n';
                self.used += 1;
            }
            if let Some(last) = memchr::memrchr(b'\n', &self.bytes[start..self.used]) {
                self.whole = start + last + 1;
            }
            ensure!(
                self.used - self.whole <= limits::LINE,
                TooLarge,
                "line {} is longer than the limit of {} bytes: check that this is a text file with a line for each row",
                self.before + count_lines(self.text()) + 1,
                limits::LINE
            );
        }
        Ok(())
    }

    /// Reads so many bytes, or else all that are left.  At the end there is room for one more.
    fn receive(&mut self, count: usize) -> Result<()> {
        let end = self.used + count;
        while self.used < end && !self.is_exhausted {
            if self.used == self.bytes.len() {
                let more = self.used.clamp(1 << 12, count.max(1 << 12));
                reserve(&mut self.bytes, more)?;
                self.bytes.resize(self.used + more, 0);
            }
            let room = end.min(self.bytes.len());
            match self.source.read(&mut self.bytes[self.used..room]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => {
                    let count = read?;
                    self.is_exhausted = count == 0;
                    self.used += count;
                    self.received += count;
                }
            }
        }
        Ok(())
    }

    fn unify_line_ends(&mut self, start: usize) {
        let bytes = &mut self.bytes[..self.used];
        let mut from = start;
        let mut to = start;
        while from < bytes.len() {
            if self.after_return && bytes[from] == b'\n' {
                from += 1;
            }
            let found = memchr::memchr(b'\r', &bytes[from..]);
            let length = found.map_or(bytes.len() - from, |at| at + 1);
            if to < from {
                bytes.copy_within(from..from + length, to);
            }
            from += length;
            to += length;
            self.after_return = found.is_some();
            if self.after_return {
                bytes[to - 1] = b'\n';
            }
        }
        self.used = to;
    }
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn line_ends_become_one_kind_wherever_a_block_ends() {
        for block in 1..12 {
            let mut lines = Lines::new(&b"a\r\nb\r\rc\n\r\n\nd\r\ne"[..], None, 0);
            let mut all = Vec::new();
            while !lines.is_exhausted {
                lines.read_more(block).unwrap();
                all.extend_from_slice(lines.text());
                lines.consume(lines.text().len(), 0);
            }
            assert_eq!(all, b"a\nb\n\nc\n\n\nd\ne\n", "blocks of {block}");
        }
    }
}
