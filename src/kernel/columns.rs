//! Access by columns, for coordinate descent.

use super::design::{Design, by_storage};
use super::simd::Scalar;
use super::sparse::Pattern;
use super::vector;

/// One centred column, over all the rows of a design.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    /// The rows of a sparse column. All are below `height`.
    rows: Option<&'a [u32]>,
    values: &'a [f64],
    height: usize,
}

impl Column<'_> {
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// `Σᵢ term(i, xᵢ)`
    #[inline(always)]
    pub fn sum(&self, term: impl Fn(usize, f64) -> f64) -> f64 {
        let mut sums = [0.0; 4];
        let (values, tail) = self.values.as_chunks::<4>();
        for (n, values) in values.iter().enumerate() {
            for (lane, (sum, &value)) in sums.iter_mut().zip(values).enumerate() {
                *sum += term(self.row(4 * n + lane), value);
            }
        }
        let tail = tail
            .iter()
            .enumerate()
            .map(|(n, &value)| term(self.row(4 * values.len() + n), value));
        (sums[0] + sums[1]) + (sums[2] + sums[3]) + tail.sum::<f64>()
    }

    #[inline(always)]
    fn row(&self, n: usize) -> usize {
        // SAFETY: callers count `n` through the values, and there are as many rows.
        self.rows
            .map_or(n, |rows| *unsafe { rows.get_unchecked(n) } as usize)
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, f64)) {
        match self.rows {
            Some(rows) => rows
                .iter()
                .zip(self.values)
                .for_each(|(&row, &value)| visit(row as usize, value)),
            None => self
                .values
                .iter()
                .enumerate()
                .for_each(|(row, &value)| visit(row, value)),
        }
    }

    /// `Σᵢ xᵢ·v[i]`
    pub fn dot(&self, v: &[f64]) -> f64 {
        let v = &v[..self.height];
        match self.rows {
            // SAFETY: the rows are below `height`.
            Some(_) => self.sum(|row, value| value * unsafe { v.get_unchecked(row) }),
            None => vector::dot(self.values, v),
        }
    }

    /// `Σᵢ xᵢ·a[i]`, `Σᵢ xᵢ·b[i]` and `Σᵢ xᵢ²·b[i]`
    pub fn moments(&self, a: &[f64], b: &[f64]) -> [f64; 3] {
        let (a, b, mut sums) = (&a[..self.height], &b[..self.height], [0.0; 3]);
        self.for_each(|row, x| {
            sums = [
                sums[0] + x * a[row],
                sums[1] + x * b[row],
                sums[2] + x * x * b[row],
            ]
        });
        sums
    }

    /// `v[i] += factor·xᵢ`
    pub fn add(&self, factor: f64, v: &mut [f64]) {
        let v = &mut v[..self.height];
        match self.rows {
            Some(_) => {
                // SAFETY: the rows are below `height`.
                self.for_each(|row, value| *unsafe { v.get_unchecked_mut(row) } += factor * value)
            }
            None => vector::axpy(factor, self.values, v),
        }
    }

    /// `v[i] += factor·xᵢ·weights[i]`
    pub fn add_weighted(&self, factor: f64, weights: &[f64], v: &mut [f64]) {
        let (weights, v) = (&weights[..self.height], &mut v[..self.height]);
        // SAFETY: the rows are below `height`.
        self.for_each(|row, value| unsafe {
            *v.get_unchecked_mut(row) += factor * value * weights.get_unchecked(row)
        });
    }
}

impl Design<'_> {
    /// `Σᵢ xᵢ·v[i]` for one feature, without a copy. It is quick only for a few dense rows.
    pub fn column_dot(&self, feature: usize, v: &[f64]) -> f64 {
        let (v, centre) = (
            &v[..self.rows()],
            self.centre.as_ref().map_or(0.0, |centre| centre[feature]),
        );
        by_storage!(
            self,
            x => {
                assert!(feature < x.columns);
                // SAFETY: the rows of a view exist, and the column was checked.
                let value = |row: usize| unsafe { *x.address(self.stored_row(row), feature) }.wide() - centre;
                Column { rows: None, values: v, height: v.len() }.sum(|row, v| value(row) * v)
            },
            _ => self.correlations(&[v])[feature],
        )
    }
}

enum Stored {
    Dense(Vec<f64>),
    /// A batch of columns that were fetched together, and this column's place in it.
    Sparse {
        batch: usize,
        line: usize,
    },
}

/// Copies of the columns that have been asked for so far.
pub(crate) struct Columns {
    height: usize,
    /// For each column of the design, one more than its place in `stored`, or 0.
    places: Vec<u32>,
    stored: Vec<Stored>,
    batches: Vec<(Pattern<'static>, Vec<f64>)>,
}

impl Columns {
    pub fn new(design: &Design<'_>) -> Self {
        Self {
            height: design.rows(),
            places: vec![0; design.columns()],
            stored: Vec::new(),
            batches: Vec::new(),
        }
    }

    pub fn holds(&self, column: usize) -> bool {
        self.places[column] > 0
    }

    /// Copies those of the columns that are not yet here. They are given in rising order.
    pub fn fetch(&mut self, design: &Design<'_>, columns: &[usize]) {
        let mut wanted: Vec<usize> = columns
            .iter()
            .copied()
            .filter(|&j| !self.holds(j))
            .collect();
        if wanted.pop_if(|j| *j == design.features()).is_some() {
            self.keep(design.features(), Stored::Dense(vec![1.0; self.height]));
        }
        if wanted.is_empty() {
            return;
        }
        by_storage!(
            design,
            x => {
                let mut copies = vec![Vec::with_capacity(self.height); wanted.len()];
                for first in (0..self.height).step_by(64) {
                    for (copy, &j) in copies.iter_mut().zip(&wanted) {
                        let centre = design.centre.as_ref().map_or(0.0, |centre| centre[j]);
                        copy.extend((first..self.height.min(first + 64)).map(|row| x.get(design.stored_row(row), j).wide() - centre));
                    }
                }
                wanted.iter().zip(copies).for_each(|(&j, copy)| self.keep(j, Stored::Dense(copy)));
            },
            x => {
                let (pattern, values, _) = x.narrowed(design, &wanted, false);
                self.batches.push(pattern.transpose(&values));
                let batch = self.batches.len() - 1;
                wanted.iter().enumerate().for_each(|(line, &j)| self.keep(j, Stored::Sparse { batch, line }));
            }
        )
    }

    fn keep(&mut self, column: usize, stored: Stored) {
        self.stored.push(stored);
        self.places[column] = self.stored.len() as u32;
    }

    /// A column that has been fetched.
    pub fn get(&self, column: usize) -> Column<'_> {
        match &self.stored[self.places[column] as usize - 1] {
            Stored::Dense(values) => Column {
                rows: None,
                values,
                height: self.height,
            },
            Stored::Sparse { batch, line } => {
                let (pattern, values) = &self.batches[*batch];
                let span = pattern.span(*line);
                Column {
                    rows: Some(&pattern.indices()[span.clone()]),
                    values: &values[span],
                    height: pattern.width(),
                }
            }
        }
    }
}
