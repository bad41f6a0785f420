//! The last few solutions of a path, from which the next is predicted.
//!
//! The rows' slopes are extrapolated along with the coefficients, and so is their gradient, which is linear in them. The next
//! model is then known without a pass, and its minimum is so near the optimum that one pass mostly proves it.

use std::collections::VecDeque;

use crate::kernel::vector;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shape;
use crate::solver::step::{Composite, Point};

/// A parabola leaves a tenth of a line's gap. A higher degree would gain nothing, as the path has kinks.
const POINTS: usize = 3;

/// A polynomial is no guide where the sum of its factors' sizes is beyond this. Even steps make it 7.
const AMPLIFICATION: f64 = 20.0;

pub(crate) struct Solution {
    pub strengths: (f64, f64),
    pub w: Vec<f64>,
    /// The loss's, and the rows' slopes that it is the sum of.
    pub gradient: Vec<f64>,
    pub slopes: Vec<f64>,
    pub loss: f64,
}

/// The latest comes first.
#[derive(Default)]
pub(crate) struct Trail(pub(crate) VecDeque<Solution>);

pub(crate) struct Forecast<'a> {
    pub w: Vec<f64>,
    pub gradient: Vec<f64>,
    /// The solutions' slopes, each with its factor.
    pub parts: Vec<(f64, &'a [f64])>,
    pub last: &'a Solution,
}

impl Trail {
    /// Whether there is room for one, beside the slopes and the Hessians of the step under way.
    pub fn fits(shape: Shape) -> bool {
        shape.in_memory && shape.score_bytes().saturating_mul(POINTS + 4) <= shape.budget.for_rows()
    }

    /// Takes in the solution `at` a function's penalty. Without its `slopes`, the trail starts anew.
    pub fn push(&mut self, function: &Composite<'_>, at: &Point, slopes: Vec<f64>) {
        let (penalty, w) = (&function.penalty, at.w.as_slice().to_vec());
        self.forget_from(penalty);
        self.0
            .truncate(if slopes.is_empty() { 0 } else { POINTS - 1 });
        if !slopes.is_empty() {
            let (loss, gradient) = (at.value - penalty.value(&w), function.loss_gradient(at));
            self.0.push_front(Solution {
                strengths: (penalty.l1, penalty.l2),
                w,
                gradient,
                slopes,
                loss,
            });
        }
    }

    /// Drops the solutions that are not for a stronger penalty than this one.
    fn forget_from(&mut self, penalty: &Penalty) {
        self.0
            .retain(|solution| solution.strengths > (penalty.l1, penalty.l2));
    }

    /// By Lagrange's polynomial in the logarithm of `l1`, or of `l2` if `l1` stays the same.
    pub(crate) fn forecast(&self, penalty: &Penalty) -> Option<Forecast<'_>> {
        let last = self
            .0
            .front()
            .filter(|last| last.strengths > (penalty.l1, penalty.l2))?;
        let place = |(l1, l2): (f64, f64)| {
            if last.strengths.0 > penalty.l1 {
                l1.ln()
            } else {
                l2.ln()
            }
        };
        let (next, places) = (
            place((penalty.l1, penalty.l2)),
            Vec::from_iter(self.0.iter().map(|own| place(own.strengths))),
        );
        let factors = |count: usize| {
            let others = |i: usize| (0..count).filter(move |&j| j != i).map(|j| places[j]);
            Vec::from_iter((0..count).map(|i| {
                others(i)
                    .map(|other| (next - other) / (places[i] - other))
                    .product::<f64>()
            }))
        };
        let is_tame = |factors: &Vec<f64>| {
            factors.iter().map(|factor| factor.abs()).sum::<f64>() <= AMPLIFICATION
        };
        let factors = (1..=places.len()).rev().map(factors).find(is_tame)?;
        let (mut w, mut gradient) = (vec![0.0; last.w.len()], vec![0.0; last.w.len()]);
        for (&factor, solution) in factors.iter().zip(&self.0) {
            vector::axpy(factor, &solution.w, &mut w);
            vector::axpy(factor, &solution.gradient, &mut gradient);
        }
        let parts = factors
            .into_iter()
            .zip(self.0.iter().map(|solution| &solution.slopes[..]))
            .collect();
        Some(Forecast {
            w,
            gradient,
            parts,
            last,
        })
    }
}

impl Forecast<'_> {
    /// The nearest point that is within the bounds, and on the same side of every kink as the last solution.
    pub fn start(&self, penalty: &Penalty) -> Vec<f64> {
        let within = |(unknown, (&w, &last)): (usize, (&f64, &f64))| match penalty.term(unknown) {
            term if !term.is_smooth() && w * last <= 0.0 => 0.0_f64.max(term.lower).min(term.upper),
            term => w.max(term.lower).min(term.upper),
        };
        self.w
            .iter()
            .zip(&self.last.w)
            .enumerate()
            .map(within)
            .collect()
    }
}
