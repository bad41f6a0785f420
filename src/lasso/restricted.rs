//! Proximal Newton on a working set, from copies of its columns.

use super::coordinate_descent::Quadratic;
use crate::base::Result;
use crate::certify::duality;
use crate::kernel::{Column, Columns, vector};
use crate::loss::{Derivatives, Family};
use crate::optimize::predicted_decrease;
use crate::penalty::{Penalty, PenaltyTerm};
use crate::problem::{Excess, Problem};
use crate::risk::{Risk, Shard};
use crate::step::backtrack;

/// One unknown of a working set.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub column: Column<'a>,
    /// Where its class begins in a vector that has a value for each score.
    pub plane: usize,
    pub term: PenaltyTerm,
}

/// The problem on a working set. It keeps the scores, so that a line search needs no product.
pub(crate) struct Restricted<'a> {
    shard: &'a Shard<'a>,
    members: Vec<Member<'a>>,
    pub w: Vec<f64>,
    scores: Vec<f64>,
    loss: Derivatives,
    pub value: f64,
}

impl<'a> Restricted<'a> {
    pub fn new(shard: &'a Shard<'a>, columns: &'a Columns, penalty: &Penalty, set: &[usize], w: &[f64]) -> Self {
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
        let mut product = vec![0.0; self.shard.rows() * self.shard.layout().outputs];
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
    pub fn solve(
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
        let mut remaining = 40;
        loop {
            remaining -= 1;
            let target = problem.target(self.value) * accuracy / problem.goal();
            let quadratic = Quadratic::new(shard, &self.members, &mut self.loss, self.value);
            if !vector::all_finite(&quadratic.diagonal) {
                return Err((shard as &dyn Risk).blame(&[]));
            }
            let (coordinates, bend) = quadratic.minimize(&self.w, target, stubborn);
            let mut excess = duality::gap(self.value, bend, f64::INFINITY, &coordinates);
            excess.proved &= shard.outline.family != Family::Unknown;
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
    }
}
