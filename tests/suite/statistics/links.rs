//! The probit and complementary log-log links, against their formulas.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    CloglogRegression, Dataset, ErrorKind, Estimate, Features, Folds, Grid, Linear,
    LinearClassifier, Link, Model, Newton, ProbitRegression, ProximalNewton, Robust,
};

use super::naive::{GUMBEL, NORMAL, Tails, assert_stationary, errors, gradient};
use super::{SAMPLE, assert_refused, assert_relative, assert_same_end, awkward, column, compress};
use crate::common::{Random, assert_close};

fn score(row: usize, w: &DVector<f64>) -> f64 {
    w[0] + SAMPLE.x.row(row).transpose().dot(&w.rows(1, 3)) + SAMPLE.offsets[row]
}

fn log_likelihood(link: Tails, w: &DVector<f64>) -> f64 {
    let chance = |row: usize| link(score(row, w))[1 - SAMPLE.y[row]];
    (0..SAMPLE.y.len())
        .filter(|&row| SAMPLE.weights[row] > 0.0)
        .map(|row| SAMPLE.weights[row] * chance(row).ln())
        .sum()
}

fn check<F: Link + Clone>(learner: LinearClassifier<F>, link: Tails) {
    let data = SAMPLE
        .binary()
        .weights(&SAMPLE.weights)
        .offsets(&SAMPLE.offsets);
    let fit = learner.infer(&data).unwrap();
    let w = DVector::from(column(&fit.terms(), Estimate::value));
    assert_close(&[fit.log_likelihood()], &[log_likelihood(link, &w)], 1e-11);
    assert_close(
        gradient(&|w| log_likelihood(link, w), &w, 1e-6).as_slice(),
        &[0.0; 4],
        1e-4,
    );

    let slopes = |row: usize| gradient(&|w| link(score(row, w))[0], &w, 1e-6);
    let variance = |row: usize| link(score(row, &w)).iter().product::<f64>().max(1e-20);
    let information =
        |row: usize| slopes(row) * slopes(row).transpose() * SAMPLE.weights[row] / variance(row);
    let covariance = (0..SAMPLE.y.len())
        .map(information)
        .sum::<DMatrix<f64>>()
        .try_inverse()
        .unwrap();
    assert_relative(
        &column(&fit.terms(), Estimate::standard_error),
        &errors(&covariance),
        1e-6,
    );

    let total: f64 = SAMPLE.weights.iter().sum();
    let path = learner
        .clone()
        .tolerance(1e-14)
        .path(&data, &Grid::lasso().points(5))
        .unwrap();
    for (model, &(l1, l2)) in path.models().iter().zip(path.penalties()) {
        let w = DVector::from_iterator(
            4,
            model
                .intercepts()
                .iter()
                .chain(model.coefficients())
                .copied(),
        );
        assert_stationary(&|w| -log_likelihood(link, w) / total, &w, 1, [l1, l2]);
        assert!(model.report().gap().unwrap().is_proved());
    }
    let tuned = learner
        .tune(
            &SAMPLE.binary(),
            &Grid::ridge().points(5),
            &Folds::stratified(3),
        )
        .unwrap();
    let (scores, chances) = (
        tuned.best().scores(&SAMPLE.x).unwrap(),
        tuned.best().probabilities(&SAMPLE.x).unwrap(),
    );
    assert_relative(
        chances.column(1).as_slice(),
        scores.map(|score| link(score)[0]).as_slice(),
        1e-12,
    );
    let likelier = Vec::from_iter(chances.column(1).iter().map(|&p| usize::from(p > 0.5)));
    assert_eq!(tuned.best().predict(&SAMPLE.x).unwrap(), likelier);
}

#[test]
fn each_link_maximises_its_likelihood_and_reports_the_expected_information() {
    check(ProbitRegression::new(), NORMAL);
    check(CloglogRegression::new(), GUMBEL);
}

#[test]
fn both_tails_keep_their_digits() {
    fn log_chances<F: Link>(score: f64) -> Vec<f64> {
        let scorer = Linear::<f64, F>::new(DMatrix::identity(1, 1), DVector::zeros(1)).unwrap();
        Model::from_linear(vec![0, 1], scorer)
            .unwrap()
            .log_probabilities(&[[score]])
            .unwrap()
            .data
            .into()
    }
    // Mills' ratio, by its asymptotic series.
    let tail = |s: f64| {
        -0.5 * s * s - (s * std::f64::consts::TAU.sqrt()).ln()
            + (-s.powi(-2) + 3.0 * s.powi(-4) - 15.0 * s.powi(-6)).ln_1p()
    };
    assert_relative(
        &log_chances::<logitron::Probit>(20.0),
        &[NORMAL(20.0)[1].ln(), -NORMAL(20.0)[1]],
        1e-12,
    );
    for s in [50.0, 1e3, 1e100] {
        assert_relative(&log_chances::<logitron::Probit>(-s)[1..], &[tail(s)], 1e-13);
    }
    assert_relative(
        &log_chances::<logitron::Cloglog>(5.0),
        &[-5_f64.exp(), -(-5_f64.exp()).exp()],
        1e-12,
    );
    assert_relative(
        &log_chances::<logitron::Cloglog>(-450.0),
        &[-(-450_f64).exp(), -450.0],
        1e-12,
    );
    assert_relative(&log_chances::<logitron::Cloglog>(-1e6)[1..], &[-1e6], 1e-15);
}

#[test]
fn separation_and_aliasing_are_named() {
    let x = [[0.0, 0.0], [0.0, 0.0], [1.0, 2.0], [1.0, 2.0], [1.0, 2.0]];
    let data = |y| {
        Dataset::new(&x, y)
            .unwrap()
            .feature_names(["dose", "twice"])
    };
    assert_refused(
        ProbitRegression::new().infer(&data(&[0, 1, 1, 1, 1])),
        ErrorKind::Separation,
        "`dose`",
    );
    assert_refused(
        CloglogRegression::new().infer(&data(&[0, 1, 0, 0, 0])),
        ErrorKind::Separation,
        "`dose`",
    );
    let fit = CloglogRegression::new()
        .infer(&data(&[0, 1, 0, 1, 1]))
        .unwrap()
        .robust(Robust::Hc0)
        .unwrap();
    assert_eq!(fit.terms()[2].estimate(), None);
    assert_close(
        &column(&fit.terms(), Estimate::value),
        &[2_f64.ln().ln(), (3_f64.ln() / 2_f64.ln()).ln()],
        1e-9,
    );
}

#[test]
fn awkward_data_ends_alike_dense_and_sparse_and_by_another_method() {
    fn compare<F: Link + Clone>(learner: LinearClassifier<F>, seed: u64) {
        let mut random = Random::new(seed);
        let rows = [20, 60, 300][random.below(3)];
        let (x, scores) = awkward(&mut random, rows);
        let y = Vec::from_iter(scores.iter().zip(0..).map(|(s, row)| {
            if row < 2 {
                row == 0
            } else {
                s + random.normal() > 0.0
            }
        }));
        let ([l1, l2], (starts, indices, values)) = (
            [[0.0; 2], [0.0, 1e-3], [0.01, 0.0]][random.below(3)],
            compress(&x),
        );
        let learner = learner.l1(l1).l2(l2);
        let other = if l1 > 0.0 {
            learner.clone().optimizer(ProximalNewton::new())
        } else {
            learner.clone().optimizer(Newton::new())
        };
        let sparse = Features::csr(x.ncols(), &starts, &indices, &values).unwrap();
        println!("seed {seed}");
        assert_same_end(
            [other.fit(&x, &y), learner.fit(&sparse, &y)]
                .map(|fit| fit.map(|fit| fit.report().clone())),
            l1 + l2 > 0.0,
        );
    }
    for seed in 0..100 {
        compare(ProbitRegression::new(), seed);
        compare(CloglogRegression::new(), seed);
    }
}
