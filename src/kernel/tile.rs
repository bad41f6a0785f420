//! Some rows of a dense matrix, as the lines that products work on: in place if they can be, or else packed.

use std::ops::Range;

use super::dense::Dense;
use super::design::Design;
use super::product::{Centre, Lines};
use super::simd::{Scalar, vectorized};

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
}

impl<'a, T: Scalar, U: Scalar> DenseTile<'a, T, U> {
    pub fn new(design: &'a Design<'a>, x: &'a Dense<'a, T>, squares: bool) -> Self {
        let centre =
            design.centre.as_ref().map_or_else(|| vec![U::ZERO; x.columns], |c| c.iter().map(|&c| U::of(c)).collect());
        let direct = x.cast::<U>().filter(|_| !squares);
        Self { design, x, direct, squares, centre, packed: Vec::new(), starts: Vec::new(), ahead: Vec::new() }
    }

    /// Some rows, whose elements must be adjacent. They are not packed `again` if they were the last to be. A product with
    /// them fetches from `next` on, at that row and column.
    pub fn rows(&mut self, tile: Range<usize>, next: Option<(usize, usize)>, again: bool) -> Lines<'_, U> {
        let (design, features) = (self.design, self.x.columns);
        let Some(x) = &self.direct else {
            if !again {
                self.pack_rows(tile.clone());
            }
            return Lines::of(&self.packed, tile.len(), features, features, &mut self.starts);
        };
        assert!(x.column_stride == 1);
        self.starts.clear();
        self.starts.extend(tile.clone().map(|row| x.address(design.stored_row(row), 0)));
        self.ahead.clear();
        if let Some((first, column)) = next {
            let later = |row: usize| x.address(design.stored_row(row.min(design.rows() - 1)), column);
            self.ahead.extend((first..first + tile.len()).map(later));
        }
        let centre = if design.centre.is_some() { Centre::Along(&self.centre) } else { Centre::None };
        // SAFETY: the rows of a view exist, and their elements are adjacent.
        unsafe { Lines::new(&self.starts, features, centre) }.fetching(&self.ahead)
    }

    pub fn has_columns(&self) -> bool {
        self.direct.as_ref().is_some_and(|x| x.row_stride == 1) && self.design.view.is_none()
    }

    /// The columns of some rows, likewise. A product with them fetches from the row `next` on.
    pub fn columns(&mut self, tile: Range<usize>, next: usize, again: bool) -> Lines<'_, U> {
        let (features, count) = (self.x.columns, tile.len());
        let Some(x) = self.direct.as_ref().filter(|_| self.has_columns()) else {
            if !again {
                self.pack_columns(tile);
            }
            return Lines::of(&self.packed, features, count, count, &mut self.starts);
        };
        assert!(tile.end <= x.rows);
        self.starts.clear();
        self.starts.extend((0..features).map(|j| x.address(tile.start, j)));
        self.ahead.clear();
        self.ahead.extend((0..features).map(|j| x.address(next, j)));
        let centre = if self.design.centre.is_some() { Centre::Each(&self.centre) } else { Centre::None };
        // SAFETY: the rows exist, and are adjacent in each column.
        unsafe { Lines::new(&self.starts, count, centre) }.fetching(&self.ahead)
    }

    fn pack_rows(&mut self, tile: Range<usize>) {
        let (design, features) = (self.design, self.x.columns);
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
        let (design, x, count) = (self.design, self.x, tile.len());
        self.packed.resize(count * x.columns, U::ZERO);
        assert!(tile.end <= design.rows());
        let rows: Vec<*const T> = tile.clone().map(|row| x.address(design.stored_row(row), 0)).collect();
        for (j, (column, &centre)) in self.packed.chunks_exact_mut(count).zip(&self.centre).enumerate() {
            let put = |(packed, value): (&mut U, T)| *packed = U::of(value.wide()) - centre;
            // SAFETY: the rows of a view exist, and there is a centre for each column.
            let scattered = |row: &*const T| unsafe { *row.offset(j as isize * x.column_stride) };
            match x.column(j).filter(|_| design.view.is_none()) {
                Some(all) => vectorized!(_ => column.iter_mut().zip(all[tile.clone()].iter().copied()).for_each(put)),
                None => column.iter_mut().zip(rows.iter().map(scattered)).for_each(put),
            }
        }
        if self.squares {
            self.packed.iter_mut().for_each(|x| *x *= *x);
        }
    }
}
