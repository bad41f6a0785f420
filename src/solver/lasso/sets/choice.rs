//! The choice of solver on a working set.

use super::narrow::SetShape;
use crate::solver::lasso::subproblem::matrix_step::LARGEST_MATRIX;
use crate::solver::penalty::Penalty;
use crate::solver::risk::{ProblemInfo, Shape};

/// The time for each entry of the matrix, in all the solves of a round.
const SOLVES: f64 = 12.0;

/// A matrix that takes less than this, in nanoseconds, is quicker than copying columns one by one.
const QUICK_MATRIX: f64 = 2e5;

/// Below this cost of a pass, in nanoseconds, OWL-QN's own vectors take longer than its passes.
const OWLQN_PASS: f64 = 5e4;

/// What solves a set whose matrix is dear, from the quickest to the surest. Data on which one has faltered gets the next, for the rest of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SetSolver {
    Owlqn,
    CoordinateDescent,
    ActiveSet,
}

impl SetSolver {
    /// OWL-QN's proof needs a loss with a closed gap, and a penalty on every feature. Dense columns without groups are quicker by sweeps.
    pub fn first(info: &ProblemInfo<'_>, penalty: &Penalty) -> Self {
        let provable = info.properties.has_closed_gap() && !penalty.leaves_any_free();
        let serves = info.shape.sparse || penalty.groups.is_some();
        if serves && info.shape.pass_cost() > OWLQN_PASS && provable {
            Self::Owlqn
        } else {
            Self::CoordinateDescent
        }
    }
}

/// Whether the Hessian of some members may be formed.
pub(super) fn permits_matrix(shape: Shape, penalty: &Penalty, members: usize) -> bool {
    // A solve with groups holds five matrices for the usual three.
    let size = if penalty.groups.is_some() {
        members * 13 / 10
    } else {
        members
    };
    members <= LARGEST_MATRIX && shape.budget.permits_matrix(size)
}

/// What a round is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    /// Finding more members.
    Rough,
    Final,
    /// The same, from the solution for a neighbouring penalty.
    OnAPath,
}

impl Task {
    /// The Newton steps that gain nothing after which a round ends, even without a proof. The monitor then looks for
    /// separation: many more would take the separated rows so far out that rounding hides them.
    pub fn small_steps(self) -> usize {
        if self == Self::Rough { 1 } else { 8 }
    }
}

/// The passes that a matrix would save OWL-QN for each penalty, where that has `lately` taken some.
pub(super) fn passes_saved(penalty: &Penalty, lately: f64) -> f64 {
    /// The matrix's steps take passes too.
    const SHARE: f64 = 0.7;
    /// On easy data: without groups, and with them, whose solves with a matrix take longer.
    const FEWEST: [f64; 2] = [24.0, 8.0];
    (SHARE * lately).max(FEWEST[usize::from(penalty.groups.is_some())])
}

/// Whether a matrix is quicker than a `solver` that does without. On a path, it would save OWL-QN `owlqn_passes`.
pub(super) fn repays_matrix(
    set: SetShape,
    task: Task,
    solver: SetSolver,
    owlqn_passes: f64,
) -> bool {
    // The matrices that a round forms, and the passes that it would take by OWL-QN or by serial sweeps.
    let (matrices, passes) = match task {
        Task::Rough => (2.0, [10.0, 30.0]),
        Task::Final => (1.5, [80.0, 240.0]),
        Task::OnAPath => (0.2, [owlqn_passes, 400.0]),
    };
    let passes = passes[usize::from(solver != SetSolver::Owlqn)];
    let cost = matrices * set.newton_cost + SOLVES * (set.members as f64).powi(2);
    set.columns.budget.holds_matrix(set.members)
        && cost <= QUICK_MATRIX.max(passes * set.columns.pass_cost())
}

/// About as many sweeps as a few steps with the matrix would cost, if there may be one.
pub(super) fn sweeps_allowed(shape: Shape, penalty: &Penalty, members: usize) -> Option<usize> {
    let sweeps = if shape.sparse {
        100 + members / 4
    } else {
        10 + members / 30 + members * members / (20 * shape.rows)
    };
    permits_matrix(shape, penalty, members).then_some(sweeps)
}
