//! Paths on hard columns, and what a path can do beyond fitting each penalty.

use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, ErrorKind, Folds, Grid, LinearClassifier, LogisticRegression, Loss, PathEnd,
    Softmax, SoftmaxRegression, Termination,
};
use proptest::prelude::*;

use super::penalties::{assert_optimal, uniform};
use super::sample::{Fitted, LAYOUTS, Layout, Sample, assert_fails};
use crate::common::{Random, assert_close, seeded};

/// Each point is optimal, and has the objective and the gap that its report says.
fn check_path<F: Loss + Default>(sample: &Sample, layout: Layout, grid: &Grid, tolerance: f64) {
    let path = |tolerance| {
        sample.stored::<f64, _>(layout, |data| {
            LinearClassifier::<F>::new()
                .tolerance(tolerance)
                .path(data, grid)
        })
    };
    for (((l1, l2), model), best) in path(tolerance)
        .unwrap()
        .iter()
        .zip(path(1e-12).unwrap().models())
    {
        assert_optimal(sample, best, None, &uniform(sample, l1, l2), 2e-6);
        let (objective, gap) = (
            sample.objective(model, l1, l2),
            model.report().gap().unwrap(),
        );
        assert!(
            (objective / model.report().objective() - 1.0).abs() < 1e-11,
            "{objective} is not in {}",
            model.report()
        );
        let truth = 1.0 - sample.objective(best, l1, l2) / objective;
        assert!(
            gap.is_proved() && gap.value() <= tolerance && truth <= gap.value() + 1e-13,
            "{truth:e} is not within {gap}"
        );
    }
}

fn used<F>(model: &Fitted<F>) -> usize {
    model.coefficients().iter().filter(|&&w| w != 0.0).count()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn every_point_of_a_path_is_within_its_gap(
        seed: u64, (rows, columns) in prop_oneof![(30..80_usize, 700..900_usize), (300..600_usize, 3..90_usize)],
        classes in 2..4_usize, alpha in prop_oneof![Just(1.0), Just(0.5)], digits in 3..9_i32,
    ) {
        let (sample, layout) = (Sample::draw(seed, rows, columns, classes, 0.5), LAYOUTS[seed as usize % 4]);
        let grid = Grid::elastic_net(alpha).points(25).span(0.03);
        match classes {
            2 => check_path::<CrossEntropy>(&sample, layout, &grid, 10_f64.powi(-digits)),
            _ => check_path::<Softmax>(&sample, layout, &grid, 10_f64.powi(-digits)),
        }
    }
}

#[test]
fn overlapping_bumps_are_solved_all_the_way() {
    let mut random = Random::new(1);
    let times: Vec<f64> = (0..400).map(|_| random.uniform()).collect();
    let x = DMatrix::from_fn(400, 400, |i, j| {
        (-0.5 * ((times[i] - j as f64 / 399.0) / 0.04).powi(2)).exp()
    });
    let y = times
        .iter()
        .map(|time| usize::from(2.0 * (14.0 * time).sin() + 1.5 * random.normal() > 0.0))
        .collect();
    check_path::<CrossEntropy>(
        &Sample::new(x, y),
        Layout::Rows,
        &Grid::lasso().points(30).span(1e-3),
        1e-6,
    );
}

#[test]
#[ignore = "takes many seconds"]
fn duplicated_columns_and_whole_sets_of_indicators_are_solved() {
    let (mut sample, mut random) = (Sample::draw(2, 500, 120, 3, 0.2), Random::new(2));
    for j in 0..30 {
        sample.x.set_column(
            30 + j,
            &(sample.x.column(j) * if j % 2 == 0 { 1.0 } else { -1.0 }),
        );
    }
    for (i, &class) in sample.y.iter().enumerate() {
        let level = (class + random.below(3)) % 5;
        (0..5).for_each(|j| sample.x[(i, 115 + j)] = f64::from(j == level));
    }
    for layout in [Layout::Rows, Layout::Csr] {
        check_path::<Softmax>(&sample, layout, &Grid::lasso().points(20).span(0.01), 1e-6);
    }
}

#[test]
#[ignore = "takes many seconds"]
fn a_path_takes_few_passes_to_a_point() {
    for (columns, layout) in [(20, Layout::Rows), (300, Layout::Rows), (300, Layout::Csr)] {
        let sample = Sample::draw(3, 3000, columns, 2, 0.3);
        let learner = LogisticRegression::new().tolerance(1e-6);
        let path = sample
            .stored::<f64, _>(layout, |data| learner.path(data, &Grid::lasso().span(0.01)))
            .unwrap();
        let passes: f64 = path
            .models()
            .iter()
            .map(|model| model.report().passes())
            .sum();
        assert!(
            passes < 4.5 * 50.0,
            "{columns} columns took {passes} passes"
        );
    }
}

#[test]
fn a_cap_ends_the_path_before_the_first_model_beyond_it() {
    let (sample, grid) = (
        Sample::draw(4, 200, 60, 3, 1.0),
        Grid::lasso().points(30).span(0.01),
    );
    let whole = SoftmaxRegression::new()
        .path(&sample.data(), &grid)
        .unwrap();
    let capped = SoftmaxRegression::new()
        .path(&sample.data(), &grid.clone().max_non_zero(25))
        .unwrap();
    let within = whole
        .models()
        .iter()
        .take_while(|model| used(model) <= 25)
        .count();
    assert_eq!(
        (whole.end(), capped.end()),
        (PathEnd::Complete, PathEnd::MaxNonZero)
    );
    assert_eq!(
        (capped.models(), capped.penalties()),
        (&whole.models()[..within], &whole.penalties()[..within])
    );

    let tune = |grid: &Grid| {
        SoftmaxRegression::new()
            .tune(&sample.data(), grid, &Folds::stratified(3))
            .unwrap()
    };
    let means = |grid: &Grid| Vec::from_iter(tune(grid).curve().iter().map(|point| point.mean()));
    assert_close(
        &means(&grid.clone().max_non_zero(25)),
        &means(&grid)[..within],
        1e-3,
    );
}

#[test]
fn a_path_ends_with_the_first_model_that_explains_no_more() {
    let sample = Sample::draw(5, 400, 8, 2, 1.0);
    let automatic = LogisticRegression::new()
        .path(&sample.data(), &Grid::lasso())
        .unwrap();
    let deviances: Vec<f64> = automatic
        .models()
        .iter()
        .map(|model| sample.objective(model, 0.0, 0.0))
        .collect();
    let flat = (1..50)
        .find(|&n| deviances[n - 1] - deviances[n] < 1e-5 * deviances[0])
        .unwrap();
    let path = LogisticRegression::new()
        .path(&sample.data(), &Grid::lasso().until_flat(1e-5))
        .unwrap();
    assert_eq!((path.end(), path.models().len()), (PathEnd::Flat, flat + 1));

    // Penalties that leave every coefficient at zero are no sign of the end.
    let values = (0..10)
        .map(|n| 20.0 - f64::from(n))
        .chain(automatic.penalties().iter().map(|penalty| penalty.0));
    let given = LogisticRegression::new().path(
        &sample.data(),
        &Grid::l1(Vec::from_iter(values)).until_flat(1e-5),
    );
    assert_eq!(given.unwrap().models().len(), 10 + flat + 1);
}

#[test]
fn a_relaxed_model_is_a_blend_with_the_plain_fit_of_its_columns() {
    for (classes, layout) in [(2, Layout::Rows), (3, Layout::Csr)] {
        let (sample, grid) = (
            Sample::draw(6, 300, 20, classes, 0.6),
            Grid::lasso().points(8).span(0.1),
        );
        let learner = SoftmaxRegression::new().tolerance(1e-13).standardize();
        let path = |grid: Grid| {
            sample
                .stored::<f64, _>(layout, |data| learner.path(data, &grid))
                .unwrap()
                .into_models()
        };
        let (lasso, refits, blends) = (
            path(grid.clone()),
            path(grid.clone().relax(0.0)),
            path(grid.clone().relax(0.25)),
        );
        assert_eq!(path(grid.relax(1.0)), lasso);
        for ((lasso, refit), blend) in lasso.iter().zip(&refits).zip(&blends).skip(1) {
            let chosen: Vec<usize> = (0..20)
                .filter(|&j| lasso.coefficients().column(j).amax() > 0.0)
                .collect();
            let plain = learner
                .fit(&sample.x.select_columns(&chosen), &sample.y)
                .unwrap();
            assert_close(
                refit.coefficients().select_columns(&chosen).as_slice(),
                plain.coefficients().as_slice(),
                1e-5,
            );
            assert_eq!(
                (used(refit), refit.report().termination()),
                (classes * chosen.len(), Termination::Converged)
            );
            let expected = 0.25 * sample.scores(lasso) + 0.75 * sample.scores(refit);
            assert_close(sample.scores(blend).as_slice(), expected.as_slice(), 1e-9);
        }
    }
}

#[test]
fn a_relaxed_path_ends_where_its_columns_separate_the_classes() {
    let (sample, grid) = (Sample::draw(7, 60, 200, 2, 1.0), Grid::lasso().relax(0.5));
    let path = LogisticRegression::new()
        .path(&sample.data(), &grid)
        .unwrap();
    let lasso = LogisticRegression::new()
        .path(&sample.data(), &Grid::lasso())
        .unwrap();
    let next = &lasso.models()[path.models().len()];
    let chosen: Vec<usize> = (0..200)
        .filter(|&j| next.coefficients()[j] != 0.0)
        .collect();
    assert_eq!(path.end(), PathEnd::Separation);
    assert_fails(
        LogisticRegression::new().fit(&sample.x.select_columns(&chosen), &sample.y),
        ErrorKind::Separation,
        &[],
    );

    let tuned = LogisticRegression::new()
        .tune(&sample.data(), &grid, &Folds::stratified(4))
        .unwrap();
    assert!(
        tuned.curve().len() <= path.models().len()
            && tuned.curve().len() == tuned.path().models().len()
    );
    assert_eq!(
        LogisticRegression::new()
            .l2(1e-2)
            .path(&sample.data(), &grid)
            .unwrap()
            .end(),
        PathEnd::Complete
    );
}

#[test]
fn a_model_between_two_points_is_their_interpolation() {
    let sample = Sample::draw(8, 200, 10, 2, 1.0);
    for grid in [
        Grid::l1([0.08, 0.04, 0.04, 0.0]),
        Grid::l2([0.08, 0.04, 0.04, 0.0]),
    ] {
        let path = LogisticRegression::new()
            .path(&sample.data(), &grid)
            .unwrap();
        let models = path.models();
        assert_eq!(
            [
                path.at(0.08).unwrap(),
                path.at(0.04).unwrap(),
                path.at(0.0).unwrap()
            ],
            [0, 1, 3].map(|n| models[n].clone())
        );
        let (between, expected) = (
            path.at(0.07).unwrap(),
            0.75 * sample.scores(&models[0]) + 0.25 * sample.scores(&models[1]),
        );
        assert_close(
            sample.scores(&between).as_slice(),
            expected.as_slice(),
            1e-12,
        );
        assert_eq!(between.report().termination(), Termination::Given);
        for outside in [0.09, -1.0, f64::NAN] {
            assert_fails(
                path.at(outside),
                ErrorKind::InvalidValue,
                &["from 8e-2 to 0e0"],
            );
        }
    }
}

#[test]
#[ignore = "takes many seconds"]
fn the_folds_of_a_ridge_score_as_if_they_had_never_seen_the_other_rows() {
    // The labels are noise, which all rows' path fits well and no honest fold can predict.
    let mut sample = Sample::draw(9, 120, 400, 2, 0.1);
    sample.y = (0..120).map(|row| row % 2).collect();
    let (strengths, folds) = ([1e-1, 1e-2, 1e-3, 1e-4], Folds::stratified(4));
    let curve = |learner: LogisticRegression, layout| {
        let tuned = sample
            .stored::<f64, _>(layout, |data| {
                learner.tune(data, &Grid::l2(strengths), &folds)
            })
            .unwrap();
        Vec::from_iter(tuned.curve().iter().map(|point| point.mean()))
    };
    let by_hand = strengths.map(|l2| {
        let fold = |[train, test]: [Vec<usize>; 2]| {
            let model = LogisticRegression::new()
                .l2(l2)
                .fit_with(&sample.select(&train).data())
                .unwrap();
            sample.select(&test).objective(&model, 0.0, 0.0) / 4.0
        };
        folds
            .row_numbers(&sample.data())
            .unwrap()
            .into_iter()
            .map(fold)
            .sum::<f64>()
    });
    LAYOUTS
        .into_iter()
        .for_each(|layout| assert_close(&curve(LogisticRegression::new(), layout), &by_hand, 2e-3));
    assert!(
        curve(LogisticRegression::new().tolerance(0.9), Layout::Csr)
            .iter()
            .all(|&loss| loss > 0.65)
    );
}

#[test]
fn wild_rows_cost_a_lasso_few_rounds() {
    let mut sample = Sample::draw(10, 1500, 240, 3, 1.0);
    sample.x.rows_mut(1497, 3).scale_mut(1e6);
    let model = SoftmaxRegression::new()
        .l1(50.0)
        .tolerance(1e-6)
        .fit_with(&sample.data())
        .unwrap();
    assert!(model.report().iterations() < 40, "{}", model.report());
}

#[test]
fn a_path_on_two_large_columns_that_cancel_agrees_with_single_fits() {
    for seed in 0..6 {
        let (mut sample, mut random) = (Sample::draw(seed, 300, 8, 2, 1.0), Random::new(seed));
        for i in 0..300 {
            sample.x[(i, 0)] = (1e7 * random.normal()).round();
            sample.x[(i, 1)] = sample.x[(i, 0)]
                + (2.0 * (sample.x[(i, 2)] + sample.x[(i, 3)]) + random.normal()).round();
        }
        let learner = logitron::LeastSquares::new().tolerance(1e-6);
        let values: Vec<f64> = (0..30).map(|n| 0.8_f64.powi(n)).collect();
        for ((l1, _), model) in &learner.path(&sample.data(), &Grid::l1(values)).unwrap() {
            let best = learner
                .clone()
                .l1(l1)
                .tolerance(1e-9)
                .fit_with(&sample.data())
                .unwrap()
                .report()
                .objective();
            let (truth, gap) = (
                1.0 - best / model.report().objective(),
                model.report().gap().unwrap(),
            );
            assert!(
                gap.is_proved() && truth <= gap.value() + 1e-9,
                "{truth:e} is not within {gap}"
            );
        }
    }
}

#[test]
fn a_site_that_a_fold_never_trains_on_keeps_no_coefficient_from_all_rows() {
    // The first column marks the rows that are tested, nine in ten of which are positive.
    let x: Vec<[f64; 2]> = (0..60)
        .map(|i| [f64::from(i < 20), f64::from(i % 7)])
        .collect();
    let y: Vec<bool> = (0..60)
        .map(|i| if i < 20 { i % 10 > 0 } else { i % 2 == 0 })
        .collect();
    let (data, folds) = (
        logitron::Dataset::new(&x, &y).unwrap(),
        Folds::given([[(20..60).collect(), (0..20).collect()]]),
    );
    let tuned = LogisticRegression::new()
        .penalty_factors([0.0, 1.0])
        .tune(&data, &Grid::l2([1e4, 1e3]), &folds)
        .unwrap();
    assert_close(&[tuned.curve()[1].mean()], &[2.0_f64.ln()], 1e-3);
}
