use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::cell::{is_missing, number};
use super::class::check_discrete;
use super::layout::Layout;
use super::lines::from_path;
use super::options::TableReader;
use super::records::{Record, Records};
use super::schema::{Schema, Source};
use super::{Class, Coding, Table};
use crate::base::{Error, Result, ensure, fail, limits};
use crate::data::Features;
use crate::kernel::{Dense, Design};

/// Some rows as they were read: a word stands as its number, because the levels are known only at the end.
#[derive(Default)]
pub(crate) struct Batch {
    pub rows: usize,
    pub cells: Vec<f64>,
    pub labels: Vec<Class>,
    pub weights: Vec<f64>,
    /// The places of the incomplete rows among all the file's rows of data.
    dropped: Vec<usize>,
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
    /// Reads a table from any source. It needs no buffering.
    ///
    /// # Errors
    /// With the line and the column: a missing cell, a word among numbers, an unseen level, or a row of another width.
    /// Also for an ambiguous layout, a column that looks like an identifier, and labels that look continuous.
    pub fn read(&self, mut source: impl Read) -> Result<Table> {
        let mut whole = Batch::default();
        let summary = self.parse(&mut source, usize::MAX, &mut |batch| {
            whole = batch;
            Ok(())
        })?;
        let features = summary.expand(whole.cells, whole.rows)?;
        Ok(Table {
            features,
            labels: whole.labels,
            weights: summary.weighted.then_some(whole.weights),
            coding: summary.coding,
            dropped: whole.dropped,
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
        ensure!(
            self.delimiter.is_none_or(|byte| byte.is_ascii() && !b"\"\r\n".contains(&byte)),
            InvalidSetting,
            "`delimiter` must be an ASCII character other than a quote or a line end"
        );
        let (mut head, mut whole) = (Vec::new(), false);
        let lines = |head: &[u8]| memchr::memchr2_iter(b'\n', b'\r', head).count();
        while !whole
            && head.len() < 1 << 24
            && lines(&head) < self.skip.unwrap_or(0).saturating_add(50).saturating_mul(2)
        {
            let wanted = head.len().max(1 << 15);
            whole = source.take(wanted as u64).read_to_end(&mut head)? < wanted;
        }
        let layout = Layout::detect(&head, whole, self)?;
        let mut records = Records::new(head.as_slice().chain(source), layout.delimiter);
        let mut record = records.skip(layout.skipped)?;
        record.check_closed()?;
        let mut schema = Schema::new(&layout, self)?;
        let (mut batch, mut rows, mut dropped) = (Batch::default(), 0, 0);
        let (guessed, mut classes) = (schema.guessed_label(self), BTreeSet::new());
        let mut flush = |batch: Batch| {
            for label in batch.labels.iter().filter(|_| guessed.is_some()) {
                if classes.len() <= limits::CLASSES && !classes.contains(label) {
                    classes.insert(label.clone());
                }
            }
            check_discrete(&batch.labels).and_then(|()| sink(batch))
        };
        while records.next(&mut record)? {
            record.check_closed()?;
            check_width(&record, &layout, &schema)?;
            let mut sources = schema.features.iter().chain(&schema.label).chain(&schema.weight);
            if self.drop_incomplete && sources.any(|source| schema.notation.is_missing(record.cell(source.position))) {
                batch.dropped.push(rows + dropped);
                dropped += 1;
            } else {
                self.parse_row(&record, &mut schema, &mut batch).map_err(|error| match rows + dropped {
                    0 if looks_like_header(&record, &layout) => fail!(
                        Format,
                        "line {} looks like the header, with a title above it: set `skip_rows`",
                        record.line
                    ),
                    _ => error.at(Some(rows), None),
                })?;
                rows += 1;
            }
            if batch.cells.len() + batch.rows + batch.dropped.len() >= cells {
                flush(std::mem::take(&mut batch))?;
            }
        }
        if rows == 0 && dropped > 0 && self.coding.is_none() {
            return Err(schema.all_dropped(&layout, dropped));
        }
        flush(batch)?;
        if let Some(name) = guessed.filter(|_| classes.len() > (rows / 3).max(20)) {
            return Err(fail!(
                Classes,
                "the last column, `{name}`, has {} values in {rows} rows, and does not look like classes: set `label`",
                classes.len()
            ));
        }
        let (coding, ranks) = schema.finish(rows, self)?;
        Ok(Summary { coding, weighted: schema.weight.is_some(), dropped, ranks })
    }

    fn parse_row(&self, record: &Record, schema: &mut Schema, batch: &mut Batch) -> Result<()> {
        let Schema { notation, features, label, weight, classes, .. } = schema;
        let place = |error: Error, name: &str| error.within(format_args!("line {}, column `{name}`", record.line));
        for Source { name, position, words } in features {
            let cell = record.cell(*position);
            batch.cells.push(match words {
                None => notation.value(cell).ok_or_else(|| place(notation.refusal(cell), name))?,
                Some(words) => words.number(cell, notation, self.merge_spellings).map_err(|e| place(e, name))? as f64,
            });
        }
        if let Some(Source { name, position, .. }) = weight {
            let cell = record.cell(*position);
            batch.weights.push(notation.value(cell).ok_or_else(|| place(notation.refusal(cell), name))?);
        }
        if let Some(Source { name, position, words }) = label {
            let cell = record.cell(*position);
            batch.labels.push(match (notation.value(cell).map(Class::of_number), words) {
                (Some(Some(class)), _) => class,
                // An integer that is too long for a float keeps its digits.
                (Some(None), _) => Class::from(&*String::from_utf8_lossy(cell)),
                (None, None) => return Err(place(notation.refusal(cell), name)),
                (None, Some(words)) => {
                    let number = words.number(cell, notation, self.merge_spellings).map_err(|e| place(e, name))?;
                    classes.extend(words.words[classes.len()..].iter().map(|word| Class::from(word.as_str())));
                    classes[number].clone()
                }
            });
        }
        batch.rows += 1;
        Ok(())
    }
}

/// Whether a row has nothing but words, below one that was taken for the header.
fn looks_like_header(record: &Record, layout: &Layout) -> bool {
    let is_word = |cell: &[u8]| cell.first().is_some_and(u8::is_ascii_alphabetic) && !is_missing(cell);
    layout.skipped > 0 && record.len() > 1 && record.cells().all(|cell| is_word(cell) && number(cell, false).is_none())
}

fn check_width(record: &Record, layout: &Layout, schema: &Schema) -> Result<()> {
    let (width, line) = (layout.names.len(), record.line);
    if record.len() != width || !schema.padding.is_empty() {
        let needed = layout.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let filled = |j: &usize| !record.cell(*j).is_empty();
        ensure!(
            record.len() >= needed && !(width..record.len()).any(|j| filled(&j)),
            Format,
            "line {line} has {} cells, but the table has {needed} columns: look for a stray delimiter or quote, a note or an unquoted decimal comma, or set `skip_rows`",
            record.len()
        );
        if let Some(unnamed) = schema.padding.iter().find(|j| filled(j)) {
            return Err(fail!(
                Format,
                "line {line}: column number {} has a value but no name. Give it a heading, set `skip_rows`, or if it holds row names, list the features in `columns`",
                unnamed + 1
            ));
        }
    }
    Ok(())
}

impl Summary {
    /// Turns the words' numbers into indicators.
    pub fn expand(&self, cells: Vec<f64>, rows: usize) -> Result<Features<'static, f64>> {
        let width = self.coding.feature_count();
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
