//! The subproblem of proximal Newton: the minimum of the loss's quadratic model plus the penalty.
//!
//! | the Hessian is | solver |
//! |---|---|
//! | a matrix | [`matrix_step`]: an active-set method, or with groups, sweeps and Newton steps in turn |
//! | read from columns | [`coordinate_descent`] |

mod active_set;
mod anderson;
mod coordinate_descent;
mod free_factor;
mod group_newton;
mod matrix_model;
mod matrix_step;
mod model_step;
mod norms;
mod quadratic;
mod radial;
mod sweep;

pub(super) use anderson::AndersonMix;
pub(super) use coordinate_descent::coordinate_descent;
pub(super) use free_factor::FreeFactor;
pub(super) use matrix_model::MatrixModel;
pub(super) use matrix_step::{LARGEST_MATRIX, matrix_step};
pub(super) use model_step::{ModelStep, VALUE_ROUNDING, floored};
pub(super) use norms::Norms;
pub(super) use quadratic::{Member, Quadratic};
pub(super) use sweep::{Axes, Axis, Swept, group_violation, sweep};
