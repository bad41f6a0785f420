//! A likelihood written straight from its formula, and maximised by finite differences.

use logitron::nalgebra::{DMatrix, DVector};

/// Coefficients lie as in a table: for each class after the first, the intercept and then the features.
pub struct Naive<'a> {
    pub x: &'a DMatrix<f64>,
    pub y: &'a [usize],
    pub weights: &'a [f64],
    /// For two classes.
    pub firth: bool,
}

pub fn probabilities(row: &[f64], w: &DVector<f64>) -> DVector<f64> {
    let score = |w: &[f64]| w[0] + w[1..].iter().zip(row).map(|(w, x)| w * x).sum::<f64>();
    let odds: Vec<f64> = [0.0].into_iter().chain(w.as_slice().chunks(row.len() + 1).map(score)).map(f64::exp).collect();
    DVector::from_column_slice(&odds) / odds.iter().sum::<f64>()
}

/// Central differences.
pub fn gradient(f: &dyn Fn(&DVector<f64>) -> f64, w: &DVector<f64>, step: f64) -> DVector<f64> {
    DVector::from_fn(w.len(), |j, _| (f(&nudged(w, j, step)) - f(&nudged(w, j, -step))) / (2.0 * step))
}

fn nudged(w: &DVector<f64>, j: usize, step: f64) -> DVector<f64> {
    w.map_with_location(|i, _, w| if i == j { w + step } else { w })
}

impl Naive<'_> {
    pub fn value(&self, w: &DVector<f64>) -> f64 {
        let (mut total, mut information) = (0.0, DMatrix::zeros(w.len(), w.len()));
        for (row, x) in self.x.transpose().as_slice().chunks(self.x.ncols()).enumerate() {
            let p = probabilities(x, w);
            total += self.weights[row] * p[self.y[row]].ln();
            if self.firth {
                let x = DVector::from_column_slice(x).insert_row(0, 1.0);
                information.ger(self.weights[row] * p[0] * p[1], &x, &x, 1.0);
            }
        }
        total + if self.firth { 0.5 * information.determinant().ln() } else { 0.0 }
    }

    pub fn hessian(&self, w: &DVector<f64>) -> DMatrix<f64> {
        let slope = |w: &DVector<f64>| gradient(&|w| self.value(w), w, 1e-4);
        let column = |j: usize| (slope(&nudged(w, j, 1e-4)) - slope(&nudged(w, j, -1e-4))) / 2e-4;
        DMatrix::from_columns(&(0..w.len()).map(column).collect::<Vec<_>>())
    }

    /// The point of greatest value among those that keep the `held` coefficients of `w`.
    pub fn maximize(&self, mut w: DVector<f64>, held: &[usize]) -> DVector<f64> {
        let free: Vec<usize> = (0..w.len()).filter(|j| !held.contains(j)).collect();
        for _ in 0..100 {
            let slope = gradient(&|w| self.value(w), &w, 1e-5).select_rows(&free);
            // Taking each curvature's size makes the step rise where the function is not concave.
            let mut bend = self.hessian(&w).select_rows(&free).select_columns(&free).symmetric_eigen();
            bend.eigenvalues.apply(|value| *value = value.abs().recip());
            let step = bend.recompose() * &slope;
            let moved = |halvings: i32| {
                free.iter().zip(&step).fold(w.clone(), |w, (&j, step)| nudged(&w, j, step * 0.5_f64.powi(halvings)))
            };
            w = (0..60).map(moved).find(|next| self.value(next) >= self.value(&w) - 1e-12).unwrap();
            if slope.dot(&step) < 1e-13 {
                return w;
            }
        }
        panic!("the naive maximisation did not converge");
    }
}
