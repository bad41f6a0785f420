//! The solver: from a loss on some rows and a penalty to a point whose gap is proved.
//!
//! It may use `outcomes`, `kernel`, `inputs` and `losses`, and knows nothing of labels, settings or models. Its parts are private, and
//! each uses only those before it:
//!
//! | part | job |
//! |---|---|
//! | `risk` | the loss, averaged over rows in memory or anywhere else |
//! | `penalty` | the L1 and L2 terms, groups and bounds. A new penalty starts here |
//! | `step` | directions and step lengths |
//! | `certify` | a bound on the gap, or a direction of separation |
//! | `lasso` | working sets, and the solvers on a set |
//! | `monitor` | the stopping rule, the observer and the history |
//! | `auto` | the choice of method, and the loop of each |

mod auto;
mod certify;
#[cfg(test)]
mod fixtures;
mod lasso;

mod monitor;
mod penalty;
mod risk;
mod step;

#[cfg(test)]
pub(crate) use auto::{Form, Plan};
pub(crate) use auto::{
    LassoState, Route, run_joint_newton, run_newton, run_newton_cg, run_preconditioned_lbfgs,
    shared_start, start_in_row_space,
};
pub(crate) use certify::{Evidence, ExactNewton, Excess, Findings, truncated_newton};
pub(crate) use lasso::extrapolate;
#[cfg(test)]
pub(crate) use lasso::{SetMethod, WorkingSet};
pub(crate) use monitor::{Monitor, Observer, Stopping};
pub use penalty::PenaltyTerm;
pub(crate) use penalty::{Parabola, Penalty, dual_norm, group_minimizer, groups};
pub(crate) use risk::{
    Gather, JointRisk, Layout, MemoryBudget, ProblemInfo, Risk, RowSum, Shape, Shard, Spread,
    Structure, Summand, Thinned, Tie, Tile, check_hessian_size, choose_centre,
};
pub use risk::{Objective, check_objective};
pub(crate) use step::{
    Composite, Cuts, HessianFactor, Jacobi, LOOSE, LazyIterate, Point, RowBasis, RowSpace,
    SecantPairs, Smooth, backtrack, damped_newton, wolfe,
};
