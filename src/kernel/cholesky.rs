//! A blocked Cholesky factorisation that sets aside the unknowns which earlier ones nearly determine.

use nalgebra::DMatrix;

use super::memory::zeros;
use super::parallel;
use super::product::{Factors, Lines, combine, upper_triangle};
use super::simd::vectorized;
use super::vector::{self, axpy_with, dot_with};

/// The rows that are factorised together, before the rest of the matrix is updated by one product.
const PANEL: usize = 48;

/// `A = UᵀU` on the strong unknowns. Nothing in it depends on the scale of an unknown.
#[derive(Clone, Debug)]
pub(crate) struct Cholesky {
    /// `U`, row after row. The row of a weak unknown is zero.
    upper: Vec<f64>,
    /// From one row to the next. It leaves room for more unknowns once some have been added.
    stride: usize,
    diagonal: Vec<f64>,
    weak: Vec<usize>,
    /// The least ratio of a pivot to its diagonal entry. It is negative if the matrix is indefinite.
    least: f64,
}

/// LINPACK's estimate (Cline, Moler, Stewart and Wilkinson 1979) of the terms that cancel in each pivot.
///
/// After a small pivot they can be far larger than the diagonal entry: a duration is the difference of two Unix times. It
/// solves `Uᵀy = ±√diagonal` with the signs that make `y` grow, and holds each later unknown's sum so far.
struct ConditionEstimate(Vec<f64>);

impl ConditionEstimate {
    /// Below this share of the terms' square, a pivot has under three digits.
    const CANCELLED: f64 = 1e-12;

    fn terms(&self, unknown: usize, diagonal: f64) -> f64 {
        self.0[unknown].abs() + diagonal.abs().sqrt()
    }

    fn least_pivot(&self, unknown: usize, diagonal: f64) -> f64 {
        let terms = self.terms(unknown, diagonal);
        Self::CANCELLED * terms * terms
    }

    /// Takes a strong unknown's `row` of `U`, from the diagonal on.
    fn advance(&mut self, unknown: usize, diagonal: f64, row: &[f64]) {
        let y = -self.terms(unknown, diagonal).copysign(self.0[unknown]) / row[0];
        vector::axpy(y, &row[1..], &mut self.0[unknown + 1..]);
    }
}

impl Cholesky {
    /// The ratio of pivot to diagonal below which rounding in `f64` leaves too few digits of the pivot.
    pub const WEAK: f64 = 1e-10;

    /// It reads only the lower triangle.
    pub fn new(matrix: DMatrix<f64>) -> Self {
        let mut factor = Self::unfactorised(matrix);
        factor.factorise(0, None);
        factor
    }

    /// The same, which also sets aside some `given` unknowns, and any pivot that is only the rounding of earlier ones.
    pub fn rank_revealing(matrix: DMatrix<f64>, given: &[usize]) -> Self {
        let mut factor = Self::unfactorised(matrix);
        for &unknown in given {
            factor.upper[unknown * factor.stride + unknown] = 0.0;
        }
        factor.factorise(0, Some(ConditionEstimate(vec![0.0; factor.size()])));
        factor
    }

    fn unfactorised(matrix: DMatrix<f64>) -> Self {
        let size = matrix.nrows();
        let diagonal = Vec::from_iter((0..matrix.nrows()).map(|i| matrix[(i, i)]));
        Self {
            upper: matrix.data.into(),
            stride: size.max(1),
            diagonal,
            weak: Vec::new(),
            least: 1.0,
        }
    }

    /// Factorises the rows from `start` on, which hold what the earlier unknowns have left of the matrix.
    fn factorise(&mut self, start: usize, mut condition: Option<ConditionEstimate>) {
        let size = self.size();
        let stride = self.stride;
        let Self {
            upper,
            diagonal,
            weak,
            least,
            ..
        } = self;
        let mut negated = vec![0.0; PANEL.min(size - start) * size];
        let mut starts = Vec::new();
        for first in (start..size).step_by(PANEL) {
            let end = size.min(first + PANEL);
            for i in first..end {
                let (done, row) = upper[first * stride..].split_at_mut((i - first) * stride);
                let a = Factors {
                    values: &negated[i..],
                    rows: 1,
                    row_stride: 0,
                    line_stride: size,
                };
                combine(
                    a,
                    &Lines::of(done, i - first, size, stride, &mut starts),
                    i..size,
                    row,
                    stride,
                );
                let pivot = row[i];
                let ratio = if diagonal[i] == 0.0 {
                    0.0
                } else {
                    pivot / diagonal[i].abs()
                };
                *least = least.min(ratio);
                let rounding = condition
                    .as_ref()
                    .map_or(0.0, |condition| condition.least_pivot(i, diagonal[i]));
                let strong = pivot > (Self::WEAK * diagonal[i]).max(rounding)
                    && pivot > 1e-290
                    && pivot.is_finite();
                if !strong {
                    weak.push(i);
                }
                let scale = pivot.sqrt().recip();
                for (u, negated) in row[i..size]
                    .iter_mut()
                    .zip(&mut negated[(i - first) * size + i..])
                {
                    *u = if strong { *u * scale } else { 0.0 };
                    *negated = -*u;
                }
                if strong && let Some(condition) = &mut condition {
                    condition.advance(i, diagonal[i], &row[i..size]);
                }
            }
            let (panel, rest) =
                upper[first * stride..size * stride].split_at_mut((end - first) * stride);
            let parts = parallel::parts((size - end).pow(2) * PANEL / 16, 0).min(16);
            parallel::fill_bands(rest, stride, parts, &|rows, rest| {
                let mut starts = Vec::new();
                let lines = Lines::of(panel, end - first, size, stride, &mut starts);
                upper_triangle(
                    &negated,
                    size,
                    &lines,
                    end + rows.start..end + rows.end,
                    rest,
                    stride,
                );
            });
        }
    }

    /// Adds some last unknowns. Each column of `added` has one's entries against all, in order.
    pub fn extend(&mut self, added: &DMatrix<f64>) {
        let old = self.size();
        let size = added.nrows();
        let mut solved = added.rows(0, old).clone_owned();
        self.each_on_threads(solved.as_mut_slice(), &|b| self.forward(b));
        if size * size > self.upper.len() {
            let stride = size + size / 4;
            let mut upper = zeros(stride * stride);
            for (to, from) in upper.chunks_exact_mut(stride).zip(self.rows()) {
                to[..old].copy_from_slice(from);
            }
            (self.upper, self.stride) = (upper, stride);
        }
        for (i, row) in self
            .upper
            .chunks_exact_mut(self.stride)
            .take(old)
            .enumerate()
        {
            for (u, &solved) in row[old..size].iter_mut().zip(&solved.row(i)) {
                *u = solved;
            }
        }
        let solved = |j: usize| &solved.as_slice()[(j - old) * old..][..old];
        for i in old..size {
            let row = &mut self.upper[i * self.stride..][i..size];
            for (u, j) in row.iter_mut().zip(i..) {
                *u = added[(i, j - old)] - vector::dot(solved(i), solved(j));
            }
            self.diagonal.push(added[(i, i - old)]);
        }
        self.factorise(old, None);
    }

    /// Takes an unknown out, by Givens rotations (Golub and Van Loan 2013, 6.5.4). No later one may be weak.
    pub fn remove(&mut self, unknown: usize) {
        self.weak.pop_if(|weak| *weak == unknown);
        assert!(self.weak.last().is_none_or(|&weak| weak < unknown));
        let size = self.size();
        let stride = self.stride;
        let mut rest = self.upper[unknown * stride..][..size].to_vec();
        for row in self.upper.chunks_exact_mut(stride).take(unknown) {
            row.copy_within(unknown + 1..size, unknown);
        }
        vectorized!(_ => for i in unknown + 1..size {
            let (above, row) = self.upper[(i - 1) * stride..].split_at_mut(stride);
            let length = row[i].hypot(rest[i]);
            let (cosine, sine) = (row[i] / length, rest[i] / length);
            for ((moved, u), rest) in above[i - 1..].iter_mut().zip(&row[i..size]).zip(&mut rest[i..]) {
                (*moved, *rest) = (cosine * u + sine * *rest, cosine * *rest - sine * u);
            }
        });
        self.diagonal.remove(unknown);
    }

    /// Of `U`. What lies before the diagonal has no meaning.
    #[inline(always)]
    fn rows(&self) -> impl DoubleEndedIterator<Item = &[f64]> + ExactSizeIterator {
        self.upper
            .chunks_exact(self.stride)
            .take(self.size())
            .map(|row| &row[..self.size()])
    }

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    /// `Uᵀ`, whose rows have the inner products that the matrix holds.
    pub fn lower(&self) -> DMatrix<f64> {
        DMatrix::from_iterator(self.size(), self.size(), self.rows().flatten().copied())
            .lower_triangle()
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

    /// The diagonal of `U`: the size of what earlier unknowns leave of each, or 0 if it is weak.
    pub fn roots(&self) -> impl Iterator<Item = f64> {
        self.rows().enumerate().map(|(i, row)| row[i])
    }

    /// Of the strong unknowns' part of the matrix.
    pub fn log_determinant(&self) -> f64 {
        2.0 * self
            .roots()
            .filter(|&root| root > 0.0)
            .map(f64::ln)
            .sum::<f64>()
    }

    /// `b ← U⁻ᵀb`, for each of the vectors that lie one after the other in `b`. Then `‖b‖²` is `bᵀA⁻¹b`.
    pub fn forward(&self, b: &mut [f64]) {
        let size = self.size().max(1);
        vectorized!(_ => for (i, row) in self.rows().enumerate() {
            for b in b.chunks_exact_mut(size) {
                b[i] = if row[i] == 0.0 { 0.0 } else { b[i] / row[i] };
                axpy_with(-b[i], &row[i + 1..], &mut b[i + 1..]);
            }
        })
    }

    /// `b ← U⁻¹b`, likewise.
    pub fn backward(&self, b: &mut [f64]) {
        let size = self.size().max(1);
        vectorized!(simd => for (i, row) in self.rows().enumerate().rev() {
            for b in b.chunks_exact_mut(size) {
                b[i] = if row[i] == 0.0 { 0.0 } else { (b[i] - dot_with(simd, &row[i + 1..], &b[i + 1..])) / row[i] };
            }
        })
    }

    /// `U⁻ᵀ`
    pub fn inverse_root(&self) -> DMatrix<f64> {
        let size = self.size();
        let mut root = DMatrix::identity(size, size);
        // A few columns at a time stay in cache while the factor streams past.
        parallel::fill(
            root.as_mut_slice(),
            size,
            parallel::parts(size.pow(3) / 8, 0),
            &|_, columns| {
                for few in columns.chunks_mut(16 * size.max(1)) {
                    self.forward(few);
                }
            },
        );
        root
    }

    /// The inverse of the matrix's part for so many leading unknowns, with zeros for the others and for the weak ones.
    #[cfg(feature = "frames")]
    pub fn leading_inverse(&self, leading: usize) -> DMatrix<f64> {
        let (size, root) = (self.size(), self.inverse_root().transpose());
        let counts = Vec::from_iter((0..size).map(|row| f64::from(row < leading)));
        let rows = super::Dense::row_major(root.as_slice(), size, size);
        super::Design::dense(rows).gram(&counts, 1, super::Precision::Full)
    }

    /// `b ← A⁻¹b` with the weak unknowns held at zero, for each of the vectors in `b`.
    pub fn solve(&self, b: &mut [f64]) {
        self.each_on_threads(b, &|b| {
            self.forward(b);
            self.backward(b);
        });
    }

    /// Runs a solve on pieces of the vectors in `b`.
    fn each_on_threads(&self, b: &mut [f64], solve: &(dyn Fn(&mut [f64]) + Sync)) {
        let parts =
            parallel::parts(b.len() * self.size() / 2, 0).min(b.len() / (4 * self.size().max(1)));
        if !b.is_empty() {
            parallel::fill(b, self.size(), parts, &|_, b| solve(b));
        }
    }

    /// The direction that moves a weak unknown by 1, and earlier ones so that `A` sees almost no change.
    pub fn null_vector(&self, weak: usize) -> Vec<f64> {
        let size = self.size();
        let mut z: Vec<f64> = (0..size)
            .map(|i| {
                if i < weak {
                    -self.upper[i * self.stride + weak]
                } else {
                    0.0
                }
            })
            .collect();
        self.backward(&mut z);
        z[weak] = 1.0;
        self.tidy(&mut z);
        z
    }

    /// Zeroes the parts of a null vector that are only rounding, so that it names the unknowns truly involved.
    pub fn tidy(&self, z: &mut [f64]) {
        let effect = |z: f64, diagonal: &f64| z.abs() * diagonal.sqrt();
        let largest = z
            .iter()
            .zip(&self.diagonal)
            .map(|(&z, diagonal)| effect(z, diagonal))
            .fold(0.0, f64::max);
        for (z, diagonal) in z.iter_mut().zip(&self.diagonal) {
            if *diagonal > 1e-290 && effect(*z, diagonal) < 1e-11 * largest {
                *z = 0.0;
            }
        }
    }
}
