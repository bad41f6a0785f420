//! Published tables.

use logitron::io::{Class, Table, TableReader};
use logitron::{ErrorKind, Estimate, Inference, LogisticRegression, SoftmaxRegression};
use serde_json::Value;

use super::{assert_refused, assert_relative, column};
use crate::common::{json, numbers, shared};

fn read(case: &str, reader: TableReader) -> (Table, Value) {
    let answers = json(shared("data/textbook/answers.json"))[case].take();
    let path = shared("data/textbook").join(answers["file"].as_str().unwrap());
    (
        reader
            .label(answers["label"].as_str().unwrap())
            .read_path(path)
            .unwrap(),
        answers,
    )
}

/// Checks every figure that the answers have, and returns how many kinds those are.
#[track_caller]
fn check(fit: &Inference<'_, Class>, answers: &Value) -> usize {
    let terms = fit.terms();
    let figures = [
        ("coef", column(&terms, Estimate::value)),
        ("se", column(&terms, Estimate::standard_error)),
        ("z", column(&terms, Estimate::z)),
        ("p", column(&terms, Estimate::p_value)),
        (
            "ci95",
            terms
                .iter()
                .flat_map(|term| term.estimate().unwrap().interval())
                .collect(),
        ),
        ("log_likelihood", vec![fit.log_likelihood()]),
        (
            "penalised_log_likelihood",
            Vec::from_iter(fit.penalized_log_likelihood()),
        ),
        ("null_log_likelihood", vec![fit.null_log_likelihood()]),
        ("deviance", vec![fit.deviance()]),
        ("aic", vec![fit.aic()]),
        ("bic", vec![fit.bic()]),
    ];
    let known = figures
        .iter()
        .filter_map(|(key, actual)| Some((actual, numbers(answers.get(key)?))));
    known
        .map(|(actual, expected)| assert_relative(actual, &expected, 1e-6))
        .count()
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn spector_admissions_and_both_heart_tables_are_reproduced() {
    let reader = TableReader::new;
    for (case, reader) in [
        ("spector", reader()),
        ("admissions", reader().categorical(["rank"])),
        (
            "saheart_esl_4_2",
            reader().columns([
                "sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age",
            ]),
        ),
        (
            "saheart_esl_4_3",
            reader().columns(["tobacco", "ldl", "famhist", "age"]),
        ),
    ] {
        let (table, answers) = read(case, reader);
        assert_eq!(
            check(
                &LogisticRegression::new()
                    .infer(&table.dataset().unwrap())
                    .unwrap(),
                &answers
            ),
            10
        );
    }
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_vowel_table_is_reproduced() {
    let (table, answers) = read("vowel", TableReader::new());
    assert_eq!(
        check(
            &SoftmaxRegression::new()
                .infer(&table.dataset().unwrap())
                .unwrap(),
            &answers
        ),
        5
    );
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_endometrial_data_is_separated_and_has_brglm2s_firth_fit() {
    let (table, answers) = read("endometrial", TableReader::new());
    let (data, firth) = (table.dataset().unwrap(), LogisticRegression::new().firth());
    assert_refused(
        LogisticRegression::new().infer(&data),
        ErrorKind::Separation,
        "NV",
    );
    let fit = firth.infer(&data).unwrap();
    assert_eq!(
        check(&fit, &answers["firth"]) + check(&fit, &answers["firth_by_brglm2"]),
        6
    );
    let model = firth.fit_with(&data).unwrap();
    assert_relative(
        model.coefficients().as_slice(),
        &numbers(&answers["firth"]["coef"])[1..],
        1e-6,
    );
}
