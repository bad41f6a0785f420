//! L-BFGS within an orthant (Andrew and Gao 2007), on a copy of the sparse columns that are in play.
//!
//! A step is one threaded pass over short rows, where a sweep of coordinate descent is serial and takes five times as
//! long. It also needs no restart for each Newton step, and along a path it keeps what it has learnt.

use std::collections::VecDeque;

use super::centred_jacobi::Metric;
use super::coordinate_descent::MATRIX;
use crate::base::Result;
use crate::kernel::vector::{self, axpy, dot};
use crate::penalty::{Penalty, PenaltyTerm};
use crate::risk::{DualPoint, Risk, Shard};
use crate::step::backtrack;

pub(crate) struct Orthant<'a> {
    shard: Shard<'a>,
    /// The whole problem's number for each row of the copy, and for each unknown that may move.
    order: Vec<usize>,
    unknowns: Vec<usize>,
    /// The copy's number for each of those unknowns. Of softmax's, it has many more, which stay zero.
    places: Vec<usize>,
    /// The latest steps first, each with its change in the gradient and their product.
    pairs: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    metric: Metric,
}

impl<'a> Orthant<'a> {
    /// Copies the columns of a set of unknowns, and takes over what an earlier copy knows of their curvature.
    pub fn new(whole: &Shard<'a>, set: &[usize], earlier: Option<Self>) -> Option<Self> {
        let (outputs, features) = (whole.layout().outputs, whole.layout().features);
        let (mut columns, mut places, unknowns) = (Vec::new(), Vec::with_capacity(set.len()), set.to_vec());
        for (place, column) in set.chunk_by(|a, b| a / outputs == b / outputs).enumerate() {
            columns.push(column[0] / outputs);
            places.extend(column.iter().map(|unknown| place * outputs + unknown % outputs));
        }
        let mut pairs = VecDeque::new();
        if let Some(earlier) = earlier {
            let places: Vec<_> = unknowns.iter().map(|unknown| earlier.unknowns.binary_search(unknown).ok()).collect();
            let moved = |v: &[f64]| places.iter().map(|place| place.map_or(0.0, |place| v[place])).collect();
            pairs.extend(earlier.pairs.iter().map(|(s, y, _)| (moved(s), moved(y), 0.0)));
        }
        columns.pop_if(|j| *j == features);
        let (shard, order) = whole.narrowed(&columns).filter(|_| !unknowns.is_empty())?;
        Some(Self { shard, order, unknowns, places, pairs, metric: Metric::default() })
    }

    /// Whether the copy has all of a set, and not much more.
    pub fn suits(&self, set: &[usize]) -> bool {
        self.unknowns.len() <= 3 * set.len() / 2 + 20
            && set.iter().all(|unknown| self.unknowns.binary_search(unknown).is_ok())
    }

    /// Brings the copy's relative gap within `accuracy`, by a mere guess if that is `rough`. Returns the objective and a
    /// dual point, unless it falters.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        all: &mut [f64],
        accuracy: f64,
        rough: bool,
    ) -> Result<Option<(f64, DualPoint)>> {
        let terms: Vec<PenaltyTerm> = self.unknowns.iter().map(|&unknown| penalty.term(unknown)).collect();
        let mut w: Vec<f64> = self.unknowns.iter().map(|&unknown| all[unknown]).collect();
        let (mut value, mut gradient) = self.evaluate(&terms, &w)?;
        let (mut free, mut next_check, mut solved) = (Vec::new(), accuracy * value, false);
        // As many steps are remembered as cost a fraction of a pass to go through.
        let memory = ((self.shard.shape().pass_cost() / (5 * w.len()) as f64) as usize).clamp(16, 100);
        // A step that had to be shortened is usually followed by another.
        let mut reach = 1.0_f64;
        let coefficients = self.unknowns.partition_point(|&unknown| unknown < penalty.coefficients());
        // The steps allowed for a digit. Where a Hessian is out of reach, nothing else would do better.
        let patience = if w.len() <= MATRIX { 150 } else { 1500 };
        let (mut mark, mut waited) = (f64::INFINITY, 0);
        loop {
            if !(value.is_finite() && vector::all_finite(&gradient)) {
                break;
            }
            if !(0.95..1.2).contains(&(value / self.metric.value)) {
                self.metric = Metric::new(&self.shard, &self.spread(&w), &self.places, &terms, value);
            }
            // The steepest slope that the kinks and bounds allow. An unknown that they hold still is left out.
            let slope = |j: usize| gradient[j] + terms[j].nearest_subgradient(w[j], -gradient[j]);
            let slopes: Vec<f64> = (0..w.len()).map(slope).collect();
            let piece = |j: usize| terms[j].piece(w[j], -slopes[j]);
            let was_free = std::mem::replace(&mut free, (0..w.len()).map(|j| f64::from(piece(j).is_some())).collect());
            self.forget_held(&free, &was_free);
            let direction = self.direction_within(&w, &slopes, &free, piece);

            let (decrement, target) = (-dot(&slopes, &direction), accuracy * value);
            (mark, waited) = if decrement < 0.1 * mark { (decrement, 0) } else { (mark, waited + 1) };
            if waited > patience {
                break;
            }
            if decrement <= next_check {
                let gap = if rough { 0.0 } else { self.metric.gap(&terms, &w, &gradient, value) };
                solved = gap <= 0.95 * target;
                if solved || decrement <= 0.0 {
                    break;
                }
                // Against an L1 term, the gap falls only like the root of the decrement.
                next_check = decrement * (4.0 * (target / gap).powi(2)).clamp(1e-3, 1.0);
            }
            let next = backtrack(value, 0.01 * reach * decrement, |share| {
                let length = share * reach;
                let mut to = w.clone();
                axpy(length, &direction, &mut to);
                for j in 0..coefficients {
                    let [lower, upper] = piece(j).unwrap_or([w[j]; 2]);
                    if !(lower..=upper).contains(&to[j]) {
                        let within = to[j].max(lower).min(upper);
                        self.metric.set(&mut to, j, within);
                    }
                }
                self.evaluate(&terms, &to).map(|(value, gradient)| (value, (to, value, gradient, length)))
            })?;
            let Some(next) = next else { break };
            let s: Vec<f64> = next.0.iter().zip(&w).map(|(to, from)| to - from).collect();
            let y: Vec<f64> = (0..w.len()).map(|j| free[j] * (next.2[j] - gradient[j] + terms[j].l2 * s[j])).collect();
            let bend = dot(&s, &y);
            self.pairs.truncate(memory - 1);
            self.pairs.push_front((s, y, bend));
            (w, value, gradient, reach) = (next.0, next.1, next.2, (1.5 * next.3).clamp(0.1, 1.0));
        }
        self.unknowns.iter().zip(&w).for_each(|(&unknown, &w)| all[unknown] = w);
        Ok(solved.then(|| (value, self.dual_point(&w))))
    }

    fn evaluate(&self, terms: &[PenaltyTerm], w: &[f64]) -> Result<(f64, Vec<f64>)> {
        let (loss, gradient) = (&self.shard as &dyn Risk).evaluate(&self.spread(w))?;
        let gradient = self.places.iter().map(|&place| gradient[place]).collect();
        Ok((loss + terms.iter().zip(w).map(|(term, &w)| term.value(w)).sum::<f64>(), gradient))
    }

    /// All the copy's unknowns.
    fn spread(&self, w: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.shard.layout().unknowns()];
        self.places.iter().zip(w).for_each(|(&place, &w)| all[place] = w);
        all
    }

    /// Takes the unknowns that have come to be held out of the remembered steps.
    fn forget_held(&mut self, free: &[f64], was_free: &[f64]) {
        let held: Vec<usize> = (0..free.len()).filter(|&j| free[j] < *was_free.get(j).unwrap_or(&1.0)).collect();
        if !held.is_empty() || was_free.is_empty() {
            for (s, y, bend) in &mut self.pairs {
                held.iter().for_each(|&j| (s[j], y[j]) = (0.0, 0.0));
                *bend = dot(s, y);
            }
        }
        self.pairs.retain(|(.., bend)| *bend > 1e-290);
    }

    /// A direction that mostly stays on each unknown's piece. Where one would leave it, its slope is pushed back and the
    /// others make up for that, which merely cutting the step short there would not do.
    fn direction_within(
        &self,
        w: &[f64],
        slopes: &[f64],
        free: &[f64],
        piece: impl Fn(usize) -> Option<[f64; 2]>,
    ) -> Vec<f64> {
        let (mut direction, mut pushed) = (self.direction(slopes, free), slopes.to_vec());
        for _ in 0..3 {
            let mut change = 0.0;
            for (j, [lower, upper]) in (0..w.len()).filter_map(|j| Some((j, piece(j)?))) {
                let inverse = self.metric.inverses[j];
                let to = w[j] + direction[j] + inverse * (pushed[j] - slopes[j]);
                let slope = slopes[j] + (to - to.max(lower).min(upper)) / inverse;
                change += inverse * (slope - std::mem::replace(&mut pushed[j], slope)).powi(2);
            }
            let next = (change > -0.01 * dot(slopes, &direction)).then(|| self.direction(&pushed, free));
            match next.filter(|next| dot(slopes, next) < 0.0) {
                Some(next) => direction = next,
                None => break,
            }
        }
        direction
    }

    /// The two-loop recursion, started from the metric.
    fn direction(&self, slopes: &[f64], free: &[f64]) -> Vec<f64> {
        let mut q: Vec<f64> = slopes.iter().map(|slope| -slope).collect();
        let mut alphas = Vec::with_capacity(self.pairs.len());
        for (s, y, bend) in &self.pairs {
            alphas.push(dot(s, &q) / bend);
            axpy(-alphas[alphas.len() - 1], y, &mut q);
        }
        // Columns that overlap all pull the same way at once, so the diagonal alone would step too far.
        let mut r = self.metric.solve(&q, free, if self.pairs.is_empty() { 0.4 } else { 0.7 });
        for ((s, y, bend), alpha) in self.pairs.iter().zip(alphas).rev() {
            axpy(alpha - dot(y, &r) / bend, s, &mut r);
        }
        r
    }

    /// With the rows in their first order.
    fn dual_point(&self, w: &[f64]) -> DualPoint {
        let point = self.shard.dual_point(&self.spread(w));
        let mut slopes = vec![0.0; point.slopes.len()];
        for (to, from) in slopes.chunks_exact_mut(self.order.len()).zip(point.slopes.chunks_exact(self.order.len())) {
            self.order.iter().zip(from).for_each(|(&row, &slope)| to[row] = slope);
        }
        DualPoint { slopes, ..point }
    }
}
