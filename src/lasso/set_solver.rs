//! The choice of solver on a working set.

use super::active_set::{LARGEST_MATRIX, solve_active_set};
use super::coordinate_descent::coordinate_descent;
use super::model_step::ModelStep;
use super::quadratic::Quadratic;
use crate::base::Method;
use crate::certify::Goal;
use crate::loss::Family;
use crate::penalty::Penalty;
use crate::risk::{Outline, Shape};

/// With this few members, the matrix costs no more than some sweeps.
const SMALL_MATRIX: usize = 64;

/// The sweeps for one step where there is no matrix to fall back on.
const MOST_SWEEPS: usize = 5000;

/// Below this cost of a pass, in nanoseconds, OWL-QN's own vectors take longer than its passes.
const OWLQN_PASS: f64 = 5e4;

/// From the quickest to the surest. Data on which one has faltered gets the next, for the rest of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SetSolver {
    Owlqn,
    CoordinateDescent,
    ActiveSet,
}

impl SetSolver {
    /// OWL-QN's proof needs a built-in loss, and a penalty on every feature.
    pub fn first(outline: &Outline<'_>, penalty: &Penalty) -> Self {
        let provable = outline.family != Family::Unknown && !penalty.leaves_any_free();
        if outline.shape.sparse && outline.shape.pass_cost() > OWLQN_PASS && provable {
            Self::Owlqn
        } else {
            Self::CoordinateDescent
        }
    }

    /// Minimises a quadratic model plus the penalty from `w`. Also returns the method that did.
    pub(super) fn step(&mut self, model: &Quadratic<'_>, w: &[f64], goal: Goal<'_>) -> (ModelStep, Method) {
        let size = w.len();
        if size > LARGEST_MATRIX || (size > SMALL_MATRIX && *self != Self::ActiveSet) {
            match coordinate_descent(model, w, goal, sweeps_allowed(model.shard.shape(), size)) {
                Err(_) if size <= LARGEST_MATRIX => *self = Self::ActiveSet,
                Ok(step) | Err(step) => return (step, Method::CoordinateDescent),
            }
        }
        let terms: Vec<_> = model.members.iter().map(|member| member.term).collect();
        (
            solve_active_set(
                model.matrix(),
                &|z| Some(model.times(z)),
                &model.gradient,
                w,
                &terms,
                &model.whole_columns(),
                model.value,
            ),
            Method::ActiveSet,
        )
    }
}

/// About as many sweeps as a few steps with the matrix would cost.
fn sweeps_allowed(shape: Shape, members: usize) -> usize {
    if members > LARGEST_MATRIX {
        MOST_SWEEPS
    } else if shape.sparse {
        100 + members / 4
    } else {
        10 + members / 30 + members * members / (20 * shape.rows)
    }
}
