//! Changes to the data that must leave the fit alone, for each optimizer and scalar type where they apply.

use logitron::nalgebra::DMatrix;
use logitron::{
    Auto, CrossEntropy, Dataset, GradientDescent, Lbfgs, LinearClassifier, LogisticRegression,
    Loss, Newton, NewtonCg, Optimizer, ProximalNewton, Real, Sgd, Softmax,
};
use proptest::prelude::*;

use super::sample::{LAYOUTS, Layout, Sample};
use crate::common::{Random, assert_close, seeded};

/// An optimizer, a scalar type and a storage.
#[derive(Clone, Copy, Debug)]
struct Setup {
    optimizer: usize,
    single: bool,
    layout: Layout,
}

/// The first five optimizers run to the tolerance on any columns, and the first six do not depend on the rows' order.
const SECOND_ORDER: usize = 5;
const FULL_BATCH: usize = 6;
const ALL: usize = 7;

fn optimizer(index: usize) -> Box<dyn Optimizer> {
    match index {
        0 => Box::new(Auto::new()),
        1 => Box::new(Newton::new()),
        2 => Box::new(NewtonCg::new()),
        3 => Box::new(Lbfgs::new()),
        4 => Box::new(ProximalNewton::new()),
        5 => Box::new(GradientDescent::new(0.5).steps(30)),
        _ => Box::new(Sgd::new(0.05).steps(500)),
    }
}

fn setups(optimizers: usize) -> impl Strategy<Value = Setup> {
    (0..optimizers, any::<bool>(), 0..LAYOUTS.len()).prop_map(|(optimizer, single, n)| Setup {
        optimizer,
        single,
        layout: LAYOUTS[n],
    })
}

fn samples() -> impl Strategy<Value = Sample> {
    (any::<u64>(), 150..400_usize, 1..14_usize, 2..5_usize)
        .prop_map(|(seed, rows, columns, classes)| Sample::draw(seed, rows, columns, classes, 0.6))
}

impl Setup {
    /// The probabilities of the rows of `on`, after a fit to `sample`.
    fn probabilities(self, sample: &Sample, l2: f64, on: &Sample) -> DMatrix<f64> {
        fn run<T: Real, F: Loss + Default>(
            setup: Setup,
            sample: &Sample,
            l2: f64,
            on: &Sample,
        ) -> DMatrix<f64> {
            let learner = LinearClassifier::<F>::new()
                .l2(l2)
                .optimizer(optimizer(setup.optimizer));
            on.probabilities(&sample.fit::<T, F>(&learner, setup.layout).unwrap())
        }
        match (self.single, sample.classes()) {
            (true, 2) => run::<f32, CrossEntropy>(self, sample, l2, on),
            (true, _) => run::<f32, Softmax>(self, sample, l2, on),
            (false, 2) => run::<f64, CrossEntropy>(self, sample, l2, on),
            (false, _) => run::<f64, Softmax>(self, sample, l2, on),
        }
    }

    #[track_caller]
    fn assert_same(self, a: &DMatrix<f64>, b: &DMatrix<f64>) {
        assert_close(
            a.as_slice(),
            b.as_slice(),
            if self.single { 1e-2 } else { 1e-4 },
        );
    }

    #[track_caller]
    fn assert_same_fit(self, a: &Sample, b: &Sample) {
        self.assert_same(
            &self.probabilities(a, 1e-3, a),
            &self.probabilities(b, 1e-3, a),
        );
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn storage_and_scalar_type_do_not_matter(setup in setups(ALL), sample in samples()) {
        let plain = Setup { single: false, layout: Layout::Rows, ..setup };
        setup.assert_same(&setup.probabilities(&sample, 1e-3, &sample), &plain.probabilities(&sample, 1e-3, &sample));
    }

    #[test]
    fn row_order_does_not_matter(setup in setups(FULL_BATCH), sample in samples()) {
        let mut rows: Vec<usize> = (0..sample.y.len()).rev().collect();
        rows.sort_by_key(|&row| sample.y[row]);
        setup.assert_same_fit(&sample, &sample.select(&rows));
    }

    #[test]
    fn label_names_do_not_matter(setup in setups(ALL), sample in samples()) {
        let last = sample.classes() - 1;
        let renamed = Sample { y: sample.y.iter().map(|class| last - class).collect(), ..sample.clone() };
        let reversed: Vec<usize> = (0..=last).rev().collect();
        let [a, b] = [&sample, &renamed].map(|sample| setup.probabilities(sample, 1e-3, sample));
        setup.assert_same(&a, &b.select_columns(&reversed));
    }

    #[test]
    fn weight_three_equals_three_copies(setup in setups(FULL_BATCH), mut sample in samples()) {
        let copies = sample.select(&(0..sample.y.len()).chain(0..40).chain(0..40).collect::<Vec<_>>());
        sample.weights[..40].fill(3.0);
        setup.assert_same_fit(&sample, &copies);
    }

    #[test]
    fn weight_zero_equals_no_row(setup in setups(ALL), sample in samples()) {
        let mut padded = sample.select(&(0..20).chain(0..sample.y.len()).collect::<Vec<_>>());
        padded.weights[..20].fill(0.0);
        padded.x.rows_mut(0, 20).fill(1e30);
        setup.assert_same_fit(&sample, &padded);
    }

    #[test]
    fn scaling_all_weights_changes_nothing(setup in setups(ALL), mut sample in samples(), power in -30..30) {
        sample.weights[..50].fill(2.0);
        let weights = sample.weights.iter().map(|weight| weight * 10_f64.powi(power)).collect();
        setup.assert_same_fit(&sample, &Sample { weights, ..sample.clone() });
    }

    #[test]
    fn shifting_a_column_moves_only_the_intercept(setup in setups(SECOND_ORDER), sample in samples(), digits in 0.0..9.0) {
        let mut shifted = sample.clone();
        shifted.x.column_mut(0).add_scalar_mut(10_f64.powf(if setup.single { digits / 3.0 } else { digits }));
        let [a, b] = [&sample, &shifted].map(|sample| setup.probabilities(sample, 1e-3, sample));
        setup.assert_same(&a, &b);
    }

    #[test]
    fn without_a_penalty_rescaling_columns_leaves_the_probabilities(setup in setups(SECOND_ORDER), sample in samples(), seed: u64) {
        let (mut rescaled, mut random) = (sample.clone(), Random::new(seed));
        rescaled.x.column_iter_mut().for_each(|mut column| column *= 10_f64.powf(16.0 * random.uniform() - 8.0));
        let [a, b] = [&sample, &rescaled].map(|sample| setup.probabilities(sample, 0.0, sample));
        setup.assert_same(&a, &b);
    }

    #[test]
    fn softmax_on_two_classes_is_the_binary_model_at_half_the_ridge(seed: u64, l1 in prop_oneof![Just(0.0), Just(0.01)]) {
        let sample = Sample::draw(seed, 100, 5, 2, 1.0);
        let softmax = logitron::SoftmaxRegression::new().l1(l1).l2(0.02).fit(&sample.x, &sample.y).unwrap();
        let binary = LogisticRegression::new().l1(l1).l2(0.01).fit(&sample.x, &sample.y).unwrap();
        assert_close(sample.probabilities(&softmax).as_slice(), sample.probabilities(&binary).as_slice(), 1e-4);
    }
}

#[test]
fn a_soft_target_equals_two_weighted_rows() {
    let (sample, mut random) = (Sample::draw(1, 80, 3, 2, 1.0), Random::new(1));
    let targets: Vec<f64> = (0..80).map(|_| random.uniform()).collect();
    let mut twice = sample.select(&(0..160).map(|row| row % 80).collect::<Vec<_>>());
    twice.y = (0..160).map(|row| row / 80).collect();
    twice.weights = targets
        .iter()
        .map(|target| 1.0 - target)
        .chain(targets.clone())
        .collect();
    for learner in [
        LogisticRegression::new(),
        LogisticRegression::new().balanced(),
    ] {
        let soft = learner
            .fit_with(&Dataset::soft(&sample.x, &targets).unwrap())
            .unwrap();
        assert_close(
            soft.coefficients().as_slice(),
            learner
                .fit_with(&twice.data())
                .unwrap()
                .coefficients()
                .as_slice(),
            1e-5,
        );
    }
}

#[test]
fn class_weights_and_balancing_equal_row_weights() {
    let (plain, learner) = (
        Sample::draw(2, 90, 3, 3, 1.0),
        logitron::SoftmaxRegression::new().l2(0.01),
    );
    let inverse =
        |class: usize| 1.0 / plain.y.iter().filter(|&&label| label == class).count() as f64;
    let weighted = Sample {
        weights: plain.y.iter().map(|&class| inverse(class)).collect(),
        ..plain.clone()
    };
    let expected = learner.fit_with(&weighted.data()).unwrap();
    let given = learner.fit_with(
        &plain
            .data()
            .class_weights((0..3).map(|class| (class, inverse(class)))),
    );
    for model in [given, learner.balanced().fit_with(&plain.data())] {
        assert_close(
            model.unwrap().coefficients().as_slice(),
            expected.coefficients().as_slice(),
            1e-5,
        );
    }
}

#[test]
fn an_offset_equals_a_coefficient_that_is_held_fixed() {
    let sample = Sample::draw(3, 120, 3, 2, 1.0);
    let held = LogisticRegression::new()
        .lower_bounds([0.7, -9.0, -9.0])
        .upper_bounds([0.7, 9.0, 9.0]);
    let (offsets, rest) = (sample.x.column(0) * 0.7, sample.x.columns(1, 2));
    let model = LogisticRegression::new().fit_with(
        &Dataset::new(&rest, &sample.y)
            .unwrap()
            .offsets(offsets.as_slice()),
    );
    assert_close(
        model.unwrap().coefficients().as_slice(),
        &held
            .fit_with(&sample.data())
            .unwrap()
            .coefficients()
            .as_slice()[1..],
        1e-4,
    );
}

#[test]
fn strided_views_and_row_subsets_equal_their_copies() {
    let (sample, learner) = (
        Sample::draw(4, 300, 40, 2, 1.0),
        LogisticRegression::new().l2(0.01),
    );
    let (view, y) = (
        sample.x.view_with_steps((1, 0), (100, 20), (2, 1)),
        &sample.y[..100],
    );
    let [strided, copied] =
        [learner.fit(&view, y), learner.fit(&view.clone_owned(), y)].map(Result::unwrap);
    assert_close(
        strided.coefficients().as_slice(),
        copied.coefficients().as_slice(),
        1e-9,
    );

    let rows: Vec<usize> = (0..200).map(|n| n * n % 293).collect();
    let copied = learner.fit_with(&sample.select(&rows).data()).unwrap();
    for layout in LAYOUTS {
        let viewed = sample
            .stored::<f64, _>(layout, |data| learner.fit_with(&data.select_rows(&rows)?))
            .unwrap();
        assert_close(
            viewed.coefficients().as_slice(),
            copied.coefficients().as_slice(),
            1e-4,
        );
    }
}

#[test]
fn nalgebra_sparse_matrices_equal_the_dense_one() {
    let (Sample { x, y, .. }, learner) = (
        Sample::draw(5, 80, 6, 2, 0.4),
        LogisticRegression::new().l2(0.01),
    );
    let dense = learner.fit(&x, &y).unwrap();
    for model in [
        learner.fit(&nalgebra_sparse::CsrMatrix::from(&x), &y),
        learner.fit(&nalgebra_sparse::CscMatrix::from(&x), &y),
    ] {
        assert_close(
            model.unwrap().coefficients().as_slice(),
            dense.coefficients().as_slice(),
            1e-5,
        );
    }
}
