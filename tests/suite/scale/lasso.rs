//! L1 penalties, bounds and paths on streamed rows.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use logitron::ErrorKind::{InvalidSetting, Io, Separation};
use logitron::{
    CloglogRegression, Dataset, Error, Grid, LeastSquares, Linear, LinearClassifier, LinearSvm,
    LogisticRegression, Loss, Model, Path, PathEnd, ProbitRegression, SoftmaxRegression,
    Termination,
};
use proptest::prelude::*;

use super::sample::{Sample, assert_refused, datasets, unknowns};
use super::shards::{scripted, split};
use crate::common::{Random, assert_close, seeded};
use crate::threads::on_all;

fn objectives<F>(path: &Path<Model<usize, Linear<f64, F>>>) -> Vec<f64> {
    path.models()
        .iter()
        .map(|model| model.report().objective())
        .collect()
}

/// Returns the methods that the streamed path has used.
#[track_caller]
fn assert_same_path<F: Loss>(
    learner: LinearClassifier<F>,
    data: &Dataset<'_, f64, usize>,
    grid: &Grid,
) -> Vec<String> {
    let (whole, streamed) = (
        learner.path(data, grid).unwrap(),
        learner.path_shards(&split(data, 170), grid).unwrap(),
    );
    assert_eq!(
        (streamed.end(), streamed.models().len()),
        (whole.end(), whole.models().len())
    );
    assert_close(&objectives(&streamed), &objectives(&whole), 1e-8);
    for (own, theirs) in streamed.models().iter().zip(whole.models()) {
        let is_proved = |model: &Model<_, Linear<f64, F>>| {
            model.report().gap().is_some_and(|gap| gap.is_proved())
        };
        assert_eq!(
            (own.report().termination(), is_proved(own)),
            (theirs.report().termination(), is_proved(theirs))
        );
    }
    streamed
        .models()
        .iter()
        .flat_map(|model| model.report().methods())
        .map(str::to_owned)
        .collect()
}

fn short() -> Grid {
    Grid::lasso().points(12).span(0.03)
}

#[test]
#[ignore = "takes many seconds"]
fn every_penalty_gives_the_in_memory_path_on_working_sets() {
    for sample in [Sample::words(600, 2500, 2), Sample::new(300, 700, 2)] {
        let (data, new, width) = (sample.data(), LogisticRegression::new, sample.x.ncols());
        let free =
            Vec::from_iter((0..width).map(|j| (j % 5).min(j / 3) as f64 + f64::from(j >= 3)));
        let learners = [
            new(),
            new().standardize().balanced(),
            new().intercept(false),
            new().penalty_factors(free),
            new()
                .lower_bounds(vec![0.0; width])
                .upper_bounds(vec![0.7; width]),
            new()
                .groups((0..width / 5).map(|group| 5 * group..5 * group + 5))
                .lasso_share(0.3),
        ];
        for learner in learners {
            assert!(assert_same_path(learner, &data, &short()).contains(&"working-set".to_owned()));
        }
        assert_same_path(new(), &data, &Grid::elastic_net(0.3).points(12).span(0.03));
        assert_same_path(ProbitRegression::new(), &data, &short());
        assert_same_path(CloglogRegression::new(), &data, &short());
        assert_same_path(LinearSvm::new(), &data, &short());
        assert_same_path(LeastSquares::new(), &data, &short());
    }
    let sample = Sample::words(600, 900, 4);
    assert_same_path(SoftmaxRegression::new(), &sample.data(), &short());
    assert_same_path(
        SoftmaxRegression::new().group_classes(),
        &sample.data(),
        &short(),
    );
}

#[test]
fn a_large_sparse_set_is_solved_without_a_matrix_and_meets_the_optimality_conditions() {
    let (sample, l1) = (Sample::words(3000, 4000, 2), 2e-5);
    let learner = LogisticRegression::new().l1(l1).l2(1e-6);
    let model = learner.fit_shards(&datasets(&sample.cut(500))).unwrap();
    assert!(
        model.report().methods().contains(&"owlqn") && model.report().gap().unwrap().is_proved()
    );
    let scores = model.scores(&sample).unwrap();
    let residuals = scores.map_with_location(|row, _, score| {
        (logitron::logistic(score) - sample.y[row] as f64) / 3000.0
    });
    for (slope, &w) in sample
        .x
        .tr_mul(&residuals)
        .iter()
        .zip(model.coefficients().iter())
    {
        let violation = if w == 0.0 {
            slope.abs() - l1
        } else {
            (slope + 1e-6 * w + l1 * w.signum()).abs()
        };
        assert!(violation < 1e-2 * l1, "{violation} at {w}");
    }
}

#[test]
fn few_unknowns_and_ridges_give_the_in_memory_path() {
    let (two, four) = (
        Sample::new(900, 6, 2).sorted_by_class(),
        Sample::new(900, 3, 4).sparse(true),
    );
    for grid in [
        Grid::lasso().points(21),
        Grid::ridge().points(21),
        Grid::l1([0.05, 0.01, 0.0]),
        Grid::l2([0.1]),
    ] {
        assert_same_path(LogisticRegression::new().standardize(), &two.data(), &grid);
        assert_same_path(SoftmaxRegression::new(), &four.data(), &grid);
    }
    assert_same_path(
        LogisticRegression::new(),
        &Sample::words(400, 1500, 2).data(),
        &Grid::l2([0.1, 0.01, 0.001]),
    );
}

#[test]
fn a_path_ends_where_it_does_in_memory() {
    for sample in [Sample::new(900, 6, 2), Sample::words(600, 1500, 2)] {
        for grid in [
            short().max_non_zero(4),
            Grid::lasso().until_flat(0.01),
            short().relax(0.0).max_non_zero(6),
        ] {
            assert_same_path(LogisticRegression::new(), &sample.data(), &grid);
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn weights_offsets_and_cuts_leave_the_lasso_as_in_memory(seed: u64, height in 20..300_usize, sparse: bool, classes in 2..4_usize) {
        let (sample, mut random) = (Sample::new(200, 600, classes).sorted_by_class().sparse(sparse), Random::new(seed));
        let weights = Vec::from_iter((0..200).map(|_| random.below(4) as f64));
        let offsets = Vec::from_iter((0..200 * classes).map(|_| random.normal()));
        let (data, learner) = (sample.data().weights(&weights).offsets(&offsets), SoftmaxRegression::new().l1(0.02 + 0.03 * random.uniform()));
        let [whole, streamed] = [learner.fit_with(&data), learner.fit_shards(&split(&data, height))].map(|model| model.unwrap().report().objective());
        assert_close(&[streamed], &[whole], 1e-9);
    }
}

#[test]
fn two_unix_times_among_words_reach_the_in_memory_lasso() {
    let mut sample = Sample::words(600, 1500, 2);
    for (row, &class) in sample.y.iter().enumerate() {
        sample.x[(row, 0)] = 1.7e9 + (row * 7_919_113 % 300_000_000) as f64;
        sample.x[(row, 1)] = sample.x[(row, 0)] + (row * 613 % 3600 + 1800 * class) as f64;
    }
    assert_same_path(
        LogisticRegression::new(),
        &sample.sparse(true).data(),
        &Grid::l1([0.01, 0.003]),
    );
}

#[test]
fn a_set_on_disk_gives_the_bits_of_one_in_memory() {
    let (sample, mut random) = (Sample::words(12_000, 700, 2), Random::new(3));
    let [targets, weights, offsets] = [0.5, 0.0, 0.0].map(|tilt| {
        Vec::from_iter(
            sample
                .y
                .iter()
                .map(|&y| tilt * y as f64 + 0.5 * random.uniform()),
        )
    });
    for sample in [sample.select(0..3000).sparse(false), sample] {
        let rows = sample.y.len();
        let data = Dataset::soft(&sample, &targets[..rows])
            .unwrap()
            .weights(&weights[..rows])
            .offsets(&offsets[..rows]);
        let [held, spilled] = [1 << 30, 600_000].map(|limit| {
            unknowns(
                &LogisticRegression::new()
                    .l1(8e-3)
                    .memory_limit(limit)
                    .fit_shards(&split(&data, 200))
                    .unwrap(),
            )
        });
        assert!(held == spilled && held[..700].iter().any(|&w| w != 0.0));
    }
}

#[test]
fn neighbouring_penalties_share_each_pass() {
    let grid = Grid::lasso().span(0.02);
    for parts in [
        Sample::words(1000, 2500, 2).cut(500),
        Sample::new(1000, 6, 2).cut(500),
    ] {
        let shards = scripted(2, |_, index, visit| visit(&parts[index].data()));
        assert_eq!(
            LogisticRegression::new()
                .path_shards(&shards, &grid)
                .unwrap()
                .models()
                .len(),
            50
        );
        let passes = shards.1.into_inner() / 2;
        assert!(passes < 100, "{passes} passes for 50 penalties");
    }
}

#[test]
#[ignore = "takes many seconds"]
fn workers_get_the_same_bits_of_the_path() {
    for sample in [
        Sample::words(900, 2500, 3).sorted_by_class(),
        Sample::new(900, 4, 3).sorted_by_class(),
    ] {
        let (parts, learner) = (
            [0..0, 0..10, 10..500, 500..900].map(|rows| sample.select(rows).cut(200)),
            SoftmaxRegression::new().standardize(),
        );
        let paths = on_all(|worker, all| {
            learner
                .path_across(&datasets(&parts[worker]), &short(), all)
                .unwrap()
        });
        assert!(paths.iter().all(|path| {
            path.models()
                .iter()
                .map(unknowns)
                .eq(paths[0].models().iter().map(unknowns))
        }));
        assert_close(
            &objectives(&paths[0]),
            &objectives(&learner.path(&sample.data(), &short()).unwrap()),
            1e-8,
        );
    }
    let sample = Sample::new(100, 3, 2);
    for outcome in on_all(|worker, all| {
        LogisticRegression::new().path_across(
            &sample.data(),
            &Grid::lasso().points(5 + worker),
            all,
        )
    }) {
        assert_refused(outcome, InvalidSetting, "other settings");
    }
}

#[test]
fn an_observer_ends_the_path_with_the_model_that_it_stopped() {
    for sample in [Sample::new(900, 6, 2), Sample::words(600, 1500, 2)] {
        let learner = |stops: bool| {
            let calls = Arc::new(AtomicUsize::new(0));
            LogisticRegression::new().observer(move |_| match calls.fetch_add(1, Relaxed) {
                30.. if stops => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            })
        };
        let across = on_all(|worker, all| {
            learner(worker == 2)
                .path_across(&sample.data(), &Grid::lasso(), all)
                .unwrap()
        });
        assert!(
            across
                .iter()
                .all(|path| objectives(path) == objectives(&across[0]))
        );
        for path in [
            &learner(true)
                .path_shards(&sample.data(), &Grid::lasso())
                .unwrap(),
            &across[0],
        ] {
            let (_, earlier) = path.models().split_last().unwrap();
            assert!(path.end() == PathEnd::Stopped && earlier.len() < 49);
            assert!(
                earlier
                    .iter()
                    .all(|model| model.report().termination() == Termination::Converged)
            );
        }
    }
}

#[test]
fn a_fault_in_any_pass_or_at_any_penalty_ends_the_path() {
    for sample in [Sample::new(100, 3, 2), Sample::words(100, 700, 2)] {
        let failing_at = |bad: usize| {
            let shards = scripted(1, |loads, _, visit| {
                if loads == bad {
                    Err(Error::new(Io, "the disk is gone"))
                } else {
                    visit(&sample.data())
                }
            });
            (
                LogisticRegression::new().path_shards(&shards, &Grid::lasso().points(4).span(0.3)),
                shards.1.into_inner(),
            )
        };
        (0..failing_at(usize::MAX).1)
            .for_each(|bad| assert_refused(failing_at(bad).0, Io, "the disk is gone"));
    }
    let apart = Dataset::new(&[[1.0], [2.0], [3.0], [4.0]], &[0, 0, 1, 1]).unwrap();
    assert_refused(
        LogisticRegression::new().path_shards(&apart, &Grid::l1([0.1, 0.01, 0.0])),
        Separation,
        "no finite fit",
    );
}

#[test]
fn an_unpenalised_column_that_separates_a_few_rows_is_found_on_a_working_set() {
    for (classes, values) in [
        (2, [2.3, -30.0, -123.0]),
        (3, [2.3, -30.0, -123.0]),
        (3, [1e-3, -1e-3, -2e-3]),
    ] {
        let mut sample = Sample::words(200, 700, classes);
        sample.x.column_mut(1).fill(0.0);
        for (row, value) in values.into_iter().enumerate() {
            (sample.x[(row, 1)], sample.y[row]) = (value, [1, 0, 2 % classes][row]);
        }
        let learner = SoftmaxRegression::new()
            .l1(0.1)
            .penalty_factors(Vec::from_iter((0..700).map(|j| f64::from(j != 1))));
        let sample = sample.sparse(true);
        assert_refused(learner.fit_shards(&sample.data()), Separation, "column 1");
        assert_refused(learner.fit_with(&sample.data()), Separation, "column 1");
    }
}
