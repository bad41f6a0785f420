//! OWL-QN, or L-BFGS within an orthant (Andrew and Gao 2007), on the members of a working set.
//!
//! A step is one threaded pass, where a sweep of coordinate descent is serial and takes five times as long. It also needs
//! no restart for each Newton step, and along a path it keeps what it has learnt.

use std::ops::Range;

use nalgebra::DVector;

use super::centred_jacobi::CentredJacobi;
use super::matrix_step::LARGEST_MATRIX;
use super::model_step::VALUE_ROUNDING;
use super::narrow::spread;
use super::orthant::Orthant;
use crate::outcomes::Result;
use crate::solver::certify::Goal;
use crate::solver::penalty::{Penalty, PenaltyTerm, group_norm, groups};
use crate::solver::risk::Risk;
use crate::solver::step::{HALVE, Point, SecantPairs, backtrack, dot};

/// The steps allowed for each digit are as many as some matrices would cost, within a range.
const MATRICES_TO_A_DIGIT: f64 = 2.0;
const PATIENCE: [usize; 2] = [150, 1500];

/// A copy in `f32` is given up this many times sooner, since its rounding may be what stalls it.
const ROUNDED_HASTE: usize = 5;

/// The relative rise that its rounding can explain.
const ROUNDED_VALUE: f64 = 1e-7;

/// The diagonal is formed again when the objective has left this range of its ratio to what it was.
const FRESH_DIAGONAL: Range<f64> = 0.95..1.2;

/// What an entry of a secant pair counts as, in nanoseconds, and the fewest and the most pairs. Groups add a product to each.
const PLAIN_PAIRS: (f64, [usize; 2]) = (5.0, [16, 100]);
const GROUP_PAIRS: (f64, [usize; 2]) = (15.0, [8, 24]);

/// What it has learnt of a set's members.
#[derive(Default)]
pub(super) struct Owlqn {
    terms: Vec<PenaltyTerm>,
    groups: Vec<Vec<usize>>,
    pairs: SecantPairs,
    /// Which unknowns the pairs may have moved.
    was_free: Vec<bool>,
    jacobi: CentredJacobi,
    /// Those since the penalty was set, where one over rounded columns counts as half.
    pub passes: f64,
}

/// What a pass reads.
#[derive(Clone, Copy)]
pub(super) struct SetColumns<'a> {
    pub exact: &'a dyn Risk,
    /// In its place, for the first digits.
    pub rounded: Option<&'a dyn Risk>,
    /// Of the members, among its unknowns.
    pub places: &'a [usize],
    /// The time to form and factorise the members' Hessian.
    pub newton_cost: f64,
}

impl SetColumns<'_> {
    fn spread(&self, w: &DVector<f64>) -> Vec<f64> {
        spread(self.exact.layout().unknowns(), self.places, w.as_slice())
    }
}

impl Owlqn {
    /// Goes over from some rising members to others, and keeps what it knows of the curvature.
    pub fn follow(self, from: &[usize], to: &[usize]) -> Self {
        let (mut pairs, places) = (
            self.pairs,
            Vec::from_iter(to.iter().map(|unknown| from.binary_search(unknown).ok())),
        );
        pairs.edit(|v| {
            *v = DVector::from_iterator(
                to.len(),
                places
                    .iter()
                    .map(|place| place.map_or(0.0, |place| v[place])),
            )
        });
        Self {
            pairs,
            was_free: vec![true; to.len()],
            ..Self::default()
        }
    }

    pub fn set_penalty(&mut self, penalty: &Penalty, members: &[usize]) {
        self.terms = members
            .iter()
            .map(|&unknown| penalty.term(unknown))
            .collect();
        (self.groups, self.passes) = (groups(self.terms.iter().copied()), 0.0);
    }

    /// Brings the relative gap within the goal, by a mere guess if that is `rough`. Returns `false` if it falters.
    pub fn descend(
        &mut self,
        columns: SetColumns<'_>,
        here: &mut Point,
        goal: Goal<'_>,
        rough: bool,
    ) -> Result<bool> {
        let (size, pass_cost) = (here.w.len(), columns.exact.shape().pass_cost());
        let (memory, patience) = (
            self.memory(pass_cost),
            self.patience(columns.newton_cost / pass_cost),
        );
        let (patience, rounding) = match columns.rounded {
            Some(_) => (patience / ROUNDED_HASTE, ROUNDED_VALUE),
            None => (patience, VALUE_ROUNDING),
        };
        let (mut next_check, mut first_length) = (goal.tolerance * here.value, 1.0);
        let (mut last_digit, mut waited) = (f64::INFINITY, 0);
        while here.is_finite() && waited <= patience {
            if goal.is_interrupted(here.value) {
                return Ok(true);
            }
            if !FRESH_DIAGONAL.contains(&(here.value / self.jacobi.value)) {
                self.jacobi = CentredJacobi::new(
                    columns.exact,
                    &columns.spread(&here.w),
                    columns.places,
                    &self.terms,
                    here.value,
                )?;
            }
            let orthant = Orthant::at(here, &self.terms, &self.groups, &self.jacobi);
            forget_held(&mut self.pairs, &mut self.was_free, &orthant);
            let direction = orthant.direction(&self.pairs);
            let (decrement, target) = (
                -dot(&orthant.slopes, &direction),
                goal.tolerance * here.value,
            );
            (last_digit, waited) = if decrement < 0.1 * last_digit {
                (decrement, 0)
            } else {
                (last_digit, waited + 1)
            };
            if decrement <= next_check {
                let gap = if rough {
                    0.0
                } else {
                    self.jacobi.gap(
                        &self.terms,
                        here.w.as_slice(),
                        here.gradient.as_slice(),
                        here.value,
                    )
                };
                let solved = gap <= 0.95 * target;
                if solved || decrement <= 0.0 {
                    return Ok(solved);
                }
                // Against an L1 term, the gap falls only like the root of the decrement.
                next_check = decrement * (4.0 * (target / gap).powi(2)).clamp(1e-3, 1.0);
            }
            // The projection may cut off most of the predicted decrease.
            let next = backtrack(
                here.value,
                0.01 * first_length * decrement,
                rounding * here.value.abs(),
                HALVE,
                |share| {
                    let point =
                        self.point(columns, orthant.projected(share * first_length, &direction))?;
                    Ok((point.value, (point, share * first_length)))
                },
            )?;
            let Some((next, length)) = next else { break };
            self.passes += if columns.rounded.is_some() { 0.5 } else { 1.0 };
            let s = &next.w - &here.w;
            let change = |j: usize| {
                f64::from(self.was_free[j])
                    * (next.gradient[j] - here.gradient[j] + self.terms[j].l2 * s[j])
            };
            let y = DVector::from_vec((0..size).map(change).collect());
            self.pairs.push(s, y, memory);
            // A step that had to be shortened is usually followed by another.
            (*here, first_length) = (next, (1.5 * length).clamp(0.1, 1.0));
        }
        Ok(false)
    }

    /// As many steps are remembered as cost a fraction of a pass to go through.
    fn memory(&self, pass_cost: f64) -> usize {
        let (entry_cost, [fewest, most]) = if self.groups.is_empty() {
            PLAIN_PAIRS
        } else {
            GROUP_PAIRS
        };
        let count = pass_cost / (entry_cost * self.terms.len() as f64);
        (count as usize).clamp(fewest, most)
    }

    /// Where a `matrix` costs some passes.
    fn patience(&self, matrix: f64) -> usize {
        if self.terms.len() > LARGEST_MATRIX {
            return PATIENCE[1];
        }
        ((MATRICES_TO_A_DIGIT * matrix) as usize).clamp(PATIENCE[0], PATIENCE[1])
    }

    /// Its gradient is the loss's alone.
    pub fn point(&self, columns: SetColumns<'_>, w: DVector<f64>) -> Result<Point> {
        let (loss, gradient) = columns
            .rounded
            .unwrap_or(columns.exact)
            .summed()?
            .evaluate_on(&columns.spread(&w), columns.places)?;
        Ok(Point {
            value: loss + self.penalty(&w),
            w,
            gradient: gradient.into(),
        })
    }

    pub fn penalty(&self, w: &DVector<f64>) -> f64 {
        let own: f64 = self
            .terms
            .iter()
            .zip(w.as_slice())
            .map(|(term, &w)| term.value(w))
            .sum();
        let norm = |places: &Vec<usize>| group_norm(places.iter().map(|&j| (self.terms[j], w[j])));
        own + self.groups.iter().map(norm).sum::<f64>()
    }
}

/// Fits the secant pairs to the unknowns that an orthant leaves free.
fn forget_held(pairs: &mut SecantPairs, was_free: &mut [bool], orthant: &Orthant<'_>) {
    let is_free = |j: usize| orthant.pieces[j].is_some();
    let held = (0..was_free.len())
        .filter(|&j| std::mem::replace(&mut was_free[j], is_free(j)) && !is_free(j));
    let held = Vec::from_iter(held);
    if !held.is_empty() {
        pairs.edit(|v| held.iter().for_each(|&j| v[j] = 0.0));
    }
    pairs.discard_flat();
}
