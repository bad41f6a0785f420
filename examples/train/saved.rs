//! Predicting from a saved model.

use std::path::Path;

use logitron::io::{Class, Coding};
use logitron::{AnyModel, PipelineModel};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::input::Reader;
use crate::options::Options;
use crate::{Outcome, error_rate, frames, shares_a_class};

/// A row's label, and its probabilities if the model has them.
type Row = (Class, Option<Vec<f64>>);

pub struct Predicted {
    /// A row that was left out keeps its place, so that the predictions line up with the file.
    pub rows: Vec<Option<Row>>,
    pub error: Option<f64>,
    pub columns: Vec<(usize, String)>,
}

/// The classes as the output lists them, each with its place among the model's. An ordinal model's go from low to high.
pub fn columns(model: &AnyModel<Class>) -> Vec<(usize, String)> {
    let listed = model.order().unwrap_or_else(|| model.classes().iter().collect());
    listed
        .into_iter()
        .map(|class| (model.classes().partition_point(|other| other < class), class.to_string()))
        .collect()
}

pub fn predict(options: &Options, path: &Path, file: &Path) -> Outcome<String> {
    // A pipeline is saved as an object, and a coding with its model as a list.
    let is_pipeline = logitron::load::<std::collections::BTreeMap<String, IgnoredAny>>(path).is_ok();
    let Predicted { rows, error, columns } =
        if is_pipeline { by_pipeline(options, path, file)? } else { by_coding(options, path, file)? };
    let (kept, labels) =
        (rows.iter().flatten().count(), rows.iter().map(|row| row.as_ref().map(|(label, _)| label.to_string())));
    if options.json {
        let mut object = json!({"rows": kept, "predictions": labels.collect::<Value>()});
        if rows.iter().flatten().any(|(_, probabilities)| probabilities.is_some()) {
            let listed = |all: &Vec<f64>| columns.iter().map(|&(place, _)| all[place]).collect::<Value>();
            object["probabilities"] =
                rows.iter().map(|row| row.as_ref().and_then(|row| row.1.as_ref().map(listed))).collect();
            object["classes"] = columns.iter().map(|(_, name)| name.as_str()).collect();
        }
        if options.drop_incomplete {
            object["dropped_rows"] = (rows.len() - kept).into();
        }
        if let Some(error) = error {
            object["test_error"] = error.into();
        }
        return Ok(format!("{object}\n"));
    }
    if options.drop_incomplete {
        eprintln!("left out {} incomplete rows", rows.len() - kept);
    }
    if let Some(error) = error {
        eprintln!("test error {:.2}%", 100.0 * error);
    }
    Ok(labels.map(|line| line.unwrap_or_default().replace('\n', " ") + "\n").collect())
}

fn by_pipeline(options: &Options, path: &Path, file: &Path) -> Outcome<Predicted> {
    let model: PipelineModel = logitron::load(path)?;
    if options.label.is_some() || options.drop_unseen_features || options.format == Some(crate::options::Format::Libsvm)
    {
        return Err("this model has a formula, which takes no --label and no flags for LIBSVM text".into());
    }
    frames::predict(options, &model, &frames::read_later(options, &model, file)?)
}

fn by_coding(options: &Options, path: &Path, file: &Path) -> Outcome<Predicted> {
    let (coding, model): (Coding, AnyModel<Class>) = logitron::load(path)?;
    let table = &Reader::new(options, Some(&coding))?.read(Some(file))?;
    let (predicted, probabilities) =
        (model.predict(table)?, options.json.then(|| model.probabilities(table).ok()).flatten());
    let error =
        shares_a_class(table, model.classes()).then(|| error_rate(table, model.classes(), &predicted)).transpose()?;
    let row = |(row, label): (usize, &Class)| {
        (label.clone(), probabilities.as_ref().map(|all| all.row(row).iter().copied().collect()))
    };
    let (mut kept, dropped) = (predicted.iter().enumerate().map(row), table.dropped_positions());
    let rows = (0..predicted.len() + dropped.len())
        .map(|row| if dropped.binary_search(&row).is_ok() { None } else { kept.next() });
    Ok(Predicted { rows: rows.collect(), error, columns: columns(&model) })
}
