//! Working sets (Johnson and Guestrin 2015), for many features of which few are, or may become, non-zero.
//!
//! Each round solves the problem on a set of them, and then tests the dual point on all the others in one pass. On a path,
//! that pass also tests the next few penalties, if the same set is likely to serve them.

use std::collections::VecDeque;

use super::choice::{SetSolver, Task, passes_saved, permits_matrix, repays_matrix, sweeps_allowed};
use super::narrow::SetShape;
use super::set_newton::SetNewton;
use super::set_owlqn::SetOwlqn;
use super::slopes::{Batch, Slopes};
use super::streamed_set::StreamedSet;
use crate::kernel::{Columns, vector};
use crate::outcomes::{Error, ErrorKind, Method, Result};
use crate::solver::certify::{Coordinate, Excess, Goal, duality_gap};
use crate::solver::lasso::newton::by_sweeps::{Restricted, SetSolution};
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shape, Shard};

/// The most scores to a row in a pass that tests several penalties. Beyond that, it is no longer memory that it waits for.
const BATCHED_SCORES: usize = 8;

/// Each change of members takes a pass, and each new copy of columns several. So on a path, both take in some unknowns before
/// their time: a few, and a share of those that they have, from among those whose slope is this share of their `l1`.
const FEWEST_AHEAD: usize = 8;
const MEMBERS_AHEAD: f64 = 0.2;
const COLUMNS_AHEAD: f64 = 0.3;
const LIKELY_RATIO: f64 = 0.6;

/// A set of streamed rows is started as if they were no more than this many, since all its members enter each sum.
const STREAMED_ROWS: usize = 10_000;

/// The most penalties that one pass over streamed rows tests, and the least that their `l1` may fall to.
const STREAMED_BATCH: usize = 8;
const STREAMED_FALL: f64 = 0.6;

/// Their set takes in the outsiders whose slope is this share of the weakest `l1`.
const STREAMED_ENTRY: f64 = 0.85;

/// One quick solve, such as that for a late member, says little of the next. This much of the earlier count stands.
const OWLQN_MEMORY: f64 = 0.8;

/// An estimate that is further out than this has met rounding, which more steps do not mend.
const LOWEST_AIM: f64 = 0.1;

/// The state that carries over from round to round, and from one point of a path to the next.
pub(crate) struct WorkingSet<'a> {
    pub solver: SetSolver,
    /// Whether a set whose matrix is cheap gets that in its place.
    pub prefers_matrix: bool,
    /// The unknowns in the set, in order.
    pub set: Vec<usize>,
    /// The `l1` of the last round, or 0 before the first.
    pub last_l1: f64,
    /// Whether an earlier penalty has been solved.
    pub on_a_path: bool,
    /// Solutions for the penalties that follow.
    ahead: VecDeque<Solved>,
    /// At the last round's dual point.
    slopes: Slopes,
    columns: Option<Columns>,
    owlqn: Option<SetOwlqn<'a>>,
    /// The passes of its last solve on a path.
    owlqn_passes: f64,
    /// The share of the tolerance that it aims at. It only estimates its gap, and aims lower once it has been wrong.
    owlqn_aim: f64,
    newton: Option<SetNewton<'a>>,
    streamed: Option<StreamedSet<'a>>,
}

/// What solving on a set gave.
pub(crate) struct Round {
    pub value: f64,
    pub excess: Option<Excess>,
    /// The number of unknowns outside the set that violate the KKT conditions, and the worst relative violation.
    pub violators: usize,
    pub worst: f64,
    pub method: Method,
}

/// The set's values for an `(l1, l2)`.
struct Solved {
    strengths: (f64, f64),
    w: Vec<f64>,
    round: Round,
}

impl<'a> WorkingSet<'a> {
    pub fn new(risk: &dyn Risk, penalty: &Penalty) -> Self {
        Self {
            solver: SetSolver::first(risk.info(), penalty),
            prefers_matrix: true,
            set: Vec::new(),
            last_l1: 0.0,
            on_a_path: false,
            ahead: VecDeque::new(),
            slopes: Slopes::new(risk, penalty),
            columns: None,
            owlqn: None,
            owlqn_passes: 0.0,
            owlqn_aim: 1.0,
            newton: None,
            streamed: None,
        }
    }

    /// Moves `w` to the solution for a penalty, if an earlier round has found it.
    pub fn take_solved(&mut self, penalty: &Penalty, w: &mut [f64]) -> Option<Round> {
        let next = self
            .ahead
            .pop_front()
            .filter(|next| next.strengths == (penalty.l1, penalty.l2));
        let Some(Solved { w: own, round, .. }) = next else {
            self.ahead.clear();
            return None;
        };
        w.fill(0.0);
        self.place(&own, w);
        Some(round)
    }

    /// Makes the set the non-zero unknowns, and the strongest of those whose slope is above `entry_ratio` times their `l1`.
    pub fn choose(&mut self, shape: Shape, penalty: &Penalty, w: &[f64], entry_ratio: f64) {
        let support = self.support(penalty, w);
        // A round of OWL-QN copies its set anew, so it starts with a larger one, which then grows more slowly.
        let (growth, rows_to_a_member) = if self.solver == SetSolver::Owlqn {
            (1, 24)
        } else {
            (2, 64)
        };
        let rows = if shape.in_memory {
            shape.rows
        } else {
            shape.rows.min(STREAMED_ROWS)
        };
        let budget = (growth * support.len())
            .max(rows / rows_to_a_member)
            .clamp(8, 1 << 20);
        self.set = self.slopes.widen(penalty, &support, entry_ratio, budget);
    }

    /// With whole groups and the intercepts.
    fn support(&self, penalty: &Penalty, w: &[f64]) -> Vec<usize> {
        let mut support = vector::non_zeros(&w[..penalty.layout.coefficients()]);
        support.extend(penalty.layout.intercepts());
        self.slopes.with_whole_groups(penalty, support)
    }

    pub fn has_slopes(&self) -> bool {
        !self.slopes.values.is_empty()
    }

    /// Moves `w` until the relative gap on the set is within `accuracy`, which is the goal's tolerance or more. The
    /// `(l1, l2)` that will be asked for next are `upcoming`.
    pub fn round(
        &mut self,
        risk: &'a dyn Risk,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        accuracy: f64,
        upcoming: &[(f64, f64)],
    ) -> Result<Round> {
        let task = match self.on_a_path {
            _ if accuracy > goal.tolerance => Task::Rough,
            true => Task::OnAPath,
            false => Task::Final,
        };
        let close = Goal {
            tolerance: accuracy,
            ..goal
        };
        // A copy numbers its rows and columns anew, so only the whole data can say which one is at fault.
        let placed = |error: Error, w: &[f64]| match error.kind() {
            ErrorKind::Numerical | ErrorKind::InvalidValue => blame(risk, w),
            _ => error,
        };
        let Some(shard) = risk.in_memory() else {
            return self
                .by_sums(risk, penalty, w, close, task, upcoming)
                .map_err(|error| placed(error, w));
        };
        if let Some(round) = self
            .by_matrix(shard, penalty, w, close, task, upcoming)
            .map_err(|error| placed(error, w))?
        {
            return Ok(round);
        }
        if self.solver == SetSolver::Owlqn && !self.set.is_empty() {
            // OWL-QN only guesses a rough gap, so it aims lower.
            let goal = Goal {
                tolerance: if task == Task::Rough {
                    0.1 * accuracy
                } else {
                    accuracy
                },
                ..goal
            };
            match self.by_owlqn(shard, penalty, w, goal, task == Task::Rough)? {
                Some(round) => return Ok(round),
                None => (self.solver, self.owlqn) = (SetSolver::CoordinateDescent, None),
            }
        }
        self.fetch(shard, penalty);
        let columns = self
            .columns
            .get_or_insert_with(|| Columns::new(&shard.design));
        let start = self.set.iter().map(|&unknown| w[unknown]).collect();
        let sweeps = sweeps_allowed(shard.shape(), penalty, self.set.len());
        let (solution, crawled) =
            Restricted::new(shard, columns, penalty, &self.set).solve(start, close, sweeps)?;
        self.place(&solution.w, w);
        if crawled {
            self.solver = SetSolver::ActiveSet;
            return self.round(risk, penalty, w, goal, accuracy, upcoming);
        }
        self.slopes
            .update(shard, penalty, &mut Batch::new([&solution.dual[..]]), 0)?;
        Ok(self.judge(penalty, &solution, Method::CoordinateDescent))
    }

    fn place(&self, own: &[f64], w: &mut [f64]) {
        self.set
            .iter()
            .zip(own)
            .for_each(|(&unknown, &value)| w[unknown] = value);
    }

    /// The set's own gap has dealt with its members, so only an outsider's slope can still spoil the dual point.
    fn judge<D>(&mut self, penalty: &Penalty, solution: &SetSolution<D>, method: Method) -> Round {
        let violators = self.slopes.candidates(penalty, &self.set, 1.0);
        let worst = violators
            .iter()
            .fold(0.0, |worst, violator| (violator.ratio - 1.0).max(worst));
        self.last_l1 = penalty.l1;
        let excess = solution.excess.filter(|_| violators.is_empty());
        Round {
            value: solution.value,
            excess,
            violators: violators.len(),
            worst,
            method,
        }
    }

    /// `None` if the set is not to have a matrix.
    fn by_matrix(
        &mut self,
        shard: &Shard<'a>,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        task: Task,
        upcoming: &[(f64, f64)],
    ) -> Result<Option<Round>> {
        let Some(mut newton) = self.newton(shard, penalty, task)? else {
            return Ok(None);
        };
        self.set.clone_from(&newton.narrow.unknowns);
        let mut solutions = vec![newton.solve(penalty, newton.narrow.select(w), goal, task)?];
        let count = if task == Task::OnAPath {
            self.penalties_ahead(shard, penalty, upcoming)
        } else {
            0
        };
        let penalties = with_upcoming(penalty, &upcoming[..count]);
        for (last, next) in penalties[1..].iter().enumerate() {
            let start = solutions[last]
                .excess
                .map(|_| solutions[last].w.clone().into());
            // A fault is left for that penalty's own turn to report.
            let Some(Ok(solution)) = start.map(|start| newton.solve(next, start, goal, task))
            else {
                break;
            };
            solutions.push(solution);
        }
        self.newton = Some(newton);
        let mut batch = Batch::new(solutions.iter().map(|solution| &solution.dual[..]));
        let update = &mut |slopes: &mut Slopes, index: usize| {
            slopes.update(shard, &penalties[index], &mut batch, index)
        };
        self.judge_each(&penalties, &solutions, Method::ActiveSet, goal, update, w)
            .map(Some)
    }

    /// Judges the solutions of some penalties until one is not proved, and moves `w` to the first. `update` brings the
    /// slopes to each one's dual point.
    fn judge_each<D>(
        &mut self,
        penalties: &[Penalty],
        solutions: &[SetSolution<D>],
        method: Method,
        goal: Goal<'_>,
        update: &mut dyn FnMut(&mut Slopes, usize) -> Result<()>,
        w: &mut [f64],
    ) -> Result<Round> {
        let is_proved = |round: &Round| {
            round
                .excess
                .is_some_and(|excess| goal.is_met(excess, round.value))
        };
        update(&mut self.slopes, 0)?;
        let first = self.judge(&penalties[0], &solutions[0], method);
        for (index, (penalty, solution)) in penalties
            .iter()
            .zip(solutions)
            .enumerate()
            .skip(1)
            .filter(|_| is_proved(&first))
        {
            update(&mut self.slopes, index)?;
            let Some(round) = Some(self.judge(penalty, solution, method)).filter(is_proved) else {
                break;
            };
            self.ahead.push_back(Solved {
                strengths: (penalty.l1, penalty.l2),
                w: solution.w.clone(),
                round,
            });
        }
        w.fill(0.0);
        self.place(&solutions[0].w, w);
        Ok(first)
    }

    /// A round on streamed rows. Its set is widened to serve the next few penalties too, which share its two passes.
    fn by_sums(
        &mut self,
        risk: &'a dyn Risk,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        task: Task,
        upcoming: &[(f64, f64)],
    ) -> Result<Round> {
        let most = if task == Task::OnAPath {
            (STREAMED_BATCH / penalty.layout.outputs).max(2) - 1
        } else {
            0
        };
        let count = upcoming
            .iter()
            .take(most)
            .take_while(|(l1, _)| *l1 >= STREAMED_FALL * penalty.l1)
            .count();
        let penalties = with_upcoming(penalty, &upcoming[..count]);
        if count > 0 {
            self.set = self.slopes.widen(
                &penalties[count],
                &self.set,
                STREAMED_ENTRY,
                FEWEST_AHEAD * count + 2 * self.set.len(),
            );
        }
        if self.set.is_empty() {
            // A solver needs a member, even where nothing wants to move.
            self.set = self.slopes.with_whole_groups(penalty, vec![0]);
        }
        let mut streamed = match self.streamed.take() {
            Some(streamed) if streamed.narrow.suits(&self.set) => streamed,
            earlier => StreamedSet::new(risk, &self.set, earlier)?,
        };
        self.set.clone_from(&streamed.narrow.unknowns);
        let solutions = streamed.solve_each(
            &penalties,
            streamed.narrow.select(w),
            goal,
            task,
            &mut self.solver,
        )?;
        let (all, method) = (
            streamed.slopes(&solutions)?,
            self.streamed.insert(streamed).method(),
        );
        self.judge_each(
            &penalties,
            &solutions,
            method,
            goal,
            &mut |slopes, index| slopes.take(risk, &all, index),
            w,
        )
    }

    /// How many upcoming penalties the set is likely to serve too, and one pass can test.
    fn penalties_ahead(
        &self,
        shard: &Shard<'_>,
        penalty: &Penalty,
        upcoming: &[(f64, f64)],
    ) -> usize {
        let shape = shard.shape();
        let most = (BATCHED_SCORES / shape.layout.outputs)
            .min(shape.budget.for_rows() / shape.score_bytes());
        let upcoming = &upcoming[..upcoming.len().min(most.saturating_sub(1))];
        let Some(&(weakest, _)) = upcoming.last().filter(|_| !shape.sparse) else {
            return 0;
        };
        // Outsiders' slopes mostly fall with the penalty, so one that is below it now will seldom pass it.
        let outsiders = self
            .slopes
            .candidates(penalty, &self.set, weakest / penalty.l1);
        let strongest = outsiders
            .iter()
            .fold(0.0, |strongest, outsider| outsider.ratio.max(strongest));
        upcoming
            .iter()
            .take_while(|(l1, _)| *l1 >= strongest * penalty.l1)
            .count()
    }

    /// The solver with a matrix, if the set is to have one. The last one serves for as long as it has all the set.
    fn newton(
        &mut self,
        shard: &Shard<'a>,
        penalty: &Penalty,
        task: Task,
    ) -> Result<Option<SetNewton<'a>>> {
        let (earlier, members) = (self.newton.take(), self.set.len());
        if earlier
            .as_ref()
            .is_some_and(|newton| newton.narrow.suits(&self.set))
        {
            return Ok(earlier);
        }
        let saved = passes_saved(penalty, self.owlqn_passes);
        let is_quicker = || {
            self.prefers_matrix
                && repays_matrix(SetShape::of(shard, &self.set), task, self.solver, saved)
        };
        if !(members > 0
            && permits_matrix(shard.shape(), penalty, members)
            && (self.solver == SetSolver::ActiveSet || is_quicker()))
        {
            return Ok(None);
        }
        (self.owlqn, self.columns) = (None, None);
        let ahead = |set: &[usize], share| {
            self.ahead_of(
                penalty,
                set,
                if task == Task::OnAPath { share } else { 0.0 },
            )
        };
        let mut set = ahead(&self.set, MEMBERS_AHEAD);
        set.extend(earlier.iter().flat_map(SetNewton::anchored));
        let set = self.slopes.with_whole_groups(penalty, set);
        let (set, earlier) = if permits_matrix(shard.shape(), penalty, set.len()) {
            (set, earlier)
        } else {
            (self.set.clone(), None)
        };
        SetNewton::new(shard, set, |set| ahead(set, COLUMNS_AHEAD), earlier).map(Some)
    }

    /// A set, and some `share` more of the unknowns that are likely to join it.
    fn ahead_of(&self, penalty: &Penalty, set: &[usize], share: f64) -> Vec<usize> {
        let count = if share > 0.0 {
            FEWEST_AHEAD + (share * set.len() as f64) as usize
        } else {
            0
        };
        self.slopes.widen(penalty, set, LIKELY_RATIO, count)
    }

    /// `None` if it falters.
    fn by_owlqn(
        &mut self,
        shard: &Shard<'a>,
        penalty: &Penalty,
        w: &mut [f64],
        goal: Goal<'_>,
        rough: bool,
    ) -> Result<Option<Round>> {
        let owlqn = match self.owlqn.take() {
            Some(owlqn) if owlqn.narrow.suits(&self.set) => self.owlqn.insert(owlqn),
            earlier => {
                let is_ahead = self.on_a_path && !shard.shape().sparse;
                let likely = || {
                    self.ahead_of(
                        penalty,
                        &self.set,
                        if is_ahead { COLUMNS_AHEAD } else { 0.0 },
                    )
                };
                let owlqn = SetOwlqn::new(shard, &self.set, likely, earlier);
                self.owlqn.insert(owlqn)
            }
        };
        self.set.clone_from(&owlqn.narrow.unknowns);
        let aim = Goal {
            tolerance: self.owlqn_aim * goal.tolerance,
            ..goal
        };
        let Some((value, dual)) = owlqn.solve(penalty, w, aim, rough)? else {
            return Ok(None);
        };
        if self.on_a_path && !rough {
            self.owlqn_passes = owlqn.solver.passes.max(OWLQN_MEMORY * self.owlqn_passes);
        }
        self.slopes
            .update(shard, penalty, &mut Batch::new([&dual.slopes[..]]), 0)?;
        let at_rest = |&unknown: &usize| {
            Coordinate::at_rest(
                penalty.term(unknown),
                w[unknown],
                self.slopes.values[unknown],
            )
        };
        let members: Vec<_> = self.set[..self.set.len() - penalty.layout.intercepts().len()]
            .iter()
            .map(at_rest)
            .collect();
        let excess = Some(duality_gap(value, dual.curvature, dual.pearson, &members))
            .filter(|gap| gap.value < value);
        if !rough && excess.is_some_and(|excess| !goal.is_met(excess, value)) {
            self.owlqn_aim = (0.5 * self.owlqn_aim).max(LOWEST_AIM);
        }
        Ok(Some(self.judge(
            penalty,
            &SetSolution {
                w: Vec::new(),
                value,
                dual: dual.slopes,
                excess,
            },
            Method::Owlqn,
        )))
    }

    fn fetch(&mut self, shard: &Shard<'_>, penalty: &Penalty) {
        let columns = self
            .columns
            .get_or_insert_with(|| Columns::new(&shard.design));
        if self
            .set
            .iter()
            .all(|&unknown| columns.holds(penalty.layout.column(unknown)))
        {
            return;
        }
        // A fetch reads every sparse row, so it also takes the columns that are likely to be wanted later.
        let likely = if shard.shape().sparse {
            4 * self.set.len() + 1000
        } else {
            0
        };
        let mut wanted = self.slopes.widen(penalty, &self.set, 0.0, likely);
        wanted
            .iter_mut()
            .for_each(|unknown| *unknown = penalty.layout.column(*unknown));
        wanted.dedup();
        columns.fetch(&shard.design, &wanted);
    }
}

fn with_upcoming(penalty: &Penalty, upcoming: &[(f64, f64)]) -> Vec<Penalty> {
    std::iter::once(penalty.clone())
        .chain(
            upcoming
                .iter()
                .map(|&(l1, l2)| penalty.with_strengths(l1, l2)),
        )
        .collect()
}

/// Explains why the loss or its derivatives are not finite at `w`.
fn blame(risk: &dyn Risk, w: &[f64]) -> Error {
    risk.hessian_diagonal(w)
        .map_or_else(|error| error, |diagonal| risk.blame(&diagonal))
}
