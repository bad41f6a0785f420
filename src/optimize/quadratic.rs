//! The exact minimum of a small quadratic plus a penalty with kinks and bounds.

use nalgebra::DMatrix;

use super::duality::Coordinate;
use super::penalty::Term;
use crate::kernel::{Cholesky, vector};

/// Minimises `gᵀ(x − w) + ½·(x − w)ᵀH(x − w) + Σ termⱼ(xⱼ)`. Returns the coordinates and `(x − w)ᵀH(x − w)`.
///
/// Coordinate sweeps find which unknowns sit at a kink or a bound, and Newton steps solve for the rest. Sweeps alone
/// would crawl where columns are correlated.
pub(super) fn solve(
    mut hessian: DMatrix<f64>,
    gradient: &[f64],
    w: &[f64],
    terms: &[Term],
    value: f64,
) -> (Vec<Coordinate>, f64) {
    for (j, &slope) in gradient.iter().enumerate() {
        hessian[(j, j)] = floored(hessian[(j, j)], slope, value);
    }
    let (mut damping, noise) = (0.0_f64, 1e-14 * value.abs().sqrt());
    let (model, bend) = loop {
        let mut model = Model { hessian: &hessian, terms, x: w.to_vec(), slopes: gradient.to_vec(), noise };
        model.minimize();
        let bend: f64 = (0..w.len()).map(|j| (model.x[j] - w[j]) * (model.slopes[j] - gradient[j])).sum();
        if (bend.is_finite() && bend >= -1e-12 * value.abs()) || damping >= 1.0 {
            // A damped step says nothing of how far the minimum is.
            break (model, if damping > 0.0 { f64::INFINITY } else { bend });
        }
        // Rounding has left the matrix indefinite, so that the model has no minimum.
        damping = (1e4 * damping).max(1e-12);
        hessian.set_diagonal(&(hessian.diagonal() * (1.0 + damping)));
    };
    let coordinate = |j: usize| Coordinate {
        term: terms[j],
        from: w[j],
        to: model.x[j],
        pull: -model.slopes[j],
        curvature: hessian[(j, j)],
    };
    ((0..w.len()).map(coordinate).collect(), bend)
}

/// Keeps a coordinate whose rows have lost their curvature from promising a decrease far beyond the objective.
pub(super) fn floored(curvature: f64, slope: f64, value: f64) -> f64 {
    curvature.max(slope * slope / (1e4 * value.abs()).max(1e-100))
}

struct Model<'a> {
    hessian: &'a DMatrix<f64>,
    terms: &'a [Term],
    x: Vec<f64>,
    /// The quadratic's gradient at `x`.
    slopes: Vec<f64>,
    /// The rounding in the slope of a coordinate with curvature 1.
    noise: f64,
}

impl Model<'_> {
    fn minimize(&mut self) {
        let mut solved = false;
        for _ in 0..20 + 2 * self.x.len() {
            if !self.sweep() && solved {
                break;
            }
            (0..8).take_while(|_| self.sweep()).for_each(drop);
            solved = (0..=self.x.len()).any(|_| self.newton());
        }
    }

    fn set(&mut self, j: usize, to: f64) {
        let size = self.x.len();
        vector::axpy(to - self.x[j], &self.hessian.as_slice()[j * size..][..size], &mut self.slopes);
        self.x[j] = to;
    }

    fn piece(&self, j: usize) -> Option<[f64; 2]> {
        self.terms[j].piece(self.x[j], 0.0)
    }

    /// Minimises along each coordinate in turn. Returns whether any changed its piece.
    fn sweep(&mut self) -> bool {
        let mut changed = false;
        for j in 0..self.x.len() {
            let (term, pull, curvature) = (self.terms[j], -self.slopes[j], self.hessian[(j, j)]);
            let imbalance = pull - term.nearest_subgradient(self.x[j], pull);
            if imbalance * imbalance > self.noise * self.noise * curvature {
                let before = self.piece(j);
                self.set(j, term.minimizer(self.x[j], -pull, curvature));
                changed |= self.piece(j) != before;
            }
        }
        changed
    }

    /// Heads for the minimum within the current pieces. Returns whether it got there.
    fn newton(&mut self) -> bool {
        let free: Vec<usize> = (0..self.x.len()).filter(|&j| self.piece(j).is_some()).collect();
        let entry =
            |a: usize, b: usize| self.hessian[(free[a], free[b])] + if a == b { self.terms[free[a]].l2 } else { 0.0 };
        let factor = Cholesky::new(DMatrix::from_fn(free.len(), free.len(), entry));
        let downhill = |model: &Self| -> Vec<f64> {
            free.iter().map(|&j| -model.slopes[j] - model.terms[j].nearest_subgradient(model.x[j], 0.0)).collect()
        };
        let mut step = downhill(self);
        factor.solve(&mut step);
        if !self.advance(&free, &step, 1.0) {
            return false;
        }
        // Along a null direction only the L1 term changes, and it falls until some unknown reaches a kink.
        for &weak in factor.weak() {
            let mut z = factor.null_vector(weak);
            let slope = vector::dot(&z, &downhill(self));
            if slope.abs() > 4.0 * self.noise * factor.diagonal()[weak].sqrt() {
                z.iter_mut().for_each(|z| *z *= slope.signum());
                if !self.advance(&free, &z, slope.abs() / (Cholesky::WEAK * factor.diagonal()[weak]).max(1e-200)) {
                    return false;
                }
            }
        }
        true
    }

    /// Moves by `length·step`, or to the first end of a piece on the way. Returns whether it went the whole way.
    fn advance(&mut self, free: &[usize], step: &[f64], mut length: f64) -> bool {
        let mut blocked = None;
        for (&j, &step) in free.iter().zip(step).filter(|(_, step)| **step != 0.0) {
            let end = self.piece(j).map_or(self.x[j], |piece| piece[usize::from(step > 0.0)]);
            if (end - self.x[j]) / step <= length {
                (length, blocked) = ((end - self.x[j]) / step, Some((j, end)));
            }
        }
        for (&j, step) in free.iter().zip(step) {
            let to = blocked.filter(|(first, _)| *first == j).map_or(self.x[j] + length * step, |(_, end)| end);
            self.set(j, to.max(self.terms[j].lower).min(self.terms[j].upper));
        }
        blocked.is_none()
    }
}
