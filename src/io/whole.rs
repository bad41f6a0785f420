//! All of a table's columns, with every row, for a frame.

use std::io::Read;

use super::batch::{Batch, Content};
use super::builder::{Declared, keeps_digits};
use super::cell::not_text;
use super::coding::{Feature, Scheme, Style};
use super::column::Column;
use super::layout::Layout;
use super::levels::Matching;
use super::lines::{Lines, count_lines};
use super::origin::{Numbering, Origin};
use super::records::Record;
use super::scan::Scan;
use super::schema::Purpose;
use super::{Coding, TableReader};
use crate::kernel::{can_reserve, check_headroom};
use crate::outcomes::{Result, ensure, fail};

/// A batch judges by fewer of the first rows than a whole table, since each does so anew.
const SAMPLE_OF_A_BATCH: usize = 16;

/// All that a table held.
pub(crate) struct WholeTable {
    pub columns: Vec<Column>,
    pub rows: usize,
    pub origin: Origin,
    /// How it was written. It has no features.
    pub coding: Coding,
    pub merge_spellings: Option<bool>,
    /// Whether the reader was asked to. Only a formula knows which columns are in use.
    pub drops_incomplete: bool,
}

impl TableReader {
    fn check_suits_a_frame(&self) -> Result<()> {
        ensure!(
            self.label.is_none() && self.weight.is_none(),
            Unsupported,
            "a frame's columns have no roles: leave out `label` and `weight`, which the formula and the pipeline name"
        );
        ensure!(
            self.coding
                .as_ref()
                .is_none_or(|coding| coding.feature_count() == 0),
            Unsupported,
            "a frame is not read into features: leave out `coding`"
        );
        Ok(())
    }

    pub(super) fn suits_a_frame(&self) -> bool {
        self.check_suits_a_frame().is_ok()
    }

    /// The source has about so many `bytes`, or more.
    pub(crate) fn read_whole(&self, source: &mut dyn Read, bytes: u64) -> Result<WholeTable> {
        self.check_suits_a_frame()?;
        let mut lines = Lines::new(source, self.named_encoding()?, 0);
        let layout = Layout::detect(&mut lines, self)?;
        let mut scan = Scan::new(self, layout, Purpose::Frame)?;
        scan.whole(&mut lines, bytes)
            .map_err(|error| scan.layout.explain(error))
    }
}

impl Batch<'_> {
    /// The named `columns`, or else those that the reader would give a frame.
    pub(crate) fn read_whole(&self, columns: Option<&[String]>) -> Result<WholeTable> {
        let Content::Delimited(rows) = self.0 else {
            return Err(fail!(
                Unsupported,
                "LIBSVM text has no named columns: read it as a `table`"
            ));
        };
        rows.reader.check_suits_a_frame()?;
        let reader = columns
            .into_iter()
            .fold(rows.reader.clone(), TableReader::columns);
        let mut scan = rows.scan(&reader, Purpose::Frame)?;
        scan.foresee_text(SAMPLE_OF_A_BATCH);
        let mut origin = Origin::new(Numbering::Lines);
        scan.read_with_origin(rows.records, &mut origin)?;
        scan.finish(origin)
    }
}

impl Scan<'_> {
    fn whole(&mut self, lines: &mut Lines<'_>, bytes: u64) -> Result<WholeTable> {
        self.foresee_text(usize::MAX);
        self.foresee_rows(lines.text(), bytes);
        let mut origin = Origin::default();
        origin.may_end_in_totals = self.reader.skip_last.is_none();
        Self::for_each_batch(self, lines, |scan, records| {
            // The first lines are few.
            if scan.rows > 0 && !records.is_empty() {
                check_headroom()?;
            }
            scan.read_with_origin(records, &mut origin)
        })?;
        self.finish(origin)
    }

    fn read_with_origin(&mut self, records: &[Record<'_>], origin: &mut Origin) -> Result<()> {
        for (record, row) in records.iter().zip(self.rows..) {
            origin.push(row, record.line, record.marks.is_empty)?;
        }
        self.read(records)
    }

    fn finish(&mut self, origin: Origin) -> Result<WholeTable> {
        let mark = self.decimal_mark();
        let style = self.style(mark.found)?;
        let notation = &self.schema.notation;
        let merge_spellings = self.reader.merge_spellings;
        let matching = Matching {
            notation,
            decimal_comma: mark.of_levels,
            merge: merge_spellings,
        };
        let mut columns = Vec::new();
        for (mut builder, fault) in self.schema.columns.drain(..).zip(mark.faults) {
            builder.fault = builder.fault.or(fault);
            if builder.name.contains(char::REPLACEMENT_CHARACTER) {
                builder.fault =
                    Some(not_text(b"").within(format_args!("the heading `{}`", builder.name)));
            }
            columns.push(builder.finish(&matching)?);
        }
        Ok(WholeTable {
            columns,
            rows: self.rows,
            origin,
            coding: Coding::of_frame(notation.missing.clone(), Some(style)),
            merge_spellings,
            drops_incomplete: self.reader.drop_incomplete,
        })
    }

    /// Sets room aside for the rows that the first lines lead one to expect, since growing would copy every column several times.
    fn foresee_rows(&mut self, first_lines: &[u8], bytes: u64) {
        const MARGIN: f64 = 1.05;
        let rows =
            MARGIN * count_lines(first_lines) as f64 * bytes as f64 / first_lines.len() as f64;
        let columns = &mut self.schema.columns;
        if can_reserve((2.0 * rows * (size_of::<f64>() * columns.len()) as f64) as usize) {
            // It is only a guess, and the rows that come ask again.
            let _ = columns
                .iter_mut()
                .try_for_each(|column| column.reserve(rows as usize));
        }
    }

    /// Takes a column as text from its first cell on if the first rows have a word, so that an identifier such as `12e3` stays as
    /// it was written.
    fn foresee_text(&mut self, most_rows: usize) {
        let notation = &self.schema.notation;
        let is_word = |cell: &Vec<u8>| {
            !notation.is_missing(cell)
                && notation
                    .any_number(cell)
                    .is_none_or(|value| !keeps_digits(value, cell))
        };
        // The last of them may be notes that are skipped.
        let first_rows = self
            .layout
            .sample
            .iter()
            .rev()
            .skip(self.reader.skip_last.unwrap_or(0))
            .take(most_rows);
        for column in self
            .schema
            .columns
            .iter_mut()
            .filter(|column| column.declared == Declared::Nothing)
        {
            column.is_text = first_rows
                .clone()
                .filter_map(|(_, cells)| cells.get(column.position))
                .any(is_word);
        }
    }
}

impl Coding {
    /// The same, where some columns are to stay text even if a file has only numbers there.
    pub(crate) fn with_text(mut self, names: impl Iterator<Item = String>) -> Self {
        if let Scheme::Columns { features, .. } = &mut self.scheme {
            *features = names
                .map(|name| Feature {
                    name,
                    levels: Some(Vec::new()),
                })
                .collect();
        }
        self
    }

    pub(crate) fn of_frame(missing: Option<Vec<String>>, style: Option<Style>) -> Self {
        let scheme = Scheme::Columns {
            label: String::new(),
            weight: None,
            missing,
            features: Vec::new(),
        };
        Self { scheme, style }
    }
}
