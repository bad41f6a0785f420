//! Conditional logistic regression, against a sum over all the ways to choose each stratum's cases.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{Conditional, Dataset, ErrorKind, Estimate, Features, LogisticRegression, Robust};

use super::naive::{assert_maximum, assert_stationary, errors, gradient, hessian};
use super::{SAMPLE, assert_refused, assert_relative, assert_same_end, awkward, column, compress};
use crate::common::{Random, assert_close};

const SIZE: usize = 6;

fn strata() -> Vec<usize> {
    (0..SAMPLE.y.len()).map(|row| row % count()).collect()
}

fn count() -> usize {
    SAMPLE.y.len().div_ceil(SIZE)
}

fn stratum_likelihood(w: &DVector<f64>, stratum: usize) -> f64 {
    let rows = Vec::from_iter((stratum..SAMPLE.y.len()).step_by(count()));
    let score = |row: usize| SAMPLE.x.row(row).transpose().dot(w) + SAMPLE.offsets[row];
    let odds = |set: usize| {
        rows.iter()
            .enumerate()
            .map(|(n, &row)| (set >> n & 1) as f64 * score(row))
            .sum::<f64>()
            .exp()
    };
    let cases: usize = rows
        .iter()
        .enumerate()
        .map(|(n, &row)| SAMPLE.y[row] << n)
        .sum();
    let choices = (0..1_usize << rows.len()).filter(|set| set.count_ones() == cases.count_ones());
    (odds(cases) / choices.map(odds).sum::<f64>()).ln()
}

fn plain() -> Conditional {
    Conditional::new(LogisticRegression::new())
}

#[test]
fn the_fit_maximises_the_exact_likelihood_with_and_without_penalties() {
    let (data, total) = (SAMPLE.binary().offsets(&SAMPLE.offsets), |w: &_| {
        (0..count()).map(|s| stratum_likelihood(w, s)).sum()
    });
    let fit = plain().infer(&data, &strata()).unwrap();
    assert_maximum(&fit, &total);
    assert_close(
        &[fit.null_log_likelihood()],
        &[total(&DVector::zeros(3))],
        1e-12,
    );

    let w = DVector::from(column(&fit.terms(), Estimate::value));
    let (bread, score) = (hessian(&total, &w).try_inverse().unwrap(), |s| {
        gradient(&|w| stratum_likelihood(w, s), &w, 1e-5)
    });
    let meat: DMatrix<f64> = (0..count()).map(|s| score(s) * score(s).transpose()).sum();
    let (rows, robust) = (fit.observations(), fit.robust(Robust::Hc0).unwrap());
    assert_relative(
        &column(&robust.terms(), Estimate::standard_error),
        &errors(&(&bread * meat * &bread)),
        1e-4,
    );

    for [l1, l2] in [[0.0, 0.1], [0.03, 0.0], [0.1, 0.01]] {
        let learner = Conditional::new(LogisticRegression::new().l1(l1).l2(l2).tolerance(1e-13));
        let model = learner.fit_with(&data, &strata()).unwrap();
        assert!(model.report().gap().unwrap().is_proved());
        assert_stationary(
            &|w| -total(w) / rows,
            &model.coefficients().as_slice().to_vec().into(),
            0,
            [l1, l2],
        );
    }
}

#[test]
fn a_weight_is_that_many_copies_within_its_stratum() {
    let copies =
        Vec::from_iter((0..SAMPLE.y.len()).flat_map(|row| vec![row; SAMPLE.weights[row] as usize]));
    let copied_strata = Vec::from_iter(copies.iter().map(|row| row % count()));
    let copied = plain()
        .infer(
            &SAMPLE.binary().select_rows(&copies).unwrap(),
            &copied_strata,
        )
        .unwrap();
    let weighted = plain()
        .infer(&SAMPLE.binary().weights(&SAMPLE.weights), &strata())
        .unwrap();
    for read in [Estimate::value, Estimate::standard_error] {
        assert_relative(
            &column(&weighted.terms(), read),
            &column(&copied.terms(), read),
            1e-9,
        );
    }
}

/// Given its margins, a table's count has the noncentral hypergeometric distribution, whose mean it must equal at the estimate.
#[test]
fn one_stratum_with_hundreds_of_cases_is_exact() {
    let data = Dataset::trials(&[[0.0], [1.0]], &[200, 400], &[700, 600]).unwrap();
    let estimate = plain()
        .infer(&data, &[0, 0])
        .unwrap()
        .terms()
        .estimate("x0")
        .unwrap();
    let ways = |n: f64, k: f64| -libm::lgamma(k + 1.0) - libm::lgamma(n - k + 1.0);
    let log_odds = |k: f64| ways(600.0, k) + ways(700.0, 600.0 - k) + k * estimate.value();
    let moment = |power| {
        (0..=600)
            .map(f64::from)
            .map(|k| (k - 400.0).powi(power) * (log_odds(k) - log_odds(400.0)).exp())
            .sum::<f64>()
    };
    assert_close(
        &[moment(1) / moment(0), estimate.standard_error()],
        &[0.0, (moment(0) / moment(2)).sqrt()],
        1e-8,
    );
}

#[test]
fn a_start_from_a_sample_of_strata_changes_no_optimum() {
    let ((x, y), strata) = (
        crate::statistics::generate(6, 12_000, 3, 2),
        Vec::from_iter((0..12_000).map(|row| row % 2500)),
    );
    let fits = [
        plain(),
        Conditional::new(LogisticRegression::new().optimizer(logitron::Newton::new())),
    ]
    .map(|learner| learner.fit(&x, &y, &strata).map(|fit| fit.report().clone()));
    assert_eq!(
        fits[0].as_ref().unwrap().methods(),
        ["subsampled-start", "newton"]
    );
    assert_same_end(fits, true);
}

#[test]
fn empty_strata_are_counted_and_matched_or_separating_columns_are_named() {
    let x = [
        [1.0, 50.0],
        [0.0, 50.0],
        [1.0, 60.0],
        [0.0, 60.0],
        [1.0, 70.0],
        [0.0, 71.0],
    ];
    let fit = |y| {
        plain().infer(
            &Dataset::new(&x, y)?.feature_names(["smokes", "age"]),
            &[1, 1, 2, 2, 3, 3],
        )
    };
    let text = fit(&[1, 0, 0, 1, 1, 1]).unwrap().to_string();
    assert!(
        text.contains("2 strata, and 1 dropped") && text.contains("not estimated: `age`"),
        "{text}"
    );
    assert_refused(fit(&[1, 0, 1, 0, 1, 1]), ErrorKind::Separation, "`smokes`");
    assert_refused(
        fit(&[1, 1, 0, 0, 1, 1]),
        ErrorKind::Classes,
        "none of the 3 strata",
    );
    let beside = Dataset::new(
        &[[0.5, 1.0], [0.1, 0.0], [0.3, 1.0], [0.4, 0.0]],
        &[1, 0, 1, 0],
    )
    .unwrap();
    assert_eq!(
        plain()
            .fit_with(&beside, &[1, 1, 2, 2])
            .unwrap_err()
            .column(),
        Some(1)
    );
    let huge = Dataset::trials(&[[0.0], [1.0]], &[1e8, 2e8], &[1e9; 2]).unwrap();
    assert_refused(
        plain().fit_with(&huge, &[0, 0]),
        ErrorKind::TooLarge,
        "past the limit",
    );
}

#[test]
fn awkward_data_ends_alike_dense_and_sparse_and_with_cases_for_controls() {
    for seed in 0..150 {
        let mut random = Random::new(seed);
        let (rows, size) = ([30, 60, 300][random.below(3)], [2, 5, 30][random.below(3)]);
        let (x, scores) = awkward(&mut random, rows);
        let y = Vec::from_iter(scores.iter().zip(0..).map(|(s, row)| {
            if row < 2 {
                row == 0
            } else {
                s + random.normal() > 0.0
            }
        }));
        let (strata, swapped): (Vec<_>, Vec<_>) = y
            .iter()
            .enumerate()
            .map(|(row, y)| (row / size, !y))
            .unzip();
        let ([l1, l2], (starts, indices, values)) = (
            [[0.0; 2], [0.0, 1e-3], [0.01, 0.0]][random.below(3)],
            compress(&x),
        );
        let learner = Conditional::new(LogisticRegression::new().l1(l1).l2(l2));
        let sparse = Features::csr(x.ncols(), &starts, &indices, &values).unwrap();
        println!("seed {seed}");
        let fits = [
            learner.fit(&x, &y, &strata),
            learner.fit(&sparse, &swapped, &strata),
        ];
        assert_same_end(
            fits.map(|fit| fit.map(|fit| fit.report().clone())),
            l1 + l2 > 0.0,
        );
    }
}
