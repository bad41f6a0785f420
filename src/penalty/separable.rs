use std::sync::Arc;

use crate::base::{Result, non_negative};
use crate::kernel::vector;

/// `l1·|w| + (l2/2)·w²` on one coefficient, which must lie between two bounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PenaltyTerm {
    pub l1: f64,
    pub l2: f64,
    pub lower: f64,
    pub upper: f64,
}

impl PenaltyTerm {
    const FREE: Self = Self { l1: 0.0, l2: 0.0, lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    pub fn value(self, w: f64) -> f64 {
        self.l1 * w.abs() + 0.5 * self.l2 * w * w
    }

    pub fn is_smooth(self) -> bool {
        self.l1 == 0.0 && self.lower == f64::NEG_INFINITY && self.upper == f64::INFINITY
    }

    /// The `u` that minimises this term plus `slope·(u − w) + (curvature/2)·(u − w)²`.
    #[inline]
    pub fn minimizer(self, w: f64, slope: f64, curvature: f64) -> f64 {
        let (slope, curvature) = (slope + self.l2 * w, (curvature + self.l2).max(1e-300));
        let (above, below) = (w - (slope + self.l1) / curvature, w - (slope - self.l1) / curvature);
        (above.max(0.0) + below.min(0.0)).max(self.lower).min(self.upper)
    }

    /// The ends of the smooth piece that `w` is inside of, or that it enters by moving like `push`.
    #[inline]
    pub fn piece(self, w: f64, push: f64) -> Option<[f64; 2]> {
        let piece = match self.l1 > 0.0 {
            true if w > 0.0 || (w == 0.0 && push > 0.0) => [self.lower.max(0.0), self.upper],
            true => [self.lower, self.upper.min(0.0)],
            false => [self.lower, self.upper],
        };
        ((piece[0] < w || push > 0.0) && (w < piece[1] || push < 0.0)).then_some(piece)
    }

    /// The subgradient at `w` that is nearest to `pull`. At an optimum the loss pulls with exactly that force.
    #[inline]
    pub fn nearest_subgradient(self, w: f64, pull: f64) -> f64 {
        let least =
            if w <= self.lower { f64::NEG_INFINITY } else { self.l2 * w + if w > 0.0 { self.l1 } else { -self.l1 } };
        let most = if w >= self.upper { f64::INFINITY } else { self.l2 * w + if w < 0.0 { -self.l1 } else { self.l1 } };
        pull.max(least).min(most)
    }
}

/// The penalty on all the unknowns of a problem. They lie column after column, and intercepts come last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Penalty {
    pub l1: f64,
    pub l2: f64,
    /// For each feature, what multiplies `l1` and `l2`.
    pub factors: Option<Arc<Vec<[f64; 2]>>>,
    /// For each feature, the lower and the upper bound.
    pub bounds: Option<Arc<Vec<[f64; 2]>>>,
    pub features: usize,
    pub outputs: usize,
}

impl Penalty {
    pub fn validate(&self) -> Result<()> {
        non_negative("l1", self.l1).and(non_negative("l2", self.l2))
    }

    #[inline]
    pub fn column(&self, column: usize) -> PenaltyTerm {
        if column >= self.features {
            return PenaltyTerm::FREE;
        }
        let [l1, l2] = self.factors.as_ref().map_or([1.0; 2], |factors| factors[column]);
        let [lower, upper] =
            self.bounds.as_ref().map_or([PenaltyTerm::FREE.lower, PenaltyTerm::FREE.upper], |bounds| bounds[column]);
        PenaltyTerm { l1: self.l1 * l1, l2: self.l2 * l2, lower, upper }
    }

    #[inline]
    pub fn term(&self, unknown: usize) -> PenaltyTerm {
        self.column(if self.outputs == 1 { unknown } else { unknown / self.outputs })
    }

    pub fn is_uniform(&self) -> bool {
        self.factors.is_none() && self.bounds.is_none()
    }

    pub fn is_smooth(&self) -> bool {
        self.l1 == 0.0 && self.bounds.is_none()
    }

    /// The number of unknowns before the intercepts.
    pub fn coefficients(&self) -> usize {
        self.features * self.outputs
    }

    /// Whether a feature's coefficients can fall, and whether they can rise, without limit and at no cost.
    pub fn freedom(&self, column: usize) -> [bool; 2] {
        let term = self.column(column);
        [term.lower, term.upper].map(|bound| bound.is_infinite() && term.l1 == 0.0 && term.l2 == 0.0)
    }

    pub fn leaves_any_free(&self) -> bool {
        (0..if self.is_uniform() { self.features.min(1) } else { self.features })
            .any(|column| self.freedom(column) != [false; 2])
    }

    pub fn value(&self, w: &[f64]) -> f64 {
        let w = &w[..self.coefficients()];
        match self.factors {
            None if self.l1 == 0.0 && self.l2 == 0.0 => 0.0,
            None if self.l1 == 0.0 => 0.5 * self.l2 * vector::dot(w, w),
            _ => {
                w.iter().enumerate().filter(|(_, w)| **w != 0.0).map(|(unknown, &w)| self.term(unknown).value(w)).sum()
            }
        }
    }

    /// `out += factor·l2·v`, with each unknown's own `l2`.
    pub fn add_ridge(&self, factor: f64, v: &[f64], out: &mut [f64]) {
        let v = &v[..self.coefficients()];
        match self.factors {
            _ if self.l2 == 0.0 => {}
            None => vector::axpy(factor * self.l2, v, out),
            Some(_) => out
                .iter_mut()
                .zip(v)
                .enumerate()
                .for_each(|(unknown, (out, v))| *out += factor * self.term(unknown).l2 * v),
        }
    }

    pub fn clamp(&self, w: &mut [f64]) {
        for (column, [lower, upper]) in
            w.chunks_exact_mut(self.outputs).zip(self.bounds.iter().flat_map(|bounds| bounds.iter()))
        {
            column.iter_mut().for_each(|w| *w = w.max(*lower).min(*upper));
        }
    }

    /// Makes each smooth column of a softmax sum to zero. That changes no probability, and never raises the penalty.
    pub fn centre_classes(&self, w: &mut [f64]) {
        if self.outputs == 1 {
            return;
        }
        for (_, column) in w.chunks_exact_mut(self.outputs).enumerate().filter(|(j, _)| self.column(*j).is_smooth()) {
            let mean = column.iter().sum::<f64>() / self.outputs as f64;
            column.iter_mut().for_each(|w| *w -= mean);
        }
    }
}
