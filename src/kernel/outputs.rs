//! Products of rows with the coefficients of several outputs, which fill the vector lanes.
//!
//! Each shape of block is compiled for each kind of row and instruction set, so all callers share these two functions.

use super::entries::Entries;
use super::simd::vectorized;

/// Runs `$block::<LANES, VECTORS>(…, at)` on as many outputs at a time as fit in the registers, until none is left.
macro_rules! by_blocks {
    ($outputs:expr, $block:ident($($argument:expr),*)) => {
        match $outputs {
            2 => $block::<2, 1>($($argument,)* 0),
            3 => $block::<2, 2>($($argument,)* 0),
            4 => $block::<4, 1>($($argument,)* 0),
            5..8 => $block::<4, 2>($($argument,)* 0),
            outputs => for at in (0..outputs).step_by(32) {
                match (outputs - at).div_ceil(8) {
                    1 => $block::<8, 1>($($argument,)* at),
                    2 => $block::<8, 2>($($argument,)* at),
                    3 => $block::<8, 3>($($argument,)* at),
                    _ => $block::<8, 4>($($argument,)* at),
                }
            },
        }
    };
}

/// `out[i·K + k] = Σⱼ xᵢⱼ·w[j·K + k]`, for `K` outputs.
///
/// # Safety
/// `K` must be at least 2, and `w` must hold `K` values for each feature.
#[inline(never)]
pub(super) unsafe fn dots(rows: &[impl Entries], w: &[f64], outputs: usize, out: &mut [f64]) {
    vectorized!(_ => for (i, row) in rows.iter().enumerate() {
        let out = &mut out[i * outputs..][..outputs];
        // SAFETY: the caller's promise.
        unsafe { by_blocks!(outputs, dot_block(row, w, out)) };
    })
}

/// `w[j·K + k] += Σᵢ xᵢⱼ·factors[i·K + k]`, or the same with the `squares` of the entries.
///
/// # Safety
/// As for [`dots`].
#[inline(never)]
pub(super) unsafe fn add(
    rows: &[impl Entries],
    factors: &[f64],
    outputs: usize,
    squares: bool,
    w: &mut [f64],
) {
    vectorized!(_ => for (i, row) in rows.iter().enumerate() {
        let factors = &factors[i * outputs..][..outputs];
        // SAFETY: the caller's promise.
        unsafe { by_blocks!(outputs, add_block(row, squares, factors, w)) };
    })
}

/// Where a vector of a block starts. The last one may overlap the one before, so that it ends with the outputs.
#[inline(always)]
fn start<const LANES: usize>(at: usize, vector: usize, outputs: usize) -> usize {
    (at + vector * LANES).min(outputs - LANES)
}

/// `sum + factor·x`
#[inline(always)]
fn plus<const LANES: usize>(mut sum: [f64; LANES], factor: f64, x: [f64; LANES]) -> [f64; LANES] {
    for lane in 0..LANES {
        sum[lane] += factor * x[lane];
    }
    sum
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "a vector's number also gives its start"
)]
unsafe fn dot_block<const LANES: usize, const VECTORS: usize>(
    row: &impl Entries,
    w: &[f64],
    out: &mut [f64],
    at: usize,
) {
    let outputs = out.len();
    let mut sums = [[0.0; LANES]; VECTORS];
    // SAFETY: `n` is less than the length, and each vector ends within the `K` values of a feature, or of `out`.
    unsafe {
        for n in 0..row.len() {
            let (j, value) = row.get(n);
            for v in 0..VECTORS {
                sums[v] = plus(
                    sums[v],
                    value,
                    *w.as_ptr()
                        .add(j * outputs + start::<LANES>(at, v, outputs))
                        .cast(),
                );
            }
        }
        for v in 0..VECTORS {
            *out.as_mut_ptr().add(start::<LANES>(at, v, outputs)).cast() = sums[v];
        }
    }
}

#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "a vector's number also gives its start"
)]
unsafe fn add_block<const LANES: usize, const VECTORS: usize>(
    row: &impl Entries,
    squares: bool,
    factors: &[f64],
    w: &mut [f64],
    at: usize,
) {
    let outputs = factors.len();
    let mut held = [[0.0; LANES]; VECTORS];
    // SAFETY: `n` is less than the length, and each vector ends within the `K` values of a feature, or of `factors`.
    unsafe {
        for v in 0..VECTORS {
            held[v] = *factors.as_ptr().add(start::<LANES>(at, v, outputs)).cast();
        }
        // An earlier block has added the outputs before `at`. Only a lone vector reaches back to those.
        if VECTORS == 1 {
            held[0][..at - start::<LANES>(at, 0, outputs)].fill(0.0);
        }
        for n in 0..row.len() {
            let (j, value) = row.get(n);
            let column = w.as_mut_ptr().add(j * outputs);
            let value = if squares { value * value } else { value };
            // All are read before any is written, so the lanes that two vectors share get the same sum.
            let mut sums = [[0.0; LANES]; VECTORS];
            for v in 0..VECTORS {
                sums[v] = plus(
                    *column.add(start::<LANES>(at, v, outputs)).cast(),
                    value,
                    held[v],
                );
            }
            for v in 0..VECTORS {
                *column.add(start::<LANES>(at, v, outputs)).cast() = sums[v];
            }
        }
    }
}
