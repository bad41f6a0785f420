//! The exact conditional likelihood of one stratum, by the recursion of Gail, Lubin and Rubinstein (1981).
//!
//! Let each row *flip*, from a case to a control or back, with a chance of its own. The stratum keeps its number of cases if
//! as many cases flip as controls do, and the likelihood is the chance that none has, given that. All terms are probabilities
//! and none is subtracted, so nothing overflows, and a near-perfect fit keeps its digits.

use std::array::from_fn;
use std::ops::{Add, Mul};

/// A number with `N` derivatives, so that the recursion for the slopes also gives a product with the Hessian.
#[derive(Clone, Copy)]
pub(super) struct Jet<const N: usize> {
    pub value: f64,
    pub slopes: [f64; N],
}

impl<const N: usize> Jet<N> {
    pub fn constant(value: f64) -> Self {
        Self {
            value,
            slopes: [0.0; N],
        }
    }

    fn recip(self) -> Self {
        let value = self.value.recip();
        Self {
            value,
            slopes: self.slopes.map(|slope| -slope * value * value),
        }
    }
}

impl<const N: usize> Add for Jet<N> {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            slopes: from_fn(|n| self.slopes[n] + other.slopes[n]),
        }
    }
}

// The product rule adds.
#[allow(clippy::suspicious_arithmetic_impl)]
impl<const N: usize> Mul for Jet<N> {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        Self {
            value: self.value * other.value,
            slopes: from_fn(|n| self.slopes[n] * other.value + self.value * other.slopes[n]),
        }
    }
}

/// One stratum's rows, cases first, and room that serves stratum after stratum.
#[derive(Default)]
pub(super) struct Flips<const N: usize> {
    /// Each row's chance of flipping, and of staying.
    pub chances: Vec<[Jet<N>; 2]>,
    /// Each row's chance of flipping, given the number of cases.
    pub conditional: Vec<Jet<N>>,
    /// For each side, and each number of its first rows, the chances of each number of flips among them.
    tables: [Vec<Jet<N>>; 2],
    rest: Vec<Jet<N>>,
}

impl<const N: usize> Flips<N> {
    /// Works out `conditional`. Returns the chance that some rows flip, and as many of the `cases` as of the others.
    pub fn condition(&mut self, cases: usize) -> f64 {
        let Self {
            chances,
            conditional,
            tables,
            rest,
        } = self;
        let sides = [&chances[..cases], &chances[cases..]];
        let zero = Jet::constant(0.0);
        let width = cases.min(chances.len() - cases) + 1;
        for (table, side) in tables.iter_mut().zip(sides) {
            table.clear();
            table.resize(width * (side.len() + 1), zero);
            table[0] = Jet::constant(1.0);
            for (row, &[flips, stays]) in side.iter().enumerate() {
                let (before, after) = table[row * width..].split_at_mut(width);
                after[0] = before[0] * stays;
                for (to, from) in after[1..].iter_mut().zip(before.windows(2)) {
                    *to = from[0] * flips + from[1] * stays;
                }
            }
        }
        let totals = tables.each_ref().map(|table| &table[table.len() - width..]);
        let dot =
            |a: &[Jet<N>], b: &[Jet<N>]| a.iter().zip(b).fold(zero, |sum, (&a, &b)| sum + a * b);
        let some = dot(&totals[0][1..], &totals[1][1..]);
        let scale = (some + totals[0][0] * totals[1][0]).recip();
        conditional.clear();
        for (own, side) in sides.iter().enumerate() {
            // For each number of flips so far, the chance that the later rows bring it level with the other side's.
            rest.clear();
            rest.extend(totals[1 - own].iter().chain([&zero]));
            for (&[flips, stays], before) in side.iter().zip(tables[own].chunks_exact(width)).rev()
            {
                conditional.push(flips * dot(before, &rest[1..]) * scale);
                for k in 0..width {
                    rest[k] = rest[k] * stays + rest[k + 1] * flips;
                }
            }
            let first = conditional.len() - side.len();
            conditional[first..].reverse();
        }
        some.value
    }
}

/// A score at which about as many rows would be cases as there are. Any other gives the same likelihood, unless it
/// underflows. The scores are left in any order.
pub(super) fn even_score(scores: &mut [f64], cases: usize) -> f64 {
    /// With no more rows, the likeliest cases alone have a chance of `2⁻²⁵⁶` or more.
    const FEW: usize = 256;
    const BISECTIONS: usize = 20;
    let (higher, &mut below, _) = scores.select_nth_unstable_by(cases, |a, b| b.total_cmp(a));
    let between = higher
        .iter()
        .copied()
        .fold(f64::INFINITY, f64::min)
        .midpoint(below);
    if scores.len() <= FEW {
        return between;
    }
    let reach = (scores.len() as f64).ln();
    let mut low = between - reach;
    let mut high = between + reach;
    for _ in 0..BISECTIONS {
        let middle = low.midpoint(high);
        let expected: f64 = scores
            .iter()
            .map(|score| (1.0 + (middle - score).exp()).recip())
            .sum();
        if expected > cases as f64 {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}
