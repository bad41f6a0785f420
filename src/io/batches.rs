//! A table's rows of data, a batch at a time. Each batch is tokenised on all threads.

use std::collections::VecDeque;

use super::lines::Lines;
use super::records::{Record, Records, Tokenizer, open_quote, stray_quote};
use crate::kernel::parallel;
use crate::outcomes::{Result, ensure, limits};

/// The bytes that one thread tokenises at a time, which stay in its cache.
const PIECE: usize = 1 << 18;

/// Each thread gets this many pieces of a batch, so that none waits long for the others.
const PIECES_TO_A_THREAD: usize = 8;
const MOST_THREADS: usize = 16;

/// A spool is to take little memory on any machine.
const STREAMED_BYTES: usize = 1 << 17;

/// Which rows are data. Empty ones are not counted among those to skip.
pub(super) struct Body {
    pub skip_first: usize,
    pub skip_last: usize,
    /// An empty row is data if it has this many cells, and more data follows.
    pub width: usize,
    pub is_streamed: bool,
}

impl Body {
    pub fn for_each_batch(
        mut self,
        lines: &mut Lines<'_>,
        tokenizer: Tokenizer,
        visit: &mut dyn FnMut(&[Record<'_>]) -> Result<()>,
    ) -> Result<()> {
        let mut waiting = VecDeque::new();
        // Fresh memory for each piece would take a sixth of the time.
        let mut spare = Vec::new();
        let mut filled = 0;
        let mut empty_lines = Vec::new();
        let mut has_data = false;
        loop {
            for records in tokenize(lines, tokenizer, &mut spare) {
                filled += records.filled;
                waiting.push_back(records);
            }
            // A piece waits until those after it have the rows that are to be skipped at the end.
            let mut data = filled.saturating_sub(self.skip_last);
            let mut ready = Vec::new();
            let mut taken = 0;
            while waiting
                .front()
                .is_some_and(|next| lines.is_exhausted || taken + next.filled <= data)
            {
                ready.extend(waiting.pop_front());
                taken += ready[ready.len() - 1].filled;
            }
            filled -= taken;

            let mut batch = Vec::with_capacity(taken);
            for record in ready.iter().flat_map(Records::iter) {
                if record.marks.is_empty {
                    let is_blank_line = record.len() == 1 && !record.marks.starts_quoted;
                    if self.skip_first == 0 && record.len() >= self.width && !is_blank_line {
                        empty_lines.push(record.line);
                    }
                } else if self.skip_first > 0 {
                    self.skip_first -= 1;
                    data = data.saturating_sub(1);
                } else if record.marks.has_stray_quote {
                    return Err(stray_quote(record.line));
                } else if data > 0 {
                    data -= 1;
                    batch.extend(empty_lines.drain(..).map(Record::empty));
                    batch.push(record);
                } else {
                    filled += 1;
                }
            }
            // In a table of one column, an empty row has quotes, and so is no spreadsheet's padding.
            if self.width == 1 && self.skip_last == 0 {
                batch.extend(empty_lines.drain(..).map(Record::empty));
            }
            has_data |= !batch.is_empty();
            visit(&batch)?;
            spare.append(&mut ready);

            let open = lines.text().len();
            if open > 0 && (lines.is_exhausted || open > limits::LINE) {
                return Err(open_quote(lines.before + 1));
            }
            if lines.is_exhausted {
                ensure!(
                    self.skip_last == 0 || has_data,
                    Format,
                    "the table has only {filled} rows: set `skip_last_rows` to fewer"
                );
                return Ok(());
            }
            let pieces = PIECES_TO_A_THREAD * parallel::threads().min(MOST_THREADS);
            lines.read_more(if self.is_streamed {
                STREAMED_BYTES
            } else {
                PIECE * pieces
            })?;
        }
    }
}

/// Consumes the lines at hand, but for a last row whose quote is open.
fn tokenize(lines: &mut Lines<'_>, tokenizer: Tokenizer, spare: &mut Vec<Records>) -> Vec<Records> {
    let text = lines.text();
    let mut cuts = vec![0];
    while let [.., last] = cuts[..]
        && last < text.len()
    {
        let least = (last + PIECE).min(text.len() - 1);
        cuts.push(memchr::memchr(b'\n', &text[least..]).map_or(text.len(), |at| least + at + 1));
    }
    let mut pieces = Vec::from_iter(cuts[1..].iter().map(|_| spare.pop().unwrap_or_default()));
    parallel::fill(
        &mut pieces,
        1,
        (cuts.len() - 1).next_power_of_two(),
        &|numbers, pieces| {
            for (n, piece) in numbers.zip(pieces) {
                tokenizer.split(&text[cuts[n]..cuts[n + 1]], piece);
            }
        },
    );

    // A cut within quotes leaves them open, and the pieces after it have misread their text.
    let is_open = |n: &usize| cuts[*n] + pieces[*n].bytes < cuts[n + 1];
    if let Some(open) = (0..pieces.len().saturating_sub(1)).find(is_open) {
        pieces.truncate(open + 2);
        tokenizer.split(
            &text[cuts[open] + pieces[open].bytes..],
            &mut pieces[open + 1],
        );
    }

    let mut bytes = 0;
    let mut count = 0;
    for piece in &mut pieces {
        piece.lines_before = lines.before + count;
        bytes += piece.bytes;
        count += piece.lines;
    }
    lines.consume(bytes, count);
    pieces
}
