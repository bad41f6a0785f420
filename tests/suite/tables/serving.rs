//! Scoring records and frames, with a model that may have been saved.

use std::collections::BTreeMap;

use logitron::io::TableReader;
use logitron::{
    Formula, Frame, LogisticModel, LogisticRegression, OneVsOne, Pipeline, PipelineModel,
    SoftmaxRegression,
};
use serde_json::{Value, json};

use super::{assert_refused, formula, patients, read, value};
use crate::common::{assert_close, local};

fn fit(formula: Formula) -> PipelineModel {
    Pipeline::new(formula, LogisticRegression::new().l2(0.01))
        .fit(&patients(120))
        .unwrap()
}

fn score(model: &PipelineModel, record: Value) -> f64 {
    model.score_record(&record).unwrap().scores()[0]
}

fn record(frame: &Frame, row: usize) -> BTreeMap<&str, Value> {
    frame
        .names()
        .map(|name| (name, value(frame.column(name).unwrap().nth(row).unwrap())))
        .collect()
}

const EVERY_KIND: &str = "ns(dose, 3) * arm + poly(age, 2) + bins(age, 3) + factor(ward) + city + log(dose) + hash(id:arm, 8) \
    + words(note, pairs = TRUE) + words(note, bits = 6)";

#[test]
fn a_record_a_frame_and_a_loaded_model_give_the_same_bits() {
    fn is_shareable(_: &(impl Send + Sync)) {}
    let (frame, folder) = (patients(120), tempfile::tempdir().unwrap());
    let terms = |response: &str| {
        formula(&format!("{response} {EVERY_KIND}"))
            .impute()
            .pool_rare(3)
    };
    for model in [
        Pipeline::new(
            terms("cured ~ offset(dose / 50) +"),
            LogisticRegression::new().l1(0.002),
        )
        .fit(&frame)
        .unwrap(),
        Pipeline::new(terms("grade ~"), SoftmaxRegression::new().l2(0.01))
            .fit(&frame)
            .unwrap(),
        Pipeline::new(
            terms("grade ~"),
            OneVsOne::new(LogisticRegression::new().l2(0.01)),
        )
        .fit(&frame)
        .unwrap(),
    ] {
        let path = folder.path().join("model.json");
        logitron::save(&path, &model).unwrap();
        let loaded: PipelineModel = logitron::load(&path).unwrap();
        is_shareable(&loaded);
        assert_eq!(loaded, model);
        let (probabilities, labels) = (
            model.probabilities(&frame).unwrap(),
            model.predict(&frame).unwrap(),
        );
        for (row, batched) in model.score_frame(&frame).unwrap().into_iter().enumerate() {
            let answer = loaded.score_record(&record(&frame, row)).unwrap();
            assert!(
                answer
                    .probabilities()
                    .unwrap()
                    .iter()
                    .eq(probabilities.row(row).iter())
                    && *answer.label() == labels[row]
            );
            assert_eq!(answer.reasons(4), batched.unwrap().reasons(4));
        }
    }
}

#[test]
fn the_fixture_of_this_format_opens_whole() {
    // Its numbers are round, so that its score can be worked out here.
    let path = local("tests/fixtures/v2/pipeline.json");
    let model: PipelineModel = logitron::load(&path).unwrap();
    let answer = model
        .score_record(&json!({"dose": null, "arm": "new", "age": 45, "id": "abc", "note": "Pale, pale and calm"}))
        .unwrap();
    let (calm, pale) = (1.0_f64, 2.0 * (2_f64.ln() + 1.0));
    let words = (0.5 * calm - 2.0 * pale) / calm.hypot(pale);
    // The terms in turn. XXH64 of "abc" ends in 9, and the line of `ns(age, 1)` ends at 3/√14.
    let expected = 0.25
        + 2.0 * 4_f64.ln()
        + 0.25 * 3.0
        + 1.5
        + 4.0 * 0.5
        + 0.5 * 3.0 / 14_f64.sqrt()
        + 7.0
        + words
        - 1.0;
    assert_close(&answer.scores(), &[expected], 1e-14);
    assert_eq!(
        serde_json::to_value(&model).unwrap()["formula"],
        crate::common::json(path)["formula"]
    );
}

#[test]
fn a_damaged_file_is_refused() {
    let saved =
        serde_json::to_value(fit(formula(&format!("cured ~ {EVERY_KIND}")).impute())).unwrap();
    for (pointer, value) in [
        ("/logitron_pipeline", json!(2)),
        ("/baselines", json!([])),
        ("/formula/terms/0/0/0", json!(99)),
        ("/formula/terms/0/0/1", json!(true)),
        ("/formula/atoms/0/1/spline/knots", json!([3.0, 1.0])),
        ("/formula/atoms/1/1/levels/shares", json!([1.0])),
        ("/formula/atoms/2/0", json!("poly(age, 3)")),
        ("/formula/atoms/6/0", json!("log(other)")),
        ("/formula/atoms/7/0", json!("hash(id:arm, 9)")),
        ("/formula/atoms/8/1/tokens/counts/0/0", json!(1000)),
        ("/formula/response", json!("1")),
    ] {
        let mut damaged = saved.clone();
        *damaged.pointer_mut(pointer).expect(pointer) = value;
        assert!(
            serde_json::from_value::<PipelineModel>(damaged).is_err(),
            "{pointer}"
        );
    }
}

#[test]
fn mostly_zero_coefficients_are_saved_sparsely() {
    let model = fit(formula("cured ~ hash(id, 20)"));
    assert!(serde_json::to_string(&model).unwrap().len() < 10_000);

    let (x, y) = (
        model.formula().features(&patients(120)).unwrap(),
        Vec::from_iter((0..120).map(|row| row % 3 == 0)),
    );
    let plain = LogisticRegression::new().l2(0.1).fit(&x, &y).unwrap();
    let bytes = postcard::to_stdvec(&plain).unwrap();
    assert!(
        bytes.len() < 10_000
            && postcard::from_bytes::<LogisticModel<bool>>(&bytes).unwrap() == plain
    );
    let mut damaged = serde_json::to_value(&plain).unwrap();
    damaged["scorer"]["sparse"]["columns"][0][0] = json!(1 << 20);
    assert!(serde_json::from_value::<LogisticModel<bool>>(damaged).is_err());
}

#[test]
fn a_record_may_be_written_in_any_way() {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "PascalCase")]
    struct Patient {
        dose: u8,
        arm: char,
        ward: f32,
        visits: Vec<u32>,
    }
    let model = fit(formula("cured ~ dose + arm + factor(ward)").drop_incomplete());
    let expected = score(&model, json!({"dose": 7, "arm": "y", "ward": 10}));
    assert_eq!(
        model
            .score_record(&Patient {
                dose: 7,
                arm: 'Y',
                ward: 10.0,
                visits: vec![1]
            })
            .unwrap()
            .scores(),
        [expected]
    );
    assert_eq!(
        model
            .score_record(&[("ward", "10.0"), ("arm", " y"), ("dose", "7")])
            .unwrap()
            .scores(),
        [expected]
    );
    for (record, parts) in [
        (
            json!({"doze": 7, "arm": "y", "ward": 10}),
            "lacks `dose`|`doze`",
        ),
        (
            json!({"dose": null, "arm": "y", "ward": 10}),
            "field `dose`|missing",
        ),
        (
            json!({"dose": "7 mg", "arm": "y", "ward": 10}),
            "field `dose`|\"7 mg\"",
        ),
        (
            json!({"dose": [7], "arm": "y", "ward": 10}),
            "`dose`|[7.0] is not a usable number",
        ),
        (
            json!({"dose": 7, "arm": "w", "ward": 10}),
            "field `arm`|\"w\"|\"x\", \"y\", \"z\"",
        ),
        (json!(7), "no record"),
    ] {
        assert_refused(model.score_record(&record), parts);
    }
    assert_refused(
        fit(formula("cured ~ dose:n")).score_record(&[("dose", 1e300), ("n", 1e300)]),
        "overflows",
    );
}

#[test]
fn one_bad_row_fails_alone() {
    let model = fit(formula("cured ~ log(dose) + arm"));
    let new = read("ARM;dose\nx;2,5\nw;3\nx;\nx;five\nx;0\nz;7\n");
    let answers = model.score_frame(&new).unwrap();
    assert!(
        answers
            .iter()
            .map(|answer| answer.as_ref().err().and_then(logitron::Error::row))
            .eq([None, Some(1), Some(2), Some(3), Some(4), None])
    );
    assert_eq!(
        answers[0].as_ref().unwrap().scores(),
        [score(&model, json!({"dose": 2.5, "arm": "x"}))]
    );
    assert_refused(model.predict(&new), "row 1, column `arm`");

    let twins = formula("y ~ t + T")
        .fit(&read("y,t,T\n0,1,2\n1,2,5\n"))
        .unwrap();
    assert_refused(twins.features(&read("y,t\n0,1\n")), "letter case");
}

#[test]
fn an_unseen_level_is_the_average_or_joins_the_rare_ones() {
    let (frame, model) = (
        patients(120),
        fit(formula("cured ~ dose * arm * city").average_unseen()),
    );
    let at = |arm: &str, city: &str| score(&model, json!({"dose": 9, "arm": arm, "city": city}));
    let mean = |name: &str, of: &dyn Fn(&str) -> f64| {
        frame
            .column(name)
            .unwrap()
            .map(|cell| of(&cell.to_string()))
            .sum::<f64>()
            / 120.0
    };
    let expected = [
        mean("arm", &|arm| at(arm, "Rome")),
        mean("arm", &|arm| mean("city", &|city| at(arm, city))),
    ];
    assert_close(&[at("new", "Rome"), at("new", "new")], &expected, 1e-12);
    let new = read("dose,arm,city\n9,new,Rome\n9,new,new\n");
    assert_close(
        model
            .model()
            .scores(&model.formula().features(&new).unwrap())
            .unwrap()
            .as_slice(),
        &expected,
        1e-12,
    );

    let pooled = fit(formula("cured ~ city").pool_rare(2));
    assert_eq!(
        pooled.formula().feature_names(),
        ["city=Bern", "city=Rome", "city=(rare)"]
    );
    assert_eq!(
        score(&pooled, json!({"city": "Lima"})),
        score(&pooled, json!({"city": "Oslo"}))
    );
}

#[test]
fn the_words_for_a_gap_and_the_amounts_come_with_the_model() {
    let reader = TableReader::new()
        .missing(["-999", "unknown"])
        .amounts(["price"]);
    let frame = reader
        .read_frame_from(
            "y,age,price,land\n0,20,$1,NA\n1,-999,$4,DE\n1,40,$3,unknown\n0,30,$2,NA\n".as_bytes(),
        )
        .unwrap();
    let model = Pipeline::new(formula("y ~ .").impute(), LogisticRegression::new().l2(0.1))
        .fit(&frame)
        .unwrap();
    let model: PipelineModel =
        serde_json::from_value(serde_json::to_value(&model).unwrap()).unwrap();
    let expected = score(&model, json!({"age": null, "price": 4, "land": null}));
    assert_eq!(
        score(&model, json!({"age": -999, "price": 4, "land": "Unknown"})),
        expected
    );
    assert_eq!(
        model
            .scores(&read("age,price,land\n-999,4,unknown\n"))
            .unwrap()[0],
        expected
    );
    let later = model
        .formula()
        .reader()
        .read_frame_from("Price,age,land\n$4,-999,\n$1,20,NA\n".as_bytes())
        .unwrap();
    assert_eq!(
        model.scores(&later).unwrap().as_slice(),
        [expected, model.scores(&frame).unwrap()[0]]
    );
}

#[test]
fn the_reasons_add_up_to_the_distance_from_the_average_row() {
    let frame = patients(120);
    let model = Pipeline::new(
        formula(&format!("grade ~ {EVERY_KIND}")).impute(),
        SoftmaxRegression::new().l2(0.01),
    )
    .fit(&frame)
    .unwrap();
    let scores = model.scores(&frame).unwrap();
    for (row, answer) in model
        .score_frame(&frame)
        .unwrap()
        .iter()
        .flatten()
        .enumerate()
    {
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| scores[(row, b)].total_cmp(&scores[(row, a)]));
        let (leads, reasons) = (
            scores.column(order[0]) - scores.column(order[1]),
            answer.reasons(usize::MAX),
        );
        assert_close(
            &[reasons.iter().map(|reason| reason.weight()).sum()],
            &[leads[row] - leads.mean()],
            1e-10,
        );
        assert!(
            reasons.is_sorted_by(|a, b| a.weight().abs() >= b.weight().abs())
                && answer.reasons(2)[..] == reasons[..2]
        );
    }
}

#[test]
fn a_column_of_text_stays_text_in_a_file_that_has_only_numbers_there() {
    let frame = read("y;size;n\n0;1,5;1\n1;2,5;2\n1;M;3\n0;007;4\n1;XL;5\n0;S;6\n");
    for term in ["hash(size)", "words(size)", "factor(size)"] {
        let model = Pipeline::new(
            formula(&format!("y ~ {term}")).average_unseen(),
            LogisticRegression::new().l2(0.1),
        )
        .fit(&frame)
        .unwrap();
        let later = model
            .formula()
            .reader()
            .read_frame_from("Size;n\n1,5;1\n007;2\n".as_bytes())
            .unwrap();
        assert_eq!(
            model.scores(&later).unwrap(),
            model.scores(&frame.select_rows(&[0, 3]).unwrap()).unwrap(),
            "{term}"
        );
    }
}
