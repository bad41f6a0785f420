//! The two register-blocked products from which all dense arithmetic is built.
//!
//! Both work on [`Lines`]: the rows of a row-major tile, or the columns of a column-major one. Scores are [`dots`] with
//! rows or a [`combine`] of columns, and a gradient is the other of the two, so both layouts run at the same speed.
//!
//! Each is compiled eighteen times, so its callers share it. On data by rows, a profile shows the scores as `dots` and the
//! gradient as `combine`. A Gram matrix is `combine::uncentred`, called by [`upper_triangle`].

use std::ops::Range;

use super::lanes::{Lanes, widest};
use super::simd::{Scalar, prefetch};

/// What is subtracted from each element as it is loaded.
#[derive(Clone, Copy)]
pub(super) enum Centre<'a, T> {
    None,
    /// One value for each position along a line.
    Along(&'a [T]),
    /// One value for each line.
    Each(&'a [T]),
}

const NONE: u8 = 0;
const ALONG: u8 = 1;
const EACH: u8 = 2;

/// Contiguous runs of equal length, anywhere in memory.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, T> {
    starts: &'a [*const T],
    len: usize,
    mode: u8,
    centre: &'a [T],
    /// For each line, the start of the memory to ask for while it is read. These need not be valid.
    ahead: &'a [*const T],
}

impl<'a, T: Scalar> Lines<'a, T> {
    /// # Safety
    /// `len` elements must be readable at each start for as long as `'a`.
    pub unsafe fn new(starts: &'a [*const T], len: usize, centre: Centre<'a, T>) -> Self {
        let (mode, centre) = match centre {
            Centre::None => (NONE, &[][..]),
            Centre::Along(centre) => (ALONG, &centre[..len]),
            Centre::Each(centre) => (EACH, &centre[..starts.len()]),
        };
        Self {
            starts,
            len,
            mode,
            centre,
            ahead: starts,
        }
    }

    /// The first `count` lines of a buffer that has one every `stride` elements.
    pub fn of(
        buffer: &'a [T],
        count: usize,
        len: usize,
        stride: usize,
        starts: &'a mut Vec<*const T>,
    ) -> Self {
        assert!(count == 0 || (count - 1) * stride + len <= buffer.len());
        starts.clear();
        starts.extend((0..count).map(|line| buffer.as_ptr().wrapping_add(line * stride)));
        Self {
            starts,
            len,
            mode: NONE,
            centre: &[],
            ahead: starts,
        }
    }

    /// Some lines of a buffer that has one every `len` elements.
    pub fn chosen(
        buffer: &'a [T],
        lines: &[usize],
        len: usize,
        starts: &'a mut Vec<*const T>,
    ) -> Self {
        starts.clear();
        starts.extend(
            lines
                .iter()
                .map(|line| buffer[line * len..][..len].as_ptr()),
        );
        Self {
            starts,
            len,
            mode: NONE,
            centre: &[],
            ahead: starts,
        }
    }

    /// Has a product ask for half a line from each of these places, if any, so that memory is busy while it calculates.
    pub fn fetching(self, ahead: &'a [*const T]) -> Self {
        Self {
            ahead: ahead.get(..self.count()).unwrap_or(self.ahead),
            ..self
        }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    pub fn part(&self, lines: Range<usize>) -> Self {
        let centre = if self.mode == EACH {
            &self.centre[lines.clone()]
        } else {
            self.centre
        };
        Self {
            starts: &self.starts[lines.clone()],
            ahead: &self.ahead[lines],
            centre,
            ..*self
        }
    }

    #[inline(always)]
    fn element(&self, line: usize, at: usize) -> T {
        assert!(at < self.len);
        // SAFETY: `at` is within the line.
        let value = unsafe { *self.starts[line].add(at) };
        match self.mode {
            ALONG => value - self.centre[at],
            EACH => value - self.centre[line],
            _ => value,
        }
    }

    /// # Safety
    /// `line` must exist.
    #[inline(always)]
    unsafe fn fetch(&self, line: usize, at: usize) {
        // SAFETY: there is a place for each line.
        prefetch(unsafe { self.ahead.get_unchecked(line) }.wrapping_add(at / 2));
    }

    /// # Safety
    /// `line` must exist, a whole vector must lie at `at`, and `MODE` must be `self.mode`.
    #[inline(always)]
    unsafe fn vector<S: Lanes<T>, const MODE: u8>(
        &self,
        simd: S,
        line: usize,
        at: usize,
    ) -> S::Vector {
        // SAFETY: the caller's promise; the constructor checked the centre's length.
        unsafe {
            let address = self.starts.get_unchecked(line).add(at);
            match MODE {
                ALONG => simd.sub(simd.load(address), simd.load(self.centre.as_ptr().add(at))),
                EACH => simd.sub(
                    simd.load(address),
                    simd.splat(*self.centre.get_unchecked(line)),
                ),
                _ => simd.load(address),
            }
        }
    }
}

/// Calls a function that is generic over the centring mode.
macro_rules! by_mode {
    ($lines:expr, $function:ident($($argument:expr),*)) => {
        match $lines.mode {
            ALONG => widest!(centred_rows: simd => $function::<_, T, ALONG>(simd, $($argument),*)),
            EACH => widest!(centred_columns: simd => $function::<_, T, EACH>(simd, $($argument),*)),
            _ => widest!(uncentred: simd => $function::<_, T, NONE>(simd, $($argument),*)),
        }
    };
}

/// Whether the sums of a block stay in the registers. Asked in a `const` block, it keeps the others from being compiled.
const fn fits(registers: usize, height: usize) -> bool {
    height <= 4 || registers == 32
}

/// Whether a line has so few vectors that those left over from the large blocks are worth blocks of their own.
const fn is_wide<S: Lanes<T>, T>() -> bool {
    size_of::<S::Vector>() > 16
}

/// Whether to take a block of `height` of the outputs that are `left`.
#[inline(always)]
fn repays(height: usize, left: usize) -> bool {
    // Ten outputs are two fives, and eight are not a five and a rest.
    left >= height && (height, left) != (8, 10) && (height, left % 4) != (5, 0)
}

/// `out[i][l] += a[i] · lines[l]`, for the `m` vectors that lie one after the other in `a`.
pub(super) fn dots<T: Scalar>(a: &[T], m: usize, lines: &Lines<'_, T>, out: &mut [T]) {
    assert!(a.len() >= m * lines.len && out.len() >= m * lines.count());
    by_mode!(lines, dots_with(a, m, lines, out))
}

/// The same for lines that do not fill a vector.
#[inline(never)]
fn short_dots<T: Scalar>(a: &[T], m: usize, lines: &Lines<'_, T>, out: &mut [T]) {
    for i in 0..m {
        for line in 0..lines.count() {
            for at in 0..lines.len {
                out[i * lines.count() + line] += a[i * lines.len + at] * lines.element(line, at);
            }
        }
    }
}

#[inline(always)]
fn dots_with<S: Lanes<T>, T: Scalar, const MODE: u8>(
    simd: S,
    a: &[T],
    m: usize,
    lines: &Lines<'_, T>,
    out: &mut [T],
) {
    let count = lines.count();
    let len = lines.len;
    if len < S::LEN {
        return short_dots(a, m, lines, out);
    }
    let mut done = 0;
    macro_rules! blocks {
        ($n:literal lines by $($m:literal),+) => {
            // A block's lines lie far apart, so that each continues a long run of memory, which the processor prefetches.
            let apart = (count - done) / $n;
            let mut i = 0;
            $(while repays($m, m - i) {
                for line in done..done + apart {
                    // SAFETY: the loops keep both ranges in bounds, and a line holds a whole vector.
                    let sums = unsafe { dot_block::<S, T, MODE, $m, $n>(simd, &a[i * len..], lines, line, apart) };
                    for (row, sums) in sums.iter().enumerate() {
                        for (n, sum) in sums.iter().enumerate() {
                            out[(i + row) * count + line + n * apart] += simd.sum(*sum);
                        }
                    }
                }
                i += $m;
            })+
            done += $n * apart;
        };
    }
    if const { fits(S::REGISTERS, 5) } {
        blocks!(4 lines by 5, 4, 2, 1);
    } else if m == 1 {
        blocks!(4 lines by 1);
    } else {
        blocks!(3 lines by 4, 2, 1);
    }
    blocks!(1 lines by 4, 1);
    debug_assert_eq!(done, count);
}

/// # Safety
/// `a` must hold `M` vectors, the `N` lines from `first` on must exist, and a line must hold a whole SIMD vector.
#[inline(always)]
unsafe fn dot_block<S: Lanes<T>, T: Scalar, const MODE: u8, const M: usize, const N: usize>(
    simd: S,
    a: &[T],
    lines: &Lines<'_, T>,
    first: usize,
    apart: usize,
) -> [[S::Vector; N]; M] {
    let lanes = S::LEN;
    let len = lines.len;
    let zero = simd.splat(T::ZERO);
    let mut sums = [[zero; N]; M];
    macro_rules! step {
        ($at:expr, $mask:expr) => {{
            let mut x = [zero; N];
            for n in 0..N {
                // SAFETY: a whole vector lies at `$at`, and the caller vouches for the lines.
                x[n] = $mask(unsafe { lines.vector::<S, MODE>(simd, first + n * apart, $at) });
            }
            for m in 0..M {
                // SAFETY: likewise for `a`.
                let a = unsafe { simd.load(a.as_ptr().add(m * len + $at)) };
                for n in 0..N {
                    sums[m][n] = simd.mul_add(a, x[n], sums[m][n]);
                }
            }
        }};
    }
    for index in 0..len / lanes {
        if (index * lanes * size_of::<T>()).is_multiple_of(128) {
            for n in 0..N {
                // SAFETY: the caller vouches for the lines.
                unsafe { lines.fetch(first + n * apart, index * lanes) };
            }
        }
        step!(index * lanes, std::convert::identity);
    }
    if !len.is_multiple_of(lanes) {
        step!(len - lanes, |x| simd.last(x, len % lanes));
    }
    sums
}

/// A matrix of factors, with a row for each output and a column for each line.
#[derive(Clone, Copy)]
pub(super) struct Factors<'a, T> {
    pub values: &'a [T],
    pub rows: usize,
    pub row_stride: usize,
    pub line_stride: usize,
}

/// `out[i][span] += Σₗ a[i][l] · lines[l][span]`, where the rows of `out` are `stride` apart.
pub(super) fn combine<T: Scalar>(
    a: Factors<'_, T>,
    lines: &Lines<'_, T>,
    span: Range<usize>,
    out: &mut [T],
    stride: usize,
) {
    if a.rows == 0 || lines.count() == 0 {
        return;
    }
    assert!(
        (a.rows - 1) * a.row_stride + (lines.count() - 1) * a.line_stride < a.values.len()
            && span.end <= lines.len
    );
    by_mode!(lines, combine_with(a, lines, span, out, stride))
}

/// The same for a span that ends within the first vector.
#[inline(never)]
fn short_combine<T: Scalar>(
    a: Factors<'_, T>,
    lines: &Lines<'_, T>,
    span: Range<usize>,
    out: &mut [T],
    stride: usize,
) {
    for i in 0..a.rows {
        for at in span.clone() {
            for line in 0..lines.count() {
                out[i * stride + at] +=
                    a.values[i * a.row_stride + line * a.line_stride] * lines.element(line, at);
            }
        }
    }
}

#[inline(always)]
fn combine_with<S: Lanes<T>, T: Scalar, const MODE: u8>(
    simd: S,
    a: Factors<'_, T>,
    lines: &Lines<'_, T>,
    span: Range<usize>,
    out: &mut [T],
    stride: usize,
) {
    let lanes = S::LEN;
    if span.end < lanes {
        return short_combine(a, lines, span, out, stride);
    }
    let mut at = span.start;
    macro_rules! blocks {
        ($n:literal vectors by $($m:literal),+) => {
            while at + ($n - 1) * lanes < span.end {
                // The block's last vector ends with the span at the latest.
                let last = (at + ($n - 1) * lanes).min(span.end - lanes);
                let fresh = last + lanes - (at + ($n - 1) * lanes);
                let mut i = 0;
                $(while const { fits(S::REGISTERS, $m) } && repays($m, a.rows - i) {
                    // SAFETY: `combine` checked the factors and the span, within which all the vectors end.
                    let sums = unsafe { combine_block::<S, T, MODE, $m, $n>(simd, a, i, lines, at, last) };
                    for (row, sums) in sums.iter().enumerate() {
                        for (n, &sum) in sums.iter().enumerate() {
                            let (to, sum) =
                                if n + 1 < $n { (at + n * lanes, sum) } else { (last, simd.last(sum, fresh)) };
                            simd.add_to(sum, &mut out[(i + row) * stride + to..]);
                        }
                    }
                    i += $m;
                })+
                at += $n * lanes;
            }
        };
    }
    if a.rows == 1 {
        blocks!(8 vectors by 1);
        if const { is_wide::<S, T>() } {
            blocks!(4 vectors by 1);
        }
    }
    blocks!(3 vectors by 8, 5, 4, 2, 1);
    if const { is_wide::<S, T>() } {
        blocks!(2 vectors by 4, 1);
    }
    blocks!(1 vectors by 8, 4, 1);
}

/// # Safety
/// Rows `first..first + M` of the factors must exist, and so must `N − 1` vectors from `at` and one at `last`.
#[inline(always)]
unsafe fn combine_block<S: Lanes<T>, T: Scalar, const MODE: u8, const M: usize, const N: usize>(
    simd: S,
    a: Factors<'_, T>,
    first: usize,
    lines: &Lines<'_, T>,
    at: usize,
    last: usize,
) -> [[S::Vector; N]; M] {
    let lanes = S::LEN;
    let zero = simd.splat(T::ZERO);
    let mut sums = [[zero; N]; M];
    for line in 0..lines.count() {
        for n in (0..N * lanes).step_by(128 / size_of::<T>()) {
            // SAFETY: the line exists.
            unsafe { lines.fetch(line, at + n) };
        }
        let mut x = [zero; N];
        for (n, x) in x.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *x = unsafe {
                lines.vector::<S, MODE>(simd, line, if n + 1 < N { at + n * lanes } else { last })
            };
        }
        for (m, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let factor = unsafe {
                *a.values
                    .get_unchecked((first + m) * a.row_stride + line * a.line_stride)
            };
            for (sum, x) in sums.iter_mut().zip(x) {
                *sum = simd.mul_add(simd.splat(factor), x, *sum);
            }
        }
    }
    sums
}

/// `out[i][j] += Σₗ a[i][l] · lines[l][j]` for `i` in `rows` and `i ≤ j`. `out` starts at the first of these rows.
///
/// Entries just below the diagonal are overwritten too.
#[inline(never)]
pub(super) fn upper_triangle<T: Scalar>(
    a: &[T],
    a_stride: usize,
    lines: &Lines<'_, T>,
    rows: Range<usize>,
    out: &mut [T],
    stride: usize,
) {
    #[inline(always)]
    fn lanes<S: Lanes<T>, T: Scalar>(_: S) -> usize {
        S::LEN
    }
    // A panel one register block wide stays in the first-level cache while all rows use it.
    let panel = 3 * widest!(width: simd => lanes::<_, T>(simd));
    for from in (rows.start..lines.len).step_by(panel) {
        let to = (from + panel).min(lines.len);
        let a = Factors {
            values: &a[rows.start..],
            rows: to.min(rows.end) - rows.start,
            row_stride: 1,
            line_stride: a_stride,
        };
        combine(a, lines, from..to, out, stride);
    }
}
