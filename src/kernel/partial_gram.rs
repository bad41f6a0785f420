//! Parts of a Gram matrix, for a set of unknowns that grows.

use std::ops::Range;

use nalgebra::DMatrix;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::gram::{add_outer_product, fills_tiles, outer_products};
use super::simd::Scalar;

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
        let (size, own) = (
            unknowns.len(),
            Unknowns::new(self, unknowns, roots, outputs),
        );
        if leading == 0 {
            return DMatrix::zeros(size, 0);
        }
        let length = self.probed_row_length(|j| own.starts[j + 1] - own.starts[j]);
        let scattered = self.is_sparse() && !fills_tiles(length, size);
        let is_triangle = leading == size && unknowns.is_sorted();
        let part = |rows: Range<usize>| {
            let mut upper = vec![0.0; leading * size];
            if scattered {
                rows.fold(Default::default(), |z, row| {
                    own.add_scattered(row, is_triangle, z, &mut upper)
                });
            } else {
                let pack = |rows: &[usize], tile: &mut [f64]| by_storage!(self, x => own.pack_dense(x, rows, tile), _ => own.pack_sparse(rows, tile));
                outer_products(&Vec::from_iter(rows), size, &pack, &mut upper);
            }
            upper
        };
        let products = if scattered {
            4 * length * length * leading / size
        } else {
            leading * size / 4
        };
        let work = self.rows().saturating_mul(4 * length + products);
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
        let (columns, outputs): (Vec<usize>, _) = unknowns
            .iter()
            .map(|unknown| (unknown / roots_to_a_row, unknown % roots_to_a_row))
            .unzip();
        let (mut by_column, mut starts) = (
            Vec::from_iter(0..unknowns.len()),
            vec![0; design.columns() + 1],
        );
        by_column.sort_by_key(|&place| unknowns[place]);
        columns.iter().for_each(|&j| starts[j + 1] += 1);
        (1..starts.len()).for_each(|j| starts[j] += starts[j - 1]);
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
            let places = &self.by_column[self.starts[j]..self.starts[j + 1]];
            places
                .iter()
                .for_each(|&place| visit(place, x * roots[self.outputs[place]]));
        });
    }

    /// Adds a row's products. It takes the storage for the row's entries, and hands it back.
    fn add_scattered(
        &self,
        row: usize,
        is_triangle: bool,
        mut z: Entries,
        upper: &mut [f64],
    ) -> Entries {
        let size = self.columns.len();
        z.places.clear();
        z.values.clear();
        self.for_each(row, |place, value| {
            z.places.push(place);
            z.values.push(value);
        });
        if is_triangle {
            add_outer_product(&z.places, &z.values, size, upper);
            return z;
        }
        for (&i, a) in z.places.iter().zip(&z.values) {
            if let Some(line) = upper.get_mut(i * size..(i + 1) * size) {
                z.places
                    .iter()
                    .zip(&z.values)
                    .for_each(|(&j, b)| line[j] += a * b);
            }
        }
        z
    }

    fn pack_sparse(&self, rows: &[usize], tile: &mut [f64]) {
        let stride = tile.len() / rows.len();
        tile.fill(0.0);
        tile.chunks_exact_mut(stride)
            .zip(rows)
            .for_each(|(z, &row)| self.for_each(row, |place, value| z[place] = value));
    }

    fn pack_dense<T: Scalar>(&self, x: &Dense<'_, T>, rows: &[usize], tile: &mut [f64]) {
        let (stride, features) = (tile.len() / rows.len(), x.columns);
        // An intercept reads as a 0, less a centre of −1.
        let source = |&j: &usize| match self.design.centre.as_deref() {
            _ if j == features => (0, false, -1.0),
            centre => (
                j as isize * x.column_stride,
                true,
                centre.map_or(0.0, |centre| centre[j]),
            ),
        };
        let sources: Vec<_> = self.columns.iter().map(source).collect();
        for (z, &row) in tile.chunks_exact_mut(stride).zip(rows) {
            let (roots, start) = (self.roots(row), x.address(self.design.stored_row(row), 0));
            for ((z, &(offset, is_feature, centre)), &k) in
                z.iter_mut().zip(&sources).zip(&self.outputs)
            {
                // SAFETY: the rows of a view exist, and `new` has indexed by each column.
                let value = if is_feature {
                    unsafe { *start.offset(offset) }.wide()
                } else {
                    0.0
                };
                *z = (value - centre) * roots[k];
            }
        }
    }
}

#[derive(Default)]
struct Entries {
    places: Vec<usize>,
    values: Vec<f64>,
}
