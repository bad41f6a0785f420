use std::fmt;

use super::HeldOut;

/// A measure on held-out rows, and how much it varies. The example of [`Folds`](crate::Folds) shows it in use.
#[derive(Clone, Debug, PartialEq)]
pub struct Validation {
    folds: Vec<f64>,
    mean: f64,
    standard_error: Option<f64>,
}

impl Validation {
    /// At one point of the folds' paths.
    pub(super) fn at(folds: &[HeldOut], point: usize) -> Self {
        let total: f64 = folds.iter().map(|fold| fold.weight).sum();
        let shares = Vec::from_iter(folds.iter().map(|fold| fold.weight / total));
        Self::of_folds(
            folds.iter().map(|fold| fold.values[point]).collect(),
            &shares,
        )
    }

    /// Takes each fold's value, and its share of the tested weight.
    pub(crate) fn of_folds(folds: Vec<f64>, shares: &[f64]) -> Self {
        let mean: f64 = folds
            .iter()
            .zip(shares)
            .map(|(value, share)| share * value)
            .sum();
        let variance: f64 = folds
            .iter()
            .zip(shares)
            .map(|(value, share)| share * (value - mean).powi(2))
            .sum();
        let standard_error =
            (folds.len() > 1).then(|| (variance / (folds.len() - 1) as f64).sqrt());
        Self {
            mean,
            standard_error,
            folds,
        }
    }

    /// Takes the values of two or more rows, each one's share of the weight, and the cases that it stands for.
    pub(super) fn of_rows(values: &[f64], share: impl Fn(usize) -> f64, cases: &[f64]) -> Self {
        let count: f64 = cases.iter().sum();
        let rows = || values.iter().enumerate();
        let mean: f64 = rows().map(|(row, value)| share(row) * value).sum();
        let squares: f64 = rows()
            .map(|(row, value)| (share(row) * (value - mean)).powi(2) / cases[row])
            .sum();
        Self {
            folds: Vec::new(),
            mean,
            standard_error: Some((squares * count / (count - 1.0).max(1.0)).sqrt()),
        }
    }

    /// Each fold's value. Leave-one-out keeps none.
    pub fn folds(&self) -> &[f64] {
        &self.folds
    }

    /// The mean, in which a fold counts by the weight of its test rows.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The standard error of the mean: `√(variance/(k − 1))` over `k` folds. A single split has none.
    pub fn standard_error(&self) -> Option<f64> {
        self.standard_error
    }
}

impl fmt::Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        write!(f, "{:.digits$}", self.mean)?;
        self.standard_error
            .map_or(Ok(()), |error| write!(f, " ± {error:.digits$}"))
    }
}
