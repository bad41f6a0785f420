//! A likelihood written straight from its formula, and maximised by finite differences.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{Estimate, Inference};

use super::{assert_relative, column};
use crate::common::assert_close;

/// Coefficients lie as in a table: for each class after the first, the intercept and then the features.
pub struct Naive<'a> {
    pub x: &'a DMatrix<f64>,
    pub y: &'a [usize],
    pub weights: &'a [f64],
    pub firth: bool,
}

pub fn probabilities(row: &[f64], w: &DVector<f64>) -> DVector<f64> {
    let score = |w: &[f64]| w[0] + w[1..].iter().zip(row).map(|(w, x)| w * x).sum::<f64>();
    let odds: Vec<f64> = [0.0]
        .into_iter()
        .chain(w.as_slice().chunks(row.len() + 1).map(score))
        .map(f64::exp)
        .collect();
    DVector::from_column_slice(&odds) / odds.iter().sum::<f64>()
}

/// Central differences.
pub fn gradient(f: &dyn Fn(&DVector<f64>) -> f64, w: &DVector<f64>, step: f64) -> DVector<f64> {
    DVector::from_fn(w.len(), |j, _| {
        (f(&nudged(w, j, step)) - f(&nudged(w, j, -step))) / (2.0 * step)
    })
}

pub fn hessian(f: &dyn Fn(&DVector<f64>) -> f64, w: &DVector<f64>) -> DMatrix<f64> {
    let slope = |w: &DVector<f64>| gradient(f, w, 1e-4);
    let column = |j: usize| (slope(&nudged(w, j, 1e-4)) - slope(&nudged(w, j, -1e-4))) / 2e-4;
    DMatrix::from_columns(&(0..w.len()).map(column).collect::<Vec<_>>())
}

/// The roots of a covariance's diagonal.
pub fn errors(covariance: &DMatrix<f64>) -> Vec<f64> {
    covariance
        .diagonal()
        .iter()
        .map(|variance| variance.sqrt())
        .collect()
}

/// Asserts that a fit is at the maximum of a log-likelihood, and that its errors are those of the observed information.
#[track_caller]
pub fn assert_maximum<L, S>(fit: &Inference<'_, L, S>, f: &dyn Fn(&DVector<f64>) -> f64) {
    let w = DVector::from(column(&fit.terms(), Estimate::value));
    assert_close(&[fit.log_likelihood()], &[f(&w)], 1e-11);
    assert_close(gradient(f, &w, 1e-6).as_slice(), &vec![0.0; w.len()], 1e-5);
    let covariance = -hessian(f, &w).try_inverse().unwrap();
    assert_relative(
        &column(&fit.terms(), Estimate::standard_error),
        &errors(&covariance),
        1e-4,
    );
}

/// Asserts the conditions of optimality for a mean loss and an elastic net on all but the first `free` unknowns.
#[track_caller]
pub fn assert_stationary(
    loss: &dyn Fn(&DVector<f64>) -> f64,
    w: &DVector<f64>,
    free: usize,
    [l1, l2]: [f64; 2],
) {
    for (j, (slope, w)) in gradient(loss, w, 1e-5).iter().zip(w).enumerate() {
        let excess = match *w {
            _ if j < free => slope.abs(),
            0.0 => slope.abs() - l1,
            _ => (slope + l2 * w + l1 * w.signum()).abs(),
        };
        assert!(excess < 2e-5, "unknown {j} is {w}, with a slope of {slope}");
    }
}

/// The chances below and above a point, so that neither has to be taken from 1.
pub type Tails = fn(f64) -> [f64; 2];

pub const LOGISTIC: Tails = |s| [s, -s].map(|s| 1.0 / (1.0 + (-s).exp()));
pub const NORMAL: Tails =
    |s| [s, -s].map(|s| 0.5 * libm::erfc(-s * std::f64::consts::FRAC_1_SQRT_2));
pub const GUMBEL: Tails = |s| [-(-s.exp()).exp_m1(), (-s.exp()).exp()];

fn nudged(w: &DVector<f64>, j: usize, step: f64) -> DVector<f64> {
    w.map_with_location(|i, _, w| if i == j { w + step } else { w })
}

impl Naive<'_> {
    pub fn value(&self, w: &DVector<f64>) -> f64 {
        let (mut total, mut information) = (0.0, DMatrix::zeros(w.len(), w.len()));
        for (row, x) in self
            .x
            .transpose()
            .as_slice()
            .chunks(self.x.ncols())
            .enumerate()
        {
            let p = probabilities(x, w);
            total += self.weights[row] * p[self.y[row]].ln();
            if self.firth {
                let (x, p) = (
                    DVector::from_column_slice(x).insert_row(0, 1.0),
                    p.remove_row(0),
                );
                let variance = DMatrix::from_diagonal(&p) - &p * p.transpose();
                information += variance.kronecker(&(&x * x.transpose())) * self.weights[row];
            }
        }
        total
            + if self.firth {
                0.5 * information.determinant().ln()
            } else {
                0.0
            }
    }

    pub fn hessian(&self, w: &DVector<f64>) -> DMatrix<f64> {
        hessian(&|w| self.value(w), w)
    }

    /// The point of greatest value among those that keep the `held` coefficients of `w`.
    pub fn maximize(&self, mut w: DVector<f64>, held: &[usize]) -> DVector<f64> {
        let free: Vec<usize> = (0..w.len()).filter(|j| !held.contains(j)).collect();
        for _ in 0..100 {
            let slope = gradient(&|w| self.value(w), &w, 1e-5).select_rows(&free);
            // Taking each curvature's size makes the step rise where the function is not concave.
            let mut bend = self
                .hessian(&w)
                .select_rows(&free)
                .select_columns(&free)
                .symmetric_eigen();
            bend.eigenvalues.apply(|value| *value = value.abs().recip());
            let step = bend.recompose() * &slope;
            let moved = |halvings: i32| {
                free.iter().zip(&step).fold(w.clone(), |w, (&j, step)| {
                    nudged(&w, j, step * 0.5_f64.powi(halvings))
                })
            };
            w = (0..60)
                .map(moved)
                .find(|next| self.value(next) >= self.value(&w) - 1e-12)
                .unwrap();
            if slope.dot(&step) < 1e-13 {
                return w;
            }
        }
        panic!("the naive maximisation did not converge");
    }
}
