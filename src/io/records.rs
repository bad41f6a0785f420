//! The tokeniser: from lines to rows of cells, by the `csv` crate's parser, which writes straight into these buffers.

use std::borrow::Cow;

use csv_core::{ReadRecordResult, Terminator};

use super::cell::trimmed;
use super::header::is_number;
use crate::outcomes::{Error, fail};

#[derive(Clone, Copy)]
pub(super) struct Tokenizer {
    /// A space stands for any run of white space.
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Whether the user has named the quote, so that it holds whatever the lines within it look like.
    pub is_quote_named: bool,
}

/// The rows of some lines. A blank line is none.
#[derive(Default)]
pub(super) struct Records {
    /// The cells, end to end, and where they meet. The text has unused bytes after them.
    text: Vec<u8>,
    bounds: Vec<u32>,
    rows: Vec<RowSpan>,
    quote: Option<u8>,
    /// The file's lines before the first of these.
    pub lines_before: u64,
    /// The bytes and the lines that the rows took. Any others are a row whose quote is still open.
    pub bytes: usize,
    pub lines: u64,
    /// The rows that are not empty.
    pub filled: usize,
}

struct RowSpan {
    first_cell: u32,
    cells: u32,
    /// Counted from 1 among these lines.
    line: u32,
    marks: RowMarks,
}

#[derive(Clone, Copy, Default)]
pub(super) struct RowMarks {
    pub is_empty: bool,
    pub starts_quoted: bool,
    /// Whether a quote that was meant as text has likely joined several rows.
    pub has_stray_quote: bool,
}

/// One row of a table.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    text: &'a [u8],
    bounds: &'a [u32],
    quote: Option<u8>,
    /// The line on which it starts.
    pub line: u64,
    pub marks: RowMarks,
}

impl Tokenizer {
    /// Replaces what the `records` held.
    pub fn split(self, lines: &[u8], records: &mut Records) {
        let is_spaced = self.delimiter == b' ';
        let lines = if is_spaced {
            without_tabs(lines)
        } else {
            lines.into()
        };
        let mut parser = csv_core::ReaderBuilder::new()
            .terminator(Terminator::Any(b'\n'))
            .delimiter(self.delimiter)
            .quoting(self.quote.is_some())
            .quote(self.quote.unwrap_or(b'"'))
            .build();
        records.clear(lines.len(), self.quote);

        let mut ends = vec![0; 64];
        loop {
            let blank = lines[records.bytes..]
                .iter()
                .take_while(|&&byte| byte == b'\n')
                .count();
            records.bytes += blank;
            records.lines += blank as u64;
            let rest = &lines[records.bytes..];
            let line = parser.line();
            let Some((length, cells)) =
                read_row(&mut parser, rest, records.unused_text(), &mut ends)
            else {
                return;
            };
            let height = parser.line() - line;
            let mut span = records.append(&ends[..cells], is_spaced);
            let record = records.record(&span);
            span.marks = RowMarks {
                is_empty: record.cells().all(<[u8]>::is_empty),
                starts_quoted: Some(rest[0]) == self.quote,
                has_stray_quote: height > 1 && self.has_stray_quote(&rest[..length], record),
            };
            records.filled += usize::from(!span.marks.is_empty);
            records.rows.push(span);
            records.bytes += length;
            records.lines += height;
        }
    }

    /// For a row of several lines. A proper quote ends where its cell does, and what it holds does not look like rows.
    #[cold]
    fn has_stray_quote(self, written: &[u8], record: Record<'_>) -> bool {
        let Some(quote) = self.quote else {
            return false;
        };
        let is_closed_at_its_end = |cell: &[u8]| {
            let mut spelled = vec![quote];
            for &byte in cell.trim_ascii_end() {
                spelled.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == quote)));
            }
            memchr::memmem::find(written, &spelled).is_some()
        };
        let cells = record
            .bounds
            .windows(2)
            .map(|pair| &record.text[pair[0] as usize..pair[1] as usize]);
        let are_closed = cells
            .filter(|cell| cell.contains(&b'\n'))
            .all(is_closed_at_its_end);
        !are_closed || !self.is_quote_named && record.len() > 1 && self.are_rows(written, record)
    }

    /// Whether the lines of a record look like rows of its table. A text may well have as many commas as a row does, so that alone
    /// says little. But it seldom has tabs, or numbers where the record has its own.
    fn are_rows(self, written: &[u8], record: Record<'_>) -> bool {
        /// So many lines of a text do not nearly all have the same number of commas.
        const TELLING_LINES: usize = 8;
        let width = record.len();
        let quoted = record
            .cells()
            .position(|cell| cell.contains(&b'\n'))
            .unwrap_or(0);
        let numbers = Vec::from_iter((0..width).filter(|&j| is_number(record.cell(j))));
        let is_row = |line: &&[u8]| {
            let cells = Vec::from_iter(line.split(|&byte| byte == self.delimiter));
            // Its own text may have delimiters, so the cells after that are counted from the end.
            let cell = |j: usize| {
                cells[if j < quoted {
                    j
                } else {
                    j + cells.len() - width
                }]
                .trim_ascii()
            };
            if numbers.is_empty() {
                cells.len() == width
            } else {
                cells.len() >= width && numbers.iter().all(|&j| is_number(cell(j)))
            }
        };
        let lines = written
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty());
        let count = lines.clone().count();
        let rows = lines.filter(is_row).count();
        if numbers.is_empty() && self.delimiter != b'\t' {
            count >= TELLING_LINES && 10 * rows >= 9 * count
        } else {
            2 * rows > count
        }
    }
}

/// Writes a row's cells to `text`, and where each ends. Returns the bytes that it took and the number of its cells, or `None` if the
/// lines end first.
#[inline]
fn read_row(
    parser: &mut csv_core::Reader,
    lines: &[u8],
    text: &mut [u8],
    ends: &mut Vec<usize>,
) -> Option<(usize, usize)> {
    let [mut taken, mut written, mut cells] = [0; 3];
    while taken < lines.len() {
        let (outcome, input, output, ended) =
            parser.read_record(&lines[taken..], &mut text[written..], &mut ends[cells..]);
        taken += input;
        written += output;
        cells += ended;
        match outcome {
            ReadRecordResult::Record => return Some((taken, cells)),
            ReadRecordResult::OutputEndsFull => ends.resize(2 * ends.len(), 0),
            _ => break,
        }
    }
    None
}

fn without_tabs(lines: &[u8]) -> Cow<'_, [u8]> {
    let space = |&byte: &u8| if byte == b'\t' { b' ' } else { byte };
    lines.iter().map(space).collect()
}

impl Records {
    /// No cells are longer than their `bytes` of lines.
    fn clear(&mut self, bytes: usize, quote: Option<u8>) {
        if self.text.len() <= bytes {
            // Pieces differ by a line or so, and a little to spare serves them all.
            self.text = vec![0; bytes + bytes / 8 + 1];
        }
        self.bounds.clear();
        self.bounds.push(0);
        self.rows.clear();
        self.quote = quote;
        self.bytes = 0;
        self.lines = 0;
        self.filled = 0;
    }

    fn unused_text(&mut self) -> &mut [u8] {
        let used = self.bounds[self.bounds.len() - 1];
        &mut self.text[used as usize..]
    }

    /// Takes in the cells that have been written to the unused text. Between spaces, an empty one is none.
    #[inline]
    fn append(&mut self, ends: &[usize], is_spaced: bool) -> RowSpan {
        let first_cell = self.bounds.len() - 1;
        let start = self.bounds[first_cell];
        let bounds = ends.iter().map(|&end| start + end as u32);
        if is_spaced {
            let mut last = start;
            self.bounds
                .extend(bounds.filter(|&bound| std::mem::replace(&mut last, bound) < bound));
        } else {
            self.bounds.extend(bounds);
        }
        RowSpan {
            first_cell: first_cell as u32,
            cells: (self.bounds.len() - 1 - first_cell) as u32,
            line: self.lines as u32 + 1,
            marks: RowMarks::default(),
        }
    }

    #[inline]
    fn record(&self, span: &RowSpan) -> Record<'_> {
        Record {
            text: &self.text,
            bounds: &self.bounds[span.first_cell as usize..][..=span.cells as usize],
            quote: self.quote,
            line: self.lines_before + u64::from(span.line),
            marks: span.marks,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        self.rows.iter().map(|span| self.record(span))
    }
}

impl<'a> Record<'a> {
    /// A row of bare delimiters.
    pub fn empty(line: u64) -> Self {
        let marks = RowMarks {
            is_empty: true,
            ..RowMarks::default()
        };
        Self {
            text: &[],
            bounds: &[0],
            quote: None,
            line,
            marks,
        }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// A cell without white space at its ends. Cells past the last are empty.
    #[inline(always)]
    pub fn cell(&self, j: usize) -> &'a [u8] {
        let Some(&[start, end]) = self.bounds.get(j..j + 2) else {
            return &[];
        };
        let cell = &self.text[start as usize..end as usize];
        match cell {
            [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] | [] => cell,
            _ => trimmed(unquoted(cell, self.quote)),
        }
    }

    pub fn cells(self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.len()).map(move |j| self.cell(j))
    }
}

/// Takes the quotes off a cell that was typed after a space, as in `1, "Oslo"`. To `csv` they are text.
fn unquoted(cell: &[u8], quote: Option<u8>) -> &[u8] {
    match (cell.first(), cell.trim_ascii()) {
        (Some(b' '), [open, inner @ .., close]) if open == close && Some(*open) == quote => inner,
        _ => cell,
    }
}

pub(super) fn open_quote(line: u64) -> Error {
    fail!(
        Format,
        "line {line}: a quote opens here and is not closed. Close or remove it, or if quotes are text, set `without_quotes`"
    )
}

pub(super) fn stray_quote(line: u64) -> Error {
    fail!(
        Format,
        "line {line}: a quote opens here and takes in the lines below. If quotes are text, set `without_quotes`; if those lines are one cell, end it with its quote and set `quote`"
    )
}
