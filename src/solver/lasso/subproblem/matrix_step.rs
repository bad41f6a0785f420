//! The minimum of a quadratic plus the penalty, where the Hessian is a matrix.
//!
//! Where the matrix leaves the model without a minimum, its diagonal is raised, as by Levenberg and Marquardt.

use nalgebra::DVector;

use super::active_set::solve_active_set;
use super::free_factor::FreeFactor;
use super::group_newton::solve_groups;
use super::matrix_model::{MatrixModel, ModelPoint};
use super::model_step::{ModelStep, floored};
use crate::solver::certify::Coordinate;

/// The most members whose Hessian is formed: 72 MB, and half a second to factorise.
pub(crate) const LARGEST_MATRIX: usize = 3000;

/// The share by which the diagonal is first raised, which is a little more than its rounding.
const FIRST_DAMPING: f64 = 1e-12;

/// Each try takes a factorisation, so four of them go all the way to doubling the diagonal.
const DAMPING_GROWTH: f64 = 1e4;

/// Without groups it is exact. With them, it is as close as is useful for reaching a gap of `target`.
///
/// `kept` is a factor that an earlier solve with the same matrix has left.
pub(crate) fn matrix_step(
    model: MatrixModel<'_>,
    target: f64,
    kept: &mut Option<FreeFactor>,
) -> ModelStep {
    let true_diagonal = model.hessian.diagonal();
    let mut diagonal = true_diagonal.clone();
    for (h, &slope) in diagonal.iter_mut().zip(model.gradient) {
        *h = floored(*h, slope, model.value);
    }
    let mut damping = 0.0;
    loop {
        let mut raised;
        let point = if diagonal == true_diagonal {
            solve(model, target, kept)
        } else {
            raised = model.hessian.clone();
            raised.set_diagonal(&diagonal);
            solve(
                MatrixModel {
                    hessian: &raised,
                    ..model
                },
                target,
                &mut None,
            )
        };
        if point.is_convex() || damping >= 1.0 {
            return ModelStep {
                coordinates: coordinates(&point, &true_diagonal),
                // A damped step says nothing of how far the minimum is.
                curvature: if damping > 0.0 {
                    f64::INFINITY
                } else {
                    point.step_curvature()
                },
            };
        }
        // Rounding has left the matrix indefinite.
        damping = FIRST_DAMPING.max(DAMPING_GROWTH * damping);
        diagonal *= 1.0 + damping;
    }
}

fn solve<'a>(
    model: MatrixModel<'a>,
    target: f64,
    factor: &mut Option<FreeFactor>,
) -> ModelPoint<'a> {
    let mut point = model.start();
    if model.terms.iter().any(|term| term.is_grouped()) {
        solve_groups(&mut point, target, factor);
    } else {
        solve_active_set(&mut point, factor);
    }
    point
}

/// Of the step to a point, on a model whose diagonal may have been raised.
fn coordinates(point: &ModelPoint<'_>, true_diagonal: &DVector<f64>) -> Vec<Coordinate> {
    let model = point.model;
    let coordinate = |j: usize| {
        let curvature = model.hessian[(j, j)];
        Coordinate {
            term: model.terms[j],
            from: model.w[j],
            to: point.x[j],
            step: point.step[j],
            // What was added to the diagonal is no part of the dual point.
            negative_gradient: (curvature - true_diagonal[j]) * point.step[j] - point.slopes[j],
            curvature,
        }
    };
    (0..model.w.len()).map(coordinate).collect()
}
