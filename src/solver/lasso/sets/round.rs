//! What a round is asked for, and what it finds.

use super::slopes::Candidate;
use crate::outcomes::Method;
use crate::solver::certify::{DualPoint, Evidence, Excess, Goal};
use crate::solver::penalty::Penalty;

/// What one solve on a set, with its check, is to reach.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub penalty: &'a Penalty,
    /// The `(l1, l2)` that a path will ask for next.
    pub upcoming: &'a [(f64, f64)],
    /// For the gap on the set.
    pub goal: Goal<'a>,
    pub task: Task,
}

/// What a round is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    /// Finding more members, for which a guess at the gap will do.
    Rough,
    /// Reaching the fit's tolerance.
    Final,
    /// The same, from the solution for a neighbouring penalty.
    OnAPath,
}

impl Task {
    /// The Newton steps that gain nothing after which a round ends, even without a proof. The monitor then looks for
    /// separation: many more would take the separated rows so far out that rounding hides them.
    pub(super) fn most_small_steps(self) -> usize {
        match self {
            Self::Rough => 1,
            Self::Final | Self::OnAPath => 8,
        }
    }
}

/// Where a solver has got to on a set.
pub(super) struct SetSolution {
    /// The members' values.
    pub w: Vec<f64>,
    pub value: f64,
    /// If it has slopes, they are for the whole data's rows in their own order.
    pub dual: DualPoint,
    /// On the set alone.
    pub excess: Option<Excess>,
    /// Whether the solver has given up, so that a surer one should take over.
    pub has_faltered: bool,
}

impl SetSolution {
    pub fn meets(&self, goal: Goal<'_>) -> bool {
        self.excess
            .is_some_and(|excess| goal.is_met(excess, self.value))
    }
}

/// What the check makes of a solution.
pub(crate) struct Verdict {
    pub value: f64,
    /// On the whole problem.
    pub excess: Option<Excess>,
    /// The number of unknowns outside the set that violate the KKT conditions.
    pub violators: usize,
    /// The largest violation, relative to `l1`.
    pub worst_violation: f64,
    pub method: Method,
}

impl Verdict {
    /// The set's own gap has dealt with its members, so only the `violators` outside it can still spoil the dual point.
    pub(super) fn new(
        solution: &SetSolution,
        method: Method,
        violators: &[Candidate],
        goal: Goal<'_>,
    ) -> Self {
        /// An estimate stands beside one slight violator to so many members, as those would hardly move a score.
        const MEMBERS_TO_A_VIOLATOR: usize = 50;
        const SLIGHT: f64 = 0.1;
        let violations = violators.iter().map(|violator| violator.ratio - 1.0);
        let worst_violation = violations.fold(0.0, f64::max);
        let are_slight = goal.takes_estimates
            && violators.len() <= solution.w.len() / MEMBERS_TO_A_VIOLATOR
            && worst_violation <= SLIGHT;
        let excess = match solution.excess {
            Some(excess) if violators.is_empty() => Some(excess),
            Some(excess) if are_slight && excess.evidence == Evidence::SolvedStep => Some(excess),
            _ => None,
        };
        Self {
            value: solution.value,
            excess,
            violators: violators.len(),
            worst_violation,
            method,
        }
    }

    pub(super) fn meets(&self, goal: Goal<'_>) -> bool {
        self.excess
            .is_some_and(|excess| goal.is_met(excess, self.value))
    }
}
