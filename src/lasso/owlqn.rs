//! OWL-QN, or L-BFGS within an orthant (Andrew and Gao 2007), on a copy of the columns that are in play.
//!
//! A step is one threaded pass, where a sweep of coordinate descent is serial and takes five times as long. It also needs
//! no restart for each Newton step, and along a path it keeps what it has learnt.

use std::ops::Range;

use nalgebra::DVector;

use super::centred_jacobi::CentredJacobi;
use super::matrix_step::LARGEST_MATRIX;
use super::model_step::VALUE_ROUNDING;
use super::narrow::{Narrow, SetShape};
use super::orthant::Orthant;
use crate::base::Result;
use crate::certify::{DualPoint, Goal};
use crate::penalty::{Penalty, PenaltyTerm, group_norm, groups};
use crate::risk::{Risk, Shard};
use crate::step::{HALVE, Point, SecantPairs, backtrack, dot};

/// The steps allowed for each digit are as many as some matrices would cost, within a range.
const MATRICES_TO_A_DIGIT: f64 = 2.0;
const PATIENCE: [usize; 2] = [150, 1500];

/// A copy in `f32` is given up this many times sooner, since its rounding may be what stalls it.
const ROUNDED_HASTE: usize = 5;

/// The gap that its gradient can still show, and the relative rise that its rounding can explain.
const ROUNDED_GAP: f64 = 8e-7;
const ROUNDED_VALUE: f64 = 1e-7;

/// The diagonal is formed again when the objective has left this range of its ratio to what it was.
const FRESH_DIAGONAL: Range<f64> = 0.95..1.2;

/// What an entry of a secant pair counts as, in nanoseconds, and the fewest and the most pairs. Groups add a product to each.
const PLAIN_PAIRS: (f64, [usize; 2]) = (5.0, [16, 100]);
const GROUP_PAIRS: (f64, [usize; 2]) = (15.0, [8, 24]);

pub(super) struct Owlqn<'a> {
    pub narrow: Narrow<'a>,
    /// The same dense columns in `f32`, for the first digits.
    rounded: Option<Shard<'a>>,
    terms: Vec<PenaltyTerm>,
    groups: Vec<Vec<usize>>,
    pairs: SecantPairs,
    /// Which unknowns the pairs may have moved.
    was_free: Vec<bool>,
    jacobi: CentredJacobi,
    /// Those of the last solve, where one over the rounded columns counts as half.
    pub passes: f64,
}

/// What a pass reads.
#[derive(Clone, Copy, PartialEq)]
enum Columns {
    Rounded,
    Exact,
}

impl<'a> Owlqn<'a> {
    /// It takes over what an `earlier` one knows of the curvature. If it needs a new copy of columns, that also gets those
    /// that are `likely` to follow.
    pub fn new(whole: &Shard<'a>, set: &[usize], likely: impl FnOnce() -> Vec<usize>, earlier: Option<Self>) -> Self {
        let (mut pairs, mut copies) = (SecantPairs::default(), None);
        if let Some(Self { mut narrow, rounded, pairs: known, .. }) = earlier {
            let places: Vec<_> = set.iter().map(|unknown| narrow.unknowns.binary_search(unknown).ok()).collect();
            pairs = known;
            pairs.edit(|v| {
                *v = DVector::from_iterator(set.len(), places.iter().map(|place| place.map_or(0.0, |place| v[place])))
            });
            copies = (!narrow.is_wasteful_for(set) && narrow.adopt(set)).then_some((narrow, rounded));
        }
        let (narrow, rounded) = copies.unwrap_or_else(|| {
            let narrow = Narrow::new(whole, set, &likely());
            let rounded = narrow.rounded();
            (narrow, rounded)
        });
        let (terms, groups, jacobi) = Default::default();
        Self { narrow, rounded, terms, groups, pairs, was_free: vec![true; set.len()], jacobi, passes: 0.0 }
    }

    /// Brings the copy's relative gap within the goal, by a mere guess if that is `rough`. Returns the objective and a
    /// dual point, unless it falters.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        rough: bool,
    ) -> Result<Option<(f64, DualPoint)>> {
        self.terms = self.narrow.unknowns.iter().map(|&unknown| penalty.term(unknown)).collect();
        self.groups = groups(self.terms.iter().copied());
        self.passes = 0.0;
        let (mut own, mut solved) = (self.narrow.select(w), false);
        if self.rounded.is_some() {
            let mut here = self.point(Columns::Rounded, own)?;
            let coarse = Goal { tolerance: goal.tolerance.max(ROUNDED_GAP), ..goal };
            solved = self.descend(Columns::Rounded, &mut here, coarse, rough)? && goal.tolerance >= ROUNDED_GAP;
            own = here.w;
        }
        if !solved {
            let mut here = self.point(Columns::Exact, own)?;
            solved = self.descend(Columns::Exact, &mut here, goal, rough)?;
            own = here.w;
        }
        self.narrow.unknowns.iter().zip(&own).for_each(|(&unknown, &value)| w[unknown] = value);
        Ok(solved.then(|| self.dual_point(&own)).map(|dual| (dual.loss + self.penalty(&own), dual)))
    }

    /// Returns `false` if it falters.
    fn descend(&mut self, columns: Columns, here: &mut Point, goal: Goal<'_>, rough: bool) -> Result<bool> {
        let (size, memory) = (here.w.len(), self.memory());
        let (patience, rounding) = match columns {
            Columns::Rounded => (self.patience() / ROUNDED_HASTE, ROUNDED_VALUE),
            Columns::Exact => (self.patience(), VALUE_ROUNDING),
        };
        let (mut next_check, mut first_length) = (goal.tolerance * here.value, 1.0);
        let (mut last_digit, mut waited) = (f64::INFINITY, 0);
        while here.is_finite() && waited <= patience {
            if goal.is_interrupted(here.value) {
                return Ok(true);
            }
            if !FRESH_DIAGONAL.contains(&(here.value / self.jacobi.value)) {
                let w = self.narrow.spread(&here.w);
                self.jacobi = CentredJacobi::new(&self.narrow.shard, &w, &self.narrow.places, &self.terms, here.value);
            }
            let orthant = Orthant::at(here, &self.terms, &self.groups, &self.jacobi);
            forget_held(&mut self.pairs, &mut self.was_free, &orthant);
            let direction = orthant.direction(&self.pairs);
            let (decrement, target) = (-dot(&orthant.slopes, &direction), goal.tolerance * here.value);
            (last_digit, waited) = if decrement < 0.1 * last_digit { (decrement, 0) } else { (last_digit, waited + 1) };
            if decrement <= next_check {
                let gap = if rough {
                    0.0
                } else {
                    self.jacobi.gap(&self.terms, here.w.as_slice(), here.gradient.as_slice(), here.value)
                };
                let solved = gap <= 0.95 * target;
                if solved || decrement <= 0.0 {
                    return Ok(solved);
                }
                // Against an L1 term, the gap falls only like the root of the decrement.
                next_check = decrement * (4.0 * (target / gap).powi(2)).clamp(1e-3, 1.0);
            }
            // The projection may cut off most of the predicted decrease.
            let next =
                backtrack(here.value, 0.01 * first_length * decrement, rounding * here.value.abs(), HALVE, |share| {
                    let point = self.point(columns, orthant.projected(share * first_length, &direction))?;
                    Ok((point.value, (point, share * first_length)))
                })?;
            let Some((next, length)) = next else { break };
            self.passes += if columns == Columns::Rounded { 0.5 } else { 1.0 };
            let s = &next.w - &here.w;
            let change = |j: usize| {
                f64::from(self.was_free[j]) * (next.gradient[j] - here.gradient[j] + self.terms[j].l2 * s[j])
            };
            let y = DVector::from_vec((0..size).map(change).collect());
            self.pairs.push(s, y, memory);
            // A step that had to be shortened is usually followed by another.
            (*here, first_length) = (next, (1.5 * length).clamp(0.1, 1.0));
        }
        Ok(false)
    }

    /// As many steps are remembered as cost a fraction of a pass to go through.
    fn memory(&self) -> usize {
        let (entry_cost, [fewest, most]) = if self.groups.is_empty() { PLAIN_PAIRS } else { GROUP_PAIRS };
        let count = self.narrow.shard.shape().pass_cost() / (entry_cost * self.terms.len() as f64);
        (count as usize).clamp(fewest, most)
    }

    fn patience(&self) -> usize {
        if self.terms.len() > LARGEST_MATRIX {
            return PATIENCE[1];
        }
        let matrix = SetShape::of(&self.narrow.shard, &self.narrow.places).newton_cost;
        ((MATRICES_TO_A_DIGIT * matrix / self.narrow.shard.shape().pass_cost()) as usize)
            .clamp(PATIENCE[0], PATIENCE[1])
    }

    /// Its gradient is the loss's alone.
    fn point(&self, columns: Columns, w: DVector<f64>) -> Result<Point> {
        let shard = self.rounded.as_ref().filter(|_| columns == Columns::Rounded).unwrap_or(&self.narrow.shard);
        let (loss, gradient) = (shard as &dyn Risk).evaluate(&self.narrow.spread(&w))?;
        let gradient = DVector::from_vec(self.narrow.places.iter().map(|&place| gradient[place]).collect());
        Ok(Point { value: loss + self.penalty(&w), w, gradient })
    }

    fn penalty(&self, w: &DVector<f64>) -> f64 {
        let own: f64 = self.terms.iter().zip(w.as_slice()).map(|(term, &w)| term.value(w)).sum();
        let norm = |places: &Vec<usize>| group_norm(places.iter().map(|&j| (self.terms[j], w[j])));
        own + self.groups.iter().map(norm).sum::<f64>()
    }

    /// With the rows in their first order.
    fn dual_point(&self, w: &DVector<f64>) -> DualPoint {
        let point = DualPoint::new(&self.narrow.shard, &self.narrow.spread(w));
        DualPoint { slopes: self.narrow.in_first_order(point.slopes), ..point }
    }
}

/// Fits the secant pairs to the unknowns that an orthant leaves free.
fn forget_held(pairs: &mut SecantPairs, was_free: &mut [bool], orthant: &Orthant<'_>) {
    let is_free = |j: usize| orthant.pieces[j].is_some();
    let held = (0..was_free.len()).filter(|&j| std::mem::replace(&mut was_free[j], is_free(j)) && !is_free(j));
    let held = Vec::from_iter(held);
    if !held.is_empty() {
        pairs.edit(|v| held.iter().for_each(|&j| v[j] = 0.0));
    }
    pairs.discard_flat();
}
