//! Successes out of trials, and the errors that correct for leverage, against their formulas.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{Dataset, ErrorKind, Estimate, LogisticRegression, Robust, logistic};

use super::naive::errors;
use super::{assert_refused, assert_relative, column};
use crate::common::assert_close;

const DOSE: [[f64; 1]; 6] = [[0.0], [1.0], [2.0], [3.0], [4.0], [7.0]];
const DEAD: [u32; 6] = [0, 6, 3, 12, 9, 5];
const OF: [u32; 6] = [10, 12, 15, 14, 20, 5];

#[test]
fn the_deviance_the_residuals_and_the_errors_are_those_of_the_grouped_rows() {
    let fit = LogisticRegression::new()
        .infer(&Dataset::trials(&DOSE, &DEAD, &OF).unwrap())
        .unwrap();
    let (x, w) = (
        |row: usize| DVector::from(vec![1.0, DOSE[row][0]]),
        DVector::from(column(&fit.terms(), Estimate::value)),
    );
    let (dead, of, p) = (DEAD.map(f64::from), OF.map(f64::from), |row| {
        logistic(x(row).dot(&w))
    });
    let rows = |figure: &dyn Fn(usize) -> f64| Vec::from_iter((0..6).map(figure));
    let binomial = |row: usize, p: f64| {
        let ways: f64 = (0..DEAD[row])
            .map(|n| f64::from(OF[row] - n) / f64::from(n + 1))
            .product();
        (ways * p.powf(dead[row]) * (1.0 - p).powf(of[row] - dead[row])).ln()
    };
    let deviances = rows(&|row| 2.0 * (binomial(row, dead[row] / of[row]) - binomial(row, p(row))));
    let expected = [
        rows(&|row| binomial(row, p(row))).iter().sum(),
        deviances.iter().sum(),
    ];
    assert_close(&[fit.log_likelihood(), fit.deviance()], &expected, 1e-11);

    let (residual, variance) = (
        |row: usize| dead[row] - of[row] * p(row),
        |row: usize| of[row] * p(row) * (1.0 - p(row)),
    );
    let (influence, pearson) = (
        fit.influence().unwrap(),
        rows(&|row| residual(row) / variance(row).sqrt()),
    );
    assert_close(
        &rows(&|row| influence[row].deviance_residual().powi(2)),
        &deviances,
        1e-10,
    );
    assert_close(
        &rows(&|row| influence[row].pearson_residual()),
        &pearson,
        1e-10,
    );
    let ratio = pearson.iter().map(|r| r * r).sum::<f64>() / 4.0;
    assert_close(&[fit.overdispersion().unwrap().ratio()], &[ratio], 1e-10);

    let gram = |weight: &dyn Fn(usize) -> f64| {
        (0..6)
            .map(|row| x(row) * x(row).transpose() * weight(row))
            .sum::<DMatrix<f64>>()
    };
    let bread = gram(&variance).try_inverse().unwrap();
    let leverage = |row: usize| variance(row) * x(row).dot(&(&bread * x(row)));
    let sandwich = |power| {
        &bread * gram(&|row| residual(row).powi(2) / (1.0 - leverage(row)).powi(power)) * &bread
    };
    for (kind, covariance) in [
        (Robust::QuasiBinomial, &bread * ratio),
        (Robust::Hc2ByRow, sandwich(1)),
        (Robust::Hc3ByRow, sandwich(2)),
    ] {
        let robust = fit.clone().robust(kind).unwrap();
        assert_relative(
            &column(&robust.terms(), Estimate::standard_error),
            &errors(&covariance),
            1e-9,
        );
    }
}

#[test]
fn errors_of_counted_rows_are_those_of_the_single_trials() {
    let (x, y): (Vec<_>, Vec<_>) = (0..6)
        .flat_map(|row| (0..OF[row]).map(move |n| (DOSE[row], n < DEAD[row])))
        .unzip();
    let errors = |data: &Dataset<'_, f64, bool>, kind| {
        column(
            &LogisticRegression::new()
                .infer(data)
                .unwrap()
                .robust(kind)
                .unwrap()
                .terms(),
            Estimate::standard_error,
        )
    };
    let (twice, dead) = ([DOSE, DOSE].concat(), [[true; 6], [false; 6]].concat());
    let counts = Vec::from_iter(
        DEAD.into_iter()
            .chain((0..6).map(|row| OF[row] - DEAD[row]))
            .map(f64::from),
    );
    let (grouped, single) = (
        Dataset::new(&twice, &dead).unwrap().weights(&counts),
        Dataset::new(&x, &y).unwrap(),
    );
    assert_relative(
        &errors(&grouped, Robust::Hc2),
        &errors(&single, Robust::Hc2ByRow),
        1e-9,
    );
    assert_relative(
        &errors(&grouped, Robust::Hc3),
        &errors(&single, Robust::Hc3ByRow),
        1e-9,
    );
}

#[test]
fn counts_that_cannot_be_are_refused_with_their_row() {
    for wrong in [0.5, -1.0, 11.0, f64::NAN] {
        assert_refused(
            Dataset::trials(&[[0.0], [1.0]], &[1.0, wrong], &[10.0; 2]),
            ErrorKind::InvalidValue,
            "row 1",
        );
    }
}
