//! Block coordinate descent on a working set of dense columns.

use super::choice::most_block_passes;
use super::round::{SetSolution, Task};
use crate::solver::certify::{DualPoint, Goal};
use crate::solver::lasso::blocks::{BlockDescent, Scored};
use crate::solver::lasso::extrapolation::stretch;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shard;

pub(super) struct SetBlocks<'a> {
    shard: &'a Shard<'a>,
    pub descent: BlockDescent<'a>,
    /// The last two `l1` that it has solved, with their solutions.
    solved: Vec<(f64, Scored)>,
}

impl<'a> SetBlocks<'a> {
    pub fn new(shard: &'a Shard<'a>) -> Self {
        Self {
            shard,
            descent: BlockDescent::new(shard),
            solved: Vec::new(),
        }
    }

    /// From the members' values `w`, or further down a path, from what its last solutions predict.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: Vec<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> SetSolution {
        if !self.descent.suits_its_columns() {
            let dual = DualPoint::unproved(self.shard, &self.descent.members.scatter(&w));
            return SetSolution {
                w,
                value: f64::INFINITY,
                dual,
                excess: None,
                has_faltered: true,
            };
        }
        let (start, near) = match self.on_the_line(penalty.l1) {
            Some(line) => (self.short_of_kinks(penalty, &line.w), Some(line)),
            None => (w, self.solved.last().map(|(_, last)| last.clone())),
        };
        let members = &self.descent.members;
        let most_passes = most_block_passes(self.shard, penalty, &members.places, task);
        let end = self.descent.solve(
            penalty,
            (&start, near),
            goal,
            task == Task::Rough,
            most_passes,
        );
        let w = self.descent.members.gather(&end.at.w);
        self.solved.retain(|(l1, _)| *l1 > penalty.l1);
        self.solved.drain(..self.solved.len().saturating_sub(1));
        self.solved.push((penalty.l1, end.at));
        SetSolution {
            w,
            value: end.proof.value,
            dual: end.proof.dual,
            excess: end.proof.excess,
            has_faltered: end.has_faltered,
        }
    }

    /// The last two solutions continued to an `l1`. Their scores are too, with no product.
    fn on_the_line(&self, l1: f64) -> Option<Scored> {
        let [(first, previous), (second, last)] = &self.solved[..] else {
            return None;
        };
        let stretch = stretch([*first, *second, l1]);
        let continued = |previous: &[f64], last: &[f64]| {
            let pairs = previous.iter().zip(last);
            pairs
                .map(|(previous, last)| last + stretch * (last - previous))
                .collect()
        };
        (0.0 < l1 && l1 < *second).then(|| Scored {
            w: continued(&previous.w, &last.w),
            scores: continued(&previous.scores, &last.scores),
        })
    }

    /// The members' values on that line, but for those that it takes across a kink or a bound.
    fn short_of_kinks(&self, penalty: &Penalty, line: &[f64]) -> Vec<f64> {
        let (_, last) = &self.solved[self.solved.len() - 1];
        let value = |&unknown: &usize| {
            let term = penalty.term(unknown);
            let stays =
                last.w[unknown] == 0.0 || (term.l1 > 0.0 && last.w[unknown] * line[unknown] < 0.0);
            term.bounds().clamp(if stays { 0.0 } else { line[unknown] })
        };
        self.descent.members.places.iter().map(value).collect()
    }
}
