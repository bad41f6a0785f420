//! Sparse products that go column by column.
//!
//! With several outputs, the coefficients of wide data outgrow the caches, and each entry of a row waits for its own.
//! Column by column they are read in order, and only the far fewer scores are scattered. Each thread also writes its own
//! part of a gradient.

use std::ops::Range;

use super::design::{Design, Storage, by_storage};
use super::memory::zeros;
use super::parallel;
use super::sparse::Sparse;
use super::vector;

/// Values over the rows lie row after row here, with one for each output. The intercept is left out.
pub(crate) struct Transposed(Design<'static>);

impl Design<'_> {
    /// `None` if the rows are dense.
    pub fn transposed(&self) -> Option<Transposed> {
        if self.view.is_some() && self.is_sparse() {
            return self.copied::<f64>().transposed();
        }
        let design = match &self.storage {
            Storage::Sparse32(Sparse {
                pattern, values, ..
            }) => {
                let (pattern, values) = pattern.transpose(values);
                Design::sparse(pattern, values.into())
            }
            Storage::Sparse64(Sparse {
                pattern, values, ..
            }) => {
                let (pattern, values) = pattern.transpose(values);
                Design::sparse(pattern, values.into())
            }
            _ => return None,
        };
        Some(Transposed(design.with_scratch(self.scratch)))
    }
}

impl Transposed {
    /// With a row for each column of the matrix.
    pub(super) fn design(&self) -> &Design<'static> {
        &self.0
    }

    /// `X·w`
    pub fn times(&self, w: &[f64], outputs: usize) -> Vec<f64> {
        let (columns, count) = (&self.0, self.0.features() * outputs);
        let (entries, before) =
            by_storage!(columns, _ => (0, &[][..]), x => (x.pattern.entries(), x.pattern.starts()));
        // The parts get equal numbers of entries, since a few columns hold most of them.
        let part = |entries: Range<usize>| {
            let [first, end] = [entries.start, entries.end]
                .map(|entry| before.partition_point(|&start| start < entry));
            let mut scores = zeros(count);
            (first..end)
                .for_each(|j| columns.row_add(j, &w[j * outputs..][..outputs], &mut scores));
            scores
        };
        let parts = columns.within_scratch(parallel::parts(entries * outputs, 2 * count), count);
        parallel::reduce(0..entries, parts, &part, vector::added)
    }

    /// `out ← Xᵀ·factors`
    pub fn correlate(&self, factors: &[f64], outputs: usize, out: &mut [f64]) {
        parallel::fill(out, outputs, self.0.parts(outputs, 0), &|columns, out| {
            columns
                .zip(out.chunks_exact_mut(outputs))
                .for_each(|(j, out)| self.0.row_dot(j, factors, out));
        });
    }
}
