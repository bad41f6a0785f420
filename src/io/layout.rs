//! Where a table's data starts, and what its columns are called.

use std::sync::Arc;

use super::cell::{not_text, quoted};
use super::header::{Row, has_header, headings, is_number};
use super::lines::Lines;
use super::reading::{Head, Reading, filled, is_commented};
use super::{LibsvmReader, TableReader};
use crate::outcomes::{Error, ErrorKind, Result, ensure, fail};

#[derive(Clone)]
pub(super) struct Layout {
    pub delimiter: u8,
    /// The rows before the data: titles and the header.
    pub skipped: usize,
    /// Each column's name. An empty one marks row names or padding.
    pub names: Vec<String>,
    /// Whether the header is one short, and the first column is taken for R's row names.
    pub has_row_names: bool,
    /// The first rows of data.
    pub sample: Arc<[Row]>,
    /// The error for a cell in single quotes, if the first rows have one.
    single_quotes: Option<Error>,
}

impl Layout {
    /// It consumes no line.
    pub fn detect(lines: &mut Lines<'_>, options: &TableReader) -> Result<Self> {
        options.validate()?;
        let head = Head::read(lines, options)?;
        if head.bytes.contains(&0) {
            return Err(not_text(head.bytes));
        }
        let reading = match options.delimiter {
            Some(delimiter) => Reading::new(&head, delimiter),
            None if is_libsvm(head.bytes) => {
                return Err(fail!(
                    Format,
                    "this is LIBSVM text: read it as that, or if it is a table, set `delimiter`"
                ));
            }
            None => Reading::best(&head),
        };
        reading.check_closed()?;
        let has_usual_quotes = options.quote.is_none() && options.quotation_mark().is_some();
        let single_quotes = single_quotes(&reading.rows).filter(|_| has_usual_quotes);
        match Self::new(&reading, &head) {
            Ok(layout) => Ok(Self {
                single_quotes,
                ..layout
            }),
            Err(error) => Err(single_quotes.unwrap_or(error)),
        }
    }

    fn new(reading: &Reading, head: &Head) -> Result<Self> {
        let (options, skip) = (head.options, head.options.skip.unwrap_or(0));
        ensure!(
            !reading.rows.is_empty() || skip > 0,
            Format,
            "the file is empty: it has no rows"
        );

        let titles = if options.skip.is_some() {
            0
        } else {
            reading.titles(head)
        };
        let Some(((line, first), rest)) = reading.rows[titles..].split_first() else {
            return Err(fail!(
                Format,
                "no table was found below the first {} rows: check `skip_rows` and `delimiter`",
                skip + titles
            ));
        };
        let commented = reading
            .commented_header(titles, head)
            .filter(|_| options.header != Some(false));
        // Below a header in a comment, a row with numbers is data.
        let is_data = commented.is_some() && first.iter().any(|cell| is_number(cell));
        let header = !is_data
            && options
                .header
                .map_or_else(|| has_header(*line, first, rest, options), Ok)?;
        // Without a header below it, a supposed title may be a row of data with missing values.
        let incomplete_column = |(_, cells): &&Row| {
            !header && cells.len() == reading.width && filled(cells) > 1 && !is_commented(cells)
        };
        if let Some((line, _)) = reading.rows[..titles].iter().find(incomplete_column) {
            return Err(fail!(
                Format,
                "line {line} could be a title or a row with missing values: set `skip_rows` to say which"
            ));
        }
        let sample = reading.rows[titles + usize::from(header)..].to_vec();
        let mut names = if header {
            headings(first)
        } else if let Some(words) = commented {
            headings(&words)
        } else {
            let rows = || sample.iter().map(|(_, cells)| cells);
            let width = rows()
                .map(Vec::len)
                .max()
                .filter(|_| options.fill_short_rows)
                .unwrap_or(reading.width);
            let last = (0..width)
                .rfind(|&j| rows().any(|cells| cells.get(j).is_some_and(|cell| !cell.is_empty())));
            (0..width)
                .map(|j| {
                    if Some(j) <= last {
                        format!("x{}", j + 1)
                    } else {
                        String::new()
                    }
                })
                .collect()
        };
        // With a header that is one short, either a delimiter ends each row of data, or R wrote row names.
        let is_padded = sample
            .iter()
            .all(|(_, cells)| cells.last().is_some_and(Vec::is_empty));
        let has_row_names =
            header && names.len() + 1 == reading.width && names.len() > 1 && !is_padded;
        if has_row_names {
            names.insert(0, String::new());
        }
        let (delimiter, skipped) = (reading.delimiter, skip + titles + usize::from(header));
        Ok(Self {
            delimiter,
            skipped,
            names,
            has_row_names,
            sample: sample.into(),
            single_quotes: None,
        })
    }

    /// Blames a fault of format on single quotes, if there are any: they hide numbers, headings and delimiters alike.
    pub fn explain(&self, error: Error) -> Error {
        self.single_quotes
            .clone()
            .filter(|_| error.kind() == ErrorKind::Format)
            .unwrap_or(error)
    }
}

fn single_quotes(rows: &[Row]) -> Option<Error> {
    rows.iter().find_map(|(line, cells)| {
        let opening = cells
            .iter()
            .position(|cell| cell.len() > 1 && cell.starts_with(b"'"))?;
        let shown = quoted(&cells[opening]);
        let is_closed = cells[opening..].iter().any(|cell| cell.ends_with(b"'"));
        is_closed.then(|| {
            fail!(
                Format,
                "line {line}: {shown} is in single quotes: set `quote` to \"'\""
            )
        })
    })
}

/// Whether some lines are labels with `index:value` pairs.
fn is_libsvm(mut lines: &[u8]) -> bool {
    LibsvmReader::new()
        .parse(&mut lines, 0, usize::MAX, &mut |_| Ok(()))
        .is_ok_and(|coding| coding.feature_count() > 0)
}
