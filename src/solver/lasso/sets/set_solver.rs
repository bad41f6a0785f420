//! The solver of a working set, and how it follows the set from round to round.

use super::choice::{Choice, SetMethod, permits_matrix};
use super::narrow::Narrow;
use super::round::{Round, SetSolution, Task};
use super::set_blocks::SetBlocks;
use super::set_newton::SetNewton;
use super::set_owlqn::SetOwlqn;
use super::set_sweeps::SetSweeps;
use super::slopes::Slopes;
use crate::outcomes::{Method, Result};
use crate::solver::certify::{Evidence, Excess, Goal};
use crate::solver::lasso::blocks::BlockDescent;
use crate::solver::lasso::subset::Subset;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{Risk, Shard};

/// Each change of members takes a pass, and each new copy of columns several. So on a path, both take in some unknowns before
/// their time: a few, and a share of those that they have, from among those whose slope is this share of their `l1`.
pub(super) const FEWEST_AHEAD: usize = 8;
const MEMBERS_AHEAD: f64 = 0.2;
const COLUMNS_AHEAD: f64 = 0.3;
const LIKELY_RATIO: f64 = 0.6;

/// A fetch of columns for sweeps reads every sparse row, so it takes this many more for each member, and some on top.
const FETCHED_TO_A_MEMBER: usize = 4;
const FEWEST_FETCHED: usize = 1000;

/// With so many penalties to come, one copy of all dense columns takes less than the gathers and the checks that it spares.
const UPCOMING_FOR_A_WHOLE_COPY: usize = 10;

/// A solver with its members, its copy of their columns and what it has learnt of them.
pub(super) enum SetSolver<'a> {
    Newton(Box<SetNewton<'a>>),
    Owlqn(Box<SetOwlqn<'a>>),
    Blocks(Box<SetBlocks<'a>>),
    Sweeps(SetSweeps<'a>),
}

impl<'a> SetSolver<'a> {
    pub fn method(&self) -> Method {
        match self {
            Self::Newton(_) => Method::ActiveSet,
            Self::Owlqn(_) => Method::Owlqn,
            Self::Blocks(_) => Method::BlockDescent,
            Self::Sweeps(_) => Method::CoordinateDescent,
        }
    }

    /// The unknowns that it moves, which may be more than it was asked to.
    pub fn members(&self) -> &Subset {
        match self {
            Self::Newton(newton) => &newton.narrow.members,
            Self::Owlqn(owlqn) => &owlqn.narrow.members,
            Self::Blocks(blocks) => &blocks.descent.members,
            Self::Sweeps(sweeps) => &sweeps.members,
        }
    }

    pub fn narrow(&self) -> Option<&Narrow<'a>> {
        match self {
            Self::Newton(newton) => Some(&newton.narrow),
            Self::Owlqn(owlqn) => Some(&owlqn.narrow),
            Self::Blocks(_) | Self::Sweeps(_) => None,
        }
    }

    /// If it has every column, and so checks the others by itself.
    pub fn with_all_columns(&self) -> Option<&BlockDescent<'a>> {
        match self {
            Self::Blocks(blocks) if blocks.descent.has_all_columns() => Some(&blocks.descent),
            _ => None,
        }
    }

    /// What its last solve took, in passes over its members' columns, if a matrix could have spared it those.
    pub fn passes(&self) -> Option<f64> {
        match self {
            Self::Owlqn(owlqn) => Some(owlqn.passes()),
            Self::Blocks(blocks) => Some(blocks.descent.passes),
            Self::Newton(_) | Self::Sweeps(_) => None,
        }
    }

    /// Moves the members' values `w` until the gap on the set is within the goal, or it gives up.
    pub fn solve(
        &mut self,
        penalty: &Penalty,
        w: Vec<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<SetSolution> {
        /// Without a Newton step, a gap goes with the slopes' violations, and the objective with their squares. So at a trial's
        /// tolerance the gap overstates by more than this factor.
        const OVERSTATED: f64 = 50.0;
        if !goal.takes_estimates || task == Task::Rough || self.passes().is_none() {
            return self.solve_to_gap(penalty, w, goal, task);
        }
        let looser = Goal {
            tolerance: OVERSTATED * goal.tolerance,
            ..goal
        };
        let mut solution = self.solve_to_gap(penalty, w, looser, task)?;
        solution.excess = solution.excess.map(|excess| Excess {
            value: excess.value / OVERSTATED,
            evidence: excess.evidence.min(Evidence::SolvedStep),
        });
        Ok(solution)
    }

    fn solve_to_gap(
        &mut self,
        penalty: &Penalty,
        w: Vec<f64>,
        goal: Goal<'_>,
        task: Task,
    ) -> Result<SetSolution> {
        match self {
            Self::Newton(newton) => newton.solve(penalty, w, goal, task),
            Self::Owlqn(owlqn) => owlqn.solve(penalty, w, goal, task),
            Self::Blocks(blocks) => Ok(blocks.solve(penalty, w, goal, task)),
            Self::Sweeps(sweeps) => sweeps.solve(penalty, w, goal, task),
        }
    }
}

/// All that the solver for a set depends on.
pub(super) struct SolverRequest<'r> {
    pub set: &'r [usize],
    pub round: Round<'r>,
    pub choice: &'r Choice,
    pub slopes: &'r Slopes,
    /// Whether an earlier penalty has been solved.
    pub on_a_path: bool,
    /// Whether a screen spares most checks their pass.
    pub is_screened: bool,
}

impl SolverRequest<'_> {
    /// The chosen solver for the set. It takes over from an `earlier` one of its kind. Any other is dropped before it copies
    /// a column.
    pub fn solver<'a>(
        &self,
        whole: &'a dyn Risk,
        earlier: Option<SetSolver<'a>>,
    ) -> Result<SetSolver<'a>> {
        let Some(shard) = whole.in_memory() else {
            return self.streamed(whole, earlier);
        };
        // A matrix that has been paid for serves for as long as it has all the set.
        let earlier = match earlier {
            Some(SetSolver::Newton(newton)) if newton.narrow.suits(self.set) => {
                return Ok(SetSolver::Newton(newton));
            }
            other => other,
        };
        let has_all_columns = earlier
            .as_ref()
            .and_then(SetSolver::with_all_columns)
            .is_some();
        Ok(
            match self
                .choice
                .in_memory(shard, self.set, self.round, has_all_columns)
            {
                SetMethod::ActiveSet => SetSolver::Newton(Box::new(self.newton(shard, earlier)?)),
                SetMethod::Owlqn => SetSolver::Owlqn(Box::new(self.owlqn(whole, earlier)?)),
                SetMethod::BlockDescent => SetSolver::Blocks(self.blocks(shard, earlier)),
                SetMethod::CoordinateDescent => SetSolver::Sweeps(self.sweeps(shard, earlier)),
            },
        )
    }

    /// The columns of streamed rows are copied before the choice, since only the copy shows what a pass costs. OWL-QN holds the
    /// copy until then, as it costs nothing to set up.
    fn streamed<'a>(
        &self,
        whole: &'a dyn Risk,
        earlier: Option<SetSolver<'a>>,
    ) -> Result<SetSolver<'a>> {
        let wants_matrix =
            |narrow: &Narrow<'_>| self.choice.streams_matrix(narrow.shape(), self.round);
        let earlier = match earlier {
            Some(SetSolver::Newton(newton))
                if newton.narrow.suits(self.set) && wants_matrix(&newton.narrow) =>
            {
                return Ok(SetSolver::Newton(newton));
            }
            Some(SetSolver::Newton(newton)) => {
                Some(SetSolver::Owlqn(Box::new(SetOwlqn::new(newton.narrow))))
            }
            other => other,
        };
        let owlqn = self.owlqn(whole, earlier)?;
        Ok(if wants_matrix(&owlqn.narrow) {
            SetSolver::Newton(Box::new(SetNewton::new(owlqn.narrow)))
        } else {
            SetSolver::Owlqn(Box::new(owlqn))
        })
    }

    fn newton<'a>(
        &self,
        shard: &'a Shard<'a>,
        earlier: Option<SetSolver<'a>>,
    ) -> Result<SetNewton<'a>> {
        let penalty = self.round.penalty;
        let mut earlier = earlier.and_then(|earlier| match earlier {
            SetSolver::Newton(newton) => Some(newton),
            _ => None,
        });
        let looks_ahead = self.round.task == Task::OnAPath;
        let mut set = self.ahead_of(self.set, looks_ahead, MEMBERS_AHEAD);
        if let Some(earlier) = &earlier {
            set.extend(earlier.anchored());
        }
        let mut set = self.slopes.with_whole_groups(penalty, set);
        if !permits_matrix(shard.shape(), penalty, set.len()) {
            set = self.set.to_vec();
            earlier = None;
        }
        let likely = || self.ahead_of(&set, looks_ahead, COLUMNS_AHEAD);
        match earlier {
            Some(earlier) => earlier.follow(shard, &set, likely),
            None => Narrow::new(shard, &set, &likely()).map(SetNewton::new),
        }
    }

    fn owlqn<'a>(
        &self,
        whole: &'a dyn Risk,
        earlier: Option<SetSolver<'a>>,
    ) -> Result<SetOwlqn<'a>> {
        let shape = whole.shape();
        let looks_ahead = self.on_a_path && shape.in_memory && !shape.sparse;
        let likely = || self.ahead_of(self.set, looks_ahead, COLUMNS_AHEAD);
        let earlier = earlier.and_then(|earlier| match earlier {
            SetSolver::Owlqn(owlqn) => Some(owlqn),
            _ => None,
        });
        match earlier {
            Some(earlier) if earlier.narrow.suits(self.set) => Ok(*earlier),
            Some(earlier) => earlier.follow(whole, self.set, likely),
            None => Narrow::new(whole, self.set, &likely()).map(SetOwlqn::new),
        }
    }

    fn blocks<'a>(
        &self,
        shard: &'a Shard<'a>,
        earlier: Option<SetSolver<'a>>,
    ) -> Box<SetBlocks<'a>> {
        let mut blocks = match earlier {
            Some(SetSolver::Blocks(blocks)) => blocks,
            _ => Box::new(SetBlocks::new(shard)),
        };
        let is_on_a_path = self.round.task == Task::OnAPath;
        let shape = shard.shape();
        let has_room =
            shape.rows * shape.layout.features * size_of::<f64>() <= shape.budget.for_method();
        let repays_copy =
            self.round.upcoming.len() >= UPCOMING_FOR_A_WHOLE_COPY && !self.is_screened;
        if is_on_a_path && repays_copy && has_room && !blocks.descent.has_all_columns() {
            blocks.descent.copy_all_columns();
        }
        let looks_ahead = is_on_a_path && !blocks.descent.has_all_columns();
        let set = self.ahead_of(self.set, looks_ahead, MEMBERS_AHEAD);
        blocks.descent.follow(self.round.penalty, &set, || {
            self.ahead_of(&set, looks_ahead, COLUMNS_AHEAD)
        });
        blocks
    }

    fn sweeps<'a>(&self, shard: &'a Shard<'a>, earlier: Option<SetSolver<'a>>) -> SetSweeps<'a> {
        let earlier = earlier.and_then(|earlier| match earlier {
            SetSolver::Sweeps(sweeps) => Some(sweeps),
            _ => None,
        });
        let more = if shard.shape().sparse {
            FETCHED_TO_A_MEMBER * self.set.len() + FEWEST_FETCHED
        } else {
            0
        };
        let likely = || self.slopes.widen(self.round.penalty, self.set, 0.0, more);
        earlier
            .unwrap_or_else(|| SetSweeps::new(shard))
            .follow(self.set, likely)
    }

    /// A set, and if it `looks_ahead`, some `share` more of the unknowns that are likely to join it.
    fn ahead_of(&self, set: &[usize], looks_ahead: bool, share: f64) -> Vec<usize> {
        if !looks_ahead {
            return set.to_vec();
        }
        let count = FEWEST_AHEAD + (share * set.len() as f64) as usize;
        self.slopes
            .widen(self.round.penalty, set, LIKELY_RATIO, count)
    }
}
