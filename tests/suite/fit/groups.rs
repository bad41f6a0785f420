//! Group penalties, checked by their conditions of optimality from the coefficients alone.

use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, ErrorKind, Folds, Grid, LinearClassifier, LinearSvm, LogisticRegression, Loss,
    Softmax, SoftmaxRegression,
};
use proptest::prelude::*;

use super::extending::Ista;
use super::sample::{Fitted, LAYOUTS, Layout, Sample, assert_fails};
use crate::common::{Random, assert_close, seeded};

/// The penalty, written out: `l1` and `l2` on each column times its `scale`.
#[derive(Clone)]
struct Penalty {
    l1: f64,
    l2: f64,
    share: f64,
    groups: Vec<Vec<usize>>,
    /// What multiplies each column's coefficients under `l1`, and their squares under `l2`.
    scales: Vec<[f64; 2]>,
}

impl Penalty {
    fn plain(l1: f64, groups: Vec<Vec<usize>>, columns: usize) -> Self {
        Self {
            l1,
            l2: 0.0,
            share: 0.0,
            groups,
            scales: vec![[1.0; 2]; columns],
        }
    }

    /// Asserts that the loss's negative gradient is a subgradient of the penalty.
    #[track_caller]
    fn assert_optimal<F>(&self, sample: &Sample, model: &Fitted<F>, slack: f64) {
        let w = model.coefficients();
        let (gradient, by_intercepts) = sample.gradient(sample.scores(model), w.nrows());
        assert!(
            by_intercepts.amax() <= slack,
            "the intercepts' slopes are {by_intercepts}"
        );
        // What is left of a slope once the ridge and a share of the plain lasso have taken theirs.
        let left = |k: usize, j: usize, share: f64| {
            let (slope, l1) = (
                gradient[(k, j)] + self.l2 * self.scales[j][1] * w[(k, j)],
                share * self.l1 * self.scales[j][0],
            );
            if w[(k, j)] == 0.0 {
                slope - slope.clamp(-l1, l1)
            } else {
                slope + l1 * w[(k, j)].signum()
            }
        };
        let in_norm = |j: &usize| self.scales[*j][0] > 0.0;
        for j in (0..w.ncols())
            .filter(|j| !in_norm(j) || !self.groups.iter().any(|group| group.contains(j)))
        {
            (0..w.nrows()).for_each(|k| {
                assert!(
                    left(k, j, 1.0).abs() <= slack,
                    "column {j} has {}",
                    left(k, j, 1.0)
                )
            });
        }
        for group in &self.groups {
            let columns: Vec<usize> = group.iter().copied().filter(in_norm).collect();
            let over = |entry: &dyn Fn(usize, usize) -> f64| {
                DMatrix::from_fn(w.nrows(), columns.len(), |k, n| entry(k, columns[n]))
            };
            let (scaled, slopes) = (
                over(&|k, j| w[(k, j)] * self.scales[j][0]),
                over(&|k, j| left(k, j, self.share) / self.scales[j][0]),
            );
            let weight = (1.0 - self.share) * self.l1 * (columns.len() as f64).sqrt();
            let violation = if scaled.norm() == 0.0 {
                slopes.norm() - weight
            } else {
                (slopes + weight * scaled.normalize()).norm()
            };
            assert!(
                violation <= 4.0 * slack,
                "the group {group:?} is off by {violation:e}"
            );
        }
    }
}

fn runs(columns: usize, size: usize) -> Vec<Vec<usize>> {
    Vec::from_iter(0..columns)
        .chunks(size)
        .map(Vec::from)
        .collect()
}

fn check_random_groups<F: Loss + Default>(mut sample: Sample, seed: u64) {
    let (mut random, columns) = (Random::new(seed), sample.x.ncols());
    let mut pick = |options: &[f64]| options[random.below(options.len())];
    // The groups are scattered over the columns, and the last holds those that are in none.
    let mut groups = vec![Vec::new(); 2 + columns / pick(&[1.0, 3.0, 10.0]) as usize];
    let numbers: Vec<f64> = (0..groups.len()).map(|number| number as f64).collect();
    (0..columns).for_each(|j| groups[pick(&numbers) as usize].push(j));
    let others = groups.pop().unwrap();
    groups.retain(|group| !group.is_empty());
    let mut penalty = Penalty::plain(pick(&[1e-3, 0.01, 0.05]), groups, columns);
    (penalty.l2, penalty.share) = (pick(&[0.0, 0.0, 1e-3, 0.1]), pick(&[0.0, 0.0, 0.3, 0.95]));
    let mut learner = LinearClassifier::<F>::new()
        .groups(penalty.groups.clone())
        .lasso_share(penalty.share)
        .l2(penalty.l2);
    if sample.classes() > 2 && pick(&[0.0, 1.0]) > 0.0 {
        penalty.groups.extend(others.iter().map(|&j| vec![j]));
        learner = learner.group_classes();
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        sample.weights.fill_with(|| pick(&[0.5, 1.0, 4.0]));
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        penalty.scales = (0..columns)
            .map(|j| [if j == 0 { 0.0 } else { pick(&[0.3, 1.0, 5.0]) }; 2])
            .collect();
        learner = learner.penalty_factors(Vec::from_iter(
            penalty.scales.iter().map(|scales| scales[0]),
        ));
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        let total: f64 = sample.weights.iter().sum();
        for (scales, column) in penalty.scales.iter_mut().zip(sample.x.column_iter()) {
            let moment = |power| {
                column
                    .iter()
                    .zip(&sample.weights)
                    .map(|(x, v)| v * x.powi(power))
                    .sum::<f64>()
                    / total
            };
            let variance = moment(2) - moment(1).powi(2);
            *scales = [scales[0] * variance.sqrt(), scales[1] * variance];
        }
        learner = learner.standardize();
    }
    let values: Vec<f64> = (0..pick(&[1.0, 8.0]) as i32)
        .rev()
        .map(|n| penalty.l1 * 1.3_f64.powi(n))
        .collect();
    let path = sample
        .stored(LAYOUTS[seed as usize % 4], |data| {
            learner.path(data, &Grid::l1(values))
        })
        .unwrap();
    for ((l1, _), model) in &path {
        assert!(
            model
                .report()
                .gap()
                .is_some_and(|gap| gap.is_proved() && gap.value() <= 1e-10),
            "{}",
            model.report()
        );
        Penalty {
            l1,
            ..penalty.clone()
        }
        .assert_optimal(&sample, model, 2e-5);
    }
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    #[ignore = "takes many seconds"]
    fn the_optimality_conditions_hold(seed: u64, rows in 100..250_usize, columns in prop_oneof![1..12_usize, 60..120_usize], classes in 2..5_usize) {
        let sample = Sample::draw(seed, rows, columns, classes, 0.5);
        match classes {
            2 => check_random_groups::<CrossEntropy>(sample, seed),
            _ => check_random_groups::<Softmax>(sample, seed),
        }
    }

    #[test]
    fn the_gap_is_never_below_the_true_one(seed: u64, columns in 2..60_usize, digits in 2..8_i32, share in prop_oneof![Just(0.0), Just(0.5)], l2 in prop_oneof![Just(0.0), Just(0.01)]) {
        let sample = Sample::draw(seed, 200, columns, 2, 0.7);
        let learner = LogisticRegression::new().l1(0.01).l2(l2).groups(runs(columns, 4)).lasso_share(share);
        let objective = |model: &Fitted<CrossEntropy>| {
            let norms = model.coefficients().as_slice().chunks(4).map(|w| (w.len() as f64 * w.iter().map(|w| w * w).sum::<f64>()).sqrt());
            sample.objective(model, 0.01 * share, l2) + 0.01 * (1.0 - share) * norms.sum::<f64>()
        };
        let best = objective(&learner.clone().tolerance(1e-13).fit_with(&sample.data()).unwrap());
        let model = learner.tolerance(10_f64.powi(-digits)).fit_with(&sample.data()).unwrap();
        prop_assert!((model.report().objective() - objective(&model)).abs() < 1e-13);
        prop_assert!(1.0 - best / objective(&model) <= model.report().gap().unwrap().value() + 1e-14);
    }
}

#[test]
fn groups_of_one_are_the_lasso() {
    let sample = Sample::draw(1, 150, 80, 2, 0.5);
    let lasso = LogisticRegression::new().l1(0.02).tolerance(1e-13);
    let expected = lasso.fit_with(&sample.data()).unwrap();
    let grouped = lasso
        .clone()
        .groups(runs(80, 1))
        .fit_with(&sample.data())
        .unwrap();
    assert_close(
        grouped.coefficients().as_slice(),
        expected.coefficients().as_slice(),
        1e-6,
    );

    // Two equal columns share their coefficient evenly, and `√2·‖(w/2, w/2)‖` is `|w|`.
    let doubled = Sample::new(
        DMatrix::from_fn(150, 160, |i, j| sample.x[(i, j / 2)]),
        sample.y.clone(),
    );
    let paired = lasso
        .groups(runs(160, 2))
        .fit_with(&doubled.data())
        .unwrap();
    let halves: Vec<f64> = expected
        .coefficients()
        .iter()
        .flat_map(|w| [w / 2.0; 2])
        .collect();
    assert_close(paired.coefficients().as_slice(), &halves, 1e-6);
}

#[test]
fn an_automatic_grid_starts_where_the_first_group_enters() {
    for (classes, share) in [(2, 0.0), (2, 0.6), (4, 0.0), (4, 0.6)] {
        let sample = Sample::draw(2, 300, 30, classes, 0.5);
        let learner = SoftmaxRegression::new()
            .groups(runs(30, 5))
            .lasso_share(share)
            .standardize();
        let path = learner
            .path(&sample.data(), &Grid::lasso().points(2).span(0.999))
            .unwrap();
        assert_eq!(path.models()[0].coefficients().amax(), 0.0);
        assert!(path.models()[1].coefficients().amax() > 0.0);
    }
}

#[test]
fn a_factor_is_kept_or_dropped_as_a_whole_by_tuning() {
    let (mut random, rows) = (Random::new(3), 1500);
    let levels: Vec<[usize; 6]> = (0..rows)
        .map(|_| std::array::from_fn(|_| random.below(4)))
        .collect();
    let x = DMatrix::from_fn(rows, 24, |i, j| f64::from(levels[i][j / 4] == j % 4));
    let y = levels
        .iter()
        .map(|own| usize::from(own[2] as f64 - 1.5 + 1.5 * random.normal() > 0.0))
        .collect();
    let learner = LogisticRegression::new().groups(runs(24, 4));
    let tuned = Sample::new(x, y).stored::<f64, _>(Layout::Csr, |data| {
        learner.tune(data, &Grid::lasso(), &Folds::stratified(5))
    });
    let used: Vec<bool> = tuned
        .unwrap()
        .one_standard_error()
        .unwrap()
        .coefficients()
        .iter()
        .map(|&w| w != 0.0)
        .collect();
    assert_eq!(used, Vec::from_iter((0..24).map(|j| j / 4 == 2)));
}

#[test]
fn correlated_and_repeated_groups_are_solved() {
    let mut sample = Sample::draw(4, 400, 60, 2, 1.0);
    for j in 1..60 {
        let column = if j >= 55 {
            sample.x.column(j - 55).into()
        } else {
            0.999 * sample.x.column(j - 1) + 0.04 * sample.x.column(j)
        };
        sample.x.set_column(j, &column);
    }
    sample.y = (0..400)
        .map(|i| usize::from(sample.x[(i, 3)] - sample.x[(i, 40)] + 0.1 * (i % 5) as f64 > 0.2))
        .collect();
    let path = LogisticRegression::new()
        .groups(runs(60, 5))
        .path(&sample.data(), &Grid::lasso().points(20))
        .unwrap();
    path.iter().for_each(|((l1, _), model)| {
        Penalty::plain(l1, runs(60, 5), 60).assert_optimal(&sample, model, 2e-5)
    });
}

#[test]
#[ignore = "takes many seconds"]
fn many_sparse_groups_need_no_matrix() {
    let sample = Sample::draw(5, 1500, 4000, 2, 0.01);
    let model = sample
        .fit(
            &LogisticRegression::new().l1(1e-4).groups(runs(4000, 8)),
            Layout::Csr,
        )
        .unwrap();
    assert!(model.coefficients().iter().filter(|&&w| w != 0.0).count() > 3000);
    Penalty::plain(1e-4, runs(4000, 8), 4000).assert_optimal(&sample, &model, 2e-6);
}

#[test]
#[ignore = "takes many seconds"]
fn large_sets_of_dense_groups_need_no_matrix() {
    fn check<F: Loss + Default>(sample: Sample, share: f64, last: f64, method: &str) {
        let (columns, values) = (
            sample.x.ncols(),
            Vec::from_iter((0..8).rev().map(|n| last * 1.2_f64.powi(n))),
        );
        let learner = LinearClassifier::<F>::new()
            .groups(runs(columns, 6))
            .lasso_share(share);
        let path = learner.path(&sample.data(), &Grid::l1(values)).unwrap();
        for ((l1, _), model) in &path {
            Penalty {
                share,
                ..Penalty::plain(l1, runs(columns, 6), columns)
            }
            .assert_optimal(&sample, model, 2e-6);
        }
        assert_eq!(path.models()[7].report().methods(), ["working-set", method]);
    }
    check::<CrossEntropy>(
        Sample::draw(21, 400, 1200, 2, 1.0),
        0.0,
        0.008,
        "block-descent",
    );
    check::<CrossEntropy>(Sample::draw(22, 400, 1200, 2, 1.0), 0.4, 0.008, "owlqn");
    check::<Softmax>(Sample::draw(23, 400, 600, 4, 1.0), 0.0, 0.015, "owlqn");
}

#[test]
fn an_outside_optimizer_gets_the_groups_from_the_proximal_map() {
    let sample = Sample::draw(6, 200, 12, 2, 1.0);
    let model = LogisticRegression::new()
        .l1(0.04)
        .groups(runs(12, 3))
        .lasso_share(0.2)
        .optimizer(Ista)
        .fit_with(&sample.data());
    Penalty {
        share: 0.2,
        ..Penalty::plain(0.04, runs(12, 3), 12)
    }
    .assert_optimal(&sample, &model.unwrap(), 2e-5);
}

#[test]
fn extreme_strengths_and_other_losses_end_on_a_proof() {
    let sample = Sample::draw(7, 200, 20, 2, 1.0);
    for l1 in [1e-200, 1e-9, 0.02, 1e200] {
        let reports = [
            LogisticRegression::new()
                .l1(l1)
                .groups(runs(20, 4))
                .fit_with(&sample.data())
                .unwrap()
                .report()
                .clone(),
            LinearSvm::new()
                .l1(l1)
                .groups(runs(20, 4))
                .fit_with(&sample.data())
                .unwrap()
                .report()
                .clone(),
        ];
        assert!(
            reports
                .iter()
                .all(|report| report.gap().is_some_and(|gap| gap.is_proved())),
            "{l1:e}: {reports:?}"
        );
    }
}

#[test]
fn groups_that_overlap_are_empty_or_name_a_missing_column_are_refused() {
    let sample = Sample::draw(8, 50, 4, 2, 1.0);
    let fit = |groups: &[&[usize]]| {
        LogisticRegression::new()
            .l1(0.1)
            .groups(groups.iter().map(|group| group.to_vec()))
            .fit_with(&sample.data())
    };
    let error = assert_fails(
        fit(&[&[0, 1], &[1, 2]]),
        ErrorKind::InvalidSetting,
        &["column 1", "group 0 and group 1"],
    );
    assert_eq!(error.column(), Some(1));
    assert_fails(
        fit(&[&[2, 2]]),
        ErrorKind::InvalidSetting,
        &["column 2 is twice in group 0"],
    );
    assert_fails(
        fit(&[&[0], &[]]),
        ErrorKind::InvalidSetting,
        &["group 1 is empty"],
    );
    assert_fails(
        fit(&[&[0, 4]]),
        ErrorKind::InvalidSetting,
        &["column 4", "4 features"],
    );
    let learner = LogisticRegression::new().l1(0.1).groups(runs(4, 2));
    assert_fails(
        learner
            .clone()
            .lasso_share(f64::NAN)
            .fit_with(&sample.data()),
        ErrorKind::InvalidSetting,
        &["NaN"],
    );
    assert_fails(
        learner.lower_bounds([0.0; 4]).fit_with(&sample.data()),
        ErrorKind::Unsupported,
        &["takes no bounds"],
    );
}

#[test]
fn a_relaxed_path_refits_whole_groups_beside_a_column_that_is_left_out() {
    let (sample, mut factors) = (Sample::draw(9, 300, 60, 2, 1.0), [1.0; 60]);
    factors[0] = f64::INFINITY;
    let learner = LogisticRegression::new()
        .groups(runs(60, 5))
        .penalty_factors(factors)
        .tolerance(1e-13);
    let path = learner
        .path(
            &sample.data(),
            &Grid::lasso().points(6).span(0.5).relax(0.0),
        )
        .unwrap();
    let last = &path.models()[5];
    let chosen: Vec<usize> = (0..60).filter(|&j| last.coefficients()[j] != 0.0).collect();
    assert!(
        (20..55).contains(&chosen.len()) && chosen[0] > 0,
        "{chosen:?}"
    );
    let plain = LogisticRegression::new()
        .tolerance(1e-13)
        .fit(&sample.x.select_columns(&chosen), &sample.y)
        .unwrap();
    assert_close(
        last.coefficients().select_columns(&chosen).as_slice(),
        plain.coefficients().as_slice(),
        1e-5,
    );
}

#[test]
fn a_start_and_an_end_in_unix_time_may_share_a_group() {
    for (seed, classes, layout) in [
        (1, 2, Layout::Rows),
        (2, 3, Layout::Csr),
        (3, 3, Layout::Columns),
    ] {
        let (mut sample, mut random) =
            (Sample::draw(seed, 200, 12, classes, 1.0), Random::new(seed));
        for (i, &class) in sample.y.iter().enumerate() {
            sample.x[(i, 0)] = (1.7e9 + 3e7 * random.uniform()).round();
            sample.x[(i, 1)] =
                sample.x[(i, 0)] + (1000.0 * random.uniform()).round() + 300.0 * class as f64;
        }
        let (learner, grid) = (
            SoftmaxRegression::new().groups(runs(12, 4)),
            Grid::l1([0.1, 0.03, 0.01, 0.003, 0.001]),
        );
        for model in sample
            .stored::<f64, _>(layout, |data| learner.path(data, &grid))
            .unwrap()
            .models()
        {
            assert!(
                model.report().gap().is_some_and(|gap| gap.is_proved()),
                "{}",
                model.report()
            );
            // Only the wait between the two says anything of the class.
            let [start, end] = [0, 1].map(|j| model.coefficients()[(classes - 1, j)]);
            assert!(
                end > 1e-3 && (start / end + 1.0).abs() < 1e-3,
                "{start:e} and {end:e}"
            );
        }
    }
}
