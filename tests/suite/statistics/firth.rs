//! Firth's fit where its likelihood is lopsided, or has several peaks.

use logitron::io::TableReader;
use logitron::nalgebra::DVector;
use logitron::{Dataset, ErrorKind, Estimate, LogisticRegression, SoftmaxRegression};

use super::naive::Naive;
use super::{assert_refused, column, generate};
use crate::common::{assert_close, local, shared};

/// A point near three times the estimate shows that 1.7718 cannot be rejected.
#[test]
fn a_profile_interval_takes_in_a_second_peak() {
    let table = TableReader::new()
        .read_path(local("tests/data/firth.csv"))
        .unwrap();
    let fit = LogisticRegression::new()
        .firth()
        .infer(&table.dataset().unwrap())
        .unwrap();
    let [_, high] = fit.profile_interval(2).unwrap();
    assert!((1.7717..2.5).contains(&high), "{high}");
}

#[test]
fn the_printed_tables_have_the_profile_and_its_test() {
    let data = Dataset::new(&[[0.0], [0.0], [1.0]], &[false, true, true])
        .unwrap()
        .weights(&[12.0, 3.0, 6.0]);
    let fit = LogisticRegression::new().firth().infer(&data).unwrap();
    let ([low, high], test) = (
        fit.profile_interval(1).unwrap(),
        fit.likelihood_ratio_test(["x0"]).unwrap(),
    );
    let line = fit
        .to_string()
        .lines()
        .find(|line| line.starts_with("x0"))
        .unwrap()
        .to_owned();
    let expected = [test.p_value(), low, high].map(|figure| format!("{figure:.4}"));
    assert_eq!(
        line.split_whitespace().skip(4).collect::<Vec<_>>(),
        expected
    );
    assert!(
        fit.odds_ratios()
            .to_string()
            .contains(&format!("{:.4}", low.exp()))
            && fit.to_string().contains("profile")
    );
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_endometrial_odds_ratio_is_printed_with_its_profile_limits() {
    let table = TableReader::new()
        .read_path(shared("data/textbook/endometrial.csv"))
        .unwrap();
    let fit = LogisticRegression::new()
        .firth()
        .infer(&table.dataset().unwrap())
        .unwrap();
    let figures = |text: String| -> Vec<f64> {
        let line = text.lines().find(|line| line.starts_with("NV")).unwrap();
        line.split_whitespace()
            .skip(1)
            .map(|figure| figure.parse().unwrap())
            .collect()
    };
    crate::statistics::assert_relative(
        &figures(fit.odds_ratios().to_string())[1..],
        &[1.84, 2578.0],
        1e-3,
    );
    crate::statistics::assert_relative(&figures(fit.to_string())[3..4], &[0.009], 0.05);
}

#[test]
fn softmax_maximises_the_likelihood_times_jeffreys_prior() {
    let (x, mut y) = generate(5, 30, 2, 3);
    // The last class is separated from the others.
    y.iter_mut()
        .enumerate()
        .for_each(|(row, y)| *y = if x[(row, 1)] > 0.5 { 2 } else { *y % 2 });
    let weights = Vec::from_iter((0..30).map(|row| f64::from(1 + row % 3)));
    let (data, learner) = (
        Dataset::new(&x, &y).unwrap().weights(&weights),
        SoftmaxRegression::new(),
    );
    assert_refused(learner.infer(&data), ErrorKind::Separation, ".firth()");

    let (fit, naive) = (
        learner.clone().firth().infer(&data).unwrap(),
        Naive {
            x: &x,
            y: &y,
            weights: &weights,
            firth: true,
        },
    );
    assert_close(
        &column(&fit.terms(), Estimate::value),
        naive.maximize(DVector::zeros(6), &[]).as_slice(),
        1e-5,
    );
    let model = learner.firth().fit_with(&data).unwrap();
    assert_close(
        model.coefficients().as_slice(),
        fit.model().unwrap().coefficients().as_slice(),
        1e-6,
    );
}
