//! Predicting from a saved model.

use std::collections::BTreeMap;
use std::path::Path;

use logitron::io::{Class, Coding};
use logitron::{AnyModel, Frame, Guess, PipelineModel};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::input::Reader;
use crate::options::{Format, Options};
use crate::{Outcome, error_rate, frames, shares_a_class};

/// A row's label, and its probabilities if the model has them.
type Row = (Class, Option<Vec<f64>>);

pub struct Predicted {
    /// A row that was left out keeps its place, so that the predictions line up with the file.
    pub rows: Vec<Option<Row>>,
    pub error: Option<f64>,
    pub columns: Vec<(usize, String)>,
    /// Each with its number of rows.
    pub guesses: BTreeMap<Guess, usize>,
}

pub fn warn_of_guesses(guesses: &BTreeMap<Guess, usize>) {
    const MOST_SHOWN: usize = 10;
    for (guess, rows) in guesses.iter().take(MOST_SHOWN) {
        eprintln!("in {rows} of the rows, {guess}");
    }
    if guesses.len() > MOST_SHOWN {
        eprintln!("and {} more such guesses", guesses.len() - MOST_SHOWN);
    }
}

fn guesses_as_json(guesses: &BTreeMap<Guess, usize>) -> Value {
    let line = |(guess, rows): (&Guess, &usize)| match guess {
        Guess::Unseen { variable, level } => {
            json!({"variable": variable, "unseen": level, "rows": rows})
        }
        Guess::Filled { variable } => json!({"variable": variable, "filled": true, "rows": rows}),
        other => json!({"guess": other.to_string(), "rows": rows}),
    };
    guesses.iter().map(line).collect()
}

/// The classes as the output lists them, each with its place among the model's. An ordinal model's go from low to high.
pub fn columns(model: &AnyModel<Class>) -> Vec<(usize, String)> {
    let listed = model
        .order()
        .unwrap_or_else(|| model.classes().iter().collect());
    listed
        .into_iter()
        .map(|class| {
            (
                model.classes().partition_point(|other| other < class),
                class.to_string(),
            )
        })
        .collect()
}

pub fn predict(options: &Options, path: &Path, file: &Path) -> Outcome<String> {
    // A pipeline is saved as an object, and a coding with its model as a list.
    let is_pipeline = logitron::load::<BTreeMap<String, IgnoredAny>>(path).is_ok();
    if !is_pipeline {
        return print(options, by_coding(options, path, file)?);
    }
    let model: PipelineModel = logitron::load(path)?;
    if options.label.is_some()
        || options.drop_unseen_features
        || options.format == Some(Format::Libsvm)
    {
        return Err(
            "this model has a formula, which takes no --label and no flags for LIBSVM text".into(),
        );
    }
    let frame = frames::read_later(options, &model, file)?;
    if model.model().is_conditional() {
        return print_scores(options, &model, &frame);
    }
    print(options, frames::predict(options, &model, &frame)?)
}

/// A conditional model has no classes to predict.
fn print_scores(options: &Options, model: &PipelineModel, frame: &Frame) -> Outcome<String> {
    if options.weight.is_some() || options.drop_incomplete {
        return Err(
            "a conditional model gives a score for every row, and takes no --weight or --drop-incomplete".into()
        );
    }
    let (scores, guesses) = (model.scores(frame)?, model.count_guesses(frame)?);
    let scored = model.event().unwrap_or(&model.classes()[1]).to_string();
    if options.json {
        let guesses = guesses_as_json(&guesses);
        let object = json!({"rows": frame.rows(), "scores": scores.as_slice(), "scores_for": scored, "guesses": guesses});
        return Ok(format!("{object}\n"));
    }
    warn_of_guesses(&guesses);
    eprintln!("scores for {scored:?}, which only compare rows within a stratum");
    Ok(scores.iter().map(|score| format!("{score}\n")).collect())
}

fn print(
    options: &Options,
    Predicted {
        rows,
        error,
        columns,
        guesses,
    }: Predicted,
) -> Outcome<String> {
    let (kept, labels) = (
        rows.iter().flatten().count(),
        rows.iter()
            .map(|row| row.as_ref().map(|(label, _)| label.to_string())),
    );
    if options.json {
        let mut object = json!({"rows": kept, "predictions": labels.collect::<Value>()});
        if rows
            .iter()
            .flatten()
            .any(|(_, probabilities)| probabilities.is_some())
        {
            let listed = |all: &Vec<f64>| {
                columns
                    .iter()
                    .map(|&(place, _)| all[place])
                    .collect::<Value>()
            };
            object["probabilities"] = rows
                .iter()
                .map(|row| row.as_ref().and_then(|row| row.1.as_ref().map(listed)))
                .collect();
            object["classes"] = columns.iter().map(|(_, name)| name.as_str()).collect();
        }
        if options.drop_incomplete {
            object["dropped_rows"] = (rows.len() - kept).into();
        }
        if let Some(error) = error {
            object["test_error"] = error.into();
        }
        if !guesses.is_empty() {
            object["guesses"] = guesses_as_json(&guesses);
        }
        return Ok(format!("{object}\n"));
    }
    warn_of_guesses(&guesses);
    if options.drop_incomplete {
        eprintln!("left out {} incomplete rows", rows.len() - kept);
    }
    if let Some(error) = error {
        eprintln!("test error {:.2}%", 100.0 * error);
    }
    Ok(labels
        .map(|line| line.unwrap_or_default().replace('\n', " ") + "\n")
        .collect())
}

fn by_coding(options: &Options, path: &Path, file: &Path) -> Outcome<Predicted> {
    let (coding, model): (Coding, AnyModel<Class>) = logitron::load(path)?;
    let table = &Reader::new(options, Some(&coding))?.read(Some(file))?;
    let (predicted, probabilities) = (
        model.predict(table)?,
        options
            .json
            .then(|| model.probabilities(table).ok())
            .flatten(),
    );
    let error = shares_a_class(table, model.classes())
        .then(|| error_rate(table, model.classes(), &predicted))
        .transpose()?;
    let row = |(row, label): (usize, &Class)| {
        (
            label.clone(),
            probabilities
                .as_ref()
                .map(|all| all.row(row).iter().copied().collect()),
        )
    };
    let (mut kept, dropped) = (
        predicted.iter().enumerate().map(row),
        table.dropped_positions(),
    );
    let rows = (0..predicted.len() + dropped.len()).map(|row| {
        if dropped.binary_search(&row).is_ok() {
            None
        } else {
            kept.next()
        }
    });
    Ok(Predicted {
        rows: rows.collect(),
        error,
        columns: columns(&model),
        guesses: BTreeMap::new(),
    })
}
