//! Weighted Gram matrices, from which Hessians are made.

use std::ops::Range;

use nalgebra::DMatrix;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::product::{Lines, upper_triangle};
use super::simd::{Scalar, vectorized};
use super::sparse::Sparse;
use super::{Precision, parallel, vector};

/// The size from which a Gram matrix no longer stays in a core's cache.
const WIDE: usize = 192;

impl Design<'_> {
    /// `Σᵢ zᵢzᵢᵀ` for `zᵢ = xᵢ ⊗ uᵢ`. `roots` holds the `K = outputs` values of each `uᵢ`, row after row.
    pub fn gram(&self, roots: &[f64], outputs: usize, precision: Precision) -> DMatrix<f64> {
        assert_eq!(roots.len(), self.rows() * outputs);
        let size = self.columns() * outputs;
        let length = (self.row_length() + 1) * outputs;
        // Dense multiply-adds on cached tiles cost a fraction of those in a pass.
        let work = self.rows().saturating_mul(length * length) / if self.is_sparse() { 2 } else { 8 };
        let part = |rows: Range<usize>| {
            let mut upper = vec![0.0; size * size];
            by_storage!(
                self,
                x => match precision {
                    Precision::Fast => dense::<_, f32>(self, x, rows, roots, outputs, &mut upper),
                    Precision::Full => dense::<_, f64>(self, x, rows, roots, outputs, &mut upper),
                },
                x => vectorized!(_ => sparse(self, x, rows, roots, outputs, &mut upper)),
            );
            upper
        };
        // Each part needs a matrix of its own, so the threads share the rows of a large one instead.
        let parts = if size > WIDE && !self.is_sparse() { 1 } else { parallel::parts(work, 2 * size * size).min(32) };
        let mut gram = DMatrix::from_vec(size, size, parallel::reduce(0..self.rows(), parts, &part, vector::added));
        mirror(gram.as_mut_slice(), size);
        gram
    }
}

/// Copies one triangle onto the other, in blocks that stay in cache.
fn mirror(matrix: &mut [f64], size: usize) {
    for first in (0..size).step_by(8) {
        for j in first..size {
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
    let size = design.columns() * outputs;
    let rows: Vec<usize> =
        rows.filter(|row| roots[row * outputs..][..outputs].iter().any(|&root| root != 0.0)).collect();
    // An odd number of cache lines between rows spreads a column over all cache sets.
    let line = 64 / size_of::<U>();
    let stride = (size.div_ceil(line) | 1) * line;
    let depth = ((24 << 10) / (stride * size_of::<U>())).clamp(if size > 128 { 128 } else { 64 }, 256);
    let height = if size > WIDE { 2 * depth } else { depth }.min(rows.len()).max(1);
    let bands = if size > WIDE { (size / 48).min(64) } else { 1 };
    let (mut tile, mut sum) = (vec![U::ZERO; height * stride + line], vec![U::ZERO; size * stride]);
    let aligned = tile.as_ptr().align_offset(64).min(line);
    for stretch in rows.chunks(if size_of::<U>() == 4 { 16 * height } else { usize::MAX }) {
        for rows in stretch.chunks(height) {
            let tile = &mut tile[aligned..][..rows.len() * stride];
            parallel::fill(
                tile,
                stride,
                bands.min(8),
                &|part, tile| vectorized!(_ => pack(design, x, &rows[part], roots, outputs, tile)),
            );
            parallel::fill_bands(&mut sum, stride, bands, &|band, sum| {
                let mut starts = Vec::new();
                for tile in tile.chunks(depth * stride) {
                    upper_triangle(
                        tile,
                        stride,
                        &Lines::of(tile, tile.len() / stride, size, stride, &mut starts),
                        band.clone(),
                        sum,
                        stride,
                    );
                }
            });
        }
        for (i, (upper, sum)) in upper.chunks_exact_mut(size).zip(sum.chunks_exact_mut(stride)).enumerate() {
            upper[i..].iter_mut().zip(&mut sum[i..]).for_each(|(upper, sum)| *upper += std::mem::take(sum).wide());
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
    let (features, stride) = (x.columns, tile.len() / rows.len());
    let (zeros, mut gathered) = (vec![0.0; features], vec![T::ZERO; features]);
    let (centre, scattered) =
        (design.centre.as_deref().unwrap_or(&zeros), design.view.is_some() && !design.is_cached());
    for (n, (z, &row)) in tile.chunks_exact_mut(stride).zip(rows).enumerate() {
        if let Some(&later) = rows.get(n + 4).filter(|_| scattered) {
            design.prefetch_row(later);
        }
        let (roots, row) = (&roots[row * outputs..][..outputs], design.stored_row(row));
        let values = match x.row(row) {
            Some(values) => values,
            None => {
                gathered.iter_mut().enumerate().for_each(|(j, value)| *value = x.get(row, j));
                &gathered
            }
        };
        if let [root] = *roots {
            for ((z, x), c) in z.iter_mut().zip(values).zip(centre) {
                *z = U::of((x.wide() - c) * root);
            }
        } else {
            for ((z, x), c) in z.chunks_exact_mut(outputs).zip(values).zip(centre) {
                z.iter_mut().zip(roots).for_each(|(z, root)| *z = U::of((x.wide() - c) * root));
            }
        }
        z[features * outputs..design.columns() * outputs].iter_mut().zip(roots).for_each(|(z, &root)| *z = U::of(root));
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
    let (features, size) = (design.features(), design.columns() * outputs);
    let (mut places, mut z) = (Vec::new(), Vec::new());
    for row in rows {
        let ((indices, values), roots) = (x.row(design.stored_row(row)), &roots[row * outputs..][..outputs]);
        places.clear();
        places.extend(indices.iter().map(|&j| j as usize * outputs));
        places.extend(design.intercept.then_some(features * outputs));
        z.clear();
        if let [root] = *roots {
            z.extend(values.iter().map(|value| value.wide() * root));
            z.push(root);
            for (n, (&i, &a)) in places.iter().zip(&z).enumerate() {
                let upper = &mut upper[i * size..][..size];
                for (&j, b) in places[n..].iter().zip(&z[n..]) {
                    // SAFETY: the pattern's indices and the intercept's are all below `size`.
                    *unsafe { upper.get_unchecked_mut(j) } += a * b;
                }
            }
            continue;
        }
        z.extend(values.iter().flat_map(|value| roots.iter().map(|root| value.wide() * root)));
        z.extend(roots);
        for (n, (&i, own)) in places.iter().zip(z.chunks_exact(outputs)).enumerate() {
            for (k, &a) in own.iter().enumerate().filter(|(_, a)| **a != 0.0) {
                let upper = &mut upper[(i + k) * size..][..size];
                for (&j, b) in places[n..].iter().zip(z[n * outputs..].chunks_exact(outputs)) {
                    vector::axpy_with(a, b, &mut upper[j..]);
                }
            }
        }
    }
}
