//! Weighted Gram matrices, from which Hessians are made.

use std::ops::Range;

use nalgebra::DMatrix;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::narrow::RowOrder;
use super::product::{Lines, upper_triangle};
use super::simd::{Scalar, vectorized};
use super::sparse::Sparse;
use super::{Precision, parallel, vector};

/// Whether some leading rows of a Gram matrix are too many to stay in a core's cache.
fn is_wide(leading: usize, size: usize) -> bool {
    leading * size > 288 * 288
}

/// Whether sparse rows are so full that dense tiles are quicker for their Gram matrix. A scattered product takes as long as
/// sixteen in a tile.
pub(crate) fn fills_tiles(row_length: usize, features: usize) -> bool {
    4 * (row_length + 1) > features
}

impl Design<'_> {
    /// `Σᵢ zᵢzᵢᵀ` for `zᵢ = xᵢ ⊗ uᵢ`. `roots` holds the `K = outputs` values of each `uᵢ`, row after row.
    pub fn gram(&self, roots: &[f64], outputs: usize, precision: Precision) -> DMatrix<f64> {
        assert_eq!(roots.len(), self.rows() * outputs);
        let size = self.columns() * outputs;
        let length = (self.row_length() + 1) * outputs;
        let scattered = self.is_sparse() && !fills_tiles(self.row_length(), self.features());
        // Dense multiply-adds on cached tiles cost a fraction of those in a pass, and scattered ones several times more.
        let speed = if scattered {
            8
        } else if self.is_sparse() {
            32
        } else {
            128
        };
        let work = self.rows().saturating_mul(length * length * 16) / speed;
        let part = |rows: Range<usize>| {
            let mut upper = vec![0.0; size * size];
            by_storage!(
                self,
                x => match precision {
                    Precision::Fast => dense::<_, f32>(self, x, rows, roots, outputs, &mut upper),
                    Precision::Full => dense::<_, f64>(self, x, rows, roots, outputs, &mut upper),
                },
                x => if scattered {
                    vectorized!(_ => sparse(self, x, rows, roots, outputs, &mut upper))
                } else {
                    let pack = |rows: &[usize], tile: &mut [f64]| pack_sparse(self, rows, roots, outputs, tile);
                    outer_products(&Vec::from_iter(rows), size, &pack, &mut upper)
                },
            );
            upper
        };
        self.symmetric_sum(self.rows(), [size; 2], work, scattered, &part)
    }

    /// The rows' inner products `Σⱼ rootⱼ²·xᵢⱼ·xₖⱼ`, without the intercept.
    pub fn inner_products(&self, roots: &[f64]) -> DMatrix<f64> {
        assert_eq!(roots.len(), self.features());
        let rows = self.rows();
        by_storage!(
            self,
            x => self.symmetric_sum(x.columns, [rows; 2], x.columns.saturating_mul(rows * rows) / 8, false, &|columns| {
                let (mut upper, columns) = (vec![0.0; rows * rows], Vec::from_iter(columns));
                outer_products(&columns, rows, &|columns, tile| pack_columns(self, x, columns, roots, tile), &mut upper);
                upper
            }),
            x => {
                let copy = x.narrowed(self, &Vec::from_iter(0..roots.len()), RowOrder::Kept);
                let (pattern, values) = copy.pattern.transpose(&copy.values);
                Design::sparse(pattern, values.into()).with_scratch(self.scratch).gram(roots, 1, Precision::Full)
            },
        )
    }

    /// Adds up the upper triangles that `part` gives for the pieces of `0..count`, which take `work` in all.
    ///
    /// Only the `leading` rows of a triangle are formed, and they become the columns of the result.
    pub(super) fn symmetric_sum(
        &self,
        count: usize,
        [leading, size]: [usize; 2],
        work: usize,
        sparse: bool,
        part: &(dyn Fn(Range<usize>) -> Vec<f64> + Sync),
    ) -> DMatrix<f64> {
        // Each part needs a matrix of its own, so the threads share the rows of a large one instead.
        let result = 2 * leading * size;
        let parts = if is_wide(leading, size) && !sparse {
            1
        } else {
            parallel::parts(work, result).min(32)
        };
        let parts = self.within_scratch(parts, result);
        let mut sum = DMatrix::from_vec(
            size,
            leading,
            parallel::reduce(0..count, parts, part, vector::added),
        );
        mirror(sum.as_mut_slice(), leading, size);
        sum
    }
}

/// Copies one triangle onto the other, in blocks that stay in cache.
fn mirror(matrix: &mut [f64], leading: usize, size: usize) {
    for first in (0..leading).step_by(8) {
        for j in first..leading {
            for i in first..j.min(first + 8) {
                matrix[j * size + i] = matrix[i * size + j];
            }
        }
    }
}

fn dense<T: Scalar, U: Scalar>(
    design: &Design<'_>,
    x: &Dense<'_, T>,
    rows: Range<usize>,
    roots: &[f64],
    outputs: usize,
    upper: &mut [f64],
) {
    let rows: Vec<usize> = rows
        .filter(|row| {
            roots[row * outputs..][..outputs]
                .iter()
                .any(|&root| root != 0.0)
        })
        .collect();
    let pack = |rows: &[usize], tile: &mut [U]| vectorized!(_ => pack(design, x, rows, roots, outputs, tile));
    outer_products(&rows, design.columns() * outputs, &pack, upper);
}

type Pack<'a, U> = &'a (dyn Fn(&[usize], &mut [U]) + Sync);

/// Adds the `zzᵀ` of some rows, whose `z` of a given `size` are written by `pack`. `upper` has room for the
/// leading rows that are wanted.
pub(super) fn outer_products<U: Scalar>(
    rows: &[usize],
    size: usize,
    pack: Pack<'_, U>,
    upper: &mut [f64],
) {
    // An odd number of cache lines between rows spreads a column over all cache sets.
    let line = 64 / size_of::<U>();
    let stride = (size.div_ceil(line) | 1) * line;
    let depth =
        ((24 << 10) / (stride * size_of::<U>())).clamp(if size > 128 { 128 } else { 64 }, 256);
    let leading = upper.len() / size.max(1);
    let depths = if is_wide(leading, size) { 2 } else { 1 };
    let height = (depths * depth).min(rows.len()).max(1);
    let bands = if is_wide(leading, size) {
        (leading / 48).clamp(2, 64)
    } else {
        1
    };
    let mut tile = vec![U::ZERO; height * stride + line];
    let mut sum = vec![U::ZERO; leading * stride];
    let aligned = tile.as_ptr().align_offset(64).min(line);
    // Sums move to `f64` before rounding in `f32` can build up.
    let summed_at_once = if size_of::<U>() == 4 {
        16 * height
    } else {
        usize::MAX
    };
    for stretch in rows.chunks(summed_at_once) {
        for rows in stretch.chunks(height) {
            let tile = &mut tile[aligned..][..rows.len() * stride];
            parallel::fill(tile, stride, bands.min(8), &|part, tile| {
                pack(&rows[part], tile)
            });
            parallel::fill_bands(&mut sum, stride, bands, &|band, sum| {
                // Lines of whole vectors are quicker, and what lies past the size is never read from the sum.
                let mut starts = Vec::new();
                for tile in tile.chunks(depth * stride) {
                    let lines = Lines::of(
                        tile,
                        tile.len() / stride,
                        size.next_multiple_of(line),
                        stride,
                        &mut starts,
                    );
                    upper_triangle(tile, stride, &lines, band.clone(), sum, stride);
                }
            });
        }
        for (i, (upper, sum)) in upper
            .chunks_exact_mut(size)
            .zip(sum.chunks_exact_mut(stride))
            .enumerate()
        {
            for (upper, sum) in upper[i..].iter_mut().zip(&mut sum[i..]) {
                *upper += std::mem::take(sum).wide();
            }
        }
    }
}

/// Writes some neighbouring columns, each as one line.
fn pack_columns<T: Scalar>(
    design: &Design<'_>,
    x: &Dense<'_, T>,
    columns: &[usize],
    roots: &[f64],
    tile: &mut [f64],
) {
    /// So many values fill a cache line. They are moved in squares, so that whole lines are read and written.
    const SIDE: usize = 8;
    let rows = design.rows();
    let stride = tile.len() / columns.len();
    let first_column = columns[0];
    assert!(first_column + columns.len() <= x.columns);
    for first in (0..rows).step_by(SIDE) {
        let stored: [usize; SIDE] =
            std::array::from_fn(|n| design.stored_row((first + n).min(rows - 1)));
        for (line, j) in tile.chunks_exact_mut(stride).zip(first_column..) {
            let centre = design.centre.as_ref().map_or(0.0, |centre| centre[j]);
            let root = roots[j];
            // A line is a whole number of cache lines long, and what lies past the rows is never read.
            for (packed, &row) in line[first..first + SIDE].iter_mut().zip(&stored) {
                // SAFETY: the rows of a view exist, and the columns were checked.
                *packed = (unsafe { *x.address(row, j) }.wide() - centre) * root;
            }
        }
    }
}

/// Writes each row's `z`.
#[inline(always)]
fn pack<T: Scalar, U: Scalar>(
    design: &Design<'_>,
    x: &Dense<'_, T>,
    rows: &[usize],
    roots: &[f64],
    outputs: usize,
    tile: &mut [U],
) {
    let features = x.columns;
    let stride = tile.len() / rows.len();
    let zeros = vec![0.0; features];
    let mut gathered = vec![T::ZERO; features];
    let centre = design.centre.as_deref().unwrap_or(&zeros);
    let scattered = design.view.is_some() && !design.is_cached();
    for (n, (z, &row)) in tile.chunks_exact_mut(stride).zip(rows).enumerate() {
        if let Some(&later) = rows.get(n + 4).filter(|_| scattered) {
            design.prefetch_row(later);
        }
        let roots = &roots[row * outputs..][..outputs];
        let row = design.stored_row(row);
        let values = match x.row(row) {
            Some(values) => values,
            None => {
                for (j, value) in gathered.iter_mut().enumerate() {
                    *value = x.get(row, j);
                }
                &gathered
            }
        };
        if let [root] = *roots {
            for ((z, x), c) in z.iter_mut().zip(values).zip(centre) {
                *z = U::of((x.wide() - c) * root);
            }
        } else {
            for ((z, x), c) in z.chunks_exact_mut(outputs).zip(values).zip(centre) {
                for (z, root) in z.iter_mut().zip(roots) {
                    *z = U::of((x.wide() - c) * root);
                }
            }
        }
        for (z, &root) in z[features * outputs..design.columns() * outputs]
            .iter_mut()
            .zip(roots)
        {
            *z = U::of(root);
        }
    }
}

/// The same for sparse rows, with their zeros.
fn pack_sparse(
    design: &Design<'_>,
    rows: &[usize],
    roots: &[f64],
    outputs: usize,
    tile: &mut [f64],
) {
    let stride = tile.len() / rows.len();
    tile.fill(0.0);
    for (z, &row) in tile.chunks_exact_mut(stride).zip(rows) {
        let roots = &roots[row * outputs..][..outputs];
        design.for_each_with_intercept(row, |j, x| {
            for (z, root) in z[j * outputs..].iter_mut().zip(roots) {
                *z = x * root;
            }
        });
    }
}

#[inline(always)]
fn sparse<T: Scalar>(
    design: &Design<'_>,
    x: &Sparse<'_, T>,
    rows: Range<usize>,
    roots: &[f64],
    outputs: usize,
    upper: &mut [f64],
) {
    let features = design.features();
    let size = design.columns() * outputs;
    let mut places = Vec::new();
    let mut z = Vec::new();
    for row in rows {
        let (indices, values) = x.row(design.stored_row(row));
        let roots = &roots[row * outputs..][..outputs];
        places.clear();
        places.extend(indices.iter().map(|&j| j as usize * outputs));
        places.extend(design.intercept.then_some(features * outputs));
        z.clear();
        if let [root] = *roots {
            z.extend(values.iter().map(|value| value.wide() * root));
            z.push(root);
            add_outer_product(&places, &z, size, upper);
            continue;
        }
        z.extend(
            values
                .iter()
                .flat_map(|value| roots.iter().map(|root| value.wide() * root)),
        );
        z.extend(roots);
        for (n, (&i, own)) in places.iter().zip(z.chunks_exact(outputs)).enumerate() {
            for (k, &a) in own.iter().enumerate().filter(|(_, a)| **a != 0.0) {
                let upper = &mut upper[(i + k) * size..][..size];
                for (&j, b) in places[n..]
                    .iter()
                    .zip(z[n * outputs..].chunks_exact(outputs))
                {
                    vector::axpy_with(a, b, &mut upper[j..]);
                }
            }
        }
    }
}

/// Adds `zzᵀ`, where `z` is zero but at some rising places.
#[inline(always)]
pub(super) fn add_outer_product(places: &[usize], z: &[f64], size: usize, upper: &mut [f64]) {
    assert!(places.iter().all(|&place| place < size));
    for (n, (&i, &a)) in places.iter().zip(z).enumerate() {
        let upper = &mut upper[i * size..][..size];
        for (&j, b) in places[n..].iter().zip(&z[n..]) {
            // SAFETY: the places were checked.
            *unsafe { upper.get_unchecked_mut(j) } += a * b;
        }
    }
}
