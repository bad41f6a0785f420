//! A pipeline's graph, run in onnxruntime.

use logitron::io::TableReader;
use logitron::{
    Cell, Frame, LinearSvm, LogisticRegression, OneVsAll, OneVsOne, Pipeline, PipelineModel,
    SoftmaxRegression,
};
use serde_json::{Value, json};

use super::{assert_refused, data, exactly, formula, patients, read, risks, value};
use crate::common::{assert_close, numbers, python};

const SCRIPT: &str = "
import json, sys, numpy as np, onnx, onnxruntime
onnx.checker.check_model(sys.argv[1], full_check=True)
onnxruntime.set_default_logger_severity(4)
session = onnxruntime.InferenceSession(sys.argv[1])
def column(values, kind):
    return np.array([v or '' for v in values], object) if 'string' in kind else np.array(values, float)
def run(table):
    inputs = {i.name: column(table[i.name.removeprefix('input_')], i.type) for i in session.get_inputs()}
    try:
        return {output.name: values.T.tolist() for output, values in zip(session.get_outputs(), session.run(None, inputs))}
    except onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument:
        return None
print(json.dumps([run(table) for table in json.load(open(sys.argv[2]))]))";

/// The outputs for each table of inputs, or null where the run stops.
fn run(model: &PipelineModel, tables: impl Iterator<Item = Value>) -> Vec<Value> {
    let [graph, inputs] = [
        model.to_onnx().unwrap(),
        Value::from_iter(tables).to_string().into_bytes(),
    ]
    .map(|bytes| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        file
    });
    let out = python()
        .args(["-c", SCRIPT])
        .args([graph.path(), inputs.path()])
        .output()
        .unwrap();
    assert!(
        out.status.success(),
        "{}",
        String::from_utf8_lossy(&out.stderr)
    );
    serde_json::from_slice(&out.stdout).unwrap()
}

/// Each frame gives the model's own outputs, or stops the run if the model refuses it.
fn assert_runs_alike(model: &PipelineModel, frames: &[Frame]) {
    let table = |frame: &Frame| {
        Value::from_iter(frame.names().map(|name| {
            (
                name,
                Value::from_iter(frame.column(name).unwrap().map(value)),
            )
        }))
    };
    for (frame, out) in frames.iter().zip(run(model, frames.iter().map(table))) {
        let Ok(labels) = model.predict(frame) else {
            assert_eq!(out, Value::Null, "{frame}");
            continue;
        };
        assert_eq!(
            out["label"],
            json!(Vec::from_iter(labels.iter().map(ToString::to_string)))
        );
        assert_close(
            &numbers(&out["scores"]),
            model.scores(frame).unwrap().as_slice(),
            1e-10,
        );
        let ours = model
            .probabilities(frame)
            .map_or(Vec::new(), |all| all.data.into());
        assert_close(
            &out.get("probabilities").map(numbers).unwrap_or_default(),
            &ours,
            1e-10,
        );
    }
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn onnxruntime_gives_the_same_scores_and_refuses_the_same_rows() {
    let frame = patients(120);
    let frame = frame
        .clone()
        .with("class", frame.column("n").unwrap())
        .unwrap();
    let rows = [
        "90,5,x,1,Rome,1",
        "3,99,new,1,Rome,1",
        "3,30,y,7,Lima,2",
        "3,,,,,3",
        "0,30,x,1,Rome,1",
        ",30,x,2,Bern,1",
    ];
    let mut frames =
        Vec::from(rows.map(|row| read(&format!("dose,age,arm,ward,city,class\n{row}\n"))));
    frames.push(frame.clone());
    let terms = "ns(dose, 3) * arm + poly(age, 2):log(dose):city:factor(ward) + bins(age, 3) + factor(class) \
        + I((dose >= 20) - sqrt(age)^3 / 100) + log10(dose) + log1p(exp(-abs(age - 50))) + is.na(city)";
    let of = |left: &str| formula(&format!("{left} {terms}"));
    let logistic = LogisticRegression::new().l2(0.1);
    assert_runs_alike(
        &Pipeline::new(
            of("cured ~ offset(dose / 40) +").drop_incomplete(),
            logistic.clone(),
        )
        .fit(&frame)
        .unwrap(),
        &frames,
    );
    assert_runs_alike(
        &Pipeline::new(of("cured ~ 0 +").impute(), LinearSvm::new().l2(0.1))
            .fit(&frame)
            .unwrap(),
        &frames,
    );
    assert_runs_alike(
        &Pipeline::new(
            of("grade ~").impute().pool_rare(2),
            SoftmaxRegression::new().l2(0.1),
        )
        .fit(&frame)
        .unwrap(),
        &frames,
    );
    assert_runs_alike(
        &Pipeline::new(
            of("grade ~").impute().average_unseen(),
            OneVsAll::new(logistic),
        )
        .fit(&frame)
        .unwrap(),
        &frames,
    );
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn a_graph_keeps_its_models_threshold() {
    let frame = super::patients(80);
    for event in ["yes", "no"] {
        let text = formula("cured ~ dose + arm").event(event);
        let models = [
            Pipeline::new(text.clone(), logitron::LogisticRegression::new()).fit(&frame),
            Pipeline::new(text, logitron::SoftmaxRegression::new().l2(0.01)).fit(&frame),
        ];
        for (model, threshold) in models.into_iter().zip([0.2, 0.8]) {
            let (plain, frames) = (model.unwrap(), std::slice::from_ref(&frame));
            let model = plain.clone().with_threshold(threshold).unwrap();
            assert_ne!(
                model.predict(&frame).unwrap(),
                plain.predict(&frame).unwrap()
            );
            assert_runs_alike(&model, frames);
        }
    }
}

#[test]
fn a_term_without_an_operator_is_refused_by_name() {
    let (frame, learner) = (patients(60), LogisticRegression::new().l2(0.1));
    for term in ["words(note)", "hash(id, 6)"] {
        assert_refused(
            Pipeline::new(formula(&format!("cured ~ dose + {term}")), learner.clone())
                .fit(&frame)
                .unwrap()
                .to_onnx(),
            term,
        );
    }
    assert_refused(
        Pipeline::new(formula("grade ~ dose"), OneVsOne::new(learner))
            .fit(&frame)
            .unwrap()
            .to_onnx(),
        "one-vs-one",
    );
}

/// The graph's probability of the second class for each value of the one variable, unless it fails.
fn risks_in_graph(model: &PipelineModel, values: &[Value]) -> Vec<Option<f64>> {
    let name = &model.formula().variables()[0];
    let outputs = run(model, values.iter().map(|value| json!({name: [value]})));
    outputs
        .iter()
        .map(|out| out["probabilities"][1][0].as_f64())
        .collect()
}

/// Each value has the model's answer in the graph, and fails there if the model refuses it.
#[track_caller]
fn assert_answers(model: &PipelineModel, values: &[Value]) {
    let name = &model.formula().variables()[0];
    for (value, found) in values.iter().zip(risks_in_graph(model, values)) {
        let expected = model
            .score_record(&json!({name: value}))
            .and_then(|answer| answer.probability())
            .ok();
        let is_same = found
            .zip(expected)
            .map_or(found == expected, |(a, b)| (a - b).abs() < 1e-10);
        assert!(
            is_same,
            "{}: {value} gives {found:?}, and not {expected:?}",
            model.formula().text()
        );
    }
}

/// A file's cells in one column, as they stand between its commas.
fn untouched(name: &str, column: usize) -> Vec<String> {
    let text = std::fs::read_to_string(data(name)).unwrap();
    text.lines()
        .skip(1)
        .map(|line| line.split(',').nth(column).unwrap().to_owned())
        .collect()
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn onnxruntime_agrees_on_the_untouched_cells_of_a_training_file() {
    let texts = |name, column| Vec::from_iter(untouched(name, column).into_iter().map(Value::from));
    let incomes = TableReader::new()
        .missing(["-999"])
        .read_frame(data("onnx_gap.csv"))
        .unwrap();
    let model = exactly(formula("y ~ income").impute())
        .fit(&incomes)
        .unwrap();
    assert_answers(
        &model,
        &Vec::from_iter(
            untouched("onnx_gap.csv", 1)
                .iter()
                .map(|cell| json!(cell.parse::<f64>().unwrap())),
        ),
    );
    assert_close(
        &[risks_in_graph(&model, &[json!(-999)])[0].unwrap()],
        &[0.5185],
        2e-4,
    );

    let model = exactly(formula("y ~ home").average_unseen())
        .fit(&super::file("onnx_pad.csv"))
        .unwrap();
    assert_answers(&model, &texts("onnx_pad.csv", 1));
    assert_close(
        &[risks_in_graph(&model, &[json!(" own")])[0].unwrap()],
        &[0.7424],
        2e-4,
    );

    let reader = TableReader::new()
        .categorical(["icd"])
        .merge_spellings(false);
    let codes = reader.read_frame(data("codes.csv")).unwrap();
    let model = exactly(formula("y ~ icd").average_unseen())
        .fit(&codes)
        .unwrap();
    let found = Vec::from_iter(
        risks_in_graph(&model, &texts("codes.csv", 3))
            .into_iter()
            .flatten(),
    );
    assert_close(&found, &risks(&model, &codes), 1e-10);
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn a_graph_matches_any_spelling_as_the_model_does_or_fails() {
    let levels = [
        "New York",
        "São Paulo",
        "Москва",
        "東京",
        "กรุงเทพ",
        "St. Ives.",
        "a+b (c)",
        "250.5",
        "7",
        "true",
        "",
        "rare",
    ];
    let rows = (0..200).map(|row| {
        (
            i32::from(row % 7 < 3),
            levels[if row == 0 { 11 } else { row % 11 }],
        )
    });
    let (y, x): (Vec<_>, Vec<_>) = rows.unzip();
    let frame = Frame::new()
        .with("y", y)
        .unwrap()
        .with("x", x)
        .unwrap()
        .missing(["n/a", "-9"])
        .unwrap();
    let spellings = "  new\tYORK. |newyork|SÃO PAULO|Sa\u{303}o Paulo|МОСКВА|東京 |大阪|st. ives|St Ives|A+B (C)|aab c|+0250.50|250|7.|07.0|-7\
        |TRUE.|1|0|N/A |NA|-9.0|-9,0| |Zürich|...|7..";
    let sure = Vec::from_iter(
        levels
            .into_iter()
            .chain(spellings.split('|'))
            .map(Value::from),
    );
    let learner = LogisticRegression::new().l2(0.01);
    for terms in [
        formula("y ~ x").drop_incomplete(),
        formula("y ~ x + is.na(x)").impute().pool_rare(2),
        formula("y ~ x").impute().average_unseen(),
    ] {
        let model = Pipeline::new(terms, learner.clone()).fit(&frame).unwrap();
        assert_answers(&model, &sure);
        let unsure = [
            "New\u{a0}York",
            "New York\u{200b}",
            "ＮＥＷ YORK",
            "0.7e1",
            "7.0000000000000001",
            "−9",
        ]
        .map(Value::from);
        assert_eq!(risks_in_graph(&model, &unsure), [None; 6]);
    }
    let compared = formula("y ~ I(x %in% c('new york', '7')) + I(x != 'กรุงเทพ')").impute();
    assert_answers(
        &Pipeline::new(compared, learner).fit(&frame).unwrap(),
        &sure[5..14],
    );
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn a_graph_puts_a_number_on_the_side_of_an_edge_that_the_model_does() {
    let x = Vec::from_iter((0..101).map(|row| f64::from(10 * row + 10)));
    let frame = Frame::new()
        .with("y", (0..101).map(|row| row * row % 7 < 2))
        .unwrap()
        .with("x", &x)
        .unwrap();
    let mut values = Vec::from_iter(
        x.iter()
            .flat_map(|x| [x.next_down(), *x, x.next_up()])
            .map(Value::from),
    );
    values.extend([json!(0), json!(-1), json!(1e300), json!(null)]);
    for terms in [
        "I(log10(x) >= 3) + bins(log2(x), 20) + I(2 == log10(x)) + I(exp(-x / 100) < exp(-1)) + I(3 - x^0.5 * 2 <= -17)",
        "cut(log10(x), c(-Inf, 1, 2, 3, 4), right = FALSE) + I(log1p(x) %in% c(0, 1)) + scale(x) + log1p(x * 1e-20)",
        "ifelse(is.na(x), 0, pmin(x, 500)) + I(is.na(x) | x > 0 & log(x) > 5) + ifelse(!is.na(x) & x > 40, 'high', 'low')",
        "factor(pmax(x, 990)) + ns(x, knots = c(100, 400)) + I(!x %in% 10:30) + I(sqrt(x) > x / 10)",
    ] {
        let model = Pipeline::new(
            formula(&format!("y ~ {terms}")),
            LogisticRegression::new().l2(0.01),
        )
        .fit(&frame)
        .unwrap();
        assert_answers(&model, &values);
    }

    let lists = frame
        .with("v", x.iter().map(|x| Cell::from(vec![x.sin(), x.cos()])))
        .unwrap();
    let model = Pipeline::new(
        formula("y ~ v").impute(),
        LogisticRegression::new().l2(0.01),
    )
    .fit(&lists)
    .unwrap();
    assert_answers(
        &model,
        &[json!([0.5, -2]), json!([null, null]), json!([1, null])],
    );
}

#[test]
fn what_a_graph_could_get_wrong_is_not_exported() {
    let frame = patients(60)
        .with("day", ["2024-01-05", "2024-02-06"].repeat(30))
        .unwrap();
    for (term, cause) in [
        ("I(log(dose) > log(n))", "rounding"),
        ("factor(log(n))", "rounding"),
        ("month(day)", "date"),
    ] {
        let model = Pipeline::new(
            formula(&format!("cured ~ {term}")),
            LogisticRegression::new().l2(0.1),
        )
        .fit(&frame)
        .unwrap();
        assert_refused(model.to_onnx(), &format!("{term}|{cause}"));
    }
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn curves_steps_and_groups_run_alike() {
    let frame = super::file("mixed.csv");
    let new = read("x,o,arm,school,room\n-9,-1,a,s1,r9\n9,0.1,b,new,r1\n0.3,2,b,S2,r2\n");
    for text in [
        "y ~ s(x, by = arm) + rising(bins(o, 4)) + (1 | school/room)",
        "y ~ rising(s(x)) + ridge(arm) + (1 + o || school)",
    ] {
        let model = Pipeline::new(formula(text), LogisticRegression::new())
            .fit(&frame)
            .unwrap();
        assert_runs_alike(&model, &[frame.clone(), new.clone()]);
    }
}
