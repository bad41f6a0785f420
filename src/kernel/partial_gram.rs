//! Parts of a Gram matrix, for a set of unknowns that grows.

use std::ops::Range;

use nalgebra::DMatrix;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::gram::{add_outer_product, fills_tiles, outer_products};
use super::simd::Scalar;
use super::sort_by_key;

/// Against a plain multiply-add, one that is scattered takes this many times as long, and one in a tile as many times less.
const SCATTERED_COST: usize = 4;

/// Some unknowns, in any order.
struct Unknowns<'a> {
    design: &'a Design<'a>,
    /// Each one's column and output.
    columns: Vec<usize>,
    outputs: Vec<usize>,
    /// Their places, column by column, and where each column's begin.
    by_column: Vec<usize>,
    starts: Vec<usize>,
    /// The `u` of each row.
    roots: &'a [f64],
    roots_to_a_row: usize,
}

impl Design<'_> {
    /// The rows of [`gram`](Self::gram) that belong to some unknowns, and of those the columns of the `leading` ones.
    pub fn gram_on(
        &self,
        unknowns: &[usize],
        leading: usize,
        roots: &[f64],
        outputs: usize,
    ) -> DMatrix<f64> {
        assert_eq!(roots.len(), self.rows() * outputs);
        let size = unknowns.len();
        if leading == 0 {
            return DMatrix::zeros(size, 0);
        }
        let own = Unknowns::new(self, unknowns, roots, outputs);
        let length = self.probed_row_length(|j| own.starts[j + 1] - own.starts[j]);
        let scattered = self.is_sparse() && !fills_tiles(length, size);
        let is_triangle = leading == size && unknowns.is_sorted();
        let part = |rows: Range<usize>| {
            let mut upper = vec![0.0; leading * size];
            if scattered {
                let mut scratch = Entries::default();
                for row in rows {
                    own.add_scattered(row, is_triangle, &mut scratch, &mut upper);
                }
            } else {
                let pack = |rows: &[usize], tile: &mut [f64]| own.pack(rows, tile);
                outer_products(&Vec::from_iter(rows), size, &pack, &mut upper);
            }
            upper
        };
        let products = if scattered {
            SCATTERED_COST * length * length * leading / size
        } else {
            leading * size / SCATTERED_COST
        };
        let work = self
            .rows()
            .saturating_mul(SCATTERED_COST * length + products);
        self.symmetric_sum(self.rows(), [leading, size], work, scattered, &part)
    }
}

impl<'a> Unknowns<'a> {
    fn new(
        design: &'a Design<'a>,
        unknowns: &[usize],
        roots: &'a [f64],
        roots_to_a_row: usize,
    ) -> Self {
        let columns: Vec<usize> = unknowns
            .iter()
            .map(|unknown| unknown / roots_to_a_row)
            .collect();
        let outputs = unknowns
            .iter()
            .map(|unknown| unknown % roots_to_a_row)
            .collect();
        let mut by_column = Vec::from_iter(0..unknowns.len());
        sort_by_key(&mut by_column, |&place| unknowns[place]);
        let mut starts = vec![0; design.columns() + 1];
        for &j in &columns {
            starts[j + 1] += 1;
        }
        for j in 1..starts.len() {
            starts[j] += starts[j - 1];
        }
        Self {
            design,
            columns,
            outputs,
            by_column,
            starts,
            roots,
            roots_to_a_row,
        }
    }

    fn roots(&self, row: usize) -> &[f64] {
        &self.roots[row * self.roots_to_a_row..][..self.roots_to_a_row]
    }

    /// Visits the places and the values of a sparse row's `z`.
    #[inline]
    fn for_each(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let roots = self.roots(row);
        self.design.for_each_with_intercept(row, |j, x| {
            for &place in &self.by_column[self.starts[j]..self.starts[j + 1]] {
                visit(place, x * roots[self.outputs[place]]);
            }
        });
    }

    /// Adds a row's products. `z` is scratch space for its entries.
    fn add_scattered(&self, row: usize, is_triangle: bool, z: &mut Entries, upper: &mut [f64]) {
        let size = self.columns.len();
        z.places.clear();
        z.values.clear();
        self.for_each(row, |place, value| {
            z.places.push(place);
            z.values.push(value);
        });
        if is_triangle {
            return add_outer_product(&z.places, &z.values, size, upper);
        }
        for (&i, a) in z.places.iter().zip(&z.values) {
            // Only the leading unknowns have a line.
            if let Some(line) = upper.get_mut(i * size..(i + 1) * size) {
                for (&j, b) in z.places.iter().zip(&z.values) {
                    line[j] += a * b;
                }
            }
        }
    }

    /// Writes some rows' `z` to a tile, one after the other.
    fn pack(&self, rows: &[usize], tile: &mut [f64]) {
        by_storage!(self.design, x => self.pack_dense(x, rows, tile), _ => self.pack_sparse(rows, tile))
    }

    fn pack_sparse(&self, rows: &[usize], tile: &mut [f64]) {
        let stride = tile.len() / rows.len();
        tile.fill(0.0);
        for (z, &row) in tile.chunks_exact_mut(stride).zip(rows) {
            self.for_each(row, |place, value| z[place] = value);
        }
    }

    fn pack_dense<T: Scalar>(&self, x: &Dense<'_, T>, rows: &[usize], tile: &mut [f64]) {
        let stride = tile.len() / rows.len();
        let source = |&j: &usize| {
            if j == x.columns {
                return DenseColumn::ONES;
            }
            DenseColumn {
                is_stored: true,
                offset: j as isize * x.column_stride,
                centre: self.design.centre.as_ref().map_or(0.0, |centre| centre[j]),
            }
        };
        let sources: Vec<DenseColumn> = self.columns.iter().map(source).collect();
        for (z, &row) in tile.chunks_exact_mut(stride).zip(rows) {
            let roots = self.roots(row);
            let start = x.address(self.design.stored_row(row), 0);
            for ((z, column), &output) in z.iter_mut().zip(&sources).zip(&self.outputs) {
                let value = if column.is_stored {
                    // SAFETY: the rows of a view exist, and `new` has indexed by each column.
                    unsafe { *start.offset(column.offset) }.wide()
                } else {
                    0.0
                };
                *z = (value - column.centre) * roots[output];
            }
        }
    }
}

/// Where a column's value lies within a dense row.
struct DenseColumn {
    is_stored: bool,
    offset: isize,
    centre: f64,
}

impl DenseColumn {
    /// The intercept's reads as a 0, less a centre of −1.
    const ONES: Self = Self {
        is_stored: false,
        offset: 0,
        centre: -1.0,
    };
}

/// The places and the values of a sparse row's `z`.
#[derive(Default)]
struct Entries {
    places: Vec<usize>,
    values: Vec<f64>,
}
