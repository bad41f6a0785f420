//! Problems to fit, in every storage, and the objective written out naively.

use std::path::PathBuf;

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{Dataset, Features, Linear, LinearClassifier, Loss, Model, Real, Result};

use crate::common::Random;

pub type Fitted<F, T = f64> = Model<usize, Linear<T, F>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Rows,
    Columns,
    Csr,
    Csc,
}

pub const LAYOUTS: [Layout; 4] = [Layout::Rows, Layout::Columns, Layout::Csr, Layout::Csc];

#[derive(Clone, Debug)]
pub struct Sample {
    pub x: DMatrix<f64>,
    pub y: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Sample {
    pub fn new(x: DMatrix<f64>, y: Vec<usize>) -> Self {
        Self {
            weights: vec![1.0; y.len()],
            x,
            y,
        }
    }

    /// Normal features, of which a share is not zero, and labels from a softmax model whose classes overlap.
    pub fn draw(seed: u64, rows: usize, columns: usize, classes: usize, density: f64) -> Self {
        let mut random = Random::new(seed);
        let x = DMatrix::from_fn(rows, columns, |_, _| {
            if random.uniform() < density {
                random.normal()
            } else {
                0.0
            }
        });
        let scores = &x
            * DMatrix::from_fn(columns, classes, |_, _| {
                random.normal() / (density * columns as f64).sqrt()
            });
        let mut label = |i| {
            scores
                .row(i)
                .transpose()
                .map(|s| s - (-random.uniform().ln()).ln())
                .imax()
        };
        let y = (0..rows)
            .map(|i| if i < classes { i } else { label(i) })
            .collect();
        Self::new(x, y)
    }

    /// A file with a header, or one without whose last column is the label. Labels become their ranks.
    pub fn read(path: PathBuf, label: Option<&str>) -> Self {
        let text = std::fs::read_to_string(path).unwrap();
        let mut rows: Vec<Vec<&str>> = text
            .lines()
            .map(|line| {
                line.split([',', ' ', '\t'])
                    .filter(|cell| !cell.is_empty())
                    .collect()
            })
            .collect();
        let header = if label.is_some() {
            rows.remove(0)
        } else {
            rows[0].clone()
        };
        let place = |name| header.iter().position(|&cell| cell == name);
        let (label, weight) = (
            label.and_then(place).unwrap_or(header.len() - 1),
            place("weight"),
        );
        let columns: Vec<usize> = (0..header.len())
            .filter(|&j| j != label && Some(j) != weight)
            .collect();
        let keys: Vec<_> = rows
            .iter()
            .map(|row| (row[label].parse::<i64>().ok(), row[label]))
            .collect();
        let classes = std::collections::BTreeSet::from_iter(&keys);
        Self {
            x: DMatrix::from_fn(rows.len(), columns.len(), |i, j| {
                rows[i][columns[j]].parse().unwrap()
            }),
            y: keys
                .iter()
                .map(|key| classes.iter().position(|&class| class == key).unwrap())
                .collect(),
            weights: rows
                .iter()
                .map(|row| weight.map_or(1.0, |j| row[j].parse().unwrap()))
                .collect(),
        }
    }

    pub fn classes(&self) -> usize {
        self.y.iter().max().map_or(0, |last| last + 1)
    }

    pub fn data(&self) -> Dataset<'_, f64, usize> {
        Dataset::new(&self.x, &self.y)
            .unwrap()
            .weights(&self.weights)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let (y, weights) = rows
            .iter()
            .map(|&row| (self.y[row], self.weights[row]))
            .unzip();
        Self {
            x: self.x.select_rows(rows),
            y,
            weights,
        }
    }

    /// Calls a function with the rows in some storage and scalar type.
    pub fn stored<T: Real, R>(
        &self,
        layout: Layout,
        with: impl FnOnce(&Dataset<'_, T, usize>) -> Result<R>,
    ) -> Result<R> {
        let by_rows = matches!(layout, Layout::Rows | Layout::Csr);
        let lines = if by_rows {
            self.x.transpose()
        } else {
            self.x.clone()
        }
        .map(T::of);
        let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for line in lines.column_iter() {
            for (index, &value) in line
                .iter()
                .enumerate()
                .filter(|(_, value)| **value != T::zero())
            {
                indices.push(index as u32);
                values.push(value);
            }
            offsets.push(values.len());
        }
        let x = match layout {
            Layout::Rows => Features::row_major(lines.as_slice(), self.x.ncols()),
            Layout::Columns => logitron::AsFeatures::as_features(&lines),
            Layout::Csr => Features::csr(self.x.ncols(), &offsets, &indices, &values),
            Layout::Csc => Features::csc(self.x.nrows(), &offsets, &indices, &values),
        }?;
        let weights: Vec<T> = self.weights.iter().map(|&weight| T::of(weight)).collect();
        with(&Dataset::new(&x, &self.y)?.weights(&weights))
    }

    pub fn fit<T: Real, F: Loss>(
        &self,
        learner: &LinearClassifier<F>,
        layout: Layout,
    ) -> Result<Fitted<F, T>> {
        self.stored(layout, |data| learner.fit_with(data))
    }

    pub fn errors(&self, predicted: Result<Vec<usize>>) -> usize {
        predicted
            .unwrap()
            .iter()
            .zip(&self.y)
            .filter(|(predicted, label)| predicted != label)
            .count()
    }

    /// A score for each row and class. Of two classes with one score, the first has 0.
    pub fn scores<T: Real, F>(&self, model: &Fitted<F, T>) -> DMatrix<f64> {
        let mut scores = &self.x * model.coefficients().map(T::to_f64).transpose();
        scores
            .row_iter_mut()
            .for_each(|mut row| row += model.intercepts().map(T::to_f64).transpose());
        if scores.ncols() == 1 {
            scores.insert_column(0, 0.0)
        } else {
            scores
        }
    }

    pub fn probabilities<T: Real, F>(&self, model: &Fitted<F, T>) -> DMatrix<f64> {
        softmax(self.scores(model))
    }

    /// The mean cross-entropy plus the penalty.
    pub fn objective<T: Real, F>(&self, model: &Fitted<F, T>, l1: f64, l2: f64) -> f64 {
        let (p, w) = (
            self.probabilities(model),
            model.coefficients().map(T::to_f64),
        );
        let loss: f64 = (0..self.y.len())
            .map(|i| -self.weights[i] * p[(i, self.y[i])].ln())
            .sum();
        loss / self.weights.iter().sum::<f64>() + l1 * w.abs().sum() + 0.5 * (l2 * &w).dot(&w)
    }

    /// The mean cross-entropy's gradient by the last `outputs` classes' coefficients, and by their intercepts.
    pub fn gradient(&self, scores: DMatrix<f64>, outputs: usize) -> (DMatrix<f64>, DVector<f64>) {
        let (p, total) = (softmax(scores), self.weights.iter().sum::<f64>());
        let slope =
            |k: usize, i: usize| self.weights[i] * (p[(i, k)] - f64::from(self.y[i] == k)) / total;
        let slopes = DMatrix::from_fn(outputs, p.nrows(), |k, i| slope(k + p.ncols() - outputs, i));
        (&slopes * &self.x, slopes.column_sum())
    }
}

fn softmax(mut scores: DMatrix<f64>) -> DMatrix<f64> {
    for mut row in scores.row_iter_mut() {
        let top = row.max();
        row.apply(|score| *score = (*score - top).exp());
        row /= row.sum();
    }
    scores
}

/// The intercept and then the coefficients of a binary model, as textbooks list them.
pub fn weights<F>(model: &Fitted<F>) -> Vec<f64> {
    [
        model.intercepts().as_slice(),
        model.coefficients().as_slice(),
    ]
    .concat()
}

#[track_caller]
pub fn assert_fails<R>(
    result: Result<R>,
    kind: logitron::ErrorKind,
    words: &[&str],
) -> logitron::Error {
    let Err(error) = result else {
        panic!("expected an error of kind {kind:?}")
    };
    assert!(
        error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)),
        "got {error:?}"
    );
    error
}
