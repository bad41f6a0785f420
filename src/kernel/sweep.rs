//! The fused pass: scores, a caller's function of them, and the gradient, for one cached tile of rows after another.

use std::ops::Range;

use super::dense::Dense;
use super::design::{Design, Storage};
use super::entries::Entries;
use super::memory::zeros;
use super::product::{Factors, combine, dots};
use super::simd::{Scalar, vectorized};
use super::sparse::{Ones, Sparse};
use super::tile::DenseTile;
use super::{long, outputs, parallel, row, vector};

/// Tiles that are read by columns have a multiple of this many rows, which fill whole blocks of registers.
const COLUMN_TILE: usize = 96;

/// The type in which dense products are formed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    /// `f32` will do.
    Fast,
    /// `f64` throughout.
    Full,
}

/// What a pass computes: `scores = X·w` for each given `w`, then `sum += Xᵀ·factors`.
pub(crate) struct Sweep<'a> {
    /// The number of scores to a row, `K`.
    pub outputs: usize,
    pub weights: &'a [&'a [f64]],
    /// Empty if no sum is wanted.
    pub sum: &'a mut [f64],
    /// Whether the sum is over the squares of the entries. It needs a pass without weights.
    pub squares: bool,
    pub precision: Precision,
    /// Gets a tile's rows and scores, one output after the other, and leaves the factors in place of the first `K`.
    pub visit: &'a mut dyn FnMut(Range<usize>, &mut [f64]),
}

impl<'a> Sweep<'a> {
    /// A pass that only visits the scores.
    pub fn of_scores(
        outputs: usize,
        weights: &'a [&'a [f64]],
        precision: Precision,
        visit: &'a mut dyn FnMut(Range<usize>, &mut [f64]),
    ) -> Self {
        Self {
            outputs,
            weights,
            sum: &mut [],
            squares: false,
            precision,
            visit,
        }
    }

    /// Adds the intercepts, calls the visitor, and sums the intercepts' factors.
    fn turn(&mut self, design: &Design<'_>, rows: Range<usize>, scores: &mut [f64]) {
        let height = rows.len();
        let first_intercept = design.features() * self.outputs;
        if design.intercept {
            add_intercepts(self.weights, first_intercept, height, scores);
        }
        (self.visit)(rows, scores);
        if design.intercept && !self.sum.is_empty() {
            sum_planes(scores, height, &mut self.sum[first_intercept..]);
        }
    }

    fn planes(&self) -> usize {
        self.outputs * self.weights.len().max(1)
    }
}

/// Adds to each plane of scores its intercept. Those of each of the `weights` lie from `first` on.
fn add_intercepts(weights: &[&[f64]], first: usize, height: usize, scores: &mut [f64]) {
    let intercepts = weights.iter().flat_map(|w| &w[first..]);
    vectorized!(_ => for (plane, intercept) in scores.chunks_exact_mut(height).zip(intercepts) {
        for score in plane {
            *score += intercept;
        }
    });
}

/// Adds each plane of factors to its own sum.
fn sum_planes(factors: &[f64], height: usize, sums: &mut [f64]) {
    vectorized!(simd => for (sum, plane) in sums.iter_mut().zip(factors.chunks_exact(height)) {
        *sum += vector::sum_with(simd, plane);
    });
}

impl Design<'_> {
    /// How many parts to cut a pass into, if it has `outputs` scores to a row and each part keeps `result` numbers.
    pub fn parts(&self, outputs: usize, result: usize) -> usize {
        // A row's loss takes as long as some tens of multiply-adds, and a scattered one as long as four.
        let row = self.row_length() * if self.is_sparse() { 4 } else { 1 } + 32;
        // A part clears, fills and adds its result. With several outputs, it also transposes that, and sets up wide tiles.
        let overhead = match (outputs, self.is_sparse()) {
            (1, true) => result,
            (1, false) => 3 * result,
            (_, true) => 2 * (result + 256 * outputs),
            (_, false) => 8 * (result + 64 * outputs),
        };
        let parts = parallel::parts(
            self.rows().saturating_mul(row * outputs.div_ceil(2)),
            overhead,
        );
        // A short piece of a column wastes the cache lines at its ends.
        let most = if self.is_by_rows() {
            parts
        } else {
            2 << (self.rows() / (2 * COLUMN_TILE)).max(1).ilog2()
        };
        self.within_scratch(
            parts.min(most),
            if self.is_sparse() { result } else { 4 * result },
        )
    }

    /// Whether no entry is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        // A sweep takes a vector as wide as the matrix, which can be far larger than its entries.
        if self.features() > self.rows().saturating_mul(self.row_length()) {
            return self.first_non_finite().is_none();
        }
        // Zero times such an entry is NaN.
        let zeros = zeros(self.columns());
        let part = |rows| {
            let mut finite = true;
            let visit = &mut |_, scores: &mut [f64]| finite &= vector::all_finite(scores);
            self.sweep(rows, Sweep::of_scores(1, &[&zeros], Precision::Fast, visit));
            finite
        };
        parallel::reduce(0..self.rows(), self.parts(1, 0), &part, |a, b| a && b)
    }

    /// `X·w` for all rows, one output after the other.
    pub fn scores(&self, w: &[f64], outputs: usize, precision: Precision) -> Vec<f64> {
        let mut scores = zeros(self.rows() * outputs);
        parallel::fill_planes(
            [&mut scores],
            self.rows(),
            self.parts(outputs, if self.is_sparse() { 0 } else { w.len() / 2 }),
            &|part, planes| {
                let visit = &mut |rows: Range<usize>, scores: &mut [f64]| {
                    for (plane, scores) in planes.iter_mut().zip(scores.chunks_exact(rows.len())) {
                        plane[rows.start - part.start..][..rows.len()].copy_from_slice(scores);
                    }
                };
                self.sweep(
                    part.clone(),
                    Sweep::of_scores(outputs, &[w], precision, visit),
                );
            },
        );
        scores
    }

    /// `Xᵀ·factors` for several sets of factors in one pass. Each set has a value for every row.
    pub fn correlations(&self, factors: &[&[f64]]) -> Vec<f64> {
        let outputs = factors.len();
        let unknowns = self.columns() * factors.len();
        let part = |rows| {
            let visit = &mut |rows: Range<usize>, tile: &mut [f64]| {
                let planes = tile.chunks_exact_mut(rows.len()).zip(factors);
                for (plane, factors) in planes {
                    plane.copy_from_slice(&factors[rows.clone()]);
                }
            };
            let mut sum = zeros(unknowns);
            let precision = Precision::Full;
            self.sweep(
                rows,
                Sweep {
                    outputs,
                    weights: &[],
                    sum: &mut sum,
                    squares: false,
                    precision,
                    visit,
                },
            );
            sum
        };
        parallel::reduce(
            0..self.rows(),
            self.parts(outputs, unknowns),
            &part,
            long::added,
        )
    }

    /// Runs a pass over some rows, on the calling thread.
    pub fn sweep(&self, rows: Range<usize>, mut sweep: Sweep<'_>) {
        let unknowns = self.columns() * sweep.outputs;
        assert!(rows.end <= self.rows() && sweep.weights.iter().all(|w| w.len() == unknowns));
        assert!(sweep.sum.is_empty() || sweep.sum.len() == unknowns);
        match &self.storage {
            Storage::Dense32(x) if sweep.precision == Precision::Fast => {
                dense::<f32, f32>(self, x, rows, &mut sweep)
            }
            Storage::Dense32(x) => dense::<f32, f64>(self, x, rows, &mut sweep),
            Storage::Dense64(x) => dense::<f64, f64>(self, x, rows, &mut sweep),
            Storage::Sparse32(x) => sparse(self, x, rows, &mut sweep),
            Storage::Sparse64(x) => sparse(self, x, rows, &mut sweep),
        }
    }
}

fn tiles(rows: Range<usize>, height: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone()
        .step_by(height)
        .map(move |first| first..rows.end.min(first + height))
}

fn sparse<T: Scalar>(
    design: &Design<'_>,
    x: &Sparse<'_, T>,
    rows: Range<usize>,
    sweep: &mut Sweep<'_>,
) {
    let stored = x.rows();
    // With several outputs the time goes to the coefficients, so short indices would not repay their code.
    match (sweep.outputs, x.short_rows(), x.is_ones) {
        (1, Some(short), true) => scattered(
            design,
            |row| Ones::of(short.get(row)),
            rows,
            sweep,
            one_output,
        ),
        (1, Some(short), false) => scattered(design, |row| short.get(row), rows, sweep, one_output),
        (1, None, true) => scattered(
            design,
            |row| Ones::of(stored.get(row)),
            rows,
            sweep,
            one_output,
        ),
        (1, None, false) => scattered(design, |row| stored.get(row), rows, sweep, one_output),
        (_, _, true) => scattered(
            design,
            |row| Ones::of(stored.get(row)),
            rows,
            sweep,
            several_outputs,
        ),
        (_, _, false) => scattered(design, |row| stored.get(row), rows, sweep, several_outputs),
    }
}

/// A tile of sparse rows, and room for their scores.
struct SparseTile<'a, R> {
    rows: Range<usize>,
    entries: &'a [R],
    room: &'a mut Vec<f64>,
}

fn scattered<R>(
    design: &Design<'_>,
    stored: impl Fn(usize) -> R,
    rows: Range<usize>,
    sweep: &mut Sweep<'_>,
    products: unsafe fn(&Design<'_>, SparseTile<'_, R>, &mut Sweep<'_>),
) {
    let height = (4096 / design.row_length().max(1)).clamp(8, 256) & !7;
    let mut entries = Vec::with_capacity(height);
    let room = &mut Vec::new();
    for rows in tiles(rows, height) {
        entries.clear();
        match &design.view {
            Some(view) => entries.extend(view[rows.clone()].iter().map(|&row| stored(row))),
            None => entries.extend(rows.clone().map(&stored)),
        }
        // SAFETY: `sweep` checked the lengths of the weights and the sum, and `sparse` the number of outputs.
        unsafe {
            products(
                design,
                SparseTile {
                    rows,
                    entries: &entries,
                    room,
                },
                sweep,
            )
        };
    }
}

/// # Safety
/// The sweep must have one output, and the lengths that [`Design::sweep`] checks.
unsafe fn one_output<R: Entries + Copy>(
    design: &Design<'_>,
    tile: SparseTile<'_, R>,
    sweep: &mut Sweep<'_>,
) {
    let SparseTile {
        rows,
        entries,
        room: scores,
    } = tile;
    scores.resize(sweep.planes() * rows.len(), 0.0);
    for (w, scores) in sweep
        .weights
        .iter()
        .zip(scores.chunks_exact_mut(rows.len()))
    {
        // SAFETY: the caller's promise.
        unsafe { sparse_scores(entries, w, scores) };
    }
    sweep.turn(design, rows, scores);
    if !sweep.sum.is_empty() {
        // SAFETY: likewise.
        unsafe { sparse_transposed_product(entries, scores, sweep.squares, sweep.sum) };
    }
}

/// `scores ← X·w`
///
/// # Safety
/// `w` must hold a value for each feature.
unsafe fn sparse_scores<R: Entries>(rows: &[R], w: &[f64], scores: &mut [f64]) {
    vectorized!(_ => for (row, score) in rows.iter().zip(scores) {
        // SAFETY: the caller's promise.
        *score = unsafe { row::dot(row, w) };
    });
}

/// `sum += Xᵀ·factors`, or the same with the `squares` of the entries.
///
/// # Safety
/// `sum` must hold a value for each feature.
unsafe fn sparse_transposed_product<R: Entries + Copy>(
    rows: &[R],
    factors: &[f64],
    squares: bool,
    sum: &mut [f64],
) {
    // A copy of the row's slices stays in registers while the sum is written.
    let terms = rows.iter().copied().zip(factors);
    if squares {
        for (row, &factor) in terms {
            // SAFETY: the caller's promise.
            unsafe { row::add::<true>(&row, factor, sum) };
        }
    } else {
        vectorized!(_ => for (row, &factor) in terms {
            // SAFETY: the caller's promise.
            unsafe { row::add::<false>(&row, factor, sum) };
        });
    }
}

/// # Safety
/// The sweep must have two outputs or more, and the lengths that [`Design::sweep`] checks.
unsafe fn several_outputs<R: Entries>(
    design: &Design<'_>,
    tile: SparseTile<'_, R>,
    sweep: &mut Sweep<'_>,
) {
    let SparseTile {
        rows,
        entries,
        room,
    } = tile;
    let count = rows.len();
    let outputs = sweep.outputs;
    room.resize((outputs + sweep.planes()) * count, 0.0);
    let (by_rows, scores) = room.split_at_mut(outputs * count);
    for (w, scores) in sweep
        .weights
        .iter()
        .zip(scores.chunks_exact_mut(outputs * count))
    {
        // SAFETY: the caller's promise.
        unsafe { outputs::dots(entries, w, outputs, by_rows) };
        transpose(by_rows, outputs, scores);
    }
    sweep.turn(design, rows, scores);
    if !sweep.sum.is_empty() {
        transpose(&scores[..outputs * count], count, by_rows);
        // SAFETY: likewise.
        unsafe { outputs::add(entries, by_rows, outputs, sweep.squares, sweep.sum) };
    }
}

/// Of a matrix whose lines have some `length`.
fn transpose(from: &[f64], length: usize, to: &mut [f64]) {
    for (at, line) in to.chunks_exact_mut(from.len() / length).enumerate() {
        for (to, from) in line.iter_mut().zip(from.chunks_exact(length)) {
            *to = from[at];
        }
    }
}

/// Which way each product of a dense pass reads a tile, and the rows in one.
#[derive(Clone, Copy)]
struct Tiling {
    scores_by_rows: bool,
    sum_by_rows: bool,
    height: usize,
}

impl Tiling {
    /// For `rows` rows whose products are formed in type `U`.
    fn new<T: Scalar, U: Scalar>(
        x: &Dense<'_, T>,
        has_columns: bool,
        outputs: usize,
        rows: usize,
    ) -> Self {
        /// The scores of a shorter row spend their time adding lanes together, the more so for many outputs.
        const SHORT_ROW: usize = 12;
        const SHORT_ROW_FOR_SEVERAL_OUTPUTS: usize = 64;
        /// The visitor has several numbers for each score, which should stay in the second-level cache.
        const CACHED_SCORES: usize = 4800;
        let features = x.columns;
        let has_rows =
            |least: usize| x.column_stride == 1 && features >= least.max(64 / size_of::<U>());
        let scores_by_rows = has_rows(if outputs == 1 {
            SHORT_ROW
        } else {
            SHORT_ROW_FOR_SEVERAL_OUTPUTS
        });
        // A tile stays in cache between the two products, and is a whole number of the product's register blocks.
        let fitting = |bytes: usize| bytes / (features.max(1) * size_of::<U>());
        let cached = match outputs {
            1 if scores_by_rows => fitting(40 << 10).clamp(8, 256) & !7,
            _ if scores_by_rows => fitting(160 << 10).clamp(24, 192) / 24 * 24,
            1 if has_columns => {
                fitting(256 << 10).clamp(COLUMN_TILE, 1024) / COLUMN_TILE * COLUMN_TILE
            }
            _ if has_columns => {
                fitting(256 << 10).clamp(COLUMN_TILE, 192) / COLUMN_TILE * COLUMN_TILE
            }
            _ => fitting(128 << 10).clamp(16, 192) & !15,
        };
        let height = cached.min((CACHED_SCORES / outputs).max(48) / 48 * 48);
        // A last tile of a few rows would take as long as a whole one.
        let is_one_tile = 2 * rows < 3 * height;
        Self {
            scores_by_rows,
            sum_by_rows: has_rows(SHORT_ROW),
            height: if is_one_tile { rows.max(1) } else { height },
        }
    }
}

/// A pass over elements of type `T`, with products in type `U`. Each of the two products fetches half of the next tile.
fn dense<T: Scalar, U: Scalar>(
    design: &Design<'_>,
    x: &Dense<'_, T>,
    rows: Range<usize>,
    sweep: &mut Sweep<'_>,
) {
    /// Sums of more rows in `f32` would build up rounding.
    const ROWS_SUMMED_IN_F32: usize = 1024;
    let features = x.columns;
    let outputs = sweep.outputs;
    let products = outputs * sweep.weights.len();
    let mut lines = DenseTile::<T, U>::new(design, x, sweep.squares);
    let tiling = Tiling::new::<T, U>(x, lines.has_columns(), outputs, rows.len());

    let mut weights = Vec::<U>::with_capacity(products * features + 16);
    let padding = weights.as_ptr().align_offset(64).min(16);
    weights.resize(padding, U::ZERO);
    for w in sweep.weights {
        if outputs == 1 {
            weights.extend(w[..features].iter().map(|&w| U::of(w)));
        } else {
            for k in 0..outputs {
                weights.extend((0..features).map(|j| U::of(w[j * outputs + k])));
            }
        }
    }
    let weights = &weights[padding..];
    let summed = if sweep.sum.is_empty() {
        0
    } else {
        outputs * features
    };
    let mut sum = vec![U::ZERO; summed];
    let mut narrow = vec![U::ZERO; sweep.planes() * tiling.height];
    let mut wide = vec![0.0; narrow.len()];
    let mut pending = 0;

    for tile in tiles(rows.clone(), tiling.height) {
        let narrow = &mut narrow[..sweep.planes() * tile.len()];
        let wide = &mut wide[..narrow.len()];
        narrow.fill(U::ZERO);
        if products > 0 {
            dense_scores(&mut lines, tile.clone(), tiling, weights, products, narrow);
        }
        widen(narrow, wide);
        sweep.turn(design, tile.clone(), wide);
        if sum.is_empty() {
            continue;
        }

        round(wide, narrow);
        dense_transposed_product(
            &mut lines,
            tile.clone(),
            tiling,
            &narrow[..outputs * tile.len()],
            products > 0,
            &mut sum,
        );
        pending += tile.len();
        if (pending >= ROWS_SUMMED_IN_F32 && size_of::<U>() == 4) || tile.end == rows.end {
            for (k, sum) in sum.chunks_exact_mut(features).enumerate() {
                for (j, sum) in sum.iter_mut().enumerate() {
                    sweep.sum[j * outputs + k] += std::mem::take(sum).wide();
                }
            }
            pending = 0;
        }
    }
}

/// `scores += X·w` on one tile, for the `products` vectors that lie one after the other in `weights`.
#[inline(never)]
fn dense_scores<T: Scalar, U: Scalar>(
    lines: &mut DenseTile<'_, T, U>,
    tile: Range<usize>,
    tiling: Tiling,
    weights: &[U],
    products: usize,
    scores: &mut [U],
) {
    if tiling.scores_by_rows {
        return dots(weights, products, &lines.rows(tile, false), scores);
    }
    // A few columns at a time are as many streams as the processor's prefetcher follows.
    let width = if lines.has_columns() && products == 1 {
        8
    } else {
        64
    };
    let columns = lines.columns(tile.clone(), tile.end, false);
    for group in tiles(0..columns.count(), width) {
        let factors = Factors {
            values: &weights[group.start..],
            rows: products,
            row_stride: columns.count(),
            line_stride: 1,
        };
        combine(
            factors,
            &columns.part(group),
            0..tile.len(),
            scores,
            tile.len(),
        );
    }
}

/// `sum += Xᵀ·factors` on one tile, which its scores may have `read` already. Both hold one output after the other.
#[inline(never)]
fn dense_transposed_product<T: Scalar, U: Scalar>(
    lines: &mut DenseTile<'_, T, U>,
    tile: Range<usize>,
    tiling: Tiling,
    factors: &[U],
    read: bool,
    sum: &mut [U],
) {
    let outputs = factors.len() / tile.len();
    if tiling.sum_by_rows {
        let features = sum.len() / outputs;
        let factors = Factors {
            values: factors,
            rows: outputs,
            row_stride: tile.len(),
            line_stride: 1,
        };
        combine(factors, &lines.rows(tile, read), 0..features, sum, features);
    } else {
        let ahead = tile.end + tile.len() / 2;
        dots(factors, outputs, &lines.columns(tile, ahead, read), sum);
    }
}

fn widen<U: Scalar>(narrow: &[U], wide: &mut [f64]) {
    vectorized!(_ => for (wide, narrow) in wide.iter_mut().zip(narrow) {
        *wide = narrow.wide();
    });
}

fn round<U: Scalar>(wide: &[f64], narrow: &mut [U]) {
    vectorized!(_ => for (narrow, &wide) in narrow.iter_mut().zip(wide) {
        *narrow = U::of(wide);
    });
}
