//! Files that other programs wrote, against the figures that scikit-learn and pandas read from them.

use logitron::io::{LibsvmReader, Table, TableReader};
use serde_json::{Map, Value};

use super::{assert_refused, labels, rows};
use crate::common;

fn answers(format: &str) -> Vec<(std::path::PathBuf, Value)> {
    let Value::Object(all) = common::json(common::shared("data/files/answers.json")) else {
        panic!("no object")
    };
    let files = all
        .into_iter()
        .filter(|(_, answer)| answer["format"] == format);
    files
        .map(|(name, answer)| (common::shared(&format!("data/files/{name}")), answer))
        .collect()
}

fn assert_figures(values: &[f64], labelled: &Table, answer: &Value) {
    assert_eq!(
        values.iter().filter(|&&value| value != 0.0).count(),
        answer["non_zeros"],
        "{answer}"
    );
    common::assert_close(
        &[values.iter().sum()],
        &common::numbers(&answer["sum"]),
        1e-12,
    );
    let mut counts = Map::new();
    for label in labels(labelled) {
        let count = counts.entry(label).or_insert(0.into());
        *count = (count.as_u64().unwrap() + 1).into();
    }
    assert_eq!(Value::Object(counts), answer["label_counts"]);
    assert_eq!(labelled.features().rows(), answer["rows"]);
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn libsvm_files_read_as_in_scikit_learn() {
    let files = answers("libsvm");
    assert_eq!(files.len(), 6);
    for (path, answer) in files {
        let table = LibsvmReader::new().read_path(&path);
        if answer["labels"].is_array() {
            assert_refused(table, "svmlight_multilabel.txt|line 2|multi-label");
            continue;
        }
        let table = table.unwrap();
        let x = table.features();
        let (columns, values): (Vec<usize>, Vec<f64>) =
            (0..x.rows()).flat_map(|i| x.row(i)).unzip();
        let base = usize::from(answer["min_index"] != 0);
        assert_eq!(x.columns(), answer["columns"]);
        assert_eq!(values.len(), answer["stored"]);
        assert_eq!(columns.iter().min().unwrap() + base, answer["min_index"]);
        assert_eq!(columns.iter().max().unwrap() + base, answer["max_index"]);
        assert_figures(&values, &table, &answer);
    }
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn tables_read_as_in_pandas() {
    let files = answers("csv");
    assert_eq!(files.len(), 4);
    for (path, answer) in files {
        let words = |key: &str| serde_json::from_value::<Vec<String>>(answer[key].clone()).unwrap();
        let (label, texts) = (answer["label"].as_str().unwrap(), words("text_columns"));
        let reader = TableReader::new().label(label).drop_incomplete();
        let labelled = reader.clone().columns([""; 0]).read_path(&path).unwrap();
        let mut values: Vec<f64> = labelled
            .labels()
            .iter()
            .filter_map(|label| label.as_number())
            .collect();
        let features: Vec<String> = words("names")
            .into_iter()
            .filter(|name| name != label)
            .collect();
        let texts: Vec<&String> = texts.iter().filter(|name| *name != label).collect();
        for name in &features {
            let declared = texts.contains(&name).then_some(name);
            let column = reader
                .clone()
                .columns([name])
                .categorical(declared)
                .read_path(&path)
                .unwrap();
            assert_eq!(
                column.dropped_rows() as u64,
                answer["missing"][name].as_u64().unwrap_or(0),
                "{name}"
            );
            if declared.is_none() {
                values.extend(rows(&column).concat());
            }
        }
        assert_figures(&values, &labelled, &answer);

        let whole = reader.categorical(texts).read_path(&path).unwrap();
        let mut found: Vec<_> = whole.feature_names().unwrap();
        found
            .iter_mut()
            .for_each(|name| name.truncate(name.find('=').unwrap_or(name.len())));
        found.dedup();
        assert_eq!(found, features);
        assert_eq!(whole.features().rows(), answer["complete_rows"]);
    }
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn passenger_names_are_refused_as_identifiers() {
    let reader = TableReader::new()
        .label("survived")
        .columns(["sex", "name"]);
    assert_refused(
        reader.read_path(common::shared("data/files/titanic.csv")),
        "titanic.csv|`name`|identifier",
    );
}
