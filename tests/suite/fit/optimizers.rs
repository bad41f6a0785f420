//! Each optimizer's steps against their formulas, and the ways in which a fit ends.

use std::ops::ControlFlow;

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Auto, CrossEntropy, ErrorKind, GradientDescent, Lbfgs, LeastSquares, Linear, LinearSvm,
    LogisticRegression, Newton, NewtonCg, Objective, Optimizer, Order, Perceptron, Problem,
    ProximalNewton, Result, Sgd, SoftmaxRegression, Termination, check_loss, check_objective,
};
use proptest::prelude::*;

use super::sample::{LAYOUTS, Layout, Sample, assert_fails, weights};
use crate::common::{assert_close, seeded};

/// The mean gradient of some rows under a ridge, with a row for each class and the intercepts last.
fn gradient(sample: &Sample, rows: &[usize], w: &DMatrix<f64>, l2: f64) -> DMatrix<f64> {
    let (batch, features) = (sample.select(rows), sample.x.ncols());
    let scores = batch.x.clone().insert_column(features, 1.0) * w.transpose();
    let (slopes, by_intercepts) = batch.gradient(scores, w.nrows());
    let mut gradient = (slopes + l2 * w.columns(0, features)).insert_column(features, 0.0);
    gradient.set_column(features, &by_intercepts);
    gradient
}

#[test]
fn sgd_follows_its_formula_with_batches_decay_averaging_and_a_ridge() {
    let (sample, l2) = (Sample::draw(1, 30, 8, 3, 0.3), 0.5);
    for (batch, decay, averaged) in [
        (1, 0.0, false),
        (1, 0.01, true),
        (4, 0.1, false),
        (5, 0.0, true),
    ] {
        let (mut w, mut mean) = (DMatrix::zeros(3, 9), DMatrix::zeros(3, 9));
        for step in 0..400 {
            let rows: Vec<usize> = (0..batch).map(|n| (step * batch + n) % 30).collect();
            w -= 0.2 / (1.0 + decay * step as f64) * gradient(&sample, &rows, &w, l2);
            mean += &w * f64::from(step >= 200) / 200.0;
        }
        let sgd = Sgd::new(0.2)
            .order(Order::Cyclic)
            .steps(400)
            .batch(batch)
            .decay(decay);
        let learner =
            SoftmaxRegression::new()
                .l2(l2)
                .optimizer(if averaged { sgd.averaged() } else { sgd });
        for layout in LAYOUTS {
            let model = sample.fit::<f64, _>(&learner, layout).unwrap();
            let all = [
                model.coefficients().as_slice(),
                model.intercepts().as_slice(),
            ]
            .concat();
            assert_close(&all, if averaged { &mean } else { &w }.as_slice(), 1e-10);
        }
    }
}

#[test]
fn normalized_descent_takes_steps_of_one_length() {
    let (sample, mut w) = (Sample::draw(2, 40, 3, 3, 1.0), DMatrix::zeros(3, 4));
    for _ in 0..7 {
        w -= 0.1 * gradient(&sample, &(0..40).collect::<Vec<_>>(), &w, 0.0).normalize();
    }
    let learner =
        SoftmaxRegression::new().optimizer(GradientDescent::new(0.1).normalized().steps(7));
    assert_close(
        learner
            .fit_with(&sample.data())
            .unwrap()
            .coefficients()
            .as_slice(),
        &w.as_slice()[..9],
        1e-12,
    );
}

#[test]
fn the_seed_alone_decides_the_random_order() {
    let sample = Sample::draw(3, 50, 3, 2, 1.0);
    for order in [Order::Random, Order::Shuffled] {
        let learner = |seed| {
            LogisticRegression::new().optimizer(Sgd::new(0.1).order(order).epochs(2).seed(seed))
        };
        let [a, again, b] =
            [1, 1, 2].map(|seed| weights(&learner(seed).fit_with(&sample.data()).unwrap()));
        assert!(a == again && a != b);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn an_sgd_step_at_rate_one_tends_to_the_perceptrons_as_the_score_grows(x in 0.5..2.0_f64, score in 3.0..30.0_f64) {
        // The first row is on the wrong side by `score`.
        let (rows, y) = ([[x], [-x]], [1_usize, 0]);
        let start: Linear<f64> = Linear::new(DMatrix::from_element(1, 1, -score / x), DVector::zeros(1)).unwrap();
        let soft = LogisticRegression::new().start(&start).optimizer(Sgd::new(1.0).order(Order::Cyclic).steps(1));
        let hard = Perceptron::new().start(&start).updates(1);
        let (soft, hard) = (weights(&soft.fit(&rows, &y).unwrap()), weights(&hard.fit(&rows, &y).unwrap()));
        assert_close(&soft, &hard, 2.0 * (-score).exp() + 1e-14);
    }
}

#[test]
fn a_rate_that_is_too_large_is_an_error_that_suggests_a_smaller_one() {
    let mut sample = Sample::draw(4, 100, 3, 2, 1.0);
    sample.x *= 100.0;
    let optimizers = || -> [Box<dyn Optimizer>; 3] {
        [
            Box::new(GradientDescent::new(1.0).steps(200)),
            Box::new(GradientDescent::new(1.0)),
            Box::new(Sgd::new(1.0).epochs(5)),
        ]
    };
    for (first, second) in optimizers().into_iter().zip(optimizers()) {
        assert_fails(
            LogisticRegression::new()
                .optimizer(first)
                .fit_with(&sample.data()),
            ErrorKind::Diverged,
            &["smaller rate"],
        );
        assert_fails(
            LeastSquares::new()
                .optimizer(second)
                .fit_with(&sample.data()),
            ErrorKind::Diverged,
            &["smaller rate"],
        );
    }
}

#[test]
fn the_iteration_limit_is_an_error_with_the_report_unless_opted_out() {
    let (sample, learner) = (
        Sample::draw(5, 100, 3, 2, 1.0),
        LogisticRegression::new().max_iterations(1),
    );
    let error = assert_fails(
        learner.fit_with(&sample.data()),
        ErrorKind::NotConverged,
        &["max_iterations"],
    );
    let model = learner
        .allow_unconverged()
        .fit_with(&sample.data())
        .unwrap();
    for report in [error.report().unwrap(), model.report()] {
        assert_eq!(
            (report.termination(), report.iterations()),
            (Termination::IterationLimit, 1)
        );
        assert_close(
            &[report.objective()],
            &[sample.objective(&model, 0.0, 0.0)],
            1e-14,
        );
    }
}

#[test]
fn an_observer_stops_every_method_at_the_point_that_it_saw() {
    let stop = |at: &logitron::Progress| {
        if at.iterations() > 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    for (rows, columns, density, l1) in [
        (100, 3, 1.0, 0.0),
        (40_000, 20, 1.0, 0.0),
        (500, 5000, 0.004, 0.0),
        (300, 400, 0.1, 3e-3),
    ] {
        let sample = Sample::draw(6, rows, columns, 2, density);
        let model = sample
            .fit::<f64, _>(
                &LogisticRegression::new().l1(l1).l2(1e-3).observer(stop),
                Layout::Csr,
            )
            .unwrap();
        assert_eq!(
            (model.report().termination(), model.report().history().len()),
            (Termination::Stopped, 2)
        );
        assert_close(
            &[model.report().objective()],
            &[sample.objective(&model, l1, 1e-3)],
            1e-12,
        );
    }
}

#[test]
fn without_an_intercept_the_gradient_vanishes_at_an_intercept_of_zero() {
    let mut sample = Sample::draw(7, 100, 3, 2, 1.0);
    sample.x.add_scalar_mut(2.0);
    let model = LogisticRegression::new()
        .intercept(false)
        .fit_with(&sample.data())
        .unwrap();
    assert!(
        model.intercepts()[0] == 0.0 && sample.gradient(sample.scores(&model), 1).0.amax() < 1e-5
    );
}

#[test]
fn least_squares_gives_the_shortest_solution_of_a_rank_deficient_problem() {
    for (rows, columns) in [(60, 5), (8, 20)] {
        let mut sample = Sample::draw(8, rows, columns, 2, 1.0);
        sample.x.set_column(4, &(sample.x.column(0) * 2.0));
        let centred = DMatrix::from_fn(rows, columns, |i, j| {
            sample.x[(i, j)] - sample.x.column(j).mean()
        });
        let shortest = centred.pseudo_inverse(1e-9).unwrap()
            * DVector::from_fn(rows, |i, _| 2.0 * sample.y[i] as f64 - 1.0);
        assert_close(
            LeastSquares::new()
                .fit_with(&sample.data())
                .unwrap()
                .coefficients()
                .as_slice(),
            shortest.as_slice(),
            1e-7,
        );
    }
}

#[test]
fn the_svm_balances_its_ridge_against_the_rows_inside_the_margin() {
    for (rows, columns) in [(200, 5), (30_000, 30), (50, 400)] {
        let sample = Sample::draw(9, rows, columns, 2, 1.0);
        let model = LinearSvm::new().l2(0.01).fit_with(&sample.data()).unwrap();
        let (scores, sign) = (sample.scores(&model), |i: usize| {
            2.0 * sample.y[i] as f64 - 1.0
        });
        let pulls = DVector::from_fn(rows, |i, _| {
            2.0 * sign(i) * (1.0 - sign(i) * scores[(i, 1)]).max(0.0) / rows as f64
        });
        assert_close(
            sample.x.tr_mul(&pulls).as_slice(),
            (model.coefficients() * 0.01).as_slice(),
            1e-4,
        );
    }
}

#[test]
fn the_built_in_losses_pass_the_derivative_check() {
    let losses: [&dyn logitron::Loss; 5] = [
        &CrossEntropy,
        &logitron::ScaledCrossEntropy,
        &logitron::Squared,
        &logitron::SquaredHinge,
        &logitron::Softmax,
    ];
    assert!(losses.into_iter().all(|loss| check_loss(loss).is_ok()));
}

#[test]
fn the_averaged_perceptron_is_the_mean_over_all_visits() {
    let (sample, mut w, mut sum) = (
        Sample::draw(10, 40, 3, 2, 1.0),
        DVector::zeros(4),
        DVector::zeros(4),
    );
    let x = sample.x.clone().insert_column(0, 1.0).transpose();
    for row in (0..5).flat_map(|_| 0..40) {
        w += x.column(row) * (sample.y[row] as f64 - f64::from(x.column(row).dot(&w) > 0.0));
        sum += &w;
    }
    let model = Perceptron::new()
        .averaged()
        .epochs(5)
        .fit_with(&sample.data())
        .unwrap();
    assert_close(&weights(&model), (sum / 200.0).as_slice(), 1e-12);
    assert_eq!(model.report().termination(), Termination::NotSeparated);
}

/// Rosenbrock's valley, lifted by 1, with its gradient multiplied by a factor that should be 1.
struct Valley(f64);

impl Objective for Valley {
    fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        let (along, across) = (w[0] - 1.0, w[1] - w[0] * w[0]);
        gradient.copy_from_slice(&[2.0 * along - 400.0 * w[0] * across, self.0 * 200.0 * across]);
        Ok(1.0 + along * along + 100.0 * across * across)
    }
}

#[test]
fn second_order_methods_find_the_bottom_of_rosenbrocks_valley() {
    let optimizers: [&dyn Optimizer; 5] = [
        &Auto::new(),
        &Newton::new(),
        &NewtonCg::new(),
        &Lbfgs::new(),
        &ProximalNewton::new(),
    ];
    for optimizer in optimizers {
        let mut w = DVector::from_vec(vec![-1.2, 1.0]);
        Problem::new(&Valley(1.0))
            .solve(optimizer, &mut w)
            .unwrap_or_else(|error| panic!("{error}"));
        assert_close(w.as_slice(), &[1.0, 1.0], 1e-4);
    }
    assert_fails(
        check_objective(&Valley(1.1), &DVector::from_element(2, 2.0)),
        ErrorKind::InvalidValue,
        &["entry"],
    );
}

/// The mean of `½(w − pointᵢ)²`.
struct Scatter(Vec<f64>);

impl Objective for Scatter {
    fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        self.batch_gradient(w, &(0..self.0.len()).collect::<Vec<_>>(), gradient)?;
        Ok(self
            .0
            .iter()
            .map(|point| 0.5 * (w[0] - point).powi(2))
            .sum::<f64>()
            / self.0.len() as f64)
    }

    fn term_count(&self) -> usize {
        self.0.len()
    }

    fn batch_gradient(
        &self,
        w: &DVector<f64>,
        terms: &[usize],
        gradient: &mut DVector<f64>,
    ) -> Result<()> {
        gradient[0] =
            terms.iter().map(|&term| w[0] - self.0[term]).sum::<f64>() / terms.len() as f64;
        Ok(())
    }
}

#[test]
fn an_own_mean_is_minimised_term_by_term_and_under_l1() {
    let (scatter, mut w) = (Scatter(vec![1.0, 2.0, 6.0]), DVector::zeros(1));
    // At the rate 1/t, SGD keeps the running mean.
    Problem::new(&scatter)
        .solve(
            &Sgd::new(1.0).decay(1.0).order(Order::Shuffled).epochs(1),
            &mut w,
        )
        .unwrap();
    assert_close(w.as_slice(), &[3.0], 1e-14);
    Problem::new(&scatter)
        .l1(1.0)
        .l2(1.0)
        .solve(&Auto::new(), &mut w)
        .unwrap();
    assert_close(w.as_slice(), &[1.0], 1e-8);
}
