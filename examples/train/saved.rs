//! Predicting from a saved model.

use std::path::Path;

use logitron::AnyModel;
use logitron::io::{Class, Coding};
use serde_json::{Value, json};

use crate::input::Reader;
use crate::options::Options;
use crate::{Outcome, error_rate, shares_a_class};

pub fn predict(options: &Options, path: &Path) -> Outcome<String> {
    let (coding, model): (Coding, AnyModel<Class>) = logitron::load(path)?;
    let table = &Reader::new(options, Some(&coding))?.read(options.file.as_deref())?;
    let predicted = model.predict(table)?;
    let error =
        shares_a_class(table, model.classes()).then(|| error_rate(table, model.classes(), &predicted)).transpose()?;
    // A row that was left out keeps its place, so that the predictions line up with the file.
    let (mut kept, dropped) = (predicted.iter().map(ToString::to_string), table.dropped_positions());
    let lines = (0..predicted.len() + dropped.len())
        .map(|row| if dropped.binary_search(&row).is_ok() { None } else { kept.next() });
    if options.json {
        let mut object = json!({"rows": predicted.len(), "predictions": lines.collect::<Value>()});
        if options.drop_incomplete {
            object["dropped_rows"] = table.dropped_rows().into();
        }
        if let Some(error) = error {
            object["test_error"] = error.into();
        }
        return Ok(format!("{object}\n"));
    }
    if options.drop_incomplete {
        eprintln!("left out {} incomplete rows", table.dropped_rows());
    }
    if let Some(error) = error {
        eprintln!("test error {:.2}%", 100.0 * error);
    }
    Ok(lines.map(|line| line.unwrap_or_default().replace('\n', " ") + "\n").collect())
}
