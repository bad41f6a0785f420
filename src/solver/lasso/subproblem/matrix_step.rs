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

/// Without groups it is exact, unless it is large and would take long. With them, it is as close as is useful for reaching a gap
/// of `target`.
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

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;
    use crate::solver::fixtures::{assert_near, member, random_matrix, soft_threshold, term};
    use crate::solver::penalty::PenaltyTerm;

    /// The minimum of `‖y − X·w‖²/2` plus the terms, from zero.
    fn minimum(
        x: &DMatrix<f64>,
        y: &DVector<f64>,
        terms: &[PenaltyTerm],
        kept: &mut Option<FreeFactor>,
    ) -> Vec<f64> {
        let gradient = -x.tr_mul(y);
        let model = MatrixModel {
            hessian: &x.tr_mul(x),
            product: &|z| Some(x.tr_mul(&(x * DVector::from_column_slice(z))).data.into()),
            gradient: gradient.as_slice(),
            w: &vec![0.0; terms.len()],
            terms,
            whole_columns: &[],
            value: 1.0,
        };
        if terms.iter().any(|term| term.is_grouped()) {
            // A long step on groups gains only two digits, since a Newton step would follow it.
            let mut point = model.start();
            for _ in 0..8 {
                solve_groups(&mut point, 1e-20, kept);
            }
            return point.x;
        }
        matrix_step(model, 0.0, kept).point(1.0)
    }

    /// The same by proximal gradient descent, where the first `grouped` unknowns are one group.
    fn naive_minimum(
        x: &DMatrix<f64>,
        y: &DVector<f64>,
        terms: &[PenaltyTerm],
        grouped: usize,
    ) -> Vec<f64> {
        let rate = x.norm_squared().recip();
        let mut w = DVector::zeros(terms.len());
        for _ in 0..3000 {
            w += x.tr_mul(&(y - x * &w)) * rate;
            for (w, term) in w.iter_mut().zip(terms) {
                *w = soft_threshold(*w, rate * term.l1).clamp(term.lower, term.upper);
            }
            let mut group = w.rows_mut(0, grouped);
            group *= (1.0 - rate * terms[0].weight / group.norm()).max(0.0);
        }
        w.data.into()
    }

    fn data() -> (DMatrix<f64>, DVector<f64>) {
        let x = (0.5 * random_matrix(3, 20, 6)).add_scalar(0.2);
        let y = &x * DVector::from_vec(vec![2.0, -1.0, 0.0, 0.1, 3.0, -2.0]);
        (x, y)
    }

    #[test]
    fn a_path_with_a_kept_factor_agrees_with_proximal_gradient_descent() {
        let (x, y) = data();
        let mut kept = None;
        for l1 in [3.0, 1.0, 0.01, 2.0] {
            let mut terms = [term(l1, 0.0); 6];
            terms[1] = PenaltyTerm::FREE;
            terms[4].upper = 1.5;
            assert_near(
                &minimum(&x, &y, &terms, &mut kept),
                &naive_minimum(&x, &y, &terms, 0),
                1e-9,
            );
        }
    }

    #[test]
    fn groups_agree_with_proximal_gradient_descent() {
        let (x, y) = data();
        for weight in [0.5, 100.0] {
            let mut terms = [term(0.3, 0.0); 6];
            terms[..4].fill(PenaltyTerm {
                l1: 0.1,
                ..member(0, weight)
            });
            assert_near(
                &minimum(&x, &y, &terms, &mut None),
                &naive_minimum(&x, &y, &terms, 4),
                1e-8,
            );
        }
    }

    #[test]
    fn of_two_equal_columns_the_cheaper_takes_all() {
        let column = DVector::from_vec(vec![1.0, -1.0, 2.0]);
        let x = DMatrix::from_columns(&[column.clone(), column.clone()]);
        let w = minimum(&x, &column, &[term(2.0, 0.0), term(1.5, 0.0)], &mut None);
        assert_near(&w, &[0.0, (6.0 - 1.5) / 6.0], 1e-14);
    }
}
