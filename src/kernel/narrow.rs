//! Copies of some columns.

use std::convert::Infallible;

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::memory::zeros;
use super::parallel;
use super::simd::Scalar;
use super::sparse::{Pattern, Sparse};

/// The rows that one task copies, and within which rows may change places.
const BLOCK: usize = 512;

/// What a block of rows keeps.
struct KeptEntries {
    /// Each entry's position within its row, row after row.
    positions: Vec<u32>,
    /// Each row, and its stretch of `positions`.
    rows: Vec<(usize, std::ops::Range<usize>)>,
}

fn shortest_first((row, span): &(usize, std::ops::Range<usize>)) -> (usize, usize) {
    (span.len(), *row)
}

impl Design<'_> {
    /// A copy of some columns, which are given in rising order.
    pub fn select_columns(&self, columns: &[usize]) -> Design<'static> {
        let copy = by_storage!(self, x => self.dense_columns(x, columns), x => {
            let (pattern, values, _) = x.narrowed(self, columns, false);
            Design::sparse(pattern, values.into())
        });
        copy.with_intercept(self.intercept)
    }

    fn dense_columns<T: Scalar>(&self, x: &Dense<'_, T>, columns: &[usize]) -> Design<'static> {
        let mut values = zeros(self.rows() * columns.len());
        let parts = parallel::parts(8 * values.len(), 0);
        parallel::fill(&mut values, columns.len(), parts, &|rows, values| {
            for (row, values) in rows.zip(values.chunks_exact_mut(columns.len().max(1))) {
                let centred = |j| {
                    x.get(self.stored_row(row), j).wide()
                        - self.centre.as_ref().map_or(0.0, |c| c[j])
                };
                values
                    .iter_mut()
                    .zip(columns)
                    .for_each(|(value, &j)| *value = centred(j));
            }
        });
        Design::dense(Dense::owned(values, self.rows(), columns.len()))
    }

    /// The same for many passes. Also returns where each row came from, if they have moved.
    ///
    /// Neighbouring sparse rows are sorted by length, so that the processor foresees where the loop over each one ends.
    pub fn narrowed(&self, columns: &[usize]) -> (Design<'static>, Option<Vec<usize>>) {
        by_storage!(self, _ => (self.select_columns(columns), None), x => {
            let (pattern, values, order) = x.narrowed(self, columns, true);
            (Design::sparse(pattern, values.into()).with_intercept(self.intercept), Some(order))
        })
    }
}

impl<T: Scalar> Sparse<'_, T> {
    pub(super) fn narrowed(
        &self,
        design: &Design<'_>,
        columns: &[usize],
        by_length: bool,
    ) -> (Pattern<'static>, Vec<f64>, Vec<usize>) {
        let (mut places, mut wanted) = (
            vec![0; self.pattern.width()],
            vec![false; self.pattern.width()],
        );
        columns
            .iter()
            .enumerate()
            .for_each(|(place, &j)| (places[j], wanted[j]) = (place as u32, true));
        let (x, blocks) = (self.rows(), design.rows().div_ceil(BLOCK));
        let Ok(kept) = parallel::try_map(blocks, &|block| {
            let rows = block * BLOCK..design.rows().min((block + 1) * BLOCK);
            let (mut positions, mut count) = (Vec::new(), 0);
            let keep = |row| {
                let (first, indices) = (count, x.get(design.stored_row(row)).parts().0);
                positions.resize(positions.len().max(first + indices.len()), 0);
                // SAFETY: the pattern's indices are below its width, and there is room for all of them.
                count += unsafe { find(indices, &wanted, &mut positions[first..]) };
                (row, first..count)
            };
            let mut rows: Vec<_> = rows.map(keep).collect();
            if by_length {
                rows.sort_unstable_by_key(shortest_first);
            }
            positions.truncate(count);
            Ok::<_, Infallible>(KeptEntries { positions, rows })
        });

        let (mut starts, mut order) = (vec![0], Vec::with_capacity(design.rows()));
        for (row, span) in kept.iter().flat_map(|block| &block.rows) {
            starts.push(starts[order.len()] + span.len());
            order.push(*row);
        }
        let (mut indices, mut values) =
            (vec![0; starts[order.len()]], vec![0.0; starts[order.len()]]);
        let mut rest = (&mut indices[..], &mut values[..]);
        let mut tasks: Vec<_> = kept
            .iter()
            .filter_map(|block| {
                let own = ..block.positions.len();
                Some((
                    block,
                    rest.0.split_off_mut(own)?,
                    rest.1.split_off_mut(own)?,
                ))
            })
            .collect();
        parallel::fill(&mut tasks, 1, blocks, &|_, tasks| {
            for (block, indices, values) in tasks {
                let mut at = 0;
                for (row, span) in &block.rows {
                    let (from, positions) = (
                        x.get(design.stored_row(*row)).parts(),
                        &block.positions[span.clone()],
                    );
                    // SAFETY: `find` gave these positions for this row, and there is a place for every index.
                    unsafe {
                        copy(
                            from,
                            positions,
                            &places,
                            &mut indices[at..],
                            &mut values[at..],
                        )
                    };
                    at += span.len();
                }
            }
        });
        // SAFETY: the starts are running totals, and every place is below the number of columns. Rising columns keep
        // the order within a row.
        (
            unsafe { Pattern::trusted(starts, indices, columns.len()) },
            values,
            order,
        )
    }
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

/// # Safety
/// The positions must lie in the row, and `places` must cover its indices.
unsafe fn copy<T: Scalar>(
    row: (&[u32], &[T]),
    positions: &[u32],
    places: &[u32],
    indices: &mut [u32],
    values: &mut [f64],
) {
    for ((index, value), &n) in indices.iter_mut().zip(values).zip(positions) {
        // SAFETY: the caller's promise.
        unsafe {
            *index = *places.get_unchecked(*row.0.get_unchecked(n as usize) as usize);
            *value = row.1.get_unchecked(n as usize).wide();
        }
    }
}
