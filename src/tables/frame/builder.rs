//! A column from cells that have types: those of slices, records and Arrow.

use super::Cell;
use crate::io::{Builder, Column, Declared, Matching, Notation, Place};
use crate::kernel::{check_headroom, reserve};
use crate::outcomes::{Error, Result, fail};

/// The memory to spare is checked whenever a column has gained this many rows.
const STRETCH: usize = 1 << 18;

pub(super) struct TypedColumn {
    /// Every row has a cell here, which for a list is a missing one.
    pub cells: Builder,
    pub rows: usize,
    lists: Vec<f64>,
    /// That of the first list.
    width: usize,
    has_other_values: bool,
}

impl TypedColumn {
    pub fn new(name: String, declared: Declared) -> Self {
        Self {
            cells: Builder::new(name, 0, declared),
            rows: 0,
            lists: Vec::new(),
            width: 0,
            has_other_values: false,
        }
    }

    pub fn push(&mut self, cell: Cell<'_>, notation: &Notation) -> Result<()> {
        match cell {
            Cell::Number(number) if !number.is_nan() => {
                self.has_other_values = true;
                let place = self.next_place()?;
                self.cells.push_number(number, place, notation)
            }
            Cell::Text(text) => self.push_bytes(text.as_bytes(), notation),
            Cell::List(list) if !list.is_empty() => {
                self.push_list(&list)?;
                self.push_bytes(b"", notation)
            }
            _ => self.push_bytes(b"", notation),
        }
    }

    /// Text that has yet to show that it is UTF-8.
    pub fn push_bytes(&mut self, text: &[u8], notation: &Notation) -> Result<()> {
        let place = self.next_place()?;
        self.cells.push_word(text, place, notation)
    }

    pub fn next_place(&mut self) -> Result<Place> {
        self.cells.reserve(1)?;
        self.rows += 1;
        if self.rows.is_multiple_of(STRETCH) {
            check_headroom()?;
        }
        Ok(Place::of_row(self.rows - 1))
    }

    fn push_list(&mut self, list: &[f64]) -> Result<()> {
        if self.width == 0 {
            self.width = list.len();
        }
        if list.len() != self.width {
            self.refuse(fail!(
                Shape,
                "this list has {} numbers, but the first has {}: give all the same length",
                list.len(),
                self.width
            ));
            return Ok(());
        }
        self.pad_lists(self.rows)?;
        reserve(&mut self.lists, list.len())?;
        self.lists.extend_from_slice(list);
        Ok(())
    }

    fn pad_lists(&mut self, rows: usize) -> Result<()> {
        let length = rows.saturating_mul(self.width);
        let lacking = length - self.lists.len();
        reserve(&mut self.lists, lacking)?;
        self.lists.resize(length, f64::NAN);
        Ok(())
    }

    /// Notes that the next cell makes the column unusable.
    pub fn refuse(&mut self, error: Error) {
        let Builder { fault, name, .. } = &mut self.cells;
        fault.get_or_insert_with(|| Place::of_row(self.rows).blame(name, error));
    }

    /// Adds missing values up to some number of rows.
    pub fn pad(&mut self, rows: usize, notation: &Notation) -> Result<()> {
        (self.rows..rows).try_for_each(|_| self.push(Cell::Missing, notation))
    }

    pub fn finish(mut self, matching: &Matching<'_>) -> Result<Column> {
        if self.width == 0 {
            return self.cells.finish(matching);
        }
        if self.has_other_values || self.cells.has_words() {
            let name = &self.cells.name;
            self.cells.fault = Some(fail!(
                Shape,
                "column `{name}` has both lists and single values: give it one kind"
            ));
        }
        self.pad_lists(self.rows)?;
        Ok(self
            .cells
            .finish(matching)?
            .of_lists(self.lists, self.width))
    }
}
