//! A table's rows of data, a batch at a time. Each batch is tokenised on all threads.

use std::collections::VecDeque;

use super::lines::Lines;
use super::quotes::{QuoteEvidence, open_quote};
use super::records::{Record, Records, Tokenizer};
use crate::kernel::{parallel, reserve};
use crate::outcomes::{Result, ensure, limits};

/// The bytes that one thread tokenises at a time, which stay in its cache.
const PIECE: usize = 1 << 18;

/// Each thread gets this many pieces of a batch, so that none waits long for the others.
const PIECES_TO_A_THREAD: usize = 8;
const MOST_THREADS: usize = 16;

/// A spool is to take little memory on any machine.
pub(super) const SPOOLED_BYTES: usize = 1 << 17;

/// The bytes of a batch that keeps all threads busy.
pub(super) fn bytes_for_all_threads() -> usize {
    PIECE * PIECES_TO_A_THREAD * parallel::threads().min(MOST_THREADS)
}

/// Which rows are data. Empty ones are not counted among those to skip.
pub(super) struct Body {
    pub skip_first: usize,
    pub skip_last: usize,
    /// An empty row is data if it has this many cells, and more data follows.
    pub width: usize,
    /// About what one batch has of the file.
    pub bytes: usize,
}

impl Body {
    pub fn for_each_batch(
        self,
        lines: &mut Lines<'_>,
        tokenizer: Tokenizer,
        visit: &mut dyn FnMut(&[Record<'_>]) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.bytes;
        let mut selection = Selection::new(self);
        let mut waiting = VecDeque::new();
        // Fresh memory for each piece would take a sixth of the time.
        let mut spare = Vec::new();
        loop {
            for piece in tokenize(lines, tokenizer, &mut spare) {
                selection.tokenized += piece.filled;
                waiting.push_back(piece);
            }
            let count = if lines.is_exhausted {
                waiting.len()
            } else {
                selection.ready(&waiting)
            };
            let mut ready = Vec::from_iter(waiting.drain(..count));
            visit(&selection.data(&ready)?)?;
            spare.append(&mut ready);

            let open = lines.text().len();
            if open > 0 && (lines.is_exhausted || open > limits::LINE) {
                return Err(open_quote(lines.before + 1));
            }
            if lines.is_exhausted {
                return selection.finish();
            }
            lines.read_more(bytes)?;
        }
    }
}

/// Picks the rows of data from a table's pieces, in their order. Its counts are of rows that are not empty.
struct Selection {
    body: Body,
    tokenized: usize,
    judged: usize,
    /// Those of the empty rows that wait for more data.
    empty_lines: Vec<u64>,
    quotes: QuoteEvidence,
}

impl Selection {
    fn new(body: Body) -> Self {
        Self {
            body,
            tokenized: 0,
            judged: 0,
            empty_lines: Vec::new(),
            quotes: QuoteEvidence::default(),
        }
    }

    /// The rows that cannot be among those to skip at the end.
    fn end(&self) -> usize {
        self.tokenized.saturating_sub(self.body.skip_last)
    }

    /// How many of the waiting pieces have only such rows.
    fn ready(&self, waiting: &VecDeque<Records>) -> usize {
        let mut rows = self.judged;
        let is_ready = |piece: &&Records| {
            rows += piece.filled;
            rows <= self.end()
        };
        waiting.iter().take_while(is_ready).count()
    }

    fn data<'a>(&mut self, pieces: &'a [Records]) -> Result<Vec<Record<'a>>> {
        let Body {
            skip_first,
            skip_last,
            width,
            ..
        } = self.body;
        let mut batch = Vec::with_capacity(pieces.iter().map(|piece| piece.filled).sum());
        for record in pieces.iter().flat_map(Records::iter) {
            let is_below_header = self.judged >= skip_first;
            if record.marks.is_empty {
                let is_blank_line = record.len() == 1 && !record.marks.starts_quoted;
                if is_below_header && record.len() >= width && !is_blank_line {
                    reserve(&mut self.empty_lines, 1)?;
                    self.empty_lines.push(record.line);
                }
                continue;
            }
            self.judged += 1;
            if is_below_header {
                self.quotes.add(record)?;
                if self.judged <= self.end() {
                    self.take_empty_rows(&mut batch)?;
                    batch.push(record);
                }
            }
        }
        // In a table of one column, an empty row has quotes, and so is no spreadsheet's padding.
        if width == 1 && skip_last == 0 {
            self.take_empty_rows(&mut batch)?;
        }
        Ok(batch)
    }

    #[inline]
    fn take_empty_rows(&mut self, batch: &mut Vec<Record<'_>>) -> Result<()> {
        if !self.empty_lines.is_empty() {
            reserve(batch, self.empty_lines.len() + 1)?;
            batch.extend(self.empty_lines.drain(..).map(Record::empty));
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let rows = self.judged.saturating_sub(self.body.skip_first);
        ensure!(
            self.body.skip_last == 0 || rows > self.body.skip_last,
            Format,
            "the table has only {rows} rows: set `skip_last_rows` to fewer"
        );
        self.quotes.conclude()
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
