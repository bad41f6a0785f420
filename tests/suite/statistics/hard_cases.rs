//! Inference on awkward columns, types and targets.

use logitron::nalgebra::DMatrix;
use logitron::{
    Dataset, ErrorKind, Estimate, Features, Inference, LogisticRegression, Robust,
    SoftmaxRegression,
};

use super::{REFERENCE, SAMPLE, assert_refused, assert_relative, column, compress};
use crate::common::{assert_close, numbers};

/// All that does not involve an intercept, of a fit of three features.
fn slopes(fit: &Inference<'_, usize>) -> Vec<f64> {
    let of = |fit: &Inference<'_, usize>| {
        let terms: Vec<_> = fit
            .terms()
            .into_iter()
            .filter(|term| term.name() != "intercept")
            .collect();
        [terms, fit.marginal_effects().unwrap().to_vec()]
            .map(|terms| {
                [
                    column(&terms, Estimate::value),
                    column(&terms, Estimate::standard_error),
                ]
                .concat()
            })
            .concat()
    };
    let mut all = [
        of(fit),
        fit.profile_interval(2).unwrap().to_vec(),
        vec![fit.aic()],
    ]
    .concat();
    // Any aliased columns could stand in for the tested ones, and so are left out with them.
    let aliased = || {
        fit.terms()
            .into_iter()
            .filter(|term| term.estimate().is_none())
            .map(|term| term.name().to_owned())
    };
    let with_aliased =
        |names: &[&str]| Vec::from_iter(names.iter().map(|&name| name.to_owned()).chain(aliased()));
    let tests = [
        fit.likelihood_ratio_test(with_aliased(&["x0"])),
        fit.wald_test(with_aliased(&["x1", "x2"])),
    ];
    all.extend(tests.map(|test| test.unwrap().statistic()));
    all.extend(
        fit.influence()
            .unwrap()
            .iter()
            .map(|row| row.cooks_distance()),
    );
    if fit.penalized_log_likelihood().is_none() {
        all.extend(of(&fit.clone().robust(Robust::Hc1).unwrap()));
        all.extend(of(&fit.clone().clustered(&SAMPLE.groups).unwrap()));
    }
    all
}

/// A plain, a Firth and a multinomial fit.
fn fits<'a, T: logitron::Real>(
    x: &'a impl logitron::AsFeatures<Scalar = T>,
) -> [Inference<'a, usize>; 3] {
    let (binary, multinomial) = (
        Dataset::new(x, &SAMPLE.y).unwrap(),
        Dataset::new(x, &SAMPLE.classes).unwrap(),
    );
    let learner = LogisticRegression::new();
    [
        learner.infer(&binary),
        learner.firth().infer(&binary),
        SoftmaxRegression::new().infer(&multinomial),
    ]
    .map(Result::unwrap)
}

#[track_caller]
fn assert_same_slopes(actual: &[Inference<'_, usize>; 3], expected: &[Inference<'_, usize>; 3]) {
    actual
        .iter()
        .zip(expected)
        .for_each(|(actual, expected)| assert_relative(&slopes(actual), &slopes(expected), 1e-6));
}

fn with_times(x: &DMatrix<f64>, start: f64) -> DMatrix<f64> {
    x.map_with_location(|_, j, x| if j == 1 { start + 60.0 * x } else { x })
}

#[test]
fn unix_times_have_the_errors_of_the_shifted_column() {
    let shifted = with_times(&SAMPLE.x, 0.0);
    let expected = fits(&shifted);
    for start in [1.7e9, 1.7e12] {
        let x = with_times(&SAMPLE.x, start);
        let (starts, indices, values) = compress(&x);
        let sparse = Features::csr(3, &starts, &indices, &values).unwrap();
        assert_same_slopes(&fits(&x), &expected);
        assert_same_slopes(&fits(&sparse), &expected);

        let (fit, plain) = (&fits(&x)[0], &REFERENCE["plain"]);
        let (c, far) = (numbers(&plain["covariance"]), start / 60.0);
        let errors = [
            (c[0] - 2.0 * far * c[2] + far * far * c[10]).sqrt(),
            c[5].sqrt(),
            c[10].sqrt() / 60.0,
        ];
        assert_relative(
            &column(&fit.terms(), Estimate::standard_error)[..3],
            &errors,
            1e-6,
        );
        let upper = fit.probability_intervals(&x).unwrap().upper()[(0, 1)];
        assert_relative(
            &[upper],
            &numbers(&plain["probability_intervals"])[1..2],
            1e-6,
        );
    }
}

#[test]
fn f32_rows_are_read_in_f64() {
    let narrow = with_times(&SAMPLE.x, 1e4).cast::<f32>();
    assert_same_slopes(&fits(&narrow), &fits(&narrow.clone().cast::<f64>()));

    // The centre of these times is no `f32`.
    let (x, row) = (
        with_times(&SAMPLE.x, 1.7e9 + 1.0),
        [0.5, 1.7e9_f32 + 2560.0, 1.0],
    );
    let fit = &fits(&x)[0];
    assert_eq!(
        fit.probability_intervals(&[row]).unwrap(),
        fit.probability_intervals(&[row.map(f64::from)]).unwrap()
    );
}

/// The sample's columns, then a combination of two, the indicator's opposite, a constant, and zeros.
fn with_aliases(x: &DMatrix<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(x.nrows(), 7, |i, j| match j {
        0..3 => x[(i, j)],
        _ => [0.1 * x[(i, 0)] - 0.3 * x[(i, 1)], 1.0 - x[(i, 2)], 4.2, 0.0][j - 3],
    })
}

#[test]
fn aliased_columns_are_marked_and_change_nothing_else() {
    let (x, expected) = (with_aliases(&SAMPLE.x), fits(&SAMPLE.x));
    let (starts, indices, values) = compress(&x);
    let sparse = Features::csr(7, &starts, &indices, &values).unwrap();
    for actual in [fits(&x), fits(&sparse)] {
        assert_same_slopes(&actual, &expected);
        for (fit, expected) in actual.iter().zip(&expected) {
            assert!(
                fit.terms()
                    .iter()
                    .enumerate()
                    .all(|(n, term)| term.estimate().is_none() == (n % 8 > 3))
            );
            assert_relative(
                fit.covariance().as_slice(),
                expected.covariance().as_slice(),
                1e-6,
            );
            assert_eq!(
                fit.to_string().matches("aliased").count(),
                4 * (fit.classes().len() - 1)
            );
            let (own, other) = (
                fit.probability_intervals(&x),
                expected.probability_intervals(&SAMPLE.x).unwrap(),
            );
            assert_relative(
                own.unwrap().lower().as_slice(),
                other.lower().as_slice(),
                1e-6,
            );
            let predicted = fit.model().unwrap().probabilities(&x).unwrap();
            assert_relative(predicted.as_slice(), other.probabilities().as_slice(), 1e-6);
            assert_eq!(fit.wald_test(["x3"]).unwrap().degrees_of_freedom(), 0);
            assert_eq!(
                fit.wald_test(["x2", "x3", "x4"])
                    .unwrap()
                    .degrees_of_freedom(),
                fit.classes().len() - 1
            );
            assert_refused(
                fit.profile_interval(4),
                ErrorKind::Unsupported,
                "`x3` is aliased",
            );
        }
    }
    let single = x.clone().cast::<f32>();
    assert!(
        fits(&single)
            .iter()
            .all(|fit| fit.parameters() % 4 == 0 && fit.probability_intervals(&single).is_ok())
    );
}

#[test]
fn an_alias_is_found_beside_highly_correlated_columns() {
    // A year with its square, two columns that agree to three digits, and then a small difference of those.
    let columns = |i: usize| {
        let (year, x) = (1970.0 + SAMPLE.x[(i, 1)], SAMPLE.x[(i, 0)]);
        let near = x + SAMPLE.offsets[i] / 1024.0;
        [
            year,
            year * year,
            x,
            near,
            SAMPLE.x[(i, 2)],
            near - x,
            1.0 - SAMPLE.x[(i, 2)],
        ]
    };
    let [x, fewer] = [7, 5].map(|count| DMatrix::from_fn(90, count, |i, j| columns(i)[j]));
    for (fit, expected) in fits(&x).iter().zip(fits(&fewer)) {
        assert!(
            fit.terms()
                .iter()
                .enumerate()
                .all(|(n, term)| term.estimate().is_none() == (n % 8 > 5))
        );
        assert_close(
            &column(&fit.terms(), Estimate::z),
            &column(&expected.terms(), Estimate::z),
            1e-6,
        );
    }
}

#[test]
fn a_duration_beside_its_start_and_its_end_is_aliased() {
    for spread in [1e3, 3e3, 1e4, 3e4, 1e5, 2e5, 5e5, 1e6, 2e6, 3e6] {
        let columns = |i: usize| {
            let (start, duration) = (
                (1.7e9 + spread * SAMPLE.x[(i, 0)]).round(),
                10.0 * SAMPLE.x[(i, 1)],
            );
            [start, start + duration, duration]
        };
        let x = DMatrix::from_fn(90, 3, |i, j| columns(i)[j]);
        // The start and the duration span the same model, in which the duration has the end's coefficient.
        for (fit, expected) in fits(&x).iter().zip(fits(&x.clone().remove_column(1))) {
            assert_refused(
                fit.profile_interval(3),
                ErrorKind::Unsupported,
                "`x2` is aliased",
            );
            let [own, other] = [fit, &expected].map(|fit| {
                let [low, high] = fit.profile_interval(2).unwrap();
                [
                    column(&fit.terms(), Estimate::standard_error)[2],
                    high - low,
                ]
            });
            // Rounding in the information is magnified by the squared ratio of the two spreads, which is up to 1e9.
            assert_relative(
                &own,
                &other,
                1e-6 + 8.0 * f64::EPSILON * (spread / 80.0).powi(2),
            );
            assert!(
                fit.parameters() == expected.parameters() && fit.probability_intervals(&x).is_ok()
            );
        }
    }
}

#[test]
fn a_row_that_breaks_an_alias_gets_no_made_up_interval() {
    let x = with_aliases(&SAMPLE.x);
    for (fit, column) in fits(&x)
        .iter()
        .flat_map(|fit| (3..7).map(move |column| (fit, column)))
    {
        let mut rows = x.rows(0, 2).into_owned();
        rows[(1, column)] += 0.01;
        let error = fit.probability_intervals(&rows).unwrap_err();
        assert_eq!(
            (error.kind(), error.row(), error.column()),
            (ErrorKind::Unsupported, Some(1), Some(column))
        );
    }
}

#[test]
fn extreme_units_only_rescale_the_errors() {
    for unit in [1e-100, 1e-12, 1e12, 1e100] {
        let x = SAMPLE
            .x
            .map_with_location(|_, j, x| if j == 0 { x * unit } else { x });
        for (fit, expected) in fits(&x).iter().zip(fits(&SAMPLE.x)) {
            assert_relative(
                &column(&fit.terms(), Estimate::z),
                &column(&expected.terms(), Estimate::z),
                1e-6,
            );
            let limits = fit.profile_interval(1).unwrap().map(|limit| limit * unit);
            assert_relative(&limits, &expected.profile_interval(1).unwrap(), 1e-6);
        }
    }
}

#[test]
fn a_loose_tolerance_still_gives_the_exact_table() {
    let fit = LogisticRegression::new()
        .tolerance(1e-2)
        .infer(&SAMPLE.binary())
        .unwrap();
    assert_relative(
        &column(&fit.terms(), Estimate::value),
        &numbers(&REFERENCE["plain"]["coef"]),
        1e-7,
    );
}

#[test]
fn a_share_of_trials_equals_its_two_weighted_rows() {
    let (x, shares, trials) = (
        [[1.0], [2.0], [3.0], [4.0]],
        [0.1, 0.5, 0.25, 1.0],
        [10.0, 4.0, 8.0, 5.0],
    );
    let (twice, y) = (
        [x, x].concat(),
        [true, true, true, true, false, false, false, false],
    );
    let counts = [1.0, 2.0, 2.0, 5.0, 9.0, 2.0, 6.0, 0.0];
    let figures = |data: Dataset<'_, f64, bool>| {
        let fit = LogisticRegression::new().infer(&data).unwrap();
        let firth = LogisticRegression::new().firth().infer(&data).unwrap();
        let summary = vec![fit.bic(), fit.null_deviance() - fit.deviance()];
        let tables = [fit.terms(), firth.terms()]
            .map(|terms| terms.to_vec())
            .concat();
        [summary, column(&tables, Estimate::z)].concat()
    };
    let expected = figures(Dataset::new(&twice[..], &y).unwrap().weights(&counts));
    assert_relative(
        &figures(Dataset::soft(&x, &shares).unwrap().weights(&trials)),
        &expected,
        1e-7,
    );
}

#[test]
fn the_deviance_of_shares_is_measured_from_the_saturated_model() {
    let (x, shares, trials) = (
        [[1.0], [2.0], [3.0], [4.0]],
        [0.1, 0.5, 0.25, 1.0],
        [10.0, 4.0, 8.0, 5.0],
    );
    let data = Dataset::soft(&x, &shares).unwrap().weights(&trials);
    let fit = LogisticRegression::new().infer(&data).unwrap();
    let deviance = |p: &[f64]| {
        let part = |seen: f64, expected: f64| {
            if seen > 0.0 {
                seen * (seen / expected).ln()
            } else {
                0.0
            }
        };
        (0..4)
            .map(|i| 2.0 * trials[i] * (part(shares[i], p[i]) + part(1.0 - shares[i], 1.0 - p[i])))
            .sum::<f64>()
    };
    let own = deviance(
        fit.model()
            .unwrap()
            .probabilities(&x)
            .unwrap()
            .column(1)
            .as_slice(),
    );
    let squares = fit
        .influence()
        .unwrap()
        .iter()
        .map(|row| row.deviance_residual().powi(2))
        .sum();
    assert_relative(
        &[fit.deviance(), squares, fit.null_deviance()],
        &[own, own, deviance(&[10.0 / 27.0; 4])],
        1e-9,
    );

    // A line through two shares fits both, and cannot do without either.
    let saturated = LogisticRegression::new()
        .infer(&data.select_rows(&[0, 2]).unwrap())
        .unwrap();
    assert_close(&[saturated.deviance()], &[0.0], 1e-12);
    assert!(
        saturated
            .influence()
            .unwrap()
            .iter()
            .all(|row| row.cooks_distance() == f64::INFINITY)
    );
}

#[test]
fn a_fit_of_the_intercept_alone_is_the_null_model() {
    let (x, y) = (DMatrix::<f64>::zeros(4, 0), [0, 1, 1, 1]);
    let fit = LogisticRegression::new()
        .infer(&Dataset::new(&x, &y).unwrap())
        .unwrap();
    let intercept = fit.terms()[0].estimate().unwrap();
    assert_close(
        &[intercept.value(), intercept.standard_error()],
        &[3.0_f64.ln(), (4.0_f64 / 3.0).sqrt()],
        1e-8,
    );
    assert_eq!(
        (
            fit.null_test().unwrap().p_value(),
            fit.marginal_effects().unwrap().len()
        ),
        (1.0, 0)
    );
}

#[test]
fn a_fit_with_every_column_aliased_has_no_parameters() {
    let data = Dataset::new(&[[0.0]; 4], &[0, 1, 1, 1]).unwrap();
    for learner in [LogisticRegression::new(), LogisticRegression::new().firth()] {
        let fit = learner.intercept(false).infer(&data).unwrap();
        assert_close(
            &[fit.aic(), fit.influence().unwrap()[0].leverage()],
            &[8.0 * 2.0_f64.ln(), 0.0],
            1e-12,
        );
        assert!(fit.covariance().is_empty() && fit.to_string().contains("aliased"));
    }
}

fn two_by_two(counts: &[f64; 4]) -> Inference<'_, &'static str> {
    let data = Dataset::new(
        &[[0.0], [0.0], [1.0], [1.0]],
        &["ill", "well", "ill", "well"],
    )
    .unwrap();
    LogisticRegression::new()
        .infer(&data.weights(counts).feature_names(["treated\nlate"]))
        .unwrap()
}

#[test]
fn p_values_are_accurate_far_into_the_tail() {
    let fit = two_by_two(&[1500.0, 500.0, 500.0, 1500.0]);
    let (estimate, test) = (fit.terms()[1].estimate().unwrap(), fit.null_test().unwrap());
    let z = 9.0_f64.ln() / (2.0 / 1500.0 + 2.0 / 500.0_f64).sqrt();
    let g = 2.0 * (3000.0 * 1.5_f64.ln() + 1000.0 * 0.5_f64.ln());
    // Laplace's continued fraction for the normal tail.
    let tail = |z: f64| {
        let denominator = (1..50).rev().fold(z, |rest, n| z + f64::from(n) / rest);
        (-z * z / 2.0).exp() / denominator * (2.0 / std::f64::consts::PI).sqrt()
    };
    assert!(tail(z) < 1e-190);
    assert_relative(
        &[estimate.p_value(), test.p_value()],
        &[tail(z), tail(g.sqrt())],
        1e-6,
    );
}

#[test]
fn nested_tests_follow_the_chi_squared_tail() {
    let (first, none) = (SAMPLE.x.columns(0, 1), SAMPLE.x.columns(0, 0));
    let ([plain, _, multinomial], [small, _, small_multinomial]) = (fits(&SAMPLE.x), fits(&first));
    let half = |test: logitron::ChiSquaredTest| test.statistic() / 2.0;
    let (two, four) = (
        plain.test_against(&small).unwrap(),
        multinomial.test_against(&small_multinomial).unwrap(),
    );
    assert_eq!(
        (two.degrees_of_freedom(), four.degrees_of_freedom()),
        (2, 4)
    );
    let expected = [(-half(two)).exp(), (-half(four)).exp() * (1.0 + half(four))];
    assert_relative(&[two.p_value(), four.p_value()], &expected, 1e-12);

    let by_name = [&plain, &multinomial].map(|fit| {
        fit.likelihood_ratio_test(["x2", "x1", "x2"])
            .unwrap()
            .p_value()
    });
    assert_relative(&by_name, &expected, 1e-8);

    // With three degrees of freedom, the tail is integrated by the midpoint rule.
    let three = plain.test_against(&fits(&none)[0]).unwrap();
    let gain = numbers(&REFERENCE["plain"]["summary"])[0] - numbers(&REFERENCE["plain"]["null"])[0];
    let density = |x: f64| (x / std::f64::consts::TAU).sqrt() * (-x / 2.0).exp();
    let tail: f64 = (0..100_000)
        .map(|n| 1e-3 * density(2.0 * gain + 1e-3 * (f64::from(n) + 0.5)))
        .sum();
    assert_relative(&[three.p_value()], &[tail], 1e-6);
}

#[test]
fn the_table_of_a_two_by_two_prints_its_closed_forms() {
    let fit = two_by_two(&[30.0, 10.0, 10.0, 30.0]);
    let expected = r#"Logistic regression by maximum likelihood: 80 observations, model-based standard errors
The weights are read as counts

Log-odds of "well" against "ill"
               estimate  std. error       z    P>|z|     2.5%     97.5%
intercept       -1.0986     0.36515  -3.009   0.0026  -1.8143  -0.38293
treated\nlate    2.1972     0.51640   4.255  2.1e-5   1.1851    3.2093
"#;
    let words = |text: &str| {
        text.split_whitespace()
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert!(
        words(&fit.to_string()).starts_with(&words(expected)),
        "{fit}"
    );
    assert!(
        fit.to_string()
            .contains("chi-squared 20.9299 on 1 df, p 4.8e-6"),
        "{fit}"
    );
    let odds =
        r#"Odds of "well" against "ill" odds ratio 2.5% 97.5% treated\nlate 9.0000 3.2710 24.763"#;
    assert_eq!(words(&fit.odds_ratios().to_string()), words(odds));
    // Every row has p·(1 − p) = 3/16, which times ln 9 is the effect.
    let effects = r#"Average marginal effects on the probability of "well"
        estimate std. error z P>|z| 2.5% 97.5% treated\nlate 0.41198"#;
    assert!(words(&fit.marginal_effects().unwrap().to_string()).starts_with(&words(effects)));
    let sampled = fit.robust(Robust::SamplingWeights).unwrap().to_string();
    assert!(
        sampled.contains("4 observations") && !sampled.contains("AIC"),
        "{sampled}"
    );
}
