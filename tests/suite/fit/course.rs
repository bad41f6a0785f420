//! The homework results of Hsuan-Tien Lin's *Machine Learning Foundations*.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    GradientDescent, LeastSquares, LogisticRegression, Newton, Objective, Optimizer, Order,
    Perceptron, Problem, Result, Sgd, Termination, check_objective,
};
use serde_json::Value;

use super::sample::{Fitted, LAYOUTS, Sample, weights};
use crate::common::{assert_close, json, numbers, shared};

fn read(name: &str) -> Sample {
    Sample::read(shared(&format!("data/course/{name}.dat")), None)
}

fn answers() -> Value {
    json(shared("data/course/answers.json"))
}

fn error_rate<F>(model: &Fitted<F>, file: &str) -> f64 {
    let test = read(file);
    test.errors(model.predict(&test.x)) as f64 / test.y.len() as f64
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn gradient_descent_and_cyclic_sgd_give_the_published_weights_and_errors() {
    let runs: [(&str, Box<dyn Optimizer>, f64); 3] = [
        (
            "hw3_q18_gd",
            Box::new(GradientDescent::new(0.001).steps(2000)),
            0.475,
        ),
        (
            "hw3_q19_gd",
            Box::new(GradientDescent::new(0.01).steps(2000)),
            0.220,
        ),
        (
            "hw3_q20_cyclic_sgd",
            Box::new(Sgd::new(0.001).order(Order::Cyclic).steps(2000)),
            0.473,
        ),
    ];
    for (name, optimizer, published) in runs {
        let learner = LogisticRegression::new().optimizer(optimizer);
        for layout in LAYOUTS {
            let model = read("hw3_train").fit(&learner, layout).unwrap();
            assert_close(&weights(&model), &numbers(&answers()[name]["w"]), 1e-9);
            assert_eq!(error_rate(&model, "hw3_test"), published);
            assert_eq!(
                (model.report().termination(), model.report().iterations()),
                (Termination::StepsSpent, 2000)
            );
        }
    }
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn maximum_likelihood_and_least_squares_match_numpy() {
    let train = read("hw3_train");
    let likeliest = LogisticRegression::new()
        .tolerance(1e-15)
        .fit(&train.x, &train.y)
        .unwrap();
    assert_close(
        &weights(&likeliest),
        &numbers(&answers()["hw3_maximum_likelihood"]["w"]),
        1e-6,
    );
    let nearest = LeastSquares::new().fit(&train.x, &train.y).unwrap();
    assert_close(
        &weights(&nearest),
        &numbers(&answers()["hw3_linear_regression"]["w"]),
        1e-9,
    );
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_cyclic_perceptron_halts_after_45_updates() {
    let train = read("hw1_15_train");
    let model = Perceptron::new().fit(&train.x, &train.y).unwrap();
    assert_eq!(
        (model.report().termination(), model.report().iterations()),
        (Termination::Separated, 45)
    );
    assert_close(
        &weights(&model),
        &numbers(&answers()["hw1_q15_cyclic_pla"]["published_w"]),
        1e-12,
    );
}

#[test]
#[ignore = "needs LOGITRON_SHARED"]
fn the_pocket_keeps_the_best_weights_seen() {
    let train = read("hw1_18_train");
    for updates in [50, 100] {
        let expected = &answers()["hw1_18_cyclic_pocket"][format!("updates_{updates}")];
        for (learner, kind) in [
            (Perceptron::new().pocket(), "pocket"),
            (Perceptron::new(), "last"),
        ] {
            let model = learner.updates(updates).fit(&train.x, &train.y).unwrap();
            assert_close(
                &weights(&model),
                &numbers(&expected[format!("{kind}_w")]),
                1e-12,
            );
            assert_eq!(
                error_rate(&model, "hw1_18_test"),
                expected[format!("{kind}_e_out")]
            );
        }
        let pocket = Perceptron::new()
            .pocket()
            .updates(updates)
            .fit(&train.x, &train.y)
            .unwrap();
        assert_eq!(pocket.report().objective(), expected["pocket_e_in"]);
    }
}

/// `eᵘ + e²ᵛ + eᵘᵛ + u² − 2uv + 2v² − 3u − 2v`
struct Homework;

impl Objective for Homework {
    fn evaluate(&self, w: &DVector<f64>, gradient: &mut DVector<f64>) -> Result<f64> {
        let (u, v) = (w[0], w[1]);
        let (a, b, c) = (u.exp(), (2.0 * v).exp(), (u * v).exp());
        gradient.copy_from_slice(&[
            a + v * c + 2.0 * u - 2.0 * v - 3.0,
            2.0 * b + u * c - 2.0 * u + 4.0 * v - 2.0,
        ]);
        Ok(a + b + c + u * u - 2.0 * u * v + 2.0 * v * v - 3.0 * u - 2.0 * v)
    }
}

#[test]
fn five_steps_on_the_two_variable_function_give_the_published_values() {
    let origin = DVector::zeros(2);
    check_objective(&Homework, &origin).unwrap();
    let hessian = Homework.hessian(&origin).unwrap();
    approx::assert_abs_diff_eq!(
        hessian,
        DMatrix::from_row_slice(2, 2, &[3.0, -1.0, -1.0, 8.0]),
        epsilon = 1e-8
    );

    let after = |optimizer: &dyn Optimizer| {
        Problem::new(&Homework)
            .solve(optimizer, &mut origin.clone())
            .unwrap()
            .objective()
    };
    assert_close(
        &[after(&GradientDescent::new(0.01).steps(5))],
        &[2.825_000_356_683_263_5],
        1e-12,
    );
    assert_close(
        &[after(&Newton::new().steps(5))],
        &[2.360_823_345_643_139],
        1e-10,
    );
    assert_close(
        &[after(&Newton::new().steps(1))],
        &[2.374_529_183_053_888],
        1e-8,
    );
}
