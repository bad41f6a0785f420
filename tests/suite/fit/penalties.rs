//! The optimality conditions under any mix of penalties, factors and bounds; paths; and honest gaps.

use logitron::nalgebra::DMatrix;
use logitron::{
    CrossEntropy, ErrorKind, GradientDescent, Grid, Lbfgs, Linear, LinearClassifier,
    LogisticRegression, Loss, Newton, NewtonCg, Optimizer, Sgd, Softmax, SoftmaxRegression,
};
use proptest::prelude::*;

use super::sample::{Fitted, LAYOUTS, Sample, assert_fails};
use crate::common::{Random, assert_close, seeded};

/// Each column's `l1`, `l2`, lower bound and upper bound.
type Terms = Vec<[f64; 4]>;

/// Asserts that no coefficient can move, up or down, and lower the objective.
#[track_caller]
pub fn assert_optimal<F>(
    sample: &Sample,
    model: &Fitted<F>,
    offsets: Option<&DMatrix<f64>>,
    terms: &Terms,
    slack: f64,
) {
    let (w, mut scores) = (model.coefficients(), sample.scores(model));
    if let Some(offsets) = offsets {
        let mut scored = scores.columns_mut(sample.classes() - w.nrows(), w.nrows());
        scored += offsets;
    }
    let (gradient, by_intercepts) = sample.gradient(scores, w.nrows());
    assert!(
        by_intercepts.amax() <= slack,
        "the intercepts' slopes are {by_intercepts}"
    );
    for (n, (&w, slope)) in w.iter().zip(&gradient).enumerate() {
        let [l1, l2, lower, upper] = terms[n / gradient.nrows()];
        let slope = slope + l2 * w;
        let (rising, falling) = (
            slope + if w < 0.0 { -l1 } else { l1 },
            -slope + if w > 0.0 { -l1 } else { l1 },
        );
        assert!(
            (lower..=upper).contains(&w),
            "coefficient {n} is out of bounds"
        );
        assert!(
            (w == upper || rising >= -slack) && (w == lower || falling >= -slack),
            "coefficient {n} is {w}, with slope {slope}"
        );
    }
}

pub fn uniform(sample: &Sample, l1: f64, l2: f64) -> Terms {
    vec![[l1, l2, f64::NEG_INFINITY, f64::INFINITY]; sample.x.ncols()]
}

fn check_random_penalty<F: Loss + Default>(mut sample: Sample, outputs: usize, seed: u64) {
    let (mut random, (rows, columns)) = (Random::new(seed), sample.x.shape());
    let mut pick = |options: &[f64]| options[random.below(options.len())];
    let (l1, l2) = (pick(&[1e-3, 0.01, 0.05]), pick(&[0.0, 0.0, 1e-3, 0.1]));
    let (mut learner, mut terms) = (
        LinearClassifier::<F>::new().l1(l1).l2(l2),
        uniform(&sample, l1, l2),
    );
    if pick(&[0.0, 1.0]) > 0.0 {
        sample.weights.fill_with(|| pick(&[0.5, 1.0, 4.0]));
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        let factors: Vec<f64> = (0..columns)
            .map(|j| if j == 0 { 0.0 } else { pick(&[0.3, 1.0, 5.0]) })
            .collect();
        terms
            .iter_mut()
            .zip(&factors)
            .for_each(|(term, factor)| (term[0], term[1]) = (term[0] * factor, term[1] * factor));
        learner = learner.penalty_factors(factors);
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        for (term, column) in terms.iter_mut().zip(sample.x.column_iter()) {
            let total: f64 = sample.weights.iter().sum();
            let moment = |power| {
                column
                    .iter()
                    .zip(&sample.weights)
                    .map(|(x, v)| v * x.powi(power))
                    .sum::<f64>()
                    / total
            };
            let variance = moment(2) - moment(1).powi(2);
            (term[0], term[1]) = (term[0] * variance.sqrt(), term[1] * variance);
        }
        learner = learner.standardize();
    }
    if pick(&[0.0, 1.0]) > 0.0 {
        for term in &mut terms {
            (term[2], term[3]) = (
                pick(&[f64::NEG_INFINITY, -0.2, 0.0, 0.05]),
                pick(&[f64::INFINITY, 0.05, 0.3]),
            );
        }
        let side = |end: usize| terms.iter().map(|term| term[end]).collect::<Vec<_>>();
        learner = learner.lower_bounds(side(2)).upper_bounds(side(3));
    }
    let offsets =
        DMatrix::from_fn(rows, outputs, |_, _| pick(&[-0.5, 0.0, 1.0])) * pick(&[0.0, 1.0]);
    let model = sample.stored(LAYOUTS[seed as usize % 4], |data| {
        learner.fit_with(&data.clone().offsets(offsets.as_slice()))
    });
    assert_optimal(&sample, &model.unwrap(), Some(&offsets), &terms, 2e-5);
}

fn check_gap<F: Loss + Default>(
    sample: &Sample,
    learner: LinearClassifier<F>,
    [l1, l2]: [f64; 2],
    tolerance: f64,
) {
    let best = LinearClassifier::<F>::new()
        .l1(l1)
        .l2(l2)
        .tolerance(1e-14)
        .fit_with(&sample.data())
        .unwrap();
    assert_optimal(sample, &best, None, &uniform(sample, l1, l2), 1e-6);
    let model = learner
        .l1(l1)
        .l2(l2)
        .tolerance(tolerance)
        .fit_with(&sample.data())
        .unwrap();
    let (gap, truth) = (
        model.report().gap().unwrap(),
        1.0 - sample.objective(&best, l1, l2) / sample.objective(&model, l1, l2),
    );
    assert!(gap.is_proved() && gap.value() <= tolerance, "{gap}");
    assert!(
        truth <= gap.value() + 1e-14,
        "the gap is {truth:e}, not {gap}"
    );
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_optimality_conditions_hold(seed: u64, rows in 100..250_usize, columns in prop_oneof![1..12_usize, 60..160_usize], classes in 2..5_usize) {
        let sample = Sample::draw(seed, rows, columns, classes, 0.5);
        match classes {
            2 => check_random_penalty::<CrossEntropy>(sample, 1, seed),
            _ => check_random_penalty::<Softmax>(sample, classes, seed),
        }
    }

    #[test]
    fn the_gap_is_proved_and_never_below_the_true_one(
        seed: u64, rows in prop_oneof![100..300_usize, 5000..9000_usize], columns in 1..30_usize, classes in 2..4_usize,
        method in 0..6_usize, digits in 2..9,
    ) {
        let sample = Sample::draw(seed, rows, columns, classes, 0.7);
        let optimizer: Box<dyn Optimizer> = match method {
            0 => Box::new(Newton::new()),
            1 => Box::new(NewtonCg::new()),
            2 => Box::new(Lbfgs::new()),
            _ => Box::new(logitron::Auto::new()),
        };
        let (penalty, tolerance) = (if method == 5 { [3e-3, 0.0] } else { [0.0, 1e-4] }, 0.1_f64.powi(digits));
        match classes {
            2 => check_gap(&sample, LogisticRegression::new().optimizer(optimizer), penalty, tolerance),
            _ => check_gap(&sample, SoftmaxRegression::new().optimizer(optimizer), penalty, tolerance),
        }
    }
}

#[test]
#[ignore = "takes many seconds"]
fn an_automatic_path_starts_at_zero_and_is_optimal_at_every_point() {
    fn check<F: Loss + Default>(sample: &Sample) {
        let path = LinearClassifier::<F>::new()
            .path(&sample.data(), &Grid::lasso().points(20))
            .unwrap();
        assert!(
            path.models()[0].coefficients().amax() == 0.0
                && path.models()[1].coefficients().amax() > 0.0
        );
        for (model, &(l1, l2)) in path.models().iter().zip(path.penalties()) {
            assert_optimal(sample, model, None, &uniform(sample, l1, l2), 2e-5);
        }
    }
    check::<CrossEntropy>(&Sample::draw(1, 40, 900, 2, 1.0));
    check::<CrossEntropy>(&Sample::draw(2, 400, 600, 2, 0.03));
    check::<CrossEntropy>(&Sample::draw(3, 3000, 10, 2, 1.0));
    check::<Softmax>(&Sample::draw(4, 150, 100, 4, 0.3));
}

#[test]
fn an_optimizer_without_l1_or_bounds_refuses_them_by_name() {
    let optimizers: [(Box<dyn Optimizer>, _); 5] = [
        (Box::new(GradientDescent::new(0.1)), "`GradientDescent`"),
        (Box::new(Sgd::new(0.1)), "`Sgd`"),
        (Box::new(Newton::new()), "`Newton`"),
        (Box::new(NewtonCg::new()), "`NewtonCg`"),
        (Box::new(Lbfgs::new()), "`Lbfgs`"),
    ];
    let sample = Sample::draw(1, 30, 1, 2, 1.0);
    for (optimizer, name) in optimizers {
        let learner = LogisticRegression::new().optimizer(optimizer);
        assert_fails(
            learner.clone().l1(0.1).fit_with(&sample.data()),
            ErrorKind::Unsupported,
            &[name, "L1"],
        );
        assert_fails(
            learner.lower_bounds([0.0]).fit_with(&sample.data()),
            ErrorKind::Unsupported,
            &[name, "bounds"],
        );
    }
}

#[test]
fn a_certificate_gives_the_true_gap_of_foreign_coefficients() {
    let (sample, learner) = (
        Sample::draw(5, 200, 6, 2, 1.0),
        LogisticRegression::new().l1(0.01).l2(0.01),
    );
    let best = learner.fit_with(&sample.data()).unwrap();
    let theirs: Linear<f64> =
        Linear::new(best.coefficients() * 0.8, best.intercepts().clone()).unwrap();
    let certificate = learner.certify(&sample.data(), &theirs).unwrap();
    let objective = sample.objective(
        &logitron::Model::from_linear(vec![0, 1], theirs).unwrap(),
        0.01,
        0.01,
    );
    let truth = 1.0 - sample.objective(&best, 0.01, 0.01) / objective;
    assert_close(
        &[certificate.objective(), certificate.gap().value()],
        &[objective, truth],
        1e-9,
    );
    assert!(
        certificate.gap().is_proved()
            && learner
                .certify(&sample.data(), &best)
                .unwrap()
                .gap()
                .value()
                <= 1e-10
    );
}
