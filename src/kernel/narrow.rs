//! Copies of some columns.

use std::convert::Infallible;
use std::ops::Range;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::memory::zeros;
use super::parallel;
use super::simd::Scalar;
use super::sparse::{Pattern, Sparse};

/// The rows that one task copies, and within which rows may change places.
const BLOCK: usize = 512;

/// How the rows of a sparse copy lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowOrder {
    Kept,
    /// Neighbours are sorted by length, so that the processor foresees where the loop over each one ends.
    ByLength,
}

pub(super) struct SparseCopy {
    pub pattern: Pattern<'static>,
    pub values: Vec<f64>,
    /// Where each row came from.
    pub rows: Vec<usize>,
}

/// What a block of rows keeps.
struct KeptEntries {
    /// Each entry's position within its row, row after row.
    positions: Vec<u32>,
    rows: Vec<KeptRow>,
}

struct KeptRow {
    row: usize,
    /// Its stretch of the block's positions.
    span: Range<usize>,
}

/// A block, and its part of the copy.
struct BlockCopy<'a> {
    kept: &'a KeptEntries,
    indices: &'a mut [u32],
    values: &'a mut [f64],
}

impl Design<'_> {
    /// A copy of some columns, which are given in rising order.
    pub fn select_columns(&self, columns: &[usize]) -> Design<'static> {
        let copy = by_storage!(self, x => self.dense_columns(x, columns), x => {
            let copy = x.narrowed(self, columns, RowOrder::Kept);
            Design::sparse(copy.pattern, copy.values.into())
        });
        copy.with_intercept(self.intercept)
    }

    fn dense_columns<T: Scalar>(&self, x: &Dense<'_, T>, columns: &[usize]) -> Design<'static> {
        let mut values = zeros(self.rows() * columns.len());
        let parts = parallel::parts(size_of_val(&values[..]), 0);
        parallel::fill(&mut values, columns.len(), parts, &|rows, values| {
            for (row, values) in rows.zip(values.chunks_exact_mut(columns.len().max(1))) {
                let row = self.stored_row(row);
                for (value, &j) in values.iter_mut().zip(columns) {
                    let centre = self.centre.as_ref().map_or(0.0, |centre| centre[j]);
                    *value = x.get(row, j).wide() - centre;
                }
            }
        });
        Design::dense(Dense::owned(values, self.rows(), columns.len()))
    }

    /// The same for many passes. Also returns where each row came from, if they have moved.
    pub fn narrowed(&self, columns: &[usize]) -> (Design<'static>, Option<Vec<usize>>) {
        by_storage!(self, _ => (self.select_columns(columns), None), x => {
            let copy = x.narrowed(self, columns, RowOrder::ByLength);
            let design = Design::sparse(copy.pattern, copy.values.into());
            (design.with_intercept(self.intercept), Some(copy.rows))
        })
    }
}

impl<T: Scalar> Sparse<'_, T> {
    /// Some rising columns of a design that has this storage. One pass finds their entries, and a second copies them.
    pub(super) fn narrowed(
        &self,
        design: &Design<'_>,
        columns: &[usize],
        order: RowOrder,
    ) -> SparseCopy {
        let mut places = vec![0; self.pattern.width()];
        let mut is_wanted = vec![false; self.pattern.width()];
        for (place, &j) in columns.iter().enumerate() {
            places[j] = place as u32;
            is_wanted[j] = true;
        }
        let Ok(blocks) = parallel::try_map(design.rows().div_ceil(BLOCK), &|block| {
            let rows = block * BLOCK..design.rows().min((block + 1) * BLOCK);
            Ok::<_, Infallible>(self.find_entries(design, rows, &is_wanted, order))
        });

        let mut starts = vec![0];
        let mut rows = Vec::with_capacity(design.rows());
        let mut entries = 0;
        for kept in blocks.iter().flat_map(|block| &block.rows) {
            entries += kept.span.len();
            starts.push(entries);
            rows.push(kept.row);
        }
        let mut indices = vec![0; entries];
        let mut values = vec![0.0; entries];
        let mut tasks = share_out(&blocks, &mut indices, &mut values);
        parallel::fill(&mut tasks, 1, blocks.len(), &|_, tasks| {
            for task in tasks {
                // SAFETY: the block's entries were found in this design, and there is a place for every column.
                unsafe { self.copy_entries(design, &places, task) };
            }
        });
        // SAFETY: the starts are running totals, and every place is below the number of columns. Rising columns keep
        // the order within a row.
        let pattern = unsafe { Pattern::trusted(starts, indices, columns.len()) };
        SparseCopy {
            pattern,
            values,
            rows,
        }
    }

    fn find_entries(
        &self,
        design: &Design<'_>,
        rows: Range<usize>,
        is_wanted: &[bool],
        order: RowOrder,
    ) -> KeptEntries {
        let is_wanted = &is_wanted[..self.pattern.width()];
        let x = self.rows();
        let mut kept = KeptEntries {
            positions: Vec::new(),
            rows: Vec::with_capacity(rows.len()),
        };
        let mut count = 0;
        for row in rows {
            let (indices, _) = x.get(design.stored_row(row)).parts();
            let first = count;
            if kept.positions.len() < first + indices.len() {
                kept.positions.resize(first + indices.len(), 0);
            }
            // SAFETY: the pattern's indices are below its width, and there is room for all of them.
            count += unsafe { find(indices, is_wanted, &mut kept.positions[first..]) };
            kept.rows.push(KeptRow {
                row,
                span: first..count,
            });
        }
        kept.positions.truncate(count);
        if order == RowOrder::ByLength {
            kept.rows.sort_unstable_by_key(shortest_first);
        }
        kept
    }

    /// # Safety
    /// The block must come from [`find_entries`](Self::find_entries) on the same design, and `places` must cover the pattern's width.
    unsafe fn copy_entries(&self, design: &Design<'_>, places: &[u32], block: &mut BlockCopy<'_>) {
        let x = self.rows();
        let mut at = 0;
        for KeptRow { row, span } in &block.kept.rows {
            let (from_indices, from_values) = x.get(design.stored_row(*row)).parts();
            let positions = &block.kept.positions[span.clone()];
            let to = block.indices[at..].iter_mut().zip(&mut block.values[at..]);
            for ((index, value), &position) in to.zip(positions) {
                // SAFETY: the caller's promise.
                unsafe {
                    let column = *from_indices.get_unchecked(position as usize);
                    *index = *places.get_unchecked(column as usize);
                    *value = from_values.get_unchecked(position as usize).wide();
                }
            }
            at += span.len();
        }
    }
}

fn shortest_first(kept: &KeptRow) -> (usize, usize) {
    (kept.span.len(), kept.row)
}

/// Gives each block its part of a copy.
fn share_out<'a>(
    blocks: &'a [KeptEntries],
    mut indices: &'a mut [u32],
    mut values: &'a mut [f64],
) -> Vec<BlockCopy<'a>> {
    let mut parts = Vec::with_capacity(blocks.len());
    for kept in blocks {
        let (own_indices, other_indices) = indices.split_at_mut(kept.positions.len());
        let (own_values, other_values) = values.split_at_mut(kept.positions.len());
        parts.push(BlockCopy {
            kept,
            indices: own_indices,
            values: own_values,
        });
        indices = other_indices;
        values = other_values;
    }
    parts
}

/// Writes the positions of the wanted indices, and returns their number.
///
/// # Safety
/// `wanted` must cover every index, and `positions` must be as long as `indices`.
unsafe fn find(indices: &[u32], wanted: &[bool], positions: &mut [u32]) -> usize {
    let mut count = 0;
    // Every entry is written and only the wanted ones are counted, because a branch here is a coin toss.
    for (n, &j) in indices.iter().enumerate() {
        // SAFETY: the caller's promise, and `count` is at most `n`.
        unsafe {
            *positions.get_unchecked_mut(count) = n as u32;
            count += usize::from(*wanted.get_unchecked(j as usize));
        }
    }
    count
}
