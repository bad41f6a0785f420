//! The exact minimum of a small quadratic plus a penalty with kinks and bounds.

use nalgebra::DMatrix;

use super::model_step::{ModelStep, VALUE_ROUNDING, floored};
use super::sweep::{Axes, Axis, SLOPE_ROUNDING, sweep};
use crate::certify::Coordinate;
use crate::kernel::{Cholesky, vector};
use crate::penalty::PenaltyTerm;

/// The sweeps in a row that may change pieces before a Newton step is tried. Together they cost less than it does.
const SWEEPS: usize = 8;

/// Minimises `gᵀ(x − w) + ½·(x − w)ᵀH(x − w) + Σ termⱼ(xⱼ)` by an active-set method (Nocedal and Wright 2006, 16.5).
///
/// Coordinate sweeps find which unknowns sit at a kink or a bound, and Newton steps solve for the rest. Sweeps alone
/// would crawl where columns are correlated.
pub(super) fn solve_active_set(
    mut hessian: DMatrix<f64>,
    gradient: &[f64],
    w: &[f64],
    terms: &[PenaltyTerm],
    value: f64,
) -> ModelStep {
    for (j, &slope) in gradient.iter().enumerate() {
        hessian[(j, j)] = floored(hessian[(j, j)], slope, value);
    }
    let mut damping = 0.0_f64;
    let (model, curvature) = loop {
        let mut model = ActiveSet { hessian: &hessian, terms, x: w.to_vec(), slopes: gradient.to_vec(), value };
        model.minimize();
        let curvature: f64 = (0..w.len()).map(|j| (model.x[j] - w[j]) * (model.slopes[j] - gradient[j])).sum();
        if (curvature.is_finite() && curvature >= -VALUE_ROUNDING * value.abs()) || damping >= 1.0 {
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
        negative_gradient: -model.slopes[j],
        curvature: hessian[(j, j)],
    };
    ModelStep { coordinates: (0..w.len()).map(coordinate).collect(), curvature }
}

struct ActiveSet<'a> {
    hessian: &'a DMatrix<f64>,
    terms: &'a [PenaltyTerm],
    x: Vec<f64>,
    /// The quadratic's gradient at `x`.
    slopes: Vec<f64>,
    value: f64,
}

impl Axes for ActiveSet<'_> {
    fn axis(&mut self, j: usize) -> Axis {
        let diagonal = self.hessian[(j, j)];
        Axis { term: self.terms[j], x: self.x[j], slope: self.slopes[j], curvature: diagonal, diagonal }
    }

    fn set(&mut self, j: usize, to: f64) {
        let size = self.x.len();
        vector::axpy(to - self.x[j], &self.hessian.as_slice()[j * size..][..size], &mut self.slopes);
        self.x[j] = to;
    }
}

impl ActiveSet<'_> {
    fn minimize(&mut self) {
        let mut solved = false;
        for _ in 0..20 + 2 * self.x.len() {
            if !self.sweep() && solved {
                break;
            }
            (0..SWEEPS).take_while(|_| self.sweep()).for_each(drop);
            solved = (0..=self.x.len()).any(|_| self.newton());
        }
    }

    fn piece(&self, j: usize) -> Option<[f64; 2]> {
        self.terms[j].piece(self.x[j], 0.0)
    }

    /// Returns whether any coordinate changed its piece.
    fn sweep(&mut self) -> bool {
        sweep(self, self.x.len(), self.value).changed_piece
    }

    /// Heads for the minimum within the current pieces. Returns whether it got there.
    fn newton(&mut self) -> bool {
        let free: Vec<usize> = (0..self.x.len()).filter(|&j| self.piece(j).is_some()).collect();
        let entry =
            |a: usize, b: usize| self.hessian[(free[a], free[b])] + if a == b { self.terms[free[a]].l2 } else { 0.0 };
        let factor = Cholesky::new(DMatrix::from_fn(free.len(), free.len(), entry));
        let mut step = self.negative_gradient(&free);
        factor.solve(&mut step);
        if !self.advance(&free, &step, 1.0) {
            self.slide(&free, step);
            return false;
        }
        // Along a null direction only the L1 term changes, and it falls until some unknown reaches a kink.
        for &weak in factor.weak() {
            let mut z = factor.null_vector(weak);
            let slope = vector::dot(&z, &self.negative_gradient(&free));
            if slope.abs() > 4.0 * SLOPE_ROUNDING * (self.value.abs() * factor.diagonal()[weak]).sqrt() {
                z.iter_mut().for_each(|z| *z *= slope.signum());
                if !self.advance(&free, &z, slope.abs() / (Cholesky::WEAK * factor.diagonal()[weak]).max(1e-200)) {
                    return false;
                }
            }
        }
        true
    }

    fn negative_gradient(&self, free: &[usize]) -> Vec<f64> {
        free.iter().map(|&j| -self.slopes[j] - self.terms[j].nearest_subgradient(self.x[j], 0.0)).collect()
    }

    /// Goes on with a step that was blocked, without the unknowns that have stopped, for as long as that leads down.
    ///
    /// Each further unknown that stops on the way saves a factorisation.
    fn slide(&mut self, free: &[usize], mut step: Vec<f64>) {
        let (size, hessian) = (self.x.len(), self.hessian);
        let (column, mut product) = (|j: usize| &hessian.as_slice()[j * size..][..size], vec![0.0; size]);
        free.iter().zip(&step).for_each(|(&j, &step)| vector::axpy(step, column(j), &mut product));
        for _ in 0..free.len() {
            for (&j, step) in free.iter().zip(&mut step).filter(|(_, step)| **step != 0.0) {
                if self.piece(j).is_none() {
                    vector::axpy(-std::mem::take(step), column(j), &mut product);
                }
            }
            let (mut curvature, mut scale) = (0.0, 0.0);
            for (&j, step) in free.iter().zip(&step) {
                curvature += step * (product[j] + self.terms[j].l2 * step);
                scale += step * step * hessian[(j, j)];
            }
            let best = vector::dot(&step, &self.negative_gradient(free)) / curvature;
            if !(best > 0.0 && curvature > 1e-8 * scale) {
                return;
            }
            let (length, blocked) = self.room(free, &step, best.min(1.0));
            free.iter().zip(&step).for_each(|(&j, step)| self.x[j] = self.within(j, length * step, blocked));
            vector::axpy(length, &product, &mut self.slopes);
            if blocked.is_none() {
                return;
            }
        }
    }

    /// Moves by `length·step`, or to the first end of a piece on the way. Returns whether it went the whole way.
    fn advance(&mut self, free: &[usize], step: &[f64], length: f64) -> bool {
        let (length, blocked) = self.room(free, step, length);
        free.iter().zip(step).for_each(|(&j, step)| self.set(j, self.within(j, length * step, blocked)));
        blocked.is_none()
    }

    /// How much of `length·step` stays within the pieces, and which unknown then stops where.
    fn room(&self, free: &[usize], step: &[f64], mut length: f64) -> (f64, Option<(usize, f64)>) {
        let mut blocked = None;
        for (&j, &step) in free.iter().zip(step).filter(|(_, step)| **step != 0.0) {
            let end = self.piece(j).map_or(self.x[j], |piece| piece[usize::from(step > 0.0)]);
            if (end - self.x[j]) / step <= length {
                (length, blocked) = ((end - self.x[j]) / step, Some((j, end)));
            }
        }
        (length, blocked)
    }

    /// An unknown after a move, which lands exactly on the end that blocked it.
    fn within(&self, j: usize, change: f64, blocked: Option<(usize, f64)>) -> f64 {
        let to = blocked.filter(|(first, _)| *first == j).map_or(self.x[j] + change, |(_, end)| end);
        to.max(self.terms[j].lower).min(self.terms[j].upper)
    }
}
