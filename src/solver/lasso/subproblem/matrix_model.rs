//! A point on a quadratic plus a penalty, where the Hessian is a matrix.

use std::ops::Range;

use nalgebra::DMatrix;

use super::model_step::VALUE_ROUNDING;
use super::sweep::{Axes, Axis};
use crate::kernel::{combination, vector};
use crate::solver::penalty::{Interval, PenaltyTerm, total};

/// `H·z` through the data, if there is any. It has twice the digits of the matrix where columns nearly cancel.
pub(crate) type Product<'a> = &'a dyn Fn(&[f64]) -> Option<Vec<f64>>;

/// `gᵀ(x − w) + ½·(x − w)ᵀH(x − w)`, plus the penalty at `x`.
#[derive(Clone, Copy)]
pub(crate) struct MatrixModel<'a> {
    pub hessian: &'a DMatrix<f64>,
    pub product: Product<'a>,
    pub gradient: &'a [f64],
    pub w: &'a [f64],
    pub terms: &'a [PenaltyTerm],
    /// The places of a softmax's columns that have an unknown here for every class, but for those in a sparse group.
    pub whole_columns: &'a [Range<usize>],
    /// The objective at `w`.
    pub value: f64,
}

pub(super) struct ModelPoint<'a> {
    pub model: MatrixModel<'a>,
    pub x: Vec<f64>,
    /// `x − w`, with the digits that `x` has no room for.
    pub step: Vec<f64>,
    /// The quadratic's gradient at `x`.
    pub slopes: Vec<f64>,
    /// The work so far, as solves with a factor.
    pub solves: usize,
}

/// A direction `z` among the free unknowns, with `H·z` for all unknowns.
pub(super) struct Direction {
    pub z: Vec<f64>,
    pub product: Vec<f64>,
}

/// How far a move stays within the unknowns' pieces: the ratio test of an active-set method.
pub(super) struct Reach {
    length: f64,
    /// What stops it short, if anything does.
    pub blocker: Option<Blocker>,
}

pub(super) struct Blocker {
    unknown: usize,
    /// The end of its piece.
    stop: f64,
}

impl<'a> MatrixModel<'a> {
    pub(super) fn start(self) -> ModelPoint<'a> {
        ModelPoint {
            model: self,
            x: self.w.to_vec(),
            step: vec![0.0; self.w.len()],
            slopes: self.gradient.to_vec(),
            solves: 0,
        }
    }

    /// The places of the unknowns that are in no group.
    pub fn singles(self) -> impl Iterator<Item = usize> {
        (0..self.terms.len()).filter(move |&j| !self.terms[j].is_grouped())
    }

    pub fn column(self, j: usize) -> &'a [f64] {
        &self.hessian.as_slice()[j * self.w.len()..][..self.w.len()]
    }

    pub(super) fn by_matrix(self, free: &[usize], z: Vec<f64>) -> Direction {
        let product = combination(self.hessian, free, &z);
        Direction { z, product }
    }

    /// `aᵀ(H + l2)b`
    pub(super) fn curvature(self, free: &[usize], a: &Direction, b: &Direction) -> f64 {
        free.iter()
            .zip(&a.z)
            .zip(&b.z)
            .map(|((&j, a), z)| a * (b.product[j] + self.terms[j].l2 * z))
            .sum()
    }
}

impl Axes for ModelPoint<'_> {
    fn axis(&mut self, j: usize) -> Axis {
        let diagonal = self.model.hessian[(j, j)];
        Axis {
            term: self.model.terms[j],
            x: self.x[j],
            slope: self.slopes[j],
            curvature: diagonal,
            diagonal,
        }
    }

    fn set(&mut self, j: usize, to: f64) {
        let change = to - self.x[j];
        self.x[j] = to;
        if change != 0.0 {
            self.step[j] += change;
            vector::axpy(change, self.model.column(j), &mut self.slopes);
        }
    }
}

impl ModelPoint<'_> {
    /// Whether the work has been long, on a step that is too large to be the last. A new model then gains more than this one's
    /// exact minimum would.
    pub fn is_spent(&self) -> bool {
        /// About two factorisations, and as many solves as a small problem ever needs.
        const UNKNOWNS_TO_A_SOLVE: usize = 20;
        const FEW_SOLVES: usize = 30;
        const LARGE_GAIN: f64 = 1e-5;
        let model = self.model;
        let penalty = |x: &[f64]| total(model.terms.iter().copied().zip(x.iter().copied()));
        let gain = || {
            penalty(model.w)
                - penalty(&self.x)
                - vector::dot(model.gradient, &self.step)
                - 0.5 * self.step_curvature()
        };
        self.solves > FEW_SOLVES + self.x.len() / UNKNOWNS_TO_A_SOLVE
            && gain() > LARGE_GAIN * model.value.abs()
    }

    /// `dᵀHd`
    pub fn step_curvature(&self) -> f64 {
        (0..self.x.len())
            .map(|j| self.step[j] * (self.slopes[j] - self.model.gradient[j]))
            .sum()
    }

    /// As far as the step shows.
    pub fn is_convex(&self) -> bool {
        (-VALUE_ROUNDING * self.model.value.abs()..f64::INFINITY).contains(&self.step_curvature())
    }

    pub fn piece(&self, j: usize) -> Option<Interval> {
        self.model.terms[j].piece(self.x[j], 0.0)
    }

    pub fn is_free(&self, column: &Range<usize>) -> bool {
        column.clone().all(|j| self.piece(j).is_some())
    }

    /// Of the quadratic and each unknown's own term.
    pub fn negative_gradient(&self, free: &[usize]) -> Vec<f64> {
        free.iter()
            .map(|&j| -self.slopes[j] - self.model.terms[j].nearest_subgradient(self.x[j], 0.0))
            .collect()
    }

    pub fn fall_along(&self, free: &[usize], z: &[f64]) -> f64 {
        vector::dot(z, &self.negative_gradient(free))
    }

    /// Moves by `length·z`, or exactly to the first end of a piece on the way. Returns whether it went the whole way.
    pub fn advance(&mut self, free: &[usize], direction: &Direction, length: f64) -> bool {
        let Reach { length, blocker } = self.reach(free, &direction.z, length);
        for (&j, z) in free.iter().zip(&direction.z) {
            self.step[j] += length * z;
            self.x[j] = self.model.terms[j].bounds().clamp(self.x[j] + length * z);
        }
        if let Some(Blocker { unknown, stop }) = blocker {
            self.x[unknown] = stop;
        }
        vector::axpy(length, &direction.product, &mut self.slopes);
        blocker.is_none()
    }

    /// How much of `length·z` stays within the pieces. The length may be negative.
    pub fn reach(&self, free: &[usize], z: &[f64], length: f64) -> Reach {
        let sign = length.signum();
        let mut shortest = length.abs();
        let mut blocker = None;
        for (&unknown, &z) in free.iter().zip(z) {
            if z == 0.0 {
                continue;
            }
            let stop = match self.piece(unknown) {
                Some(piece) if sign * z > 0.0 => piece.upper,
                Some(piece) => piece.lower,
                None => self.x[unknown],
            };
            let distance = (stop - self.x[unknown]) / (sign * z);
            if distance <= shortest {
                shortest = distance;
                blocker = Some(Blocker { unknown, stop });
            }
        }
        Reach {
            length: sign * shortest,
            blocker,
        }
    }
}
