//! Tables, sandwich errors, effects and influence, against statsmodels.

use logitron::{
    Dataset, Estimate, Features, Inference, Influence, LogisticRegression, Robust,
    SoftmaxRegression,
};

use super::{REFERENCE, SAMPLE, assert_relative, column, compress};
use crate::common::{assert_close, numbers};

fn expected(case: &str, key: &str) -> Vec<f64> {
    numbers(&REFERENCE[case][key])
}

fn errors(fit: logitron::Result<Inference<'_, usize>>) -> Vec<f64> {
    column(&fit.unwrap().terms(), Estimate::standard_error)
}

#[track_caller]
fn check_table(fit: &Inference<'_, usize>, case: &str) {
    let check = |key: &str, actual: &[f64]| assert_relative(actual, &expected(case, key), 1e-6);
    check("coef", &column(&fit.terms(), Estimate::value));
    check("se", &column(&fit.terms(), Estimate::standard_error));
    check("p", &column(&fit.terms(), Estimate::p_value));
    check("covariance", fit.covariance().as_slice());
    check("summary", &[fit.log_likelihood(), fit.aic(), fit.bic()]);
    check("hc0", &errors(fit.clone().robust(Robust::Hc0)));
    check("hc1", &errors(fit.clone().robust(Robust::Hc1)));
}

#[track_caller]
fn check_groups_and_effects(fit: &Inference<'_, usize>, case: &str) {
    assert_relative(
        &errors(fit.clone().clustered(&SAMPLE.groups)),
        &expected(case, "clustered"),
        1e-6,
    );
    let tests = [fit.clone(), fit.clone().clustered(&SAMPLE.groups).unwrap()]
        .map(|fit| fit.wald_test(["x1", "x2"]));
    let figures = tests
        .map(Result::unwrap)
        .map(|test| [test.statistic(), test.p_value()]);
    assert_relative(figures.as_flattened(), &expected(case, "wald"), 1e-6);
    if REFERENCE[case].get("effects").is_some() {
        let effects = fit.marginal_effects().unwrap();
        assert_relative(
            &column(&effects, Estimate::value),
            &expected(case, "effects"),
            1e-6,
        );
        assert_relative(
            &column(&effects, Estimate::standard_error),
            &expected(case, "effects_se"),
            1e-6,
        );
    }
}

#[track_caller]
fn check_influence(rows: &[Influence], case: &str) {
    let check = |key: &str, read: fn(Influence) -> f64| {
        assert_relative(
            &rows.iter().copied().map(read).collect::<Vec<_>>(),
            &expected(case, key),
            1e-6,
        )
    };
    check("deviance_residuals", Influence::deviance_residual);
    check("pearson_residuals", Influence::pearson_residual);
    check("leverages", Influence::leverage);
    check("cooks_distances", Influence::cooks_distance);
}

#[test]
fn a_binary_fit_matches_statsmodels_dense_or_sparse() {
    let (starts, indices, values) = compress(&SAMPLE.x);
    let sparse = Features::csr(3, &starts, &indices, &values).unwrap();
    for data in [SAMPLE.binary(), Dataset::new(&sparse, &SAMPLE.y).unwrap()] {
        let fit = LogisticRegression::new().infer(&data).unwrap();
        check_table(&fit, "plain");
        check_groups_and_effects(&fit, "plain");
        check_influence(&fit.influence().unwrap(), "plain");
        assert_relative(
            &[fit.terms().estimate("x1").unwrap().value()],
            &expected("plain", "coef")[2..3],
            1e-6,
        );
        let (own, null) = (
            expected("plain", "summary")[0],
            expected("plain", "null")[0],
        );
        let actual = [
            fit.null_deviance(),
            fit.mcfadden_r2(),
            fit.null_test().unwrap().statistic(),
        ];
        assert_relative(
            &actual,
            &[-2.0 * null, 1.0 - own / null, 2.0 * (own - null)],
            1e-9,
        );
    }
}

#[test]
fn intervals_match_statsmodels_for_coefficients_and_probabilities() {
    let fit = LogisticRegression::new().infer(&SAMPLE.binary()).unwrap();
    let at = fit.probability_intervals(&SAMPLE.x.rows(0, 8)).unwrap();
    let limits: Vec<f64> = (0..8)
        .flat_map(|row| [at.lower()[(row, 1)], at.upper()[(row, 1)]])
        .collect();
    assert_relative(&limits, &expected("plain", "probability_intervals"), 1e-6);
    assert_close(&[at.lower()[(0, 0)] + at.upper()[(0, 1)]], &[1.0], 1e-12);

    let terms = fit.level(0.9).unwrap().terms();
    let limits: Vec<f64> = terms
        .iter()
        .flat_map(|term| term.estimate().unwrap().odds_ratio_interval().unwrap())
        .collect();
    assert_relative(
        &limits,
        &expected("plain", "intervals_at_90")
            .iter()
            .map(|x| x.exp())
            .collect::<Vec<_>>(),
        1e-6,
    );
}

#[test]
fn weights_and_offsets_match_statsmodels_on_repeated_rows() {
    let (case, data) = (
        "weighted_with_offsets",
        SAMPLE
            .binary()
            .weights(&SAMPLE.weights)
            .offsets(&SAMPLE.offsets),
    );
    let fit = LogisticRegression::new().infer(&data).unwrap();
    check_table(&fit, case);
    check_groups_and_effects(&fit, case);
    assert_relative(&[fit.null_log_likelihood()], &expected(case, "null"), 1e-9);
    let rows = fit.influence().unwrap().into_iter().zip(&SAMPLE.weights);
    let (kept, dropped): (Vec<_>, Vec<_>) = rows.partition(|(_, weight)| **weight > 0.0);
    check_influence(&kept.iter().map(|row| row.0).collect::<Vec<_>>(), case);
    assert!(!dropped.is_empty() && dropped.iter().all(|row| row.0 == Influence::default()));
}

#[test]
fn errors_for_sampling_weights_match_statsmodels_at_any_scale() {
    for scale in [1.0, 1e-40, 1e-3, 1e9, 1e40] {
        let weights: Vec<f64> = SAMPLE.weights.iter().map(|weight| weight * scale).collect();
        let fit = LogisticRegression::new()
            .infer(&SAMPLE.binary().weights(&weights).offsets(&SAMPLE.offsets));
        let actual = errors(fit.unwrap().robust(Robust::SamplingWeights));
        assert_relative(
            &actual,
            &expected("weighted_with_offsets", "sampling"),
            1e-6,
        );
    }
}

#[test]
fn a_fit_without_an_intercept_matches_statsmodels() {
    let fit = LogisticRegression::new()
        .intercept(false)
        .infer(&SAMPLE.binary())
        .unwrap();
    check_table(&fit, "no_intercept");
    check_groups_and_effects(&fit, "no_intercept");
    assert_close(&[fit.null_log_likelihood()], &[90.0 * 0.5_f64.ln()], 1e-12);
    assert_eq!(fit.null_test().unwrap().degrees_of_freedom(), 3);
}

#[test]
fn a_multinomial_fit_matches_statsmodels() {
    let weighted = SAMPLE.multinomial().weights(&SAMPLE.weights);
    for (data, case) in [
        (SAMPLE.multinomial(), "multinomial"),
        (weighted, "weighted_multinomial"),
    ] {
        let fit = SoftmaxRegression::new().infer(&data).unwrap();
        check_table(&fit, case);
        check_groups_and_effects(&fit, case);
        assert_eq!(fit.null_test().unwrap().degrees_of_freedom(), 6);
    }
}

#[test]
fn another_base_class_gives_the_differences_and_the_same_effects() {
    let fit = SoftmaxRegression::new()
        .infer_against(&SAMPLE.multinomial(), &2)
        .unwrap();
    let (coef, c) = (
        expected("multinomial", "coef"),
        expected("multinomial", "covariance"),
    );
    let values = (0..4)
        .map(|j| -coef[4 + j])
        .chain((0..4).map(|j| coef[j] - coef[4 + j]));
    let variances = (0..4)
        .map(|j| c[9 * (4 + j)])
        .chain((0..4).map(|j| c[9 * j] + c[9 * (4 + j)] - 2.0 * c[9 * j + 4]));
    assert_relative(
        &column(&fit.terms(), Estimate::value),
        &values.collect::<Vec<_>>(),
        1e-6,
    );
    assert_relative(
        &errors(Ok(fit.clone())),
        &variances.map(f64::sqrt).collect::<Vec<_>>(),
        1e-6,
    );
    assert_eq!(
        fit.terms()
            .iter()
            .map(|term| term.class())
            .collect::<Vec<_>>(),
        [0, 0, 0, 0, 1, 1, 1, 1]
    );
    let effects = column(&fit.marginal_effects().unwrap(), Estimate::standard_error);
    assert_relative(&effects, &expected("multinomial", "effects_se"), 1e-6);
}

#[test]
fn a_softmax_of_two_classes_reads_like_the_logistic_fit() {
    let fit = SoftmaxRegression::new().infer(&SAMPLE.binary()).unwrap();
    check_table(&fit, "plain");
    let rows = fit.influence().unwrap();
    let squares = |key: &str| {
        expected("plain", key)
            .iter()
            .map(|value| value * value)
            .collect::<Vec<_>>()
    };
    let own = |read: fn(Influence) -> f64| {
        rows.iter()
            .map(|&row| read(row).powi(2))
            .collect::<Vec<_>>()
    };
    assert_relative(
        &own(Influence::deviance_residual),
        &squares("deviance_residuals"),
        1e-6,
    );
    assert_relative(
        &own(Influence::pearson_residual),
        &squares("pearson_residuals"),
        1e-6,
    );
    assert_relative(&own(Influence::leverage), &squares("leverages"), 1e-6);
    assert_relative(
        &own(Influence::cooks_distance),
        &squares("cooks_distances"),
        1e-6,
    );
}

#[test]
fn shards_give_the_table_of_the_whole() {
    let shards = |data: Dataset<'static, f64, usize>| {
        [0..10, 10..55, 55..90].map(|rows| data.select_rows(&rows.collect::<Vec<_>>()).unwrap())
    };
    let parts = shards(
        SAMPLE
            .binary()
            .weights(&SAMPLE.weights)
            .offsets(&SAMPLE.offsets),
    );
    let fit = LogisticRegression::new().infer_shards(&parts[..]).unwrap();
    check_table(&fit, "weighted_with_offsets");
    assert_relative(
        &[fit.null_log_likelihood()],
        &expected("weighted_with_offsets", "null"),
        1e-9,
    );

    let parts = shards(SAMPLE.multinomial().weights(&SAMPLE.weights));
    let fit = SoftmaxRegression::new().infer_shards(&parts[..]).unwrap();
    check_table(&fit, "weighted_multinomial");
    let effects = column(&fit.marginal_effects().unwrap(), Estimate::standard_error);
    assert_relative(
        &effects,
        &expected("weighted_multinomial", "effects_se"),
        1e-6,
    );
    crate::statistics::assert_refused(
        fit.influence(),
        logitron::ErrorKind::Unsupported,
        "in memory",
    );
}
