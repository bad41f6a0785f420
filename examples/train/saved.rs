//! Predicting from a saved model.

use std::path::Path;

use logitron::io::{Class, Coding, Table};
use logitron::{Ensemble, Linear, Model, Real};
use serde_json::{Value, json};

use crate::input::{Reader, Stored};
use crate::options::{Layout, Options};
use crate::{Outcome, output};

pub fn predict(options: &Options, path: &Path) -> Outcome<()> {
    let (coding, model): (Coding, Value) = logitron::load(path)?;
    let table = Reader::new(options, Some(&coding))?.read(options.file.as_deref())?;
    let scorer = &model["scorer"];
    let (single, joined) =
        (scorer["members"].get(0).unwrap_or(scorer)["scalar"] == "f32", scorer.get("ensemble").is_some());
    let predicted = if single { labels::<f32>(path, joined, &table)? } else { labels::<f64>(path, joined, &table)? };
    let lines: Vec<String> = predicted.iter().map(ToString::to_string).collect();
    if !options.json {
        if options.drop_incomplete {
            eprintln!("left out {} incomplete rows", table.dropped_rows());
        }
        return output::print(&lines.iter().map(|line| line.replace(['\n', '\r'], " ")).collect::<Vec<_>>().join("\n"));
    }
    let mut object = json!({"rows": lines.len(), "dropped_rows": table.dropped_rows(), "predictions": lines});
    if !table.labels().is_empty() {
        object["test_error"] = (1.0 - logitron::Truth::of(&table.dataset()?)?.accuracy(&predicted)?).into();
    }
    output::print(&object.to_string())
}

fn labels<T: Real>(path: &Path, joined: bool, table: &Table) -> Outcome<Vec<Class>> {
    let x =
        Stored::<T>::new(table.features(), if table.feature_names().is_some() { Layout::Rows } else { Layout::Csr })?;
    Ok(match joined {
        true => logitron::load::<(Coding, Model<Class, Ensemble<Linear<T>>>)>(path)?.1.predict(&x)?,
        false => logitron::load::<(Coding, Model<Class, Linear<T>>)>(path)?.1.predict(&x)?,
    })
}
