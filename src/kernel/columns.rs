//! Access by columns, for coordinate descent.

use super::dense::Dense;
use super::design::{Design, by_storage};
use super::narrow::RowOrder;
use super::simd::{Scalar, prefetch};
use super::sparse::{Pattern, Sparse};
use super::vector;

/// The rows of dense columns that are copied together, whose cache lines then serve the neighbouring columns too.
const ROWS_AT_ONCE: usize = 64;

/// The processor does not foresee rows that lie far apart, so each is asked for this much earlier.
const ROWS_AHEAD: usize = 12;

/// A column's sums against the rows' slopes `a` and curvatures `h`.
#[derive(Default)]
pub(crate) struct Moments {
    /// `Σᵢ xᵢ·aᵢ`
    pub slope: f64,
    /// `Σᵢ xᵢ·hᵢ`, which is the Hessian's entry between it and a column of ones.
    pub with_ones: f64,
    /// `Σᵢ xᵢ²·hᵢ`
    pub curvature: f64,
}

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
            Some(rows) => {
                for (&row, &value) in rows.iter().zip(self.values) {
                    visit(row as usize, value);
                }
            }
            None => {
                for (row, &value) in self.values.iter().enumerate() {
                    visit(row, value);
                }
            }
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

    pub fn moments(&self, slopes: &[f64], curvatures: &[f64]) -> Moments {
        let slopes = &slopes[..self.height];
        let curvatures = &curvatures[..self.height];
        let mut sums = Moments::default();
        self.for_each(|row, x| {
            sums.slope += x * slopes[row];
            sums.with_ones += x * curvatures[row];
            sums.curvature += x * x * curvatures[row];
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
        let weights = &weights[..self.height];
        let v = &mut v[..self.height];
        // SAFETY: the rows are below `height`.
        self.for_each(|row, value| unsafe {
            *v.get_unchecked_mut(row) += factor * value * weights.get_unchecked(row)
        });
    }
}

impl Design<'_> {
    /// Some centred columns, or none if they are sparse.
    pub(super) fn dense_copies(&self, columns: &[usize]) -> Vec<Vec<f64>> {
        by_storage!(self, x => self.copies_of(x, columns), _ => Vec::new())
    }

    fn copies_of<T: Scalar>(&self, x: &Dense<'_, T>, columns: &[usize]) -> Vec<Vec<f64>> {
        let height = self.rows();
        let mut copies = vec![vec![0.0; height]; columns.len()];
        let centre = |&j: &usize| self.centre.as_ref().map_or(0.0, |centre| centre[j]);
        let centres = Vec::from_iter(columns.iter().map(centre));
        let mut tile = vec![0.0; ROWS_AT_ONCE * columns.len()];
        for first in (0..height).step_by(ROWS_AT_ONCE) {
            let rows = first..height.min(first + ROWS_AT_ONCE);
            for (n, row) in rows.clone().enumerate() {
                let later = self.stored_row((row + ROWS_AHEAD).min(height - 1));
                for &j in columns.iter().step_by(64 / size_of::<T>()) {
                    prefetch(x.address(later, j));
                }
                let row = self.stored_row(row);
                let places = tile[n..].iter_mut().step_by(ROWS_AT_ONCE);
                for ((value, &j), centre) in places.zip(columns).zip(&centres) {
                    *value = x.get(row, j).wide() - centre;
                }
            }
            for (copy, own) in copies.iter_mut().zip(tile.chunks_exact(ROWS_AT_ONCE)) {
                copy[rows.clone()].copy_from_slice(&own[..rows.len()]);
            }
        }
        copies
    }

    /// `Σᵢ xᵢ·v[i]` for one feature, without a copy. It is quick only for a few dense rows.
    pub fn column_dot(&self, feature: usize, v: &[f64]) -> f64 {
        let v = &v[..self.rows()];
        let centre = self.centre.as_ref().map_or(0.0, |centre| centre[feature]);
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
            _ => for (&j, copy) in wanted.iter().zip(design.dense_copies(&wanted)) {
                self.keep(j, Stored::Dense(copy));
            },
            x => self.fetch_sparse(design, x, &wanted)
        )
    }

    fn fetch_sparse<T: Scalar>(
        &mut self,
        design: &Design<'_>,
        x: &Sparse<'_, T>,
        wanted: &[usize],
    ) {
        let copy = x.narrowed(design, wanted, RowOrder::Kept);
        let batch = self.batches.len();
        self.batches.push(copy.pattern.transpose(&copy.values));
        for (line, &j) in wanted.iter().enumerate() {
            self.keep(j, Stored::Sparse { batch, line });
        }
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
