//! Checking that each row's cells line up with the headings.

use std::collections::HashSet;
use std::hash::BuildHasher;

use super::TableReader;
use super::layout::Layout;
use super::notation::Notation;
use super::records::Record;
use super::schema::Schema;
use crate::kernel::no_memory;
use crate::outcomes::{Result, ensure};

pub(super) struct Width {
    /// The number of headings, and of those up to the last that is not empty.
    all: usize,
    named: usize,
    may_be_short: bool,
    /// The columns without a name that have to stay empty, because a feature or the label could be lost there.
    padding: Vec<usize>,
    /// Whether the first column has no name, and is left out as long as it holds words or whole numbers.
    has_index: bool,
    row_names: Option<RowNames>,
}

/// The first cells, where the header is one short: R writes no heading over its row names.
#[derive(Default)]
struct RowNames {
    /// Their hashes, which have to be distinct.
    seen: HashSet<u64>,
    /// Before a comma, a bare number could instead be the whole part of a decimal, so there those have to count the rows.
    has_to_count: bool,
    /// The largest number, and its line.
    largest: (f64, u64),
    /// The most rows that lie before those that are read.
    earlier: u64,
}

const NO_ROW_NAME: &str = "one more than the header, and the first is no row's name or number: add the missing heading, or look for an unquoted decimal comma";

impl Width {
    pub fn new(layout: &Layout, schema: &Schema, reader: &TableReader) -> Self {
        let names = &layout.names;
        let named = names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        let is_listed = reader.columns.is_some() || reader.coding.is_some();
        let is_label_last =
            reader.label.is_none() && reader.coding.is_none() && !schema.has_label_heading();
        let could_be_used = |j: &usize| {
            if is_listed {
                is_label_last && *j >= named
            } else {
                *j > 0
            }
        };
        let has_to_count = layout.delimiter == b',';
        Self {
            all: names.len(),
            named,
            may_be_short: reader.fill_short_rows,
            padding: (0..names.len())
                .filter(|&j| names[j].is_empty())
                .filter(could_be_used)
                .collect(),
            has_index: !is_listed && names.first().is_some_and(String::is_empty),
            row_names: layout.has_row_names.then(|| RowNames {
                has_to_count,
                ..RowNames::default()
            }),
        }
    }

    /// For a part of a file that comes after some lines.
    pub fn after_lines(mut self, lines: u64) -> Self {
        self.row_names
            .iter_mut()
            .for_each(|names| names.earlier = lines);
        self
    }

    #[inline]
    pub fn check(&mut self, record: &Record, is_first: bool, notation: &Notation) -> Result<()> {
        let (line, cells, named) = (record.line, record.len(), self.named);
        let is_filled = |j: &usize| !record.cell(*j).is_empty();
        let note = if is_first {
            "a title, set `skip_rows`"
        } else {
            "a note at the end, set `skip_last_rows`"
        };
        ensure!(
            cells >= named || self.may_be_short,
            Format,
            "line {line} has {cells} cells, but the table has {named} columns. If it is {note}; if rows may end early, set `fill_short_rows`"
        );
        ensure!(
            !(self.all..cells).any(|j| is_filled(&j)),
            Format,
            "line {line} has {cells} cells, but the table has {named} columns: look for a stray delimiter or quote, or an unquoted decimal comma. If it is {note}"
        );
        let number = || {
            notation
                .any_number(record.cell(0))
                .filter(|number| number.is_finite())
        };
        let is_measured = || number().is_some_and(|number| number.fract() != 0.0);
        if let Some(RowNames {
            seen,
            has_to_count,
            largest,
            ..
        }) = &mut self.row_names
        {
            seen.try_reserve(1).map_err(|_| no_memory())?;
            let is_new = seen.insert(seen.hasher().hash_one(record.cell(0)));
            ensure!(
                is_new && !is_measured(),
                Format,
                "line {line} has {cells} cells, {NO_ROW_NAME}"
            );
            if let Some(number) = number().filter(|number| {
                *has_to_count && !record.marks.starts_quoted && number.abs() > largest.0
            }) {
                *largest = (number.abs(), line);
            }
        }
        let lost = (self.has_index && is_measured())
            .then_some(0)
            .or_else(|| self.padding.iter().copied().find(is_filled));
        ensure!(
            lost.is_none(),
            Format,
            "line {line}: column number {} has a value but no name. Give it a heading, set `skip_rows`, or leave it out by setting `columns` and `label`",
            lost.unwrap_or(0) + 1
        );
        Ok(())
    }

    /// For a file that is read in constant memory. The names that follow then only have to differ from each other.
    pub fn forget_row_names(&mut self) {
        if let Some(names) = &mut self.row_names {
            names.earlier += names.seen.len() as u64;
            names.seen.clear();
        }
    }

    /// The part of the check that needs all the rows.
    pub fn check_row_names(&self) -> Result<()> {
        let Some(RowNames {
            seen,
            largest: (number, line),
            earlier,
            ..
        }) = &self.row_names
        else {
            return Ok(());
        };
        ensure!(
            *number <= (seen.len() as u64 + earlier) as f64,
            Format,
            "line {line} has {} cells, {NO_ROW_NAME}",
            self.all
        );
        Ok(())
    }
}
