//! The rows' values in the Hessian's columns, and the sums over them that the search needs.

use std::ops::Range;

use nalgebra::DMatrix;

use super::arrowhead::{Arrowhead, Sparsity, entries, for_each_product};
use super::columns::Columns;
use crate::inputs::Observations;
use crate::kernel::{
    Dense, Design, Pattern, Precision, fills_tiles, no_memory, parallel, try_zeros,
};
use crate::outcomes::Result;

/// Each part of a sum over the head's columns needs a vector of all unknowns.
const MOST_PARTS: usize = 16;

pub(super) struct Rows {
    head: Design<'static>,
    /// The same by columns.
    members: (Pattern<'static>, Vec<f64>),
    /// Its last column is the intercept's, which is all zeros if there is none.
    tail: Design<'static>,
    pub sparsity: Sparsity,
}

impl Columns<'_> {
    /// The rows with those of each finest group together, so that a pass reads each group's coefficients once.
    pub fn sorted<'a>(&self, data: &Observations<'a>) -> Observations<'a> {
        let Some(&first) = self.head.first() else {
            return data.clone();
        };
        let group_of = |row: usize| {
            let mut group = self.roles.len();
            data.design.for_each(row, |column, _| {
                group = group.min(column.wrapping_sub(first))
            });
            group
        };
        // A counting sort.
        let groups = Vec::from_iter((0..data.rows()).map(group_of));
        let mut next = vec![0; self.roles.len() + 2];
        for &group in &groups {
            next[group + 1] += 1;
        }
        for group in 1..next.len() {
            next[group] += next[group - 1];
        }
        let mut rows = vec![0; groups.len()];
        for (row, &group) in groups.iter().enumerate() {
            rows[next[group]] = row;
            next[group] += 1;
        }
        let mut sorted = data.select(&rows);
        sorted.design = sorted.design.compacted();
        sorted
    }

    /// A centred copy of some columns, in their order. It is dense if it is nearly full. A `constant` is one more column.
    pub fn copy(
        &self,
        x: &Design<'_>,
        chosen: &[usize],
        constant: Option<f64>,
    ) -> Result<Design<'static>> {
        let (rows, width) = (x.rows(), chosen.len() + usize::from(constant.is_some()));
        let length = |&column: &usize| {
            if self.centre[column] == 0.0 {
                self.entries[column]
            } else {
                rows
            }
        };
        let row_length = chosen.iter().map(length).sum::<usize>() / rows.max(1);
        if width == 0 || !fills_tiles(row_length, width) {
            let (pattern, values) = self.sparse_copy(x, chosen, constant)?;
            return Ok(Design::sparse(pattern, values.into()));
        }
        let places = self.places_among(chosen);
        let blank = Vec::from_iter(
            chosen
                .iter()
                .map(|&column| -self.centre[column])
                .chain(constant),
        );
        let mut values = try_zeros(rows.saturating_mul(width)).ok_or_else(no_memory)?;
        parallel::fill(
            &mut values,
            width,
            parallel::parts(rows * width, 0),
            &|rows, values| {
                for (row, values) in rows.zip(values.chunks_exact_mut(width)) {
                    values.copy_from_slice(&blank);
                    x.for_each(row, |column, value| {
                        if let Some(place) = places[column] {
                            values[place as usize] += value;
                        }
                    });
                }
            },
        );
        Ok(Design::dense(Dense::owned(values, rows, width)))
    }

    fn sparse_copy(
        &self,
        x: &Design<'_>,
        chosen: &[usize],
        constant: Option<f64>,
    ) -> Result<(Pattern<'static>, Vec<f64>)> {
        let places = self.places_among(chosen);
        let blank = chosen
            .iter()
            .map(|&column| -self.centre[column])
            .chain(constant);
        let blank = Vec::from_iter((0_u32..).zip(blank).filter(|&(_, value)| value != 0.0));
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut own = Vec::new();
        for row in 0..x.rows() {
            own.clone_from(&blank);
            x.for_each(row, |column, value| {
                let Some(place) = places[column] else { return };
                match blank.binary_search_by_key(&place, |entry| entry.0) {
                    Ok(centred) => own[centred].1 += value,
                    Err(_) => own.push((place, value)),
                }
            });
            crate::kernel::sort_entries(&mut own);
            crate::kernel::reserve(&mut values, own.len())?;
            indices.extend(own.iter().map(|entry| entry.0));
            values.extend(own.iter().map(|entry| entry.1));
            starts.push(indices.len());
        }
        let width = chosen.len() + usize::from(constant.is_some());
        Ok((
            Pattern::new(starts.into(), indices.into(), width, ["row", "column"])?.0,
            values,
        ))
    }

    fn places_among(&self, chosen: &[usize]) -> Vec<Option<u32>> {
        let mut places = vec![None; self.roles.len()];
        chosen
            .iter()
            .zip(0..)
            .for_each(|(&column, place)| places[column] = Some(place));
        places
    }
}

impl Rows {
    pub fn new(columns: &Columns<'_>, x: &Design<'_>) -> Result<Self> {
        let tail = columns.copy(
            x,
            &columns.tail(),
            Some(f64::from(columns.layout.intercept)),
        )?;
        let source = if columns.head.is_empty() {
            &x.select(&[])
        } else {
            x
        };
        let (pattern, values) = columns.sparse_copy(source, &columns.head, None)?;
        let members = pattern.transpose(&values);
        let head = Design::sparse(pattern, values.into());
        let below = |column: usize, visit: &mut dyn FnMut(usize)| {
            for (_, row) in entries(&members.0, column) {
                for_each_later(&head, &tail, column, row, |unknown, _| visit(unknown));
            }
        };
        let sparsity = Sparsity::new(head.features(), tail.features(), below)?;
        Ok(Self {
            head,
            members,
            tail,
            sparsity,
        })
    }

    /// The tail without the intercept's column, where that takes no copy.
    pub fn shared_tail(&self) -> Option<Design<'static>> {
        self.tail.without_last_column()
    }

    fn size(&self) -> usize {
        self.head.features() + self.tail.features()
    }

    fn parts_of_head(&self) -> usize {
        parallel::parts(self.members.1.len() * self.tail.row_length(), 0).min(MOST_PARTS)
    }

    /// The part of the scores that the tail's last columns give, with these coefficients.
    pub fn last_scores(&self, last: &[f64]) -> Vec<f64> {
        let mut w = vec![0.0; self.tail.features() - last.len()];
        w.extend(last);
        self.tail.scores(&w, 1, Precision::Full)
    }

    /// `Xᵀ·factors`, where all rows' factors for one output come before those for the next.
    pub fn correlate(&self, factors: &[f64]) -> Vec<f64> {
        let planes = Vec::from_iter(factors.chunks_exact(self.tail.rows()));
        let mut sums = if self.head.features() > 0 {
            self.head.correlations(&planes)
        } else {
            Vec::new()
        };
        sums.extend(self.tail.correlations(&planes));
        sums
    }

    /// `XᵀWX`, for some `weights` that are not negative.
    pub fn gram(&self, weights: &[f64]) -> Arrowhead {
        let roots = Vec::from_iter(weights.iter().map(|weight| weight.sqrt()));
        let mut gram = Arrowhead::dense(self.tail.gram(&roots, 1, Precision::Full));
        let (head, Sparsity { chain, border }) = (self.head.features(), &self.sparsity);
        let of_columns = |columns: Range<usize>| {
            let (mut sums, mut found) = (vec![0.0; self.size()], [(); 3].map(|()| Vec::new()));
            for column in columns {
                let mut diagonal = 0.0;
                for (place, row) in entries(&self.members.0, column) {
                    let factor = weights[row] * self.members.1[place];
                    diagonal += factor * self.members.1[place];
                    for_each_later(&self.head, &self.tail, column, row, |unknown, value| {
                        sums[unknown] += factor * value
                    });
                }
                found[0].push(diagonal);
                found[1]
                    .extend(entries(chain, column).map(|(_, row)| std::mem::take(&mut sums[row])));
                found[2].extend(
                    entries(border, column).map(|(_, row)| std::mem::take(&mut sums[head + row])),
                );
            }
            vec![found]
        };
        for [diagonal, chain, border] in
            parallel::concatenated(0..head, self.parts_of_head(), &of_columns)
        {
            gram.diagonal.extend(diagonal);
            gram.chain.extend(chain);
            gram.border.extend(border);
        }
        gram
    }

    /// Each row's `xᵀ·matrix·x`.
    pub fn forms(&self, matrix: &Arrowhead) -> Vec<f64> {
        let mut forms = self.tail_forms(&matrix.tail);
        let (head, Sparsity { chain, border }) = (self.head.features(), &self.sparsity);
        let of_columns = |columns: Range<usize>| {
            let (mut below, mut parts) = (vec![0.0; self.size()], Vec::new());
            for column in columns {
                entries(chain, column).for_each(|(place, row)| below[row] = matrix.chain[place]);
                entries(border, column)
                    .for_each(|(place, row)| below[head + row] = matrix.border[place]);
                for (place, row) in entries(&self.members.0, column) {
                    let (own, mut later) = (self.members.1[place], 0.0);
                    for_each_later(&self.head, &self.tail, column, row, |unknown, value| {
                        later += below[unknown] * value
                    });
                    parts.push(own * (own * matrix.diagonal[column] + 2.0 * later));
                }
            }
            parts
        };
        let parts = parallel::concatenated(0..head, self.parts_of_head(), &of_columns);
        for (&row, part) in self.members.0.indices().iter().zip(parts) {
            forms[row as usize] += part;
        }
        forms
    }

    /// The same for the tail alone.
    fn tail_forms(&self, matrix: &DMatrix<f64>) -> Vec<f64> {
        let mut forms = vec![0.0; self.tail.rows()];
        let parts = parallel::parts(
            forms.len() * self.tail.row_length().pow(2) / 4,
            matrix.len(),
        );
        parallel::fill(&mut forms, 1, parts, &|rows, forms| {
            let first = rows.start;
            for_each_product(&self.tail, matrix, rows, &mut |row, value, product| {
                forms[row - first] += value * product
            });
        });
        forms
    }
}

/// Visits a row's entries that come after a column of the head.
#[inline]
fn for_each_later(
    head: &Design<'_>,
    tail: &Design<'_>,
    column: usize,
    row: usize,
    mut visit: impl FnMut(usize, f64),
) {
    head.for_each(row, |other, value| {
        if other > column {
            visit(other, value);
        }
    });
    let first = head.features();
    tail.for_each(row, |other, value| visit(first + other, value));
}
