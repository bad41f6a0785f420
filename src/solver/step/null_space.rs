//! The directions in which a Hessian matrix has no digits left: its numerical null space.
//!
//! Forming `XᵀDX` squares the conditioning, so columns that agree to eight digits look aliased in it, and so do rows
//! whose curvature has vanished. Multiplying such a direction by `X` itself tells these cases apart.

use nalgebra::{DMatrix, DVector};

use super::aliases::Aliases;
use super::column_block::ColumnBlock;
use super::composite::dot;
use super::hessian_factor::HessianFactor;
use super::preconditioner::Preconditioner;
use crate::kernel::Cholesky;
use crate::outcomes::{Result, fail};

/// The curvature, relative to `F`, below which a direction that moves the scores by 1 has lost its rows.
const VANISHED: f64 = 1e-9;

/// A floor on that curvature, which keeps rounding in the slope from looking like a long way to go.
const LEAST_CURVATURE: f64 = 1e-20;

/// A direction `z`, with `A·z` for some symmetric `A`.
struct Direction {
    z: DVector<f64>,
    product: DVector<f64>,
}

/// Some directions `Z`, with the factor of `ZᵀAZ`.
struct Subspace {
    directions: Vec<DVector<f64>>,
    factor: Cholesky,
}

impl Default for Subspace {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl Subspace {
    fn new(directions: Vec<Direction>) -> Self {
        let factor = factor_of(directions.len(), |i, j| {
            dot(&directions[i].z, &directions[j].product)
        });
        Self {
            directions: directions
                .into_iter()
                .map(|direction| direction.z)
                .collect(),
            factor,
        }
    }

    /// Adds `Z·(ZᵀAZ)⁻¹·Zᵀv`.
    fn add_solution(&self, v: &DVector<f64>, solution: &mut DVector<f64>) {
        let mut amounts = Vec::from_iter(self.directions.iter().map(|z| dot(z, v)));
        self.factor.solve(&mut amounts);
        for (z, amount) in self.directions.iter().zip(amounts) {
            solution.axpy(amount, z, 1.0);
        }
    }
}

fn factor_of(size: usize, entry: impl Fn(usize, usize) -> f64) -> Cholesky {
    Cholesky::new(DMatrix::from_fn(size, size, |i, j| {
        if i < j { 0.0 } else { entry(i, j) }
    }))
}

#[derive(Default)]
pub(crate) struct NullSpace {
    /// The directions that move some score, with the Hessian of `F`.
    moving: Subspace,
    /// Those that only the ridge sees, with its Hessian.
    aliased: Subspace,
    /// For each of those, how all the other unknowns answer its pull on the ridge.
    answers: Subspace,
    /// The block's columns that have an aliased direction of their own, whether the penalty sees it or not.
    pub redundant: Vec<usize>,
    /// The features whose coefficients are not unique, by their numbers in the whole risk.
    pub unidentified: Vec<usize>,
    /// Whether a direction that moves the scores has next to no curvature, as under separation.
    pub has_vanished: bool,
}

impl NullSpace {
    /// Examines the weak unknowns of a factor of a block's Hessian. `of_loss` is that factor without the ridge, and
    /// `value` is the objective.
    pub fn new(
        block: &ColumnBlock<'_>,
        factor: &HessianFactor,
        of_loss: &HessianFactor,
        value: f64,
    ) -> Result<Self> {
        let mut space = Self::default();
        let mut aliases = Aliases::new(block, of_loss);
        let mut earlier = Vec::new();
        let mut moving = Vec::new();
        for (unknown, z) in factor.null_vectors(of_loss) {
            let column = block.penalty.layout.column(unknown);
            match refine(block, of_loss, &earlier, z)? {
                Refined::Aliased(z) => {
                    space.redundant.push(column);
                    aliases.add(z);
                }
                Refined::Moving { reach, .. } if reach < 1e-300 => {
                    let name = block.risk.info().names.column(block.columns[column]);
                    let error = fail!(
                        Numerical,
                        "{name}: its values are so small that they underflow. Rescale it"
                    );
                    return Err(error.at(None, Some(block.columns[column])));
                }
                Refined::Moving { z, reach } => {
                    let z = z / reach;
                    let direction = Direction {
                        product: block.product(&z)?,
                        z,
                    };
                    let mut conjugate = with_ridge(block, factor, &direction)?;
                    space.has_vanished |= dot(&conjugate.z, &conjugate.product) < VANISHED * value;
                    floor_curvature(&mut conjugate, value);
                    moving.push(conjugate);
                    earlier.push(direction);
                }
            }
        }
        space.moving = Subspace::new(moving);
        space.unidentified = aliases.unidentified();
        space.set_aliased(block, factor, aliases.into_ridged());
        Ok(space)
    }

    /// With the pulls `ΛZ` of the ridge `Λ`, the answers are `M = H⁻¹ΛZ`, and their matrix is `(Z − M)ᵀΛZ`.
    fn set_aliased(
        &mut self,
        block: &ColumnBlock<'_>,
        factor: &HessianFactor,
        directions: Vec<DVector<f64>>,
    ) {
        let mut aliased = Vec::new();
        let mut answers = Vec::new();
        for mut z in directions {
            block.penalty.centre_classes(z.as_mut_slice());
            let mut pull = DVector::zeros(z.len());
            block
                .penalty
                .add_ridge(1.0, z.as_slice(), pull.as_mut_slice());
            if dot(&z, &pull) == 0.0 {
                continue;
            }
            let mut answer = factor.solve(pull.clone());
            self.add_solution(&pull, &mut answer);
            answers.push(answer);
            aliased.push(Direction { z, product: pull });
        }
        let entry = |i: usize, j: usize| {
            dot(&aliased[i].z, &aliased[j].product) - dot(&answers[i], &aliased[j].product)
        };
        self.answers = Subspace {
            factor: factor_of(aliased.len(), entry),
            directions: answers,
        };
        self.aliased = Subspace::new(aliased);
    }

    /// Adds `H⁻¹v` within the directions that move some score.
    pub fn add_solution(&self, v: &DVector<f64>, solution: &mut DVector<f64>) {
        self.moving.add_solution(v, solution);
    }

    /// Adds what `H⁻¹v` lacks if an [aliased step](Self::aliased_step) is to follow it, by Woodbury's identity.
    pub fn add_answers(&self, v: &DVector<f64>, solution: &mut DVector<f64>) {
        self.answers.add_solution(v, solution);
    }

    /// What the ridge lets the aliased directions gain, from the part of each one's slope that is above `rounding`.
    ///
    /// That is nothing if they are truly aliased, but columns that part only in their twelfth digit look the same.
    pub fn aliased_gap(&self, residual: &DVector<f64>, rounding: &DVector<f64>) -> f64 {
        let gain = |(z, curvature): (&DVector<f64>, &f64)| {
            let slope = (dot(z, residual).abs() - dot(&z.abs(), rounding)).max(0.0);
            0.5 * slope * (slope / curvature)
        };
        self.aliased
            .directions
            .iter()
            .zip(self.aliased.factor.diagonal())
            .map(gain)
            .sum()
    }

    /// The step from `w` to the least penalty along the aliased directions, where the loss's slope is only rounding.
    pub fn aliased_step(&self, block: &ColumnBlock<'_>, w: &DVector<f64>) -> Option<DVector<f64>> {
        if self.aliased.directions.is_empty() {
            return None;
        }
        let w = block.restrict(w.as_slice());
        let mut pull = DVector::zeros(w.len());
        block
            .penalty
            .add_ridge(-1.0, w.as_slice(), pull.as_mut_slice());
        let mut step = DVector::zeros(w.len());
        self.aliased.add_solution(&pull, &mut step);
        Some(block.embed(&step))
    }
}

enum Refined {
    Aliased(DVector<f64>),
    /// With its [`reach`](ColumnBlock::reach).
    Moving {
        z: DVector<f64>,
        reach: f64,
    },
}

/// Takes out of a null vector all that the strong unknowns and the `earlier` directions can cancel of its scores.
///
/// The factor and the products are of the loss alone.
fn refine(
    block: &ColumnBlock<'_>,
    factor: &HessianFactor,
    earlier: &[Direction],
    mut z: DVector<f64>,
) -> Result<Refined> {
    /// Each round gains digits, but only a few where the strong unknowns are nearly weak themselves.
    const ROUNDS: usize = 5;
    let Some(mut reach) = block.reach(&z)? else {
        return Ok(Refined::Aliased(z));
    };
    for _ in 0..ROUNDS {
        let product = block.product(&z)?;
        for other in earlier {
            let curvature = dot(&other.z, &other.product);
            if curvature > 0.0 {
                z.axpy(-dot(&other.z, &product) / curvature, &other.z, 1.0);
            }
        }
        z -= factor.solve_pinned(product);
        let tidy = factor.tidy(z.clone());
        let Some(left) = block.reach(&tidy)? else {
            return Ok(Refined::Aliased(tidy));
        };
        let has_settled = left > 0.5 * reach;
        reach = left;
        if has_settled {
            break;
        }
    }
    Ok(Refined::Moving { z, reach })
}

/// From a direction with the loss's product to one with that of `F`, which is conjugate to the strong unknowns.
fn with_ridge(
    block: &ColumnBlock<'_>,
    factor: &HessianFactor,
    of_loss: &Direction,
) -> Result<Direction> {
    let mut z = of_loss.z.clone();
    let mut product = of_loss.product.clone();
    block.penalty.centre_classes(z.as_mut_slice());
    if block.has_ridge() {
        block
            .penalty
            .add_ridge(1.0, z.as_slice(), product.as_mut_slice());
        z -= factor.solve(product);
        product = block.product(&z)?;
        block
            .penalty
            .add_ridge(1.0, z.as_slice(), product.as_mut_slice());
    }
    Ok(Direction { z, product })
}

/// Raises `zᵀAz` by [`LEAST_CURVATURE`] times the objective.
fn floor_curvature(Direction { z, product }: &mut Direction, value: f64) {
    let unit = &*z / z.amax();
    product.axpy(LEAST_CURVATURE * value / z.dot(&unit), &unit, 1.0);
}
