//! The directions in which a Hessian matrix has no digits left: its numerical null space.
//!
//! Forming `XᵀDX` squares the conditioning, so columns that agree to eight digits look aliased in it, and so do rows
//! whose curvature has faded. Multiplying such a direction by `X` itself tells these cases apart.

use nalgebra::{DMatrix, DVector};

use super::column_block::ColumnBlock;
use super::composite::dot;
use super::hessian_factor::HessianFactor;
use crate::base::{Result, fail};
use crate::kernel::Cholesky;

/// The curvature, relative to `F`, below which a direction that moves the scores by 1 has lost its rows.
const FADED: f64 = 1e-9;

/// A floor on that curvature, which keeps rounding in the slope from looking like a long way to go.
const LEAST_CURVATURE: f64 = 1e-20;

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

#[derive(Default)]
pub(crate) struct NullSpace {
    /// The directions that move some score.
    moving: Subspace,
    /// Those that only the penalty sees.
    aliased: Subspace,
    /// The block's columns that have an aliased direction of their own, whether the penalty sees it or not.
    pub redundant: Vec<usize>,
    /// The features whose coefficients are not unique, by their numbers in the whole risk.
    pub unidentified: Vec<usize>,
    /// Whether a direction that moves the scores has next to no curvature, as under separation.
    pub faded: bool,
}

impl NullSpace {
    /// Examines the weak unknowns of a factor of a block's Hessian. `value` is the objective.
    pub fn new(block: &ColumnBlock<'_>, factor: &HessianFactor, value: f64) -> Result<Self> {
        let mut space = Self::default();
        for &unknown in factor.cholesky.weak() {
            let column = block.penalty.layout.column(unknown);
            let (z, reach) = refine(block, factor, factor.cholesky.null_vector(unknown).into())?;
            match reach {
                None => space.add_aliased(block, column, z),
                Some(reach) if reach >= 1e-300 => space.add_moving(block, z / reach, value)?,
                Some(_) => {
                    let name = block.risk.outline().names.column(block.columns[column]);
                    let error = fail!(Numerical, "{name}: its values are so small that they underflow. Rescale it");
                    return Err(error.at(None, Some(block.columns[column])));
                }
            }
        }
        // Once the two kinds are conjugate, each can be solved by itself.
        for [z, product] in &mut space.moving.0 {
            let mut shift = DVector::zeros(z.len());
            space.aliased.newton_step(|[_, ridged]| dot(ridged, z), &mut shift);
            block.penalty.add_ridge(1.0, shift.as_slice(), product.as_mut_slice());
            *z += shift;
        }
        Ok(space)
    }

    fn add_aliased(&mut self, block: &ColumnBlock<'_>, column: usize, mut z: DVector<f64>) {
        let (penalty, layout) = (&block.penalty, block.penalty.layout);
        self.redundant.push(column);
        // The last feature in a linear dependence is named, unless a penalty settles the coefficients anyway.
        let involved =
            || (0..layout.coefficients()).filter(|&unknown| z[unknown] != 0.0).map(|unknown| layout.column(unknown));
        if involved().all(|column| penalty.column(column).l2 == 0.0) {
            self.unidentified.extend(involved().next_back().map(|column| block.columns[column]));
        }
        penalty.centre_classes(z.as_mut_slice());
        let mut product = DVector::zeros(z.len());
        penalty.add_ridge(1.0, z.as_slice(), product.as_mut_slice());
        self.aliased.0.extend((dot(&z, &product) != 0.0).then_some([z, product]));
    }

    /// Takes a direction that moves the scores by 1.
    fn add_moving(&mut self, block: &ColumnBlock<'_>, mut z: DVector<f64>, value: f64) -> Result<()> {
        block.penalty.centre_classes(z.as_mut_slice());
        let mut product = block.product(&z)?;
        block.penalty.add_ridge(1.0, z.as_slice(), product.as_mut_slice());
        self.faded |= dot(&z, &product) < FADED * value;
        let unit = &z / z.amax();
        product.axpy(LEAST_CURVATURE * value / z.dot(&unit), &unit, 1.0);
        self.moving.0.push([z, product]);
        Ok(())
    }

    /// Adds `H⁻¹v` within the directions that move some score.
    pub fn add_solution(&self, v: &DVector<f64>, solution: &mut DVector<f64>) {
        self.moving.newton_step(|[z, _]| -dot(z, v), solution);
    }

    /// What the ridge lets the aliased directions gain, from the part of each one's slope that is above `rounding`.
    ///
    /// That is nothing if they are truly aliased, but columns that part only in their twelfth digit look the same.
    pub fn aliased_gap(&self, residual: &DVector<f64>, rounding: &DVector<f64>) -> f64 {
        let gain = |[z, ridged]: &[DVector<f64>; 2]| {
            let slope = (dot(z, residual).abs() - dot(&z.abs(), rounding)).max(0.0);
            0.5 * slope * (slope / dot(z, ridged))
        };
        self.aliased.0.iter().map(gain).sum()
    }

    /// Adds the step from `w` to the least penalty along the aliased directions, where the loss's slope is only rounding.
    ///
    /// In `f32` data that rounding can outweigh a weak ridge. The step then goes only as far as the `residual` agrees.
    pub fn add_aliased_step(&self, w: &DVector<f64>, residual: Option<&DVector<f64>>, step: &mut DVector<f64>) {
        let slope = |[z, ridged]: &[DVector<f64>; 2]| {
            let of_ridge = dot(ridged, w);
            residual.map_or(of_ridge, |residual| (-dot(z, residual)).max(of_ridge.min(0.0)).min(of_ridge.max(0.0)))
        };
        self.aliased.newton_step(slope, step);
    }
}

/// Takes the factor's own rounding out of a null vector. Also returns its [`reach`](ColumnBlock::reach).
fn refine(block: &ColumnBlock<'_>, factor: &HessianFactor, mut z: DVector<f64>) -> Result<(DVector<f64>, Option<f64>)> {
    /// Each round gains digits, but only a few where the strong unknowns are nearly weak themselves.
    const ROUNDS: usize = 4;
    let Some(mut reach) = block.reach(&z)? else { return Ok((z, None)) };
    let mut conjugate = z.clone();
    for _ in 0..ROUNDS {
        let mut product = block.product(&z)?;
        let refined = &z - factor.solve_pinned(product.clone());
        let mut tidy = refined.clone();
        factor.cholesky.tidy(tidy.as_mut_slice());
        let Some(left) = block.reach(&tidy)? else { return Ok((tidy, None)) };

        // A direction that does move the scores has to be conjugate to the strong unknowns, under the ridge too.
        let mut centred = z.clone();
        block.penalty.centre_classes(centred.as_mut_slice());
        block.penalty.add_ridge(1.0, centred.as_slice(), product.as_mut_slice());
        conjugate = z - factor.solve_pinned(product);
        z = refined;
        if left > 0.5 * std::mem::replace(&mut reach, left) {
            break;
        }
    }
    Ok((conjugate, Some(reach)))
}
