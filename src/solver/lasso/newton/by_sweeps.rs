//! Proximal Newton's model on copies of a set's columns, minimised by coordinate descent, as in glmnet (Friedman, Hastie
//! and Tibshirani 2010).

use nalgebra::DVector;

use super::iteration::{NewtonModel, NewtonStep, Position};
use crate::kernel::{Columns, vector};
use crate::losses::Derivatives;
use crate::outcomes::Result;
use crate::solver::certify::{Evidence, Findings, Goal};
use crate::solver::lasso::subproblem::{Member, ModelStep, Quadratic, coordinate_descent};
use crate::solver::penalty::{Penalty, total};
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::{HALVE, backtrack};

/// The sweeps for one step where there is no matrix to fall back on.
const MOST_SWEEPS: usize = 5000;

pub(crate) struct BySweeps<'a> {
    set: SetProblem<'a>,
    here: SetPoint,
    /// The sweeps that a step may take, if there is a matrix to fall back on.
    sweeps: Option<usize>,
    /// Whether a step has needed more, which ends the solve.
    pub has_crawled: bool,
    /// The slopes that the last step predicts.
    pub dual: Vec<f64>,
}

/// The objective on a working set.
struct SetProblem<'a> {
    shard: &'a Shard<'a>,
    members: Vec<Member<'a>>,
}

/// A point keeps its scores, so that a line search needs no product.
struct SetPoint {
    w: DVector<f64>,
    scores: Vec<f64>,
    loss: Derivatives,
    value: f64,
}

pub(crate) struct SweptStep {
    step: ModelStep,
    score_changes: Vec<f64>,
}

impl<'a> SetProblem<'a> {
    /// `X·v`
    fn scores(&self, v: &[f64]) -> Vec<f64> {
        let mut scores = vec![0.0; self.shard.rows() * self.shard.layout().outputs];
        for (member, &v) in self.members.iter().zip(v) {
            if v != 0.0 {
                member.column.add(v, &mut scores[member.plane..]);
            }
        }
        scores
    }

    fn point(&self, w: Vec<f64>, scores: Vec<f64>) -> SetPoint {
        let rows = 0..self.shard.rows();
        let mut loss = Derivatives::default();
        self.shard.loss_at(rows.clone(), &scores, &mut loss);
        let terms = self.members.iter().map(|member| member.term);
        let penalty = total(terms.zip(w.iter().copied()));
        SetPoint {
            value: self.shard.mean(rows, &loss.values) + penalty,
            w: w.into(),
            scores,
            loss,
        }
    }
}

impl<'a> BySweeps<'a> {
    /// At the values `w` of a set, whose columns must have been fetched.
    pub fn new(
        shard: &'a Shard<'a>,
        columns: &'a Columns,
        penalty: &Penalty,
        set: &[usize],
        w: Vec<f64>,
        sweeps: Option<usize>,
    ) -> Self {
        let member = |&unknown: &usize| Member {
            unknown,
            column: columns.get(penalty.layout.column(unknown)),
            plane: penalty.layout.output(unknown) * shard.rows(),
            term: penalty.term(unknown),
        };
        let set = SetProblem {
            shard,
            members: set.iter().map(member).collect(),
        };
        let mut scores = set.scores(&w);
        shard.add_offsets(0..shard.rows(), &mut scores);
        Self {
            here: set.point(w, scores),
            set,
            sweeps,
            has_crawled: false,
            dual: Vec::new(),
        }
    }
}

impl NewtonModel for BySweeps<'_> {
    type Direction = SweptStep;

    fn position(&self) -> Position<'_> {
        Position {
            w: &self.here.w,
            value: self.here.value,
            excess: None,
        }
    }

    fn step(&mut self, goal: Goal<'_>) -> Result<NewtonStep<SweptStep>> {
        let shard = self.set.shard;
        let value = self.here.value;
        let loss = std::mem::take(&mut self.here.loss);
        let model = Quadratic::new(shard, &self.set.members, loss, value);
        if !(value.is_finite() && vector::all_finite(&model.diagonal)) {
            return Err((shard as &dyn Risk).blame(&[]));
        }
        let sweeps = self.sweeps.unwrap_or(MOST_SWEEPS);
        let descent = coordinate_descent(&model, self.here.w.as_slice(), goal, sweeps);
        self.has_crawled = descent.ran_out && self.sweeps.is_some();
        let step = descent.step;
        let score_changes = self.set.scores(&step.direction());
        self.dual = model.predicted_slopes(&score_changes);

        let mut excess = step.gap(value);
        excess.evidence = excess.evidence.min(Evidence::best_for(Some(shard)));
        let scratch = &mut Derivatives::default();
        let is_solved = excess.value <= goal.target(value)
            && shard.is_dual_feasible(0..shard.rows(), &self.here.scores, &score_changes, scratch);
        Ok(NewtonStep {
            predicted: step.predicted_decrease(&model.gradient),
            findings: Findings::of(is_solved.then_some(excess)),
            direction: SweptStep {
                step,
                score_changes,
            },
        })
    }

    fn search(&mut self, direction: SweptStep, predicted: f64, _: Goal<'_>) -> Result<bool> {
        if self.has_crawled {
            return Ok(false);
        }
        let SweptStep {
            step,
            score_changes,
        } = direction;
        let value = self.here.value;
        let lower = backtrack(value, predicted, step.rounding(value), HALVE, |length| {
            let mut scores = self.here.scores.clone();
            vector::axpy(length, &score_changes, &mut scores);
            let point = self.set.point(step.point(length), scores);
            Ok((point.value, point))
        })?;
        let Some(lower) = lower else {
            return Ok(false);
        };
        self.here = lower;
        Ok(true)
    }
}
