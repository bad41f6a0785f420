//! The three steps of a round, and the state that carries over from one to the next.

use std::collections::VecDeque;

use super::batch::{Batch, look_ahead_in_memory, streamed_look_ahead};
use super::choice::{Choice, SetMethod, permits_matrix};
use super::full_pass::FullPass;
use super::round::{Round, Task, Verdict};
use super::screening::Screen;
use super::set_solver::{FEWEST_AHEAD, SetSolver, SolverRequest};
use super::slopes::Slopes;
use crate::kernel::vector;
use crate::outcomes::{Error, ErrorKind, Result};
use crate::solver::certify::DualPoint;
use crate::solver::penalty::{Penalty, Strengths};
use crate::solver::risk::Risk;

/// How many unknowns may join a set in one round.
struct Growth {
    /// For each one that is not zero.
    to_a_member: usize,
    /// Or one to so many rows, if that is more: the more rows, the more features they can support.
    rows_to_a_joiner: usize,
}

const GROWTH: Growth = Growth {
    to_a_member: 2,
    rows_to_a_joiner: 64,
};

/// A round of OWL-QN copies its set anew, so it starts with a larger one, which then grows more slowly.
const OWLQN_GROWTH: Growth = Growth {
    to_a_member: 1,
    rows_to_a_joiner: 24,
};

/// Fewer would not repay a round's pass, and more could exhaust the memory before most of them had left again.
const FEWEST_JOINERS: usize = 8;
const MOST_JOINERS: usize = 1 << 20;

/// A set of streamed rows is started as if they were no more than this many, since all its members enter each sum.
const STREAMED_ROWS: usize = 10_000;

/// For a batch of penalties, it also takes in the outsiders whose slope is this share of the weakest `l1`.
const STREAMED_ENTRY_RATIO: f64 = 0.85;

pub(crate) struct WorkingSet<'a> {
    risk: &'a dyn Risk,
    /// The unknowns in the set, in rising order.
    members: Vec<usize>,
    choice: Choice,
    /// That of the last round.
    solver: Option<SetSolver<'a>>,
    /// At the last dual point that was checked.
    slopes: Slopes,
    screen: Option<Screen>,
    /// The `l1` of that check.
    pub last_l1: Option<f64>,
    /// Whether an earlier penalty has been solved.
    pub on_a_path: bool,
    /// Proved solutions for the penalties that follow.
    ahead: VecDeque<SolvedAhead>,
}

struct SolvedAhead {
    strengths: Strengths,
    /// The members' values.
    w: Vec<f64>,
    verdict: Verdict,
}

impl<'a> WorkingSet<'a> {
    pub fn new(risk: &'a dyn Risk, penalty: &Penalty) -> Self {
        Self {
            risk,
            members: Vec::new(),
            choice: Choice::new(risk.info(), penalty),
            solver: None,
            slopes: Slopes::new(penalty),
            screen: risk
                .in_memory()
                .and_then(|shard| Screen::new(shard, penalty)),
            last_l1: None,
            on_a_path: false,
            ahead: VecDeque::new(),
        }
    }

    /// One that begins with a given method, however cheap a matrix is.
    #[cfg(test)]
    pub fn with_method(mut self, method: SetMethod) -> Self {
        self.choice.method = method;
        self.choice.prefers_matrix = false;
        self
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// What solves a set whose matrix is dear.
    pub fn method(&self) -> SetMethod {
        self.choice.method
    }

    /// A round on streamed rows is too dear for it. OWL-QN and block descent take a binary lasso a fifth sooner without it.
    pub fn needs_continuation(&self, penalty: &Penalty) -> bool {
        let is_plain = !penalty.layout.is_multinomial() && penalty.groups.is_none();
        self.risk.shape().in_memory && !(is_plain && self.method() < SetMethod::CoordinateDescent)
    }

    /// Moves `w` to the solution for a penalty, if an earlier round has found it.
    pub fn take_solved(&mut self, penalty: &Penalty, w: &mut [f64]) -> Option<Verdict> {
        match (self.ahead.pop_front(), &self.solver) {
            (Some(next), Some(solver)) if next.strengths == penalty.strengths() => {
                w.fill(0.0);
                solver.members().write(&next.w, w);
                Some(next.verdict)
            }
            _ => {
                self.ahead.clear();
                None
            }
        }
    }

    /// Finds the slopes at a start, which spares rows in memory a round on its support alone.
    pub fn survey(&mut self, penalty: &Penalty, w: &[f64]) {
        let Some(shard) = self.risk.in_memory().filter(|_| self.last_l1.is_none()) else {
            return;
        };
        let slopes = shard.correlate(&DualPoint::unproved(shard, w).slopes(shard));
        if vector::all_finite(&slopes) {
            self.slopes.values = slopes;
            // At this `l1`, no unknown would leave zero.
            let violators = self
                .slopes
                .candidates(penalty, &self.support(penalty, w), 1.0);
            let ratios = violators.iter().map(|violator| violator.ratio);
            self.last_l1 = Some(penalty.l1 * ratios.fold(1.0, f64::max)).filter(|&l1| l1 > 0.0);
        }
    }

    /// The intercepts and the unknowns that are not zero, with their whole groups.
    fn support(&self, penalty: &Penalty, w: &[f64]) -> Vec<usize> {
        let mut support = vector::non_zeros(&w[..penalty.layout.coefficients()]);
        support.extend(penalty.layout.intercepts());
        self.slopes.with_whole_groups(penalty, support)
    }

    /// Makes the set the unknowns of `w` that are not zero, and the strongest of those whose slope is above `entry_ratio`
    /// times their `l1`.
    pub fn screen(&mut self, round: Round<'_>, w: &[f64], entry_ratio: f64) -> Result<()> {
        let penalty = round.penalty;
        let shape = self.risk.shape();
        let support = self.support(penalty, w);

        let growth = if self.method() == SetMethod::Owlqn {
            OWLQN_GROWTH
        } else {
            GROWTH
        };
        let rows = if shape.in_memory {
            shape.rows
        } else {
            shape.rows.min(STREAMED_ROWS)
        };
        let joiners = (growth.to_a_member * support.len())
            .max(rows / growth.rows_to_a_joiner)
            .clamp(FEWEST_JOINERS, MOST_JOINERS);
        self.members = self.slopes.widen(penalty, &support, entry_ratio, joiners);
        // They were for other members.
        self.ahead.clear();

        if shape.in_memory {
            let size = self.size();
            let purpose = format_args!("a working set of {size} unknowns");
            shape
                .budget
                .require_for_method(shape.working_set_bytes(size), purpose)
        } else {
            self.widen_for_batch(round);
            Ok(())
        }
    }

    /// Lets a set of streamed rows serve the next few penalties too, which then share its two passes.
    fn widen_for_batch(&mut self, round: Round<'_>) {
        let batch = &round.upcoming[..streamed_look_ahead(round)];
        if let Some(&(l1, l2)) = batch.last() {
            let weakest = round.penalty.with_strengths(l1, l2);
            let joiners = FEWEST_AHEAD * batch.len() + GROWTH.to_a_member * self.size();
            self.members =
                self.slopes
                    .widen(&weakest, &self.members, STREAMED_ENTRY_RATIO, joiners);
        }
        if self.members.is_empty() {
            // A solver needs a member, even where nothing wants to move.
            self.members = self.slopes.with_whole_groups(round.penalty, vec![0]);
        }
    }

    /// Moves `w` to the minimum on the set, by one method after the other until one does not falter.
    pub fn solve(&mut self, round: Round<'_>, w: &mut [f64]) -> Result<Batch> {
        loop {
            let batch = self
                .attempt(round, w)
                .map_err(|error| self.locate(error, w))?;
            let has_faltered = batch.solutions.last().is_some_and(|last| last.has_faltered);
            let has_fallen_back = has_faltered && self.fall_back(round);
            // An upcoming penalty gets its second attempt in its own turn.
            if !has_fallen_back || batch.solutions.len() > 1 {
                return Ok(batch);
            }
        }
    }

    fn attempt(&mut self, round: Round<'_>, w: &mut [f64]) -> Result<Batch> {
        let request = SolverRequest {
            set: &self.members,
            round,
            choice: &self.choice,
            slopes: &self.slopes,
            on_a_path: self.on_a_path,
            is_screened: self.screen.is_some(),
        };
        let solver = request.solver(self.risk, self.solver.take())?;
        let solver = self.solver.insert(solver);
        self.members.clone_from(&solver.members().places);

        let shape = self.risk.shape();
        let look_ahead = match solver {
            _ if !shape.in_memory => streamed_look_ahead(round),
            _ if solver.with_all_columns().is_some() => 0,
            SetSolver::Newton(_) | SetSolver::Blocks(_) => {
                look_ahead_in_memory(round, shape, &self.slopes, &self.members)
            }
            // Their own solves take far longer than a check.
            SetSolver::Owlqn(_) | SetSolver::Sweeps(_) => 0,
        };
        let start = solver.members().gather(w);
        let batch = Batch::solve(solver, round, start, look_ahead, !shape.in_memory)?;
        if let Some(passes) = solver.passes()
            && round.task == Task::OnAPath
        {
            self.choice.note_passes(passes);
        }
        w.fill(0.0);
        solver.members().write(&batch.solutions[0].w, w);
        Ok(batch)
    }

    /// Goes over to a surer method than the one that has faltered. Returns whether there is one.
    fn fall_back(&mut self, round: Round<'_>) -> bool {
        match (&self.solver, self.risk.in_memory()) {
            (Some(SetSolver::Blocks(blocks)), Some(shard))
                if blocks.descent.suits_its_columns()
                    && self.choice.note_crawl(shard, &self.members, round) =>
            {
                // Its copy of all columns would outbid the matrix again.
                self.solver
                    .take_if(|solver| solver.with_all_columns().is_some());
                true
            }
            (Some(SetSolver::Owlqn(_) | SetSolver::Blocks(_)), Some(_)) => {
                self.choice.fall_back_on(SetMethod::CoordinateDescent)
            }
            _ => {
                permits_matrix(self.risk.shape(), round.penalty, self.size())
                    && self.choice.fall_back_on(SetMethod::ActiveSet)
            }
        }
    }

    /// A copy numbers its rows and columns anew, so only the whole data can say which one is at fault at `w`.
    fn locate(&self, error: Error, w: &[f64]) -> Error {
        if !matches!(error.kind(), ErrorKind::Numerical | ErrorKind::InvalidValue) {
            return error;
        }
        match self.risk.hessian_diagonal(w) {
            Ok(diagonal) => self.risk.blame(&diagonal),
            Err(error) => error,
        }
    }

    /// Tests a batch's dual points on the unknowns outside the set, in one pass or none. Returns the verdict on the round's
    /// own penalty, and keeps the solutions after it for as long as all are proved.
    pub fn check(&mut self, round: Round<'_>, batch: Batch) -> Result<Verdict> {
        let duals: Vec<&DualPoint> = batch
            .solutions
            .iter()
            .map(|solution| &solution.dual)
            .collect();
        let narrow = self.solver.as_ref().and_then(SetSolver::narrow);
        let mut pass = match (
            self.solver.as_ref().and_then(SetSolver::with_all_columns),
            &duals[..],
        ) {
            (Some(descent), [DualPoint::Slopes(dual)]) if self.screen.is_none() => {
                FullPass::Taken(descent.correlate(round.penalty, dual))
            }
            _ => FullPass::new(self.risk, narrow, &duals, self.screen.as_mut())?,
        };
        let mut judge = |index: usize| {
            let penalty = &batch.penalties[index];
            pass.read(index, penalty, &mut self.slopes);
            if !vector::all_finite(&self.slopes.values) {
                return Err(self.risk.blame(&self.slopes.values));
            }
            self.last_l1 = Some(penalty.l1);
            let violators = self.slopes.candidates(penalty, &self.members, 1.0);
            Ok(Verdict::new(
                &batch.solutions[index],
                batch.method,
                &violators,
                round.goal,
            ))
        };

        let first = judge(0)?;
        if !first.meets(round.goal) {
            return Ok(first);
        }
        for index in 1..batch.solutions.len() {
            let verdict = judge(index)?;
            if !verdict.meets(round.goal) {
                break;
            }
            self.ahead.push_back(SolvedAhead {
                strengths: batch.penalties[index].strengths(),
                w: batch.solutions[index].w.clone(),
                verdict,
            });
        }
        Ok(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::outcomes::Method;
    use crate::solver::fixtures::{Orthogonal, assert_near, goal, lasso};
    use crate::solver::step::{Composite, Smooth};

    #[test]
    fn rounds_by_each_method_end_on_the_soft_threshold() {
        let table = Orthogonal::new();
        let shard = table.shard();
        for (method, name) in [
            (SetMethod::Owlqn, Method::Owlqn),
            (SetMethod::BlockDescent, Method::BlockDescent),
            (SetMethod::CoordinateDescent, Method::CoordinateDescent),
            (SetMethod::ActiveSet, Method::ActiveSet),
        ] {
            let mut sets = WorkingSet::new(&shard, &lasso(&shard, 1.0)).with_method(method);
            let mut w = vec![0.0; 32];
            for l1 in [0.55, 0.3, 0.1] {
                let function = Composite::new(Smooth::Risk(&shard), lasso(&shard, l1));
                let round = Round {
                    penalty: &function.penalty,
                    upcoming: &[],
                    goal: goal(&function, 1e-9),
                    task: Task::Final,
                };
                let mut verdicts = (0..8).map(|_| {
                    sets.screen(round, &w, 0.9).unwrap();
                    let batch = sets.solve(round, &mut w).unwrap();
                    sets.check(round, batch).unwrap()
                });
                let verdict = verdicts.find(|verdict| verdict.meets(round.goal)).unwrap();
                assert_eq!(verdict.method, name);
                assert_near(&w, &table.lasso_solution(l1), 1e-6);
                assert_near(&[verdict.value], &[table.lasso_objective(l1, &w)], 1e-13);
            }
        }
    }
}
