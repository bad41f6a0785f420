//! Dense columns for block coordinate descent, each as the sum of two in `f32`.
//!
//! Sweeps read the leading part alone, in half the bytes and twice the lanes. Both together have 48 bits, so a product with them is
//! as exact as its own sum in `f64`, and a proof can rest on it. That takes the memory of one copy. It does not hold for a *wild* column,
//! whose largest value is so far above its usual ones that those lose their digits to its mean.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::design::Design;
use super::memory::Aligned;
use super::parallel;
use super::product::{Centre, Factors, Lines, combine, dots};
use super::simd::vectorized;
use super::vector;

/// The columns that one thread copies together, which share the cache lines of their rows.
const COPIED_TOGETHER: usize = 32;

/// The rows of a product that are summed in `f32`, where its error has to be known.
const SUMMED_IN_F32: usize = 1024;

/// `mean + scale·(high + low)`
#[derive(Clone, Copy)]
pub(crate) struct SplitColumn<'a> {
    pub high: &'a [f32],
    low: &'a [f32],
    pub scale: f64,
    pub mean: f64,
}

#[derive(Clone, Copy, Default)]
struct Stored {
    batch: usize,
    start: usize,
    scale: f64,
    mean: f64,
    /// Of the leading part.
    norm: f32,
    is_wild: bool,
}

/// Copies of the columns that have been asked for so far.
pub(crate) struct SplitColumns {
    height: usize,
    stored: Vec<Option<Stored>>,
    /// The leading parts of columns that were fetched together, and their other parts.
    batches: Vec<[Aligned; 2]>,
    /// Whether some column is wild, so that the copies do not serve.
    pub has_wild_column: bool,
}

impl SplitColumns {
    /// It has the intercept's column from the start.
    pub fn new(design: &Design<'_>) -> Self {
        let height = design.rows();
        let mut stored = vec![None; design.features()];
        stored.push(Some(Stored {
            scale: 1.0,
            ..Stored::default()
        }));
        let mut ones = Aligned::zeros(height);
        ones.fill(1.0);
        Self {
            height,
            stored,
            batches: vec![[ones, Aligned::zeros(height)]],
            has_wild_column: false,
        }
    }

    pub fn holds(&self, column: usize) -> bool {
        self.stored[column].is_some()
    }

    pub fn holds_all(&self) -> bool {
        self.stored.iter().all(Option::is_some)
    }

    /// Copies those of the columns that are not yet here. Only beside an intercept can a mean be taken out.
    pub fn fetch(&mut self, design: &Design<'_>, columns: &[usize]) {
        let wanted = Vec::from_iter(columns.iter().copied().filter(|&j| !self.holds(j)));
        let height = self.height;
        let length = height.next_multiple_of(Aligned::LINE).max(1);
        let batch = self.batches.len();
        let [mut highs, mut lows] = [(); 2].map(|()| Aligned::zeros(wanted.len() * length));
        let mut outs = Vec::from_iter(
            highs
                .chunks_exact_mut(length)
                .zip(lows.chunks_exact_mut(length)),
        );
        let copy = |places: Range<usize>, outs: &mut [(&mut [f32], &mut [f32])]| {
            let mut stored = Vec::new();
            let mut outs = places.clone().zip(outs);
            for together in wanted[places].chunks(COPIED_TOGETHER) {
                for (column, (place, (high, low))) in
                    design.dense_copies(together).iter().zip(&mut outs)
                {
                    let [scale, mean] = split(column, design.intercept, high, low);
                    stored.push(Stored {
                        batch,
                        start: place * length,
                        scale,
                        mean,
                        norm: rough_dot(high, high).sqrt(),
                        is_wild: is_wild(column),
                    });
                }
            }
            stored
        };
        let parts = parallel::parts(8 * height * wanted.len(), 0)
            .min(wanted.len().div_ceil(COPIED_TOGETHER));
        let stored = parallel::fill_and_reduce(&mut outs, 1, parts, &copy, |a, b| [a, b].concat());
        for (j, stored) in wanted.into_iter().zip(stored) {
            self.has_wild_column |= stored.is_wild;
            self.stored[j] = Some(stored);
        }
        self.batches.push([highs, lows]);
    }

    /// A column that has been fetched.
    #[inline]
    pub fn get(&self, column: usize) -> SplitColumn<'_> {
        let Stored {
            batch,
            start,
            scale,
            mean,
            ..
        } = self.stored[column].expect("the column has been fetched");
        let [highs, lows] = &self.batches[batch];
        SplitColumn {
            high: &highs[start..][..self.height],
            low: &lows[start..][..self.height],
            scale,
            mean,
        }
    }

    /// Runs a product on the leading parts of some columns.
    fn with_lines(
        &self,
        columns: &[usize],
        rows: Range<usize>,
        product: impl FnOnce(&Lines<'_, f32>),
    ) {
        let starts = Vec::from_iter(
            columns
                .iter()
                .map(|&j| self.get(j).high[rows.clone()].as_ptr()),
        );
        // SAFETY: each start is that of so many values, which `self` holds.
        product(&unsafe { Lines::new(&starts, rows.len(), Centre::None) });
    }

    /// Each `highⱼ·v`
    pub fn rough_dots(&self, columns: &[usize], v: &[f32]) -> Vec<f32> {
        let mut products = vec![0.0; columns.len()];
        self.with_lines(columns, 0..self.height, |lines| {
            dots(v, 1, lines, &mut products)
        });
        products
    }

    /// For some columns, `Σᵢ xᵢ·v[i]` from the leading parts alone, and a bound on its error.
    pub fn bounded_dots(&self, columns: &[usize], v: &[f64]) -> Vec<[f64; 2]> {
        /// A sum has four lanes or more, and a few more roundings come before and after it (Higham 2002, section 3.1).
        const ERROR: f64 = (SUMMED_IN_F32 / 4 + 32) as f64 * f32::EPSILON as f64;
        let size = v
            .iter()
            .fold(f64::MIN_POSITIVE, |size, v| v.abs().max(size));
        let narrow = Vec::from_iter(v.iter().map(|v| (v / size) as f32));
        let length = size * f64::from(rough_dot(&narrow, &narrow).sqrt());
        let sum = vector::sum(v);
        let mut results = vec![[0.0; 2]; columns.len()];
        parallel::fill(
            &mut results,
            1,
            parallel::parts(self.height * columns.len() / 2, 0),
            &|part, results| {
                let columns = &columns[part];
                for (tile, narrow) in narrow.chunks(SUMMED_IN_F32).enumerate() {
                    let mut products = vec![0.0; columns.len()];
                    let first = tile * SUMMED_IN_F32;
                    self.with_lines(columns, first..first + narrow.len(), |lines| {
                        dots(narrow, 1, lines, &mut products)
                    });
                    for ([total, _], product) in results.iter_mut().zip(products) {
                        *total += f64::from(product);
                    }
                }
                for (result, &j) in results.iter_mut().zip(columns) {
                    let Stored {
                        scale, mean, norm, ..
                    } = self.stored[j].unwrap_or_default();
                    *result = [
                        scale * size * result[0] + mean * sum,
                        ERROR * scale * f64::from(norm) * length,
                    ];
                }
            },
        );
        results
    }

    /// `out = Σⱼ factorsⱼ·highⱼ`
    pub fn rough_combination(&self, columns: &[usize], factors: &[f32], out: &mut [f32]) {
        let factors = Factors {
            values: factors,
            rows: 1,
            row_stride: 0,
            line_stride: 1,
        };
        out.fill(0.0);
        self.with_lines(columns, 0..self.height, |lines| {
            combine(factors, lines, 0..self.height, out, 0)
        });
    }
}

/// Compares the largest exponent with the mean one, among the values that are not zero.
fn is_wild(column: &[f64]) -> bool {
    const MOST_BITS_APART: u32 = 16;
    #[inline(always)]
    fn run(column: &[f64]) -> bool {
        let mut largest = 0;
        let mut sum = 0;
        let mut count = 0;
        for x in column {
            let exponent = (x.to_bits() >> 52) as u32 & 0x7ff;
            largest = largest.max(exponent);
            sum += u64::from(exponent);
            count += u64::from(exponent > 0);
        }
        u64::from(largest.saturating_sub(MOST_BITS_APART)) * count > sum
    }
    vectorized!(_ => run(column))
}

/// Writes a column's two parts, and returns its scale and its mean.
fn split(column: &[f64], is_centred: bool, high: &mut [f32], low: &mut [f32]) -> [f64; 2] {
    /// The bits of a number's exponent. A power of two scales without rounding.
    const EXPONENT: u64 = 0x7ff << 52;
    let mean = if is_centred {
        vector::sum(column) / column.len() as f64
    } else {
        0.0
    };

    vectorized!(_ => {
        let mut largest = f64::MIN_POSITIVE.to_bits() as i64;
        for x in column {
            largest = largest.max(((x - mean).to_bits() & EXPONENT) as i64);
        }
        let scale = f64::from_bits(largest as u64);
        let inverse = scale.recip();
        for ((high, low), x) in high.iter_mut().zip(low.iter_mut()).zip(column) {
            let x = (x - mean) * inverse;
            *high = x as f32;
            *low = (x - f64::from(*high)) as f32;
        }
        [scale, mean]
    })
}

impl SplitColumn<'_> {
    /// `Σᵢ (xᵢ − mean)·v[i]`
    pub fn centred_dot(&self, v: &[f64]) -> f64 {
        /// So many are joined at a time, and stay in the first-level cache.
        const TILE: usize = 256;
        #[inline(always)]
        fn run<S: Simd>(simd: S, high: &[f32], low: &[f32], v: &[f64]) -> f64 {
            let mut joined = [0.0; TILE];
            let mut sum = 0.0;
            for ((high, low), v) in high.chunks(TILE).zip(low.chunks(TILE)).zip(v.chunks(TILE)) {
                for ((x, &high), &low) in joined.iter_mut().zip(high).zip(low) {
                    *x = f64::from(high) + f64::from(low);
                }
                sum += vector::dot_with(simd, &joined[..high.len()], v);
            }
            sum
        }
        self.scale * vectorized!(simd => run(simd, self.high, self.low, v))
    }

    /// `v[i] += factor·(xᵢ − mean)`, for the rows from the `first` on.
    pub fn add_centred(&self, factor: f64, first: usize, v: &mut [f64]) {
        let factor = factor * self.scale;
        #[inline(always)]
        fn run(factor: f64, high: &[f32], low: &[f32], v: &mut [f64]) {
            for ((v, &high), &low) in v.iter_mut().zip(high).zip(low) {
                *v += factor * (f64::from(high) + f64::from(low));
            }
        }
        vectorized!(_ => run(factor, &self.high[first..], &self.low[first..], v));
    }
}

/// `Σᵢ a[i]·b[i]`
pub(crate) fn rough_dot(a: &[f32], b: &[f32]) -> f32 {
    vectorized!(simd => vector::dot_with(simd, a, b))
}

/// `out[i] = v[i] + factor·a[i]·b[i]`, or without a `v`, `out[i]` in its place.
pub(crate) fn add_products(factor: f32, [a, b]: [&[f32]; 2], v: Option<&[f32]>, out: &mut [f32]) {
    if let Some(v) = v {
        out.copy_from_slice(v);
    }
    #[inline(always)]
    fn run(factor: f32, a: &[f32], b: &[f32], out: &mut [f32]) {
        for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
            *out += factor * a * b;
        }
    }
    vectorized!(_ => run(factor, a, b, out));
}

/// Moves some scores by `factor·x`, and their slopes by `weights` times that. Returns `Σᵢ weights[i]·xᵢ²`.
pub(crate) fn push_move(
    factor: f32,
    x: &[f32],
    weights: &[f32],
    scores: &mut [f32],
    slopes: &mut [f32],
) -> f32 {
    #[inline(always)]
    fn run<S: Simd>(
        simd: S,
        factor: f32,
        x: &[f32],
        weights: &[f32],
        scores: &mut [f32],
        slopes: &mut [f32],
    ) -> f32 {
        let lanes = S::f32s::LEN;
        let whole = x.len() / lanes * lanes;
        let load = |values: &[f32]| S::f32s::from_slice(simd, values);
        let factors = S::f32s::splat(simd, factor);
        let mut sums = [S::f32s::splat(simd, 0.0); 2];
        let inputs = x.chunks_exact(lanes).zip(weights.chunks_exact(lanes));
        let outputs = scores
            .chunks_exact_mut(lanes)
            .zip(slopes.chunks_exact_mut(lanes));
        for ((x, weights), (scores, slopes)) in inputs.zip(outputs) {
            let x = load(x);
            let weighted = x * load(weights);
            x.mul_add(factors, load(scores)).store_slice(scores);
            weighted.mul_add(factors, load(slopes)).store_slice(slopes);
            sums = [sums[1], weighted.mul_add(x, sums[0])];
        }
        let mut sum = (sums[0] + sums[1]).reduce_sum();
        for at in whole..x.len() {
            scores[at] += factor * x[at];
            slopes[at] += factor * x[at] * weights[at];
            sum += weights[at] * x[at] * x[at];
        }
        sum
    }
    vectorized!(simd => run(simd, factor, x, weights, scores, slopes))
}
