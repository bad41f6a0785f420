//! Cutting lines into cells.

use std::collections::VecDeque;
use std::io::Read;

use super::cell::trimmed;
use super::lines::Lines;
use crate::outcomes::{Error, ErrorKind, Result, ensure, limits};

/// One row of a table.
#[derive(Default)]
pub(super) struct Record {
    /// The line on which it starts.
    pub line: u64,
    /// The rows of empty cells between it and the row before.
    pub empty_above: usize,
    pub starts_quoted: bool,
    /// The cells, each followed by one byte that is not part of it.
    text: Vec<u8>,
    /// Where each cell starts, and then where another would.
    starts: Vec<u32>,
    count: usize,
    unclosed: bool,
}

impl Record {
    pub fn len(&self) -> usize {
        self.count
    }

    /// A cell without white space at its ends. Cells past the last are empty.
    #[inline(always)]
    pub fn cell(&self, j: usize) -> &[u8] {
        if j >= self.count {
            return &[];
        }
        trimmed(&self.text[self.starts[j] as usize..self.starts[j + 1] as usize - 1])
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count).map(|j| self.cell(j))
    }

    /// Refuses a row that has swallowed the rest of the file.
    pub fn check_closed(&self) -> Result<()> {
        ensure!(
            !self.unclosed,
            Format,
            "line {}: a quote opens here and is not closed. Close or remove it",
            self.line
        );
        Ok(())
    }

    /// Takes a line that has no quotes. It looks at 64 bytes at a time, which makes this several times faster than `csv`.
    fn split(&mut self, line: &mut Vec<u8>, delimiter: u8) {
        std::mem::swap(&mut self.text, line);
        self.text.push(delimiter);
        self.text
            .resize(self.text.len().next_multiple_of(64), !delimiter);
        self.starts.clear();
        self.starts.push(0);
        for (block, first) in self.text.as_chunks().0.iter().zip((0..).step_by(64)) {
            let mut found = places_of(delimiter, block);
            self.starts.extend((0..found.count_ones()).map(|_| {
                let place = found.trailing_zeros();
                found &= found.wrapping_sub(1);
                first + place + 1
            }));
        }
        self.count = self.starts.len() - 1;
    }

    fn gather<'c>(&mut self, cells: impl Iterator<Item = &'c [u8]>) {
        self.text.clear();
        self.starts.clear();
        self.starts.push(0);
        for cell in cells {
            self.text.extend_from_slice(cell);
            self.text.push(0);
            self.starts.push(self.text.len() as u32);
        }
        self.count = self.starts.len() - 1;
    }
}

/// A bit for each place that has some byte.
#[inline(always)]
fn places_of(byte: u8, block: &[u8; 64]) -> u64 {
    /// A product with this gathers the lowest bits of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags = block.map(|own| u8::from(own == byte));
    flags.as_chunks().0.iter().rev().fold(0, |all, &eight| {
        all << 8 | u64::from_le_bytes(eight).wrapping_mul(GATHER) >> 56
    })
}

/// The rows of a table that are not blank. A delimiter of `b' '` stands for any run of white space.
pub(super) struct Records<R> {
    reader: csv::Reader<Feed<R>>,
    quoted: csv::ByteRecord,
    delimiter: u8,
    quote: u8,
    /// A line with nothing in it is a row if it has this many cells, and else a blank line.
    pub width: usize,
}

/// Gives `csv` one line at a time, so that it never holds any of the next row.
struct Feed<R> {
    lines: Lines<R>,
    spaced: bool,
    /// The bytes that have been given of this line, and of this row.
    given: (usize, usize),
    /// Set when a row asks for more than there is, or than it may have.
    end: Option<Result<()>>,
}

impl<R: Read> Feed<R> {
    fn advance(&mut self) -> Result<bool> {
        self.given.0 = 0;
        let found = self.lines.advance()?;
        if self.spaced {
            self.lines
                .text
                .iter_mut()
                .for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        Ok(found)
    }
}

impl<R: Read> Read for Feed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.given.0 == self.lines.text.len() {
            match self.advance() {
                Ok(true) if self.given.1 <= limits::LINE => self.lines.text.push(b'\n'),
                other => {
                    self.lines.text.clear();
                    self.end = Some(other.map(drop));
                }
            }
        }
        let count = (&self.lines.text[self.given.0..]).read(buffer)?;
        self.given = (self.given.0 + count, self.given.1 + count);
        Ok(count)
    }
}

impl<R: Read> Records<R> {
    pub fn new(source: R, delimiter: u8, quote: u8) -> Self {
        let feed = Feed {
            lines: Lines::new(source),
            spaced: delimiter == b' ',
            given: (0, 0),
            end: None,
        };
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .quote(quote)
            .from_reader(feed);
        Self {
            reader,
            quoted: csv::ByteRecord::new(),
            delimiter,
            quote,
            width: usize::MAX,
        }
    }

    /// For a source that starts after some lines of its file.
    pub fn after_lines(mut self, lines: u64) -> Self {
        self.reader.get_mut().lines.number = lines;
        self
    }

    /// Passes over some rows, and returns the last of them.
    pub fn skip(&mut self, rows: usize) -> Result<Record> {
        let (mut last, mut left) = (Record::default(), rows);
        while left > 0 && self.next(&mut last)? {
            left -= 1;
        }
        Ok(last)
    }

    /// Gives each row to `read`, but for the last few, of which it returns the number.
    pub fn for_each(
        &mut self,
        skip_last: usize,
        mut read: impl FnMut(&Record) -> Result<()>,
    ) -> Result<usize> {
        // A row is read only once those that are to be skipped at the end could follow it.
        let (mut record, mut waiting) = (Record::default(), VecDeque::new());
        while self.next(&mut record)? {
            record.check_closed()?;
            if skip_last > 0 {
                waiting.push_back(std::mem::take(&mut record));
                let Some(oldest) = (waiting.len() > skip_last)
                    .then(|| waiting.pop_front())
                    .flatten()
                else {
                    continue;
                };
                record = oldest;
            }
            read(&record)?;
        }
        Ok(waiting.len())
    }

    /// Reads the next row, if there is one.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        record.empty_above = 0;
        while self.reader.get_mut().advance()? {
            let feed = self.reader.get_mut();
            let (spaced, text) = (feed.spaced, &mut feed.lines.text);
            let counts = |cell: &&[u8]| !spaced || !cell.is_empty();
            (record.line, record.starts_quoted) =
                (feed.lines.number, text.first() == Some(&self.quote));
            if memchr::memchr(self.quote, text).is_some() {
                text.push(b'\n');
                feed.given.1 = 0;
                self.reader
                    .read_byte_record(&mut self.quoted)
                    .map_err(|error| Error::new(ErrorKind::Io, error))?;
                record.unclosed = self.reader.get_mut().end.take().transpose()?.is_some();
                record.gather(
                    self.quoted
                        .iter()
                        .filter(counts)
                        .map(|cell| unquote(cell, self.quote)),
                );
            } else if spaced {
                record.gather(text.split(|&byte| byte == b' ').filter(counts));
            } else {
                record.split(text, self.delimiter);
            }
            if record.unclosed || record.cells().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
            record.empty_above += usize::from(record.len() >= self.width);
        }
        Ok(false)
    }
}

/// Takes the quotes off a cell that was typed after a space, as in `1, "Oslo"`. To `csv` they are text.
fn unquote(cell: &[u8], quote: u8) -> &[u8] {
    match (cell.first(), cell.trim_ascii()) {
        (Some(b' '), [open, inner @ .., close]) if [*open, *close] == [quote; 2] => inner,
        _ => cell,
    }
}
