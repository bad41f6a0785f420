//! Symmetric matrices with a sparse head and a dense tail, as the Hessian of a large factor beside a few other columns is.
//!
//! The head is eliminated column by column, which leaves a dense Schur complement. Of the inverse, only the entries where the
//! factor has some are worked out (Takahashi, Fagan and Chen 1973). Those are all that traces and leverages need.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::kernel::{Cholesky, Design, Pattern, Precision, Sweep, fills_tiles, parallel, vector};
use crate::outcomes::Result;

/// Where each column of the head has entries below the diagonal, with those that elimination fills in.
pub(super) struct Sparsity {
    /// In the head's own rows.
    pub chain: Pattern<'static>,
    /// In the tail's.
    pub border: Pattern<'static>,
}

#[derive(Clone)]
pub(super) struct Arrowhead {
    /// The head's.
    pub diagonal: Vec<f64>,
    pub chain: Vec<f64>,
    pub border: Vec<f64>,
    pub tail: DMatrix<f64>,
}

/// `UᵀU`. A row of `U` in the head is the column that elimination has left, over the root of its pivot.
pub(super) struct Factor<'a> {
    sparsity: &'a Sparsity,
    pivots: Vec<f64>,
    chain: Vec<f64>,
    border_values: Vec<f64>,
    border: Design<'static>,
    pub tail: Cholesky,
}

/// Each entry of one of a pattern's lines: its place among all, and its index.
pub(super) fn entries<'p>(
    pattern: &'p Pattern<'_>,
    line: usize,
) -> impl Iterator<Item = (usize, usize)> + 'p {
    pattern
        .span(line)
        .map(|place| (place, pattern.indices()[place] as usize))
}

/// The place of an entry that the pattern has.
fn place(pattern: &Pattern<'_>, line: usize, index: usize) -> usize {
    let span = pattern.span(line);
    span.start + pattern.indices()[span].partition_point(|&other| (other as usize) < index)
}

impl Sparsity {
    /// `below` visits the later unknowns that a column of the head meets, with any repeats.
    pub fn new(
        head: usize,
        tail: usize,
        below: impl Fn(usize, &mut dyn FnMut(usize)),
    ) -> Result<Self> {
        let [mut chain, mut border] = [(); 2].map(|()| (vec![0], Vec::<u32>::new()));
        // A column passes its entries on to the first later one that it meets.
        let mut inherited = vec![Vec::new(); head];
        let mut last_seen = vec![usize::MAX; head + tail];
        let mut own = Vec::new();
        for column in 0..head {
            own.clear();
            let mut add = |unknown: usize| {
                if std::mem::replace(&mut last_seen[unknown], column) != column {
                    own.push(unknown);
                }
            };
            below(column, &mut add);
            std::mem::take(&mut inherited[column])
                .into_iter()
                .for_each(add);
            own.sort_unstable();
            let (in_head, in_tail) = own.split_at(own.partition_point(|&unknown| unknown < head));
            if let Some(&parent) = in_head.first() {
                inherited[parent].extend(&own[1..]);
            }
            for ((starts, indices), unknowns, first) in
                [(&mut chain, in_head, 0), (&mut border, in_tail, head)]
            {
                crate::kernel::reserve(indices, unknowns.len())?;
                indices.extend(unknowns.iter().map(|unknown| (unknown - first) as u32));
                starts.push(indices.len());
            }
        }
        let pattern = |(starts, indices): (Vec<usize>, Vec<u32>), width: usize| {
            Pattern::new(starts.into(), indices.into(), width, ["column", "row"])
                .map(|(pattern, _)| pattern)
        };
        Ok(Self {
            chain: pattern(chain, head)?,
            border: pattern(border, tail)?,
        })
    }
}

impl Arrowhead {
    pub fn dense(tail: DMatrix<f64>) -> Self {
        Self {
            diagonal: Vec::new(),
            chain: Vec::new(),
            border: Vec::new(),
            tail,
        }
    }

    /// An entry of the whole diagonal.
    pub fn at(&self, unknown: usize) -> f64 {
        match unknown.checked_sub(self.diagonal.len()) {
            Some(place) => self.tail[(place, place)],
            None => self.diagonal[unknown],
        }
    }

    pub fn add_at(&mut self, unknown: usize, value: f64) {
        match unknown.checked_sub(self.diagonal.len()) {
            Some(place) => self.tail[(place, place)] += value,
            None => self.diagonal[unknown] += value,
        }
    }

    /// With `ridges` added to the diagonal. Those of the head are positive.
    pub fn factor<'a>(&self, sparsity: &'a Sparsity, ridges: &[f64]) -> Factor<'a> {
        let mut sum = self.clone();
        ridges
            .iter()
            .enumerate()
            .for_each(|(unknown, &ridge)| sum.add_at(unknown, ridge));
        let Self {
            diagonal: mut pivots,
            mut chain,
            mut border,
            mut tail,
        } = sum;
        for column in 0..pivots.len() {
            // Only rounding could take it lower.
            pivots[column] = pivots[column].max(ridges[column]);
            for (own, later) in entries(&sparsity.chain, column) {
                let ratio = chain[own] / pivots[column];
                pivots[later] -= ratio * chain[own];
                for (from, row) in entries(&sparsity.chain, column).filter(|&(_, row)| row > later)
                {
                    chain[place(&sparsity.chain, later, row)] -= ratio * chain[from];
                }
                for (from, row) in entries(&sparsity.border, column) {
                    border[place(&sparsity.border, later, row)] -= ratio * border[from];
                }
            }
        }
        let design = Design::sparse(sparsity.border.clone(), border.clone().into());
        if !pivots.is_empty() {
            tail -= design.gram(
                &Vec::from_iter(pivots.iter().map(|pivot| pivot.sqrt().recip())),
                1,
                Precision::Full,
            );
        }
        Factor {
            sparsity,
            pivots,
            chain,
            border_values: border,
            border: design,
            tail: Cholesky::new(tail),
        }
    }
}

impl Factor<'_> {
    pub fn head(&self) -> usize {
        self.pivots.len()
    }

    /// Of the matrix's part for so many leading unknowns, which include the head.
    pub fn log_determinant(&self, leading: usize) -> f64 {
        let roots = self
            .tail
            .roots()
            .take(leading - self.head())
            .filter(|&root| root > 0.0);
        self.pivots.iter().map(|pivot| pivot.ln()).sum::<f64>()
            + 2.0 * roots.map(f64::ln).sum::<f64>()
    }

    /// `b ← U⁻ᵀb`
    pub fn forward(&self, b: &mut [f64]) {
        let (head, tail) = b.split_at_mut(self.head());
        if head.iter().any(|&value| value != 0.0) {
            for (column, pivot) in self.pivots.iter().enumerate() {
                head[column] /= pivot;
                for (own, later) in entries(&self.sparsity.chain, column) {
                    head[later] -= self.chain[own] * head[column];
                }
            }
            vector::axpy(-1.0, &self.border.correlations(&[head]), tail);
            head.iter_mut()
                .zip(&self.pivots)
                .for_each(|(value, pivot)| *value *= pivot.sqrt());
        }
        self.tail.forward(tail);
    }

    /// `b ← U⁻¹b`
    pub fn backward(&self, b: &mut [f64]) {
        let (head, tail) = b.split_at_mut(self.head());
        self.tail.backward(tail);
        if head.is_empty() {
            return;
        }
        let of_tail = self.border.scores(tail, 1, Precision::Full);
        for (column, pivot) in self.pivots.iter().enumerate().rev() {
            let of_chain: f64 = entries(&self.sparsity.chain, column)
                .map(|(own, later)| self.chain[own] * head[later])
                .sum();
            head[column] = head[column] / pivot.sqrt() - (of_tail[column] + of_chain) / pivot;
        }
    }

    /// The inverse of the matrix's part for so many leading unknowns, where the factor has entries. It is 0 for the others.
    pub fn selected_inverse(&self, leading: usize) -> Arrowhead {
        let Sparsity { chain, border } = self.sparsity;
        let mut inverse = Arrowhead {
            diagonal: vec![0.0; self.head()],
            chain: vec![0.0; self.chain.len()],
            border: Vec::with_capacity(self.border_values.len()),
            tail: self.tail.leading_inverse(leading - self.head()),
        };
        let products = |columns: Range<usize>| {
            let mut products = Vec::new();
            for_each_product(
                &self.border,
                &inverse.tail,
                columns,
                &mut |_, _, product| products.push(product),
            );
            products
        };
        if self.head() > 0 {
            let parts = parallel::parts(self.border_values.len() * self.border.row_length(), 0);
            inverse.border = parallel::concatenated(0..self.head(), parts, &products);
        }

        // Each column of the inverse is minus the later ones' combination by that column of the factor.
        for (column, pivot) in self.pivots.iter().enumerate().rev() {
            for (own, later) in entries(chain, column) {
                let mut sum = 0.0;
                for (at, row) in entries(border, column) {
                    let known = inverse.border[place(border, later, row)];
                    inverse.border[at] += self.chain[own] * known;
                    sum += self.border_values[at] * known;
                }
                for (at, other) in entries(chain, column) {
                    let known = match other == later {
                        true => inverse.diagonal[later],
                        false => inverse.chain[place(chain, other.min(later), other.max(later))],
                    };
                    sum += self.chain[at] * known;
                }
                inverse.chain[own] = sum;
            }
            let mut form = 0.0;
            for (entries, values, span) in [
                (&mut inverse.chain, &self.chain, chain.span(column)),
                (
                    &mut inverse.border,
                    &self.border_values,
                    border.span(column),
                ),
            ] {
                for (entry, value) in entries[span.clone()].iter_mut().zip(&values[span]) {
                    *entry /= -pivot;
                    form -= *entry * value;
                }
            }
            inverse.diagonal[column] = (1.0 + form) / pivot;
        }
        inverse
    }
}

/// Visits each stored entry of some rows `x` in order, with its row, its value, and the same entry of `matrix·x`.
pub(super) fn for_each_product(
    x: &Design<'_>,
    matrix: &DMatrix<f64>,
    rows: Range<usize>,
    visit: &mut impl FnMut(usize, f64, f64),
) {
    let size = matrix.nrows();
    if fills_tiles(x.row_length(), size) {
        let of_tile = &mut |rows: Range<usize>, products: &mut [f64]| {
            for (place, row) in rows.clone().enumerate() {
                x.for_each(row, |column, value| {
                    visit(row, value, products[column * rows.len() + place])
                });
            }
        };
        return x.sweep(
            rows,
            Sweep::of_scores(size, &[matrix.as_slice()], Precision::Full, of_tile),
        );
    }
    for row in rows {
        x.for_each(row, |column, value| {
            let own = &matrix.as_slice()[column * size..][..size];
            let mut product = 0.0;
            x.for_each(row, |other, value| product += own[other] * value);
            visit(row, value, product);
        });
    }
}
