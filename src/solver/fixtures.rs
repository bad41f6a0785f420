//! Small problems for the tests of the solver's parts, each with its formula written out.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::certify::{Goal, Watcher};
use super::penalty::{Penalty, PenaltyTerm};
use super::risk::{Layout, Objective, ProblemInfo, Risk, Shard};
use super::step::{Composite, Smooth};
use crate::inputs::{Names, Observations, Targets};
use crate::kernel::{Dense, Design, Random};
use crate::losses::{CrossEntropy, Loss, Squared};
use crate::outcomes::Result;

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let size = expected.iter().fold(0.0, |size, x| x.abs().max(size));
    let agree = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance * size);
    assert!(agree, "{found:?} is not {expected:?}");
}

/// The same with an absolute tolerance, for values that may all be zero.
#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let agree = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(agree, "{found:?} is not {expected:?}");
}

/// With entries between −1 and 1.
pub fn random_matrix(seed: u64, rows: usize, columns: usize) -> DMatrix<f64> {
    let mut random = Random::new(seed);
    DMatrix::from_fn(rows, columns, |_, _| 2.0 * random.unit() - 1.0)
}

pub fn random_vector(seed: u64, length: usize) -> DVector<f64> {
    DVector::from_column_slice(random_matrix(seed, length, 1).as_slice())
}

/// `A⁻¹b`, by a factorisation that the solver does not use for it.
pub fn solve(a: &DMatrix<f64>, b: &DVector<f64>) -> DVector<f64> {
    a.clone().lu().solve(b).unwrap()
}

/// An objective by itself.
pub fn unpenalised(objective: &dyn Objective, unknowns: usize) -> Composite<'_> {
    Composite::new(
        Smooth::Own(objective),
        Penalty::none(Layout::plain(unknowns)),
    )
}

pub fn with_ridge(risk: &dyn Risk, l2: f64) -> Composite<'_> {
    let penalty = Penalty::none(risk.layout()).with_strengths(0.0, l2);
    Composite::new(Smooth::Risk(risk), penalty)
}

/// `1 + ½·(w − minimum)ᵀ·hessian·(w − minimum)`
pub struct Quadratic {
    pub hessian: DMatrix<f64>,
    pub minimum: DVector<f64>,
}

impl Quadratic {
    pub fn new(size: usize) -> Self {
        let root = random_matrix(1, 2 * size, size);
        Self {
            hessian: root.transpose() * root,
            minimum: random_vector(2, size),
        }
    }
}

impl Objective for Quadratic {
    fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        let offset = w - &self.minimum;
        *gradient = &self.hessian * &offset;
        Ok(1.0 + 0.5 * offset.dot(gradient))
    }

    fn hessian_product(&self, _: &DVector<f64>, v: &DVector<f64>) -> Result<DVector<f64>> {
        Ok(&self.hessian * v)
    }
}

/// Logistic regression with an intercept, which is the last unknown.
pub struct Logistic {
    pub x: DMatrix<f64>,
    pub y: Vec<u16>,
}

/// Of the objective at one point.
pub struct Expansion {
    pub value: f64,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
}

impl Logistic {
    /// Its classes have nothing to do with the rows, and so are not separated.
    pub fn of(x: DMatrix<f64>) -> Self {
        let mut random = Random::new(3);
        let y = (0..x.nrows()).map(|_| random.below(2) as u16).collect();
        Self { x, y }
    }

    pub fn new(rows: usize, features: usize) -> Self {
        Self::of(random_matrix(4, rows, features))
    }

    /// With the intercept's column.
    pub fn design(&self) -> DMatrix<f64> {
        self.x.clone().insert_column(self.x.ncols(), 1.0)
    }

    pub fn shard(&self) -> Shard<'static> {
        self.shard_with(&CrossEntropy)
    }

    fn shard_with(&self, loss: &'static dyn Loss) -> Shard<'static> {
        let values = self.x.transpose().data.into();
        let data = Observations {
            design: Design::dense(Dense::<f64>::owned(values, self.x.nrows(), self.x.ncols())),
            targets: Targets::Classes(Arc::new(self.y.clone())),
            weights: None,
            weight_unit: 1.0,
            offsets: None,
            names: Names {
                classes: ["0", "1"].map(String::from).into(),
                ..Names::default()
            },
        };
        Shard::new(ProblemInfo::new(&data, loss, true).unwrap(), data)
    }

    /// The textbook's sums.
    pub fn at(&self, w: &DVector<f64>, l2: f64) -> Expansion {
        let (rows, features) = self.x.shape();
        let mut value = 0.0;
        let mut gradient = DVector::zeros(w.len());
        let mut hessian = DMatrix::zeros(w.len(), w.len());
        for (row, &class) in self.y.iter().enumerate() {
            let x = |j: usize| if j < features { self.x[(row, j)] } else { 1.0 };
            let score: f64 = (0..w.len()).map(|j| x(j) * w[j]).sum();
            let p = 1.0 / (1.0 + (-score).exp());
            value += (score.exp().ln_1p() - f64::from(class) * score) / rows as f64;
            for i in 0..w.len() {
                gradient[i] += (p - f64::from(class)) * x(i) / rows as f64;
                for j in 0..w.len() {
                    hessian[(i, j)] += p * (1.0 - p) * x(i) * x(j) / rows as f64;
                }
            }
        }
        for j in 0..features {
            value += 0.5 * l2 * w[j] * w[j];
            gradient[j] += l2 * w[j];
            hessian[(j, j)] += l2;
        }
        Expansion {
            value,
            gradient,
            hessian,
        }
    }

    /// By undamped Newton steps.
    pub fn optimum(&self, l2: f64) -> DVector<f64> {
        let mut w = DVector::zeros(self.x.ncols() + 1);
        for _ in 0..10 {
            let here = self.at(&w, l2);
            w -= solve(&here.hessian, &here.gradient);
        }
        w
    }
}

/// Least squares on Hadamard's 32 columns, of which the last is the intercept's. As `XᵀX = 32·I`, its lasso has a closed form.
pub struct Orthogonal(Logistic);

impl Orthogonal {
    pub fn new() -> Self {
        let sign = |i: usize, j: usize| (-1.0_f64).powi((i & (j + 1)).count_ones() as i32);
        Self(Logistic::of(DMatrix::from_fn(32, 31, sign)))
    }

    pub fn shard(&self) -> Shard<'static> {
        self.0.shard_with(&Squared)
    }

    fn targets(&self) -> DVector<f64> {
        DVector::from_fn(32, |row, _| 2.0 * f64::from(self.0.y[row]) - 1.0)
    }

    pub fn lasso_objective(&self, l1: f64, w: &[f64]) -> f64 {
        let errors = self.targets() - self.0.design() * DVector::from_column_slice(w);
        errors.norm_squared() / 32.0 + l1 * w[..31].iter().map(|w| w.abs()).sum::<f64>()
    }

    pub fn lasso_solution(&self, l1: f64) -> Vec<f64> {
        let mut w: Vec<f64> = (self.0.design().tr_mul(&self.targets()) / 32.0).data.into();
        for w in &mut w[..31] {
            *w = soft_threshold(*w, l1 / 2.0);
        }
        w
    }
}

pub fn soft_threshold(value: f64, threshold: f64) -> f64 {
    value.signum() * (value.abs() - threshold).max(0.0)
}

pub fn lasso(risk: &dyn Risk, l1: f64) -> Penalty {
    Penalty::none(risk.layout()).with_strengths(l1, 0.0)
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

/// One that nothing interrupts.
pub fn goal<'a>(whole: &'a Composite<'a>, tolerance: f64) -> Goal<'a> {
    Goal {
        tolerance,
        floor: 0.0,
        takes_estimates: false,
        watcher: &Patient,
        whole,
    }
}
