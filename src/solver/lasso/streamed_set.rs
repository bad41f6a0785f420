//! The problem on a working set of streamed rows, solved by sums alone. These have an entry for each member.

use nalgebra::DVector;

use super::extrapolation::extrapolate;
use super::kept_hessian::{KeptHessian, Reached};
use super::narrow::{Narrow, SetShape, features_of, in_first_order};
use super::owlqn::{Owlqn, SetColumns};
use super::restricted::{STEPS, SetSolution};
use super::set_solver::{SetSolver, Task, permits_matrix, repays_matrix};
use super::trail::Trail;
use crate::outcomes::{Method, Result};
use crate::solver::certify::{Goal, ImplicitDual, Wanted};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{COPIED_ENTRY, Risk, Shard};
use crate::solver::step::{Composite, Smooth};

/// The shares of the tolerance that OWL-QN aims at in turn, since it only estimates its gap.
const AIMS: [f64; 4] = [1.0, 0.3, 0.1, 0.01];

/// Each shard forms the matrix anew and each worker sends it, so beyond this many members OWL-QN's sums are cheaper.
const QUICK_MATRIX: usize = 400;

pub(super) type Solution = SetSolution<ImplicitDual>;

pub(super) struct StreamedSet<'a> {
    whole: &'a dyn Risk,
    /// Without a copy, it is on the whole.
    pub narrow: Narrow<Option<Box<dyn Risk + 'a>>>,
    owlqn: Owlqn,
    /// If the set has a matrix.
    hessian: Option<KeptHessian>,
}

impl<'a> StreamedSet<'a> {
    /// It takes a pass to copy the members' columns, unless an `earlier` one has them, or they are most of all.
    pub fn new(whole: &'a dyn Risk, members: &[usize], earlier: Option<Self>) -> Result<Self> {
        let (layout, mut owlqn, mut kept) =
            (whole.layout(), Owlqn::default().follow(&[], members), None);
        if let Some(Self {
            mut narrow,
            owlqn: known,
            ..
        }) = earlier
        {
            owlqn = known.follow(&narrow.unknowns, members);
            kept = (!narrow.is_wasteful_for(members) && narrow.adopt(members)).then_some(narrow);
        }
        let narrow = kept.map(Ok).unwrap_or_else(|| {
            let features = Some(features_of(layout, members))
                .filter(|features| 2 * features.len() <= layout.features);
            let copy = features
                .as_ref()
                .map(|features| whole.summed()?.on_columns(features))
                .transpose();
            copy.map(|copy| Narrow::of(copy, layout, features, members))
        })?;
        Ok(Self {
            whole,
            narrow,
            owlqn,
            hessian: None,
        })
    }

    fn shape(&self) -> SetShape {
        SetShape::of_streamed(
            self.narrow.shard.as_deref().unwrap_or(self.whole).shape(),
            self.narrow.places.len(),
        )
    }

    pub fn method(&self) -> Method {
        if self.hessian.is_some() {
            Method::ActiveSet
        } else {
            Method::Owlqn
        }
    }

    /// Solves for one penalty after the other, from the members' values `w`, for as long as each is proved on the set.
    ///
    /// The `solver` is changed if it falters.
    pub fn solve_each(
        &mut self,
        penalties: &[Penalty],
        mut w: DVector<f64>,
        goal: Goal<'_>,
        task: Task,
        solver: &mut SetSolver,
    ) -> Result<Vec<Solution>> {
        let (mut solutions, mut previous) = (Vec::<Solution>::new(), w.clone());
        for (index, penalty) in penalties.iter().enumerate() {
            match &penalties[..=index] {
                [.., first, second, third] if first.l1 > second.l1 && third.l1 > 0.0 => {
                    let kinked = w.len() - penalty.layout.intercepts().len();
                    extrapolate(
                        &mut w,
                        &mut previous,
                        [first.l1, second.l1, third.l1],
                        kinked,
                    );
                    let term = |n: usize| penalty.term(self.narrow.unknowns[n]);
                    w.iter_mut()
                        .enumerate()
                        .for_each(|(n, w)| *w = w.max(term(n).lower).min(term(n).upper));
                }
                _ => previous.copy_from(&w),
            }
            let solution = self.solve(penalty, w, goal, task, solver)?;
            let is_proved = solution
                .excess
                .is_some_and(|excess| goal.is_met(excess, solution.value));
            w = solution.w.clone().into();
            solutions.push(solution);
            if !is_proved {
                break;
            }
        }
        Ok(solutions)
    }

    fn solve(
        &mut self,
        penalty: &Penalty,
        w: DVector<f64>,
        goal: Goal<'_>,
        task: Task,
        solver: &mut SetSolver,
    ) -> Result<Solution> {
        let shape = self.shape();
        // One matrix serves all the penalties that the set does.
        let task_of_matrix = if task == Task::Rough {
            task
        } else {
            Task::Final
        };
        let is_small = shape.members <= QUICK_MATRIX;
        let is_quicker = *solver != SetSolver::Owlqn
            || (is_small && repays_matrix(shape, task_of_matrix, *solver, 0.0));
        let has_matrix = permits_matrix(shape.columns, penalty, shape.members);
        if !(has_matrix && is_quicker) {
            self.hessian = None;
            let (solution, solved) = self.by_owlqn(penalty, w, goal, task)?;
            if solved || !has_matrix {
                return Ok(solution);
            }
            *solver = SetSolver::ActiveSet;
            return self.by_matrix(penalty, solution.w.into(), goal, task);
        }
        self.by_matrix(penalty, w, goal, task)
    }

    /// Also returns whether it has not faltered.
    fn by_owlqn(
        &mut self,
        penalty: &Penalty,
        w: DVector<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<(Solution, bool)> {
        let (
            newton_cost,
            Self {
                whole,
                narrow,
                owlqn,
                ..
            },
        ) = (self.shape().newton_cost, self);
        let (risk, own) = (
            narrow.shard.as_deref().unwrap_or(*whole),
            narrow.penalty(penalty),
        );
        let columns = SetColumns {
            exact: risk,
            rounded: None,
            places: &narrow.places,
            newton_cost,
        };
        owlqn.set_penalty(penalty, &narrow.unknowns);
        let (mut here, mut aims) = (owlqn.point(columns, w)?, AIMS.into_iter());
        if !here.is_finite() {
            return Err(risk.blame(&[]));
        }
        loop {
            // It only guesses a rough gap, so there it aims lower.
            let aim = if task == Task::Rough {
                0.1
            } else {
                aims.next().unwrap_or(0.0)
            };
            let aimed = Goal {
                tolerance: aim * goal.tolerance,
                ..goal
            };
            let descended =
                aim > 0.0 && owlqn.descend(columns, &mut here, aimed, task == Task::Rough)?;
            let (dual, excess) =
                ImplicitDual::balanced(risk, &own, &narrow.places, &here, narrow.spread(&here.w))?;
            let is_proved = excess.is_some_and(|excess| goal.is_met(excess, here.value));
            if is_proved || !descended || task == Task::Rough || goal.is_interrupted(here.value) {
                return Ok((
                    Solution {
                        w: here.w.data.into(),
                        value: here.value,
                        dual,
                        excess,
                    },
                    descended || is_proved,
                ));
            }
        }
    }

    fn by_matrix(
        &mut self,
        penalty: &Penalty,
        w: DVector<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<Solution> {
        let (
            price,
            Self {
                whole,
                narrow,
                hessian,
                ..
            },
        ) = (self.shape().steps_to_a_matrix(), self);
        let function = Composite::new(
            Smooth::Risk(narrow.shard.as_deref().unwrap_or(*whole)),
            narrow.penalty(penalty),
        );
        let hessian = hessian.get_or_insert_with(|| KeptHessian::new(narrow.places.clone(), price));
        hessian.restart(&function, &Trail::default(), goal, Wanted::default())?;
        let (mut here, mut dual) = (
            Reached::unproved(function.finite_point(narrow.spread(&w).into())?),
            None,
        );
        let mut small_steps = 0;
        for count in 0..STEPS {
            let step = hessian.step(&function, None, &here.point, goal)?;
            let Some(next) =
                hessian.search(&function, &here, &step, goal, Some(Wanted::default()))?
            else {
                break;
            };
            let from = std::mem::replace(&mut here, next).point;
            dual = here
                .ends_solve(goal, count + 1)
                .then(|| hessian.dual(&from, &step));
            small_steps += usize::from(step.predicted <= goal.target(from.value));
            if dual.is_some()
                || small_steps == task.small_steps()
                || goal.is_interrupted(here.point.value)
            {
                break;
            }
        }
        let Reached { point, excess, .. } = here;
        let w = narrow.places.iter().map(|&place| point.w[place]).collect();
        Ok(Solution {
            w,
            value: point.value,
            dual: dual.unwrap_or_else(|| ImplicitDual::at_rest(point.w.data.into())),
            excess,
        })
    }

    /// Every unknown's slope at each solution's dual point, in one pass. They lie as `Shard::correlate_each` has them.
    pub fn slopes(&self, solutions: &[Solution]) -> Result<Vec<f64>> {
        let features = self.narrow.features();
        let correlate = |shard: &Shard<'_>| {
            // The scores need only the set's columns, and one copy of those serves all the solutions.
            let (copy, rows) = features.map(|features| shard.narrowed(features)).unzip();
            let slopes = |solution: &Solution| {
                in_first_order(
                    rows.as_ref().and_then(Option::as_deref),
                    solution.dual.slopes(copy.as_ref().unwrap_or(shard)),
                )
            };
            let duals = Vec::from_iter(solutions.iter().map(slopes));
            shard.correlate_each(&Vec::from_iter(duals.iter().map(Vec::as_slice)))
        };
        let scores = solutions.len() * self.whole.layout().outputs * size_of::<f64>();
        self.whole.summed()?.sum_curvature(
            scores + COPIED_ENTRY * self.shape().columns.row_length,
            &correlate,
        )
    }
}
