//! The tokeniser: from lines to rows of cells, by the `csv` crate's parser, which writes straight into these buffers.

use std::borrow::Cow;

use csv_core::{ReadRecordResult, Terminator};

use super::cell::trimmed;
use super::quotes::Quoting;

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
    pub quoting: Quoting,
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
            // Each cell is followed by one byte, so any more were quotes.
            let has_quotes = length > record.unparted().len() + cells;
            span.marks = RowMarks {
                is_empty: record.cells().all(<[u8]>::is_empty),
                starts_quoted: Some(rest[0]) == self.quote,
                quoting: if has_quotes {
                    self.quoting(&rest[..length], record)
                } else {
                    Quoting::Absent
                },
            };
            records.filled += usize::from(!span.marks.is_empty);
            records.rows.push(span);
            records.bytes += length;
            records.lines += height;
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

    /// All cells, end to end.
    #[inline]
    pub fn unparted(&self) -> &'a [u8] {
        &self.text[self.bounds[0] as usize..self.bounds[self.len()] as usize]
    }

    pub fn untrimmed_cells(self) -> impl Iterator<Item = &'a [u8]> {
        self.bounds
            .windows(2)
            .map(|ends| &self.text[ends[0] as usize..ends[1] as usize])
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
