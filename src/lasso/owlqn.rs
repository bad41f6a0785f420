//! OWL-QN, or L-BFGS within an orthant (Andrew and Gao 2007), on a copy of the sparse columns that are in play.
//!
//! A step is one threaded pass over short rows, where a sweep of coordinate descent is serial and takes five times as
//! long. It also needs no restart for each Newton step, and along a path it keeps what it has learnt.

use std::ops::Range;

use nalgebra::DVector;

use super::centred_jacobi::CentredJacobi;
use super::matrix_step::LARGEST_MATRIX;
use super::model_step::VALUE_ROUNDING;
use super::narrow::Narrow;
use crate::base::Result;
use crate::certify::{DualPoint, Goal};
use crate::penalty::{Penalty, PenaltyTerm};
use crate::risk::{Risk, Shard};
use crate::step::{HALVE, Point, Preconditioner, SecantPairs, axpy, backtrack, dot};

/// The steps allowed for each digit: where a Hessian could take over, and where nothing else would do better.
const PATIENCE: [usize; 2] = [150, 1500];

/// The diagonal is formed again when the objective has left this range of its ratio to what it was.
const FRESH_DIAGONAL: Range<f64> = 0.95..1.2;

/// Columns that overlap all pull the same way at once, so the diagonal's step is cut: without secant pairs, and with.
const DIAGONAL_SHARE: [f64; 2] = [0.4, 0.7];

pub(super) struct Owlqn<'a> {
    pub narrow: Narrow<'a>,
    terms: Vec<PenaltyTerm>,
    pairs: SecantPairs,
    jacobi: CentredJacobi,
}

impl<'a> Owlqn<'a> {
    /// It takes over what an `earlier` set knows of the curvature.
    pub fn new(whole: &Shard<'a>, set: &[usize], earlier: Option<Self>) -> Self {
        let pairs = earlier.map_or_else(SecantPairs::default, |Self { mut pairs, narrow, .. }| {
            let places: Vec<_> = set.iter().map(|unknown| narrow.unknowns.binary_search(unknown).ok()).collect();
            pairs.edit(|v| {
                *v = DVector::from_iterator(set.len(), places.iter().map(|place| place.map_or(0.0, |place| v[place])))
            });
            pairs
        });
        Self { narrow: Narrow::new(whole, set, set), terms: Vec::new(), pairs, jacobi: CentredJacobi::default() }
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
        let mut here = self.point(self.narrow.select(w))?;
        let solved = self.descend(&mut here, goal, rough)?;
        self.narrow.unknowns.iter().zip(&here.w).for_each(|(&unknown, &value)| w[unknown] = value);
        Ok(solved.then(|| (here.value, self.dual_point(&here.w))))
    }

    /// Returns `false` if it falters.
    fn descend(&mut self, here: &mut Point, goal: Goal<'_>, rough: bool) -> Result<bool> {
        let size = here.w.len();
        // As many steps are remembered as cost a fraction of a pass to go through.
        let memory = ((self.narrow.shard.shape().pass_cost() / (5 * size) as f64) as usize).clamp(16, 100);
        let (mut next_check, mut first_length) = (goal.tolerance * here.value, 1.0);
        let (mut last_digit, mut waited) = (f64::INFINITY, 0);
        while here.is_finite() && waited <= PATIENCE[usize::from(size > LARGEST_MATRIX)] {
            if goal.is_interrupted(here.value) {
                return Ok(true);
            }
            let slopes = self.enter_orthant(here);
            let direction = self.direction_within(here, &slopes);
            let (decrement, target) = (-dot(&slopes, &direction), goal.tolerance * here.value);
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
            let next = backtrack(
                here.value,
                0.01 * first_length * decrement,
                VALUE_ROUNDING * here.value.abs(),
                HALVE,
                |share| {
                    let point = self.point(self.projected(here, &slopes, share * first_length, &direction))?;
                    Ok((point.value, (point, share * first_length)))
                },
            )?;
            let Some((next, length)) = next else { break };
            let s = &next.w - &here.w;
            let change =
                |j: usize| self.jacobi.free[j] * (next.gradient[j] - here.gradient[j] + self.terms[j].l2 * s[j]);
            let y = DVector::from_vec((0..size).map(change).collect());
            self.pairs.push(s, y, memory);
            // A step that had to be shortened is usually followed by another.
            (*here, first_length) = (next, (1.5 * length).clamp(0.1, 1.0));
        }
        Ok(false)
    }

    /// Its gradient is the loss's alone.
    fn point(&self, w: DVector<f64>) -> Result<Point> {
        let (loss, gradient) = (&self.narrow.shard as &dyn Risk).evaluate(&self.narrow.spread(&w))?;
        let gradient = DVector::from_vec(self.narrow.places.iter().map(|&place| gradient[place]).collect());
        let penalty: f64 = self.terms.iter().zip(w.as_slice()).map(|(term, &w)| term.value(w)).sum();
        Ok(Point { w, value: loss + penalty, gradient })
    }

    /// The ends between which an unknown may move, unless a kink or a bound holds it.
    #[inline]
    fn piece(&self, here: &Point, slopes: &DVector<f64>, j: usize) -> Option<[f64; 2]> {
        self.terms[j].piece(here.w[j], -slopes[j])
    }

    /// Returns the pseudo-gradient, and fits the diagonal and the secant pairs to the unknowns that it leaves free.
    fn enter_orthant(&mut self, here: &Point) -> DVector<f64> {
        let (unknowns, was_free) = (0..here.w.len(), std::mem::take(&mut self.jacobi.free));
        if !FRESH_DIAGONAL.contains(&(here.value / self.jacobi.value)) {
            self.jacobi = CentredJacobi::new(
                &self.narrow.shard,
                &self.narrow.spread(&here.w),
                &self.narrow.places,
                &self.terms,
                here.value,
            );
        }
        let slopes = DVector::from_vec(
            unknowns.clone().map(|j| self.terms[j].pseudo_gradient(here.w[j], here.gradient[j])).collect(),
        );
        self.jacobi.free = unknowns.clone().map(|j| f64::from(self.piece(here, &slopes, j).is_some())).collect();
        let held: Vec<usize> = unknowns.filter(|&j| self.jacobi.free[j] < *was_free.get(j).unwrap_or(&1.0)).collect();
        if !held.is_empty() {
            self.pairs.edit(|v| held.iter().for_each(|&j| v[j] = 0.0));
        }
        self.pairs.discard_flat();
        slopes
    }

    /// A direction that mostly stays on each unknown's piece. Where one would leave it, its slope is pushed back and the
    /// others make up for that, which merely cutting the step short there would not do.
    fn direction_within(&self, here: &Point, slopes: &DVector<f64>) -> DVector<f64> {
        let share = DIAGONAL_SHARE[usize::from(!self.pairs.is_empty())];
        let quasi_newton = |slopes: &DVector<f64>| self.pairs.two_loop(slopes, |q| self.jacobi.solve(q) * share);
        let (mut direction, mut pushed) = (quasi_newton(slopes), slopes.clone());
        for _ in 0..3 {
            let mut change = 0.0;
            for (j, [lower, upper]) in (0..slopes.len()).filter_map(|j| Some((j, self.piece(here, slopes, j)?))) {
                let inverse = self.jacobi.inverses[j];
                let to = here.w[j] + direction[j] + inverse * (pushed[j] - slopes[j]);
                let slope = slopes[j] + (to - to.max(lower).min(upper)) / inverse;
                change += inverse * (slope - std::mem::replace(&mut pushed[j], slope)).powi(2);
            }
            let next = (change > -0.01 * dot(slopes, &direction)).then(|| quasi_newton(&pushed));
            match next.filter(|next| dot(slopes, next) < 0.0) {
                Some(next) => direction = next,
                None => break,
            }
        }
        direction
    }

    /// The point at some length along a direction, with each unknown brought back to its piece.
    fn projected(&self, here: &Point, slopes: &DVector<f64>, length: f64, direction: &DVector<f64>) -> DVector<f64> {
        let mut to = here.w.clone();
        axpy(length, direction, &mut to);
        for j in 0..to.len() {
            let [lower, upper] = self.piece(here, slopes, j).unwrap_or([here.w[j]; 2]);
            if !(lower..=upper).contains(&to[j]) {
                let within = to[j].max(lower).min(upper);
                self.jacobi.set(to.as_mut_slice(), j, within);
            }
        }
        to
    }

    /// With the rows in their first order.
    fn dual_point(&self, w: &DVector<f64>) -> DualPoint {
        let point = DualPoint::new(&self.narrow.shard, &self.narrow.spread(w));
        DualPoint { slopes: self.narrow.in_first_order(point.slopes), ..point }
    }
}
