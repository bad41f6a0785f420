//! Seeded rows, in every form that a fit takes.

#![allow(dead_code, reason = "each test crate uses its own part")]

use std::ops::Range;

use logitron::nalgebra::DMatrix;
use logitron::{AsFeatures, Dataset, ErrorKind, Features, Linear, Model, Result};

use crate::common::Random;

/// Rows that are about half zeros, with labels drawn from a softmax model.
#[derive(Clone)]
pub struct Sample {
    pub x: DMatrix<f64>,
    pub y: Vec<usize>,
    /// The offsets, indices and values of the same rows, if they are to be given as sparse.
    csr: Option<(Vec<usize>, Vec<usize>, Vec<f64>)>,
}

impl Sample {
    pub fn new(rows: usize, columns: usize, classes: usize) -> Self {
        let mut random = Random::new(7);
        let w = DMatrix::from_fn(columns, classes, |_, _| {
            1.5 * random.normal() / (columns as f64).sqrt()
        });
        let x = DMatrix::from_fn(rows, columns, |_, _| {
            if random.below(2) == 0 {
                0.0
            } else {
                random.normal()
            }
        });
        let noisy = (&x * w).map(|score| score - (-random.uniform().ln()).ln());
        Self {
            y: noisy
                .row_iter()
                .map(|scores| scores.transpose().imax())
                .collect(),
            x,
            csr: None,
        }
    }

    /// Sparse rows like short texts, in which the early columns are the common ones.
    pub fn words(rows: usize, columns: usize, classes: usize) -> Self {
        let mut random = Random::new(7);
        let (mut x, mut y) = (DMatrix::zeros(rows, columns), Vec::new());
        for row in 0..rows {
            y.push(random.below(classes));
            for _ in 0..30 {
                let word = (columns as f64).powf(random.uniform()) as usize - 1;
                let is_topical = random.below(4) == 0;
                x[(
                    row,
                    if is_topical {
                        (word / classes * classes + y[row]) % columns
                    } else {
                        word
                    },
                )] += 0.25;
            }
        }
        Self { x, y, csr: None }.sparse(true)
    }

    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<usize> = rows.into_iter().collect();
        let part = Self {
            x: self.x.select_rows(&rows),
            y: rows.iter().map(|&row| self.y[row]).collect(),
            csr: None,
        };
        part.sparse(self.csr.is_some())
    }

    pub fn sorted_by_class(&self) -> Self {
        let mut rows: Vec<usize> = (0..self.y.len()).collect();
        rows.sort_by_key(|&row| self.y[row]);
        self.select(rows)
    }

    pub fn cut(&self, height: usize) -> Vec<Self> {
        cuts(self.y.len(), height)
            .map(|rows| self.select(rows))
            .collect()
    }

    pub fn sparse(self, sparse: bool) -> Self {
        let mut csr = (vec![0], Vec::new(), Vec::new());
        for row in self.x.row_iter() {
            csr.1
                .extend((0..row.len()).filter(|&column| row[column] != 0.0));
            csr.2.extend(row.iter().filter(|&&value| value != 0.0));
            csr.0.push(csr.1.len());
        }
        Self {
            csr: sparse.then_some(csr),
            ..self
        }
    }

    pub fn data(&self) -> Dataset<'_, f64, usize> {
        Dataset::new(self, &self.y).unwrap()
    }

    pub fn csv(&self) -> String {
        let header: String = (0..self.x.ncols())
            .map(|column| format!("x{column},"))
            .collect();
        let line = |(row, label)| {
            self.x
                .row(row)
                .iter()
                .map(|x| format!("{x},"))
                .collect::<String>()
                + &format!("{label}\n")
        };
        header + "label\n" + &self.y.iter().enumerate().map(line).collect::<String>()
    }
}

impl AsFeatures for Sample {
    type Scalar = f64;

    fn as_features(&self) -> Result<Features<'_, f64>> {
        match &self.csr {
            Some((offsets, indices, values)) => {
                Features::csr(self.x.ncols(), offsets, indices, values)
            }
            None => self.x.as_features(),
        }
    }
}

pub fn cuts(rows: usize, height: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows)
        .step_by(height)
        .map(move |first| first..rows.min(first + height))
}

pub fn datasets(parts: &[Sample]) -> Vec<Dataset<'_, f64, usize>> {
    parts.iter().map(Sample::data).collect()
}

/// The coefficients, then the intercepts.
pub fn unknowns<L: Clone, F>(model: &Model<L, Linear<f64, F>>) -> Vec<f64> {
    model
        .coefficients()
        .iter()
        .chain(model.intercepts())
        .copied()
        .collect()
}

/// Asserts an error of a kind, whose message has each of the parts between the bars.
#[track_caller]
pub fn assert_refused<V>(result: Result<V>, kind: ErrorKind, parts: &str) {
    let error = result.map(drop).expect_err(parts);
    assert!(
        error.kind() == kind
            && parts
                .split('|')
                .all(|part| error.to_string().contains(part)),
        "{error:?}"
    );
}
