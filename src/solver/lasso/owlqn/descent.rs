//! OWL-QN's loop of steps, and what it keeps from one solve to the next.

use std::ops::Range;

use nalgebra::DVector;

use super::centred_jacobi::CentredJacobi;
use super::orthant::Orthant;
use crate::outcomes::Result;
use crate::solver::certify::Goal;
use crate::solver::lasso::subproblem::LARGEST_MATRIX;
use crate::solver::lasso::subproblem::VALUE_ROUNDING;
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::{Penalty, PenaltyTerm, group_norm, groups};
use crate::solver::risk::Risk;
use crate::solver::step::{Cuts, HALVE, Point, SecantPairs, backtrack, dot};

/// The steps allowed for each digit are as many as some matrices would cost, within a range.
const MATRICES_TO_A_DIGIT: f64 = 2.0;
const LEAST_PATIENCE: usize = 150;
const MOST_PATIENCE: usize = 1500;

/// A copy in `f32` is given up this many times sooner, since its rounding may be what stalls it.
const ROUNDED_HASTE: usize = 5;

/// The relative rise that its rounding can explain.
const ROUNDED_VALUE: f64 = 1e-7;

/// The diagonal is formed again when the objective has left this range of its ratio to what it was.
const FRESH_DIAGONAL: Range<f64> = 0.95..1.2;

/// The estimate of the gap has to be a little within the target, since the proof may find a little more.
const TARGET_SHARE: f64 = 0.95;

/// Against an L1 term, the gap falls only like the root of the decrement. The next estimate is made once that predicts it to
/// be within this many times the target, and at the latest when the decrement has fallen to this share.
const EARLY_ESTIMATE: f64 = 2.0;
const LATEST_ESTIMATE: f64 = 1e-3;

/// The line search is given only the rise, so it cannot tell a step that is far too long.
const CUTS: Cuts = Cuts {
    kept_if_far: HALVE.kept,
    ..HALVE
};

/// A step that had to be shortened is usually followed by another. So the next is tried at this many times its length, but at
/// no less than this share of a whole one.
const LENGTH_GROWTH: f64 = 1.5;
const SHORTEST_FIRST_LENGTH: f64 = 0.1;

/// How many secant pairs are remembered: as many as cost a fraction of a pass to go through, within a range.
struct Memory {
    /// What an entry of a pair counts as, in nanoseconds.
    entry_cost: f64,
    fewest: usize,
    most: usize,
}

const MEMORY: Memory = Memory {
    entry_cost: 5.0,
    fewest: 16,
    most: 100,
};

/// Groups add a product to each pair.
const MEMORY_WITH_GROUPS: Memory = Memory {
    entry_cost: 15.0,
    fewest: 8,
    most: 24,
};

/// What it has learnt of a set's members.
#[derive(Default)]
pub(crate) struct Owlqn {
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
pub(crate) struct SetColumns<'a> {
    pub exact: &'a dyn Risk,
    /// In its place, for the first digits.
    pub rounded: Option<&'a dyn Risk>,
    /// Among its unknowns.
    pub members: &'a Subset,
    /// The time to form and factorise the members' Hessian.
    pub newton_cost: f64,
}

impl SetColumns<'_> {
    /// The relative rise in the objective that rounding can explain.
    fn value_rounding(self) -> f64 {
        if self.rounded.is_some() {
            ROUNDED_VALUE
        } else {
            VALUE_ROUNDING
        }
    }
}

/// Counts the steps since the decrement last gained a digit.
struct Patience {
    most_steps: usize,
    steps: usize,
    last_digit: f64,
}

impl Patience {
    fn new(most_steps: usize) -> Self {
        Self {
            most_steps,
            steps: 0,
            last_digit: f64::INFINITY,
        }
    }

    fn note(&mut self, decrement: f64) {
        if decrement < 0.1 * self.last_digit {
            self.last_digit = decrement;
            self.steps = 0;
        } else {
            self.steps += 1;
        }
    }

    fn is_spent(&self) -> bool {
        self.steps > self.most_steps
    }
}

impl Owlqn {
    pub fn new(members: usize) -> Self {
        Self {
            was_free: vec![true; members],
            ..Self::default()
        }
    }

    /// Goes over from some members to others, and keeps what it knows of the curvature.
    pub fn follow(self, from: &Subset, to: &[usize]) -> Self {
        let earlier: Vec<_> = to.iter().map(|&unknown| from.position(unknown)).collect();
        let mut pairs = self.pairs;
        pairs.edit(|v| {
            let entries = earlier.iter().map(|at| at.map_or(0.0, |at| v[at]));
            *v = DVector::from_iterator(to.len(), entries);
        });
        Self {
            pairs,
            ..Self::new(to.len())
        }
    }

    pub fn set_penalty(&mut self, penalty: &Penalty, members: &[usize]) {
        self.terms = members
            .iter()
            .map(|&unknown| penalty.term(unknown))
            .collect();
        self.groups = groups(self.terms.iter().copied());
        self.passes = 0.0;
    }

    /// Brings the relative gap within the goal, by a mere guess if that `is_rough`. Returns `false` if it falters.
    pub fn descend(
        &mut self,
        columns: SetColumns<'_>,
        here: &mut Point,
        goal: Goal<'_>,
        is_rough: bool,
    ) -> Result<bool> {
        let memory = self.memory(columns);
        let mut patience = Patience::new(self.steps_to_a_digit(columns));
        let mut next_estimate = goal.tolerance * here.value;
        let mut first_length = 1.0;
        while here.is_finite() && !patience.is_spent() {
            if goal.is_interrupted(here.value) {
                return Ok(true);
            }
            if !FRESH_DIAGONAL.contains(&(here.value / self.jacobi.value)) {
                let all = columns.members.scatter(here.w.as_slice());
                let places = &columns.members.places;
                self.jacobi =
                    CentredJacobi::new(columns.exact, &all, places, &self.terms, here.value)?;
            }
            let orthant = Orthant::at(here, &self.terms, &self.groups, &self.jacobi);
            forget_held(&mut self.pairs, &mut self.was_free, &orthant);
            let direction = orthant.direction(&self.pairs);
            let decrement = -dot(&orthant.pseudo_gradient, &direction);
            patience.note(decrement);

            if decrement <= next_estimate {
                if is_rough {
                    return Ok(true);
                }
                let target = goal.tolerance * here.value;
                let gap = self.jacobi.gap(
                    &self.terms,
                    here.w.as_slice(),
                    here.gradient.as_slice(),
                    here.value,
                );
                let is_solved = gap <= TARGET_SHARE * target;
                if is_solved || decrement <= 0.0 {
                    return Ok(is_solved);
                }
                let fall = (EARLY_ESTIMATE * target / gap).powi(2);
                next_estimate = decrement * fall.clamp(LATEST_ESTIMATE, 1.0);
            }

            let lower = backtrack(0.0, 0.0, 0.0, CUTS, |share| {
                let length = share * first_length;
                let point = self.point(columns, orthant.downhill(length, &direction))?;
                Ok((self.rise(columns, &orthant, here, &point), (point, length)))
            })?;
            let Some((next, length)) = lower else { break };
            self.passes += if columns.rounded.is_some() { 0.5 } else { 1.0 };
            let (s, y) = self.secant(here, &next);
            self.pairs.push(s, y, memory);
            *here = next;
            first_length = (LENGTH_GROWTH * length).clamp(SHORTEST_FIRST_LENGTH, 1.0);
        }
        Ok(false)
    }

    /// The change in the objective over a step. Where the values have lost its digits, the gradients still have them.
    fn rise(
        &self,
        columns: SetColumns<'_>,
        orthant: &Orthant<'_>,
        from: &Point,
        to: &Point,
    ) -> f64 {
        let rise = to.value - from.value;
        if !to.is_finite() || rise.abs() > columns.value_rounding() * from.value.abs() {
            return rise;
        }
        let (s, mut y) = self.secant(from, to);
        orthant
            .norms
            .add_product(1.0, s.as_slice(), y.as_mut_slice());
        dot(&orthant.pseudo_gradient, &s) + 0.5 * dot(&s, &y)
    }

    /// The secant pair of a step, for the loss and the ridge on the unknowns that were free.
    fn secant(&self, from: &Point, to: &Point) -> (DVector<f64>, DVector<f64>) {
        let s = &to.w - &from.w;
        let change = |j: usize| {
            f64::from(self.was_free[j])
                * (to.gradient[j] - from.gradient[j] + self.terms[j].l2 * s[j])
        };
        let y = DVector::from_vec((0..s.len()).map(change).collect());
        (s, y)
    }

    fn memory(&self, columns: SetColumns<'_>) -> usize {
        let memory = if self.groups.is_empty() {
            MEMORY
        } else {
            MEMORY_WITH_GROUPS
        };
        let pair_cost = memory.entry_cost * self.terms.len() as f64;
        let pairs = columns.exact.shape().pass_cost() / pair_cost;
        (pairs as usize).clamp(memory.fewest, memory.most)
    }

    fn steps_to_a_digit(&self, columns: SetColumns<'_>) -> usize {
        let passes_to_a_matrix = columns.newton_cost / columns.exact.shape().pass_cost();
        let steps = if self.terms.len() > LARGEST_MATRIX {
            MOST_PATIENCE
        } else {
            ((MATRICES_TO_A_DIGIT * passes_to_a_matrix) as usize)
                .clamp(LEAST_PATIENCE, MOST_PATIENCE)
        };
        if columns.rounded.is_some() {
            steps / ROUNDED_HASTE
        } else {
            steps
        }
    }

    /// Its gradient is the loss's alone.
    pub fn point(&self, columns: SetColumns<'_>, w: DVector<f64>) -> Result<Point> {
        let risk = columns.rounded.unwrap_or(columns.exact);
        let all = columns.members.scatter(w.as_slice());
        let (loss, gradient) = risk.summed()?.evaluate_on(&all, &columns.members.places)?;
        Ok(Point {
            value: loss + self.penalty(&w),
            w,
            gradient: gradient.into(),
        })
    }

    fn penalty(&self, w: &DVector<f64>) -> f64 {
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
    let mut newly_held = Vec::new();
    for (j, (was_free, piece)) in was_free.iter_mut().zip(&orthant.pieces).enumerate() {
        if *was_free && piece.is_none() {
            newly_held.push(j);
        }
        *was_free = piece.is_some();
    }
    if !newly_held.is_empty() {
        pairs.edit(|v| {
            for &j in &newly_held {
                v[j] = 0.0;
            }
        });
    }
    pairs.discard_flat();
}
