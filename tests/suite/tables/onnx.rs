//! A pipeline's graph, run in onnxruntime.

use logitron::{
    Frame, LinearSvm, LogisticRegression, OneVsAll, OneVsOne, Pipeline, PipelineModel,
    SoftmaxRegression,
};
use serde_json::{Value, json};

use super::{assert_refused, formula, patients, read, value};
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
print(json.dumps([run(table) for table in json.loads(sys.argv[2])]))";

/// Each frame gives the model's own outputs, or stops the run if the model refuses it.
fn assert_runs_alike(model: &PipelineModel, frames: &[Frame]) {
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, model.to_onnx().unwrap()).unwrap();
    let table = |frame: &Frame| {
        Value::from_iter(frame.names().map(|name| {
            (
                name,
                Value::from_iter(frame.column(name).unwrap().map(value)),
            )
        }))
    };
    let out = python()
        .args(["-c", SCRIPT])
        .arg(path.path())
        .arg(Value::from_iter(frames.iter().map(table)).to_string())
        .output()
        .unwrap();
    assert!(
        out.status.success(),
        "{}",
        String::from_utf8_lossy(&out.stderr)
    );
    for (frame, out) in frames
        .iter()
        .zip(serde_json::from_slice::<Vec<Value>>(&out.stdout).unwrap())
    {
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
