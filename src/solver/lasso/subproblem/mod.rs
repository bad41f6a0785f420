//! The subproblem of proximal Newton: the minimum of a quadratic model plus the penalty.

mod active_set;
pub(super) mod coordinate_descent;
pub(super) mod free_factor;
mod group_newton;
pub(super) mod matrix_model;
pub(super) mod matrix_step;
pub(super) mod model_step;
pub(super) mod norms;
pub(super) mod quadratic;
mod radial;
mod sweep;
