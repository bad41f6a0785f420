//! Proximal Newton on a working set, with the Hessian as a matrix.

use nalgebra::DVector;

use super::kept_hessian::{KeptHessian, Proof, Reached};
use super::narrow::{Narrow, SetShape};
use super::predictor::{extrapolate, pace};
use super::restricted::{STEPS, SetSolution};
use crate::base::Result;
use crate::certify::{DualPoint, Evidence, Goal};
use crate::penalty::Penalty;
use crate::risk::{Risk, Shard};
use crate::step::{Composite, Smooth};

/// A rough solution takes its first matrices from a sample with this many rows to a member, for at least so many members.
const ROWS_TO_A_MEMBER: f64 = 10.0;
const FEWEST_MEMBERS: usize = 100;
const SAMPLED_STEPS: usize = 8;

/// A larger sample for each step costs more than keeping a matrix of all rows.
const LARGEST_SHARE: f64 = 0.4;

pub(super) struct SetNewton<'a> {
    pub narrow: Narrow<'a>,
    hessian: KeptHessian,
}

/// On a path, the penalty before the present one, and its solution's values for some rising unknowns.
pub(super) struct Previous {
    pub l1: f64,
    pub w: Vec<(usize, f64)>,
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
        let Some(Self { mut narrow, hessian }) = earlier else {
            let narrow = Narrow::new(whole, &members, &likely(&members));
            return Ok(Self { hessian: KeptHessian::new(narrow.places.clone(), price(&narrow)), narrow });
        };
        let places: Vec<_> = members.iter().map(|unknown| narrow.unknowns.binary_search(unknown).ok()).collect();
        if narrow.is_wasteful_for(&members) || !narrow.adopt(&members) {
            drop(narrow);
            narrow = Narrow::new(whole, &members, &likely(&members));
        }
        Ok(Self { hessian: hessian.follow(&narrow.shard, narrow.places.clone(), &places, price(&narrow))?, narrow })
    }

    /// The members that have to stay for the matrix to be kept.
    pub fn anchored(&self) -> impl Iterator<Item = usize> {
        self.hessian.anchored().map(|place| self.narrow.unknowns[place])
    }

    /// Takes steps from the members' values `w` until the gap on the set is within the goal. If that is `rough`,
    /// a guess at the gap will do.
    pub fn solve(&mut self, penalty: &Penalty, w: DVector<f64>, goal: Goal<'_>, rough: bool) -> Result<SetSolution> {
        let Self { narrow, hessian } = self;
        let function = Composite::new(Smooth::Risk(&narrow.shard), narrow.penalty(penalty));
        let point = function.finite_point(narrow.spread(&w).into())?;
        let mut here = Reached { point, excess: None, dual: Vec::new() };
        hessian.restart();
        let share = ROWS_TO_A_MEMBER * narrow.places.len().max(FEWEST_MEMBERS) as f64 / narrow.shard.rows() as f64;
        for count in 0..STEPS {
            let is_sampled = rough && share <= LARGEST_SHARE && count < SAMPLED_STEPS;
            let sample = is_sampled.then(|| narrow.shard.draw(share, Some(here.point.w.as_slice())));
            let step = hessian.step(&function, sample.as_ref().map(|sample| sample as &dyn Risk), &here.point, goal)?;
            let proof = if rough { Proof::None } else { Proof::WithDual };
            let Some(next) = hessian.search(&function, &here.point, &step, goal, proof)? else { break };
            here = next;
            if rough && step.predicted <= goal.target(here.point.value) {
                break;
            }
            // A small step that proves nothing is followed by one more, which may.
            let target = goal.target(here.point.value);
            here.excess.take_if(|gap| gap.value > target || (gap.evidence == Evidence::PartialStep && count == 0));
            if here.excess.is_some() || goal.is_interrupted(here.point.value) {
                break;
            }
        }
        let Reached { point, excess, dual } = here;
        let dual = if excess.is_some() { dual } else { DualPoint::new(&narrow.shard, point.w.as_slice()).slopes };
        let w = narrow.places.iter().map(|&place| point.w[place]).collect();
        Ok(SetSolution { w, value: point.value, dual: narrow.in_first_order(dual), excess })
    }

    /// Adds the solutions for some `penalties` to that for the first, for as long as each is proved on the set.
    pub fn solve_ahead(
        &mut self,
        previous: &Previous,
        penalties: &[Penalty],
        goal: Goal<'_>,
        solutions: &mut Vec<SetSolution>,
    ) {
        let value = |unknown| previous.w.binary_search_by_key(unknown, |own| own.0).map_or(0.0, |n| previous.w[n].1);
        let (mut earlier_l1, mut earlier) = (previous.l1, Vec::from_iter(self.narrow.unknowns.iter().map(value)));
        for (index, (last, next)) in penalties.iter().zip(&penalties[1..]).enumerate() {
            let Some(pace) = pace([earlier_l1, last.l1, next.l1]).filter(|_| solutions[index].excess.is_some()) else {
                return;
            };
            let mut start = DVector::from(solutions[index].w.clone());
            let coefficients = start.len() - next.layout.intercepts().len();
            extrapolate(start.as_mut_slice(), &mut earlier, pace, coefficients);
            self.narrow.clamp(next, &mut start);
            // A fault is left for that penalty's own turn to report.
            let Ok(solution) = self.solve(next, start, goal, false) else { return };
            solutions.push(solution);
            earlier_l1 = last.l1;
        }
    }
}

/// Of a new matrix, in passes.
fn price(narrow: &Narrow<'_>) -> f64 {
    SetShape::of(&narrow.shard, &narrow.places).newton_cost / narrow.shard.shape().pass_cost()
}
