//! Proximal Newton on a working set, by coordinate descent on copies of its columns.

use std::ops::ControlFlow;

use crate::kernel::{Columns, vector};
use crate::losses::Derivatives;
use crate::outcomes::Result;
use crate::solver::certify::{Evidence, Excess, Goal};
use crate::solver::lasso::subproblem::coordinate_descent::coordinate_descent;
use crate::solver::lasso::subproblem::model_step::ModelStep;
use crate::solver::lasso::subproblem::quadratic::{Member, Quadratic};
use crate::solver::penalty::{Penalty, total};
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::{HALVE, backtrack, damped_newton};

/// The steps on one set. One that needs more is probably missing a member.
pub(crate) const STEPS: usize = 40;

/// The sweeps for one step where there is no matrix to fall back on.
const MOST_SWEEPS: usize = 5000;

/// The problem on a working set.
pub(crate) struct Restricted<'a> {
    shard: &'a Shard<'a>,
    members: Vec<Member<'a>>,
}

/// A point keeps its scores, so that a line search needs no product.
struct SetPoint {
    w: Vec<f64>,
    scores: Vec<f64>,
    loss: Derivatives,
    value: f64,
}

pub(crate) struct SetSolution<D = Vec<f64>> {
    pub w: Vec<f64>,
    pub value: f64,
    /// The slopes that the last model predicts.
    pub dual: D,
    /// On the set alone, if it is within the goal.
    pub excess: Option<Excess>,
}

impl<'a> Restricted<'a> {
    pub fn new(
        shard: &'a Shard<'a>,
        columns: &'a Columns,
        penalty: &Penalty,
        set: &[usize],
    ) -> Self {
        let member = |&unknown: &usize| Member {
            unknown,
            column: columns.get(penalty.layout.column(unknown)),
            plane: penalty.layout.output(unknown) * shard.rows(),
            term: penalty.term(unknown),
        };
        Self {
            shard,
            members: set.iter().map(member).collect(),
        }
    }

    /// `X·v`
    fn scores(&self, v: &[f64]) -> Vec<f64> {
        let mut scores = vec![0.0; self.shard.rows() * self.shard.layout().outputs];
        for (member, &v) in self.members.iter().zip(v).filter(|(_, v)| **v != 0.0) {
            member.column.add(v, &mut scores[member.plane..]);
        }
        scores
    }

    fn point(&self, w: Vec<f64>, scores: Vec<f64>) -> SetPoint {
        let (rows, mut loss) = (0..self.shard.rows(), Derivatives::default());
        self.shard.loss_at(rows.clone(), &scores, &mut loss);
        let penalty = total(
            self.members
                .iter()
                .zip(&w)
                .map(|(member, &w)| (member.term, w)),
        );
        SetPoint {
            value: self.shard.mean(rows, &loss.values) + penalty,
            w,
            scores,
            loss,
        }
    }

    /// Takes steps from `w` until the gap on the set is within the goal. Each step may take some `sweeps`, and if they run
    /// out while there is a matrix to fall back on, so does this. Also returns whether it has.
    pub fn solve(
        &self,
        w: Vec<f64>,
        goal: Goal<'_>,
        sweeps: Option<usize>,
    ) -> Result<(SetSolution, bool)> {
        let (shard, rows, mut scores) = (self.shard, 0..self.shard.rows(), self.scores(&w));
        shard.add_offsets(rows.clone(), &mut scores);
        let (mut here, mut dual, mut steps) = (self.point(w, scores), Vec::new(), 0);
        let mut crawled = false;
        let step = |here: &mut SetPoint| {
            let model = Quadratic::new(
                shard,
                &self.members,
                std::mem::take(&mut here.loss),
                here.value,
            );
            if !(here.value.is_finite() && vector::all_finite(&model.diagonal)) {
                return Err((shard as &dyn Risk).blame(&[]));
            }
            let target = goal.target(here.value);
            let step = coordinate_descent(&model, &here.w, goal, sweeps.unwrap_or(MOST_SWEEPS))
                .unwrap_or_else(|step| {
                    crawled = sweeps.is_some();
                    step
                });
            let (mut excess, changes) = (step.gap(here.value), self.scores(&step.direction()));
            excess.evidence = excess.evidence.min(Evidence::best_for(Some(shard)));
            dual = model.predicted_slopes(&changes);
            steps += 1;
            // A small step that proves nothing is taken once, since the next may.
            let solved = excess.value <= target
                && (excess.evidence != Evidence::PartialStep || steps > 1)
                && shard.is_steady(
                    rows.clone(),
                    &here.scores,
                    &changes,
                    &mut Derivatives::default(),
                );
            if solved || crawled || steps == STEPS || goal.is_interrupted(here.value) {
                return Ok(ControlFlow::Break(solved.then_some(excess)));
            }
            Ok(ControlFlow::Continue((
                step.predicted_decrease(&model.gradient),
                step,
                changes,
            )))
        };
        let search = |here: &SetPoint, (predicted, step, changes): (f64, ModelStep, Vec<f64>)| {
            backtrack(
                here.value,
                predicted,
                step.rounding(here.value),
                HALVE,
                |length| {
                    let mut scores = here.scores.clone();
                    vector::axpy(length, &changes, &mut scores);
                    let point = self.point(step.point(length), scores);
                    Ok((point.value, point))
                },
            )
        };
        let excess = damped_newton(&mut here, step, search)?.flatten();
        Ok((
            SetSolution {
                w: here.w,
                value: here.value,
                dual,
                excess,
            },
            crawled && excess.is_none(),
        ))
    }
}
