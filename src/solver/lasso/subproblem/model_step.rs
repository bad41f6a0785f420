//! The step of proximal Newton (Lee, Sun and Saunders 2014), to the minimum of the loss's quadratic model plus the penalty.

use crate::solver::certify::{Coordinate, Excess, duality_gap};
use crate::solver::penalty::{PenaltyTerm, total};

/// The relative rounding in an objective that is a sum over rows. A line search overlooks a rise of this much.
pub(crate) const VALUE_ROUNDING: f64 = 1e-12;

/// No coordinate may promise to gain more than about this many times the objective. A line search cuts that down quickly.
const LARGEST_PROMISE: f64 = 1e4;

/// What it may promise even where the objective is zero, so that the floor stays finite.
const SMALLEST_PROMISE: f64 = 1e-100;

pub(crate) struct ModelStep {
    pub coordinates: Vec<Coordinate>,
    /// `dᵀHd`
    pub curvature: f64,
}

impl ModelStep {
    /// `d`
    pub fn direction(&self) -> Vec<f64> {
        self.coordinates.iter().map(|at| at.step).collect()
    }

    /// The gap at the start, if the step is dual feasible.
    pub fn gap(&self, value: f64) -> Excess {
        duality_gap(value, self.curvature, f64::INFINITY, &self.coordinates)
    }

    /// The gap at the end, where the objective has a `value`.
    pub fn gap_at_end(&self, value: f64, loss_gap: f64) -> Excess {
        let at_end = |&at: &Coordinate| Coordinate { from: at.to, ..at };
        let coordinates: Vec<_> = self.coordinates.iter().map(at_end).collect();
        duality_gap(value, loss_gap, f64::INFINITY, &coordinates)
    }

    /// The rounding in the objective near the start. It is large where large terms of the scores cancel.
    pub fn rounding(&self, value: f64) -> f64 {
        let size = |at: &Coordinate| at.from.abs() * (at.curvature * value.abs()).sqrt();
        let terms: f64 = self.coordinates.iter().map(size).sum();
        VALUE_ROUNDING * value.abs() + f64::EPSILON * terms
    }

    /// What the step would gain if the loss were linear.
    pub fn predicted_decrease(&self, gradient: &[f64]) -> f64 {
        let gain = |(at, slope): (&Coordinate, &f64)| {
            at.term.value(at.from) - at.term.value(at.to) - slope * at.step
        };
        let of_members: f64 = self.coordinates.iter().zip(gradient).map(gain).sum();
        of_members + self.group_norms(|at| at.from) - self.group_norms(|at| at.to)
    }

    /// The groups' own part of the penalty, at one end of the step.
    fn group_norms(&self, end: fn(&Coordinate) -> f64) -> f64 {
        let norm_alone = |term| PenaltyTerm {
            l1: 0.0,
            l2: 0.0,
            ..term
        };
        let grouped = self.coordinates.iter().filter(|at| at.term.is_grouped());
        total(grouped.map(|at| (norm_alone(at.term), end(at))))
    }

    /// The point after part of the step. The whole step lands exactly on the kinks and bounds.
    pub fn point(&self, length: f64) -> Vec<f64> {
        let coordinates = self.coordinates.iter();
        if length == 1.0 {
            coordinates.map(|at| at.to).collect()
        } else {
            coordinates.map(|at| at.from + length * at.step).collect()
        }
    }
}

/// Keeps a coordinate whose rows have lost their curvature from promising a decrease far beyond the objective.
pub(crate) fn floored(curvature: f64, slope: f64, value: f64) -> f64 {
    let promise = (LARGEST_PROMISE * value.abs()).max(SMALLEST_PROMISE);
    curvature.max(slope * slope / promise)
}
