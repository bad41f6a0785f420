//! L1 penalties, groups and bounds. Each part uses only those before it:
//!
//! | part | job |
//! |---|---|
//! | `subproblem` | the minimum of a quadratic model plus the penalty |
//! | `newton` | proximal Newton: the one loop of steps, and its two kinds of model |
//! | `owlqn` | L-BFGS within an orthant |
//! | `blocks` | block coordinate descent on dense columns |
//! | `sets` | working sets: who is in one, what solves it, and the check on all the others |

mod blocks;
mod extrapolation;
mod newton;
mod owlqn;
mod sets;
mod subproblem;
mod subset;

pub(crate) use extrapolation::extrapolate;
pub(crate) use newton::{
    ByMatrix, Iterate, KeptHessian, PathHistory, Position, Proofs, StoppingRule, proximal_newton,
};
pub(crate) use sets::{Continuation, OnGradientSets, Round, Schedule, SetMethod, Task, WorkingSet};
pub(crate) use subset::Subset;
