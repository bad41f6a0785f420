//! The directions in which a Hessian matrix has no digits left.
//!
//! Forming `XᵀDX` squares the conditioning, so columns that agree to eight digits look aliased in it, and so do rows
//! whose curvature has faded. Multiplying such a direction by `X` itself tells these cases apart.

use nalgebra::{DMatrix, DVector};

use super::hessian_factor::Factor;
use crate::base::{Result, fail};
use crate::kernel::Cholesky;
use crate::problem::{Point, Problem};
use crate::risk::Risk;
use crate::step::dot;

/// Adds Newton's step within the weak directions to `direction`. Returns whether any of them moves a score.
pub(crate) fn extend(
    problem: &mut Problem<'_>,
    risk: &dyn Risk,
    here: &Point,
    factor: &Factor,
    direction: &mut DVector<f64>,
) -> Result<bool> {
    let (mut basis, mut products, mut slopes, mut moves, mut faded) =
        (Vec::new(), Vec::new(), Vec::new(), false, false);
    for &unknown in factor.cholesky.weak() {
        let mut z = DVector::from_vec(factor.cholesky.null_vector(unknown));
        let mut reach = None;
        if !problem.monitor.aliased.iter().any(|(known, _)| *known == unknown) {
            reach = risk.reach(z.as_slice())?;
            if reach.is_some() {
                // The factor's own rounding may be all that moves the scores.
                z -= factor.solve_pinned(&risk.hessian_product(here.w.as_slice(), z.as_slice())?.into());
                factor.cholesky.tidy(z.as_mut_slice());
                reach = risk.reach(z.as_slice())?;
            }
            if reach.is_none() {
                let column = aliased_column(problem, &z);
                problem.monitor.aliased.push((unknown, column));
            }
        }
        problem.penalty.centre_classes(z.as_mut_slice());
        let (product, slope) = if let Some(reach) = reach {
            if reach < 1e-300 {
                let column = unknown / problem.penalty.outputs;
                let name = risk.outline().names.column(column);
                let error = fail!(Numerical, "{name}: its values are so small that they underflow. Rescale it");
                return Err(error.at(None, Some(column)));
            }
            z /= reach;
            let mut product = problem.hessian_product(&here.w, &z)?;
            faded |= dot(&z, &product) < 1e-9 * here.value;
            // A floor on the curvature keeps rounding in the slope from looking like a long way to go.
            let unit = &z / z.amax();
            product.axpy(1e-20 * here.value / z.dot(&unit), &unit, 1.0);
            moves = true;
            (product, dot(&z, &here.gradient))
        } else {
            // Only the penalty sees an aliased direction.
            let mut product = DVector::zeros(z.len());
            problem.penalty.add_ridge(1.0, z.as_slice(), product.as_mut_slice());
            let slope = dot(&product, &here.w);
            (product, slope)
        };
        if dot(&z, &product) != 0.0 {
            basis.push(z);
            products.push(product);
            slopes.push(slope);
        }
    }
    if faded {
        problem.check_separation(&here.w)?;
    }
    let mut amounts = slopes.clone();
    Cholesky::new(DMatrix::from_fn(basis.len(), basis.len(), |i, j| dot(&basis[i], &products[j]))).solve(&mut amounts);
    if !crate::kernel::vector::all_finite(&amounts) {
        return Err(risk.blame(&[]));
    }
    basis.iter().zip(&amounts).for_each(|(z, amount)| direction.axpy(-amount, z, 1.0));
    problem.monitor.weak_matters |= crate::kernel::vector::dot(&slopes, &amounts) > problem.target(here.value);
    Ok(moves)
}

/// The last feature in a linear dependence, unless a penalty settles the coefficients anyway.
fn aliased_column(problem: &Problem<'_>, z: &DVector<f64>) -> Option<usize> {
    let penalty = &problem.penalty;
    let involved =
        || (0..penalty.coefficients()).filter(|&unknown| z[unknown] != 0.0).map(|unknown| unknown / penalty.outputs);
    involved().next_back().filter(|_| involved().all(|column| penalty.column(column).l2 == 0.0))
}
