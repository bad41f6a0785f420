//! Each feature's own share of the penalty: its deviation, a factor of 0, and a factor of infinity.

use logitron::{Dataset, ErrorKind, Folds, Grid, LogisticRegression};

use crate::common::assert_close;
use crate::sample::{LAYOUTS, Sample, assert_fails};

#[test]
fn a_far_off_column_has_its_deviation_without_an_intercept_too() {
    let mut sample = Sample::draw(1, 200, 3, 2, 1.0);
    sample.x.column_mut(2).apply(|x| *x = 1.7e9 + (100.0 * *x).round());
    let deviations = [0, 1, 2].map(|j| sample.x.column(j).add_scalar(-sample.x[(0, j)]).variance().sqrt());
    // The lasso's penalty on that column is then large enough to show in the objective.
    let learner = LogisticRegression::new().intercept(false).l1(1.0);
    let by_hand = learner.clone().penalty_factors([1e-2 * deviations[0], 1e-2 * deviations[1], 1e4 * deviations[2]]);
    for layout in LAYOUTS {
        let standardized = learner.clone().standardize().penalty_factors([1e-2, 1e-2, 1e4]);
        let [own, expected] = [&standardized, &by_hand].map(|learner| sample.fit::<f64, _>(learner, layout).unwrap());
        assert!(expected.coefficients()[2] != 0.0);
        assert_close(&[own.report().objective()], &[expected.report().objective()], 1e-9);
    }
}
