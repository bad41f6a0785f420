//! Inference, metrics and tuning, against other tools, published tables, closed forms and brute force.
//!
//! `reference.py` writes `reference.json`.

mod aliased_tests;
#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "io")]
mod firth;
mod folds;
mod hard_cases;
mod leave_one_out;
mod metrics;
mod naive;
mod profile;
mod refusals;
mod sandwich;
mod simulation;
mod statsmodels;
#[cfg(feature = "io")]
mod textbook;
mod tuning;

use std::sync::LazyLock;

use common::{Random, numbers};
use logitron::nalgebra::DMatrix;
use logitron::{Dataset, ErrorKind, Estimate, Result, Term};
use serde_json::Value;

static REFERENCE: LazyLock<Value> = LazyLock::new(|| common::json(common::local("tests/statistics/reference.json")));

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
    Sample { x, y, classes, weights: numbers(&data["weights"]), offsets: numbers(&data["offsets"]), groups }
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
    numbers(value).iter().map(|&number| number as usize).collect()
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
        assert!((a - e).abs() <= tolerance * e.abs(), "item {i} is {a}, not {e}");
    }
}

#[track_caller]
fn assert_refused<R>(result: Result<R>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("expected an error about {words:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?} is not {kind:?} about {words:?}");
}

/// Normal features, and labels that a softmax draws from the first few.
fn generate(seed: u64, rows: usize, features: usize, classes: usize) -> (DMatrix<f64>, Vec<usize>) {
    let mut random = Random::new(seed);
    let x = DMatrix::from_fn(rows, features, |_, _| random.normal());
    let mut label = |row: usize| {
        let utilities = (0..classes).map(|k| 1.5 * x[(row, k % features)] - (-random.uniform().ln()).ln());
        utilities.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
    };
    let y = (0..rows).map(&mut label).collect();
    (x, y)
}

/// The breast-cancer data, with `true` for malignant.
fn breast_cancer() -> (DMatrix<f64>, Vec<bool>) {
    let rows = || include_str!("../../examples/data/wdbc.csv").lines().skip(1);
    let values = rows().flat_map(|row| row.split(',').take(30)).map(|cell| cell.parse().unwrap());
    (DMatrix::from_row_iterator(rows().count(), 30, values), rows().map(|row| row.ends_with("malignant")).collect())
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
