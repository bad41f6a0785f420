//! The cross-entropy of a block of rows, with one lane to a row.

use fearless_simd::prelude::*;

use super::math::{exp, ln_1p};
use super::parallel;
use super::simd::vectorized;

/// Where a loss writes. With several scores to a row, each slice but `values` holds one class after the other.
///
/// A row's Hessian has `curvatures` on its diagonal, and `−couplings[a]·couplings[b]` off it.
#[derive(Debug)]
pub(crate) struct Outputs<'a> {
    pub values: &'a mut [f64],
    pub slopes: &'a mut [f64],
    pub curvatures: &'a mut [f64],
    pub couplings: &'a mut [f64],
}

/// Reads `count` lanes at `at`, and pads them with `pad`.
#[inline(always)]
fn read<S: Simd>(simd: S, from: &[f64], at: usize, count: usize, pad: f64) -> S::f64s {
    if count == S::f64s::LEN {
        S::f64s::from_slice(simd, &from[at..at + S::f64s::LEN])
    } else {
        S::f64s::from_fn(
            simd,
            |lane| if lane < count { from[at + lane] } else { pad },
        )
    }
}

#[inline(always)]
fn write<S: Simd>(vector: S::f64s, to: &mut [f64], at: usize, count: usize) {
    if count == S::f64s::LEN {
        vector.store_slice(&mut to[at..at + S::f64s::LEN]);
    } else {
        for lane in 0..S::f64s::LEN {
            if lane < count {
                to[at + lane] = vector[lane];
            }
        }
    }
}

/// Runs a block for each vector of `rows`. The whole vectors get their own copy, in which `count` is a constant.
macro_rules! for_lanes {
    ($rows:expr, $at:ident, $count:ident, $body:block) => {
        let whole = $rows / S::f64s::LEN;
        for index in 0..whole {
            let ($at, $count) = (index * S::f64s::LEN, S::f64s::LEN);
            $body
        }
        if $rows > whole * S::f64s::LEN {
            let ($at, $count) = (whole * S::f64s::LEN, $rows % S::f64s::LEN);
            $body
        }
    };
}

/// `t·ln(1 + e⁻ˢ) + (1 − t)·ln(1 + eˢ)` and its derivatives, for targets `t` in `[0, 1]`.
pub(crate) fn cross_entropy(scores: &[f64], targets: &[f64], out: &mut Outputs<'_>) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, scores: &[f64], targets: &[f64], out: &mut Outputs<'_>) {
        let values = &mut *out.values;
        let slopes = &mut *out.slopes;
        let curvatures = &mut *out.curvatures;
        // Two short loops overlap more iterations in the processor than one long one. The first parks e^−|s|.
        for_lanes!(scores.len(), at, count, {
            write::<S>(
                exp(simd, -read(simd, scores, at, count, 0.0).abs()),
                values,
                at,
                count,
            );
        });
        for_lanes!(scores.len(), at, count, {
            let s = read(simd, scores, at, count, 0.0);
            let t = read(simd, targets, at, count, 0.0);
            let e = read(simd, values, at, count, 0.0);
            let likelier = (e + 1.0).recip();
            let rarer = e * likelier;
            // Working from the rarer class keeps full relative precision in both tails.
            let positive = s.simd_ge(0.0);
            let rarer_target = positive.select(-t + 1.0, t);
            write::<S>(
                rarer_target.mul_add(s.abs(), ln_1p(simd, e)),
                values,
                at,
                count,
            );
            write::<S>(
                positive.select(rarer_target - rarer, rarer - rarer_target),
                slopes,
                at,
                count,
            );
            write::<S>(rarer * likelier, curvatures, at, count);
        });
    }
    vectorized!(simd => run(simd, scores, targets, out))
}

/// What softmax needs of some rows, with one lane to a row.
struct Exponentials<S: Simd> {
    label: S::f64s,
    /// The class with the highest score.
    winner: S::f64s,
    /// `Σ e^(sₖ − top)` without the winner's 1, so that `1 − p` stays exact where `p` is nearly 1.
    rest: S::f64s,
    value: S::f64s,
}

impl<S: Simd> Exponentials<S> {
    /// Replaces the scores of `count` rows by `e^(sₖ − top)`.
    #[inline(always)]
    fn new(simd: S, scores: &mut [f64], labels: &[f64], at: usize, count: usize) -> Self {
        let label = read(simd, labels, at, count, 0.0);
        let zero = S::f64s::splat(simd, 0.0);
        let mut top = zero - f64::INFINITY;
        let mut winner = zero;
        let mut own = zero;
        let mut rest = zero;
        let mut class = zero;
        for plane in scores.chunks_exact(labels.len()) {
            let s = read(simd, plane, at, count, 0.0);
            winner = s.simd_gt(top).select(class, winner);
            (top, own, class) = (s.max(top), label.simd_eq(class).select(s, own), class + 1.0);
        }
        class = zero;
        for plane in scores.chunks_exact_mut(labels.len()) {
            let e = exp(simd, read(simd, plane, at, count, 0.0) - top);
            (rest, class) = (rest + winner.simd_eq(class).select(zero, e), class + 1.0);
            write::<S>(e, plane, at, count);
        }
        Self {
            label,
            winner,
            rest,
            value: top - own + ln_1p(simd, rest),
        }
    }

    /// A class's probability, 1 minus that, and its slope. `share` is the winner's probability.
    #[inline(always)]
    fn of_class(&self, class: S::f64s, e: S::f64s, share: S::f64s) -> [S::f64s; 3] {
        let p = e * share;
        let complement = self
            .winner
            .simd_eq(class)
            .select(self.rest * share, -p + 1.0);
        [
            p,
            complement,
            self.label.simd_eq(class).select(-complement, p),
        ]
    }
}

/// `ln Σₖ e^sₖ − s_y` and its derivatives. `labels` holds each row's class `y`.
pub(crate) fn softmax(scores: &[f64], labels: &[f64], out: &mut Outputs<'_>) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, labels: &[f64], out: &mut Outputs<'_>) {
        let rows = labels.len();
        for_lanes!(rows, at, count, {
            let row = Exponentials::new(simd, out.couplings, labels, at, count);
            let share = (row.rest + 1.0).recip();
            let mut class = S::f64s::splat(simd, 0.0);
            write::<S>(row.value, out.values, at, count);
            for place in (at..out.couplings.len()).step_by(rows) {
                let [p, complement, slope] =
                    row.of_class(class, read(simd, out.couplings, place, count, 0.0), share);
                write::<S>(slope, out.slopes, place, count);
                write::<S>(p * complement, out.curvatures, place, count);
                write::<S>(p, out.couplings, place, count);
                class += 1.0;
            }
        });
    }
    out.couplings.copy_from_slice(scores);
    vectorized!(simd => run(simd, labels, out))
}

/// The values and the slopes alone. Many classes would spend as long on storing their curvatures as on the products.
pub(crate) fn softmax_slopes(scores: &[f64], labels: &[f64], out: &mut Outputs<'_>) {
    #[inline(always)]
    fn run<S: Simd>(simd: S, labels: &[f64], out: &mut Outputs<'_>) {
        for_lanes!(labels.len(), at, count, {
            let row = Exponentials::new(simd, out.slopes, labels, at, count);
            let share = (row.rest + 1.0).recip();
            let mut class = S::f64s::splat(simd, 0.0);
            write::<S>(row.value, out.values, at, count);
            for plane in out.slopes.chunks_exact_mut(labels.len()) {
                let [.., slope] = row.of_class(class, read(simd, plane, at, count, 0.0), share);
                write::<S>(slope, plane, at, count);
                class += 1.0;
            }
        });
    }
    out.slopes.copy_from_slice(scores);
    vectorized!(simd => run(simd, labels, out))
}

/// Replaces one row's scores by its probabilities, with one lane to a class. Returns `ln Σₖ e^sₖ`.
pub(crate) fn softmax_row(scores: &mut [f64]) -> f64 {
    #[inline(always)]
    fn run<S: Simd>(simd: S, scores: &mut [f64]) -> f64 {
        let top = scores
            .iter()
            .fold(f64::NEG_INFINITY, |top, &s| if s > top { s } else { top });
        let mut sum = S::f64s::splat(simd, 0.0);
        for_lanes!(scores.len(), at, count, {
            let e = exp(simd, read(simd, scores, at, count, f64::NEG_INFINITY) - top);
            sum += e;
            write::<S>(e, scores, at, count);
        });
        let sum = sum.reduce_sum();
        let share = sum.recip();
        for e in scores.iter_mut() {
            *e *= share;
        }
        top + sum.ln()
    }
    vectorized!(simd => run(simd, scores))
}

/// Each class's probability or its logarithm, one class after the other. A single score is the log-odds of two classes.
pub(crate) fn probabilities(scores: &[f64], rows: usize, logarithms: bool) -> Vec<f64> {
    #[inline(always)]
    fn run<S: Simd>(simd: S, scores: &[&[f64]], logarithms: bool, out: &mut [&mut [f64]]) {
        let zero = S::f64s::splat(simd, 0.0);
        for_lanes!(out[0].len(), at, count, {
            let mut top = zero - f64::INFINITY;
            let mut winner = zero;
            let mut rest = zero;
            for (k, scores) in scores.iter().enumerate() {
                let s = if scores.is_empty() {
                    zero
                } else {
                    read(simd, scores, at, count, 0.0)
                };
                (top, winner) = (s.max(top), s.simd_gt(top).select(zero + k as f64, winner));
            }
            for (k, (scores, out)) in scores.iter().zip(&mut *out).enumerate() {
                let s = if scores.is_empty() {
                    zero
                } else {
                    read(simd, scores, at, count, 0.0)
                } - top;
                let e = exp(simd, s);
                rest += winner.simd_eq(k as f64).select(zero, e);
                write::<S>(if logarithms { s } else { e }, out, at, count);
            }
            let total = if logarithms {
                ln_1p(simd, rest)
            } else {
                rest + 1.0
            };
            for out in &mut *out {
                let value = read(simd, out, at, count, 0.0);
                write::<S>(
                    if logarithms {
                        value - total
                    } else {
                        value / total
                    },
                    out,
                    at,
                    count,
                );
            }
        });
    }
    let mut out = vec![0.0; scores.len().max(2 * rows)];
    let parts = parallel::parts(16 * out.len(), 0);
    parallel::fill_planes([&mut out], rows, parts, &|part, out| {
        let first = (scores.len() == rows).then_some(&[][..]);
        let scores: Vec<&[f64]> = first
            .into_iter()
            .chain(scores.chunks_exact(rows).map(|plane| &plane[part.clone()]))
            .collect();
        vectorized!(simd => run(simd, &scores, logarithms, out));
    });
    out
}
