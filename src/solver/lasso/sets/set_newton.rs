//! Proximal Newton on a working set, with the Hessian as a matrix.

use std::mem::take;

use nalgebra::DVector;

use super::choice::Task;
use super::narrow::{Narrow, SetShape};
use crate::outcomes::Result;
use crate::solver::certify::{DualPoint, Goal, Wanted};
use crate::solver::lasso::newton::by_sweeps::{STEPS, SetSolution};
use crate::solver::lasso::newton::kept_hessian::{KeptHessian, Reached};
use crate::solver::lasso::newton::path_history::Trail;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::{Composite, Smooth};

/// A rough solution takes its first matrices from a sample with this many rows to a member, for at least so many members.
const ROWS_TO_A_MEMBER: f64 = 10.0;
const FEWEST_MEMBERS: usize = 100;
const SAMPLED_STEPS: usize = 8;

/// A larger sample for each step costs more than keeping a matrix of all rows.
const LARGEST_SHARE: f64 = 0.4;

pub(super) struct SetNewton<'a> {
    pub narrow: Narrow<Shard<'a>>,
    hessian: KeptHessian,
    trail: Trail,
}

impl<'a> SetNewton<'a> {
    /// For some rising `members`, among which are those that an `earlier` one has [`anchored`](Self::anchored). If it needs a
    /// new copy of columns, that also gets those that are `likely` to follow.
    pub fn new(
        whole: &Shard<'a>,
        members: Vec<usize>,
        likely: impl FnOnce(&[usize]) -> Vec<usize>,
        earlier: Option<Self>,
    ) -> Result<Self> {
        let Some(Self {
            mut narrow,
            hessian,
            mut trail,
        }) = earlier
        else {
            let narrow = Narrow::new(whole, &members, &likely(&members));
            return Ok(Self {
                hessian: KeptHessian::new(narrow.places.clone(), price(&narrow)),
                narrow,
                trail: Trail::default(),
            });
        };
        let earlier: Vec<_> = members
            .iter()
            .map(|unknown| narrow.unknowns.binary_search(unknown).ok())
            .collect();
        // The trail's coefficients only steer, so those of members that leave are dropped.
        for solution in &mut trail.0 {
            solution.w = earlier
                .iter()
                .map(|place| place.map_or(0.0, |place| solution.w[narrow.places[place]]))
                .collect();
        }
        if narrow.is_wasteful_for(&members) || !narrow.adopt(&members) {
            trail.0.iter_mut().for_each(|solution| {
                solution.slopes = narrow.in_first_order(take(&mut solution.slopes))
            });
            drop(narrow);
            narrow = Narrow::new(whole, &members, &likely(&members));
            for solution in &mut trail.0 {
                solution.slopes = narrow.in_own_order(take(&mut solution.slopes));
                solution.gradient = narrow.shard.correlate(&solution.slopes);
            }
        }
        trail
            .0
            .iter_mut()
            .for_each(|solution| solution.w = narrow.spread(&take(&mut solution.w).into()));
        Ok(Self {
            hessian: hessian.follow(
                &narrow.shard,
                narrow.places.clone(),
                &earlier,
                price(&narrow),
            )?,
            narrow,
            trail,
        })
    }

    /// The members that have to stay for the matrix to be kept.
    pub fn anchored(&self) -> impl Iterator<Item = usize> {
        self.hessian
            .anchored()
            .map(|place| self.narrow.unknowns[place])
    }

    /// Takes steps until the gap on the set is within the goal, from the members' values `w` or a better start. For a rough
    /// task, a guess at the gap will do.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: DVector<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<SetSolution> {
        let Self {
            narrow,
            hessian,
            trail,
        } = self;
        let function = Composite::new(Smooth::Risk(&narrow.shard), narrow.penalty(penalty));
        let wanted = Wanted {
            slopes: task == Task::OnAPath && Trail::fits(narrow.shard.shape()),
            dual: true,
        };
        let mut here = match hessian.restart(&function, trail, goal, wanted)? {
            Some(predicted) => predicted,
            None => Reached::unproved(function.finite_point(narrow.spread(&w).into())?),
        };
        let is_rough = task == Task::Rough;
        let share = ROWS_TO_A_MEMBER * narrow.places.len().max(FEWEST_MEMBERS) as f64
            / narrow.shard.rows() as f64;
        let mut small_steps = 0;
        for count in 0..=STEPS {
            if here.ends_solve(goal, count)
                || count == STEPS
                || small_steps == task.small_steps()
                || (count > 0 && goal.is_interrupted(here.point.value))
            {
                break;
            }
            let target = goal.target(here.point.value);
            let is_sampled = is_rough && share <= LARGEST_SHARE && count < SAMPLED_STEPS;
            let sample =
                is_sampled.then(|| narrow.shard.draw(share, Some(here.point.w.as_slice())));
            let step = hessian.step(
                &function,
                sample.as_ref().map(|sample| sample as &dyn Risk),
                &here.point,
                goal,
            )?;
            let Some(next) =
                hessian.search(&function, &here, &step, goal, (!is_rough).then_some(wanted))?
            else {
                break;
            };
            here = next;
            small_steps += usize::from(step.predicted <= target);
        }
        let Reached {
            point,
            excess,
            slopes,
            dual,
        } = here;
        trail.push(&function, &point, slopes);
        let dual = if excess.is_some() {
            dual
        } else {
            DualPoint::new(&narrow.shard, point.w.as_slice()).slopes
        };
        let w = narrow.places.iter().map(|&place| point.w[place]).collect();
        Ok(SetSolution {
            w,
            value: point.value,
            dual: narrow.in_first_order(dual),
            excess,
        })
    }
}

fn price(narrow: &Narrow<Shard<'_>>) -> f64 {
    SetShape {
        columns: narrow.shard.shape(),
        ..SetShape::of(&narrow.shard, &narrow.places)
    }
    .steps_to_a_matrix()
}
