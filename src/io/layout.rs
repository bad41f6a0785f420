//! Working out a table's delimiter, titles and header from its first lines.

use std::collections::BTreeSet;
use std::io::Read;

use super::cell::{fold, is_missing, not_text, number, quoted, text};
use super::coding::Scheme;
use super::records::Records;
use super::{LibsvmReader, TableReader};
use crate::base::{Error, ErrorKind, Result, ensure, fail};

type Row = (u64, Vec<Vec<u8>>);

pub(super) struct Layout {
    pub delimiter: u8,
    /// The rows before the data: titles and the header.
    pub skipped: usize,
    /// Each column's name. An empty one marks row names or padding.
    pub names: Vec<String>,
    /// Whether the header is one short, and the first column is taken for R's row names.
    pub has_row_names: bool,
    /// The first rows of data.
    pub sample: Vec<Row>,
    /// The error for a cell in single quotes, if the first rows have one.
    single_quotes: Option<Error>,
}

/// The start of a file.
struct Head<'a> {
    bytes: Vec<u8>,
    is_whole: bool,
    options: &'a TableReader,
    /// The keys of the headings that the options or the coding ask for.
    wanted: Vec<String>,
}

/// The layout shows in this many rows, if it does at all.
const SAMPLE_ROWS: usize = 1000;

impl<'a> Head<'a> {
    fn read(source: &mut dyn Read, options: &'a TableReader) -> Result<Self> {
        let (mut bytes, mut is_whole) = (Vec::new(), false);
        let lines = |bytes: &[u8]| memchr::memchr2_iter(b'\n', b'\r', bytes).count();
        // Fifty rows, of which each may end in two bytes.
        let enough = options.skip.unwrap_or(0).saturating_add(50).saturating_mul(2);
        while !is_whole && bytes.len() < 1 << 24 && lines(&bytes) < enough {
            let more = bytes.len().max(1 << 15);
            is_whole = source.take(more as u64).read_to_end(&mut bytes)? < more;
        }
        let coded = match options.coding.as_ref().map(|coding| &coding.scheme) {
            Some(Scheme::Columns { features, .. }) => &features[..],
            _ => &[],
        };
        let named = options.label.iter().chain(&options.weight).chain(options.columns.iter().flatten());
        let wanted = named.chain(coded.iter().map(|feature| &feature.name)).map(|name| heading_key(name)).collect();
        Ok(Self { bytes, is_whole, options, wanted })
    }

    /// Whether a row has every heading that is asked for.
    fn is_wanted(&self, cells: &[Vec<u8>]) -> bool {
        let keys: BTreeSet<String> = cells.iter().map(|cell| heading_key(&heading(cell))).collect();
        self.wanted.iter().all(|key| keys.contains(key))
    }
}

/// The table's first lines, split one way.
struct Reading {
    delimiter: u8,
    rows: Vec<Row>,
    width: usize,
}

/// The rows that show the table's shape, since comments and titles come first.
fn later_half(rows: &[Row]) -> &[Row] {
    let comments = rows.iter().take_while(|(_, cells)| is_commented(cells)).count().min(rows.len().saturating_sub(1));
    &rows[comments.max(rows.len() / 2)..]
}

fn is_commented(cells: &[Vec<u8>]) -> bool {
    cells.first().is_some_and(|cell| cell == b"#" || cell.starts_with(b"# "))
}

fn is_word(cell: &[u8]) -> bool {
    !is_number(cell) && !is_missing(cell)
}

fn is_number(cell: &[u8]) -> bool {
    number(cell, false).or_else(|| number(cell, true)).is_some()
}

impl Reading {
    fn new(head: &Head, delimiter: u8) -> Result<Self> {
        let mut records = Records::new(&head.bytes[..], delimiter, head.options.quotation_mark());
        let (mut record, mut rows) = (records.skip(head.options.skip.unwrap_or(0))?, Vec::<Row>::new());
        while rows.len() <= SAMPLE_ROWS && records.next(&mut record)? {
            rows.push((record.line, record.cells().map(<[u8]>::to_vec).collect()));
        }
        // The last row may have been cut short, or be a note.
        let notes = head.options.skip_last.filter(|_| rows.len() <= SAMPLE_ROWS).unwrap_or(0);
        rows.truncate(rows.len().saturating_sub(if head.is_whole { notes } else { 1 }).max(1));
        let mut widths: Vec<usize> = later_half(&rows).iter().map(|(_, cells)| cells.len()).collect();
        widths.sort_unstable();
        let width = widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0]);
        Ok(Self { delimiter, rows, width })
    }

    fn body(&self) -> impl Iterator<Item = &Vec<u8>> {
        later_half(&self.rows).iter().filter(|(_, cells)| cells.len() == self.width).flat_map(|(_, cells)| cells)
    }

    fn numbers(&self) -> usize {
        self.body().filter(|cell| is_number(cell)).count()
    }

    fn is_even(&self) -> bool {
        self.rows.iter().all(|(_, cells)| cells.len() == self.width)
    }

    /// The right delimiter cuts all rows alike. After that it leaves the most numbers whole, and then the most cells.
    fn merit(&self) -> (bool, bool, usize, usize) {
        (self.width > 1, self.is_even(), self.numbers(), self.body().count())
    }

    /// The reading with the likeliest delimiter.
    fn best(head: &Head) -> Result<Self> {
        if let Some(style) = head.options.coding.as_ref().and_then(|coding| coding.style.as_ref()) {
            let same = Self::new(head, style.delimiter)?;
            if !head.wanted.is_empty() && same.rows.first().is_some_and(|(_, cells)| head.is_wanted(cells)) {
                return Ok(same);
            }
        }
        let mut best = Self::new(head, b',')?;
        for delimiter in [b'|', b';', b'\t'].into_iter().filter(|delimiter| head.bytes.contains(delimiter)) {
            let other = Self::new(head, delimiter)?;
            best = if other.merit() >= best.merit() { other } else { best };
        }
        // Spaces also occur inside cells, so they delimit only where nothing else does as well.
        let spaced = Self::new(head, b' ')?;
        let has_no_other =
            best.width < 2 || spaced.is_even() && best.rows.first().is_some_and(|(_, cells)| cells.len() == 1);
        let alone = has_no_other && spaced.width > 1 && spaced.numbers() > 0;
        let finer = spaced.width > best.width && spaced.body().all(|cell| number(cell, false).is_some());
        Ok(if alone || finer { spaced } else { best })
    }

    /// Whether any row of the later half has a value in a column.
    fn is_used(&self, j: usize) -> bool {
        later_half(&self.rows).iter().any(|(_, cells)| cells.get(j).is_some_and(|cell| !cell.is_empty()))
    }

    /// The number of titles and notes at the top. Each starts with a word, and leaves much of the table's width unused.
    fn titles(&self, head: &Head) -> usize {
        let used = (0..self.width).filter(|&j| self.is_used(j)).count();
        let is_title = |row: usize| {
            let cells = &self.rows[row].1;
            let Some(first) = cells.first() else { return false };
            if first.starts_with(b"#") && (cells.len() != self.width || self.is_comment(row, head)) {
                return true;
            }
            let short = filled(cells) + 1 < used || filled(cells) == 1 && used > 1 && !first.is_empty();
            let is_header = || head.wanted.len() > 1 && head.is_wanted(cells);
            first.to_ascii_lowercase().starts_with(b"sep=") || short && !is_number(first) && !is_header()
        };
        (0..self.rows.len()).take_while(|&row| is_title(row)).count()
    }

    /// Whether a row of the table's width that starts with `# ` is a comment, and not the header.
    fn is_comment(&self, row: usize, head: &Head) -> bool {
        let (cells, below) = (&self.rows[row].1, self.rows.get(row + 1).map_or(&[][..], |(_, cells)| cells));
        let last = &self.rows[self.rows.len() - 1].1;
        let is_above_header = below.iter().zip(last).any(|(cell, last)| is_word(cell) && is_number(last));
        let is_prose = self.delimiter == b' ' && (cells.iter().any(|cell| is_number(cell)) || !head.is_wanted(cells));
        is_commented(cells) && (is_above_header || is_commented(below) || is_prose)
    }

    /// The names in a comment above rows without a header, as NumPy writes them with whatever separator the user typed.
    fn commented_header(&self, titles: usize, head: &Head) -> Option<Vec<Vec<u8>>> {
        let words = |(_, cells): &Row| {
            let line = cells.join(&b' ');
            let words = line[1..].split(|byte| b" \t,;|".contains(byte)).filter(|word| !word.is_empty());
            words.map(<[u8]>::to_vec).collect::<Vec<_>>()
        };
        let comments = self.rows[..titles].iter().filter(|(_, cells)| is_commented(cells)).map(words);
        let fits = |words: &Vec<Vec<u8>>| words.len() == self.width && !words.iter().any(|word| is_number(word));
        let candidates: Vec<_> = comments.filter(fits).filter(|words| head.is_wanted(words)).collect();
        let is_named = |words: &&Vec<Vec<u8>>| {
            !head.wanted.is_empty() || words.iter().any(|word| heading_key(&heading(word)) == "label")
        };
        // A sentence has a capital at its start alone.
        let is_capital = |word: &Vec<u8>| word[0].is_ascii_uppercase();
        let is_list = |words: &&Vec<Vec<u8>>| titles == 1 && (!is_capital(&words[0]) || words.iter().all(is_capital));
        candidates.iter().rfind(is_named).or(candidates.iter().find(is_list)).cloned()
    }
}

fn filled(cells: &[Vec<u8>]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

impl Layout {
    /// The layout, and the bytes that were read to find it.
    pub fn detect(source: &mut dyn Read, options: &TableReader) -> Result<(Self, Vec<u8>)> {
        let head = Head::read(source, options)?;
        if head.bytes.contains(&0) {
            return Err(not_text(&head.bytes));
        }
        let reading = match options.delimiter {
            Some(delimiter) => Reading::new(&head, delimiter)?,
            None if is_libsvm(&head.bytes) => {
                return Err(fail!(
                    Format,
                    "this is LIBSVM text: read it as that, or if it is a table, set `delimiter`"
                ));
            }
            None => Reading::best(&head)?,
        };
        let single_quotes = single_quotes(&reading.rows).filter(|_| options.quote.is_none());
        let layout = Self::new(&reading, &head).map_err(|error| single_quotes.clone().unwrap_or(error))?;
        Ok((Self { single_quotes, ..layout }, head.bytes))
    }

    fn new(reading: &Reading, head: &Head) -> Result<Self> {
        let (options, skip) = (head.options, head.options.skip.unwrap_or(0));
        ensure!(!reading.rows.is_empty() || skip > 0, Format, "the file is empty: it has no rows");

        let titles = if options.skip.is_some() { 0 } else { reading.titles(head) };
        let Some(((line, first), rest)) = reading.rows[titles..].split_first() else {
            return Err(fail!(
                Format,
                "no table was found below the first {} rows: check `skip_rows` and `delimiter`",
                skip + titles
            ));
        };
        let commented = reading.commented_header(titles, head).filter(|_| options.header != Some(false));
        // Below a header in a comment, a row with numbers is data.
        let is_data = commented.is_some() && first.iter().any(|cell| is_number(cell));
        let header = !is_data && options.header.map_or_else(|| has_header(*line, first, rest, options), Ok)?;
        // Without a header below it, a supposed title may be a row of data with gaps.
        let gappy =
            |(_, cells): &&Row| !header && cells.len() == reading.width && filled(cells) > 1 && !is_commented(cells);
        if let Some((line, _)) = reading.rows[..titles].iter().find(gappy) {
            return Err(fail!(Format, "line {line} could be a title or a row with gaps: set `skip_rows` to say which"));
        }
        let sample = reading.rows[titles + usize::from(header)..].to_vec();
        let mut names = if header {
            headings(first)
        } else if let Some(words) = commented {
            headings(&words)
        } else {
            let rows = || sample.iter().map(|(_, cells)| cells);
            let width = rows().map(Vec::len).max().filter(|_| options.fill_short_rows).unwrap_or(reading.width);
            let last = (0..width).rfind(|&j| rows().any(|cells| cells.get(j).is_some_and(|cell| !cell.is_empty())));
            (0..width).map(|j| if Some(j) <= last { format!("x{}", j + 1) } else { String::new() }).collect()
        };
        // With a header that is one short, either a delimiter ends each row of data, or R wrote row names.
        let is_padded = sample.iter().all(|(_, cells)| cells.last().is_some_and(Vec::is_empty));
        let has_row_names = header && names.len() + 1 == reading.width && names.len() > 1 && !is_padded;
        if has_row_names {
            names.insert(0, String::new());
        }
        let (delimiter, skipped) = (reading.delimiter, skip + titles + usize::from(header));
        Ok(Self { delimiter, skipped, names, has_row_names, sample, single_quotes: None })
    }

    /// Blames a fault of format on single quotes, if there are any: they hide numbers, headings and delimiters alike.
    pub fn explain(&self, error: Error) -> Error {
        self.single_quotes.clone().filter(|_| error.kind() == ErrorKind::Format).unwrap_or(error)
    }
}

fn single_quotes(rows: &[Row]) -> Option<Error> {
    rows.iter().find_map(|(line, cells)| {
        let opening = cells.iter().position(|cell| cell.len() > 1 && cell.starts_with(b"'"))?;
        let shown = quoted(&cells[opening]);
        let is_closed = cells[opening..].iter().any(|cell| cell.ends_with(b"'"));
        is_closed.then(|| fail!(Format, "line {line}: {shown} is in single quotes: set `quote` to \"'\""))
    })
}

/// A column's name. pandas makes one up for a column that had none. Bytes that are no UTF-8 matter only if it is used.
fn heading(cell: &[u8]) -> String {
    let is_made_up = cell.strip_prefix(b"Unnamed: ").is_some_and(is_number);
    text(String::from_utf8_lossy(cell).as_bytes()).ok().filter(|_| !is_made_up).unwrap_or_default()
}

/// The names in a header, without the `# ` that marks it as a comment. That of `# of rooms` is part of the name.
fn headings(cells: &[Vec<u8>]) -> Vec<String> {
    let mut names: Vec<String> = cells.iter().map(|cell| heading(cell)).collect();
    if names.iter().rposition(|name| name.starts_with("# ")) == Some(0) && !fold(&names[0]).starts_with("# of ") {
        names[0] = names[0][2..].trim_start().to_owned();
    }
    names
}

/// What a heading is found by.
pub(super) fn heading_key(name: &str) -> String {
    fold(name.strip_prefix('#').unwrap_or(name))
}

/// Whether the first whole lines are labels with `index:value` pairs.
fn is_libsvm(head: &[u8]) -> bool {
    let lines = &head[..memchr::memrchr2(b'\n', b'\r', head).unwrap_or(head.len())];
    LibsvmReader::new()
        .parse(&mut { lines }, usize::MAX, &mut |_| Ok(()))
        .is_ok_and(|coding| coding.feature_count() > 0)
}

fn has_header(line: u64, first: &[Vec<u8>], rest: &[Row], options: &TableReader) -> Result<bool> {
    let label = options.label.as_deref().unwrap_or("label");
    if first.iter().any(|cell| is_word(cell) && cell.eq_ignore_ascii_case(label.as_bytes())) {
        return Ok(true);
    }
    let below = |j: usize| rest.iter().filter_map(move |(_, cells)| cells.get(j)).filter(|cell| !is_missing(cell));
    let words = || (0..first.len()).filter(|&j| is_word(&first[j]));
    let recurs = |j: usize| below(j).any(|cell| *cell == first[j]);
    let numbers = first.iter().filter(|cell| is_number(cell)).count();
    let over_numbers = words().any(|j| 2 * below(j).filter(|cell| is_number(cell)).count() > below(j).count());

    // pandas numbers unnamed columns from 0, and people from 1 or by the year.
    let figures: Vec<f64> =
        first.iter().filter_map(|cell| number(cell, false).filter(|_| !cell.contains(&b'.'))).collect();
    let counts = figures.len() == numbers && figures.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let from_zero = counts && figures.first() == Some(&0.0);

    let header = over_numbers || numbers == 0;
    let doubtful = if over_numbers {
        // A row of data with a stray word has as many numbers, and ends like the rows below.
        numbers >= words().count() && first.last().is_some_and(|cell| is_number(cell) || recurs(first.len() - 1))
    } else if header {
        words().count() > 0 && 2 * words().filter(|&j| recurs(j)).count() > words().count()
    } else {
        // A word that never comes back among a few repeated ones is no class.
        let lone = |j: usize| !recurs(j) && below(j).count() > 10 * below(j).collect::<BTreeSet<_>>().len();
        // A mere `0,1` is a likely row too, unless it is the only one without a decimal point.
        let pointed = |j: usize| below(j).count() > 10 && below(j).all(|cell| cell.contains(&b'.'));
        let numbered = match words().next() {
            None => from_zero && (numbers > 2 || numbers == 2 && (first[0].is_empty() || pointed(0) || pointed(1))),
            Some(_) => !words().any(recurs) && (from_zero && numbers >= 2 || counts && numbers >= 3),
        };
        // Any distinct whole numbers stand out above columns that all have decimals.
        let is_whole = |j: &usize| is_number(&first[*j]) && !first[*j].contains(&b'.');
        let above_decimals: BTreeSet<_> =
            (0..first.len()).filter(is_whole).filter(|&j| pointed(j)).map(|j| &first[j]).collect();
        numbered || above_decimals.len() >= 2 || words().any(lone)
    };
    ensure!(!doubtful, Format, "line {line} could be a header or a row of data: set `header` to say which");
    Ok(header)
}
