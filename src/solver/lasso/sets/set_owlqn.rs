//! OWL-QN on a working set.

use super::narrow::Narrow;
use super::round::{SetSolution, Task};
use crate::outcomes::Result;
use crate::solver::certify::{Balanced, DualPoint, Goal};
use crate::solver::lasso::owlqn::{Owlqn, SetColumns};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};
use crate::solver::step::Point;

/// It only estimates its gap, so where the proof finds more, it aims at these shares of the tolerance in turn. An estimate
/// that is further out has met rounding, which more steps do not mend.
const LOWER_AIMS: [f64; 3] = [0.3, 0.1, 0.01];

/// It only guesses a rough gap, so there it aims low at once.
const ROUGH_AIM: f64 = 0.1;

/// The gap that the gradient of a copy in `f32` can still show.
const ROUNDED_GAP: f64 = 8e-7;

pub(super) struct SetOwlqn<'a> {
    pub narrow: Narrow<'a>,
    /// The same dense columns in `f32`, for the first digits.
    rounded: Option<Shard<'a>>,
    owlqn: Owlqn,
}

impl<'a> SetOwlqn<'a> {
    pub fn new(narrow: Narrow<'a>) -> Self {
        Self {
            rounded: narrow.rounded(),
            owlqn: Owlqn::new(narrow.members.len()),
            narrow,
        }
    }

    /// Goes over to another set, and keeps what it knows of the curvature. If that needs a new copy of columns, it also
    /// gets those that are `likely` to follow.
    pub fn follow(
        self,
        whole: &'a dyn Risk,
        set: &[usize],
        likely: impl FnOnce() -> Vec<usize>,
    ) -> Result<Self> {
        let Self {
            mut narrow,
            mut rounded,
            owlqn,
        } = self;
        let owlqn = owlqn.follow(&narrow.members, set);
        if !narrow.reuse_for(set) {
            // The old copies go first, to make room.
            drop((narrow, rounded));
            narrow = Narrow::new(whole, set, &likely())?;
            rounded = narrow.rounded();
        }
        Ok(Self {
            narrow,
            rounded,
            owlqn,
        })
    }

    /// Those of the last solve.
    pub fn passes(&self) -> f64 {
        self.owlqn.passes
    }

    /// From the members' values `w`.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: Vec<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<SetSolution> {
        let Self {
            narrow,
            rounded,
            owlqn,
        } = self;
        let risk = narrow.risk();
        let own_penalty = narrow.penalty(penalty);
        let is_rough = task == Task::Rough;
        let mut columns = SetColumns {
            exact: risk,
            rounded: rounded.as_ref().map(|shard| shard as &dyn Risk),
            members: &narrow.own,
            newton_cost: narrow.shape().newton_cost,
        };
        owlqn.set_penalty(penalty, &narrow.members.places);
        let mut here = owlqn.point(columns, w.into())?;
        let mut aim = if is_rough { ROUGH_AIM } else { 1.0 };
        let mut lower_aims = LOWER_AIMS.into_iter();
        loop {
            let aimed = Goal {
                tolerance: aim * goal.tolerance,
                ..goal
            };
            let has_descended = descend(owlqn, &mut columns, &mut here, aimed, is_rough)?;
            let all = narrow.own.scatter(here.w.as_slice());
            let gradient = here.gradient.as_slice();
            let Balanced {
                value,
                dual,
                excess,
            } = DualPoint::balanced(risk, &own_penalty, &narrow.own.places, &all, gradient)?;
            let is_proved = excess.is_some_and(|excess| goal.is_met(excess, value));
            let next_aim = lower_aims.next().filter(|_| has_descended);
            if let Some(next) = next_aim
                && !is_proved
                && !is_rough
                && !goal.is_interrupted(value)
            {
                aim = next;
                continue;
            }
            return Ok(SetSolution {
                w: here.w.data.into(),
                value,
                dual: narrow.for_the_whole(dual),
                excess,
                has_faltered: !is_proved && next_aim.is_none(),
            });
        }
    }
}

/// Descends on the rounded columns for as long as they serve, and gives them up for the exact ones after that. Returns `false`
/// if it falters.
fn descend(
    owlqn: &mut Owlqn,
    columns: &mut SetColumns<'_>,
    here: &mut Point,
    goal: Goal<'_>,
    is_rough: bool,
) -> Result<bool> {
    if columns.rounded.is_some() {
        let coarse = Goal {
            tolerance: goal.tolerance.max(ROUNDED_GAP),
            ..goal
        };
        if owlqn.descend(*columns, here, coarse, is_rough)? && goal.tolerance >= ROUNDED_GAP {
            return Ok(true);
        }
        columns.rounded = None;
        *here = owlqn.point(*columns, here.w.clone())?;
    }
    if !here.is_finite() {
        return Err(columns.exact.blame(&[]));
    }
    owlqn.descend(*columns, here, goal, is_rough)
}
