//! Each feature's own share of the penalty: its deviation, a factor of 0, and a factor of infinity.

use logitron::{Dataset, ErrorKind, Folds, Grid, LogisticRegression};

use super::sample::{LAYOUTS, Sample, assert_fails};
use crate::common::assert_close;

#[test]
fn a_far_off_column_has_its_deviation_without_an_intercept_too() {
    let mut sample = Sample::draw(1, 200, 3, 2, 1.0);
    sample
        .x
        .column_mut(2)
        .apply(|x| *x = 1.7e9 + (100.0 * *x).round());
    let deviations = [0, 1, 2].map(|j| {
        sample
            .x
            .column(j)
            .add_scalar(-sample.x[(0, j)])
            .variance()
            .sqrt()
    });
    // The lasso's penalty on that column is then large enough to show in the objective.
    let learner = LogisticRegression::new().intercept(false).l1(1.0);
    let by_hand = learner.clone().penalty_factors([
        1e-2 * deviations[0],
        1e-2 * deviations[1],
        1e4 * deviations[2],
    ]);
    for layout in LAYOUTS {
        let standardized = learner
            .clone()
            .standardize()
            .penalty_factors([1e-2, 1e-2, 1e4]);
        let [own, expected] =
            [&standardized, &by_hand].map(|learner| sample.fit::<f64, _>(learner, layout).unwrap());
        assert!(expected.coefficients()[2] != 0.0);
        assert_close(
            &[own.report().objective()],
            &[expected.report().objective()],
            1e-9,
        );
    }
}

#[test]
fn a_factor_of_infinity_leaves_its_column_out() {
    let sample = Sample::draw(2, 200, 3, 2, 1.0);
    let rest = Sample::new(sample.x.clone().remove_column(1), sample.y.clone());
    let (with, without) = (
        LogisticRegression::new().penalty_factors([1.0, f64::INFINITY, 2.0]),
        LogisticRegression::new().penalty_factors([1.0, 2.0]),
    );
    for (l1, l2) in [(0.0, 0.0), (0.01, 0.0), (0.0, 0.1)] {
        let own = with.clone().l1(l1).l2(l2).fit_with(&sample.data()).unwrap();
        let expected = without
            .clone()
            .l1(l1)
            .l2(l2)
            .fit_with(&rest.data())
            .unwrap();
        assert_close(
            own.coefficients().as_slice(),
            expected
                .coefficients()
                .clone()
                .insert_column(1, 0.0)
                .as_slice(),
            1e-4,
        );
        assert_eq!(own.coefficients()[1], 0.0);
    }
    let [own, expected] = [(&with, &sample), (&without, &rest)].map(|(learner, sample)| {
        let lasso = learner
            .path(&sample.data(), &Grid::lasso().points(3))
            .unwrap();
        let ridge = learner
            .tune_leave_one_out(&sample.data(), &Grid::ridge().points(3))
            .unwrap();
        [lasso.penalties()[0].0, ridge.curve()[1].mean()]
    });
    assert_close(&own, &expected, 1e-6);
}

#[test]
fn separation_by_a_column_with_a_factor_of_zero_names_the_factor() {
    let mut sample = Sample::draw(3, 120, 3, 2, 1.0);
    sample
        .x
        .column_mut(2)
        .iter_mut()
        .enumerate()
        .for_each(|(row, x)| *x = f64::from(row == 1));
    let tune = |factor: f64| {
        LogisticRegression::new()
            .penalty_factors([1.0, 1.0, factor])
            .tune(&sample.data(), &Grid::lasso(), &Folds::stratified(4))
    };
    assert_fails(
        tune(0.0),
        ErrorKind::Separation,
        &["column 2", "factor of 0", "positive factor"],
    );
    tune(0.1).unwrap();
}

#[test]
fn a_lasso_path_starts_at_exact_zeros_beside_free_columns_and_offsets() {
    let (x, y) = (
        [
            [2.0, 0.0],
            [2.0, 0.0],
            [3.0, 1.0],
            [0.0, 1.0],
            [1.0, 0.0],
            [1.0, 3.0],
        ],
        [0, 1, 0, 0, 1, 1],
    );
    let first = |learner: LogisticRegression, data: &Dataset<'_, f64, usize>| {
        learner
            .path(data, &Grid::lasso().points(2).span(0.5))
            .unwrap()
            .models()[0]
            .coefficients()
            .clone()
    };
    assert_eq!(
        first(
            LogisticRegression::new().penalty_factors([0.0, 1.0]),
            &Dataset::new(&x, &y).unwrap()
        )[1],
        0.0
    );
    for seed in 0..40 {
        let sample = Sample::draw(seed, 60, [3, 30][seed as usize % 2], 2, 1.0);
        let offsets: Vec<f64> = sample.x.column(1).iter().map(|x| x.sin()).collect();
        let learner = LogisticRegression::new().penalty_factors(Vec::from_iter(
            (0..sample.x.ncols()).map(|j| f64::from(j > 0)),
        ));
        assert!(
            first(learner, &sample.data().offsets(&offsets))
                .iter()
                .skip(1)
                .all(|&w| w == 0.0),
            "seed {seed}"
        );
    }
}
