//! From a point and a step to a bound on the gap, or to a direction of separation.

mod arrival;
mod dual_feasibility;
mod dual_point;
mod duality;
mod exact_newton;
mod facial_reduction;
mod findings;
mod implicit_dual;
mod margin_checks;
mod separation;
mod smooth;
#[cfg(test)]
mod smooth_tests;
mod thresholds;
mod truncated_newton;

pub(crate) use arrival::{Arrival, Departure, Origin, Wanted};
pub(crate) use dual_feasibility::{Prediction, looseness};
pub(crate) use dual_point::DualPoint;
pub(crate) use duality::{Coordinate, GRADIENT_ROUNDING, duality_gap};
pub(crate) use exact_newton::ExactNewton;
pub(crate) use facial_reduction::Existence;
pub(crate) use findings::{Evidence, Excess, Fading, Findings, Goal, Step, Watcher};
pub(crate) use implicit_dual::ImplicitDual;
pub(crate) use separation::Separation;
pub(crate) use smooth::{prove, prove_by_gradient, ridge_gap};
pub(crate) use truncated_newton::{preconditioned_newton, truncated_newton};
