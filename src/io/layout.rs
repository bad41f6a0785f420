//! Working out a table's delimiter, decimal mark and header from its first lines.

use std::collections::BTreeSet;

use super::cell::{is_missing, not_text, number, quoted, text};
use super::records::{Record, Records};
use super::{LibsvmReader, TableReader};
use crate::base::{Result, ensure, fail};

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
    fn new(head: &[u8], whole: bool, skip: usize, delimiter: u8) -> Result<Self> {
        let (mut records, mut record, mut rows) = (Records::new(head, delimiter), Record::default(), Vec::<Row>::new());
        records.skip(skip)?;
        while rows.len() <= 1000 && records.next(&mut record)? {
            rows.push((record.line, record.cells().map(<[u8]>::to_vec).collect()));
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

    /// The reading with the likeliest delimiter.
    fn best(head: &[u8], whole: bool, skip: usize) -> Result<Self> {
        let mut best = Self::new(head, whole, skip, b',')?;
        for delimiter in [b'|', b';', b'\t'].into_iter().filter(|delimiter| head.contains(delimiter)) {
            let other = Self::new(head, whole, skip, delimiter)?;
            best = if other.merit() >= best.merit() { other } else { best };
        }
        // Spaces also occur inside cells, so they delimit only where nothing else does as well.
        let spaced = Self::new(head, whole, skip, b' ')?;
        let alone = best.width < 2 && spaced.width > 1 && spaced.merit().1 > 0;
        let finer = spaced.width > best.width && spaced.body().all(|cell| number(cell, false).is_some());
        Ok(if alone || finer { spaced } else { best })
    }

    /// Whether any row of the later half has a value in a column.
    fn is_used(&self, j: usize) -> bool {
        self.rows[self.rows.len() / 2..].iter().any(|(_, cells)| cells.get(j).is_some_and(|cell| !cell.is_empty()))
    }

    /// The number of titles and notes at the top. Each starts with a word, and leaves much of the table's width unused.
    fn titles(&self) -> usize {
        let used = (0..self.width).filter(|&j| self.is_used(j)).count();
        let is_title = |cells: &[Vec<u8>]| {
            let Some(first) = cells.first() else { return false };
            let note =
                first.starts_with(b"#") && cells.len() != self.width || first.to_ascii_lowercase().starts_with(b"sep=");
            let short = filled(cells) + 1 < used || filled(cells) == 1 && used > 1 && !first.is_empty();
            note || short && !is_number(first)
        };
        self.rows.iter().take_while(|(_, cells)| is_title(cells)).count()
    }
}

fn filled(cells: &[Vec<u8>]) -> usize {
    cells.iter().filter(|cell| !cell.is_empty()).count()
}

impl Layout {
    /// `whole` says whether `head` is the entire file.
    pub fn detect(head: &[u8], whole: bool, options: &TableReader) -> Result<Self> {
        if head.contains(&0) {
            return Err(not_text());
        }
        let skip = options.skip.unwrap_or(0);
        let reading = match options.delimiter {
            Some(delimiter) => Reading::new(head, whole, skip, delimiter)?,
            None if is_libsvm(head) => {
                return Err(fail!(
                    Format,
                    "this is LIBSVM text: read it as that, or if it is a table, set `delimiter`"
                ));
            }
            None => Reading::best(head, whole, skip)?,
        };
        ensure!(!reading.rows.is_empty() || skip > 0, Format, "the file is empty: it has no rows");

        let titles = if options.skip.is_some() { 0 } else { reading.titles() };
        let Some(((line, first), rest)) = reading.rows[titles..].split_first() else {
            return Err(fail!(
                Format,
                "no table was found below the first {} rows: check `skip_rows` and `delimiter`",
                skip + titles
            ));
        };
        let header = options.header.map_or_else(|| has_header(*line, first, rest, options), Ok)?;
        // Without a header below it, a supposed title may be a row of data with gaps.
        let gappy = |(_, cells): &&Row| !header && cells.len() == reading.width && filled(cells) > 1;
        if let Some((line, _)) = reading.rows[..titles].iter().find(gappy) {
            return Err(fail!(Format, "line {line} could be a title or a row with gaps: set `skip_rows` to say which"));
        }
        let sample = reading.rows[titles + usize::from(header)..].to_vec();
        let mut names = if header {
            let names = first.iter().map(|cell| heading(cell)).collect::<Result<Vec<_>>>();
            names.map_err(|error| error.within(format_args!("line {line}")))?
        } else {
            let last = (0..reading.width).rfind(|&j| reading.is_used(j));
            (0..reading.width).map(|j| if Some(j) <= last { format!("x{}", j + 1) } else { String::new() }).collect()
        };
        if names.len() + 1 == reading.width && !sample.is_empty() {
            // Either a delimiter ends each row of data, or R wrote row names without a heading.
            if sample.iter().all(|(_, cells)| cells.last().is_some_and(Vec::is_empty)) {
                names.push(String::new());
            } else if names.len() > 1 && has_row_names(&sample, reading.delimiter) {
                names.insert(0, String::new());
            }
        }
        let (delimiter, skipped) = (reading.delimiter, skip + titles + usize::from(header));
        let decimal_comma = options.decimal_comma.map_or_else(|| has_decimal_commas(&sample, delimiter), Ok)?;
        Ok(Self { delimiter, decimal_comma, skipped, names, sample })
    }
}

/// A column's name. pandas makes one up for a column that had none.
fn heading(cell: &[u8]) -> Result<String> {
    if cell.strip_prefix(b"Unnamed: ").is_some_and(is_number) { Ok(String::new()) } else { text(cell) }
}

/// Whether the first whole lines are labels with `index:value` pairs.
fn is_libsvm(head: &[u8]) -> bool {
    let lines = &head[..memchr::memrchr2(b'\n', b'\r', head).unwrap_or(head.len())];
    LibsvmReader::new()
        .parse(&mut { lines }, usize::MAX, &mut |_| Ok(()))
        .is_ok_and(|coding| coding.feature_count() > 0)
}

/// Whether the first cells are distinct words or whole numbers. Before a comma, a number could instead be the whole part
/// of a decimal, so there it has to count the rows.
fn has_row_names(sample: &[Row], delimiter: u8) -> bool {
    let firsts = || sample.iter().filter_map(|(_, cells)| cells.first());
    let is_name = |(cell, row): (&Vec<u8>, u32)| {
        number(cell, false).is_none_or(|n| if delimiter == b',' { n == f64::from(row) } else { n.fract() == 0.0 })
    };
    let distinct = firsts().collect::<BTreeSet<_>>().len() == sample.len();
    distinct && [0, 1].into_iter().any(|start| firsts().zip(start..).all(is_name))
}

fn has_header(line: u64, first: &[Vec<u8>], rest: &[Row], options: &TableReader) -> Result<bool> {
    let label = options.label.as_deref().unwrap_or("label");
    let is_word = |cell: &Vec<u8>| !is_number(cell) && !is_missing(cell);
    if first.iter().any(|cell| is_word(cell) && cell.eq_ignore_ascii_case(label.as_bytes())) {
        return Ok(true);
    }
    let below = |j: usize| rest.iter().filter_map(move |(_, cells)| cells.get(j)).filter(|cell| !is_missing(cell));
    let words = || (0..first.len()).filter(|&j| is_word(&first[j]));
    let recurs = |j: usize| below(j).any(|cell| *cell == first[j]);
    let numbers = first.iter().filter(|cell| is_number(cell)).count();
    let over_numbers = words().any(|j| 2 * below(j).filter(|cell| is_number(cell)).count() > below(j).count());

    let header = over_numbers || numbers == 0;
    let doubtful = if over_numbers {
        // A row of data with a stray word has as many numbers, and ends like the rows below.
        numbers >= words().count() && first.last().is_some_and(|cell| is_number(cell) || recurs(first.len() - 1))
    } else if header {
        words().count() > 0 && 2 * words().filter(|&j| recurs(j)).count() > words().count()
    } else {
        // pandas numbers unnamed columns from 0. A word that never comes back among a few repeated ones is no class.
        let counted = first.iter().filter(|cell| !cell.is_empty()).zip(0..);
        let lone = |j: usize| !recurs(j) && below(j).count() > 10 * below(j).collect::<BTreeSet<_>>().len();
        // A mere `0,1` is a likely row too, unless it is the only one without a decimal point.
        let pointed = |j: usize| below(j).count() > 10 && below(j).all(|cell| cell.contains(&b'.'));
        let telling = numbers > 2 || numbers == 2 && (first[0].is_empty() || pointed(0) || pointed(1));
        telling && counted.into_iter().all(|(cell, n)| *cell == n.to_string().as_bytes()) || words().any(lone)
    };
    ensure!(!doubtful, Format, "line {line} could be a header or a row of data: set `header` to say which");
    Ok(header)
}

fn has_decimal_commas(sample: &[Row], delimiter: u8) -> Result<bool> {
    let cells = || sample.iter().flat_map(|(line, cells)| cells.iter().map(move |cell| (line, cell)));
    let with = |mark: u8| cells().filter(move |(_, cell)| cell.contains(&mark) && number(cell, mark == b',').is_some());
    let comma = with(b',').count() > with(b'.').count();
    let mark = if comma { b',' } else { b'.' };
    let groups_thousands = |cell: &[u8]| {
        let digits = cell.strip_prefix(b"-").unwrap_or(cell);
        (5..=7).contains(&digits.len()) && digits[digits.len() - 4] == mark && digits[0] != b'0'
    };
    // Semicolons come from the countries that write a thousand as 1.000.
    let doubtful = (comma || delimiter == b';') && with(mark).all(|(_, cell)| groups_thousands(cell));
    match with(mark).next().filter(|_| doubtful) {
        Some((line, cell)) => Err(fail!(
            Format,
            "line {line}: in {}, the `{}` could mark decimals or thousands. For decimals, set `decimal_comma` to {comma}; else save without grouping",
            quoted(cell),
            char::from(mark)
        )),
        None => Ok(comma),
    }
}
