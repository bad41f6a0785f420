//! Saving and exporting the other links, and ordinal, conditional and multilabel models.

use logitron::io::Class;
use logitron::{
    AnyModel, Cloglog, CloglogRegression, Conditional, ErrorKind, Linear, LogisticModel,
    LogisticRegression, Model, Multilabel, MultilabelModel, OneVsAll, Ordinal, OrdinalModel,
    Probit, ProbitRegression, load,
};
use serde_json::{Value, json};

use super::saved::{assert_reloads, load_changed, load_text};
use super::{assert_refused, iris};
use crate::common;

type Tagger = MultilabelModel<String, Linear<f64, Probit>>;

fn fixture(name: &str) -> std::path::PathBuf {
    common::local(&format!("tests/fixtures/v2/{name}.json"))
}

/// Without the reports, which the fixtures leave out.
fn written(model: &impl serde::Serialize) -> Value {
    let mut file = serde_json::to_value(model).unwrap();
    for place in [
        "/scorer/linear/report",
        "/members/0/scorer/report",
        "/members/1/scorer/report",
    ] {
        file.pointer_mut(place).map(Value::take);
    }
    file
}

#[test]
fn each_model_reloads_to_the_same_bits() {
    let table = iris();
    let (x, grades) = (
        table.features().to_matrix(),
        Vec::from_iter((0..150).map(|row| row / 50)),
    );
    let (single, two) = (
        x.clone().cast::<f32>(),
        Vec::from_iter(grades.iter().map(|&grade| grade == 2)),
    );
    let (probit, cloglog) = (
        ProbitRegression::new().l2(0.01),
        CloglogRegression::new().l2(0.01),
    );
    assert_reloads(probit.fit(&x, &two).unwrap(), &x);
    assert_reloads(cloglog.fit(&single, &two).unwrap(), &single);
    assert_reloads(OneVsAll::new(cloglog.clone()).fit(&x, &grades).unwrap(), &x);
    assert_reloads(
        Ordinal::new(probit)
            .order([2, 1, 0])
            .fit(&single, &grades)
            .unwrap(),
        &single,
    );
    let strata = Vec::from_iter((0..150).map(|row| row % 50));
    assert_reloads(
        Conditional::new(LogisticRegression::new().l2(0.01))
            .fit(&x, &two, &strata)
            .unwrap(),
        &x,
    );

    let tags = Vec::from_iter(grades.iter().map(|&grade| Vec::from_iter(0..grade)));
    let tagger = Multilabel::new(cloglog.clone())
        .fit(&x, &tags)
        .unwrap()
        .with_thresholds([0.5, -1.0])
        .unwrap();
    let pair = (tagger, Ordinal::new(cloglog).fit(&x, &grades).unwrap());
    assert_eq!(
        load_text(&serde_json::to_string(&pair).unwrap()).ok(),
        Some(pair.clone())
    );
    assert_eq!(
        postcard::from_bytes(&postcard::to_stdvec(&pair).unwrap()),
        Ok(pair)
    );
}

#[test]
fn the_fixtures_predict_their_closed_forms() {
    let (x, ordinal): (_, OrdinalModel<String>) = ([[2.0, 1.0]], load(fixture("ordinal")).unwrap());
    let [low, middle] = [-0.75_f64, 0.75].map(|end| 1.0 - (-end.exp()).exp());
    common::assert_close(
        ordinal.probabilities(&x).unwrap().as_slice(),
        &[1.0 - middle, low, middle - low],
        1e-14,
    );
    let any: AnyModel<Class> = load(fixture("ordinal")).unwrap();
    assert_eq!(
        any.probabilities(&x).unwrap(),
        ordinal.probabilities(&x).unwrap()
    );
    assert_eq!(written(&ordinal), common::json(fixture("ordinal")));

    let tagger: Tagger = load(fixture("multilabel")).unwrap();
    common::assert_close(
        tagger.probabilities(&x).unwrap().as_slice(),
        &[0.841_344_746_07, 0.933_192_798_73],
        1e-10,
    );
    assert_eq!(tagger.predict(&x).unwrap(), [["news"]]);
    assert_eq!(written(&tagger), common::json(fixture("multilabel")));
}

#[test]
fn an_inconsistent_file_is_refused() {
    for (place, value) in [
        ("/scorer/thresholds", json!([1.0, -0.5])),
        ("/scorer/thresholds", json!([1.0])),
        ("/scorer/order", json!([1, 1, 0])),
        ("/scorer/order", json!([1, 3, 0])),
        ("/scorer/loss", json!("squared")),
        ("/classes", json!(["high", "low"])),
    ] {
        assert_eq!(
            load_changed::<OrdinalModel<String>>(fixture("ordinal"), place, value)
                .unwrap_err()
                .kind(),
            ErrorKind::Format,
            "{place}"
        );
    }
    for (place, value) in [
        ("/thresholds", json!([0.0])),
        ("/labels", json!(["b", "a"])),
        ("/members", json!([])),
    ] {
        assert_eq!(
            load_changed::<Tagger>(fixture("multilabel"), place, value)
                .unwrap_err()
                .kind(),
            ErrorKind::Format,
            "{place}"
        );
    }
    assert_refused(
        load::<LogisticModel<String>>(fixture("ordinal")),
        "`OrdinalModel`",
    );
    assert_refused(
        load::<AnyModel<Class>>(fixture("multilabel")),
        "`MultilabelModel`",
    );
}

#[test]
fn no_file_and_no_export_takes_one_link_for_another() {
    let (x, y) = ([[0.0], [1.0], [2.0]], [0, 1, 0]);
    let text = serde_json::to_string(&ProbitRegression::new().fit(&x, &y).unwrap()).unwrap();
    assert_refused(load_text::<LogisticModel<i32>>(&text), "probit");
    assert_refused(
        load_text::<Model<i32, Linear<f64, Cloglog>>>(&text),
        "probit",
    );
    let cloglog = CloglogRegression::new().fit(&x, &y).unwrap();
    assert_refused(cloglog.write_liblinear(Vec::new()), "log-log|JSON");
    #[cfg(feature = "onnx")]
    assert_refused(cloglog.to_onnx(), "log-log|JSON");
}
