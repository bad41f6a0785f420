//! A table of estimates cannot be misread.

use logitron::io::{Spool, TableReader};
use logitron::{
    CloglogRegression, Dataset, ErrorKind, Frame, LogisticRegression, Pipeline, ProbitRegression,
    logistic,
};

use super::{assert_fails, draw, formula, logit, two_by_two};
use crate::common::{Random, assert_close};

/// The risk falls with age at first, and then rises steeply.
fn patients() -> (Frame, Vec<f64>) {
    let mut random = Random::new(1);
    let ages: Vec<f64> = (0..400).map(|_| 20.0 + 60.0 * random.uniform()).collect();
    let ill: Vec<bool> = ages
        .iter()
        .map(|age| draw(&mut random, ((age - 35.0) / 20.0).powi(2) - 2.0))
        .collect();
    let frame = Frame::new()
        .with("age", ages.iter().copied())
        .unwrap()
        .with("ill", ill)
        .unwrap();
    (
        frame
            .with("noise", (0..400).map(|_| random.normal()))
            .unwrap(),
        ages,
    )
}

#[test]
fn a_marginal_effect_goes_through_every_term_of_its_variable() {
    let ((frame, ages), pipeline) = (patients(), logit("ill ~ age + I(age^2)"));
    let fit = pipeline.infer(&frame).unwrap();
    let [a, b, c] = [0, 1, 2].map(|term| fit.terms()[term].estimate().unwrap().value());
    let slope = |&age: &f64| {
        let p = logistic(a + b * age + c * age * age);
        p * (1.0 - p) * (b + 2.0 * c * age)
    };
    let effect = fit
        .marginal_effects()
        .unwrap()
        .estimate("age")
        .unwrap()
        .value();
    assert!(b < 0.0 && effect > 0.0);
    assert_close(
        &[effect],
        &[ages.iter().map(slope).sum::<f64>() / 400.0],
        1e-9,
    );

    let by_column = LogisticRegression::new()
        .infer(&pipeline.encode(&frame).unwrap().1)
        .unwrap();
    assert!(by_column.marginal_effects().is_err() && (*fit).marginal_effects().is_err());
    assert_fails(fit.wald_test(["age"]), ErrorKind::Ambiguous, "I(age^2)");
    assert_eq!(
        fit.likelihood_ratio_test(["age", "I(age^2)"])
            .unwrap()
            .degrees_of_freedom(),
        2
    );
}

#[test]
fn only_nested_models_are_compared() {
    let frame = patients().0;
    let infer = |text: &str| logit(text).infer(&frame).unwrap();
    let large = infer("ill ~ poly(age, 2)");
    for nested in ["ill ~ age", "ill ~ I(age^2)", "ill ~ offset(age / 50)"] {
        assert!(large.test_against(&infer(nested)).is_ok(), "{nested}");
    }
    for other in [
        "ill ~ noise",
        "ill ~ log(age)",
        "ill ~ age + offset(noise / 50)",
    ] {
        assert_fails(
            large.test_against(&infer(other)),
            ErrorKind::Unsupported,
            "not nested",
        );
    }
}

#[test]
fn values_that_were_filled_in_are_refused_unless_the_user_insists() {
    let (frame, ages) = patients();
    let frame = frame
        .with(
            "age",
            ages.iter()
                .enumerate()
                .map(|(row, &age)| (row % 4 > 0).then_some(age)),
        )
        .unwrap();
    let frame = frame
        .with(
            "ward",
            (0..400).map(|row| [Some("a"), Some("b"), None][row % 3]),
        )
        .unwrap();
    let imputing = |text: &str| Pipeline::new(formula(text).impute(), LogisticRegression::new());
    for text in ["ill ~ age", "ill ~ ward"] {
        assert_fails(
            imputing(text).infer(&frame),
            ErrorKind::Unsupported,
            "`drop_incomplete`|`allow_imputed`",
        );
    }
    assert!(
        imputing("ill ~ age")
            .allow_imputed()
            .infer(&frame)
            .unwrap()
            .to_string()
            .contains("100 rows with values filled")
    );
    imputing("ill ~ noise").infer(&frame).unwrap();
}

#[test]
fn only_the_columns_in_use_drop_a_row_and_the_table_counts_those() {
    let row = |row: usize| {
        format!(
            "{},{},{}\n",
            if row < 5 {
                ""
            } else {
                ["1", "2", "4"][row % 3]
            },
            ["7", ""][row % 2],
            row % 5 / 3
        )
    };
    let text = format!("dose,other,label\n{}", String::from_iter((0..60).map(row)));
    let reader = TableReader::new().drop_incomplete();
    let frame = reader.read_frame_from(text.as_bytes()).unwrap();
    let fit = logit("label ~ dose").infer(&frame).unwrap();
    assert_eq!(fit.observations(), 55.0);

    let reader = reader.columns(["dose"]);
    let (table, spool) = (
        reader.read(text.as_bytes()).unwrap(),
        Spool::table(&reader, text.as_bytes()).unwrap(),
    );
    let of_table = LogisticRegression::new()
        .infer(&table.dataset().unwrap())
        .unwrap()
        .to_string();
    for printed in [
        fit.to_string(),
        of_table,
        LogisticRegression::new()
            .infer_shards(&spool)
            .unwrap()
            .to_string(),
    ] {
        assert!(
            printed.contains("55 observations") && printed.contains("5 rows left out"),
            "{printed}"
        );
    }
}

#[test]
fn only_log_odds_have_an_odds_ratio() {
    let (x, y, counts) = two_by_two([1, 0]);
    let data = Dataset::new(&x, &y).unwrap().weights(&counts);
    let tables = [
        ProbitRegression::new().infer(&data).unwrap().terms(),
        CloglogRegression::new().infer(&data).unwrap().terms(),
        LogisticRegression::new()
            .infer(&data)
            .unwrap()
            .marginal_effects()
            .unwrap(),
    ];
    for estimate in tables.map(|table| table.estimate("x0").unwrap()) {
        assert_fails(estimate.odds_ratio(), ErrorKind::Unsupported, "logit");
        assert!(estimate.odds_ratio_interval().is_err());
    }
}

#[test]
fn a_dataset_of_filled_values_is_refused_too() {
    let frame = crate::defaults::read("y,x\n0,1\n1,2\n0,3\n1,\n0,\n1,4\n");
    let pipeline = Pipeline::new(formula("y ~ x").impute(), LogisticRegression::new());
    let (fitted, encoded) = pipeline.encode(&frame).unwrap();
    for data in [encoded, fitted.dataset(&frame).unwrap()] {
        assert_fails(
            LogisticRegression::new().infer(&data),
            ErrorKind::Unsupported,
            "2 rows|`x`",
        );
        assert_fails(
            LogisticRegression::new().infer_after_selection(&data, ["x"], 0.95),
            ErrorKind::Unsupported,
            "2 rows|`x`",
        );
    }
    assert!(
        LogisticRegression::new()
            .infer(&pipeline.allow_imputed().encode(&frame).unwrap().1)
            .is_ok()
    );
}
