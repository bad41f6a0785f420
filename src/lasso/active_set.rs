//! The exact minimum of a small quadratic plus a penalty with kinks and bounds.

use std::ops::Range;

use nalgebra::DMatrix;

use super::model_step::{ModelStep, VALUE_ROUNDING, floored};
use super::sweep::{Axes, Axis, SLOPE_ROUNDING, sweep};
use crate::certify::Coordinate;
use crate::kernel::{Cholesky, vector};
use crate::penalty::PenaltyTerm;

/// The most members whose Hessian is formed: 72 MB, and half a second to factorise.
pub(super) const LARGEST_MATRIX: usize = 3000;

/// The sweeps in a row that may change pieces before a Newton step is tried. Together they cost less than it does.
const SWEEPS: usize = 8;

/// The curvature, against the matrix's diagonal, below which even a product through the data is rounding.
const ALIASED: f64 = 1e-22;

/// `H·z` through the data, if there is any. It has twice the digits of the matrix where columns nearly cancel.
pub(super) type Product<'a> = &'a dyn Fn(&[f64]) -> Option<Vec<f64>>;

/// Minimises `gᵀ(x − w) + ½·(x − w)ᵀH(x − w) + Σ termⱼ(xⱼ)` by an active-set method (Nocedal and Wright 2006, 16.5).
///
/// Coordinate sweeps find which unknowns sit at a kink or a bound, and Newton steps solve for the rest. Sweeps alone
/// would crawl where columns are correlated.
///
/// `whole_columns` are the places of a softmax's columns that have an unknown here for every class.
pub(super) fn solve_active_set(
    mut hessian: DMatrix<f64>,
    product: Product<'_>,
    gradient: &[f64],
    w: &[f64],
    terms: &[PenaltyTerm],
    whole_columns: &[Range<usize>],
    value: f64,
) -> ModelStep {
    let true_diagonal = hessian.diagonal();
    for (j, &slope) in gradient.iter().enumerate() {
        hessian[(j, j)] = floored(hessian[(j, j)], slope, value);
    }
    let mut damping = 0.0_f64;
    let (model, curvature) = loop {
        let mut model = ActiveSet {
            hessian: &hessian,
            product,
            terms,
            whole_columns,
            x: w.to_vec(),
            step: vec![0.0; w.len()],
            gradient,
            slopes: gradient.to_vec(),
            value,
        };
        model.minimize();
        if model.is_convex() || damping >= 1.0 {
            let curvature = model.step_curvature();
            // A damped step says nothing of how far the minimum is.
            break (model, if damping > 0.0 { f64::INFINITY } else { curvature });
        }
        // Rounding has left the matrix indefinite, so that the model has no minimum.
        damping = (1e4 * damping).max(1e-12);
        hessian.set_diagonal(&(hessian.diagonal() * (1.0 + damping)));
    };
    let coordinate = |j: usize| Coordinate {
        term: terms[j],
        from: w[j],
        to: model.x[j],
        step: model.step[j],
        // What was added to the diagonal is no part of the dual point.
        negative_gradient: (hessian[(j, j)] - true_diagonal[j]) * model.step[j] - model.slopes[j],
        curvature: hessian[(j, j)],
    };
    ModelStep { coordinates: (0..w.len()).map(coordinate).collect(), curvature }
}

struct ActiveSet<'a> {
    hessian: &'a DMatrix<f64>,
    product: Product<'a>,
    terms: &'a [PenaltyTerm],
    whole_columns: &'a [Range<usize>],
    x: Vec<f64>,
    /// `x − w`, with the digits that `x` has no room for.
    step: Vec<f64>,
    /// The quadratic's gradient at `w`, and at `x`.
    gradient: &'a [f64],
    slopes: Vec<f64>,
    value: f64,
}

/// A direction `z` among the free unknowns, with `H·z` for all unknowns.
struct Direction {
    z: Vec<f64>,
    product: Vec<f64>,
}

impl Axes for ActiveSet<'_> {
    fn axis(&mut self, j: usize) -> Axis {
        let diagonal = self.hessian[(j, j)];
        Axis { term: self.terms[j], x: self.x[j], slope: self.slopes[j], curvature: diagonal, diagonal }
    }

    fn set(&mut self, j: usize, to: f64) {
        let change = to - std::mem::replace(&mut self.x[j], to);
        self.step[j] += change;
        vector::axpy(change, self.column(j), &mut self.slopes);
    }
}

impl<'a> ActiveSet<'a> {
    fn minimize(&mut self) {
        let mut solved = false;
        for _ in 0..20 + 2 * self.x.len() {
            if (!self.sweep() && solved) || !self.is_convex() {
                break;
            }
            for _ in 0..SWEEPS {
                if !self.sweep() {
                    break;
                }
            }
            // Each step that falls short has pinned one more unknown.
            solved = (0..=self.x.len()).any(|_| self.newton());
        }
    }

    /// `dᵀHd`
    fn step_curvature(&self) -> f64 {
        (0..self.x.len()).map(|j| self.step[j] * (self.slopes[j] - self.gradient[j])).sum()
    }

    /// As far as the step shows.
    fn is_convex(&self) -> bool {
        (-VALUE_ROUNDING * self.value.abs()..f64::INFINITY).contains(&self.step_curvature())
    }

    /// Returns whether any coordinate changed its piece.
    fn sweep(&mut self) -> bool {
        sweep(self, self.x.len(), self.value).changed_piece
    }

    /// Heads for the minimum within the current pieces. Returns whether it got there.
    fn newton(&mut self) -> bool {
        self.whole_columns.iter().for_each(|column| self.shift_classes(column));
        let free: Vec<usize> = (0..self.x.len()).filter(|&j| self.piece(j).is_some()).collect();
        let factor = self.factor(&free);
        if !self.solve_strong(&free, &factor) {
            return false;
        }
        let mut curved: Vec<Direction> = Vec::new();
        for &weak in factor.weak() {
            let (z, diagonal) = (factor.null_vector(weak), factor.diagonal()[weak]);
            let slope = self.fall_along(&free, &z);
            if slope.abs() <= 4.0 * SLOPE_ROUNDING * (self.value.abs() * diagonal).sqrt() {
                continue;
            }
            // Mostly only the L1 term changes along such a direction, and it falls until some unknown reaches a kink.
            let safe_length = slope / (Cholesky::WEAK * diagonal).max(1e-200);
            let unblocked = self.room(&free, &z, safe_length).1.is_none();
            let Some(direction) = unblocked.then(|| self.through_data(&free, &factor, &z, &curved)).flatten() else {
                if self.advance(&free, &self.by_matrix(&free, z), safe_length) { continue } else { return false }
            };
            if self.curvature(&free, &direction, &direction) > ALIASED * diagonal {
                curved.push(direction);
                continue;
            }
            let to_a_kink = self.fall_along(&free, &direction.z) / (ALIASED * diagonal).max(1e-200);
            if self.room(&free, &direction.z, to_a_kink).1.is_some() {
                return self.advance(&free, &direction, to_a_kink);
            }
        }
        // The directions are conjugate only to some digits, so a second round takes out what the first has left.
        curved.is_empty()
            || (0..2).all(|_| {
                curved.iter().all(|direction| self.minimize_along(&free, direction))
                    && self.solve_strong(&free, &factor)
            })
    }

    /// Adds the constant to a column's classes that lowers the penalty most within their pieces. Softmax ignores it.
    fn shift_classes(&mut self, column: &Range<usize>) {
        let (classes, term): (Vec<usize>, _) = (column.clone().collect(), self.terms[column.start]);
        let (signs, sum) =
            (classes.iter().map(|&j| self.x[j].signum()).sum::<f64>(), vector::sum(&self.x[column.clone()]));
        let slope = term.l1 * signs + term.l2 * sum;
        if self.is_free(column) && slope != 0.0 {
            let shift = Direction { z: vec![1.0; classes.len()], product: vec![0.0; self.x.len()] };
            self.advance(&classes, &shift, -slope / (classes.len() as f64 * term.l2));
        }
    }

    fn is_free(&self, column: &Range<usize>) -> bool {
        column.clone().all(|j| self.piece(j).is_some())
    }

    /// Of `H + l2` on the free unknowns.
    fn factor(&self, free: &[usize]) -> Cholesky {
        let entry =
            |a: usize, b: usize| self.hessian[(free[a], free[b])] + if a == b { self.terms[free[a]].l2 } else { 0.0 };
        let mut matrix = DMatrix::from_fn(free.len(), free.len(), entry);
        // No slope is left along a shift of the classes. So curvature there changes no step, and prevents a weak pivot.
        for column in self.whole_columns.iter().filter(|column| self.is_free(column)) {
            let first = free.partition_point(|&j| j < column.start);
            let mut block = matrix.view_mut((first, first), (column.len(), column.len()));
            block.add_scalar_mut(block.diagonal().min());
        }
        Cholesky::new(matrix)
    }

    /// Newton's step on the unknowns with a strong pivot. Returns whether it went the whole way.
    fn solve_strong(&mut self, free: &[usize], factor: &Cholesky) -> bool {
        let mut step = self.negative_gradient(free);
        factor.solve(&mut step);
        let step = self.by_matrix(free, step);
        self.advance(free, &step, 1.0) || {
            self.slide(free, step);
            false
        }
    }

    /// A null vector of the matrix, made conjugate to the strong unknowns and to the `earlier` directions.
    fn through_data(&self, free: &[usize], factor: &Cholesky, z: &[f64], earlier: &[Direction]) -> Option<Direction> {
        let multiplied = |z: Vec<f64>| {
            let mut whole = vec![0.0; self.x.len()];
            free.iter().zip(&z).for_each(|(&j, &z)| whole[j] = z);
            (self.product)(&whole).map(|product| Direction { z, product })
        };
        let rough = multiplied(z.to_vec())?;
        let mut error: Vec<f64> = free.iter().zip(z).map(|(&j, z)| rough.product[j] + self.terms[j].l2 * z).collect();
        factor.solve(&mut error);
        let mut z = z.to_vec();
        vector::axpy(-1.0, &error, &mut z);
        for other in earlier {
            vector::axpy(-self.curvature(free, &rough, other) / self.curvature(free, other, other), &other.z, &mut z);
        }
        multiplied(z)
    }

    fn minimize_along(&mut self, free: &[usize], direction: &Direction) -> bool {
        let slope = self.fall_along(free, &direction.z);
        self.advance(free, direction, slope / floored(self.curvature(free, direction, direction), slope, self.value))
    }

    /// Goes on with a step that was blocked, without the unknowns that have stopped, for as long as that leads down.
    ///
    /// Each further unknown that stops on the way saves a factorisation.
    fn slide(&mut self, free: &[usize], mut step: Direction) {
        /// Below this share of the diagonal's, what is left of the step's curvature is mostly rounding.
        const CANCELLED: f64 = 1e-8;
        for _ in 0..free.len() {
            for (&j, z) in free.iter().zip(&mut step.z).filter(|(j, z)| **z != 0.0 && self.piece(**j).is_none()) {
                vector::axpy(-std::mem::take(z), self.column(j), &mut step.product);
            }
            let curvature = self.curvature(free, &step, &step);
            let uncancelled: f64 = free.iter().zip(&step.z).map(|(&j, z)| z * z * self.hessian[(j, j)]).sum();
            let best = self.fall_along(free, &step.z) / curvature;
            if !(best > 0.0 && curvature > CANCELLED * uncancelled) || self.advance(free, &step, best.min(1.0)) {
                return;
            }
        }
    }

    /// Moves by `length·z`, or exactly to the first end of a piece on the way. Returns whether it went the whole way.
    fn advance(&mut self, free: &[usize], direction: &Direction, length: f64) -> bool {
        let (length, blocked) = self.room(free, &direction.z, length);
        for (&j, z) in free.iter().zip(&direction.z) {
            self.step[j] += length * z;
            self.x[j] = (self.x[j] + length * z).max(self.terms[j].lower).min(self.terms[j].upper);
        }
        if let Some((j, end)) = blocked {
            self.x[j] = end;
        }
        vector::axpy(length, &direction.product, &mut self.slopes);
        blocked.is_none()
    }

    /// How much of `length·z` stays within the pieces, and which unknown then stops where.
    fn room(&self, free: &[usize], z: &[f64], length: f64) -> (f64, Option<(usize, f64)>) {
        let (sign, mut length, mut blocked) = (length.signum(), length.abs(), None);
        for (&j, z) in free.iter().zip(z).filter(|(_, z)| **z != 0.0) {
            let end = self.piece(j).map_or(self.x[j], |piece| piece[usize::from(sign * z > 0.0)]);
            let distance = (end - self.x[j]) / (sign * z);
            if distance <= length {
                (length, blocked) = (distance, Some((j, end)));
            }
        }
        (sign * length, blocked)
    }

    fn column(&self, j: usize) -> &'a [f64] {
        &self.hessian.as_slice()[j * self.x.len()..][..self.x.len()]
    }

    fn piece(&self, j: usize) -> Option<[f64; 2]> {
        self.terms[j].piece(self.x[j], 0.0)
    }

    fn by_matrix(&self, free: &[usize], z: Vec<f64>) -> Direction {
        let mut product = vec![0.0; self.x.len()];
        free.iter().zip(&z).for_each(|(&j, &z)| vector::axpy(z, self.column(j), &mut product));
        Direction { z, product }
    }

    fn negative_gradient(&self, free: &[usize]) -> Vec<f64> {
        free.iter().map(|&j| -self.slopes[j] - self.terms[j].nearest_subgradient(self.x[j], 0.0)).collect()
    }

    fn fall_along(&self, free: &[usize], z: &[f64]) -> f64 {
        vector::dot(z, &self.negative_gradient(free))
    }

    /// `aᵀ(H + l2)b`
    fn curvature(&self, free: &[usize], a: &Direction, b: &Direction) -> f64 {
        free.iter().zip(&a.z).zip(&b.z).map(|((&j, a), z)| a * (b.product[j] + self.terms[j].l2 * z)).sum()
    }
}
