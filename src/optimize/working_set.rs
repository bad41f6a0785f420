//! Proximal Newton on the few unknowns that are, or may become, non-zero.
//!
//! Each round solves the problem on a set of them, and then tests the dual point on all the others in one pass.

use nalgebra::DVector;

use super::coordinate::Quadratic;
use super::line_search::backtrack;
use super::penalty::Term;
use super::problem::Problem;
use super::proximal::predicted_decrease;
use super::stopping::Excess;
use super::{Penalty, duality};
use crate::base::{Result, Termination};
use crate::kernel::{Column, Columns, vector};
use crate::loss::{Derivatives, Family};
use crate::risk::{Risk, Shard};

/// What carries over from one point of a path to the next.
pub(super) struct Workspace {
    columns: Columns,
    /// `Xᵀa` at the last dual point `a`, and the `l1` that it was for.
    slopes: Vec<f64>,
    l1: f64,
    /// Whether coordinate descent has been too slow for this data.
    stubborn: bool,
}

pub(super) fn minimize(problem: &mut Problem<'_>, shard: &Shard<'_>, w: &mut DVector<f64>) -> Result<Termination> {
    let fresh = || Workspace { columns: Columns::new(&shard.design), slopes: Vec::new(), l1: 0.0, stubborn: false };
    let mut space = problem.workspace.take().unwrap_or_else(fresh);
    let (penalty, tolerance) = (problem.penalty.clone(), problem.goal());
    // After a step down a path, the slopes move about as far as the penalty did (Tibshirani et al. 2012).
    let mut nearness = if space.l1 > penalty.l1 { (2.0 - space.l1 / penalty.l1).clamp(0.5, 0.95) } else { 0.95 };
    let (mut set, mut worst) = space.choose(shard, &penalty, w.as_slice(), nearness);
    let mut accuracy = if space.slopes.is_empty() || worst > 1.0 { 0.01 } else { tolerance };
    loop {
        let mut restricted = Restricted::new(shard, &space.columns, &penalty, &set, w.as_slice());
        let (dual, excess) = restricted.solve(problem, accuracy.max(tolerance), &mut space.stubborn)?;
        set.iter().zip(&restricted.w).for_each(|(&unknown, &value)| w[unknown] = value);
        let value = restricted.value;

        (space.slopes, space.l1) = (shard.correlate(&dual), penalty.l1);
        if !vector::all_finite(&space.slopes) {
            return Err(problem.blame(&space.slopes));
        }
        // The set's own gap has dealt with its members, so only an outsider can still spoil the dual point.
        let mut outsiders = space.candidates(&penalty, w.as_slice(), 1.0);
        outsiders.retain(|&(urge, unknown)| urge > 1.0 && set.binary_search(&unknown).is_err());
        if excess.is_none() && outsiders.is_empty() {
            problem.suspect(w)?;
        }
        if let Some(end) = problem
            .conclude(w, value, excess.filter(|_| outsiders.is_empty()))?
            .or(problem.is_stuck(4).then_some(Termination::Stalled))
        {
            problem.workspace = Some(space);
            return Ok(end);
        }
        // While many are still to join, a close solution would be wasted.
        let many = outsiders.len() > 4 + set.len() / 30;
        nearness = 0.9;
        (set, worst) = space.choose(shard, &penalty, w.as_slice(), nearness);
        accuracy = if many { (0.03 * worst).min(0.03) } else { tolerance };
    }
}

impl Workspace {
    /// The zero unknowns whose slope is at least `nearness` of what would move them, with that ratio.
    fn candidates(&self, penalty: &Penalty, w: &[f64], nearness: f64) -> Vec<(f64, usize)> {
        let floor = if penalty.factors.is_none() { nearness * penalty.l1 } else { 0.0 };
        let mut found = Vec::new();
        // Whole blocks are ruled out without a branch for each unknown.
        for (block, slopes) in self.slopes[..penalty.coefficients().min(self.slopes.len())].chunks(16).enumerate() {
            if slopes.iter().fold(false, |any, slope| any | (slope.abs() > floor)) {
                for (unknown, slope) in
                    (16 * block..).zip(slopes).filter(|&(unknown, slope)| slope.abs() > floor && w[unknown] == 0.0)
                {
                    let term = penalty.term(unknown);
                    let room = if *slope < 0.0 { term.upper > 0.0 } else { term.lower < 0.0 };
                    if room && slope.abs() > nearness * term.l1 {
                        found.push(((slope.abs() / term.l1).min(1e300), unknown));
                    }
                }
            }
        }
        found
    }

    /// The next set, in order, with its columns fetched; and by how much the strongest candidate's slope is too large.
    fn choose(&mut self, shard: &Shard<'_>, penalty: &Penalty, w: &[f64], nearness: f64) -> (Vec<usize>, f64) {
        let mut set = vector::non_zeros(&w[..penalty.coefficients()]);
        let room = (2 * set.len()).max(shard.rows() / 64).clamp(8, 1 << 20);
        let strongest = |mut candidates: Vec<(f64, usize)>, count: usize| {
            if candidates.len() > count {
                candidates.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
                candidates.truncate(count);
            }
            candidates
        };
        let joining = strongest(self.candidates(penalty, w, nearness), room);
        let worst = joining.iter().fold(0.0, |worst, (urge, _)| (urge - 1.0).max(worst));
        set.extend(joining.iter().map(|(_, unknown)| unknown).copied().chain(penalty.coefficients()..w.len()));
        set.sort_unstable();

        if set.iter().any(|unknown| !self.columns.holds(unknown / penalty.outputs)) {
            let mut wanted = set.clone();
            if shard.shape.sparse {
                // A fetch reads every row, so it also takes the columns that are likely to be wanted later.
                wanted.extend(
                    strongest(self.candidates(penalty, w, 0.0), 4 * room + 1000).iter().map(|(_, unknown)| unknown),
                );
                wanted.sort_unstable();
            }
            wanted.iter_mut().for_each(|unknown| *unknown /= penalty.outputs);
            wanted.dedup();
            self.columns.fetch(&shard.design, &wanted);
        }
        (set, worst)
    }
}

/// One unknown of a working set.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub column: Column<'a>,
    /// Where its class begins in a vector that has a value for each score.
    pub plane: usize,
    pub term: Term,
}

/// The problem on a working set. It keeps the scores, so that a line search needs no product.
struct Restricted<'a> {
    shard: &'a Shard<'a>,
    members: Vec<Member<'a>>,
    w: Vec<f64>,
    scores: Vec<f64>,
    loss: Derivatives,
    value: f64,
}

impl<'a> Restricted<'a> {
    fn new(shard: &'a Shard<'a>, columns: &'a Columns, penalty: &Penalty, set: &[usize], w: &[f64]) -> Self {
        let (outputs, rows) = (penalty.outputs, shard.rows());
        let member = |&unknown: &usize| Member {
            column: columns.get(unknown / outputs),
            plane: unknown % outputs * rows,
            term: penalty.term(unknown),
        };
        let (members, w) = (set.iter().map(member).collect(), set.iter().map(|&unknown| w[unknown]).collect());
        let mut restricted = Self { shard, members, w, scores: Vec::new(), loss: Derivatives::default(), value: 0.0 };
        restricted.scores = restricted.product(restricted.w.iter().copied());
        shard.add_offsets(0..rows, &mut restricted.scores);
        restricted
    }

    /// `X·v`
    fn product(&self, v: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut product = vec![0.0; self.shard.rows() * self.shard.shape.outputs];
        self.members
            .iter()
            .zip(v)
            .filter(|(_, v)| *v != 0.0)
            .for_each(|(member, v)| member.column.add(v, &mut product[member.plane..]));
        product
    }

    /// The objective at some coefficients and their scores. It leaves the loss's derivatives there in `self.loss`.
    fn evaluate(&mut self, w: &[f64], scores: &[f64]) -> f64 {
        self.shard.loss_at(0..self.shard.rows(), scores, &mut self.loss);
        self.shard.mean(0..self.shard.rows(), &self.loss.values)
            + self.members.iter().zip(w).map(|(member, &w)| member.term.value(w)).sum::<f64>()
    }

    /// Takes steps until the relative gap is within `accuracy`. Returns the last dual point, and the gap if it holds.
    fn solve(
        &mut self,
        problem: &Problem<'_>,
        accuracy: f64,
        stubborn: &mut bool,
    ) -> Result<(Vec<f64>, Option<Excess>)> {
        let (shard, rows) = (self.shard, 0..self.shard.rows());
        self.value = self.evaluate(&self.w.clone(), &self.scores.clone());
        if !self.value.is_finite() {
            return Err((shard as &dyn Risk).blame(&[]));
        }
        for remaining in (0..40).rev() {
            let target = problem.target(self.value) * accuracy / problem.goal();
            let quadratic = Quadratic::new(shard, &self.members, &mut self.loss, self.value);
            if !vector::all_finite(&quadratic.diagonal) {
                return Err((shard as &dyn Risk).blame(&[]));
            }
            let (coordinates, bend) = quadratic.minimize(&self.w, target, stubborn);
            let mut excess = duality::gap(self.value, bend, &coordinates);
            excess.proved &= shard.shape.family != Family::Unknown;
            let changes = self.product(coordinates.iter().map(|at| at.to - at.from));
            let near = excess.value <= target;
            let steady =
                near && shard.keeps_curvature(rows.clone(), &self.scores, &changes, &mut Derivatives::default());
            let dual = quadratic.predicted_slopes(&changes);
            let predicted = predicted_decrease(&coordinates, &quadratic.gradient);
            if steady || remaining == 0 {
                return Ok((dual, steady.then_some(excess)));
            }
            let next = backtrack(self.value, predicted, |length| {
                let (w, mut scores): (Vec<f64>, _) =
                    (coordinates.iter().map(|at| at.at(length)).collect(), self.scores.clone());
                vector::axpy(length, &changes, &mut scores);
                let value = self.evaluate(&w, &scores);
                Ok((value, (w, scores, value)))
            })?;
            match next {
                Some(next) => (self.w, self.scores, self.value) = next,
                None => return Ok((dual, None)),
            }
        }
        unreachable!("the last iteration returns")
    }
}
