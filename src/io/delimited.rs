use std::io::Read;
use std::path::Path;

use csv::ByteRecord;

use super::cell::{is_missing, number, quoted};
use super::class::check_discrete;
use super::layout::{Layout, Records};
use super::schema::{Schema, Source};
use super::{Class, Coding, Table, from_path};
use crate::base::{Error, Result, ensure, fail, limits};
use crate::data::Features;
use crate::kernel::{Dense, Design};

/// Reads a table of UTF-8 text that is delimited by commas, semicolons, tabs, bars or white space.
///
/// It works out the delimiter, the decimal mark, and any title, header or row names from the first lines. Where those
/// are ambiguous, the error names the option to set. Columns of text become indicators, with the first sorted level as
/// the base. Column names are matched in any letter case.
///
/// ```
/// use logitron::io::TableReader;
///
/// let text = "Trial results\n\nage,city,won\n31,Oslo,1\n,Rome,0\n45,Rome,0\n";
/// let table = TableReader::new().label("won").drop_incomplete().read(text.as_bytes())?;
/// assert_eq!(table.features().to_matrix().as_slice(), [31.0, 45.0, 0.0, 1.0]);
/// assert_eq!(table.dropped_rows(), 1);
/// # Ok::<(), logitron::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableReader {
    pub(super) label: Option<String>,
    pub(super) weight: Option<String>,
    pub(super) columns: Option<Vec<String>>,
    pub(super) categorical: Vec<String>,
    pub(super) coding: Option<Coding>,
    pub(super) delimiter: Option<u8>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) header: Option<bool>,
    pub(super) skip: Option<usize>,
    case_sensitive: Option<bool>,
    drop_incomplete: bool,
}

/// Some rows as they were read: a word stands as its number, because the levels are known only at the end.
#[derive(Default)]
pub(crate) struct Batch {
    pub rows: usize,
    pub cells: Vec<f64>,
    pub labels: Vec<Class>,
    pub weights: Vec<f64>,
}

/// What is known once a whole table has been read.
#[derive(Debug)]
pub(crate) struct Summary {
    pub coding: Coding,
    pub weighted: bool,
    pub dropped: usize,
    ranks: Vec<Option<Vec<usize>>>,
}

impl TableReader {
    /// A reader that takes the column `label`, or else the last one, as the label and all others as features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the column of labels. Without a header, the columns are called `x1`, `x2` and so on.
    pub fn label(self, name: impl Into<String>) -> Self {
        Self { label: Some(name.into()), ..self }
    }

    /// Names a column of weights.
    pub fn weight(self, name: impl Into<String>) -> Self {
        Self { weight: Some(name.into()), ..self }
    }

    /// Names the columns of features, in the order wanted.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Names columns to turn into indicators even if they hold numbers.
    pub fn categorical(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { categorical: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Reads the same columns and levels as an earlier table had. The labels may then be absent.
    pub fn coding(self, coding: &Coding) -> Self {
        Self { coding: Some(coding.clone()), ..self }
    }

    /// Leaves out and counts the rows with a missing cell in a column that is used, in place of an error.
    ///
    /// A cell is missing if it is empty or, in any letter case, `NA`, `N/A`, `#N/A`, `NaN`, `null`, `?` or `.`.
    pub fn drop_incomplete(self) -> Self {
        Self { drop_incomplete: true, ..self }
    }

    /// Sets the delimiter. A space stands for any run of white space.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// Says whether the decimal mark is a comma.
    pub fn decimal_comma(self, comma: bool) -> Self {
        Self { decimal_comma: Some(comma), ..self }
    }

    /// Says whether the table's first row names its columns.
    pub fn header(self, header: bool) -> Self {
        Self { header: Some(header), ..self }
    }

    /// Says how many rows of titles come before the table, not counting blank ones.
    pub fn skip_rows(self, rows: usize) -> Self {
        Self { skip: Some(rows), ..self }
    }

    /// Says whether `Yes` and `yes` in one column are two words. Unless this is set, meeting both is an error.
    pub fn case_sensitive(self, sensitive: bool) -> Self {
        Self { case_sensitive: Some(sensitive), ..self }
    }

    /// Reads a table from any source. It needs no buffering.
    ///
    /// # Errors
    /// With the line and the column: a missing cell, a word among numbers, an unseen level, or a row of another width.
    /// Also for an ambiguous layout, a column that looks like an identifier, and labels that look continuous.
    pub fn read(&self, mut source: impl Read) -> Result<Table> {
        let mut whole = Batch::default();
        let summary = self.parse(&mut source, usize::MAX, &mut |batch| Ok(whole = batch))?;
        let features = summary.expand(whole.cells, whole.rows)?;
        Ok(Table {
            features,
            labels: whole.labels,
            weights: summary.weighted.then_some(whole.weights),
            coding: summary.coding,
            dropped: summary.dropped,
        })
    }

    /// Reads a table from a file.
    ///
    /// # Errors
    /// As for [`read`](Self::read), with the path in front.
    pub fn read_path(&self, path: impl AsRef<Path>) -> Result<Table> {
        from_path(path.as_ref(), |file| self.read(file))
    }

    /// Hands the rows to `sink` in batches of about `cells` numbers.
    pub(crate) fn parse(
        &self,
        source: &mut dyn Read,
        cells: usize,
        sink: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<Summary> {
        let (mut head, mut whole) = (Vec::new(), false);
        while !whole && head.len() < 1 << 24 && head.iter().filter(|byte| b"\r\n".contains(byte)).count() < 100 {
            let wanted = head.len().max(1 << 15);
            whole = source.take(wanted as u64).read_to_end(&mut head)? < wanted;
        }
        let layout = Layout::detect(&head, whole, self)?;
        let mut schema = Schema::new(&layout, self)?;
        let (mut records, mut record) =
            (Records::new(head.as_slice().chain(source), layout.delimiter), ByteRecord::new());
        for _ in 0..layout.skipped {
            records.next(&mut record)?;
        }
        let (mut batch, mut rows, mut dropped) = (Batch::default(), 0, 0);
        let mut flush = |batch: Batch| check_discrete(&batch.labels).and_then(|()| sink(batch));
        while let Some(line) = records.next(&mut record)? {
            check_width(&record, line, &layout, &schema)?;
            let sources = || schema.features.iter().chain(&schema.label).chain(&schema.weight);
            if self.drop_incomplete && sources().any(|source| is_missing(cell(&record, source))) {
                dropped += 1;
                continue;
            }
            self.parse_row(&record, line, layout.decimal_comma, &mut schema, &mut batch)
                .map_err(|error| error.at(Some(rows), None))?;
            rows += 1;
            if batch.cells.len() >= cells {
                flush(std::mem::take(&mut batch))?;
            }
        }
        flush(batch)?;
        let (coding, ranks) = schema.finish(rows, self)?;
        Ok(Summary { coding, weighted: schema.weight.is_some(), dropped, ranks })
    }

    fn parse_row(
        &self,
        record: &ByteRecord,
        line: u64,
        comma: bool,
        schema: &mut Schema,
        batch: &mut Batch,
    ) -> Result<()> {
        let value = |source: &mut Source| {
            let cell = cell(record, source);
            match &mut source.words {
                None => number(cell, comma).filter(|value| value.is_finite()).ok_or_else(|| unusable(cell, comma)),
                Some(_) if is_missing(cell) => Err(unusable(cell, comma)),
                Some(words) => words.number(cell, line, self.case_sensitive).map(|number| number as f64),
            }
            .map_err(|error| error.within(format_args!("line {line}, column `{}`", source.name)))
        };
        for source in &mut schema.features {
            batch.cells.push(value(source)?);
        }
        batch.weights.extend(schema.weight.as_mut().map(value).transpose()?);
        if let Some(source) = &mut schema.label {
            batch.labels.push(match number(cell(record, source), comma).and_then(Class::of_number) {
                Some(class) => class,
                None => {
                    let number = value(source)? as usize;
                    let words = source.words.iter().flat_map(|words| &words.words[schema.classes.len()..]);
                    schema.classes.extend(words.map(|word| Class::of_word(word)).collect::<Vec<_>>());
                    schema.classes[number].clone()
                }
            });
        }
        batch.rows += 1;
        Ok(())
    }
}

#[inline]
fn cell<'r>(record: &'r ByteRecord, source: &Source) -> &'r [u8] {
    record.get(source.position).unwrap_or_default().trim_ascii()
}

#[cold]
fn unusable(cell: &[u8], comma: bool) -> Error {
    match number(cell, comma) {
        _ if is_missing(cell) => {
            fail!(InvalidValue, "the value is missing ({}). Fill it in, or set `drop_incomplete`", quoted(cell))
        }
        Some(value) => fail!(InvalidValue, "{value} is not a usable value"),
        None if number(cell, !comma).is_some() => {
            fail!(Format, "{} has another decimal mark than the rest: correct it, or set `decimal_comma`", quoted(cell))
        }
        None => fail!(
            Format,
            "{} is not a number, unlike the rest of the column: correct it, or list the column in `categorical`",
            quoted(cell)
        ),
    }
}

fn check_width(record: &ByteRecord, line: u64, layout: &Layout, schema: &Schema) -> Result<()> {
    let width = layout.names.len();
    if record.len() != width || !schema.padding.is_empty() {
        let needed = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let filled = |j: &usize| record.get(*j).is_some_and(|cell| !cell.trim_ascii().is_empty());
        ensure!(
            record.len() >= needed && !(width..record.len()).any(|j| filled(&j)),
            Format,
            "line {line} has {} cells, but the table has {needed} columns: look for a stray delimiter or quote, a note or an unquoted decimal comma, or set `skip_rows`",
            record.len()
        );
        if let Some(unnamed) = schema.padding.iter().find(|j| filled(j)) {
            return Err(fail!(
                Format,
                "line {line}: column number {} has a value but no name. Give it a heading, or set `skip_rows`",
                unnamed + 1
            ));
        }
    }
    Ok(())
}

impl Summary {
    /// Turns the words' numbers into indicators.
    pub fn expand(&self, cells: Vec<f64>, rows: usize) -> Result<Features<'static, f64>> {
        let width = self.coding.features();
        if self.ranks.iter().all(Option::is_none) {
            return Features::checked(Design::dense(Dense::owned(cells, rows, width)));
        }
        ensure!(
            rows.saturating_mul(width) <= limits::SCORES,
            TooLarge,
            "{rows} rows of {width} features, indicators included, are past the limit of {} cells: leave out the columns with the most levels",
            limits::SCORES
        );
        let (mut values, mut at) = (vec![0.0; rows * width], 0);
        for (cell, ranks) in cells.into_iter().zip(self.ranks.iter().cycle()) {
            match ranks.as_ref().map(|ranks| ranks[cell as usize]) {
                None => values[at] = cell,
                Some(0) => {}
                Some(rank) => values[at + rank - 1] = 1.0,
            }
            at += ranks.as_ref().map_or(1, |ranks| ranks.len() - 1);
        }
        Features::checked(Design::dense(Dense::owned(values, rows, width)))
    }
}
