//! Firth's fit, profile intervals and the multinomial diagnostics, against brute force and closed forms.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    Dataset, ErrorKind, Estimate, Inference, LogisticRegression, SoftmaxRegression, logistic,
};

use super::naive::{Naive, gradient, probabilities};
use super::{assert_relative, breast_cancer, column, generate};
use crate::common::{Random, assert_close};

/// The 95% and 99% points of chi-squared with one degree of freedom.
const CUTS: [f64; 2] = [3.841458820694124, 6.634896601021213];

fn estimates(fit: &Inference<'_, usize>) -> DVector<f64> {
    column(&fit.terms(), Estimate::value).into()
}

/// Refits with each term held at each of its limits: twice the loss in likelihood must be the cut.
#[track_caller]
fn check_profiles(fit: &Inference<'_, usize>, naive: &Naive<'_>, cut: f64) {
    let best = naive.maximize(DVector::zeros(fit.parameters()), &[]);
    assert_close(estimates(fit).as_slice(), best.as_slice(), 1e-6);
    for term in 0..best.len() {
        let limits = fit.profile_interval(term).unwrap();
        assert!(limits[0] < best[term] && best[term] < limits[1]);
        for limit in limits {
            let start = best.map_with_location(|j, _, w| if j == term { limit } else { w });
            let lost = naive.value(&best) - naive.value(&naive.maximize(start, &[term]));
            assert_relative(&[2.0 * lost], &[cut], 1e-6);
        }
    }
}

#[test]
fn profile_intervals_match_a_brute_force_profile() {
    let (x, y) = generate(1, 30, 2, 2);
    let (x, weights) = (
        x.add_scalar(2.0),
        (0..30).map(|row| f64::from(row % 3)).collect::<Vec<_>>(),
    );
    let data = Dataset::new(&x, &y).unwrap().weights(&weights);
    for (learner, firth) in [
        (LogisticRegression::new(), false),
        (LogisticRegression::new().firth(), true),
    ] {
        let (fit, naive) = (
            learner.infer(&data).unwrap(),
            Naive {
                x: &x,
                y: &y,
                weights: &weights,
                firth,
            },
        );
        check_profiles(&fit, &naive, CUTS[0]);
        check_profiles(&fit.level(0.99).unwrap(), &naive, CUTS[1]);
    }
}

#[test]
fn multinomial_profile_intervals_match_a_brute_force_profile() {
    let (x, y) = generate(2, 40, 2, 3);
    let fit = SoftmaxRegression::new()
        .infer(&Dataset::new(&x, &y).unwrap())
        .unwrap();
    check_profiles(
        &fit,
        &Naive {
            x: &x,
            y: &y,
            weights: &[1.0; 40],
            firth: false,
        },
        CUTS[0],
    );
}

#[test]
fn under_separation_firths_profiles_and_null_test_match_brute_force() {
    let (mut x, mut y) = generate(3, 25, 2, 2);
    (0..25).for_each(|row| (x[(row, 0)], y[row]) = if row < 6 { (1.0, 1) } else { (0.0, y[row]) });
    let fit = LogisticRegression::new()
        .firth()
        .infer(&Dataset::new(&x, &y).unwrap())
        .unwrap();
    let naive = Naive {
        x: &x,
        y: &y,
        weights: &[1.0; 25],
        firth: true,
    };
    check_profiles(&fit, &naive, CUTS[0]);
    let (best, null) = (
        naive.value(&estimates(&fit)),
        naive.value(&naive.maximize(DVector::zeros(3), &[1, 2])),
    );
    let actual = [
        fit.penalized_log_likelihood().unwrap(),
        fit.null_test().unwrap().statistic(),
    ];
    assert_relative(&actual, &[best, 2.0 * (best - null)], 1e-8);
    let without = naive.value(&naive.maximize(DVector::zeros(3), &[1]));
    assert_relative(
        &[fit.likelihood_ratio_test(["x0"]).unwrap().statistic()],
        &[2.0 * (best - without)],
        1e-8,
    );
}

#[test]
fn firths_fit_of_a_two_by_two_table_adds_a_half_to_each_cell() {
    for counts in [
        [5.0, 0.0, 0.0, 7.0],
        [12.0, 3.0, 0.0, 4.0],
        [1e6, 0.0, 0.0, 1e6],
        [0.3, 0.1, 0.2, 0.0],
    ] {
        let data = Dataset::new(&[[0.0], [0.0], [1.0], [1.0]], &[0, 1, 0, 1])
            .unwrap()
            .weights(&counts);
        let data = data.weights_are(logitron::Weights::Counts);
        let model = LogisticRegression::new().firth().fit_with(&data).unwrap();
        let [a, b, c, d] = counts.map(|count: f64| count + 0.5);
        assert_close(
            &[model.intercepts()[0], model.coefficients()[0]],
            &[(b / a).ln(), (a * d / b / c).ln()],
            1e-7,
        );
    }
}

/// Firth's modified score, `Xᵀ(y − p + h·(1/2 − p))`, must vanish when measured in standard errors.
#[track_caller]
fn check_firth_score(x: &DMatrix<f64>, y: &[bool]) {
    let model = LogisticRegression::new().firth().fit(x, y).unwrap();
    let (p, x) = (
        model.scores(x).unwrap().map(logistic),
        x.clone().insert_column(0, 1.0),
    );
    let (q, r) = x
        .map_with_location(|i, _, x| x * (p[i] * (1.0 - p[i])).sqrt())
        .qr()
        .unpack();
    let residuals = DVector::from_fn(y.len(), |i, _| {
        f64::from(y[i]) - p[i] + q.row(i).norm_squared() * (0.5 - p[i])
    });
    let left = r
        .tr_solve_upper_triangular(&x.tr_mul(&residuals))
        .unwrap()
        .norm();
    assert!(
        left < 1e-6,
        "{left} standard errors are left after {}",
        model.report()
    );
}

#[test]
fn firths_score_vanishes_on_completely_separated_data() {
    let (x, y) = breast_cancer();
    check_firth_score(&x, &y);
    for (rows, features) in [(3000, 1), (2000, 4), (40, 25), (12, 10)] {
        let x = generate(4, rows, features, 2).0;
        check_firth_score(
            &x,
            &x.row_iter().map(|row| row.sum() > 0.2).collect::<Vec<_>>(),
        );
    }
}

#[test]
fn multinomial_probability_intervals_follow_the_delta_method() {
    let ((x, y), row) = (generate(5, 60, 2, 3), [0.7, -1.2]);
    let fit = SoftmaxRegression::new()
        .infer(&Dataset::new(&x, &y).unwrap())
        .unwrap();
    let naive = Naive {
        x: &x,
        y: &y,
        weights: &[1.0; 60],
        firth: false,
    };
    let best = naive.maximize(DVector::zeros(6), &[]);
    let (covariance, at) = (
        (-naive.hessian(&best)).try_inverse().unwrap(),
        fit.probability_intervals(&[row]).unwrap(),
    );
    for k in 0..3 {
        let odds = |w: &DVector<f64>| -(probabilities(&row, w)[k].recip() - 1.0).ln();
        let slope = gradient(&odds, &best, 1e-5);
        let half = (CUTS[0] * slope.dot(&(&covariance * &slope))).sqrt();
        let expected = [-half, 0.0, half].map(|side| logistic(odds(&best) + side));
        assert_relative(
            &[at.lower()[k], at.probabilities()[k], at.upper()[k]],
            &expected,
            1e-5,
        );
    }
    let predicted = fit.model().unwrap().probabilities(&[row]).unwrap();
    assert_relative(
        predicted.as_slice(),
        probabilities(&row, &best).as_slice(),
        1e-6,
    );
}

#[test]
fn a_multinomial_cooks_distance_is_one_newton_step_without_the_row() {
    let (x, y) = generate(6, 40, 2, 3);
    let fit = SoftmaxRegression::new()
        .infer(&Dataset::new(&x, &y).unwrap())
        .unwrap();
    let (rows, best) = (fit.influence().unwrap(), estimates(&fit));
    let information = -Naive {
        x: &x,
        y: &y,
        weights: &[1.0; 40],
        firth: false,
    }
    .hessian(&best);
    for row in [0, 7, 21] {
        let weights: Vec<f64> = (0..40).map(|other| f64::from(other != row)).collect();
        let without = Naive {
            x: &x,
            y: &y,
            weights: &weights,
            firth: false,
        };
        let step = without
            .hessian(&best)
            .lu()
            .solve(&gradient(&|w| without.value(w), &best, 1e-5))
            .unwrap();
        assert_relative(
            &[rows[row].cooks_distance()],
            &[step.dot(&(&information * &step)) / 6.0],
            1e-4,
        );
    }
    let sums = [
        rows.iter().map(|row| row.leverage()).sum(),
        rows.iter().map(|row| row.deviance_residual().powi(2)).sum(),
    ];
    assert_relative(&sums, &[6.0, fit.deviance()], 1e-9);
}

#[test]
#[ignore = "takes many seconds"]
fn small_skewed_samples_have_intervals_and_tests_that_agree_on_zero() {
    for seed in 0..u64::from(crate::common::cases(600)) {
        let mut random = Random::new(seed);
        let (rows, features) = (8 + random.below(30), 1 + random.below(4));
        let x = DMatrix::from_fn(rows, features, |_, column| {
            match (seed as usize + column) % 3 {
                0 => f64::from(random.uniform() < 0.25),
                1 => (1.5 * random.normal()).exp(),
                _ => 50.0 + 10.0 * random.normal(),
            }
        });
        let strength = 4.0 * random.uniform() / x.column(0).variance().sqrt().max(0.1);
        let mut y: Vec<bool> = (0..rows)
            .map(|row| random.uniform() < logistic(strength * (x[row] - x.column(0).mean())))
            .collect();
        y[..2].copy_from_slice(&[false, true]);
        let data = Dataset::new(&x, &y).unwrap();
        let plain = LogisticRegression::new().infer(&data).map(Some);
        let plain = plain.or_else(|error| {
            if error.kind() == ErrorKind::Separation {
                Ok(None)
            } else {
                Err(error)
            }
        });
        for fit in [
            plain,
            LogisticRegression::new().firth().infer(&data).map(Some),
        ] {
            let Some(fit) = fit.unwrap_or_else(|error| panic!("seed {seed}: {error}")) else {
                continue;
            };
            for (place, term) in fit.terms().iter().enumerate().skip(1) {
                let Some(estimate) = term.estimate() else {
                    continue;
                };
                let both = fit
                    .profile_interval(place)
                    .and_then(|at| Ok((at, fit.likelihood_ratio_test([term.name()])?)));
                let ([low, high], test) =
                    both.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{fit}"));
                assert!(
                    low < estimate.value() && estimate.value() < high,
                    "seed {seed}"
                );
                assert_eq!(
                    low < 0.0 && 0.0 < high,
                    test.p_value() > 0.05,
                    "seed {seed}, {place}: {low} {high} {test}\n{fit}"
                );
            }
        }
    }
}
