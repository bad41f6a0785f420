//! OWL-QN on a copy of a working set's columns in memory.

use super::narrow::{Narrow, SetShape};
use crate::outcomes::Result;
use crate::solver::certify::{DualPoint, Goal};
use crate::solver::lasso::owlqn::descent::{Owlqn, SetColumns};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};

/// The gap that the gradient of a copy in `f32` can still show.
const ROUNDED_GAP: f64 = 8e-7;

pub(super) struct SetOwlqn<'a> {
    pub narrow: Narrow<Shard<'a>>,
    /// The same dense columns in `f32`, for the first digits.
    rounded: Option<Shard<'a>>,
    pub solver: Owlqn,
}

impl<'a> SetOwlqn<'a> {
    /// It takes over what an `earlier` one knows of the curvature. If it needs a new copy of columns, that also gets those
    /// that are `likely` to follow.
    pub fn new(
        whole: &Shard<'a>,
        set: &[usize],
        likely: impl FnOnce() -> Vec<usize>,
        earlier: Option<Self>,
    ) -> Self {
        let (solver, copies) = match earlier {
            Some(Self {
                mut narrow,
                rounded,
                solver,
            }) => {
                let solver = solver.follow(&narrow.unknowns, set);
                (
                    solver,
                    (!narrow.is_wasteful_for(set) && narrow.adopt(set))
                        .then_some((narrow, rounded)),
                )
            }
            None => (Owlqn::default().follow(&[], set), None),
        };
        let (narrow, rounded) = copies.unwrap_or_else(|| {
            let narrow = Narrow::new(whole, set, &likely());
            let rounded = narrow.rounded();
            (narrow, rounded)
        });
        Self {
            narrow,
            rounded,
            solver,
        }
    }

    /// Brings the copy's relative gap within the goal, by a mere guess if that is `rough`. Returns the objective and a
    /// dual point for the rows in their first order, unless it falters.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        rough: bool,
    ) -> Result<Option<(f64, DualPoint)>> {
        let Self {
            narrow,
            rounded,
            solver,
        } = self;
        solver.set_penalty(penalty, &narrow.unknowns);
        let newton_cost = SetShape::of(&narrow.shard, &narrow.places).newton_cost;
        let exact = SetColumns {
            exact: &narrow.shard,
            rounded: None,
            places: &narrow.places,
            newton_cost,
        };
        let (mut own, mut solved) = (narrow.select(w), false);
        if let Some(rounded) = rounded {
            let columns = SetColumns {
                rounded: Some(rounded as &dyn Risk),
                ..exact
            };
            let mut here = solver.point(columns, own)?;
            let coarse = Goal {
                tolerance: goal.tolerance.max(ROUNDED_GAP),
                ..goal
            };
            solved =
                solver.descend(columns, &mut here, coarse, rough)? && goal.tolerance >= ROUNDED_GAP;
            own = here.w;
        }
        if !solved {
            let mut here = solver.point(exact, own)?;
            solved = solver.descend(exact, &mut here, goal, rough)?;
            own = here.w;
        }
        narrow
            .unknowns
            .iter()
            .zip(&own)
            .for_each(|(&unknown, &value)| w[unknown] = value);
        let dual = solved.then(|| DualPoint::new(&narrow.shard, &narrow.spread(&own)));
        Ok(dual.map(|dual| {
            (
                dual.loss + solver.penalty(&own),
                DualPoint {
                    slopes: narrow.in_first_order(dual.slopes),
                    ..dual
                },
            )
        }))
    }
}
