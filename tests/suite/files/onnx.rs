use std::fmt::Display;

use logitron::nalgebra::DMatrix;
use logitron::{
    LinearSvm, LogisticRegression, Model, OneVsAll, OneVsOne, Real, Scorer, SoftmaxRegression,
};
use serde_json::{Value, json};

use super::{assert_refused, iris};
use crate::common;

const SCRIPT: &str = "
import json, sys, numpy as np, onnx, onnxruntime
onnx.checker.check_model(sys.argv[1], full_check=True)
session = onnxruntime.InferenceSession(sys.argv[1])
x = np.array(json.loads(sys.argv[2]), sys.argv[3])
outputs = zip(session.get_outputs(), session.run(None, {'x': x}))
print(json.dumps({output.name: values.T.tolist() for output, values in outputs}))";

fn assert_runs_alike<T: Real, L: Clone + Display, S: Scorer<Scalar = T>>(
    model: &Model<L, S>,
    file: logitron::Result<Vec<u8>>,
    x: &DMatrix<T>,
    probabilities: Option<DMatrix<T>>,
) {
    let (scalar, tolerance) = if size_of::<T>() == 4 {
        ("float32", 1e-4)
    } else {
        ("float64", 1e-12)
    };
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, file.unwrap()).unwrap();
    let rows: Value = x
        .row_iter()
        .map(|row| row.iter().map(|value| value.to_f64()).collect::<Value>())
        .collect();
    let out = common::python()
        .args(["-c", SCRIPT])
        .arg(path.path())
        .args([&rows.to_string(), scalar])
        .output()
        .unwrap();
    assert!(
        out.status.success(),
        "{}",
        String::from_utf8_lossy(&out.stderr)
    );
    let out: Value = serde_json::from_slice(&out.stdout).unwrap();

    let labels: Vec<String> = model.predict(x).unwrap().iter().map(L::to_string).collect();
    let place = |label: &String| {
        model
            .classes()
            .iter()
            .position(|class| class.to_string() == *label)
    };
    assert_eq!(
        (&out["label"], &out["class"]),
        (&json!(labels), &labels.iter().map(place).collect())
    );
    for (name, ours) in [
        ("scores", model.scores(x).ok()),
        ("probabilities", probabilities),
    ] {
        let ours: Vec<f64> = ours.iter().flatten().map(|value| value.to_f64()).collect();
        common::assert_close(
            &out.get(name).map(common::numbers).unwrap_or_default(),
            &ours,
            tolerance,
        );
    }
}

fn check_each_kind<T: Real>() {
    let table = iris();
    let (x, three) = (table.features().to_matrix().map(T::of), table.labels());
    let two: Vec<&str> = (0..150)
        .map(|i| if i < 100 { "näh, \"no\"" } else { "yes" })
        .collect();
    // The last row's scores are far past where an exponential overflows.
    let mut new = x.clone();
    new.row_mut(149).fill(T::of(1e4));
    let logistic = LogisticRegression::new().l2(0.01);

    let model = logistic.fit(&x, &two).unwrap();
    assert_runs_alike(
        &model,
        model.to_onnx(),
        &new,
        model.probabilities(&new).ok(),
    );
    let model = model.with_event(two[0]).unwrap();
    assert_runs_alike(
        &model,
        model.to_onnx(),
        &new,
        model.probabilities(&new).ok(),
    );
    let model = SoftmaxRegression::new().l2(0.01).fit(&x, three).unwrap();
    assert_runs_alike(
        &model,
        model.to_onnx(),
        &new,
        model.probabilities(&new).ok(),
    );
    let model = OneVsAll::new(logistic).fit(&x, three).unwrap();
    assert_runs_alike(
        &model,
        model.to_onnx(),
        &new,
        model.probabilities(&new).ok(),
    );
    let model = LinearSvm::new().l2(0.01).fit(&x, &two).unwrap();
    assert_runs_alike(&model, model.to_onnx(), &new, None);
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn onnxruntime_predicts_the_same_in_double_precision() {
    check_each_kind::<f64>();
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn onnxruntime_predicts_the_same_in_single_precision() {
    check_each_kind::<f32>();
}

#[test]
fn one_vs_one_is_refused() {
    let model = OneVsOne::new(LogisticRegression::new().l2(0.1))
        .fit(&[[0.0], [1.0], [2.0]], &[1, 2, 3])
        .unwrap();
    assert_refused(model.to_onnx(), "one-vs-one|`OneVsAll`");
}

#[test]
#[ignore = "needs LOGITRON_PYTHON"]
fn onnxruntime_breaks_ties_as_the_model_does() {
    let binary = "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 0 1\nnr_feature 1\nbias -1\nw\n1\n";
    for file in [
        binary,
        &crate::files::liblinear::TIED.replace("L1R_LR", "L1R_L2LOSS_SVC"),
    ] {
        let model = Model::<i32, logitron::Linear<f64>>::read_liblinear(file.as_bytes()).unwrap();
        assert_runs_alike(
            &model,
            model.to_onnx(),
            &DMatrix::from_column_slice(3, 1, &[0.0, 1.0, -1.0]),
            None,
        );
    }
}
