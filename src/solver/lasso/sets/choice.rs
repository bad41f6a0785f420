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
const COUNT_DECAY: f64 = 0.8;

/// The share of OWL-QN's passes that a matrix saves. Its own steps take the rest.
const SAVED_SHARE: f64 = 0.7;

/// The passes that it saves even on easy data: without groups, and with them, whose solves with a matrix take longer.
const FEWEST_SAVED: f64 = 24.0;
const FEWEST_SAVED_WITH_GROUPS: f64 = 8.0;

/// Block descent runs on one thread, so each of its passes counts as this many.
const SERIAL: f64 = 3.0;

/// Those that a penalty takes with a matrix too. Block descent needs no more on easy data.
const PASSES_BESIDE_A_MATRIX: f64 = 3.0;

/// Once it has crawled, it gets another turn where a matrix costs this many times the passes that it was allowed.
const AFTER_CRAWLING: f64 = 3.0;

/// From the quickest on a large set to the surest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum SetMethod {
    Owlqn,
    BlockDescent,
    CoordinateDescent,
    ActiveSet,
}

/// What a path has learnt about which method suits its data.
pub(super) struct Choice {
    /// What solves a set whose matrix is dear. Data on which it has faltered gets the next, for the rest of a path.
    pub method: SetMethod,
    /// Whether a set whose matrix is cheap gets that in its place.
    pub prefers_matrix: bool,
    /// The passes that it has lately taken for a penalty.
    passes: f64,
    /// What block descent is taken to need at least, since it has crawled.
    crawling_passes: f64,
}

impl Choice {
    /// OWL-QN and block descent need a penalty on every feature for their proofs, and a loss with a closed gap.
    pub fn new(info: &ProblemInfo<'_>, penalty: &Penalty) -> Self {
        let shape = info.shape;
        let is_provable = info.properties.has_closed_gap() && !penalty.leaves_any_free();
        let is_dense = shape.in_memory && !shape.sparse && penalty.l1 > 0.0;
        // Block descent suits a group that it can diagonalise, on one output. A softmax's moves every class's rows.
        let has_own_l1 =
            |column| penalty.column(column).is_grouped() && penalty.column(column).l1 > 0.0;
        let has_awkward_groups = penalty.groups.is_some()
            && (!is_dense
                || shape.layout.outputs > 1
                || (0..shape.layout.features).any(has_own_l1));
        let suits_owlqn = shape.sparse || has_awkward_groups;
        // They cannot shift a column's classes together.
        let sweeps_crawl = shape.layout.is_multinomial();
        Self {
            method: if is_provable
                && suits_owlqn
                && (shape.pass_cost() > OWLQN_PASS || sweeps_crawl)
            {
                SetMethod::Owlqn
            } else if is_provable && is_dense {
                SetMethod::BlockDescent
            } else {
                SetMethod::CoordinateDescent
            },
            prefers_matrix: true,
            passes: 0.0,
            crawling_passes: 0.0,
        }
    }

    /// Block descent that `has_all_columns` also spares each check its pass, which a matrix then has to repay too.
    pub fn in_memory(
        &self,
        shard: &Shard<'_>,
        set: &[usize],
        round: Round<'_>,
        has_all_columns: bool,
    ) -> SetMethod {
        if set.is_empty() {
            // Only sweeps can do without a member.
            return SetMethod::CoordinateDescent;
        }
        let spared = if has_all_columns {
            shard.shape().pass_cost()
        } else {
            0.0
        };
        let repays =
            || self.repays_matrix(SetShape::of(shard, set), round.penalty, round.task, spared);
        let wants_matrix =
            || self.method == SetMethod::ActiveSet || (self.prefers_matrix && repays());
        if permits_matrix(shard.shape(), round.penalty, set.len()) && wants_matrix() {
            SetMethod::ActiveSet
        } else if self.method < SetMethod::CoordinateDescent {
            self.method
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
                && self.repays_matrix(set, round.penalty, task, 0.0));
        is_quicker && permits_matrix(set.columns, round.penalty, set.members)
    }

    /// Whether a matrix is quicker than the method that does without, and that has `spared` some other time.
    fn repays_matrix(&self, set: SetShape, penalty: &Penalty, task: Task, spared: f64) -> bool {
        let without = self.passes_of_a_round(penalty, task) * set.columns.pass_cost();
        set.columns.budget.holds_matrix(set.members)
            && spared + matrix_cost(set, task) <= QUICK_MATRIX.max(without)
    }

    /// About the passes that a matrix would save, as measured on the race's workloads. A rough round stops early, and on a path the
    /// count is known from the penalties before.
    fn passes_of_a_round(&self, penalty: &Penalty, task: Task) -> f64 {
        let fewest_saved = if penalty.groups.is_some() {
            FEWEST_SAVED_WITH_GROUPS
        } else {
            FEWEST_SAVED
        };
        let [rough, last, on_a_path] = match self.method {
            SetMethod::Owlqn => [10.0, 80.0, (SAVED_SHARE * self.passes).max(fewest_saved)],
            SetMethod::BlockDescent => [8.0, 40.0, SERIAL * (self.passes - PASSES_BESIDE_A_MATRIX)]
                .map(|passes| passes.max(self.crawling_passes)),
            // Serial sweeps, in the time of as many passes.
            SetMethod::CoordinateDescent | SetMethod::ActiveSet => [30.0, 240.0, 400.0],
        };
        match task {
            Task::Rough => rough,
            Task::Final => last,
            Task::OnAPath => on_a_path,
        }
    }

    /// Takes note of what a method without a matrix has needed for a penalty of a path.
    pub fn note_passes(&mut self, passes: f64) {
        self.passes = passes.max(COUNT_DECAY * self.passes);
    }

    /// Takes note that block descent has faltered on a set. Returns whether that set now gets a matrix.
    pub fn note_crawl(&mut self, shard: &Shard<'_>, set: &[usize], round: Round<'_>) -> bool {
        let allowed = most_block_passes(shard, round.penalty, set, round.task);
        self.crawling_passes = self.crawling_passes.max(AFTER_CRAWLING * allowed);
        self.in_memory(shard, set, round, false) == SetMethod::ActiveSet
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

/// The passes over a set after which block descent counts as crawling: as many as a round with the matrix would cost.
pub(super) fn most_block_passes(
    shard: &Shard<'_>,
    penalty: &Penalty,
    set: &[usize],
    task: Task,
) -> f64 {
    const WITHOUT_MATRIX: f64 = 2000.0;
    if !permits_matrix(shard.shape(), penalty, set.len()) {
        return WITHOUT_MATRIX;
    }
    // A path that changes over has to form its first matrix.
    let task = if task == Task::Rough {
        task
    } else {
        Task::Final
    };
    let set = SetShape::of(shard, set);
    2.0 * PASSES_BESIDE_A_MATRIX + matrix_cost(set, task) / set.columns.pass_cost()
}

/// The time for a round by the active-set method.
fn matrix_cost(set: SetShape, task: Task) -> f64 {
    // On a path, one matrix serves about five penalties.
    let matrices = match task {
        Task::Rough => 2.0,
        Task::Final => 1.5,
        Task::OnAPath => 0.2,
    };
    matrices * set.newton_cost + SOLVE_COST_PER_ENTRY * (set.members as f64).powi(2)
}
