//! The directions in which a Hessian matrix has no digits left: its numerical null space.
//!
//! Forming `XᵀDX` squares the conditioning, so columns that agree to eight digits look aliased in it, and so do rows
//! whose curvature has faded. Multiplying such a direction by `X` itself tells these cases apart.

use nalgebra::{DMatrix, DVector};

use super::composite::{Composite, Point, dot};
use super::hessian_factor::HessianFactor;
use crate::base::{Result, fail};
use crate::kernel::Cholesky;
use crate::penalty::Penalty;
use crate::risk::Risk;

/// The curvature, relative to `F`, below which a direction that moves the scores by 1 has lost its rows.
const FADED: f64 = 1e-9;

/// A floor on that curvature, which keeps rounding in the slope from looking like a long way to go.
const LEAST_CURVATURE: f64 = 1e-20;

/// The weak unknowns that have proved to be aliased, and the column that each is reported as.
#[derive(Default)]
pub(crate) struct Aliases(Vec<(usize, Option<usize>)>);

impl Aliases {
    pub fn columns(&self) -> Vec<usize> {
        self.0.iter().filter_map(|(_, column)| *column).collect()
    }
}

/// Directions `z`, each with `H·z`.
#[derive(Default)]
struct Subspace(Vec<[DVector<f64>; 2]>);

impl Subspace {
    /// The combination of the directions that cancels the given slope along each.
    fn newton_step(&self, slope: impl Fn(&[DVector<f64>; 2]) -> f64, step: &mut DVector<f64>) {
        let (size, mut amounts) = (self.0.len(), self.0.iter().map(slope).collect::<Vec<_>>());
        Cholesky::new(DMatrix::from_fn(size, size, |i, j| dot(&self.0[i][0], &self.0[j][1]))).solve(&mut amounts);
        self.0.iter().zip(amounts).for_each(|([z, _], amount)| step.axpy(-amount, z, 1.0));
    }
}

pub(crate) struct NullSpace {
    /// The directions that move some score.
    moving: Subspace,
    /// Those that only the penalty sees.
    aliased: Subspace,
    /// Whether a direction that moves the scores has next to no curvature, as under separation.
    pub faded: bool,
}

impl NullSpace {
    /// Examines the weak unknowns of a factor of the Hessian at `here`.
    pub fn new(
        function: &Composite<'_>,
        risk: &dyn Risk,
        here: &Point,
        factor: &HessianFactor,
        aliases: &mut Aliases,
    ) -> Result<Self> {
        let penalty = &function.penalty;
        let mut space = Self { moving: Subspace::default(), aliased: Subspace::default(), faded: false };
        for &unknown in factor.cholesky.weak() {
            let mut z = DVector::from_vec(factor.cholesky.null_vector(unknown));
            let known = aliases.0.iter().any(|(aliased, _)| *aliased == unknown);
            let mut reach = if known { None } else { risk.reach(z.as_slice())? };
            if reach.is_some() {
                // The factor's own rounding may be all that moves the scores.
                z -= factor.solve_pinned(risk.hessian_product(here.w.as_slice(), z.as_slice())?.into());
                factor.cholesky.tidy(z.as_mut_slice());
                reach = risk.reach(z.as_slice())?;
            }
            if reach.is_none() && !known {
                aliases.0.push((unknown, aliased_column(penalty, &z)));
            }
            penalty.centre_classes(z.as_mut_slice());
            let Some(reach) = reach else {
                let mut product = DVector::zeros(z.len());
                penalty.add_ridge(1.0, z.as_slice(), product.as_mut_slice());
                space.aliased.0.extend((dot(&z, &product) != 0.0).then_some([z, product]));
                continue;
            };
            if reach < 1e-300 {
                let column = penalty.layout.column(unknown);
                let name = risk.outline().names.column(column);
                let error = fail!(Numerical, "{name}: its values are so small that they underflow. Rescale it");
                return Err(error.at(None, Some(column)));
            }
            z /= reach;
            let mut product = function.hessian_product(&here.w, &z)?;
            space.faded |= dot(&z, &product) < FADED * here.value;
            let unit = &z / z.amax();
            product.axpy(LEAST_CURVATURE * here.value / z.dot(&unit), &unit, 1.0);
            space.moving.0.push([z, product]);
        }
        // Once the two kinds are conjugate, each can be solved by itself.
        for [z, product] in &mut space.moving.0 {
            let mut shift = DVector::zeros(z.len());
            space.aliased.newton_step(|[_, ridged]| dot(ridged, z), &mut shift);
            penalty.add_ridge(1.0, shift.as_slice(), product.as_mut_slice());
            *z += shift;
        }
        Ok(space)
    }

    pub fn moves_scores(&self) -> bool {
        !self.moving.0.is_empty()
    }

    /// Adds Newton's step within these directions, for a gradient at `w`.
    ///
    /// Along an aliased direction the loss's slope is only rounding, so there the penalty's is used alone.
    pub fn extend(&self, w: &DVector<f64>, gradient: &DVector<f64>, step: &mut DVector<f64>) {
        self.moving.newton_step(|[z, _]| dot(z, gradient), step);
        self.aliased.newton_step(|[_, ridged]| dot(ridged, w), step);
    }
}

/// The last feature in a linear dependence, unless a penalty settles the coefficients anyway.
fn aliased_column(penalty: &Penalty, z: &DVector<f64>) -> Option<usize> {
    let layout = penalty.layout;
    let involved =
        || (0..layout.coefficients()).filter(|&unknown| z[unknown] != 0.0).map(|unknown| layout.column(unknown));
    involved().next_back().filter(|_| involved().all(|column| penalty.column(column).l2 == 0.0))
}
