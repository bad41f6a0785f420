//! Inference, metrics and tuning, against other tools, published tables, closed forms and brute force.
//!
//! `reference.py` writes `reference.json`.

mod aliased_tests;
mod conditional;
mod firth;
mod folds;
mod hard_cases;
mod leave_one_out;
mod links;
mod metrics;
mod naive;
mod ordinal;
mod profile;
mod refusals;
mod sandwich;
mod selection;
mod simulation;
mod statsmodels;
mod textbook;
mod trials;
mod tuning;

use std::sync::LazyLock;

use crate::common::{Random, numbers};
use logitron::nalgebra::DMatrix;
use logitron::{Dataset, ErrorKind, Estimate, Result, Term};
use serde_json::Value;

static REFERENCE: LazyLock<Value> = LazyLock::new(|| {
    crate::common::json(crate::common::local(
        "tests/suite/statistics/reference.json",
    ))
});

/// The rows behind the reference figures.
struct Sample {
    x: DMatrix<f64>,
    y: Vec<usize>,
    /// Three of them.
    classes: Vec<usize>,
    /// From 0 to 3.
    weights: Vec<f64>,
    offsets: Vec<f64>,
    groups: Vec<usize>,
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let data = &REFERENCE["data"];
    let [y, classes, groups] = ["y", "classes", "groups"].map(|key| integers(&data[key]));
    let x = DMatrix::from_row_slice(y.len(), 3, &numbers(&data["x"]));
    Sample {
        x,
        y,
        classes,
        weights: numbers(&data["weights"]),
        offsets: numbers(&data["offsets"]),
        groups,
    }
});

impl Sample {
    fn binary(&self) -> Dataset<'_, f64, usize> {
        Dataset::new(&self.x, &self.y).unwrap()
    }

    fn multinomial(&self) -> Dataset<'_, f64, usize> {
        Dataset::new(&self.x, &self.classes).unwrap()
    }
}

fn integers(value: &Value) -> Vec<usize> {
    numbers(value)
        .iter()
        .map(|&number| number as usize)
        .collect()
}

/// One figure of each term that is not aliased.
fn column(terms: &[Term], read: fn(Estimate) -> f64) -> Vec<f64> {
    terms.iter().filter_map(Term::estimate).map(read).collect()
}

/// Asserts that each value is within `tolerance` of the expected one, relatively, however small they are.
#[track_caller]
fn assert_relative(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    for (i, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (a - e).abs() <= tolerance * e.abs(),
            "item {i} is {a}, not {e}"
        );
    }
}

#[track_caller]
fn assert_refused<R>(result: Result<R>, kind: ErrorKind, words: &str) {
    let Err(error) = result else {
        panic!("expected an error about {words:?}")
    };
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?} is not {kind:?} about {words:?}"
    );
}

/// Normal features, and labels that a softmax draws from the first few.
fn generate(seed: u64, rows: usize, features: usize, classes: usize) -> (DMatrix<f64>, Vec<usize>) {
    let mut random = Random::new(seed);
    let x = DMatrix::from_fn(rows, features, |_, _| random.normal());
    let mut label = |row: usize| {
        let utilities =
            (0..classes).map(|k| 1.5 * x[(row, k % features)] - (-random.uniform().ln()).ln());
        utilities
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap()
            .0
    };
    let y = (0..rows).map(&mut label).collect();
    (x, y)
}

/// Seeded rows with a few of: zeros, a far-off column, a tiny one, a copy, a wild value and a column that may separate.
fn awkward(random: &mut Random, rows: usize) -> (DMatrix<f64>, Vec<f64>) {
    let (columns, density) = (4 + random.below(5), [0.3, 1.0][random.below(2)]);
    let mut x = DMatrix::from_fn(rows, columns, |_, _| {
        f64::from(random.uniform() < density) * random.normal()
    });
    let scores = (x.column(0) - x.column(1)) * [0.5, 2.0, 8.0][random.below(3)];
    for _ in 0..random.below(3) {
        match random.below(5) {
            0 => x.column_mut(0).add_scalar_mut(1e6),
            1 => x.column_mut(1).scale_mut(1e-6),
            2 => x.set_column(3, &(x.column(2) * 2.0)),
            3 => x[(random.below(rows), random.below(columns))] = 1e4,
            _ => x.set_column(2, &scores.map(|score| f64::from(score > 1.0))),
        }
    }
    (x, scores.data.into())
}

/// Asserts that two fits of one problem agree on its optimum, or on its having none. A penalised one has one.
#[track_caller]
fn assert_same_end(fits: [Result<logitron::Report>; 2], is_penalised: bool) {
    match fits {
        [Ok(a), Ok(b)] => assert_relative(&[a.objective()], &[b.objective()], 1e-8),
        [Err(a), Err(b)] if !is_penalised && [a.kind(), b.kind()] == [ErrorKind::Separation; 2] => {
        }
        fits => panic!(
            "{:?}",
            fits.map(|fit| fit
                .map(|report| report.objective())
                .map_err(|error| error.to_string()))
        ),
    }
}

/// The breast-cancer data, with `true` for malignant.
fn breast_cancer() -> (DMatrix<f64>, Vec<bool>) {
    let rows = || {
        include_str!("../../../examples/data/wdbc.csv")
            .lines()
            .skip(1)
    };
    let values = rows()
        .flat_map(|row| row.split(',').take(30))
        .map(|cell| cell.parse().unwrap());
    (
        DMatrix::from_row_iterator(rows().count(), 30, values),
        rows().map(|row| row.ends_with("malignant")).collect(),
    )
}

/// Compressed sparse rows, as `Features::csr` takes them.
fn compress(x: &DMatrix<f64>) -> (Vec<usize>, Vec<usize>, Vec<f64>) {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in x.row_iter() {
        for (j, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            indices.push(j);
            values.push(value);
        }
        starts.push(values.len());
    }
    (starts, indices, values)
}
