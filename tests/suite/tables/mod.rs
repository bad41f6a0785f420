//! Frames, formulas and pipelines.

mod analyses;
#[cfg(feature = "parquet")]
mod arrow;
mod automatic;
mod bases;
mod by_term;
mod cells;
mod curves;
mod dates;
mod decisions;
mod evaluations;
mod frames;
mod grammar;
mod jobs;
mod mixed;
mod online;
#[cfg(feature = "onnx")]
mod onnx;
mod pictures;
mod pipelines;
mod questions;
mod recoding;
mod serving;
mod shards;
#[cfg(feature = "parquet")]
mod sources;
mod splits;
mod terms;

use crate::common::Random;
use logitron::io::TableReader;
use logitron::{Cell, Formula, Frame, LogisticRegression, Pipeline, PipelineModel};
use serde_json::Value;

fn read(text: &str) -> Frame {
    TableReader::new().read_frame_from(text.as_bytes()).unwrap()
}

fn formula(text: &str) -> Formula {
    Formula::new(text).unwrap()
}

fn data(name: &str) -> std::path::PathBuf {
    crate::common::local(&format!("tests/data/{name}"))
}

fn file(name: &str) -> Frame {
    TableReader::new().read_frame(data(name)).unwrap()
}

/// What R makes of `judged.csv` or `mixed.csv`, as the script of the same name has stored it.
fn answer(name: &str) -> Vec<f64> {
    let all = ["judged_answers.csv", "mixed_answers.csv"]
        .map(|name| std::fs::read_to_string(data(name)).unwrap())
        .concat();
    let values = all
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(','));
    values.map(|value| value.parse().unwrap()).collect()
}

/// The rows in which a column has some value.
fn rows_with<'a>(frame: &Frame, column: &str, value: impl Into<Cell<'a>>) -> Frame {
    let (cells, value) = (Vec::from_iter(frame.column(column).unwrap()), value.into());
    frame
        .select_rows(&Vec::from_iter(
            (0..cells.len()).filter(|&row| cells[row] == value),
        ))
        .unwrap()
}

fn reloaded<V: serde::Serialize + serde::de::DeserializeOwned>(value: &V) -> V {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

/// Without a penalty, and to all digits.
fn exactly(formula: Formula) -> Pipeline<LogisticRegression> {
    Pipeline::new(formula, LogisticRegression::new().tolerance(1e-12))
}

/// Each row's probability of the event.
fn risks(model: &PipelineModel, frame: &Frame) -> Vec<f64> {
    let answers = model.score_frame(frame).unwrap().into_iter();
    answers
        .map(|answer| answer.unwrap().probability().unwrap())
        .collect()
}

fn value(cell: Cell) -> Value {
    match cell {
        Cell::Text(text) => text.into(),
        Cell::List(list) => list.to_vec().into(),
        other => other.as_number().into(),
    }
}

/// The features that a formula makes of its own training rows, row after row.
fn features(formula: &Formula, frame: &Frame) -> Vec<Vec<f64>> {
    let x = formula
        .fit(frame)
        .unwrap()
        .features(frame)
        .unwrap()
        .to_matrix();
    x.row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

/// Seeded patients, with gaps in `age` and `ward`, a rare `city`, a `note`, and an `id` each.
fn patients(rows: usize) -> Frame {
    let mut random = Random::new(7);
    let mut text = String::from("cured,grade,dose,age,arm,ward,city,note,id,n\n");
    for row in 0..rows {
        let (dose, age, arm) = (1 + random.below(40), 20 + random.below(60), random.below(3));
        let score = dose + 6 * arm + age.abs_diff(50) / 2 + random.below(40);
        let (cured, grade) = (
            ["no", "yes"][usize::from(score > 52)],
            ["a", "b", "c"][(score / 22).clamp(1, 3) - 1],
        );
        let age = if row % 9 == 4 {
            String::new()
        } else {
            age.to_string()
        };
        let (ward, city) = (
            ["1", "2", "10", "NA"][random.below(4)],
            if row == 5 {
                "Oslo"
            } else {
                ["Rome", "Bern"][row / 2 % 2]
            },
        );
        let note = format!(
            "{} {}",
            ["calm", "Pale", "weak"][random.below(3)],
            ["eats", "sleeps"][usize::from(score > 45)]
        );
        text += &format!(
            "{cured},{grade},{dose},{age},{},{ward},{city},{note},p{row},{}\n",
            ["x", "y", "z"][arm],
            1 + row % 3
        );
    }
    read(&text)
}

/// Asserts that there is an error, and that its message has each of the parts between the bars.
#[track_caller]
fn assert_refused<V>(result: logitron::Result<V>, parts: &str) {
    let message = result.map(drop).expect_err(parts).to_string();
    assert!(
        parts.split('|').all(|part| message.contains(part)),
        "{message:?} lacks some of {parts:?}"
    );
}
