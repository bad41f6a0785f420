//! Small problems with known answers, for the tests of the lasso's parts.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use crate::inputs::{Names, Observations, Targets};
use crate::kernel::{Dense, Design, Random};
use crate::losses::Loss;
use crate::solver::certify::{Goal, Watcher};
use crate::solver::penalty::{Penalty, PenaltyTerm};
use crate::solver::risk::{ProblemInfo, Shard};
use crate::solver::step::Composite;

/// Two classes. The last column of `x` is the intercept's.
pub struct Table {
    pub x: DMatrix<f64>,
    /// −1 or 1
    pub y: DVector<f64>,
}

impl Table {
    pub fn random(rows: usize, features: usize) -> Self {
        let mut random = Random::new(1);
        let mut x = random_matrix(rows, features + 1, 2);
        x.column_mut(features).fill(1.0);
        let y = DVector::from_fn(rows, |i, _| (x[(i, 0)] + random.unit() - 0.4).signum());
        Self { x, y }
    }

    /// Hadamard's 32 columns, for which `XᵀX = 32·I`.
    pub fn orthogonal() -> Self {
        let sign = |i: usize, j: usize| (-1.0_f64).powi((i & (31 - j)).count_ones() as i32);
        Self {
            x: DMatrix::from_fn(32, 32, sign),
            y: Self::random(32, 1).y,
        }
    }

    pub fn shard(&self, loss: &'static dyn Loss) -> Shard<'static> {
        let features = self.x.ncols() - 1;
        let values = self.x.columns(0, features).transpose().data.into();
        let data = Observations {
            design: Design::dense(Dense::<f64>::owned(values, self.x.nrows(), features)),
            targets: Targets::Classes(Arc::new(self.y.iter().map(|&y| (y > 0.0).into()).collect())),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names: Names::default(),
        };
        Shard::new(ProblemInfo::new(&data, loss, true).unwrap(), data)
    }

    /// The mean of the squared errors, plus an L1 penalty.
    pub fn lasso_objective(&self, l1: f64, w: &[f64]) -> f64 {
        let errors = &self.y - &self.x * DVector::from_column_slice(w);
        let coefficients = &w[..w.len() - 1];
        errors.norm_squared() / self.y.len() as f64
            + l1 * coefficients.iter().map(|w| w.abs()).sum::<f64>()
    }

    /// Its minimum, where the columns are orthogonal.
    pub fn lasso_solution(&self, l1: f64) -> Vec<f64> {
        let mut w: Vec<f64> = (self.x.tr_mul(&self.y) / self.y.len() as f64).data.into();
        for w in &mut w[..self.x.ncols() - 1] {
            *w = soft_threshold(*w, l1 / 2.0);
        }
        w
    }

    /// Of the mean logistic loss.
    pub fn logistic_hessian(&self, w: &[f64]) -> DMatrix<f64> {
        let scores = &self.x * DVector::from_column_slice(w);
        let curvatures = scores.map(|score| 0.25 / (0.5 * score).cosh().powi(2));
        self.x
            .tr_mul(&(DMatrix::from_diagonal(&curvatures) * &self.x))
            / self.y.len() as f64
    }
}

pub fn random_matrix(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut random = Random::new(seed);
    DMatrix::from_fn(rows, columns, |_, _| random.unit() - 0.5)
}

pub fn soft_threshold(value: f64, threshold: f64) -> f64 {
    value.signum() * (value.abs() - threshold).max(0.0)
}

pub fn lasso(shard: &Shard<'_>, l1: f64) -> Penalty {
    Penalty::none(shard.layout()).with_strengths(l1, 0.0)
}

pub fn term(l1: f64, l2: f64) -> PenaltyTerm {
    PenaltyTerm {
        l1,
        l2,
        ..PenaltyTerm::FREE
    }
}

pub fn member(group: u32, weight: f64) -> PenaltyTerm {
    PenaltyTerm {
        group,
        weight,
        ..PenaltyTerm::FREE
    }
}

struct Patient;

impl Watcher for Patient {
    fn interrupts(&self, _: &Composite<'_>, _: f64) -> bool {
        false
    }
}

pub fn goal<'a>(whole: &'a Composite<'a>, tolerance: f64) -> Goal<'a> {
    Goal {
        tolerance,
        floor: 0.0,
        watcher: &Patient,
        whole,
    }
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let is_near = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{found:?} is not {expected:?}");
}
