//! A table's first lines, split by the likeliest delimiter, and the titles among them.

use super::TableReader;
use super::coding::Scheme;
use super::distinct::distinct;
use super::header::{Row, heading, heading_key, is_number, is_word};
use super::lines::{Lines, count_lines};
use super::quotes::open_quote;
use super::records::Records;
use crate::kernel::number;
use crate::outcomes::Result;

/// The start of a file.
pub(super) struct Head<'a> {
    pub bytes: &'a [u8],
    is_whole: bool,
    pub options: &'a TableReader,
    /// The keys of the headings that the options or the coding ask for.
    wanted: Vec<String>,
}

/// The layout shows in this many rows, if it does at all.
const SAMPLE_ROWS: usize = 1000;

impl<'a> Head<'a> {
    pub fn read(lines: &'a mut Lines<'_>, options: &'a TableReader) -> Result<Self> {
        /// Where rows are long, this many have to do.
        const LEAST_ROWS: usize = 100;
        let enough = options.skip.unwrap_or(0).saturating_add(LEAST_ROWS) as u64;
        while !lines.is_exhausted
            && lines.text().len() < 1 << 24
            && count_lines(lines.text()) < enough
        {
            lines.read_more(1 << 15)?;
        }
        let bytes = lines.text();
        let is_whole = lines.is_exhausted;
        let coded = match options.coding.as_ref().map(|coding| &coding.scheme) {
            Some(Scheme::Columns { features, .. }) => &features[..],
            _ => &[],
        };
        let named = options
            .label
            .iter()
            .chain(&options.weight)
            .chain(options.columns.iter().flatten());
        let wanted = named
            .chain(coded.iter().map(|feature| &feature.name))
            .map(|name| heading_key(name))
            .collect();
        Ok(Self {
            bytes,
            is_whole,
            options,
            wanted,
        })
    }

    /// Whether a row has every heading that is asked for.
    fn is_wanted(&self, cells: &[Vec<u8>]) -> bool {
        let named = cells.iter().filter(|cell| !cell.is_empty());
        let keys = distinct(named.map(|cell| heading_key(&heading(cell))));
        self.wanted
            .iter()
            .all(|key| keys.binary_search(key).is_ok())
    }
}

/// The table's first lines, split one way.
pub(super) struct Reading {
    pub delimiter: u8,
    pub rows: Vec<Row>,
    pub width: usize,
    /// The line of a quote that the file never closes.
    open_quote: Option<u64>,
}

/// The rows that show the table's shape, since comments and titles come first.
fn later_half(rows: &[Row]) -> &[Row] {
    let comments = rows
        .iter()
        .take_while(|(_, cells)| is_commented(cells))
        .count()
        .min(rows.len().saturating_sub(1));
    &rows[comments.max(rows.len() / 2)..]
}

pub(super) fn is_commented(cells: &[Vec<u8>]) -> bool {
    cells
        .first()
        .is_some_and(|cell| cell == b"#" || cell.starts_with(b"# "))
}

impl Reading {
    pub fn new(head: &Head, delimiter: u8) -> Self {
        let mut records = Records::default();
        head.options
            .tokenizer(delimiter)
            .split(head.bytes, &mut records);
        let filled = records.iter().filter(|record| !record.marks.is_empty);
        let sample = filled
            .skip(head.options.skip.unwrap_or(0))
            .take(SAMPLE_ROWS + 1);
        let mut rows: Vec<Row> = sample
            .map(|record| (record.line, record.cells().map(<[u8]>::to_vec).collect()))
            .collect();
        // The last rows may be notes.
        let notes = head
            .options
            .skip_last
            .filter(|_| rows.len() <= SAMPLE_ROWS)
            .unwrap_or(0);
        rows.truncate(
            rows.len()
                .saturating_sub(if head.is_whole { notes } else { 1 })
                .max(1),
        );
        let mut widths: Vec<usize> = later_half(&rows)
            .iter()
            .map(|(_, cells)| cells.len())
            .collect();
        widths.sort_unstable();
        let width = widths
            .chunk_by(|a, b| a == b)
            .max_by_key(|run| run.len())
            .map_or(0, |run| run[0]);
        let is_open = records.bytes < head.bytes.len() && (head.is_whole || rows.is_empty());
        Self {
            delimiter,
            rows,
            width,
            open_quote: is_open.then_some(records.lines + 1),
        }
    }

    pub fn check_closed(&self) -> Result<()> {
        self.open_quote.map_or(Ok(()), |line| Err(open_quote(line)))
    }

    fn body(&self) -> impl Iterator<Item = &Vec<u8>> {
        later_half(&self.rows)
            .iter()
            .filter(|(_, cells)| cells.len() == self.width)
            .flat_map(|(_, cells)| cells)
    }

    fn numbers(&self) -> usize {
        self.body().filter(|cell| is_number(cell)).count()
    }

    fn is_even(&self) -> bool {
        self.open_quote.is_none() && self.rows.iter().all(|(_, cells)| cells.len() == self.width)
    }

    /// The right delimiter cuts all rows alike. After that it leaves the most numbers whole, and then the most cells.
    fn merit(&self) -> (bool, bool, usize, usize) {
        (
            self.width > 1,
            self.is_even(),
            self.numbers(),
            self.body().count(),
        )
    }

    /// The reading with the likeliest delimiter.
    pub fn best(head: &Head) -> Self {
        if let Some(style) = head
            .options
            .coding
            .as_ref()
            .and_then(|coding| coding.style.as_ref())
        {
            let same = Self::new(head, style.delimiter);
            if !head.wanted.is_empty()
                && same
                    .rows
                    .first()
                    .is_some_and(|(_, cells)| head.is_wanted(cells))
            {
                return same;
            }
        }
        let mut best = Self::new(head, b',');
        for delimiter in [b'|', b';', b'\t']
            .into_iter()
            .filter(|delimiter| head.bytes.contains(delimiter))
        {
            let other = Self::new(head, delimiter);
            best = if other.merit() >= best.merit() {
                other
            } else {
                best
            };
        }
        // Spaces also occur inside cells, so they delimit only where nothing else does as well.
        let spaced = Self::new(head, b' ');
        let has_no_other = best.width < 2
            || spaced.is_even() && best.rows.first().is_some_and(|(_, cells)| cells.len() == 1);
        let alone = has_no_other && spaced.width > 1 && spaced.numbers() > 0;
        let finer =
            spaced.width > best.width && spaced.body().all(|cell| number(cell, false).is_some());
        if alone || finer { spaced } else { best }
    }

    /// Whether any row of the later half has a value in a column.
    fn is_used(&self, j: usize) -> bool {
        later_half(&self.rows)
            .iter()
            .any(|(_, cells)| cells.get(j).is_some_and(|cell| !cell.is_empty()))
    }

    /// The number of titles and notes at the top. Each starts with a word, and leaves much of the table's width unused.
    pub fn titles(&self, head: &Head) -> usize {
        let used = (0..self.width).filter(|&j| self.is_used(j)).count();
        let is_title = |row: usize| {
            let cells = &self.rows[row].1;
            let Some(first) = cells.first() else {
                return false;
            };
            if first.starts_with(b"#") && (cells.len() != self.width || self.is_comment(row, head))
            {
                return true;
            }
            let short =
                filled(cells) + 1 < used || filled(cells) == 1 && used > 1 && !first.is_empty();
            let is_header = || head.wanted.len() > 1 && head.is_wanted(cells);
            first.to_ascii_lowercase().starts_with(b"sep=")
                || short && !is_number(first) && !is_header()
        };
        (0..self.rows.len())
            .take_while(|&row| is_title(row))
            .count()
    }

    /// Whether a row of the table's width that starts with `# ` is a comment, and not the header.
    fn is_comment(&self, row: usize, head: &Head) -> bool {
        let (cells, below) = (
            &self.rows[row].1,
            self.rows.get(row + 1).map_or(&[][..], |(_, cells)| cells),
        );
        let last = &self.rows[self.rows.len() - 1].1;
        let is_above_header = below
            .iter()
            .zip(last)
            .any(|(cell, last)| is_word(cell) && is_number(last));
        let is_prose = self.delimiter == b' '
            && (cells.iter().any(|cell| is_number(cell)) || !head.is_wanted(cells));
        is_commented(cells) && (is_above_header || is_commented(below) || is_prose)
    }

    /// The names in a comment above rows without a header, as NumPy writes them with whatever separator the user typed.
    pub fn commented_header(&self, titles: usize, head: &Head) -> Option<Vec<Vec<u8>>> {
        let words = |(_, cells): &Row| {
            let line = cells.join(&b' ');
            let words = line[1..]
                .split(|byte| b" \t,;|".contains(byte))
                .filter(|word| !word.is_empty());
            words.map(<[u8]>::to_vec).collect::<Vec<_>>()
        };
        let comments = self.rows[..titles]
            .iter()
            .filter(|(_, cells)| is_commented(cells))
            .map(words);
        let fits = |words: &Vec<Vec<u8>>| {
            words.len() == self.width && !words.iter().any(|word| is_number(word))
        };
        let candidates: Vec<_> = comments
            .filter(fits)
            .filter(|words| head.is_wanted(words))
            .collect();
        let is_named = |words: &&Vec<Vec<u8>>| {
            !head.wanted.is_empty()
                || words
                    .iter()
                    .any(|word| heading_key(&heading(word)) == "label")
        };
        // A sentence has a capital at its start alone.
        let is_capital = |word: &Vec<u8>| word[0].is_ascii_uppercase();
        let is_list = |words: &&Vec<Vec<u8>>| {
            titles == 1 && (!is_capital(&words[0]) || words.iter().all(is_capital))
        };
        candidates
            .iter()
            .rfind(is_named)
            .or(candidates.iter().find(is_list))
            .cloned()
    }
}

pub(super) fn filled(cells: &[Vec<u8>]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}
