//! Which method solves a working set. The choice only steers speed.

use super::round::{Round, Task};
use super::set_shape::SetShape;
use crate::solver::lasso::subproblem::LARGEST_MATRIX;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{ProblemInfo, Shape, Shard};

/// The nanoseconds for each entry of the matrix, in all the solves of a round.
const SOLVE_COST_PER_ENTRY: f64 = 12.0;

/// A matrix that takes less than this, in nanoseconds, is quicker than copying columns one by one.
const QUICK_MATRIX: f64 = 2e5;

/// Each shard forms the matrix anew and each worker sends it, so beyond this many members OWL-QN's sums are cheaper.
const LARGEST_STREAMED_MATRIX: usize = 400;

/// Below this cost of a pass, in nanoseconds, OWL-QN's own vectors take longer than its passes.
const OWLQN_PASS: f64 = 5e4;

/// One quick solve, such as that for a late member, says little of the next. This much of the earlier count stands.
const OWLQN_COUNT_DECAY: f64 = 0.8;

/// The share of OWL-QN's passes that a matrix saves. Its own steps take the rest.
const SAVED_SHARE: f64 = 0.7;

/// The passes that it saves even on easy data: without groups, and with them, whose solves with a matrix take longer.
const FEWEST_SAVED: f64 = 24.0;
const FEWEST_SAVED_WITH_GROUPS: f64 = 8.0;

/// From the quickest on a large set to the surest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum SetMethod {
    Owlqn,
    CoordinateDescent,
    ActiveSet,
}

/// What a path has learnt about which method suits its data.
pub(super) struct Choice {
    /// What solves a set whose matrix is dear. Data on which it has faltered gets the next, for the rest of a path.
    pub method: SetMethod,
    /// Whether a set whose matrix is cheap gets that in its place.
    pub prefers_matrix: bool,
    /// The passes that OWL-QN has lately taken for a penalty.
    owlqn_passes: f64,
}

/// About what a round takes by each method, as measured on the race's workloads. A rough round stops early. On a path, one matrix
/// serves about five penalties, and OWL-QN's count is known from the penalties before.
struct RoundCost {
    /// The matrices that an active-set solve forms.
    matrices: f64,
    /// The passes of OWL-QN that those would save.
    owlqn_passes: f64,
    /// Serial sweeps, in the time of as many passes.
    sweep_passes: f64,
}

impl Choice {
    /// OWL-QN's proof needs a loss with a closed gap, and a penalty on every feature. Dense columns without groups are
    /// quicker by sweeps.
    pub fn new(info: &ProblemInfo<'_>, penalty: &Penalty) -> Self {
        let is_provable = info.properties.has_closed_gap() && !penalty.leaves_any_free();
        let is_quick =
            (info.shape.sparse || penalty.groups.is_some()) && info.shape.pass_cost() > OWLQN_PASS;
        Self {
            method: if is_provable && is_quick {
                SetMethod::Owlqn
            } else {
                SetMethod::CoordinateDescent
            },
            prefers_matrix: true,
            owlqn_passes: 0.0,
        }
    }

    pub fn in_memory(&self, shard: &Shard<'_>, set: &[usize], round: Round<'_>) -> SetMethod {
        if set.is_empty() {
            // Only sweeps can do without a member.
            return SetMethod::CoordinateDescent;
        }
        let repays = || self.repays_matrix(SetShape::of(shard, set), round.penalty, round.task);
        let wants_matrix =
            || self.method == SetMethod::ActiveSet || (self.prefers_matrix && repays());
        if permits_matrix(shard.shape(), round.penalty, set.len()) && wants_matrix() {
            SetMethod::ActiveSet
        } else if self.method == SetMethod::Owlqn {
            SetMethod::Owlqn
        } else {
            SetMethod::CoordinateDescent
        }
    }

    /// Whether a set of streamed rows gets a matrix. They cannot be swept, so OWL-QN is all else that there is.
    pub fn streams_matrix(&self, set: SetShape, round: Round<'_>) -> bool {
        // It does not outlast the set, so it has to repay itself as for a single fit.
        let task = match round.task {
            Task::Rough => Task::Rough,
            Task::Final | Task::OnAPath => Task::Final,
        };
        let is_quicker = self.method != SetMethod::Owlqn
            || (set.members <= LARGEST_STREAMED_MATRIX
                && self.repays_matrix(set, round.penalty, task));
        is_quicker && permits_matrix(set.columns, round.penalty, set.members)
    }

    /// Whether a matrix is quicker than the method that does without.
    fn repays_matrix(&self, set: SetShape, penalty: &Penalty, task: Task) -> bool {
        let round = self.round_cost(penalty, task);
        let passes = if self.method == SetMethod::Owlqn {
            round.owlqn_passes
        } else {
            round.sweep_passes
        };
        let cost =
            round.matrices * set.newton_cost + SOLVE_COST_PER_ENTRY * (set.members as f64).powi(2);
        set.columns.budget.holds_matrix(set.members)
            && cost <= QUICK_MATRIX.max(passes * set.columns.pass_cost())
    }

    fn round_cost(&self, penalty: &Penalty, task: Task) -> RoundCost {
        let fewest_saved = if penalty.groups.is_some() {
            FEWEST_SAVED_WITH_GROUPS
        } else {
            FEWEST_SAVED
        };
        match task {
            Task::Rough => RoundCost {
                matrices: 2.0,
                owlqn_passes: 10.0,
                sweep_passes: 30.0,
            },
            Task::Final => RoundCost {
                matrices: 1.5,
                owlqn_passes: 80.0,
                sweep_passes: 240.0,
            },
            Task::OnAPath => RoundCost {
                matrices: 0.2,
                owlqn_passes: (SAVED_SHARE * self.owlqn_passes).max(fewest_saved),
                sweep_passes: 400.0,
            },
        }
    }

    /// Takes note of what OWL-QN has needed for a penalty of a path.
    pub fn note_owlqn_passes(&mut self, passes: f64) {
        self.owlqn_passes = passes.max(OWLQN_COUNT_DECAY * self.owlqn_passes);
    }

    /// Goes over to a method, if it is a surer one than this. Returns whether it is.
    pub fn fall_back_on(&mut self, method: SetMethod) -> bool {
        let is_surer = method > self.method;
        if is_surer {
            self.method = method;
        }
        is_surer
    }
}

/// Whether the Hessian of some members may be formed.
pub(super) fn permits_matrix(shape: Shape, penalty: &Penalty, members: usize) -> bool {
    // A solve with groups holds five matrices for the usual three, which is as much as a side of 1.3 times the length.
    let size = if penalty.groups.is_some() {
        members * 13 / 10
    } else {
        members
    };
    members <= LARGEST_MATRIX && shape.budget.permits_matrix(size)
}

/// About as many sweeps as a few steps with the matrix would cost, if there may be one.
pub(super) fn sweeps_allowed(shape: Shape, penalty: &Penalty, members: usize) -> Option<usize> {
    let sweeps = if shape.sparse {
        100 + members / 4
    } else {
        // Those for the steps' own passes, for forming the matrix, and for factorising it.
        10 + members / 30 + members * members / (20 * shape.rows)
    };
    permits_matrix(shape, penalty, members).then_some(sweeps)
}
