//! Proximal Newton on a working set in memory, by coordinate descent.

use super::choice::sweeps_allowed;
use super::round::{SetSolution, Task};
use crate::kernel::Columns;
use crate::outcomes::Result;
use crate::solver::certify::{DualPoint, Goal};
use crate::solver::lasso::newton::{BySweeps, NewtonModel, solve_on_set};
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::Penalty;
use crate::solver::risk::Shard;

pub(super) struct SetSweeps<'a> {
    shard: &'a Shard<'a>,
    /// Copies of all the columns that any set has had.
    columns: Columns,
    pub members: Subset,
}

impl<'a> SetSweeps<'a> {
    /// It has no members yet.
    pub fn new(shard: &'a Shard<'a>) -> Self {
        Self {
            shard,
            columns: Columns::new(&shard.design),
            members: Subset::none(shard.layout().unknowns()),
        }
    }

    /// Goes over to another set. If that needs more columns, it also copies those that are `likely` to follow.
    pub fn follow(mut self, set: &[usize], likely: impl FnOnce() -> Vec<usize>) -> Self {
        let layout = self.shard.layout();
        if !set
            .iter()
            .all(|&unknown| self.columns.holds(layout.column(unknown)))
        {
            let mut wanted: Vec<usize> = likely()
                .into_iter()
                .map(|unknown| layout.column(unknown))
                .collect();
            wanted.dedup();
            self.columns.fetch(&self.shard.design, &wanted);
        }
        self.members.places = set.to_vec();
        self
    }

    /// From the members' values `w`.
    pub fn solve(
        &self,
        penalty: &Penalty,
        w: Vec<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<SetSolution> {
        let set = &self.members.places;
        let sweeps = sweeps_allowed(self.shard.shape(), penalty, set.len());
        let mut model = BySweeps::new(self.shard, &self.columns, penalty, set, w, sweeps);
        let excess = solve_on_set(&mut model, goal, task.most_small_steps())?;
        let end = model.position();
        Ok(SetSolution {
            w: end.w.as_slice().to_vec(),
            value: end.value,
            excess,
            has_faltered: model.has_crawled && excess.is_none(),
            dual: DualPoint::Slopes(model.dual),
        })
    }
}
