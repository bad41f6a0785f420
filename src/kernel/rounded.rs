//! Copies in `f32`, which halve the time of a dense product and the bytes of a sparse one.

use std::ops::Range;
use std::sync::Arc;

use super::dense::Dense;
use super::design::{Design, Storage, by_storage};
use super::memory::zeros;
use super::simd::{Scalar, vectorized};
use super::sparse::{Buffer, Sparse};
use super::sweep::{Precision, Sweep};
use super::{long, parallel};

/// The most columns whose indices fit in 16 bits.
const SHORT: usize = 1 << 16;

/// The parts of a design that are copied. They borrow nothing, and are cheap to clone.
#[derive(Clone)]
pub(crate) struct Rounded {
    values: Arc<Vec<f32>>,
    indices: Option<Arc<Vec<u16>>>,
}

impl<'a> Design<'a> {
    /// The bytes that a [`Rounded`] copy takes. It is 0 if there is nothing to gain.
    pub fn rounded_bytes(&self) -> usize {
        by_storage!(self, x => usize::from(!self.is_single()) * 4 * self.rows() * x.columns, x => {
            let entry = 4 * usize::from(!x.is_ones && !self.is_single()) + 2 * usize::from(x.pattern.width() <= SHORT);
            // A view would have the copy made of rows that it never reads.
            usize::from(self.view.is_none()) * entry * x.pattern.entries()
        })
    }

    /// What has to be copied to have this design in fewer bytes.
    pub fn round(&self) -> Rounded {
        by_storage!(self, x => Rounded { values: self.dense_values(x).into(), indices: None }, x => Rounded {
            values: converted(if x.is_ones || self.is_single() { &[] } else { &x.values }, |value| value.single()).into(),
            indices: (x.pattern.width() <= SHORT).then(|| converted(x.pattern.indices(), |j| j as u16).into()),
        })
    }

    /// This design, from its own [`round`](Self::round).
    pub fn rounded(&self, Rounded { values, indices }: Rounded) -> Self {
        let storage = match &self.storage {
            Storage::Sparse64(x) if x.is_ones => {
                Storage::Sparse64(x.clone().with_short_indices(indices))
            }
            Storage::Sparse64(x) => Storage::Sparse32(
                Sparse::new(x.pattern.clone(), Buffer::Shared(values)).with_short_indices(indices),
            ),
            Storage::Sparse32(x) => Storage::Sparse32(x.clone().with_short_indices(indices)),
            _ => {
                return Design::dense(Dense::shared(values, self.rows(), self.features()))
                    .with_intercept(self.intercept);
            }
        };
        Self {
            storage,
            ..self.clone()
        }
    }

    /// By rows, and centred.
    fn dense_values<T: Scalar>(&self, x: &Dense<'_, T>) -> Vec<f32> {
        /// This many rows of a column fill a few cache lines.
        const HEIGHT: usize = 32;
        let width = x.columns;
        let origin = vec![0.0; x.columns];
        let mut values = zeros(self.rows() * width);
        let centre = self.centre.as_deref().unwrap_or(&origin);
        let parts = long::parts(values.len());
        parallel::fill(&mut values, width, parts, &|rows, values: &mut [f32]| {
            if self.is_by_rows() {
                return vectorized!(_ => for (row, copy) in rows.zip(values.chunks_exact_mut(width.max(1))) {
                    let row = x.row(self.stored_row(row)).unwrap_or_default().iter().zip(centre);
                    copy.iter_mut().zip(row).for_each(|(copy, (x, c))| *copy = (x.wide() - c) as f32);
                });
            }
            for (first, tile) in rows
                .step_by(HEIGHT)
                .zip(values.chunks_mut(HEIGHT * width.max(1)))
            {
                for (j, centre) in centre.iter().enumerate() {
                    for (n, copy) in tile[j..].iter_mut().step_by(width).enumerate() {
                        *copy = (x.get(self.stored_row(first + n), j).wide() - centre) as f32;
                    }
                }
            }
        });
        values
    }

    /// The matrix `X·w`, by rows and in `f32`.
    pub fn projected(&self, w: &[f64], outputs: usize, precision: Precision) -> Design<'static> {
        let mut values = zeros::<f32>(self.rows() * outputs);
        parallel::fill(
            &mut values,
            outputs,
            self.parts(outputs, w.len() / 8),
            &|part, values| {
                let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                    let tile = &mut values[(rows.start - part.start) * outputs..][..scores.len()];
                    for (k, plane) in scores.chunks_exact(rows.len()).enumerate() {
                        for (row, &score) in tile.chunks_exact_mut(outputs).zip(plane) {
                            row[k] = score as f32;
                        }
                    }
                };
                self.sweep(
                    part.clone(),
                    Sweep::of_scores(outputs, &[w], precision, visit),
                );
            },
        );
        Design::dense(Dense::owned(values, self.rows(), outputs))
    }
}

fn converted<A: Copy + Sync, B: Clone + Default + Send>(
    from: &[A],
    convert: impl Fn(A) -> B + Sync,
) -> Vec<B> {
    let mut to = zeros(from.len());
    parallel::fill(&mut to, 1, long::parts(from.len()), &|part, to| {
        vectorized!(_ => to.iter_mut().zip(&from[part]).for_each(|(to, &from)| *to = convert(from)));
    });
    to
}
