//! Ordinal regression, against its likelihood written out.

use logitron::nalgebra::{DMatrix, DVector};
use logitron::{
    CloglogRegression, Dataset, ErrorKind, Estimate, Features, LinearClassifier, Link,
    LogisticRegression, Ordinal, OrdinalModel, ProbitRegression, Robust, logistic,
};

use super::naive::{
    GUMBEL, LOGISTIC, NORMAL, Tails, assert_maximum, assert_stationary, errors, gradient, hessian,
};
use super::{SAMPLE, assert_refused, assert_relative, assert_same_end, awkward, column, compress};
use crate::common::{Random, assert_close};

/// A row's probability of a class, from two thresholds and then the coefficients.
fn chance(link: Tails, w: &DVector<f64>, row: usize, class: usize, offset: f64) -> f64 {
    let score = SAMPLE.x.row(row).transpose().dot(&w.rows(2, 3)) + offset;
    let tails = [
        [0.0, 1.0],
        link(w[0] - score),
        link(w[1] - score),
        [1.0, 0.0],
    ];
    let [lower, upper] = [tails[class], tails[class + 1]];
    if lower[0] < 0.5 {
        upper[0] - lower[0]
    } else {
        lower[1] - upper[1]
    }
}

fn row_likelihood(link: Tails, w: &DVector<f64>, row: usize) -> f64 {
    chance(link, w, row, SAMPLE.classes[row], SAMPLE.offsets[row]).ln()
}

fn unknowns(model: &OrdinalModel<usize>) -> DVector<f64> {
    [model.thresholds(), model.coefficients().as_slice()]
        .concat()
        .into()
}

fn check<F: Link + Clone>(learner: LinearClassifier<F>, link: Tails) {
    let (data, rows) = (
        SAMPLE
            .multinomial()
            .weights(&SAMPLE.weights)
            .offsets(&SAMPLE.offsets),
        SAMPLE.y.len(),
    );
    let total = |w: &DVector<f64>| {
        (0..rows)
            .map(|row| SAMPLE.weights[row] * row_likelihood(link, w, row))
            .sum::<f64>()
    };
    let fit = Ordinal::new(learner.clone()).infer(&data).unwrap();
    assert_maximum(&fit, &total);

    let model = fit.model().unwrap();
    let w = unknowns(&model);
    let expected = DMatrix::from_fn(rows, 3, |row, class| {
        chance(link, &w, row, class, SAMPLE.offsets[row])
    });
    assert_close(
        model.probabilities(&data).unwrap().as_slice(),
        expected.as_slice(),
        1e-12,
    );
    assert_close(
        fit.probability_intervals(&data)
            .unwrap()
            .probabilities()
            .as_slice(),
        expected.as_slice(),
        1e-12,
    );

    let (bread, scores) = (hessian(&total, &w).try_inverse().unwrap(), |row| {
        gradient(&|w| row_likelihood(link, w, row), &w, 1e-5)
    });
    let meat: DMatrix<f64> = (0..rows)
        .map(|row| scores(row) * scores(row).transpose() * SAMPLE.weights[row])
        .sum();
    let robust = fit.robust(Robust::Hc0).unwrap();
    assert_relative(
        &column(&robust.terms(), Estimate::standard_error),
        &errors(&(&bread * meat * &bread)),
        1e-4,
    );

    let mean = |w: &DVector<f64>| -total(w) / SAMPLE.weights.iter().sum::<f64>();
    for [l1, l2] in [[0.0, 0.1], [0.03, 0.0], [0.1, 0.01], [100.0, 0.0]] {
        let model = Ordinal::new(learner.clone().l1(l1).l2(l2).tolerance(1e-13))
            .fit_with(&data)
            .unwrap();
        assert_stationary(&mean, &unknowns(&model), 2, [l1, l2]);
    }
}

#[test]
fn each_link_maximises_its_likelihood_with_and_without_penalties() {
    check(LogisticRegression::new(), LOGISTIC);
    check(ProbitRegression::new(), NORMAL);
    check(CloglogRegression::new(), GUMBEL);
}

#[test]
fn two_classes_give_the_binary_fit() {
    let ordinal = Ordinal::new(LogisticRegression::new())
        .infer(&SAMPLE.binary())
        .unwrap();
    let binary = LogisticRegression::new().infer(&SAMPLE.binary()).unwrap();
    let mut expected = column(&binary.terms(), Estimate::value);
    expected[0] = -expected[0];
    assert_close(&column(&ordinal.terms(), Estimate::value), &expected, 1e-9);
    assert_close(
        &[ordinal.null_deviance(), ordinal.aic()],
        &[binary.null_deviance(), binary.aic()],
        1e-12,
    );
    let [own, other] =
        [ordinal.profile_interval(2), binary.profile_interval(2)].map(Result::unwrap);
    assert_close(&own, &other, 1e-6);
}

#[test]
fn a_reversed_order_reverses_the_signs_and_keeps_the_probabilities() {
    let fit = |order: [usize; 3]| {
        Ordinal::new(ProbitRegression::new().tolerance(1e-14))
            .order(order)
            .fit(&SAMPLE.x, &SAMPLE.classes)
            .unwrap()
    };
    let (up, down) = (fit([1, 2, 0]), fit([0, 2, 1]));
    assert_close(
        up.coefficients().as_slice(),
        (-down.coefficients()).as_slice(),
        1e-6,
    );
    let [up, down] = [up, down].map(|model| model.probabilities(&SAMPLE.x).unwrap());
    assert_close(up.as_slice(), down.as_slice(), 1e-6);
}

#[test]
fn an_order_matches_in_any_letter_case_unless_that_is_ambiguous() {
    let learner = Ordinal::new(LogisticRegression::new().l2(0.1)).order(["low", "mid", "HIGH"]);
    let fit = |y: [&'static str; 3]| learner.fit(&[[1.0], [2.0], [3.0]], &y);
    assert_eq!(
        fit(["Low", "Mid", "High"]).unwrap().order(),
        [&"Low", &"Mid", &"High"]
    );
    assert_refused(
        fit(["Low", "LOW", "High"]),
        ErrorKind::Classes,
        "no row has the class \"low\"",
    );
}

#[test]
fn the_test_of_proportional_odds_is_the_score_test_of_the_larger_model() {
    let fit = Ordinal::new(LogisticRegression::new())
        .infer(&SAMPLE.multinomial())
        .unwrap();
    let own = column(&fit.terms(), Estimate::value);
    let w = DVector::from([&own[..], &own[2..]].concat());
    let chance = |w: &DVector<f64>, row: usize, class: usize| {
        let below =
            |k: usize| logistic(w[k] - SAMPLE.x.row(row).transpose().dot(&w.rows(2 + 3 * k, 3)));
        [below(0), below(1) - below(0), 1.0 - below(1)][class]
    };
    let slopes = |row: usize, class: usize| gradient(&|w| chance(w, row, class).ln(), &w, 1e-6);
    let rows = || 0..SAMPLE.y.len();
    let score: DVector<f64> = rows().map(|row| slopes(row, SAMPLE.classes[row])).sum();
    let expected =
        |row: usize, k: usize| slopes(row, k) * slopes(row, k).transpose() * chance(&w, row, k);
    let information: DMatrix<f64> = rows()
        .flat_map(|row| (0..3).map(move |k| expected(row, k)))
        .sum();
    let test = fit.proportional_odds_test().unwrap();
    assert_relative(
        &[test.statistic()],
        &[score.dot(&(information.try_inverse().unwrap() * &score))],
        1e-6,
    );
    assert_eq!(test.degrees_of_freedom(), 3);
}

#[test]
fn separation_and_aliasing_are_named() {
    let x = [
        [0.0, 0.0],
        [0.0, 0.0],
        [0.0, 0.0],
        [1.0, 2.0],
        [1.0, 2.0],
        [1.0, 2.0],
    ];
    let data = |y| {
        Dataset::new(&x, y)
            .unwrap()
            .feature_names(["dose", "twice"])
    };
    for separated in [&[1, 2, 3, 3, 3, 3], &[1, 1, 2, 2, 3, 3]] {
        let [logit, probit] = [
            Ordinal::new(LogisticRegression::new()),
            Ordinal::new(ProbitRegression::new()),
        ];
        assert_refused(
            logit.infer(&data(separated)),
            ErrorKind::Separation,
            "`dose`",
        );
        assert_refused(
            probit.fit_with(&data(separated)),
            ErrorKind::Separation,
            "`dose`",
        );
    }
    let fit = Ordinal::new(LogisticRegression::new())
        .infer(&data(&[1, 2, 3, 1, 2, 3]))
        .unwrap();
    assert_eq!(
        (fit.terms()[3].name(), fit.terms()[3].estimate()),
        ("twice", None)
    );
    assert_close(
        &column(&fit.terms(), Estimate::value),
        &[-2_f64.ln(), 2_f64.ln(), 0.0],
        1e-9,
    );
}

#[test]
fn a_start_from_a_sample_changes_no_optimum_even_beside_a_rare_class_or_a_wild_row() {
    let mut random = Random::new(5);
    let mut x = DMatrix::from_fn(12_000, 3, |_, _| random.normal());
    let mut grade = |row: usize| {
        if row < 2 {
            3
        } else {
            ((x[(row, 0)] + random.normal() + 1.5) as usize).min(2)
        }
    };
    let (y, learner) = (
        Vec::from_iter((0..12_000).map(&mut grade)),
        CloglogRegression::new(),
    );
    for (wild, is_sampled) in [(0.0, true), (-1e3, false)] {
        x[(y.iter().rposition(|&grade| grade == 2).unwrap(), 0)] = wild;
        let fits = [
            learner.clone(),
            learner.clone().optimizer(logitron::Newton::new()),
        ]
        .map(|learner| {
            Ordinal::new(learner)
                .fit(&x, &y)
                .map(|fit| fit.report().clone())
        });
        assert_eq!(
            fits[0].as_ref().unwrap().methods()[0] == "subsampled-start",
            is_sampled
        );
        assert_same_end(fits, true);
    }
}

#[test]
fn thousands_of_sparse_columns_take_a_ridge_a_lasso_and_groups() {
    let (mut random, [rows, columns]) = (Random::new(3), [600, 20_000]);
    let word = |n: usize| 4000 * (n % 5) + random.below([10, 4000][n % 5 / 3]);
    let (indices, starts) = (
        Vec::from_iter((0..5 * rows).map(word)),
        Vec::from_iter((0..=rows).map(|row| 5 * row)),
    );
    let y = Vec::from_iter(
        indices
            .chunks(5)
            .map(|words| (words[0] + random.below(6)) / 4),
    );
    let x = Features::csr(columns, &starts, &indices, &[1.0_f32; 3000]).unwrap();
    let (plain, groups) = (
        LogisticRegression::new(),
        (0..columns / 10).map(|group| 10 * group..10 * group + 10),
    );
    for learner in [
        plain.clone().l2(1e-3),
        plain.clone().l1(0.003),
        plain.l1(0.003).groups(groups),
    ] {
        let model = Ordinal::new(learner).fit(&x, &y).unwrap();
        assert!(model.report().gap().unwrap().is_proved());
        assert!(model.coefficients()[0] < -1.0 && model.coefficients()[9] > 1.0);
    }
}

#[test]
fn awkward_data_ends_alike_dense_and_sparse_and_in_either_order() {
    for seed in 0..150 {
        let mut random = Random::new(seed);
        let (rows, classes) = ([20, 60, 300][random.below(3)], 2 + random.below(5));
        let (x, scores) = awkward(&mut random, rows);
        let mut grade = |score: f64| {
            ((score + random.normal() + classes as f64 / 2.0) as usize).min(classes - 1)
        };
        let y = Vec::from_iter((0..rows).map(|row| {
            if row < classes && seed % 2 == 0 {
                row
            } else {
                grade(scores[row])
            }
        }));
        let ([l1, l2], (starts, indices, values)) = (
            [[0.0; 2], [0.0, 1e-3], [0.01, 0.0]][random.below(3)],
            compress(&x),
        );
        let link = random.below(3);
        let learner = match link {
            0 => Ordinal::new(LogisticRegression::new().l1(l1).l2(l2)),
            1 => Ordinal::new(ProbitRegression::new().l1(l1).l2(l2)),
            _ => Ordinal::new(CloglogRegression::new().l1(l1).l2(l2)),
        };
        // The first two links are symmetric.
        let other = Vec::from_iter(
            y.iter()
                .map(|&grade| if link < 2 { classes - grade } else { grade }),
        );
        let sparse = Features::csr(x.ncols(), &starts, &indices, &values).unwrap();
        println!("seed {seed}");
        let fits = [learner.fit(&x, &y), learner.fit(&sparse, &other)];
        assert_same_end(
            fits.map(|fit| fit.map(|fit| fit.report().clone())),
            l1 + l2 > 0.0,
        );
    }
}
