//! From a point and a step to a bound on the gap, or to a direction of separation.

mod dual_feasibility;
mod dual_point;
mod duality;
mod exact_newton;
mod facial_reduction;
mod findings;
mod margin_checks;
mod separation;
mod smooth;
#[cfg(test)]
mod smooth_tests;
mod step_end;
mod thresholds;
mod truncated_newton;

pub(crate) use dual_feasibility::{Prediction, looseness};
pub(crate) use dual_point::{Balanced, DualPoint};
pub(crate) use duality::{Coordinate, GRADIENT_ROUNDING, duality_gap};
pub(crate) use exact_newton::ExactNewton;
pub(crate) use facial_reduction::Existence;
pub(crate) use findings::{Evidence, Excess, Findings, Goal, Step, VanishingCurvature, Watcher};
pub(crate) use separation::Separation;
pub(crate) use smooth::{prove, prove_by_gradient, ridge_gap};
pub(crate) use step_end::{BaseSlopes, Keep, LaggedStep, StepEnd};
pub(crate) use truncated_newton::{preconditioned_newton, truncated_newton};
