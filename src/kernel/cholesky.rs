//! A blocked Cholesky factorisation that sets aside the unknowns which earlier ones nearly determine.

use nalgebra::DMatrix;

use super::parallel;
use super::product::{Factors, Lines, combine, upper_triangle};
use super::simd::vectorized;
use super::vector::{axpy_with, dot_with};

const PANEL: usize = 48;

/// `A = UᵀU` on the strong unknowns. Nothing in it depends on the scale of an unknown.
#[derive(Clone, Debug)]
pub(crate) struct Cholesky {
    /// `U`, row after row. The row of a weak unknown is zero.
    upper: Vec<f64>,
    diagonal: Vec<f64>,
    weak: Vec<usize>,
    /// The least ratio of a pivot to its diagonal entry. It is negative if the matrix is indefinite.
    least: f64,
}

impl Cholesky {
    /// The ratio of pivot to diagonal below which rounding in `f64` leaves too few digits of the pivot.
    pub const WEAK: f64 = 1e-10;

    pub fn new(matrix: DMatrix<f64>) -> Self {
        let size = matrix.nrows();
        let diagonal: Vec<f64> = (0..size).map(|i| matrix[(i, i)]).collect();
        let mut upper: Vec<f64> = matrix.data.into();
        let (mut weak, mut least) = (Vec::new(), 1.0_f64);
        let (mut negated, mut starts) = (vec![0.0; PANEL.min(size) * size], Vec::new());
        for first in (0..size).step_by(PANEL) {
            let end = size.min(first + PANEL);
            for i in first..end {
                let (done, row) = upper[first * size..].split_at_mut((i - first) * size);
                let a = Factors { values: &negated[i..], rows: 1, row_stride: 0, line_stride: size };
                combine(a, &Lines::of(done, i - first, size, size, &mut starts), i..size, row, size);
                let pivot = row[i];
                least = least.min(if diagonal[i] == 0.0 { 0.0 } else { pivot / diagonal[i].abs() });
                let strong = pivot > Self::WEAK * diagonal[i] && pivot > 1e-290 && pivot.is_finite();
                if !strong {
                    weak.push(i);
                }
                let scale = pivot.sqrt().recip();
                for (u, negated) in row[i..size].iter_mut().zip(&mut negated[(i - first) * size + i..]) {
                    *u = if strong { *u * scale } else { 0.0 };
                    *negated = -*u;
                }
            }
            let (panel, rest) = upper[first * size..].split_at_mut((end - first) * size);
            let parts = parallel::parts((size - end).pow(2) * PANEL / 16, 0).min(16);
            parallel::fill_bands(rest, size, parts, &|rows, rest| {
                let mut starts = Vec::new();
                let lines = Lines::of(panel, end - first, size, size, &mut starts);
                upper_triangle(&negated, size, &lines, end + rows.start..end + rows.end, rest, size);
            });
        }
        Self { upper, diagonal, weak, least }
    }

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    /// `Uᵀ`, whose rows have the inner products that the matrix holds.
    pub fn lower(&self) -> DMatrix<f64> {
        DMatrix::from_column_slice(self.size(), self.size(), &self.upper).lower_triangle()
    }

    /// The diagonal of the matrix that was factorised.
    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    pub fn weak(&self) -> &[usize] {
        &self.weak
    }

    pub fn least_pivot(&self) -> f64 {
        self.least
    }

    /// Of the strong unknowns' part of the matrix.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self.upper.iter().step_by(self.size() + 1).filter(|&&root| root > 0.0).map(|root| root.ln()).sum::<f64>()
    }

    /// `b ← U⁻ᵀb`, for each of the vectors that lie one after the other in `b`. Then `‖b‖²` is `bᵀA⁻¹b`.
    pub fn forward(&self, b: &mut [f64]) {
        let size = self.size().max(1);
        vectorized!(_ => for (i, row) in self.upper.chunks_exact(size).enumerate() {
            for b in b.chunks_exact_mut(size) {
                b[i] = if row[i] == 0.0 { 0.0 } else { b[i] / row[i] };
                axpy_with(-b[i], &row[i + 1..], &mut b[i + 1..]);
            }
        })
    }

    /// `b ← U⁻¹b`, likewise.
    pub fn backward(&self, b: &mut [f64]) {
        let size = self.size().max(1);
        vectorized!(simd => for (i, row) in self.upper.chunks_exact(size).enumerate().rev() {
            for b in b.chunks_exact_mut(size) {
                b[i] = if row[i] == 0.0 { 0.0 } else { (b[i] - dot_with(simd, &row[i + 1..], &b[i + 1..])) / row[i] };
            }
        })
    }

    /// `b ← A⁻¹b` with the weak unknowns held at zero, for each of the vectors in `b`.
    pub fn solve(&self, b: &mut [f64]) {
        let parts = parallel::parts(b.len() * self.size() / 2, 0).min(b.len() / (4 * self.size().max(1)));
        if !b.is_empty() {
            parallel::fill(b, self.size(), parts, &|_, b| {
                self.forward(b);
                self.backward(b);
            });
        }
    }

    /// The direction that moves a weak unknown by 1, and earlier ones so that `A` sees almost no change.
    pub fn null_vector(&self, weak: usize) -> Vec<f64> {
        let size = self.size();
        let mut z: Vec<f64> = (0..size).map(|i| if i < weak { -self.upper[i * size + weak] } else { 0.0 }).collect();
        self.backward(&mut z);
        z[weak] = 1.0;
        self.tidy(&mut z);
        z
    }

    /// Zeroes the parts of a null vector that are only rounding, so that it names the unknowns truly involved.
    pub fn tidy(&self, z: &mut [f64]) {
        let effect = |z: f64, diagonal: &f64| z.abs() * diagonal.sqrt();
        let largest = z.iter().zip(&self.diagonal).map(|(&z, diagonal)| effect(z, diagonal)).fold(0.0, f64::max);
        for (z, diagonal) in z.iter_mut().zip(&self.diagonal) {
            if *diagonal > 1e-290 && effect(*z, diagonal) < 1e-11 * largest {
                *z = 0.0;
            }
        }
    }
}
