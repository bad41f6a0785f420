//! Proximal Newton on a working set, with the Hessian as a matrix.

use std::mem::take;

use super::narrow::Narrow;
use super::round::{SetSolution, Task};
use crate::outcomes::Result;
use crate::solver::certify::{DualPoint, Goal, Keep};
use crate::solver::lasso::newton::{
    ByMatrix, Iterate, KeptHessian, PathHistory, Proofs, solve_on_set,
};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::{Composite, Smooth};

/// A rough solution takes its first matrices from a sample with this many rows to a member, for at least so many members.
const ROWS_TO_A_MEMBER: usize = 10;
const FEWEST_MEMBERS: usize = 100;

pub(super) struct SetNewton<'a> {
    pub narrow: Narrow<'a>,
    hessian: KeptHessian,
    /// In terms of the narrow risk's unknowns and rows.
    history: PathHistory,
}

impl<'a> SetNewton<'a> {
    pub fn new(narrow: Narrow<'a>) -> Self {
        Self {
            hessian: KeptHessian::new(narrow.own.clone(), narrow.shape().steps_to_a_matrix()),
            narrow,
            history: PathHistory::default(),
        }
    }

    /// The members that have to stay for the matrix to be kept.
    pub fn anchored(&self) -> impl Iterator<Item = usize> {
        let positions = self.hessian.anchored().into_iter();
        positions.map(|position| self.narrow.members.places[position])
    }

    /// Goes over to another set of the rows in memory, which has the [`anchored`](Self::anchored) members. If that needs a
    /// new copy of columns, it also gets those that are `likely` to follow.
    pub fn follow(
        self,
        whole: &'a Shard<'a>,
        set: &[usize],
        likely: impl FnOnce() -> Vec<usize>,
    ) -> Result<Self> {
        let Self {
            mut narrow,
            hessian,
            mut history,
        } = self;
        let earlier: Vec<_> = set
            .iter()
            .map(|&unknown| narrow.members.position(unknown))
            .collect();
        // The history's coefficients only steer, so those of members that leave are dropped.
        for point in &mut history.points {
            let old = narrow.own.gather(&point.w);
            point.w = earlier
                .iter()
                .map(|at| at.map_or(0.0, |at| old[at]))
                .collect();
        }
        if !narrow.reuse_for(set) {
            for point in &mut history.points {
                point.slopes = narrow.in_first_order(take(&mut point.slopes));
            }
            // The old copy goes first, to make room.
            drop(narrow);
            narrow = Narrow::new(whole, set, &likely())?;
            for point in &mut history.points {
                point.slopes = narrow.in_own_order(take(&mut point.slopes));
                point.gradient = narrow
                    .risk()
                    .summed()?
                    .sum(&|shard| shard.correlate(&point.slopes))?;
            }
        }
        for point in &mut history.points {
            point.w = narrow.own.scatter(&point.w);
        }
        let price = narrow.shape().steps_to_a_matrix();
        Ok(Self {
            hessian: hessian.follow(narrow.risk(), narrow.own.clone(), &earlier, price)?,
            narrow,
            history,
        })
    }

    /// From the members' values `w`, or a better start that the history predicts.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: Vec<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<SetSolution> {
        let narrow = &self.narrow;
        let risk: &dyn Risk = narrow.risk();
        let shape = risk.shape();
        let function = Composite::new(Smooth::Risk(risk), narrow.penalty(penalty));
        let keep = Keep {
            slopes: task == Task::OnAPath && PathHistory::fits(shape),
            dual: true,
        };
        let start = match self.hessian.restart(&function, &self.history, goal, keep)? {
            Some(predicted) => predicted,
            None => Iterate::unproved(function.finite_point(narrow.own.scatter(&w).into())?),
        };
        // On streamed rows it is the reading that takes the time, which neither a sample nor a plain pass would save.
        let cuts_corners = task == Task::Rough && shape.in_memory;
        let proofs = Proofs {
            at_end: (!cuts_corners).then_some(keep),
            at_start_after: None,
        };
        let mut model = ByMatrix::new(&function, &mut self.hessian, start, proofs);
        if cuts_corners {
            let rows = ROWS_TO_A_MEMBER * narrow.own.len().max(FEWEST_MEMBERS);
            model = model.sampled(rows as f64 / shape.rows as f64);
        }
        let excess = solve_on_set(&mut model, goal, task.most_small_steps())?;

        let Iterate {
            point,
            slopes,
            dual,
            ..
        } = model.here;
        self.history.push(&function, &point, slopes);
        let dual = match dual {
            Some(dual) if excess.is_some() => dual,
            _ => DualPoint::unproved(risk, point.w.as_slice()),
        };
        Ok(SetSolution {
            w: narrow.own.gather(point.w.as_slice()),
            value: point.value,
            dual: narrow.for_the_whole(dual),
            excess,
            has_faltered: false,
        })
    }
}
