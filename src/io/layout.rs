//! Working out a table's delimiter, decimal mark and header from its first lines.

use std::io::Read;

use csv::ByteRecord;

use super::cell::{is_missing, number, quoted, text};
use super::{LONGEST_LINE, TableReader};
use crate::base::{Error, ErrorKind, Result, ensure, fail};

/// The rows of a table that are not blank. A delimiter of `b' '` stands for any run of white space.
pub(super) struct Records<R> {
    reader: csv::Reader<Guarded<R>>,
    spaced: bool,
    raw: ByteRecord,
}

/// Refuses an endless line, and turns tabs into spaces if those delimit.
struct Guarded<R> {
    source: R,
    spaced: bool,
    unbroken: usize,
}

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.source.read(buffer)?;
        if self.spaced {
            buffer[..count].iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        self.unbroken += count;
        match self.unbroken > LONGEST_LINE {
            true => Err(std::io::Error::other(format!(
                "a row is longer than the limit of {LONGEST_LINE} bytes: look for a quote that is not closed"
            ))),
            false => Ok(count),
        }
    }
}

impl<R: Read> Records<R> {
    pub fn new(source: R, delimiter: u8) -> Self {
        let (mut builder, spaced) = (csv::ReaderBuilder::new(), delimiter == b' ');
        builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(1 << 16);
        Self { reader: builder.from_reader(Guarded { source, spaced, unbroken: 0 }), spaced, raw: ByteRecord::new() }
    }

    /// Reads the next row, and returns its line.
    pub fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        loop {
            self.reader.get_mut().unbroken = 0;
            let target = if self.spaced { &mut self.raw } else { &mut *record };
            if !self.reader.read_byte_record(target).map_err(|error| Error::new(ErrorKind::Io, error))? {
                return Ok(None);
            }
            let line = target.position().map_or(0, csv::Position::line);
            if self.spaced {
                record.clear();
                record.extend(self.raw.iter().filter(|cell| !cell.is_empty()));
            }
            if record.iter().any(|cell| !cell.trim_ascii().is_empty()) {
                return Ok(Some(line));
            }
        }
    }
}

type Row = (u64, Vec<Vec<u8>>);

pub(super) struct Layout {
    pub delimiter: u8,
    pub decimal_comma: bool,
    /// The rows before the data: titles and the header.
    pub skipped: usize,
    /// Each column's name. An empty one marks row names or padding.
    pub names: Vec<String>,
    /// The first rows of data.
    pub sample: Vec<Row>,
}

/// The table's first lines, split one way.
struct Reading {
    delimiter: u8,
    rows: Vec<Row>,
    width: usize,
}

fn is_number(cell: &[u8]) -> bool {
    number(cell, false).or_else(|| number(cell, true)).is_some()
}

impl Reading {
    fn new(head: &[u8], whole: bool, delimiter: u8) -> Result<Self> {
        let (mut records, mut record, mut rows) = (Records::new(head, delimiter), ByteRecord::new(), Vec::<Row>::new());
        while let Some(line) = records.next(&mut record)?.filter(|_| rows.len() <= 1000) {
            rows.push((line, record.iter().map(|cell| cell.trim_ascii().to_vec()).collect()));
        }
        if !whole && rows.len() > 1 {
            rows.pop();
        }
        // Titles come first, so the later half shows the width.
        let mut widths: Vec<usize> = rows[rows.len() / 2..].iter().map(|(_, cells)| cells.len()).collect();
        widths.sort_unstable();
        let width = widths.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map_or(0, |run| run[0]);
        Ok(Self { delimiter, rows, width })
    }

    fn body(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.rows[self.rows.len() / 2..]
            .iter()
            .filter(|(_, cells)| cells.len() == self.width)
            .flat_map(|(_, cells)| cells)
    }

    /// The right delimiter leaves the most whole numbers, and after that the most cells.
    fn merit(&self) -> (bool, usize, usize) {
        (self.width > 1, self.body().filter(|cell| is_number(cell)).count(), self.body().count())
    }

    /// Whether a row is a title or a note: it starts with a word, and leaves much of the table's width unused.
    fn is_title(&self, cells: &[Vec<u8>], used: usize) -> bool {
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        let note = cells[0].starts_with(b"#") && cells.len() != self.width
            || cells[0].to_ascii_lowercase().starts_with(b"sep=");
        note || !is_number(&cells[0]) && (filled + 1 < used || filled == 1 && used > 1 && !cells[0].is_empty())
    }
}

impl Layout {
    /// `whole` says whether `head` is the entire file.
    pub fn detect(head: &[u8], whole: bool, options: &TableReader) -> Result<Self> {
        if head.contains(&0) {
            text(b"\0", 1)?;
        }
        let reading = match options.delimiter {
            Some(delimiter) => Reading::new(head, whole, delimiter)?,
            None => {
                let readings = [b'|', b',', b';', b'\t']
                    .map(|delimiter| Reading::new(head, whole, delimiter))
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?;
                let (best, spaced) =
                    (readings.into_iter().max_by_key(Reading::merit), Reading::new(head, whole, b' ')?);
                // Spaces also occur inside cells, so they delimit only where nothing else does as well.
                match best.filter(|best| best.width > 1 || spaced.width < 2 || spaced.merit().1 == 0) {
                    Some(best)
                        if spaced.width <= best.width || !spaced.body().all(|cell| number(cell, false).is_some()) =>
                    {
                        best
                    }
                    _ => spaced,
                }
            }
        };
        ensure!(!reading.rows.is_empty(), Format, "the file is empty: it has no rows");

        let later = &reading.rows[reading.rows.len() / 2..];
        let used = (0..reading.width)
            .filter(|&j| later.iter().any(|(_, cells)| cells.get(j).is_some_and(|cell| !cell.is_empty())))
            .count();
        let titles = options
            .skip
            .unwrap_or_else(|| reading.rows.iter().take_while(|(_, cells)| reading.is_title(cells, used)).count());
        let Some(((line, first), rest)) = reading.rows.get(titles..).and_then(<[Row]>::split_first) else {
            return Err(fail!(
                Format,
                "no table was found below the first {titles} rows: check `skip_rows` and `delimiter`"
            ));
        };
        let header = match options.header {
            Some(header) => header,
            None => has_header(*line, first, rest, options)?,
        };
        let mut names = match header {
            true => first.iter().map(|cell| text(cell, *line).map(str::to_owned)).collect::<Result<Vec<_>>>()?,
            false => (0..reading.width)
                .map(|j| if j < used || used == 0 { format!("x{}", j + 1) } else { String::new() })
                .collect(),
        };
        let sample = reading.rows[titles + usize::from(header)..].to_vec();
        if names.len() + 1 == reading.width && !sample.is_empty() {
            // Either a delimiter ends each row of data, or R wrote row names without a heading.
            let padded = sample.iter().all(|(_, cells)| cells.last().is_some_and(Vec::is_empty));
            let mut firsts: Vec<_> = sample.iter().map(|(_, cells)| &cells[0]).collect();
            firsts.sort_unstable();
            let named = firsts.windows(2).all(|pair| pair[0] != pair[1])
                && firsts.iter().all(|cell| number(cell, false).is_none_or(|n| n.fract() == 0.0));
            if padded || named {
                names.insert(if padded { names.len() } else { 0 }, String::new());
            }
        }
        let decimal_comma = options.decimal_comma.map_or_else(|| has_decimal_commas(&sample), Ok)?;
        Ok(Self { delimiter: reading.delimiter, decimal_comma, skipped: titles + usize::from(header), names, sample })
    }
}

fn has_header(line: u64, first: &[Vec<u8>], rest: &[Row], options: &TableReader) -> Result<bool> {
    let below = |j: usize| rest.iter().filter_map(move |(_, cells)| cells.get(j)).filter(|cell| !is_missing(cell));
    let numeric = |j: &usize| 2 * below(*j).filter(|cell| is_number(cell)).count() > below(*j).count();
    let word = |cell: &Vec<u8>| !is_number(cell) && !is_missing(cell);
    let label = options.label.as_deref().unwrap_or("label");
    if first.iter().any(|cell| cell.eq_ignore_ascii_case(label.as_bytes()))
        || (0..first.len()).filter(numeric).any(|j| word(&first[j]))
    {
        return Ok(true);
    }
    if !first.iter().any(|cell| is_number(cell)) {
        return Ok(true);
    }
    let counts = first.len() > 3
        && first
            .iter()
            .filter(|cell| !cell.is_empty())
            .zip(0..)
            .all(|(cell, n)| number(cell, false) == Some(f64::from(n)));
    // A word that never comes back in a column of a few repeated ones is more likely a heading than a class.
    let lone = |j: usize| {
        word(&first[j])
            && below(j).all(|cell| *cell != first[j])
            && below(j).count() > 10 * below(j).collect::<std::collections::BTreeSet<_>>().len()
    };
    ensure!(
        !counts && !(0..first.len()).any(lone),
        Format,
        "line {line} could be a header or a row of data: set `header` to say which"
    );
    Ok(false)
}

fn has_decimal_commas(sample: &[Row]) -> Result<bool> {
    let cells = || sample.iter().flat_map(|(line, cells)| cells.iter().map(move |cell| (line, cell)));
    let with = |mark: u8| cells().filter(move |(_, cell)| cell.contains(&mark) && number(cell, mark == b',').is_some());
    let groups_thousands = |cell: &[u8]| {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        (5..=7).contains(&digits.len()) && digits[digits.len() - 4] == b',' && digits[0] != b'0'
    };
    match with(b',').next() {
        Some((line, cell)) if with(b',').count() > with(b'.').count() => {
            let clear = with(b',').any(|(_, cell)| !groups_thousands(cell));
            ensure!(
                clear,
                Format,
                "line {line}: in {}, the comma could mark decimals or thousands. Set `decimal_comma`, or save without grouping",
                quoted(cell)
            );
            Ok(true)
        }
        _ => Ok(false),
    }
}
