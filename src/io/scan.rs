//! The reader of typed columns, beneath frames, tables and spools alike.

use std::collections::BTreeMap;

use super::body::{Body, SPOOLED_BYTES, bytes_for_all_threads};
use super::builder::{Builder, Declared};
use super::coding::Style;
use super::layout::Layout;
use super::lines::Lines;
use super::notation::{Marks, decimal_comma};
use super::options::TableReader;
use super::records::Record;
use super::schema::{Purpose, Schema};
use super::width::Width;
use crate::kernel::parallel;
use crate::outcomes::{Error, Result, ensure, limits};

/// The rows that each of a thread's columns takes in turn, while their text is in cache.
const TURN: usize = 256;

/// About the multiply-adds that one cell takes as long as.
const CELL_WORK: usize = 20;

/// What the rows so far have shown.
pub(super) struct Scan<'a> {
    pub reader: &'a TableReader,
    pub layout: Layout,
    pub schema: Schema,
    pub purpose: Purpose,
    /// The rows that the columns have taken.
    pub rows: usize,
    /// The decimal marks of the cells that no column has.
    pub other_marks: Marks,
}

/// A table's decimal mark.
pub(super) struct DecimalMark {
    /// Whether it is a comma, if any cell shows it.
    pub found: Option<bool>,
    /// The same for levels that look like numbers.
    pub of_levels: bool,
    /// For each column, the fault if its own mark is another, or is in doubt.
    pub faults: Vec<Option<Error>>,
}

impl AsMut<Self> for Scan<'_> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl<'a> Scan<'a> {
    pub fn new(reader: &'a TableReader, layout: Layout, purpose: Purpose) -> Result<Self> {
        let schema =
            Schema::new(&layout, reader, purpose).map_err(|error| layout.explain(error))?;
        Ok(Self {
            reader,
            layout,
            schema,
            purpose,
            rows: 0,
            other_marks: Marks::default(),
        })
    }

    /// Lets the `owner` of a scan visit the rows of data, once their cells are known to line up with the headings.
    pub fn for_each_batch<O: AsMut<Self>>(
        owner: &mut O,
        lines: &mut Lines<'_>,
        mut visit: impl FnMut(&mut O, &[Record<'_>]) -> Result<()>,
    ) -> Result<()> {
        let Self {
            reader,
            layout,
            schema,
            purpose,
            ..
        } = owner.as_mut();
        let mut width = Width::new(layout, schema, reader).after_lines(lines.before);
        let tokenizer = reader.tokenizer(layout.delimiter);
        let body = Body {
            skip_first: if lines.before == 0 { layout.skipped } else { 0 },
            skip_last: reader.skip_last.unwrap_or(0),
            width: layout.names.len(),
            bytes: if *purpose == Purpose::Fitting {
                SPOOLED_BYTES
            } else {
                bytes_for_all_threads()
            },
        };
        let mut is_first = true;
        body.for_each_batch(lines, tokenizer, &mut |batch| {
            let scan = owner.as_mut();
            for record in batch.iter().filter(|record| !record.marks.is_empty) {
                width.check(record, is_first, &scan.schema.notation)?;
                is_first = false;
                scan.glance_at_unread(record);
            }
            visit(owner, batch)
        })?;
        width.check_row_names()
    }

    /// Notes the decimal marks in the cells that no column has.
    #[inline]
    pub fn glance_at_unread(&mut self, record: &Record<'_>) {
        let Schema {
            notation, unread, ..
        } = &self.schema;
        if notation.decimal_comma.is_none() {
            for &position in unread {
                self.other_marks
                    .glance(record.cell(position), record.line, notation);
            }
        }
    }

    /// Whether some cell has a mark that cannot be one between thousands.
    pub fn has_sure_mark(&self) -> bool {
        let all = self.schema.columns.iter().map(|column| &column.marks);
        all.chain([&self.other_marks])
            .any(|marks| marks.is_sure(true) || marks.is_sure(false))
    }

    /// Gives each column its cells, on all threads.
    pub fn read(&mut self, records: &[Record<'_>]) -> Result<()> {
        let first_row = self.rows;
        let Schema {
            notation, columns, ..
        } = &mut self.schema;
        let held = columns
            .first()
            .map_or(0, |first| first.numbers.len() + first.codes.len());
        ensure!(
            (held + records.len()).saturating_mul(columns.len()) <= limits::SCORES,
            TooLarge,
            "the table is past the limit of {} cells: keep fewer rows or columns",
            limits::SCORES
        );
        let read = |_, columns: &mut [Builder]| -> Result<()> {
            for (records, first_row) in records.chunks(TURN).zip((first_row..).step_by(TURN)) {
                for column in &mut *columns {
                    column.push_column(records, first_row, notation)?;
                }
            }
            Ok(())
        };
        let parts = parallel::parts(CELL_WORK * records.len() * columns.len(), 0)
            .min(4 * parallel::threads());
        parallel::fill_and_reduce(columns, 1, parts, &read, Result::and)?;
        self.rows += records.len();
        Ok(())
    }

    /// The mark that the options set, or that the columns of numbers have. Where each of theirs could group thousands,
    /// the other cells decide.
    pub fn decimal_mark(&self) -> DecimalMark {
        let Schema {
            notation, columns, ..
        } = &self.schema;
        if let Some(comma) = notation.decimal_comma {
            return DecimalMark {
                found: Some(comma),
                of_levels: comma,
                faults: vec![None; columns.len()],
            };
        }
        let is_label = |column: &Builder| {
            self.schema
                .label()
                .is_some_and(|label| std::ptr::eq(label, column))
        };
        let is_numeric = |column: &Builder| {
            !column.is_text || is_label(column) && column.declared == Declared::Nothing
        };
        let mut other_marks = self.other_marks.clone();
        for column in columns.iter().filter(|column| column.is_text) {
            other_marks.extend(&column.marks);
        }
        let presumed = self
            .schema
            .presumed_mark(&other_marks, self.layout.delimiter);

        let with_mark = |comma: bool| {
            columns
                .iter()
                .find(|column| is_numeric(column) && column.marks.verdict() == Some(comma))
        };
        let usual = self.layout.delimiter == b';';
        let witness = with_mark(usual).or_else(|| with_mark(!usual));
        let own_mark = |column: &Builder| {
            let both = witness
                .into_iter()
                .chain(Some(column).filter(|column| is_numeric(column)));
            decimal_comma(
                &Vec::from_iter(both.map(|column| (column.name.as_str(), &column.marks))),
                presumed,
            )
        };
        let verdicts = Vec::from_iter(columns.iter().map(own_mark));
        let of_numbers = verdicts.iter().find_map(|verdict| *verdict.as_ref().ok()?);
        // A column of numbers with one bad cell is text, and its other cells still have to be read.
        let found = of_numbers.or(other_marks.verdict().and(presumed));
        DecimalMark {
            found,
            of_levels: found.or(presumed).unwrap_or(true),
            faults: verdicts.into_iter().map(Result::err).collect(),
        }
    }

    /// How the table was written, but for its classes.
    pub fn style(&self, decimal_comma: Option<bool>) -> Result<Style> {
        let mut units = BTreeMap::new();
        for column in &self.schema.columns {
            if let Some(unit) = column.unit()? {
                units.insert(column.name.clone(), unit.to_owned());
            }
        }
        let thousands = self.schema.notation.thousands;
        Ok(Style {
            delimiter: self.layout.delimiter,
            decimal_comma,
            thousands,
            units,
            classes: Vec::new(),
        })
    }
}
