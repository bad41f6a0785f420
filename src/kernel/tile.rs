//! Some rows of a dense matrix, as the lines that products work on: in place if they can be, or else packed.

use std::ops::Range;

use super::dense::Dense;
use super::design::Design;
use super::product::{Centre, Lines};
use super::simd::{Scalar, prefetch, vectorized};

/// Of a matrix of `T`s, for products in type `U`.
pub(super) struct DenseTile<'a, T, U> {
    design: &'a Design<'a>,
    x: &'a Dense<'a, T>,
    /// The matrix itself, unless its elements have to be converted or squared.
    direct: Option<Dense<'a, U>>,
    squares: bool,
    centre: Vec<U>,
    packed: Vec<U>,
    starts: Vec<*const U>,
    ahead: Vec<*const U>,
    row_starts: Vec<*const T>,
    /// Whether the last lines were rows.
    holds_rows: bool,
}

impl<'a, T: Scalar, U: Scalar> DenseTile<'a, T, U> {
    pub fn new(design: &'a Design<'a>, x: &'a Dense<'a, T>, squares: bool) -> Self {
        let centre = design.centre.as_ref().map_or_else(
            || vec![U::ZERO; x.columns],
            |c| c.iter().map(|&c| U::of(c)).collect(),
        );
        let direct = x.cast::<U>().filter(|_| !squares);
        Self {
            design,
            x,
            direct,
            squares,
            centre,
            packed: Vec::new(),
            starts: Vec::new(),
            ahead: Vec::new(),
            row_starts: Vec::new(),
            holds_rows: false,
        }
    }

    /// Some rows, whose elements must be adjacent. A product with them fetches the first half of the rows that follow, or
    /// the second if the last call was for the same rows, and so these are wanted `again`.
    pub fn rows(&mut self, tile: Range<usize>, again: bool) -> Lines<'_, U> {
        let design = self.design;
        let features = self.x.columns;
        let again = again && self.holds_rows;
        self.holds_rows = true;
        let Some(x) = &self.direct else {
            if !again {
                self.pack_rows(tile.clone());
            }
            return Lines::of(
                &self.packed,
                tile.len(),
                features,
                features,
                &mut self.starts,
            );
        };
        assert!(x.column_stride == 1 && tile.end <= design.rows());
        let addresses = |list: &mut Vec<*const U>, rows: Range<usize>| {
            list.clear();
            let origin = x.address(0, 0);
            let stride = x.row_stride;
            match &design.view {
                Some(view) => list.extend(
                    view[rows]
                        .iter()
                        .map(|&row| origin.wrapping_offset(row as isize * stride)),
                ),
                None => list.extend(rows.map(|row| origin.wrapping_offset(row as isize * stride))),
            }
        };
        if again {
            for start in &mut self.ahead {
                *start = start.wrapping_add(features / 2);
            }
        } else {
            addresses(&mut self.starts, tile.clone());
            addresses(
                &mut self.ahead,
                tile.end..if design.is_cached() {
                    tile.end
                } else {
                    design.rows().min(tile.end + tile.len())
                },
            );
        }
        assert_eq!(self.starts.len(), tile.len());
        let centre = if design.centre.is_some() {
            Centre::Along(&self.centre)
        } else {
            Centre::None
        };
        // SAFETY: the rows of a view exist, and their elements are adjacent.
        unsafe { Lines::new(&self.starts, features, centre) }.fetching(&self.ahead)
    }

    pub fn has_columns(&self) -> bool {
        self.direct.as_ref().is_some_and(|x| x.row_stride == 1) && self.design.view.is_none()
    }

    /// The columns of some rows, likewise. A product with them fetches from the row `next` on.
    pub fn columns(&mut self, tile: Range<usize>, next: usize, again: bool) -> Lines<'_, U> {
        let features = self.x.columns;
        let count = tile.len();
        self.holds_rows = false;
        let Some(x) = self.direct.as_ref().filter(|_| self.has_columns()) else {
            if !again {
                self.pack_columns(tile);
            }
            return Lines::of(&self.packed, features, count, count, &mut self.starts);
        };
        assert!(tile.end <= x.rows);
        self.starts.clear();
        self.starts
            .extend((0..features).map(|j| x.address(tile.start, j)));
        self.ahead.clear();
        self.ahead.extend((0..features).map(|j| x.address(next, j)));
        let centre = if self.design.centre.is_some() {
            Centre::Each(&self.centre)
        } else {
            Centre::None
        };
        // SAFETY: the rows exist, and are adjacent in each column.
        unsafe { Lines::new(&self.starts, count, centre) }.fetching(&self.ahead)
    }

    fn pack_rows(&mut self, tile: Range<usize>) {
        let design = self.design;
        let features = self.x.columns;
        self.packed.resize(tile.len() * features, U::ZERO);
        vectorized!(_ => for (row, packed) in tile.clone().zip(self.packed.chunks_exact_mut(features)) {
            let values = self.x.row(design.stored_row(row)).unwrap_or_default().iter().zip(&self.centre);
            for (packed, (value, &centre)) in packed.iter_mut().zip(values) {
                let value = U::of(value.wide()) - centre;
                *packed = if self.squares { value * value } else { value };
            }
        });
    }

    fn pack_columns(&mut self, tile: Range<usize>) {
        let design = self.design;
        let x = self.x;
        let count = tile.len();
        self.packed.resize(count * x.columns, U::ZERO);
        assert!(tile.end <= design.rows());
        let columns = self
            .packed
            .chunks_exact_mut(count)
            .zip(&self.centre)
            .enumerate();
        if x.row_stride == 1 && design.view.is_none() {
            vectorized!(_ => for (j, (packed, &centre)) in columns {
                let values = &x.column(j).unwrap_or_default()[tile.clone()];
                packed.iter_mut().zip(values).for_each(|(packed, value)| *packed = U::of(value.wide()) - centre);
            });
        } else {
            let stride = x.column_stride;
            let start = |row: usize| x.address(design.stored_row(row), 0);
            self.row_starts.clear();
            self.row_starts.extend(tile.clone().map(start));
            for (j, (packed, &centre)) in columns {
                for (packed, row) in packed.iter_mut().zip(&self.row_starts) {
                    // SAFETY: the rows of a view exist, and there is a centre for each column.
                    *packed = U::of(unsafe { *row.offset(j as isize * stride) }.wide()) - centre;
                }
            }
            // The products that follow read only the copy, so memory is free for the next tile.
            let lines = (x.columns * size_of::<T>()).div_ceil(64) * usize::from(stride == 1);
            for next in (tile.end..design.rows().min(tile.end + count)).map(start) {
                for line in 0..lines {
                    prefetch(next.wrapping_byte_add(64 * line));
                }
            }
        }
        if self.squares {
            for x in &mut self.packed {
                *x *= *x;
            }
        }
    }
}
