//! Bad input gets a typed error with its place, and never a panic, a hang or a NaN.

use logitron::ErrorKind::{Classes, InvalidSetting, InvalidValue, Shape, TooLarge};
use logitron::nalgebra::DMatrix;
use logitron::{
    Auto, Dataset, Features, GradientDescent, Lbfgs, LeastSquares, LinearSvm, LogisticRegression,
    Newton, NewtonCg, OneVsAll, OneVsOne, Optimizer, OutputCodes, Perceptron, ProximalNewton, Real,
    Sgd, SoftmaxRegression, limits,
};
use proptest::prelude::*;

use super::sample::{LAYOUTS, Layout, Sample, assert_fails};
use crate::common::seeded;

fn optimizers() -> [Box<dyn Optimizer>; 7] {
    let (descent, sgd) = (GradientDescent::new(0.1).steps(20), Sgd::new(0.1).epochs(3));
    [
        Box::new(Auto::new()),
        Box::new(Newton::new()),
        Box::new(NewtonCg::new()),
        Box::new(Lbfgs::new()),
        Box::new(ProximalNewton::new()),
        Box::new(descent),
        Box::new(sgd),
    ]
}

#[test]
#[ignore = "takes many seconds"]
fn a_value_that_is_not_finite_is_placed_in_fit_and_in_predict() {
    for (rows, bad) in [
        (50, f64::NAN),
        (50, f64::INFINITY),
        (30_000, f64::NEG_INFINITY),
    ] {
        let mut sample = Sample::draw(1, rows, 20, 2, 0.5);
        let model = LogisticRegression::new()
            .l2(0.1)
            .fit(&sample.x, &sample.y)
            .unwrap();
        sample.x[(17, 3)] = bad;
        for layout in LAYOUTS {
            let learners = optimizers()
                .map(|optimizer| LogisticRegression::new().l2(0.1).optimizer(optimizer));
            let mut results: Vec<_> = learners
                .iter()
                .map(|learner| sample.fit::<f64, _>(learner, layout).map(drop))
                .collect();
            results.extend([
                sample
                    .fit::<f32, _>(&SoftmaxRegression::new(), layout)
                    .map(drop),
                sample
                    .fit::<f64, _>(&LogisticRegression::new().l1(10.0), layout)
                    .map(drop),
                sample
                    .fit::<f64, _>(&LinearSvm::new().l2(0.1).standardize(), layout)
                    .map(drop),
                sample
                    .stored::<f64, _>(layout, |data| Perceptron::new().fit_with(data))
                    .map(drop),
                sample
                    .stored::<f64, _>(layout, |data| {
                        OneVsAll::new(LeastSquares::new()).fit_with(data)
                    })
                    .map(drop),
                sample
                    .stored(layout, |data| model.predict(&data.features()))
                    .map(drop),
            ]);
            for result in results {
                let error = assert_fails(
                    result,
                    InvalidValue,
                    &["row 17, column 3", &bad.to_string()],
                );
                assert_eq!((error.row(), error.column()), (Some(17), Some(3)));
            }
        }
    }
}

#[test]
fn shapes_that_disagree_are_refused_with_both_sizes() {
    let (x, y, learner) = ([[1.0], [2.0], [3.0]], [0, 1, 0], LogisticRegression::new());
    let data = Dataset::new(&x, &y).unwrap();
    assert_fails(learner.fit(&x, &y[..2]), Shape, &["3 rows", "2 labels"]);
    assert_fails(
        learner.fit_with(&data.clone().weights(&[1.0])),
        Shape,
        &["3 rows", "1 weights"],
    );
    assert_fails(
        learner.fit_with(&data.clone().offsets(&[1.0])),
        Shape,
        &["3 rows", "1 offsets"],
    );
    assert_fails(
        learner.fit_with(&data.clone().feature_names(["a", "b"])),
        Shape,
        &["1 columns", "2 feature names"],
    );
    assert_fails(data.select_rows(&[3]), Shape, &["row 3"]);
    assert_fails(
        learner.fit(&vec![vec![1.0], vec![]], &y[..2]),
        Shape,
        &["row 1"],
    );
    assert_fails(
        learner.fit(&DMatrix::<f64>::zeros(0, 2), &y[..0]),
        Shape,
        &["no rows"],
    );
    assert_fails(Features::row_major(&[1.0; 5], 2), Shape, &["5 values"]);
    let model = learner.fit(&x, &y).unwrap();
    assert_fails(
        model.predict(&[[1.0, 2.0]]),
        Shape,
        &["2 features", "fitted on 1"],
    );
    assert_fails(model.predict_row(&[]), Shape, &["0 features"]);
    assert_fails(
        learner.start(&model).fit(&[[1.0, 2.0]; 3], &y),
        Shape,
        &["(1, 1)", "(1, 2)"],
    );
}

#[test]
fn malformed_sparse_indices_are_placed() {
    let csr = |offsets: &'static [usize], indices: &'static [u32]| {
        Features::csr(3, offsets, indices, &[1.0, 2.0, 3.0])
    };
    assert_fails(csr(&[0, 1, 3], &[0, 1, 3]), Shape, &["row 1", "index 3"]);
    assert_fails(csr(&[0, 1, 3], &[0, 2, 2]), Shape, &["row 1", "twice"]);
    assert_fails(
        csr(&[0, 2, 1, 3], &[0, 1, 2]),
        Shape,
        &["row 1", "decrease"],
    );
    assert_fails(csr(&[0, 1], &[0, 1, 2]), Shape, &["offsets"]);
    assert_fails(csr(&[], &[0, 1, 2]), Shape, &["offsets"]);
    assert_fails(
        csr(&[0, 2], &[0, 1]),
        Shape,
        &["2 sparse indices", "3 values"],
    );
    assert_fails(
        Features::csc(2, &[0_u32, 1], &[2_u32], &[1.0]),
        Shape,
        &["column 0", "row index 2"],
    );
    assert_eq!(
        csr(&[0, 3], &[2, 0, 1]).unwrap().to_matrix().as_slice(),
        [2.0, 3.0, 1.0]
    );
}

#[test]
fn a_setting_out_of_range_is_refused_by_name() {
    let (sample, new) = (Sample::draw(1, 30, 1, 2, 1.0), LogisticRegression::new);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        let learners = [
            (new().l1(bad), "l1"),
            (new().l2(bad), "l2"),
            (new().tolerance(bad), "tolerance"),
            // Infinity is a proper factor.
            (
                new().penalty_factors([if bad > 0.0 { -bad } else { bad }]),
                "penalty_factors",
            ),
            (new().lower_bounds([bad]).upper_bounds([-2.0]), "bounds"),
            (new().optimizer(GradientDescent::new(bad)), "rate"),
            (new().optimizer(Sgd::new(0.1).decay(bad)), "decay"),
            (new().optimizer(Sgd::new(0.1).batch(0)), "batch"),
            (new().optimizer(Lbfgs::new().memory(0)), "memory"),
            (new().upper_bounds([1.0, 2.0]), "upper_bounds"),
        ];
        for (learner, name) in learners {
            assert_fails(learner.fit_with(&sample.data()), InvalidSetting, &[name]);
        }
        assert_fails(
            new().fit_with(&sample.data().class_weights([(0, bad)])),
            InvalidSetting,
            &["class \"0\""],
        );
        assert_fails(Dataset::soft(&[[1.0]], &[bad]), InvalidValue, &["row 0"]);
    }
    assert_fails(
        new().fit_with(&sample.data().class_weights([(7, 2.0)])),
        InvalidSetting,
        &["\"7\"", "no row"],
    );
}

#[test]
fn the_wrong_number_of_classes_is_refused() {
    let column = |rows| DMatrix::from_fn(rows, 1, |i, _| i as f64);
    assert_fails(
        LogisticRegression::new().fit(&column(3), &[0, 1, 2]),
        Classes,
        &["SoftmaxRegression", "OneVsAll"],
    );
    let distinct: Vec<usize> = (0..500).collect();
    assert_fails(
        OneVsOne::new(Perceptron::new()).fit(&column(500), &distinct),
        Classes,
        &["continuous"],
    );
    let many: Vec<usize> = (0..100_000)
        .map(|row| row % (limits::CLASSES + 1))
        .collect();
    assert_fails(
        SoftmaxRegression::new().fit(&column(100_000), &many),
        Classes,
        &["limit"],
    );
}

#[test]
fn sizes_past_a_limit_are_refused_and_the_default_avoids_them() {
    let one_each =
        |columns| Features::csr(columns, &[0_u32, 1, 2, 3], &[0_u32, 1, 2], &[1.0, 1.0, 1.0]);
    assert_fails(one_each(limits::FEATURES + 1), TooLarge, &["limit"]);
    assert_fails(
        SoftmaxRegression::new().fit(&one_each(limits::FEATURES).unwrap(), &[0, 1, 2]),
        TooLarge,
        &["limit"],
    );
    let (x, learner) = (
        one_each(limits::HESSIAN).unwrap(),
        LogisticRegression::new().l2(0.1),
    );
    assert_eq!(
        learner.fit(&x, &[0, 1, 0]).unwrap().predict(&x).unwrap(),
        [0, 1, 0]
    );
    assert_fails(
        learner.optimizer(Newton::new()).fit(&x, &[0, 1, 0]),
        TooLarge,
        &["Hessian", "NewtonCg"],
    );
    let (x, y) = (
        DMatrix::<f64>::zeros(5000, 1),
        (0..5000).map(|row| row % 500).collect::<Vec<_>>(),
    );
    assert_fails(
        OneVsOne::new(Perceptron::new()).fit(&x, &y),
        TooLarge,
        &["OneVsAll"],
    );
}

#[test]
fn values_at_the_ends_of_the_range_give_the_optimum_or_an_error() {
    let plain = Sample::draw(2, 100, 3, 2, 1.0);
    let optimum = plain.objective(
        &LogisticRegression::new().fit_with(&plain.data()).unwrap(),
        0.0,
        0.0,
    );
    for (power, optimizer) in [
        -320_i32, -300, -200, -160, -150, -100, 100, 150, 160, 200, 307,
    ]
    .into_iter()
    .flat_map(|power| optimizers().into_iter().take(5).map(move |o| (power, o)))
    {
        let (mut sample, name) = (plain.clone(), optimizer.name().to_owned());
        sample.x.column_mut(1).scale_mut(10_f64.powf(power.into()));
        match LogisticRegression::new()
            .optimizer(optimizer)
            .fit_with(&sample.data())
        {
            Ok(model) => assert!(
                (sample.objective(&model, 0.0, 0.0) / optimum - 1.0).abs() < 1e-9,
                "{name} at 1e{power}: {}",
                model.report()
            ),
            Err(error) => assert!(
                power.abs() > 100 && error.to_string().to_lowercase().contains("rescale"),
                "{name} at 1e{power}: {error}"
            ),
        }
    }
}

fn floats() -> impl Strategy<Value = f64> {
    let extreme = (-320.0..308.0, any::<bool>())
        .prop_map(|(power, up)| 10_f64.powf(power) * if up { 1.0 } else { -1.0 });
    prop_oneof![30 => -3.0..3.0, 8 => Just(0.0), 4 => extreme, 1 => proptest::num::f64::ANY]
}

fn survive<T: Real>(sample: &Sample, layout: Layout, method: usize, [l1, l2]: [f64; 2]) {
    let finite = |matrix: DMatrix<T>| assert!(matrix.iter().all(|value| value.is_finite()));
    let optimizer = || optimizers().into_iter().nth(method).unwrap();
    let _ = sample.stored::<T, _>(layout, |data| {
        let (x, logistic) = (
            data.features(),
            LogisticRegression::new()
                .l1(l1)
                .l2(l2)
                .optimizer(optimizer()),
        );
        if let Ok(model) = SoftmaxRegression::new()
            .l1(l1)
            .l2(l2)
            .optimizer(optimizer())
            .fit_with(data)
        {
            assert!(model.report().objective().is_finite());
            finite(model.coefficients().clone());
            let _ = model.log_probabilities(&x).map(finite);
        }
        let _ = OneVsOne::new(logistic.clone())
            .fit_with(data)
            .and_then(|model| model.probabilities(&x))
            .map(finite);
        let _ = OneVsAll::new(logistic.standardize())
            .fit_with(data)
            .and_then(|model| model.probabilities(&x))
            .map(finite);
        let _ = OneVsAll::new(LinearSvm::new().l2(l2).optimizer(optimizer()))
            .fit_with(data)
            .and_then(|model| model.scores(&x))
            .map(finite);
        let _ = OneVsAll::new(LeastSquares::new())
            .fit_with(data)
            .and_then(|model| model.scores(&x))
            .map(finite);
        OutputCodes::new(Perceptron::new().averaged().epochs(5))
            .fit_with(data)
            .and_then(|model| model.scores(&x))
            .map(finite)
    });
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn arbitrary_floats_never_cause_a_panic_a_hang_or_a_nan(
        rows in prop::collection::vec((prop::array::uniform3(floats()), 0..3_usize, prop_oneof![9 => Just(1.0), 1 => floats().prop_map(f64::abs)]), 1..14),
        penalty in prop::array::uniform2(prop_oneof![Just(0.0), floats().prop_map(f64::abs)]),
        method in 0..7_usize,
        layout in 0..4_usize,
    ) {
        let (y, weights) = rows.iter().map(|row| (row.1, row.2)).unzip();
        let sample = Sample { x: DMatrix::from_fn(rows.len(), 3, |i, j| rows[i].0[j]), y, weights };
        survive::<f64>(&sample, LAYOUTS[layout], method, penalty);
        survive::<f32>(&sample, LAYOUTS[layout], method, penalty);
    }
}
