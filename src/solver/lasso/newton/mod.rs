//! Proximal Newton (Lee, Sun and Saunders 2014): each step minimises the loss's quadratic model plus the exact penalty.
//!
//! There is one loop, [`proximal_newton`]. It is given the model, whose Hessian is a matrix ([`ByMatrix`]) or is read from
//! columns ([`BySweeps`]), and the rule that stops it: the fit's monitor, or the gap on a working set ([`solve_on_set`]).

mod aging;
mod by_matrix;
mod by_sweeps;
mod iteration;
mod kept_hessian;
mod path_history;
mod predictor;
mod sampling;

pub(crate) use by_matrix::{ByMatrix, Iterate, MatrixStep, Proofs};
pub(super) use by_sweeps::BySweeps;
pub(crate) use iteration::{NewtonModel, Position, StoppingRule, proximal_newton};
pub(super) use iteration::{NewtonStep, solve_on_set};
pub(crate) use kept_hessian::KeptHessian;
pub(crate) use path_history::PathHistory;
