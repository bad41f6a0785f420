//! The minimum of a quadratic plus the penalty, where the Hessian is a matrix.

use super::active_set::solve_active_set;
use super::free_factor::FreeFactor;
use super::group_newton::solve_groups;
use super::matrix_model::MatrixModel;
use super::model_step::{ModelStep, floored};
use crate::solver::certify::Coordinate;

/// The most members whose Hessian is formed: 72 MB, and half a second to factorise.
pub(crate) const LARGEST_MATRIX: usize = 3000;

/// Without groups it is exact. With them, it is as close as is useful for reaching a gap of `target`.
///
/// Where the matrix leaves the model without a minimum, its diagonal is raised. `kept` is a factor that an earlier
/// solve with the same matrix has left.
pub(crate) fn matrix_step(
    model: MatrixModel<'_>,
    target: f64,
    kept: &mut Option<FreeFactor>,
) -> ModelStep {
    let true_diagonal = model.hessian.diagonal();
    let mut diagonal = true_diagonal.clone();
    diagonal
        .iter_mut()
        .zip(model.gradient)
        .for_each(|(h, &slope)| *h = floored(*h, slope, model.value));
    let mut damping = 0.0_f64;
    loop {
        let raised = (diagonal != true_diagonal).then(|| {
            let mut raised = model.hessian.clone();
            raised.set_diagonal(&diagonal);
            raised
        });
        let (mut point, mut own) = (
            MatrixModel {
                hessian: raised.as_ref().unwrap_or(model.hessian),
                ..model
            }
            .start(),
            None,
        );
        let factor = if raised.is_some() {
            &mut own
        } else {
            &mut *kept
        };
        if model.terms.iter().any(|term| term.is_grouped()) {
            solve_groups(&mut point, target, factor);
        } else {
            solve_active_set(&mut point, factor);
        }
        if point.is_convex() || damping >= 1.0 {
            let coordinate = |j: usize| Coordinate {
                term: model.terms[j],
                from: model.w[j],
                to: point.x[j],
                step: point.step[j],
                // What was added to the diagonal is no part of the dual point.
                negative_gradient: (diagonal[j] - true_diagonal[j]) * point.step[j]
                    - point.slopes[j],
                curvature: diagonal[j],
            };
            // A damped step says nothing of how far the minimum is.
            let curvature = if damping > 0.0 {
                f64::INFINITY
            } else {
                point.step_curvature()
            };
            return ModelStep {
                coordinates: (0..model.w.len()).map(coordinate).collect(),
                curvature,
            };
        }
        // Rounding has left the matrix indefinite.
        damping = (1e4 * damping).max(1e-12);
        diagonal *= 1.0 + damping;
    }
}
