//! Telling a cell of several lines from rows that a stray quote has joined, as in `1,"so good` above `0,it is 12"`.

use super::header::is_number;
use super::records::{Record, Tokenizer};
use crate::outcomes::{Error, Result, fail};

/// What a row says about its file's quotes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Quoting {
    /// It has no quoted cell.
    #[default]
    Absent,
    /// Without quotes it would have the same cells.
    Optional,
    /// It has a delimiter, a line end or a doubled quote within quotes.
    Needed,
    /// Without quotes each of its lines would be a whole row.
    Doubtful,
    /// A quote that was meant as text has joined several rows.
    Stray,
}

impl Tokenizer {
    /// Judges a row by what was `written`, from which some quotes have been taken.
    pub fn quoting(self, written: &[u8], record: Record<'_>) -> Quoting {
        let text = record.unparted();
        let has_doubled_quote = |quote: u8| {
            text.contains(&quote) && memchr::memmem::find(written, &[quote; 2]).is_some()
        };
        if text.contains(&b'\n') {
            self.quoting_of_lines(written, record)
        } else if text.contains(&self.delimiter) || self.quote.is_some_and(has_doubled_quote) {
            Quoting::Needed
        } else {
            Quoting::Optional
        }
    }

    /// A text may well have as many commas as a row does, so that alone is only a doubt. But it seldom has tabs, or numbers where the
    /// record has its own.
    #[cold]
    fn quoting_of_lines(self, written: &[u8], record: Record<'_>) -> Quoting {
        /// So many lines of a text do not nearly all have the same number of commas.
        const TELLING_LINES: usize = 8;

        if !self.quotes_end_their_cells(written, record) {
            return Quoting::Stray;
        }
        if self.is_quote_named {
            return Quoting::Needed;
        }
        let numbers = Vec::from_iter((0..record.len()).filter(|&j| is_number(record.cell(j))));
        let lines = written
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty());
        let count = lines.clone().count();
        let rows_with = |is_value: fn(&[u8]) -> bool| {
            lines
                .clone()
                .filter(|line| self.is_row(line, record, &numbers, is_value))
                .count()
        };
        let rows = rows_with(is_number);
        let is_telling = if numbers.is_empty() && self.delimiter != b'\t' {
            count >= TELLING_LINES && 10 * rows >= 9 * count
        } else {
            2 * rows > count
        };
        if is_telling && record.len() > 1 {
            Quoting::Stray
        } else if rows_with(|cell| cell.is_empty() || is_number(cell)) == count
            && !self.is_prose(record)
        {
            Quoting::Doubtful
        } else {
            Quoting::Needed
        }
    }

    /// Whether a delimiter in its cells stands as punctuation does: before a space, or at the end of a line.
    fn is_prose(self, record: Record<'_>) -> bool {
        let mut pairs = record.untrimmed_cells().flat_map(|cell| cell.windows(2));
        self.delimiter != b' '
            && pairs.any(|pair| pair[0] == self.delimiter && pair[1].is_ascii_whitespace())
    }

    fn quotes_end_their_cells(self, written: &[u8], record: Record<'_>) -> bool {
        let Some(quote) = self.quote else {
            return true;
        };
        let is_written_whole = |cell: &[u8]| {
            let mut spelled = vec![quote];
            for &byte in cell.trim_ascii_end() {
                spelled.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == quote)));
            }
            memchr::memmem::find(written, &spelled).is_some()
        };
        record
            .untrimmed_cells()
            .filter(|cell| cell.contains(&b'\n'))
            .all(is_written_whole)
    }

    /// Whether one of a record's lines looks like a row: it has a value where the record has its `numbers`.
    fn is_row(
        self,
        line: &[u8],
        record: Record<'_>,
        numbers: &[usize],
        is_value: fn(&[u8]) -> bool,
    ) -> bool {
        let cells = Vec::from_iter(line.split(|&byte| byte == self.delimiter));
        let Some(surplus) = cells.len().checked_sub(record.len()) else {
            return false;
        };
        if numbers.is_empty() {
            return surplus == 0;
        }
        // Its own text may have delimiters, so the cells after that are counted from the end.
        let quoted = record.cells().position(|cell| cell.contains(&b'\n'));
        numbers.iter().all(|&j| {
            if Some(j) < quoted {
                // The record has no space after this delimiter, as `12, High Street` has.
                is_value(cells[j].trim_ascii())
                    && !(Some(j + 1) == quoted && cells[j + 1].starts_with(b" "))
            } else {
                is_value(cells[j + surplus].trim_ascii())
            }
        })
    }
}

/// What the rows so far say. A doubtful row is one cell only if the others show that the file's writer used quotes as quotes.
#[derive(Default)]
pub(super) struct QuoteEvidence {
    rows: u64,
    quoted_rows: u64,
    are_needed: bool,
    first_doubt: Option<u64>,
}

impl QuoteEvidence {
    #[inline]
    pub fn add(&mut self, record: Record<'_>) -> Result<()> {
        self.rows += 1;
        match record.marks.quoting {
            Quoting::Absent => return Ok(()),
            Quoting::Optional => {}
            Quoting::Needed => self.are_needed = true,
            Quoting::Doubtful => _ = self.first_doubt.get_or_insert(record.line),
            Quoting::Stray => return Err(stray_quote(record.line)),
        }
        self.quoted_rows += 1;
        Ok(())
    }

    pub fn conclude(&self) -> Result<()> {
        let Some(line) = self.first_doubt else {
            return Ok(());
        };
        let are_usual = 2 * self.quoted_rows >= self.rows;
        if self.are_needed || are_usual {
            Ok(())
        } else {
            Err(stray_quote(line))
        }
    }
}

pub(super) fn open_quote(line: u64) -> Error {
    fail!(
        Format,
        "line {line}: a quote opens here and is not closed. Close or remove it, or if quotes are text, set `without_quotes`"
    )
}

fn stray_quote(line: u64) -> Error {
    fail!(
        Format,
        "line {line}: a quote opens here and takes in the lines below. If quotes are text, set `without_quotes`; if those lines are one cell, end it with its quote and set `quote`"
    )
}
