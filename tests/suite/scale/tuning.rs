//! Cross-validation on streamed rows.

use std::ops::ControlFlow;

use logitron::ErrorKind::{Classes, InvalidSetting, Stopped, Unsupported};
use logitron::{Criterion, Dataset, Folds, Grid, LogisticRegression, SoftmaxRegression, Tuned};

use super::sample::{Sample, assert_refused, datasets};
use super::shards::{scripted, split};
use crate::common::assert_close;
use crate::threads::on_all;

fn curve<M>(tuned: &Tuned<M>) -> Vec<f64> {
    tuned
        .curve()
        .iter()
        .flat_map(|point| [point.mean(), point.standard_error().unwrap_or(0.0)])
        .collect()
}

/// With a fold for each row, it does not matter how they are dealt.
#[test]
#[ignore = "takes many seconds"]
fn leaving_one_out_gives_the_in_memory_curve() {
    let (weights, folds) = (
        Vec::from_iter((0..24).map(|row| f64::from(1 + row % 3))),
        Folds::stratified(24),
    );
    for sample in [Sample::new(24, 3, 3), Sample::words(24, 400, 3)] {
        let data = sample
            .data()
            .weights(&weights)
            .weights_are(logitron::Weights::Sampling);
        let learner = SoftmaxRegression::new()
            .standardize()
            .balanced()
            .tolerance(1e-12);
        for (grid, criterion) in [
            (Grid::elastic_net(0.5).points(18).span(0.2), Criterion::Loss),
            (Grid::l2([1.0, 0.1]), Criterion::ErrorRate),
        ] {
            let whole = learner.tune_by(&data, &grid, &folds, criterion).unwrap();
            let streamed = learner
                .tune_shards(&split(&data, 7), &grid, &folds, criterion)
                .unwrap();
            assert_close(&curve(&streamed), &curve(&whole), 1e-5);
        }
    }
}

#[test]
fn the_folds_depend_on_the_seed_but_not_on_the_cuts_or_the_workers() {
    let (sample, learner, grid) = (
        Sample::new(2500, 5, 2),
        LogisticRegression::new().tolerance(1e-12),
        Grid::lasso().points(5),
    );
    let parts = [0..700, 700..700, 700..710, 710..2500].map(|rows| sample.select(rows).cut(300));
    for folds in [Folds::stratified(5), Folds::hold_out(0.2)] {
        let tune = |folds: &Folds, height| {
            curve(
                &learner
                    .tune_shards(
                        &split(&sample.data(), height),
                        &grid,
                        folds,
                        Criterion::Loss,
                    )
                    .unwrap(),
            )
        };
        let expected = tune(&folds, 2500);
        assert_close(&tune(&folds, 37), &expected, 1e-6);
        assert!(
            tune(&folds.clone().seed(1), 2500)
                .iter()
                .zip(&expected)
                .any(|(a, b)| (a - b).abs() > 1e-4)
        );
        for tuned in on_all(|worker, all| {
            learner.tune_across(
                &datasets(&parts[worker]),
                &grid,
                &folds,
                Criterion::Loss,
                all,
            )
        }) {
            assert_close(&curve(&tuned.unwrap()), &expected, 1e-6);
        }
    }
}

#[test]
fn each_fold_tests_its_share_of_each_class() {
    // A model that can only say the commoner class is wrong on the rarer one.
    let (x, y) = (
        vec![[0.0]; 3000],
        Vec::from_iter((0..3000).map(|row| row % 300 < 60)),
    );
    let shards = split(&Dataset::new(&x, &y).unwrap(), 70);
    for folds in [Folds::stratified(6), Folds::hold_out(0.25)] {
        let tuned = LogisticRegression::new()
            .tune_shards(&shards, &Grid::l2([1.0]), &folds, Criterion::ErrorRate)
            .unwrap();
        tuned.curve()[0]
            .folds()
            .iter()
            .for_each(|&error| assert_close(&[error], &[0.2], 1e-12));
    }
}

#[test]
#[ignore = "takes many seconds"]
fn ten_folds_take_few_more_passes_than_two() {
    let (parts, grid) = (
        Sample::words(1000, 2500, 2).cut(500),
        Grid::lasso().points(25).span(0.1),
    );
    let [two, ten] = [2, 10].map(|k| {
        let shards = scripted(2, |_, index, visit| visit(&parts[index].data()));
        LogisticRegression::new()
            .tune_shards(&shards, &grid, &Folds::stratified(k), Criterion::Loss)
            .unwrap();
        shards.1.into_inner()
    });
    assert!(2 * ten < 3 * two, "{ten} loads against {two}");
}

#[test]
fn what_cannot_be_streamed_or_dealt_is_refused() {
    let (mut sample, grid) = (Sample::new(40, 2, 2), Grid::l2([1.0, 0.1]));
    let tune = |learner: SoftmaxRegression, sample: &Sample, folds, criterion| {
        learner.tune_shards(&sample.data(), &grid, &folds, criterion)
    };
    let new = SoftmaxRegression::new;
    assert_refused(
        tune(new(), &sample, Folds::counts(2), Criterion::Loss),
        Unsupported,
        "in memory",
    );
    assert_refused(
        tune(new(), &sample, Folds::stratified(2), Criterion::OneMinusAuc),
        Unsupported,
        "in memory",
    );
    assert_refused(
        tune(new(), &sample, Folds::stratified(41), Criterion::Loss),
        InvalidSetting,
        "41 folds",
    );
    assert_refused(
        tune(
            new().observer(|_| ControlFlow::Break(())),
            &sample,
            Folds::stratified(2),
            Criterion::Loss,
        ),
        Stopped,
        "observer",
    );
    sample.y[7] = 2;
    assert_refused(
        tune(new(), &sample, Folds::stratified(3), Criterion::Loss),
        Classes,
        "fold |\"2\" has no rows to train on",
    );
}

#[test]
fn balancing_soft_targets_does_not_change_how_they_are_dealt() {
    let (sample, targets) = (
        Sample::new(30, 2, 2),
        Vec::from_iter((0..30).map(|row| f64::from(row % 10) / 50.0)),
    );
    let (data, learner) = (
        Dataset::soft(&sample, &targets).unwrap(),
        LogisticRegression::new().balanced().tolerance(1e-12),
    );
    let (grid, folds) = (Grid::l2([0.1]), Folds::stratified(30));
    let streamed = learner
        .tune_shards(&split(&data, 7), &grid, &folds, Criterion::Loss)
        .unwrap();
    assert_close(
        &curve(&streamed),
        &curve(&learner.tune(&data, &grid, &folds).unwrap()),
        1e-5,
    );
}
